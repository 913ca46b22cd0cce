"""The index of backtests: exact search in arrays, many queries at a time."""

import numpy as np

from remem.market.candles import Ints
from remem.memory.index.base import Index, Neighbours, Vectors
from remem.memory.keyed_array import KeyedArray

_ID_BITS, _DISTANCE_BITS, _MOST_QUERIES = 33, 22, 256
_MOST_PAIRS = 2**21
_GROUPS_PER_NEIGHBOUR = 8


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
        self._points[collection].put(ids, np.column_stack([-2 * vectors, (vectors**2).sum(axis=1)]))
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
        if count:
            block = min(max(1, _MOST_PAIRS // len(ids)), _MOST_QUERIES)
            for start in range(0, len(queries), block):
                keys[start : start + block] = _nearest(ids, points, queries[start : start + block], count)
        return Neighbours(keys & (2**_ID_BITS - 1), keys >> _ID_BITS & (2**_DISTANCE_BITS - 1))

    def close(self) -> None:
        self._points.clear()
        self._times.clear()


def _nearest(ids: Ints, points: Vectors, queries: Vectors, count: int) -> Ints:
    """Each neighbour as one sortable number: its query, its squared distance and its id."""
    extended = np.ones((len(queries), len(points)), dtype=np.float32)
    extended[:, :-1] = queries
    partial = extended @ points  # squared distances, less each query's own squared length
    # The nearest of each group bounds the answer nearly as tightly as a full partition, for far less.
    groups = min(len(ids), _GROUPS_PER_NEIGHBOUR * count)
    minima = partial[:, : len(ids) // groups * groups].reshape(len(queries), -1, groups).min(axis=1)
    minima.partition(count - 1)
    close = np.flatnonzero(partial <= minima[:, count - 1, None])
    query = close // len(ids)
    squared = (partial.take(close) + (queries**2).sum(axis=1)[query]).astype(np.int64)
    keys = (query << _DISTANCE_BITS | squared) << _ID_BITS | ids[close - query * len(ids)]
    keys.sort()
    return np.asarray(keys[query.searchsorted(np.arange(len(queries)))[:, None] + np.arange(count)])
