"""Exact search among vectors that come and go, for days of queries at once."""

import numpy as np

from remem.market.candles import Bools, Ints
from remem.memory.index.arrays import ABSENT, as_points, blocks, nearest_keys, partial_distances, unpacked
from remem.memory.index.base import Neighbours, Vectors
from remem.memory.index.cells import CellSearch

_GROUP, _SHORTLISTED_PER_NEIGHBOUR = 20, 4
_PLACE_BITS = 8
"""The low bits of a 32-bit sort key, which hold the shortlist position. The rest hold the distance."""


class SpanSearch:
    """Each vector has a span: it can be found from the first time, and until the second."""

    def __init__(self, vectors: Vectors, spans: Ints, times: Ints, count: int) -> None:
        """To find `count` neighbours at any of `times`, which ascend."""
        missing = ((0, max(count - len(vectors), 0)), (0, 0))
        vectors, spans = np.pad(vectors, missing), np.pad(spans, missing)
        always = (spans[:, 0] <= times[0]) & (times[-1] < spans[:, 1])
        self._times, self._count, self._by_row = times, count, as_points(vectors)
        self._shortlist = _SHORTLISTED_PER_NEIGHBOUR * max(count, 16)
        self._rows: Ints = np.argsort(~always, kind="stable")
        """The vectors' rows, starting with those that are present at all of `times`."""
        self._points, self._steady = np.ascontiguousarray(self._by_row[self._rows].T), int(always.sum())
        firsts, ends = spans[~always].T
        self._penalties = ((times[:, None] < firsts) | (ends <= times[:, None])) * np.float32(ABSENT)
        self._cells = CellSearch(vectors, spans, count)

    def nearest(self, queries: Vectors, as_of: Ints) -> Neighbours:
        """The ids are rows of the vectors, in no order. If there are too few, the rest are `ABSENT` away."""
        found = Neighbours(*np.empty((2, len(queries), self._count), dtype=np.int64))
        groups, left, size = _groups(as_of), np.arange(len(queries)), len(self._rows)
        if self._shortlist <= min(size // 2, 2**_PLACE_BITS) and 2 * len(queries) > groups.size:
            for block in blocks(len(groups), max(size, _GROUP * self._shortlist)):
                left[self._by_shortlist(queries, as_of, groups[block], found)] = -1
            left = left[left >= 0]
        left = self._cells.fill(found, queries, as_of, left)
        for block in blocks(len(left), size):
            own = left[block]
            partial = self._partial_distances(queries[own], as_of[own])
            keys = nearest_keys(self._rows, partial, queries[own], self._count)
            found.ids[own], found.squared_distances[own] = unpacked(keys)
        return found

    def _partial_distances(self, queries: Vectors, as_of: Ints) -> Vectors:
        partial = partial_distances(self._points, queries)
        partial[:, self._steady :] += self._penalties[self._times.searchsorted(as_of)]
        return partial

    def _by_shortlist(self, queries: Vectors, as_of: Ints, groups: Ints, found: Neighbours) -> Ints:
        """Successive bars are alike, so each group is searched for among the points nearest to its middle.

        Returns the queries for which the triangle inequality shows that no other point can be as near.
        """
        grouped, count, length = queries[groups], self._count, self._shortlist
        middles = np.rint(grouped.mean(axis=1))
        from_middles = self._partial_distances(middles, as_of[groups[:, 0]])
        order = np.argpartition(from_middles, length, axis=1)
        beyond = from_middles[np.arange(len(groups)), order[:, length]] + (middles**2).sum(axis=1)
        shortlists = np.sort(self._rows[order[:, :length]], axis=1)  # a tie goes to the lower row

        extended = np.concatenate([grouped, np.ones((*groups.shape, 1), dtype=np.float32)], axis=2)
        keys = (extended @ self._by_row[shortlists].transpose(0, 2, 1)).astype(np.int32)
        keys <<= _PLACE_BITS
        keys |= np.arange(length, dtype=np.int32)
        keys.partition(count - 1)
        keys = keys[..., :count]
        squared = (keys >> _PLACE_BITS) + (grouped**2).sum(axis=2, keepdims=True).astype(np.int64)
        places = (keys & 2**_PLACE_BITS - 1) + length * np.arange(len(groups))[:, None, None]
        found.ids[groups], found.squared_distances[groups] = shortlists.take(places), squared

        reach = np.sqrt(squared[..., -1]) + np.linalg.norm(grouped - middles[:, None], axis=2)
        certain: Bools = (reach + 0.01 < np.sqrt(beyond)[:, None]) & (beyond < ABSENT)[:, None]
        return groups[certain]


def _groups(as_of: Ints) -> Ints:
    """Rows of successive queries with one time. A short row repeats its last."""
    starts = np.flatnonzero(np.diff(as_of, prepend=as_of[:1] - 1))
    lengths = np.diff(starts, append=len(as_of))
    firsts = np.flatnonzero((np.arange(len(as_of)) - starts.repeat(lengths)) % _GROUP == 0)
    lasts = np.append(firsts[1:], len(as_of)) - 1
    return np.asarray(np.minimum(firsts[:, None] + np.arange(_GROUP), lasts[:, None]))
