"""The memories in use, and when each is next due to move."""

import heapq
from collections.abc import Callable

from remem.memory.layers import Layers
from remem.memory.records import Record


class MemoryRepository:
    def __init__(self, layers: Layers) -> None:
        self.layers = layers
        self.records: dict[int, Record] = {}
        self.last_id = 0
        self.watchers: list[Callable[[Record], None]] = []
        """Each is told of every new or changed record."""
        self._by_key: dict[tuple[object, ...], Record] = {}
        self._due: dict[int, int] = {}
        self._calendar: list[tuple[int, int]] = []

    def find(self, key: tuple[object, ...]) -> Record | None:
        return self._by_key.get(key)

    def add(self, record: Record) -> Record:
        """Give a new memory its id. If the same memory is here already, that one is returned."""
        if known := self.find(record.key):
            return known
        record.id = self.last_id = self.last_id + 1
        self.layers.place(record)
        self.update(record)
        return record

    def update(self, record: Record) -> None:
        """Call after any change to a record."""
        if record.held:
            if record.id not in self.records:
                self.records[record.id] = self._by_key[record.key] = record
            self._schedule(record)
        elif self.records.pop(record.id, None):
            self._by_key.pop(record.key, None)
            self._due.pop(record.id, None)
        for watcher in self.watchers:
            watcher(record)

    def replace(self, old: Record, new: Record) -> None:
        """Give an id other content. The watchers see the old record end, and drop what they drew from it."""
        old.ended_at = old.since
        self.update(old)
        self.update(new)

    def age(self, boundary: int) -> None:
        """Make every move that is due, each as of its own time."""
        while self._calendar and self._calendar[0][0] <= boundary:
            due, key = heapq.heappop(self._calendar)
            if self._due.get(key) == due:
                del self._due[key]
                record = self.records[key]
                if self.layers.next_move(record) == due:
                    self.layers.move(record, due)
                self.update(record)

    def _schedule(self, record: Record) -> None:
        """An earlier entry is left to stand: when it comes up, the record is simply scheduled again."""
        due = self.layers.next_move(record)
        if due is not None and due < self._due.get(record.id, due + 1):
            self._due[record.id] = due
            heapq.heappush(self._calendar, (due, record.id))
