"""The skeleton of a service. Starting and recovering are one routine."""

import asyncio
import math
import sqlite3
import time
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass
from typing import Any, ClassVar, NoReturn, TypeVar

import psutil
import structlog
from tenacity import AsyncRetrying, retry_if_exception_type, retry_if_result, wait_exponential, wait_fixed

from remem.contracts.common import Health, Phase, Progress, Publisher
from remem.contracts.feed import BarBatch
from remem.contracts.peers import Peers
from remem.errors import Unavailable, UserError
from remem.home import Home
from remem.runtime import lockstep, metrics
from remem.runtime.bus import Bus
from remem.runtime.database import Database, Migration
from remem.runtime.follower import Follower, M
from remem.runtime.integrity import damage_of, is_store_failure
from remem.settings import Settings
from remem.times import wall_ms

log = structlog.get_logger()

T = TypeVar("T")

_LONGEST_PAUSE_S = 10.0
_STEADY_S = 60.0
_FAILURE_SHOWN_S = 30.0


@dataclass(frozen=True)
class Context:
    """All that a service is given."""

    settings: Settings
    home: Home
    bus: Bus
    peers: Peers


class Service(ABC):
    name: ClassVar[str]

    def __init__(self, context: Context) -> None:
        self.settings, self.home = context.settings, context.home
        self.bus, self.peers = context.bus, context.peers
        self.phase: Phase = "starting"
        self.progress: Progress | None = None
        self._database: Database | None = None
        self._started_at = wall_ms()
        self._errors = 0
        self._failure = ("", 0.0)
        self._waits_to_restart = False
        self._commits_at_store_failure: int | None = None
        self._lag_ms = 0
        self._latency_ms = 0.0
        for counter in (metrics.ERRORS, metrics.SET_ASIDE):
            counter.labels(self.name)

    @abstractmethod
    async def run(self) -> None:
        """Load all state from the store, then work until cancelled. Called again after a failure."""

    def degraded(self) -> list[str]:
        """What the service is doing without, in plain sentences."""
        return []

    def expected(self) -> list[str]:
        """Those of the degraded sentences that tell of no fault, such as a choice in the settings."""
        return []

    def notes(self) -> list[str]:
        """Plain sentences that tell of no trouble."""
        return []

    def unusable_replies(self) -> int:
        """How many of its errors were a language model's replies."""
        return 0

    def lacks_a_server(self) -> bool:
        """Whether one is lost that a replay cannot do without. `degraded` says which."""
        return False

    async def update_gauges(self) -> None:  # noqa: B027
        """Called whenever the service's health is asked for."""

    async def close(self) -> None:
        if self._database:
            self._database.close()

    def open_store(self, migrations: Sequence[Migration]) -> Database:
        durable = not self.settings.exchange.lockstep
        self._database = Database(self.home.store(self.name), migrations, durable=durable)
        return self._database

    def follow(
        self,
        topic: str,
        kind: type[M],
        owner: Callable[[], Publisher],
        handle: Callable[[int, M], Awaitable[None]],
    ) -> Follower[M]:
        """A reader of `topic` whose cursor is in this service's store."""
        if self._database is None:
            raise RuntimeError("open the store first")
        return Follower(
            reader=self.name,
            topic=topic,
            kind=kind,
            owner=owner,
            bus=self.bus,
            database=self._database,
            handle=handle,
        )

    async def supervise(self) -> NoReturn:
        """Keep `run` going. Only a failure that needs a person ends it."""
        while_it_fails_quickly = AsyncRetrying(
            retry=retry_if_result(lambda lasted_s: lasted_s < _STEADY_S),
            wait=wait_exponential(multiplier=0.2, max=_LONGEST_PAUSE_S),
        )
        while True:
            await while_it_fails_quickly(self._run_until_it_fails)

    async def _run_until_it_fails(self) -> float:
        """Returns how many seconds it lasted."""
        started, self._waits_to_restart = time.monotonic(), False
        try:
            await self.run()
            await asyncio.Event().wait()
        except UserError:
            raise
        except Exception as error:
            self._note_failure(error)
            await self._stop_if_damaged()
        return time.monotonic() - started

    async def _stop_if_damaged(self) -> None:
        """Writing on would spread the damage. The process stays, so that status and a notification tell."""
        if self._database is None:
            return
        with suppress(OSError, sqlite3.Error):
            if damage := await asyncio.to_thread(damage_of, self._database.path):
                text = (
                    f"The {self.name} service has stopped: {self._database.path} is damaged ({damage}). "
                    "Stop the bot, and run `remem verify`."
                )
                log.error(text, service=self.name)
                self.phase, self.progress, self._failure = "stopped", None, (text, math.inf)
                await asyncio.Event().wait()

    def count_error(self) -> None:
        """Also for a failure that the service outlives, such as a request to a model or the exchange."""
        self._errors += 1
        metrics.ERRORS.labels(self.name).inc()

    def _note_failure(self, error: Exception) -> None:
        self.count_error()
        self._waits_to_restart = True
        if is_store_failure(error):
            self._commits_at_store_failure = self._database.commits if self._database else None
            text = f"The {self.name} service cannot use its store ({error}) and has stopped until it can."
        else:
            text = f"The {self.name} service restarted after an error ({type(error).__name__}); see the log."
        self._failure = (text, time.monotonic() + _FAILURE_SHOWN_S)
        expected = is_store_failure(error) or isinstance(error, Unavailable)
        log.error(text, service=self.name, error=str(error), exc_info=not expected)

    @property
    def _is_stopped(self) -> bool:
        """After a failure of its store it tries again and again, and counts as stopped until it can write."""
        cannot_write = self._database is not None and self._database.commits == self._commits_at_store_failure
        return self._waits_to_restart or cannot_write

    async def health(self) -> Health:
        """Answers whatever state the store is in."""
        degraded, expected, notes, set_aside = [], [], [], 0
        try:
            if self.phase != "stopped":
                degraded, expected, notes = list(self.degraded()), self.expected(), self.notes()
                set_aside = self._database.scalar("SELECT count(*) FROM set_aside") if self._database else 0
                await self.update_gauges()
        except sqlite3.Error as error:
            degraded.append(f"The {self.name} service cannot read its store ({error}). Run `remem verify`.")
        if self._is_stopped or time.monotonic() < self._failure[1]:
            degraded.append(self._failure[0])
        in_lockstep = self.settings.exchange.lockstep
        if not self.bus.up:
            effect = (
                "the replay waits for it" if in_lockstep else "the services poll each other, which is slower"
            )
            degraded.append(f"Redis is unreachable: {effect}. {self.bus.trouble}.")
        metrics.DEGRADED.labels(self.name).set(len(set(degraded) - set(expected)))
        return Health(
            service=self.name,
            phase="stopped" if self._is_stopped else self.phase,
            progress=self.progress,
            degraded=degraded,
            expected=[sentence for sentence in expected if sentence in degraded],
            notes=notes,
            holds_up_replay=in_lockstep and (self.lacks_a_server() or not self.bus.up),
            lag_ms=self._lag_ms,
            latency_ms=round(self._latency_ms, 2),
            errors=self._errors,
            unusable_replies=self.unusable_replies(),
            set_aside=set_aside,
            memory_bytes=psutil.Process().memory_info().rss,
            started_at=self._started_at,
        )

    @contextmanager
    def handling(self, batch: BarBatch) -> Iterator[None]:
        """Time the work on a batch, and give its log lines the batch's trace id."""
        started = time.perf_counter()
        with structlog.contextvars.bound_contextvars(service=self.name, trace_id=batch.trace_id):
            yield
        self._latency_ms = (time.perf_counter() - started) * 1000
        self._lag_ms = max(0, wall_ms() - batch.sent_at)
        metrics.BATCH_SECONDS.labels(self.name).observe(self._latency_ms / 1000)
        metrics.LAG.labels(self.name).set(self._lag_ms / 1000)

    async def report_committed(self, batch_seq: int, outbox_seq: int = 0) -> None:
        """Let a lockstep replay go on. Call it from the batch follower's `settled`."""
        if self.settings.exchange.lockstep:
            await lockstep.report(self.bus, self.name, batch_seq, outbox_seq)


async def retry_until_available(call: Callable[[], Awaitable[T]]) -> T:
    """Repeat a call until its peer answers. Services start in any order."""

    async def attempt() -> T:
        return await call()

    return await AsyncRetrying(retry=retry_if_exception_type(Unavailable), wait=wait_fixed(0.2))(attempt)


async def together(*jobs: Coroutine[Any, Any, object]) -> None:
    """Run jobs side by side. The first failure cancels the rest and is raised as it is."""
    async with task_group() as group:
        for job in jobs:
            group.create_task(job)


@asynccontextmanager
async def task_group() -> AsyncIterator[asyncio.TaskGroup]:
    """As `together`, for jobs that come one by one."""
    try:
        async with asyncio.TaskGroup() as group:
            yield group
    except ExceptionGroup as failures:
        raise failures.exceptions[0] from failures.exceptions[0].__cause__
