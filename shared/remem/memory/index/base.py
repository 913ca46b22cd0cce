"""What every index does.

Vectors hold whole numbers, and squared distances stay under 2**21. Single precision is exact there, so
all indexes find the same neighbours, to the last tie.
"""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from remem.market.candles import Ints

Vectors = NDArray[np.float32]


class IndexLost(Exception):
    """The index failed, or no longer holds what was put in it."""


class Neighbours(NamedTuple):
    """A row for each query, nearest first. Of two equally near, the lower id comes first."""

    ids: Ints
    squared_distances: Ints


class Index(ABC):
    """Holds named spaces of vectors. Any method may raise `IndexLost`, or `Unavailable` if refused."""

    remote = False
    """Whether calls wait on a network."""

    def refusals(self) -> list[str]:
        """What a server now refuses to do, in sentences."""
        return []

    @abstractmethod
    def reset(self, collection: str, width: int) -> None:
        """Make the space anew, and empty."""

    @abstractmethod
    def add(self, collection: str, ids: list[int], vectors: Vectors, known_at: list[int]) -> None: ...

    @abstractmethod
    def remove(self, collection: str, ids: list[int]) -> None: ...

    @abstractmethod
    def count(self, collection: str) -> int: ...

    @abstractmethod
    def nearest(self, collection: str, queries: Vectors, count: int, as_of: int | None = None) -> Neighbours:
        """Among the points known at `as_of`. Rows are shorter than `count` if there are too few."""

    @abstractmethod
    def close(self) -> None: ...


class QdrantIndex(Index):
    """Qdrant breaks ties as it likes, so ask for more than is needed and settle them here."""

    @abstractmethod
    def _search(
        self, collection: str, queries: Vectors, limit: int, as_of: int | None
    ) -> list[list[tuple[float, int]]]:
        """The distance and id of each query's nearest points, by exact search."""

    def nearest(self, collection: str, queries: Vectors, count: int, as_of: int | None = None) -> Neighbours:
        limit = count + 4
        while True:
            rows = [
                sorted((round(distance**2), key) for distance, key in row)
                for row in self._search(collection, queries, limit, as_of)
            ]
            if len({len(row) for row in rows}) > 1:
                raise IndexLost("it changed during a search")
            if all(len(row) < limit or _holds_every_tie(row, count) for row in rows):
                found = np.array([row[:count] for row in rows], dtype=np.int64).reshape(len(rows), -1, 2)
                return Neighbours(ids=found[..., 1], squared_distances=found[..., 0])
            limit *= 4


def _holds_every_tie(row: list[tuple[int, int]], count: int) -> bool:
    """Whether the furthest point found lies beyond the last one that is needed."""
    (furthest, _), (last_needed, _) = row[-1], row[count - 1]
    return furthest > last_needed
