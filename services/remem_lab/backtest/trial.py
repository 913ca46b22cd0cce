"""The forecast trial of a backtest: its panel, and each entrant's skill."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np

from remem.contracts.trial import REVERSAL, EntrantSkill, Stream
from remem.market.candles import Bools, Candles, Ints
from remem.market.panel import FEWEST_COINS, REMEMBERED, PanelScale, Rounds, may_be_in_panel, rounds_of
from remem.progress import Report
from remem.scoring.rounds import Scorecard
from remem.scoring.skill import by_name, skill_of
from remem.settings import Settings
from remem.symbols import split_symbol
from remem.trial.names import OWN_STRATEGY
from remem.trial.past import AskModel, EntrantForecasts, PastTrial
from remem_lab.backtest.listings import Universe


def open_trial(
    traded: Sequence[Candles],
    watched: Sequence[Candles],
    start: int,
    universe: Universe | None,
    settings: Settings,
    report: Report,
    ask_model: AskModel | None = None,
) -> PastTrial | None:
    """None if no round begins after the bar that opens at `start`."""
    symbols, quote = [c.symbol for c in (*traded, *watched)], split_symbol(traded[0].symbol)[1]
    panel = [c for c in (*traded, *watched) if may_be_in_panel(c.symbol, quote, symbols)]
    if len(panel) < FEWEST_COINS:
        return None
    scale = PanelScale(traded[0].interval)
    end = max(int(candles.open_time[-1]) for candles in traded) + scale.interval
    allowed = None if universe is None else partial(_is_chosen, universe, {c.symbol for c in watched})
    rounds = rounds_of(panel, scale, start - REMEMBERED, end, allowed)
    trial = PastTrial(rounds, start + scale.interval, scale, settings, report, ask_model)
    return trial if len(trial.rounds) else None


def _is_chosen(universe: Universe, watched: Collection[str], symbol: str, times: Ints) -> Bools:
    by_month = np.array([False, *(symbol in chosen for _, chosen in universe)]) | (symbol in watched)
    return np.asarray(by_month[np.searchsorted([time for time, _ in universe], times, "right")])


@dataclass(frozen=True, eq=False)
class TrialResult:
    rounds: Rounds
    entrants: Mapping[str, EntrantForecasts]

    @classmethod
    def of(cls, trial: PastTrial, hidden: Collection[Stream] | None) -> Self:
        """Memory, the network and the characters enter only if `hidden` is given: what the strategy hides."""
        learners = {} if hidden is None else trial.learners(hidden)
        return cls(trial.rounds, {**trial.baselines(), **learners, **trial.models()})

    def with_own(self, forecasts: Mapping[int, Mapping[str, float]] | None) -> Self:
        """With the tested strategy among the entrants, if it forecasts."""
        if forecasts is None:
            return self
        own = EntrantForecasts("strategy", self.rounds.matrix_of(forecasts))
        return replace(self, entrants={OWN_STRATEGY: own, **self.entrants})

    def over(self, times: Ints) -> Self:
        """The rounds that began from the first of those times, as they were known at the last."""
        rows = slice(*self.rounds.times.searchsorted([times[0], times[-1] + 1]).tolist())
        entrants = {name: EntrantForecasts(kind, each[rows]) for name, (kind, each) in self.entrants.items()}
        return type(self)(self.rounds[rows].known_at(int(times[-1])), entrants)

    @cached_property
    def cards(self) -> dict[str, Scorecard]:
        return {name: Scorecard.of(self.rounds, entrant.forecasts) for name, entrant in self.entrants.items()}

    @cached_property
    def skills(self) -> list[EntrantSkill]:
        cards, count = self.cards, len(self.entrants)
        return [
            skill_of(name, entrant.kind, cards[name], cards[REVERSAL], count)
            for name, entrant in self.entrants.items()
        ]

    def as_json(self) -> dict[str, Any]:
        return by_name(self.skills)
