"""Episodes in arrays, each with the time during which recall could find it."""

from collections.abc import Sequence
from itertools import compress
from operator import attrgetter

import numpy as np

from remem.market.candles import Floats, Ints
from remem.memory.index.arrays import ABSENT, nearest_between
from remem.memory.index.base import Neighbours, Vectors
from remem.memory.keyed_array import KeyedArray
from remem.memory.lifecycle import MemoryLifecycle
from remem.memory.recall import PROMOTED_NEIGHBOURS, WEIGHTS, Totals, episode_vectors, outcome_terms
from remem.memory.records import LATEST_TIME, Record

_ID_BITS = 33


class EpisodeSpans:
    """In the order of their ids, which settles ties as an index would."""

    def __init__(self) -> None:
        self.records: list[Record] = []
        self._vectors: Vectors = np.empty((0, len(WEIGHTS)), dtype=np.float32)
        self._terms: Floats = outcome_terms([])
        self._spans: Ints = np.empty((0, 2), dtype=np.int64)

    def extend(self, records: Sequence[Record], spans: Sequence[tuple[int, int]]) -> None:
        """Each can be found from the first time of its span, and until the second."""
        if records:
            self.records += records
            self._vectors = np.concatenate([self._vectors, episode_vectors(records)])
            self._terms = np.concatenate([self._terms, outcome_terms(records)])
            self._spans = np.concatenate([self._spans, spans])

    def drop_until(self, time: int) -> None:
        kept = self._spans[:, 1] > time
        self.records = list(compress(self.records, kept.tolist()))
        self._vectors, self._terms, self._spans = self._vectors[kept], self._terms[kept], self._spans[kept]

    def nearest(self, queries: Vectors, as_of: Ints, count: int) -> Neighbours:
        """The ids are places in `records`."""
        return nearest_between(self._vectors, self._spans, queries, as_of, count)

    def totals(self, found: Neighbours) -> Totals:
        rows, squared = found
        present = squared < ABSENT
        terms = self._terms
        if not present.all():
            terms = np.pad(terms, ((0, 1), (0, 0)))
            rows, squared = np.where(present, rows, len(self._terms)), squared * present
        return Totals(present.sum(axis=1), terms.take(rows.T, axis=0).sum(axis=0).T, squared.sum(axis=1))


class Sample(EpisodeSpans):
    """The unbiased sample. The clock alone settles who is in it, so it is known ahead of the debates."""

    def take(self, episodes: Sequence[Record], memory: MemoryLifecycle) -> None:
        """Those that are yet to arrive there, after all that it has taken before."""
        arriving = sorted((memory.due(each.known_at), each.key, each) for each in episodes)
        spans = [
            (due, each.sampled_until if each.sampled_until and memory.layers.layered else LATEST_TIME)
            for due, _, each in arriving
        ]
        self.extend([each for *_, each in arriving], spans)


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
        self._gone, records, episodes = {}, sorted(spans, key=attrgetter("id")), EpisodeSpans()
        episodes.extend(records, [spans[record] for record in records])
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
