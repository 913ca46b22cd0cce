"""The forecast trial of a backtest: its panel, and each entrant's skill."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, Self

import numpy as np

from remem.contracts.trial import REVERSAL, EntrantSkill, Stream
from remem.market.candles import Bools, Candles, Ints
from remem.market.panel import FEWEST_COINS, REMEMBERED, PanelScale, Rounds, may_be_in_panel, rounds_of
from remem.progress import Report
from remem.scoring.rounds import Scorecard
from remem.scoring.skill import skill_of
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
    def of(
        cls,
        trial: PastTrial,
        times: Ints,
        own: Mapping[int, Mapping[str, float]] | None,
        hidden: Collection[Stream] | None,
    ) -> Self:
        """Over the tested `times`. `own` are the strategy's forecasts, by round, if it makes any.

        Memory, the network and the characters enter only if `hidden` is given: what the strategy hides.
        """
        entrants = trial.baselines() | ({} if hidden is None else trial.learners(hidden)) | trial.models()
        if own is not None:
            entrants = {OWN_STRATEGY: EntrantForecasts("strategy", trial.rounds.matrix_of(own)), **entrants}
        rows = slice(*trial.rounds.times.searchsorted([times[0], times[-1] + 1]).tolist())
        rounds = trial.rounds[rows].known_at(int(times[-1]))
        return cls(
            rounds,
            {name: EntrantForecasts(kind, forecasts[rows]) for name, (kind, forecasts) in entrants.items()},
        )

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
        return {each.name: each.model_dump(mode="json", exclude={"name"}) for each in self.skills}
