"""The entrant `network`: when it is fitted, on what, and what it forecasts."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from remem.contracts.trial import Stream, Words
from remem.market.candles import Floats, Ints
from remem.market.panel import Rounds
from remem.policy.ranking.inputs import RankingInputs
from remem.policy.ranking.network import RankingCard, RankingNetwork
from remem.scoring.rounds import centred_ranks
from remem.settings.reasoning import Character
from remem.times import DAY, YEAR
from remem.trial.rules import opinions, vote_of

NETWORK = "network"
LEARNT_FROM = YEAR
"""A fit reads the rounds of this long before its cut, since such edges fade."""

_FEWEST_ROUNDS = 60
_FIRST_WAIT, _LONGEST_WAIT = 14 * DAY, 180 * DAY


class RoundReadings(NamedTuple):
    """What the network reads of some rounds."""

    rounds: Rounds
    recalled: Floats
    characters: Sequence[Character]
    words: Sequence[Words] = ()
    """Oldest first."""

    def between(self, start: int, end: int) -> "RoundReadings":
        rows = slice(*self.rounds.times.searchsorted([start, end]).tolist())
        words = [each for each in self.words if start <= each.time < end]
        return RoundReadings(self.rounds[rows], self.recalled[rows], self.characters, words)

    def inputs(self, source: str, hidden: Collection[Stream]) -> RankingInputs:
        """Without memory, the characters vote without it too."""
        recalled = self.recalled * np.nan if "memory" in hidden else self.recalled
        vote = vote_of(opinions(self.rounds, recalled, self.characters))
        words = [each for each in self.words if each.source == source]
        return RankingInputs.of(self.rounds, recalled, vote, words, hidden)


def name_of(hidden: Collection[Stream]) -> str:
    return f"{NETWORK} without {' and '.join(sorted(hidden))}" if hidden else NETWORK


def cuts_until(first_round: int, time: int) -> Ints:
    """When it is fitted: often at first, as a model's words are heard only from the trial's start."""
    cuts = [first_round]
    while (later := cuts[-1] + min(max(cuts[-1] - first_round, _FIRST_WAIT), _LONGEST_WAIT)) <= time:
        cuts.append(later)
    return np.array(cuts)


def fitted(readings: RoundReadings, cut: int, hidden: Collection[Stream], seed: int) -> RankingNetwork | None:
    """From the rounds that had ended a round before `cut`, so that a live fit is ready by then.

    None if there are too few.
    """
    known = readings.between(cut - LEARNT_FROM, cut - 2 * readings.rounds.length + 1)
    ranks = centred_ranks(known.rounds.outcomes)
    if (count := int((~np.isnan(ranks)).any(axis=1).sum())) < _FEWEST_ROUNDS:
        return None
    from remem.policy.training.ranking_fitting import fit_ranking  # torch is slow to import

    card = RankingCard(cut=cut, rounds=count, source=known.words[-1].source if known.words else "")
    inputs = known.inputs(card.source, hidden)
    ended = ~np.isnan(targets := ranks[inputs.rows, inputs.coins])
    return fit_ranking(card, inputs.values[ended], targets[ended], inputs.rows[ended], seed)


def forecast(network: RankingNetwork, readings: RoundReadings, hidden: Collection[Stream]) -> Floats:
    inputs, expected = readings.inputs(network.card.source, hidden), np.full(readings.recalled.shape, np.nan)
    expected[inputs.rows, inputs.coins] = network.predict(inputs.values)
    return expected
