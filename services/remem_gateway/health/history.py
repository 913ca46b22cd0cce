"""What the gateway keeps of the services' health, so that a restart does not wipe it."""

import sqlite3
from collections import deque
from collections.abc import Iterable
from contextlib import suppress

from remem.contracts.common import Health, Message
from remem.runtime.database import Database

SAMPLES_TABLE = "CREATE TABLE samples (time INTEGER PRIMARY KEY, body TEXT NOT NULL);"
SAMPLES_KEPT = 720
_LONGEST_SLOW_ANSWER_MS = 4_000


class ServiceSample(Message):
    """A service that does not answer has no lag, latency or memory."""

    up: bool
    lag_ms: int | None
    latency_ms: float | None
    errors: int
    unusable_replies: int = 0
    memory_bytes: int | None


class HealthSample(Message):
    time: int
    services: dict[str, ServiceSample]


class HealthHistory:
    def __init__(self, store: Database) -> None:
        self._store = store
        rows = store.execute("SELECT body FROM samples ORDER BY time")
        self.samples = deque((HealthSample.model_validate_json(body) for (body,) in rows), SAMPLES_KEPT)

    def add(self, time: int, services: Iterable[Health]) -> None:
        readings = {
            each.service: ServiceSample.model_validate(each, from_attributes=True) for each in services
        }
        while self.samples and self.samples[-1].time >= time:  # the machine's clock was set back
            self.samples.pop()
        self.samples.append(sample := HealthSample(time=time, services=readings))
        with suppress(sqlite3.Error), self._store.transaction():  # a full disk must not blind the dashboard
            self._store.execute(
                "DELETE FROM samples WHERE time < ? OR time >= ?", (self.samples[0].time, time)
            )
            self._store.execute("INSERT INTO samples VALUES (?, ?)", (time, sample.model_dump_json()))


class ErrorCount(Message):
    started_at: int | None = None
    """Of the service's process that `own` comes from."""
    own: int = 0
    others: int = 0
    """Those of its earlier processes, and its deaths."""
    own_unusable: int = 0
    earlier_unusable: int = 0
    """How many of `own`, and of `others`, were a model's unusable replies."""


class ErrorTally:
    """A service forgets its errors when it restarts, and cannot count its own death. This does both."""

    def __init__(self, counts: dict[str, ErrorCount]) -> None:
        self.counts = counts
        self._answering: set[str] = set()
        """Those that have answered this gateway, and whose death has not been counted since."""
        self._silent_since: dict[str, int] = {}

    def total(self, service: str) -> int:
        count = self.counts.get(service, ErrorCount())
        return count.own + count.others

    def unusable_replies(self, service: str) -> int:
        count = self.counts.get(service, ErrorCount())
        return count.own_unusable + count.earlier_unusable

    def answered(self, health: Health) -> None:
        service = health.service
        count = self.counts.get(service, ErrorCount())
        restarted = health.started_at != count.started_at
        if restarted:
            count = ErrorCount(
                started_at=health.started_at,
                others=self.total(service),
                earlier_unusable=self.unusable_replies(service),
            )
        own, unusable = max(count.own, health.errors), max(count.own_unusable, health.unusable_replies)
        self.counts[service] = count.model_copy(update={"own": own, "own_unusable": unusable})
        if restarted and service in self._answering:  # it was back before it was missed
            self.died(service)
        self._answering.add(service)
        self._silent_since.pop(service, None)

    def was_silent(self, service: str, wall_time: int) -> None:
        since = self._silent_since.setdefault(service, wall_time)
        if service in self._answering and wall_time - since > _LONGEST_SLOW_ANSWER_MS:
            self._answering.remove(service)
            self.died(service)

    def died(self, service: str) -> None:
        count = self.counts.get(service, ErrorCount())
        self.counts[service] = count.model_copy(update={"others": count.others + 1})
