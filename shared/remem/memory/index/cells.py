"""Exact search among very many vectors, which reads only the cells of space near each query.

A basket's episodes and its questions both grow with its symbols, so reading every pair takes their square.
"""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from remem.market.candles import Bools, Ints
from remem.memory.index.arrays import as_points, nearest_known
from remem.memory.index.base import Neighbours, Vectors

_FEWEST_VECTORS, _FEWEST_QUERIES = 8_192, 256
"""With fewer of either, it is quicker to read every vector."""
_LARGEST_CELL, _QUERIES_AT_ONCE = 1_024, 8_192
_SCOUT_STRIDE = 32
_ROW_BITS, _DISTANCE_BITS = 28, 21
"""A sort key holds a query's number, a squared distance and a row, from its high bits down."""
_GROWTH = 1.25
"""Queries are searched together while the vectors that they know differ by less than this factor."""


class _Cell(NamedTuple):
    rows: Ints
    """In the order in which they become known."""
    firsts: Ints
    ends: Ints
    points: Vectors
    lowest: Vectors
    highest: Vectors


class CellSearch:
    """Each vector has a span: it can be found from the first time, and until the second."""

    def __init__(self, vectors: Vectors, spans: Ints, count: int) -> None:
        self._vectors, self._count = vectors, count
        self._firsts, self._ends = np.ascontiguousarray(spans.T)
        by_time = np.argsort(self._firsts, kind="stable")
        self._arrivals = self._firsts[by_time]
        scouts = by_time[::_SCOUT_STRIDE]
        self._scouts = vectors[scouts], self._firsts[scouts]
        expected = count / _SCOUT_STRIDE
        self._scouted = int(expected + 3 * np.sqrt(expected) + 2)
        """Nearly always, `count` vectors lie within the distance of this many scouts."""

    def fill(self, found: Neighbours, queries: Vectors, as_of: Ints, wanted: Ints) -> Ints:
        """Fills in most `wanted` rows of `found`, with rows of the vectors as ids. Returns the others."""
        wanted = wanted[np.argsort(as_of[wanted], kind="stable")]
        known = self._arrivals.searchsorted(as_of[wanted], "right")
        start = int(known.searchsorted(max(_FEWEST_VECTORS, self._scouted * _SCOUT_STRIDE)))
        done = np.zeros(len(wanted), dtype=bool)
        while start < len(wanted):
            end = min(int(known.searchsorted(known[start] * _GROWTH)), start + _QUERIES_AT_ONCE)
            if len(own := wanted[start:end]) >= _FEWEST_QUERIES:
                done[start:end], nearest = self._search(queries[own], as_of[own])
                own = own[done[start:end]]
                found.ids[own], found.squared_distances[own] = nearest
            start = end
        return wanted[~done]

    def _search(self, queries: Vectors, as_of: Ints) -> tuple[Bools, Neighbours]:
        """Guesses a radius for each query, and finds all within it. Returns which found enough, and what."""
        radii = nearest_known(*self._scouts, queries, as_of, self._scouted).squared_distances[:, -1]
        keys = np.concatenate([*self._within(queries, as_of, radii.astype(np.float32))])
        keys.sort()
        starts = keys.searchsorted(np.arange(len(queries)) << _DISTANCE_BITS + _ROW_BITS)
        enough = np.diff(starts, append=len(keys)) >= self._count
        keys = keys[starts[enough, None] + np.arange(self._count)]
        return enough, Neighbours(keys & 2**_ROW_BITS - 1, keys >> _ROW_BITS & 2**_DISTANCE_BITS - 1)

    def _within(self, queries: Vectors, as_of: Ints, radii: Vectors) -> Iterator[Ints]:
        """The sort keys of the vectors within each query's squared radius, a cell at a time."""
        columns, lengths = np.ascontiguousarray(queries.T), (queries**2).sum(axis=1)
        extended = np.column_stack([queries, np.ones_like(radii), lengths - radii])
        farthest = (np.arange(len(queries)) << _DISTANCE_BITS | radii.astype(np.int64)) << _ROW_BITS
        for cell in self._cells:
            gaps = np.minimum(np.maximum(columns, cell.lowest), cell.highest) - columns
            near = np.flatnonzero(np.einsum("ij,ij->j", gaps, gaps) <= radii)
            known = max(int(cell.firsts.searchsorted(as_of[-1], "right")), 1)
            beyond = extended[near] @ cell.points[:, :known]
            inside = np.flatnonzero(beyond <= 0)
            asker = inside // known
            point, times = inside - asker * known, as_of[near][asker]
            keys = (
                farthest[near][asker] + (beyond.take(inside).astype(np.int64) << _ROW_BITS) + cell.rows[point]
            )
            yield keys[(cell.firsts[point] <= times) & (times < cell.ends[point])]

    @cached_property
    def _cells(self) -> list[_Cell]:
        return [*map(self._cell, _split(self._vectors, np.arange(len(self._vectors))))]

    def _cell(self, rows: Ints) -> _Cell:
        rows = rows[np.argsort(self._firsts[rows], kind="stable")]
        own = self._vectors[rows]
        points = np.vstack([as_points(own).T, np.ones(len(rows), dtype=np.float32)])
        corners = own.min(axis=0)[:, None], own.max(axis=0)[:, None]
        return _Cell(rows, self._firsts[rows], self._ends[rows], points, *corners)


def _split(vectors: Vectors, rows: Ints) -> list[Ints]:
    """Halves the rows along the axis of their widest spread, until each part is small."""
    if len(rows) <= _LARGEST_CELL:
        return [rows]
    axis, half = vectors[rows[:: len(rows) // 256]].var(axis=0).argmax(), len(rows) // 2
    rows = rows[np.argpartition(vectors[rows, axis], half)]
    return [*_split(vectors, rows[:half]), *_split(vectors, rows[half:])]
