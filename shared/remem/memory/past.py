"""The memory bank of a backtest, which is given all its bars at the start.

The clock alone settles which episodes are in the sample. So they stay in arrays, where days of questions
are answered at once, and an ordinary episode keeps a record only once a debate has credited it.
"""

from collections.abc import Iterable, Mapping, Sequence
from operator import attrgetter

import numpy as np

from remem.market.candles import Floats, Ints
from remem.market.frame import FeatureFrame
from remem.memory.bank import MemoryBank
from remem.memory.episodes import FastEpisodes
from remem.memory.index.arrays import ABSENT
from remem.memory.index.base import Index, Neighbours, Vectors
from remem.memory.index.spans import SpanSearch
from remem.memory.ranking import Candidate, candidate_of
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
        self._candidates: dict[int, tuple[Candidate, int]] = {}
        """By id: the episodes that were ranked lately, each with the time of its next move."""
        for time in self._arrive_at[self._notable].tolist():
            self._arriving(time)
        leaves = self._episodes.sampled_until if settings.layered else np.full(len(order), LATEST_TIME)
        self.recall.expect(self._episodes, np.column_stack([self._arrive_at, leaves]))
        self.repository.watchers.append(self._notice)

    def look_ahead(self, boundaries: Ints) -> None:
        """Call before memory is asked about any of these."""
        self._candidates = {key: each for key, each in self._candidates.items() if each[1] > self.boundary}
        self.recall.look_ahead(boundaries)

    def record(self, key: int) -> Record | None:
        if held := self.repository.records.get(key):
            return held
        entry = self._candidates.get(key)
        if entry is None or entry[1] <= self.boundary:
            entry = self._bring_up_to_date(key)
        return entry and entry[0][0]

    def candidates(self, squared_distances: Mapping[int, int]) -> list[tuple[Candidate, float]]:
        """The episodes with those ids, as they now stand, and their relevancies."""
        known, now, found = self._candidates, self.boundary, []
        for key, squared in squared_distances.items():
            entry = known.get(key)
            if entry is None or entry[1] <= now:
                entry = self._bring_up_to_date(key)
            if entry:
                found.append((entry[0], likeness(squared)))
        return found

    def _bring_up_to_date(self, key: int) -> tuple[Candidate, int] | None:
        """Until it is credited, an ordinary episode ages by the clock alone and changes no other memory."""
        record, due = self.repository.records.get(key), LATEST_TIME
        if record is None:
            if (record := self._candidates[key][0][0] if key in self._candidates else self._new(key)) is None:
                return None
            while (due := self.layers.next_move(record) or LATEST_TIME) <= self.boundary:
                self.layers.move(record, due)
        entry = candidate_of(record, self.layers), due
        if record.held:
            self._candidates[key] = entry
        return entry

    def _new(self, key: int) -> Record | None:
        """The ordinary episode with this id, as it arrived."""
        row = int(self.episode_ids.searchsorted(key))
        if row >= self._arrived or self.episode_ids[row] != key or self._notable[row]:
            return None
        record = self._episodes.record(row)
        record.id = key
        self.layers.place(record)
        return record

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
        self._candidates.pop(record.id, None)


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
        """The features that `find` gives each state at its `as_of`. Memory must have advanced that far."""
        queries, promoted = state_vectors(states), sorted(self._promoted_at, key=attrgetter("id"))
        spans = np.array([(self._promoted_at[each], _end_of(each)) for each in promoted]).reshape(-1, 2)
        search = SpanSearch(episode_vectors(promoted), spans, self._boundaries, PROMOTED_NEIGHBOURS)
        _, of_sample = self.in_sample(queries, as_of)
        return with_promoted(of_sample, episode_terms(promoted), search.nearest(queries, as_of))

    def precedents(self, found: Neighbours, place: int, query: Vectors) -> list[tuple[Candidate, float]]:
        """What `in_sample` found for one query, and the promoted episodes that are near it now."""
        memory, squared = self._memory, found.squared_distances[place]
        present = squared < ABSENT
        ids = memory.episode_ids[self._rows[found.ids[place][present]]]
        distances = dict(zip(ids.tolist(), squared[present].tolist(), strict=True))
        ids, squared = self.promoted.nearest(query[None], PROMOTED_NEIGHBOURS, memory.boundary)
        distances.update(zip(ids[0].tolist(), squared[0].tolist(), strict=True))
        return memory.candidates(distances)

    def _nearest_in_sample(self, queries: Vectors, as_of: int) -> Neighbours:
        """The queries share one time, so each finds the same number of neighbours."""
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
