"""The simple strategies that the bot is measured against."""

from collections.abc import Sequence
from decimal import Decimal

import numpy as np

from remem.market.candles import Floats
from remem.market.state import COLUMN, REFERENCE_VOL, annual_vol
from remem.money import to_decimal
from remem.portfolio.account import Account, Priced, TradeDecision
from remem.portfolio.gate import Signal

_TREND_EXPOSURE = 0.7
"""Held when the trend is clearly up, at the reference volatility. That is about half the time."""


def trend_exposure(states: Floats) -> Floats:
    """Long as far as the last week's return is positive, and less so when volatility is high.

    It ramps in over one deviation of return, so that a week near zero does not cause churn.
    """
    strength = np.clip(states[..., COLUMN["return_7d"]] + 0.25, 0, 1)
    return np.asarray(np.minimum(strength * _TREND_EXPOSURE * REFERENCE_VOL / annual_vol(states), 1).round(4))


class InOrOut(Account):
    """Buys when flat and the signal's prior is positive, and sells all when it is zero.

    It has no gate, no limits and no rebalancing, which is what `hold` and `sma` mean. So a backtest
    need only step it on the bars where its signal changes, and on those that follow an order.
    """

    quantity: Decimal | None = None
    """A fixed amount to buy, in place of the prior's part of the symbol's share."""

    def _rule(
        self,
        time: int,
        bars: Sequence[Priced],
        signals: Sequence[Signal | None],
        late: bool,
        equity_before: float,
    ) -> list[TradeDecision]:
        return [
            self._rule_on(time, bar, None if late else signal)
            for bar, signal in zip(bars, signals, strict=True)
        ]

    def _rule_on(self, time: int, bar: Priced, signal: Signal | None) -> TradeDecision:
        symbol, exposure = bar.symbol, self.exposure(bar.symbol)
        if signal is None:
            return TradeDecision(symbol, "warming_up", exposure, exposure)
        target = signal.prior if symbol in self.symbols else 0.0
        flat, order = self.broker.is_dust(symbol), None
        if flat and target > 0:
            quantity = self.quantity or to_decimal(target * self.share * self.book.equity / bar.close)
            order = self.broker.buy(symbol, quantity, time)
        elif not flat and target == 0:
            order = self.broker.sell(symbol, self.book.holdings[symbol].quantity, time)
        return TradeDecision(symbol, "rebalance" if order else "in_band", exposure, target, order=order)
