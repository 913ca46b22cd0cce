"""Keeps one space of the index in step with the memories that belong in it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import islice
from typing import Any, NamedTuple, Protocol

import numpy as np

from remem.memory.index.base import Index, IndexLost, Neighbours, Vectors
from remem.memory.records import LATEST_TIME

_NUMBERS_PER_WRITE = 8_000
_REMOVALS_TOLERATED = 10_000


class Member(Protocol):
    @property
    def id(self) -> int: ...

    @property
    def known_at(self) -> int: ...


class IndexEntry(NamedTuple):
    """A member that has no record."""

    id: int
    known_at: int


class VectorCollection:
    """Changes wait here until a search needs them. If the index is lost, it is built again."""

    def __init__(
        self,
        index: Index,
        name: str,
        width: int,
        vectors: Callable[[list[Any]], Vectors],
        points_a_write: int = 0,
    ) -> None:
        self._index, self._name, self._width, self._vectors = index, name, width, vectors
        self._points_a_write = points_a_write or max(1, _NUMBERS_PER_WRITE // width)
        self._members: dict[int, Member] = {}
        self._to_add: dict[int, Member] = {}
        self._to_remove: set[int] = set()
        self._built = False
        self._removals = 0
        self._newest = -LATEST_TIME

    def __len__(self) -> int:
        return len(self._members)

    @property
    def stale(self) -> bool:
        return not self._built or bool(self._to_add or self._to_remove)

    def include(self, record: Member, belongs: bool) -> None:
        if belongs == (record.id in self._members):
            return
        if belongs:
            self._members[record.id] = self._to_add[record.id] = record
            self._newest = max(self._newest, record.known_at)
        else:
            del self._members[record.id]
            if not self._to_add.pop(record.id, None):
                self._to_remove.add(record.id)

    def write_some(self) -> None:
        """Write a small batch of the pending changes to the index."""
        with self._noticing_loss():
            # Edge only marks a removed point, so it would grow for ever if it were never built again.
            if not self._built or self._removals > max(len(self), _REMOVALS_TOLERATED):
                self._index.reset(self._name, self._width)
                self._to_add, self._to_remove, self._removals = dict(self._members), set(), 0
                self._built = True
            if self._to_remove:
                self._index.remove(self._name, sorted(self._to_remove))
                self._removals += len(self._to_remove)
                self._to_remove.clear()
            if records := list(islice(self._to_add.values(), self._points_a_write)):
                ids, known_at = [record.id for record in records], [record.known_at for record in records]
                self._index.add(self._name, ids, self._vectors(records), known_at)
                for key in ids:
                    del self._to_add[key]
        self.check()

    def check(self) -> None:
        """Raise `IndexLost` unless the index holds all that it was given."""
        with self._noticing_loss():
            if not self.stale and (held := self._index.count(self._name)) != len(self):
                raise IndexLost(f"it holds {held} of {len(self)} memories")

    def nearest(self, queries: Vectors, count: int, as_of: int) -> Neighbours:
        if not self._members:
            return Neighbours(*np.empty((2, len(queries), 0), dtype=np.int64))
        while self.stale:
            self.write_some()
        with self._noticing_loss():
            found = self._index.nearest(self._name, queries, count, as_of if as_of < self._newest else None)
        if found.ids.shape[1] < min(count, len(self)):
            self.check()
        return found

    @contextmanager
    def _noticing_loss(self) -> Iterator[None]:
        try:
            yield
        except IndexLost:
            self._built = False
            raise
