"""Exact search among vectors that come and go, for days of queries at once."""

import numpy as np

from remem.market.candles import Bools, Ints
from remem.memory.index.arrays import as_points, blocks, nearest_keys, partial_distances, unpacked
from remem.memory.index.base import Neighbours, Vectors

ABSENT = 2**21
"""Beyond any squared distance."""
_GROUP, _SHORTLIST_BITS = 20, 8
_SHORTLIST = 2**_SHORTLIST_BITS


def nearest_between(vectors: Vectors, spans: Ints, queries: Vectors, as_of: Ints, count: int) -> Neighbours:
    """Each query among the vectors whose span, a first time and an end, holds its time.

    The ids are rows of `vectors`, in no order. Where there are too few, the rest are `ABSENT` away or more.
    """
    found = Neighbours(*np.empty((2, len(queries), count), dtype=np.int64))
    if not len(queries):
        return found
    missing = ((0, max(count - len(vectors), 0)), (0, 0))
    points = _Points(np.pad(vectors, missing), np.pad(spans, missing), as_of)
    groups, left = _groups(as_of), np.arange(len(queries))
    if len(vectors) > 2 * _SHORTLIST >= 8 * count and 2 * len(queries) > groups.size:
        for block in blocks(len(groups), max(len(vectors), _GROUP * _SHORTLIST)):
            left[_by_shortlist(points, queries, groups[block], found)] = -1
        left = left[left >= 0]
    for block in blocks(len(left), len(points.rows)):
        own = left[block]
        keys = nearest_keys(points.rows, points.partial_distances(queries[own], own), queries[own], count)
        found.ids[own], found.squared_distances[own] = unpacked(keys)
    return found


class _Points:
    """Those that every query may find come first."""

    def __init__(self, vectors: Vectors, spans: Ints, as_of: Ints) -> None:
        always = (spans[:, 0] <= as_of.min()) & (as_of.max() < spans[:, 1])
        self.by_row = as_points(vectors)
        self.rows: Ints = np.argsort(~always, kind="stable")
        self._points, self._steady = np.ascontiguousarray(self.by_row[self.rows].T), np.count_nonzero(always)
        times, self._time_of = np.unique(as_of, return_inverse=True)
        firsts, ends = spans[~always].T
        self._penalties = ((times[:, None] < firsts) | (ends <= times[:, None])) * np.float32(ABSENT)

    def partial_distances(self, vectors: Vectors, queries: Ints) -> Vectors:
        """From each vector, at the time of that query."""
        partial = partial_distances(self._points, vectors)
        partial[:, self._steady :] += self._penalties[self._time_of[queries]]
        return partial


def _groups(as_of: Ints) -> Ints:
    """Rows of successive queries with one time. A short row repeats its last."""
    starts = np.flatnonzero(np.diff(as_of, prepend=as_of[0] - 1))
    lengths = np.diff(starts, append=len(as_of))
    firsts = np.flatnonzero((np.arange(len(as_of)) - starts.repeat(lengths)) % _GROUP == 0)
    lasts = np.append(firsts[1:], len(as_of)) - 1
    return np.asarray(np.minimum(firsts[:, None] + np.arange(_GROUP), lasts[:, None]))


def _by_shortlist(points: _Points, queries: Vectors, groups: Ints, found: Neighbours) -> Ints:
    """Successive bars are alike, so each group is searched for among the points nearest to its middle.

    Answers the queries for which the triangle inequality shows that no other point can be as near.
    """
    grouped, count = queries[groups], found.ids.shape[1]
    middles = np.rint(grouped.mean(axis=1))
    from_middles = points.partial_distances(middles, groups[:, 0])
    order = np.argpartition(from_middles, _SHORTLIST, axis=1)
    beyond = from_middles[np.arange(len(groups)), order[:, _SHORTLIST]] + (middles**2).sum(axis=1)
    shortlists = np.sort(points.rows[order[:, :_SHORTLIST]], axis=1)  # so that a tie goes to the lower row

    extended = np.concatenate([grouped, np.ones((*groups.shape, 1), dtype=np.float32)], axis=2)
    keys = (extended @ points.by_row[shortlists].transpose(0, 2, 1)).astype(np.int32)
    keys <<= _SHORTLIST_BITS
    keys |= np.arange(_SHORTLIST, dtype=np.int32)
    keys.partition(count - 1)
    keys = keys[..., :count]
    squared = (keys >> _SHORTLIST_BITS) + (grouped**2).sum(axis=2, keepdims=True).astype(np.int64)
    places = (keys & _SHORTLIST - 1) + _SHORTLIST * np.arange(len(groups))[:, None, None]
    found.ids[groups], found.squared_distances[groups] = shortlists.take(places), squared

    reach = np.sqrt(squared[..., -1]) + np.linalg.norm(grouped - middles[:, None], axis=2)
    certain: Bools = (reach + 0.01 < np.sqrt(beyond)[:, None]) & (beyond < ABSENT)[:, None]
    return groups[certain]
