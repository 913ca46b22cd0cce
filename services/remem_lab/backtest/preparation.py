"""Lets backtests on the same bars share their features, recall, debates, training and forecast trial."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial

from remem.market.candles import Candles
from remem.trial.past import PastTrial
from remem_lab.backtest.backtesting import Backtest
from remem_lab.backtest.past_market import PastMarket

_TRADING_SECTIONS = {"risk", "broker", "gate"}
"""Only a portfolio reads these, and training, which counts the costs and sizes as it would trade."""


def preparation_key(plan: Backtest) -> str:
    """Plans with the same bars, period, notes and model can share `prepare` if their keys are equal."""
    trains = plan.needs_policy and plan.policy is None
    settings = plan.settings.model_dump_json(exclude=None if trains else _TRADING_SECTIONS)
    return f"{plan.needs_policy} {settings}"


class _SharedTrials:
    """A trial reads few of the settings, so it outlasts a preparation."""

    def __init__(self) -> None:
        self._by_panel: dict[str, PastTrial | None] = {}
        self._by_network: dict[str, PastTrial] = {}

    def of(self, plan: Backtest, open_trial: Callable[[], PastTrial | None]) -> PastTrial | None:
        settings = plan.settings
        panel = f"{plan.trains if plan.start is None else plan.start} {settings.market!r}"
        if panel not in self._by_panel:
            self._by_panel[panel] = open_trial()
        if (trial := self._by_panel[panel]) is None:
            return None
        network = f"{panel} {settings.training.seed} {settings.debate.characters!r}"
        return self._by_network.setdefault(network, trial.under(settings))


@dataclass
class Preparations:
    """Keeps only the last, since one can be large. So ask in the order of `preparation_key`."""

    market: Sequence[Candles]
    _key: str = ""
    _data: PastMarket | None = None
    _trials: _SharedTrials = field(default_factory=_SharedTrials)

    def of(self, plan: Backtest) -> PastMarket:
        if (key := preparation_key(plan)) != self._key or self._data is None:
            self._data = None
            self._data, self._key = plan.prepare(self.market), key
            self._data.open_trial = partial(self._trials.of, plan, self._data.open_trial)
        return self._data
