"""Lets backtests on the same bars share their features, recall, debates and training."""

from collections.abc import Sequence
from dataclasses import dataclass

from remem.market.candles import Candles
from remem_lab.backtest.backtesting import Backtest
from remem_lab.backtest.past_market import PastMarket

_TRADING_SECTIONS = {"risk", "broker", "gate"}
"""Only a portfolio reads these, and training, which counts the costs and sizes as it would trade."""


def preparation_key(plan: Backtest) -> str:
    """Plans with the same bars, period, notes and model can share `prepare` if their keys are equal."""
    trains = plan.needs_policy and plan.policy is None
    settings = plan.settings.model_dump_json(exclude=None if trains else _TRADING_SECTIONS)
    return f"{plan.needs_policy} {settings}"


@dataclass
class Preparations:
    """Keeps only the last, since one can be large. So ask in the order of `preparation_key`."""

    market: Sequence[Candles]
    _key: str = ""
    _data: PastMarket | None = None

    def of(self, plan: Backtest) -> PastMarket:
        if (key := preparation_key(plan)) != self._key or self._data is None:
            self._data = None
            self._data, self._key = plan.prepare(self.market), key
        return self._data
