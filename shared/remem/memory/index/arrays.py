"""The index of backtests: exact search in arrays, many queries at a time."""

import numpy as np

from remem.market.candles import Ints
from remem.memory.index.base import Index, Neighbours, Vectors
from remem.memory.keyed_array import KeyedArray

_ID_BITS, _DISTANCE_BITS, _MOST_QUERIES = 33, 22, 256
_FEWEST_QUERIES, _MOST_PAIRS = 16, 2**18
"""A block of distances that stays in the cache is searched twice as fast."""
_GROUPS_PER_NEIGHBOUR = 8
_FEW_POINTS, _FEW_PAIRS = 64, 2_000
"""Up to these sizes, a full sort is quicker than selecting the nearest first."""
ABSENT = 2**21
"""Beyond any squared distance."""


class ArrayIndex(Index):
    def __init__(self) -> None:
        self._points: dict[str, KeyedArray] = {}
        self._times: dict[str, KeyedArray] = {}

    def reset(self, collection: str, width: int) -> None:
        self._points[collection], self._times[collection] = (
            KeyedArray(width + 1, np.float32),
            KeyedArray(1, np.int64),
        )

    def add(self, collection: str, ids: list[int], vectors: Vectors, known_at: list[int]) -> None:
        self._points[collection].put(ids, as_points(vectors))
        self._times[collection].put(ids, np.array(known_at)[:, None])

    def remove(self, collection: str, ids: list[int]) -> None:
        for key in ids:
            self._points[collection].discard(key)
            self._times[collection].discard(key)

    def count(self, collection: str) -> int:
        return len(self._points[collection])

    def nearest(self, collection: str, queries: Vectors, count: int, as_of: int | None = None) -> Neighbours:
        ids, points = self._points[collection].ids, self._points[collection].values
        if as_of is not None:
            known = self._times[collection].values[0] <= as_of
            ids, points = ids[known], points[:, known]
        count = min(count, len(ids))
        keys = np.empty((len(queries), count), dtype=np.int64)
        for block in blocks(len(queries), max(len(ids), 1)):
            keys[block] = nearest_keys(ids, partial_distances(points, queries[block]), queries[block], count)
        return unpacked(keys)

    def close(self) -> None:
        self._points.clear()
        self._times.clear()


def nearest_known(vectors: Vectors, known_at: Ints, queries: Vectors, as_of: Ints, count: int) -> Neighbours:
    """Search as of each query's time, when `count` vectors must be known. The ids are rows of `vectors`.

    It is quickest with the queries in order of time.
    """
    rows = np.argsort(known_at, kind="stable")
    points, known = (
        np.ascontiguousarray(as_points(vectors[rows]).T),
        known_at[rows].searchsorted(as_of, "right"),
    )
    keys = np.empty((len(queries), count), dtype=np.int64)
    for block in blocks(len(queries), int(known.max())):
        fewest, most = known[block].min(), known[block].max()
        partial = partial_distances(points[:, :most], queries[block])
        too_new = np.arange(fewest, most) >= known[block, None]
        partial[:, fewest:][too_new] = ABSENT
        keys[block] = nearest_keys(rows[:most], partial, queries[block], count, usable=fewest)
    return unpacked(keys)


def blocks(queries: int, points: int) -> list[slice]:
    size = min(max(_FEWEST_QUERIES, _MOST_PAIRS // points), _MOST_QUERIES)
    return [slice(start, start + size) for start in range(0, queries, size)]


def as_points(vectors: Vectors) -> Vectors:
    """|q - v|² = |q|² - 2 q·v + |v|², so one product with (q, 1) gives all but the first term."""
    return np.column_stack([-2 * vectors, (vectors**2).sum(axis=1)])


def partial_distances(points: Vectors, queries: Vectors) -> Vectors:
    """By query and point: the squared distance, less the query's own squared length."""
    extended = np.ones((len(queries), len(points)), dtype=np.float32)
    extended[:, :-1] = queries
    return extended @ points


def nearest_keys(
    ids: Ints, partial: Vectors, queries: Vectors, count: int, usable: int | None = None
) -> Ints:
    """Each neighbour as one sortable number, which ends in its squared distance and its id.

    The first `usable` points are open to every query.
    """
    lengths = (queries * queries).sum(axis=1)
    if len(ids) <= _FEW_POINTS or partial.size <= _FEW_PAIRS:
        keys = (partial + lengths[:, None]).astype(np.int64) << _ID_BITS | ids
        keys.sort()
        return np.asarray(keys[:, :count])
    close = np.flatnonzero(partial <= _upper_bounds(partial[:, :usable], count)[:, None])
    query = close // len(ids)
    point = close - query * len(ids)
    squared = (partial.take(close) + lengths[query]).astype(np.int64)
    keys = (query << _DISTANCE_BITS | squared) << _ID_BITS | ids[point]
    keys.sort()
    first_of_query = query.searchsorted(np.arange(len(queries)))
    return np.asarray(keys[first_of_query[:, None] + np.arange(count)])


def _upper_bounds(partial: Vectors, count: int) -> Vectors:
    """For each query, a distance within which `count` points lie.

    The nearest of each group of points bounds it nearly as tightly as a full partition, for far less.
    """
    queries, points = partial.shape
    groups = min(points, _GROUPS_PER_NEIGHBOUR * count)
    minima = partial[:, : points // groups * groups].reshape(queries, -1, groups).min(axis=1)
    minima.partition(count - 1)
    return np.asarray(minima[:, count - 1])


def unpacked(keys: Ints) -> Neighbours:
    return Neighbours(
        ids=keys & (2**_ID_BITS - 1), squared_distances=keys >> _ID_BITS & (2**_DISTANCE_BITS - 1)
    )
