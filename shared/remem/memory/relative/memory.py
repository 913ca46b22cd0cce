"""Holds the relative episodes of two years, and finds the nearest through the index."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from remem.contracts.memory import (
    Layer,
    Matches,
    Memory,
    MemoryDetail,
    MemoryFilter,
    PrecedentSummary,
    Search,
)
from remem.market.candles import Floats, Ints
from remem.market.panel import PANEL_FEATURES, REMEMBERED, Rounds
from remem.memory.collection import IndexEntry, VectorCollection
from remem.memory.index.base import Index, Vectors
from remem.memory.layers import LAYERS, Layers
from remem.memory.recall import likeness, nearest_page
from remem.memory.records import Record
from remem.memory.relative.ageing import aged_record, first_stays, layers_at
from remem.memory.relative.episodes import RelativeColumns
from remem.memory.relative.recall import FEWEST_EPISODES, NEIGHBOURS, relative_vectors
from remem.memory.relative.views import relative_detail
from remem.memory.views import BY_LIKENESS, matches_of, score_of

_POINTS_A_WRITE, _ENTRIES_A_STEP = 200, 2_000
"""Either takes about 2 ms."""


@dataclass(frozen=True, eq=False)
class LayeredColumns(RelativeColumns):
    stays: Ints
    """From `first_stays`."""

    @classmethod
    def placed(cls, rounds: Rounds, layers: Layers) -> Self:
        episodes = RelativeColumns.of(rounds)
        return cls(**vars(episodes), stays=first_stays(layers, episodes.known_at, episodes.moves))


class RelativeMemory:
    """Episodes may be given ahead of time. Each question says what time it is."""

    def __init__(self, index: Index, layers: Layers) -> None:
        self.layers = layers
        self.episodes = LayeredColumns.placed(Rounds.empty(0, [], []), layers)
        self.period = range(0)
        """It has the episodes of every round that began at one of these times."""
        self.collection = VectorCollection(
            index, "relative", len(PANEL_FEATURES), self._vectors_of, _POINTS_A_WRITE
        )
        self._unentered: Ints = self.episodes.ids

    def hold(self, episodes: LayeredColumns, period: range) -> None:
        """Replace those that it holds. Call `enter_some` until it is done, before the next search."""
        old, new = self.episodes.ids, episodes.ids
        for key in (gone := _outside(old, new)).tolist():
            self.collection.include(IndexEntry(key, 0), False)
        waiting = np.setdiff1d(self._unentered, gone, assume_unique=True)
        self._unentered = np.concatenate([waiting, _outside(new, old)])
        self.episodes, self.period = episodes, period

    def enter_some(self) -> bool:
        """Give the collection some of the new episodes. False once there are none."""
        ids, self._unentered = np.split(self._unentered, [_ENTRIES_A_STEP])
        known_at = self.episodes.known_at[self.episodes.ids.searchsorted(ids)]
        for entry in map(IndexEntry, ids.tolist(), known_at.tolist()):
            self.collection.include(entry, True)
        return bool(len(ids))

    def has_enough(self, time: int) -> bool:
        return len(self.episodes.ids[self._live(time)]) >= FEWEST_EPISODES

    def precedents(self, state: Floats, time: int) -> PrecedentSummary:
        """It must hold enough episodes, and none that was purged by `time`."""
        found = self.collection.nearest(relative_vectors(state[None]), NEIGHBOURS, time)
        return self.episodes.summary(self.episodes.ids.searchsorted(found.ids[0]))

    def detail(self, memory_id: int, now: int) -> MemoryDetail | None:
        row = self.episodes.row_of(memory_id)
        return None if row is None else relative_detail(self.episodes, row, self.layers, now)

    def record(self, row: int, now: int) -> Record:
        return aged_record(self.layers, self.episodes, row, now)

    def counts(self, now: int) -> dict[Layer, int]:
        places = layers_at(self.episodes.stays[self._live(now)], now)
        return dict(zip(LAYERS, np.bincount(places, minlength=len(LAYERS)).tolist(), strict=True))

    def matching(self, where: MemoryFilter, now: int) -> Ints:
        """The rows of the live ones."""
        live = self._live(now)
        fits = np.full(live.stop - live.start, where.kind in (None, "episode") and where.character is None)
        if where.layer:
            fits &= layers_at(self.episodes.stays[live], now) == LAYERS.index(where.layer)
        if where.symbol:
            fits &= self.episodes.symbol[live] == where.symbol
        return np.flatnonzero(fits) + int(live.start)

    def search(self, search: Search, state: Floats, now: int) -> Matches:
        """By likeness alone, as a forecast finds its precedents."""
        rows = self.matching(search.where, now)
        vectors, query = relative_vectors(self.episodes.states[rows]), relative_vectors(state[None])
        nearest = nearest_page(vectors, query, search)
        page = [self._scored(rows.item(at), squared, now) for at, squared in nearest]
        return matches_of(search, page, len(rows), now)

    def _scored(self, row: int, squared_distance: int, now: int) -> Memory:
        recency, importance = self.layers.scores(self.record(row, now), now)
        score = score_of(recency, likeness(squared_distance), importance, BY_LIKENESS)
        return relative_detail(self.episodes, row, self.layers, now).memory.model_copy(
            update={"score": score}
        )

    def _live(self, now: int) -> slice:
        return slice(*self.episodes.known_at.searchsorted([now - REMEMBERED, now], "right").tolist())

    def _vectors_of(self, entries: Sequence[IndexEntry]) -> Vectors:
        rows = self.episodes.ids.searchsorted([entry.id for entry in entries])
        return relative_vectors(self.episodes.states[rows])


def _outside(ids: Ints, others: Ints) -> Ints:
    """Those that come before the first of the others, or after the last."""
    return ids[(ids < others[0]) | (ids > others[-1])] if len(others) else ids
