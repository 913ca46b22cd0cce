"""The moving-average crossover."""

from collections.abc import Mapping
from dataclasses import replace
from decimal import Decimal
from typing import Annotated

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from pydantic import Field

from remem.market.candles import Floats
from remem.portfolio.rebalancing import TradingRules
from remem.settings import Settings
from remem.strategies.data import MarketData
from remem.strategies.signals import BuyAndHoldStrategy, signal_rows

_Bars = Annotated[int, Field(ge=1, le=500)]
_SEARCHED_FOR_A_CROSSING = 1_500
"""So many bars before a block are searched for the time when the fast mean was not yet above."""


class Sma(BuyAndHoldStrategy):
    """All in from each bar on which the fast mean rises above the slow one, until it no longer is."""

    fast: _Bars = 20
    slow: _Bars = 60
    quantity: Annotated[Decimal, Field(gt=0)] | None = None
    """A fixed amount to buy, in place of the symbol's share of equity."""

    def signals(self, data: MarketData, symbol: str, rows: slice) -> Floats:
        longest = max(self.fast, self.slow)
        first = max(rows.start - longest - _SEARCHED_FOR_A_CROSSING, 0)
        closes = data.candles(symbol).close[first : rows.stop]
        invested = np.full(len(closes), np.nan)
        if len(closes) >= longest:
            fast, slow = (_means(closes, bars)[longest - bars :] for bars in (self.fast, self.slow))
            above = fast > slow * (1 + 1e-13)  # equal means may differ by rounding
            invested[longest - 1 :] = above & np.logical_or.accumulate(~above)
        return signal_rows(invested[rows.start - first :])

    def _trading_rules(self, settings: Settings, own_limits: Mapping[str, object]) -> TradingRules:
        return replace(super()._trading_rules(settings, own_limits), quantity=self.quantity)


def _means(closes: Floats, bars: int) -> Floats:
    return np.asarray(sliding_window_view(closes, bars).mean(axis=1))
