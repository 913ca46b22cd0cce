"""What makes two relative states alike, and the mean rank that followed the nearest ones."""

from typing import NamedTuple, Self

import numpy as np

from remem.market.candles import Floats, Ints
from remem.market.panel import REMEMBERED, Rounds
from remem.memory.index.base import Neighbours, Vectors
from remem.memory.index.cells import CellSearch
from remem.memory.index.spans import SpanSearch
from remem.memory.recall import OUTCOME_STEPS, STEPS, whole_vectors
from remem.scoring.rounds import centred_ranks

NEIGHBOURS = 256
FEWEST_EPISODES = 4 * NEIGHBOURS
"""With fewer, every coin would recall much the same ones."""

_DEVIATIONS = np.array([0.6, 0.59, 0.56, 0.53, 0.58, 0.33])
"""Of each of `PANEL_FEATURES`, on 30 coins before July 2022."""
_REACH = 4.5
"""In deviations. The coins that stand out most are those on which most can be said."""
_ROUNDS_AT_ONCE = 512


class RelativeEpisodes(NamedTuple):
    """One for each coin and round with an outcome, in order of time and then of symbol."""

    rows: Ints
    coins: Ints
    """Where each is in its `Rounds`."""
    known_at: Ints
    vectors: Vectors
    ranks: Ints
    """Of its outcome within its round, as whole numbers, so that their sums do not depend on the order."""

    @classmethod
    def of(cls, rounds: Rounds) -> Self:
        ranks = centred_ranks(rounds.outcomes)
        cells = rows, coins = np.nonzero(~np.isnan(ranks))
        whole = np.rint(ranks[cells] * OUTCOME_STEPS).astype(np.int64)
        return cls(
            rows, coins, rounds.times[rows] + rounds.length, relative_vectors(rounds.states[cells]), whole
        )


def relative_vectors(states: Floats) -> Vectors:
    """A return that is not yet known counts as the panel's own."""
    return whole_vectors(np.nan_to_num(states) / _DEVIATIONS * (3 * STEPS / _REACH))


def mean_ranks(ranks: Ints) -> Floats:
    """`ranks` has a row of neighbours for each question."""
    return np.asarray(ranks.sum(axis=1) / (NEIGHBOURS * OUTCOME_STEPS)).round(6)


def recall_rounds(rounds: Rounds, since: int) -> Floats:
    """For each coin of the rounds from `since` on, among the episodes of the two years before. Else NaN."""
    episodes, recalled = RelativeEpisodes.of(rounds), np.full(rounds.members.shape, np.nan)
    spans = np.column_stack([episodes.known_at, episodes.known_at + REMEMBERED])
    come, gone = (each.searchsorted(rounds.times, "right") for each in spans.T)
    rows = np.flatnonzero((rounds.times >= since) & (come - gone >= FEWEST_EPISODES))
    for first in range(0, len(rows), _ROUNDS_AT_ONCE):
        part = rows[first : first + _ROUNDS_AT_ONCE]
        held = slice(gone[part[0]], come[part[-1]])
        places, coins = np.nonzero(rounds.members[part])
        queries, as_of = relative_vectors(rounds.states[part[places], coins]), rounds.times[part[places]]
        found = _nearest(episodes.vectors[held], spans[held], queries, as_of)
        recalled[part[places], coins] = mean_ranks(episodes.ranks[held][found])
    return recalled


def _nearest(vectors: Vectors, spans: Ints, queries: Vectors, as_of: Ints) -> Ints:
    found = Neighbours(*np.empty((2, len(queries), NEIGHBOURS), dtype=np.int64))
    left = CellSearch(vectors, spans, NEIGHBOURS).fill(found, queries, as_of, np.arange(len(queries)))
    if len(left):
        search = SpanSearch(vectors, spans, np.unique(as_of[left]), NEIGHBOURS)
        found.ids[left] = search.nearest(queries[left], as_of[left]).ids
    return found.ids
