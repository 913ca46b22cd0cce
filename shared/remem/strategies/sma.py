"""The moving-average crossover."""

from decimal import Decimal
from typing import Annotated

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from pydantic import Field

from remem.market.candles import Floats
from remem.portfolio.state import PortfolioState
from remem.strategies.context import StrategyContext
from remem.strategies.runner import Weights
from remem.strategies.signals import Signals, SignalStrategy
from remem.strategies.traits import Traits

_Bars = Annotated[int, Field(ge=1, le=500)]
_SEARCHED_FOR_A_CROSSING = 1_500
"""So many bars before a block are searched for the time when the fast mean was not yet above."""


class Sma(SignalStrategy):
    """All in from each bar on which the fast mean rises above the slow one, until it no longer is."""

    _traits = Traits(band="never")
    _changes_in_full = True

    fast: _Bars = 20
    slow: _Bars = 60
    quantity: Annotated[Decimal, Field(gt=0)] | None = None
    """A fixed amount to buy, in place of the symbol's share of equity."""

    def signals(self, context: StrategyContext, symbol: str, rows: slice) -> Signals:
        longest = max(self.fast, self.slow)
        first = max(rows.start - longest - _SEARCHED_FOR_A_CROSSING, 0)
        closes = context.data.candles(symbol).close[first : rows.stop]
        invested = np.full(len(closes), np.nan)
        if len(closes) >= longest:
            fast, slow = (_means(closes, bars)[longest - bars :] for bars in (self.fast, self.slow))
            above = fast > slow * (1 + 1e-13)  # equal means may differ by rounding
            invested[longest - 1 :] = above & np.logical_or.accumulate(~above)
        return Signals(invested[rows.start - first :])

    def sized(self, weights: Weights, state: PortfolioState) -> Weights:
        """With `quantity`: the weight that buys so much, or else that of the position as it is."""
        if not self.quantity:
            return weights
        present, sized = state.weights(), {}
        for symbol in filter(weights.get, weights):
            holding = state.holdings[symbol]
            if holding.order and holding.wanted:  # the purchase is under way
                sized[symbol] = holding.wanted
            elif present[symbol]:
                sized[symbol] = present[symbol]
            else:
                sized[symbol] = (holding.units + float(self.quantity)) * holding.price / state.equity
        return sized


def _means(closes: Floats, bars: int) -> Floats:
    return np.asarray(sliding_window_view(closes, bars).mean(axis=1))
