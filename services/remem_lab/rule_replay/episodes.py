"""Episodes in arrays, each with the time during which recall could find it."""

from collections.abc import Sequence
from itertools import compress
from operator import attrgetter

import numpy as np

from remem.market.candles import Ints
from remem.market.state import FEATURES
from remem.memory.episodes import EpisodeDraft
from remem.memory.index.base import Neighbours, Vectors
from remem.memory.index.spans import ABSENT, nearest_between
from remem.memory.keyed_array import KeyedArray
from remem.memory.lifecycle import MemoryLifecycle
from remem.memory.recall import (
    PROMOTED_NEIGHBOURS,
    WEIGHTS,
    Totals,
    episode_vectors,
    outcome_terms,
    state_vectors,
)
from remem.memory.records import LATEST_TIME, Record
from remem_lab.rule_replay.sparse_memory import Episode, SparseMemory

_ID_BITS = 33


class EpisodeSpans:
    """In the order of their ids, which settles ties as an index would."""

    def __init__(self, episodes: Sequence[Record | EpisodeDraft], spans: Sequence[tuple[int, int]]) -> None:
        """Each can be found from the first time of its span, and until the second."""
        self._vectors = state_vectors(np.array([each.state for each in episodes]).reshape(-1, len(FEATURES)))
        self._terms = outcome_terms([each.result for each in episodes if each.result])
        self._spans: Ints = np.array(spans, dtype=np.int64).reshape(-1, 2)

    def nearest(self, queries: Vectors, as_of: Ints, count: int) -> Neighbours:
        """The ids are places among the episodes."""
        return nearest_between(self._vectors, self._spans, queries, as_of, count)

    def totals(self, found: Neighbours) -> Totals:
        rows, squared = found
        present = squared < ABSENT
        terms = self._terms
        if not present.all():
            terms = np.pad(terms, ((0, 1), (0, 0)))
            rows, squared = np.where(present, rows, len(self._terms)), squared * present
        sums = np.zeros((len(rows), terms.shape[1]))
        for column in rows.T:  # one neighbour at a time, which stays in the cache
            sums += terms.take(column, axis=0)
        return Totals(present.sum(axis=1), sums.T, squared.sum(axis=1))


class Sample(EpisodeSpans):
    """The unbiased sample. The clock alone settles who is in it, so it is known ahead of the debates."""

    def __init__(self, memory: SparseMemory) -> None:
        super().__init__([], [])
        self._memory = memory
        self.episodes: list[Episode] = []

    def move_on(self, arriving: Sequence[Episode]) -> None:
        """Drop those that have left, and take those that will come next."""
        kept, ages = self._spans[:, 1] > self._memory.boundary, self._memory.layers.layered
        spans = [(each.arrives_at, each.draft.sampled_until if ages else LATEST_TIME) for each in arriving]
        new = EpisodeSpans([each.draft for each in arriving], spans)
        self.episodes = [*compress(self.episodes, kept.tolist()), *arriving]
        self._vectors = np.concatenate([self._vectors[kept], new._vectors])
        self._terms = np.concatenate([self._terms[kept], new._terms])
        self._spans = np.concatenate([self._spans[kept], new._spans])


class Promoted:
    """The promoted episodes. Verdicts promote them, so they are known only as time passes."""

    def __init__(self, memory: MemoryLifecycle) -> None:
        self._memory = memory
        self._now = KeyedArray(len(WEIGHTS), np.int64)
        self._since: dict[Record, int] = {}
        self._gone: dict[Record, tuple[int, int]] = {}
        memory.repository.watchers.append(self._notice)

    def nearest(self, query: Vectors) -> dict[Record, int]:
        """As memory now stands, with their squared distances."""
        gaps = self._now.values - query.astype(np.int64)[:, None]
        keys = np.einsum("ij,ij->j", gaps, gaps) << _ID_BITS | self._now.ids
        keys.sort()
        records = self._memory.repository.records
        return {records[key % 2**_ID_BITS]: key >> _ID_BITS for key in keys[:PROMOTED_NEIGHBOURS].tolist()}

    def totals(self, queries: Vectors, as_of: Ints) -> Totals:
        """For times since this was last asked."""
        spans = {record: (since, LATEST_TIME) for record, since in self._since.items()} | self._gone
        self._gone, records = {}, sorted(spans, key=attrgetter("id"))
        episodes = EpisodeSpans(records, [spans[record] for record in records])
        return episodes.totals(episodes.nearest(queries, as_of, PROMOTED_NEIGHBOURS))

    def _notice(self, record: Record) -> None:
        if not (record.promoted and record.result) or record.live == (record in self._since):
            return
        if record.live:
            self._since[record] = self._memory.boundary
            self._now.put([record.id], episode_vectors([record]))
        else:
            self._gone[record] = self._since.pop(record), self._memory.boundary
            self._now.discard(record.id)
