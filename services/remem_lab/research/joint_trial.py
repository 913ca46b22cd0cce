"""The forecast trials of several backtests as one, in which the entrants that they share stand once."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Any, NamedTuple, Self

import numpy as np

from remem.contracts.trial import REVERSAL, EntrantKind, HeadToHead
from remem.errors import UserError
from remem.scoring.rounds import Scorecard
from remem.scoring.skill import by_name, comparisons_like, head_to_head, skill_of
from remem.trial.names import OWN_STRATEGY, unreserved

_A_PORTFOLIOS_OWN = ("strategy", "network", "model")

Trial = tuple[Mapping[str, Mapping[str, Any]], Mapping[str, Scorecard]]
"""A backtest's `skill`, and the scorecards behind it."""


class _Entry(NamedTuple):
    owner: str
    name: str
    kind: EntrantKind
    card: Scorecard
    reversal: Scorecard

    def repeats(self, other: "_Entry") -> bool:
        return (
            self.name == other.name != OWN_STRATEGY
            and np.array_equal(self.card.times, other.card.times)
            and np.array_equal(self.card.scores, other.card.scores)
        )


@dataclass(frozen=True)
class JointTrial:
    entries: Mapping[str, _Entry]

    @classmethod
    def of(cls, trials: Mapping[str, Trial]) -> Self:
        """An entrant that differs between them, as `network` may, gains the name of its first owner."""
        distinct: list[_Entry] = []
        for entry in _entries(trials):
            if not any(map(entry.repeats, distinct)):
                distinct.append(entry)
        names = [entry.name for entry in distinct]

        def name_of(entry: _Entry) -> str:
            if entry.name == OWN_STRATEGY:
                return unreserved(entry.owner, "portfolio", names)
            return entry.name if names.count(entry.name) == 1 else f"{entry.name} of {entry.owner}"

        return cls({name_of(entry): entry for entry in distinct})

    @property
    def cards(self) -> dict[str, Scorecard]:
        return {name: entry.card for name, entry in self.entries.items()}

    @cached_property
    def skill(self) -> dict[str, Any]:
        """As a backtest's, but the intervals allow for the entrants of all."""
        skills = (
            skill_of(name, entry.kind, entry.card, entry.reversal, len(self.entries))
            for name, entry in self.entries.items()
        )
        return by_name(skills)

    @property
    def pairs(self) -> list[dict[str, Any]]:
        """Every two of the strategies, networks and models, head to head."""
        own = [name for name, entry in self.entries.items() if entry.kind in _A_PORTFOLIOS_OWN]
        return [
            {"name": name, "other": other, **self.head_to_head(name, other).model_dump()}
            for name, other in combinations(own, 2)
        ]

    def head_to_head(self, name: str, other: str) -> HeadToHead:
        if unknown := [each for each in (name, other) if each not in self.entries]:
            choices = ", ".join(self.entries)
            way_out = f"Choose among {choices}." if choices else "A forecast trial takes eight coins."
            raise UserError(f"There is no entrant called {unknown[0]!r}. {way_out}")
        count = comparisons_like(name, other, len(self.entries))
        return head_to_head(self.entries[name].card, self.entries[other].card, count)


def _entries(trials: Mapping[str, Trial]) -> Iterator[_Entry]:
    for owner, (skill, cards) in trials.items():
        for name, card in cards.items():
            yield _Entry(owner, name, skill[name]["kind"], card, cards[REVERSAL])
