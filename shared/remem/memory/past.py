"""The memory bank of a backtest, which is given all its bars at the start.

The clock alone settles which episodes are in the sample. So they stay in arrays, where days of questions
are answered at once, and an ordinary episode keeps a record only once a verdict has credited it.
"""

from collections.abc import Iterable, Sequence
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from remem.market.candles import Floats, Ints
from remem.market.frame import FeatureFrame
from remem.memory.bank import MemoryBank
from remem.memory.episodes import FastEpisodes
from remem.memory.index.arrays import ABSENT
from remem.memory.index.base import Index, Neighbours, Vectors
from remem.memory.index.spans import SpanSearch
from remem.memory.lifecycle import BEGINNING
from remem.memory.ranking import COLUMN_HEIGHT, Ranking, column_of
from remem.memory.recall import (
    PROMOTED_NEIGHBOURS,
    Recall,
    episode_terms,
    episode_vectors,
    likeness,
    outcome_terms,
    sample_features,
    state_vectors,
    with_promoted,
)
from remem.memory.records import LATEST_TIME, Record
from remem.settings.memory import MemorySettings
from remem.settings.slow import SlowSettings


class RankedEpisodes(NamedTuple):
    ranking: Ranking
    ids: list[int]
    """By place in the ranking."""
    moves: list[float]
    """The `return_z` of each."""


class PastMemory(MemoryBank):
    recall: "PastRecall"

    def __init__(self, settings: MemorySettings, frames: Sequence[FeatureFrame], slow: SlowSettings) -> None:
        super().__init__(settings, frames[0].timescale, slow=slow)
        episodes, step = FastEpisodes.join([*map(self._maker.make, frames)]), self.timescale.step
        arrivals = -(-episodes.known_at // step) * step
        order = np.lexsort((episodes.symbol, episodes.time, arrivals))
        self._episodes, self._arrive_at = episodes[order], arrivals[order]
        self._notable, self._arrived = self._episodes.notable(), 0
        self.episode_ids: Ints = np.full(len(order), LATEST_TIME)
        """By row, and so ascending. Each is filled in as its episode arrives."""
        self._columns, self._stale_at = np.empty((len(order), COLUMN_HEIGHT)), np.full(len(order), BEGINNING)
        """What each was last ranked by, and until when that holds."""
        for time in self._arrive_at[self._notable].tolist():
            self._arriving(time)
        leaves = self._episodes.sampled_until if settings.layered else np.full(len(order), LATEST_TIME)
        self.recall.expect(self._episodes, np.column_stack([self._arrive_at, leaves]))
        self.repository.watchers.append(self._notice)

    def record(self, key: int) -> Record | None:
        if held := self.repository.records.get(key):
            return held
        row = int(self.episode_ids.searchsorted(key))
        if row < self._arrived and self.episode_ids[row] == key and not self._notable[row]:
            return self._ordinary(row)[0]
        return None

    def ranked(self, squared_distances: dict[int, int]) -> RankedEpisodes:
        """The episodes in those rows, as they now stand."""
        rows, squared = np.array([[*squared_distances], [*squared_distances.values()]], dtype=np.int64)
        ids = self.episode_ids[rows].tolist()
        for row in rows[self._stale_at[rows] <= self.boundary].tolist():
            held = self.repository.records.get(self.episode_ids.item(row))
            record, self._stale_at[row] = (held, LATEST_TIME) if held else self._ordinary(row)
            self._columns[row] = column_of(record, self.layers)
        ranking = Ranking(self._columns.take(rows, axis=0).T, self.boundary, likeness(squared))
        return RankedEpisodes(ranking, ids, self._episodes.return_z[rows].tolist())

    def _ordinary(self, row: int) -> tuple[Record, int]:
        """Its record and its next move. Until it is credited, it ages by the clock alone."""
        record = self._episodes.record(row)
        record.id = self.episode_ids.item(row)
        self.layers.place(record)
        while (due := self.layers.next_move(record) or LATEST_TIME) <= self.boundary:
            self.layers.move(record, due)
        return record, due

    def _new_recall(self, index: Index, neighbours: int) -> Recall:
        return PastRecall(self, index, neighbours)

    def _take_in_episodes(self, episodes: Iterable[Record]) -> None:
        for row in range(self._arrived, self._arrive_at.searchsorted(self.boundary, "right")):
            self.episode_ids[row], self._arrived = self.repository.last_id + 1, row + 1
            if self._notable[row]:
                super()._take_in_episodes([self._episodes.record(row)])
            else:
                self.repository.last_id += 1

    def _notice(self, record: Record) -> None:
        if record.result:
            self._stale_at[self.episode_ids.searchsorted(record.id)] = BEGINNING


class PastRecall(Recall):
    _memory: PastMemory

    def __init__(self, memory: PastMemory, index: Index, neighbours: int) -> None:
        super().__init__(memory, index, neighbours)
        self._promoted_at: dict[Record, int] = {}

    def expect(self, episodes: FastEpisodes, spans: Ints) -> None:
        """In the order of their ids, each with the times at which it joins and leaves the sample."""
        self._episodes, self._spans = episodes, spans
        self._vectors = state_vectors(episodes.states)

    def look_ahead(self, boundaries: Ints) -> None:
        """Call before memory is asked about any of these."""
        first, last = boundaries[[0, -1]].tolist()
        self._boundaries = boundaries
        self._rows = rows = np.flatnonzero((self._spans[:, 0] <= last) & (first < self._spans[:, 1]))
        self._search = SpanSearch(self._vectors[rows], self._spans[rows], boundaries, self._neighbours)
        self._sample_terms = outcome_terms(self._episodes.outcomes[rows])
        self._promoted_at = {each: at for each, at in self._promoted_at.items() if _end_of(each) > first}

    def in_sample(self, queries: Vectors, as_of: Ints) -> tuple[Neighbours, Floats]:
        """What each query finds at its own time, and its `sample_features`. Memory need not be there yet."""
        found = self._search.nearest(queries, as_of)
        return found, sample_features(self._sample_terms, found, self._neighbours)

    def features(self, states: Floats, as_of: Ints) -> Floats:
        """What `find` would have told of each state at its own time, which memory must have reached."""
        queries, promoted = state_vectors(states), sorted(self._promoted_at, key=attrgetter("id"))
        spans = np.array([(self._promoted_at[each], _end_of(each)) for each in promoted]).reshape(-1, 2)
        search = SpanSearch(episode_vectors(promoted), spans, self._boundaries, PROMOTED_NEIGHBOURS)
        _, of_sample = self.in_sample(queries, as_of)
        return with_promoted(of_sample, episode_terms(promoted), search.nearest(queries, as_of))

    def precedents(self, found: Neighbours, place: int, query: Vectors) -> RankedEpisodes:
        """What `in_sample` found for one query, and the promoted episodes that are near it now."""
        memory, squared = self._memory, found.squared_distances[place]
        present = squared < ABSENT
        distances = dict(
            zip(self._rows[found.ids[place][present]].tolist(), squared[present].tolist(), strict=True)
        )
        ids, squared = self.promoted.nearest(query[None], PROMOTED_NEIGHBOURS, memory.boundary)
        distances.update(
            zip(memory.episode_ids.searchsorted(ids[0]).tolist(), squared[0].tolist(), strict=True)
        )
        return memory.ranked(distances)

    def _nearest_in_sample(self, queries: Vectors, as_of: int) -> Neighbours:
        """Queries of one time all find equally many."""
        rows, squared = self._search.nearest(queries, np.full(len(queries), as_of))
        order = np.lexsort((rows, squared))[:, : np.count_nonzero(squared[0] < ABSENT)]
        ids = self._memory.episode_ids[self._rows[np.take_along_axis(rows, order, 1)]]
        return Neighbours(ids, np.take_along_axis(squared, order, 1))

    def _notice(self, record: Record) -> None:
        if record.promoted and record.result:
            self._promoted_at.setdefault(record, self._memory.boundary)
            self.promoted.include(record, record.live)


def _end_of(record: Record) -> int:
    return LATEST_TIME if record.ended_at is None else record.ended_at
