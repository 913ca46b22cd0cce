"""Reads another service's messages once each and in order, whatever the bus does to them."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Generic, TypeVar

import structlog
from pydantic import BaseModel, ValidationError

from remem.contracts.common import Publisher
from remem.errors import Unavailable, UserError, described
from remem.runtime import metrics
from remem.runtime.bus import Bus, Delivery
from remem.runtime.database import Database
from remem.runtime.integrity import damage_of, is_store_failure

log = structlog.get_logger()

M = TypeVar("M", bound=BaseModel)

ATTEMPTS = 3
_IDLE_S = 1.0
_PAGE = 200
_NOT_THE_MESSAGES_FAULT = (Unavailable, UserError, OSError)


class Follower(Generic[M]):
    """`handle(seq, message)` commits its effect together with `database.set_cursor(topic, seq)`.

    An exception in it ends `run`, so that the service reloads its state from its store. Keep one
    follower for the life of the service: it sets a message aside after `ATTEMPTS` such failures,
    unless the store is damaged.
    """

    def __init__(
        self,
        *,
        reader: str,
        topic: str,
        kind: type[M],
        owner: Callable[[], Publisher],
        bus: Bus,
        database: Database,
        handle: Callable[[int, M], Awaitable[None]],
    ) -> None:
        self._reader, self._topic, self._kind = reader, topic, kind
        self._owner, self._bus, self._database, self._handle = owner, bus, database, handle
        self._turn = asyncio.Lock()
        self._failures = (0, 0)
        self._in_step = False
        self.cursor = database.cursor(topic)

    async def run(self, settled: Callable[[], Awaitable[None]] | None = None) -> None:
        """`settled` is awaited whenever nothing is waiting: after each batch, and each idle second."""
        self.cursor = self._database.cursor(self._topic)
        wait_s = 0.0
        while True:
            deliveries = await self._bus.receive(self._topic, self._reader, wait_s)
            async with self._turn:
                if not await self._take_from_bus(deliveries):
                    await self._take_from_owner()
            if settled:
                await settled()
            await self._bus.acknowledge(self._topic, self._reader, deliveries)
            wait_s = _IDLE_S

    async def reach(self, seq: int) -> None:
        """Return once message `seq` is handled, waiting for its owner if need be."""
        while self.cursor < seq:
            async with self._turn:
                if self.cursor < seq:
                    await self._take_from_owner()
            if self.cursor < seq:
                await asyncio.sleep(0.2)

    async def _take_from_bus(self, deliveries: list[Delivery]) -> bool:
        """False when the owner should be asked: the bus was silent, skipped a number or garbled one."""
        for delivery in deliveries:
            if delivery.seq > self.cursor + 1:
                return False
            if delivery.seq == self.cursor + 1:
                try:
                    message = self._kind.model_validate_json(delivery.body)
                except ValidationError:
                    return False
                await self._apply(delivery.seq, delivery.body, message)
        return bool(deliveries)

    async def _take_from_owner(self) -> None:
        while page := await self._page():
            if (lost := page[0][0] - self.cursor - 1) > 0 and self.cursor:
                log.warning(
                    "Too far behind; skipping ahead", reader=self._reader, topic=self._topic, lost=lost
                )
            for seq, body in page:
                await self._apply(seq, body, None)
                await asyncio.sleep(0)
            if len(page) < _PAGE:
                return

    async def _page(self) -> list[tuple[int, str]]:
        with suppress(Unavailable):
            if not self._in_step:
                await self._check_in_step()
            return await self._owner().outbox(self.cursor, _PAGE)
        return []

    async def _check_in_step(self) -> None:
        """A reader ahead of its owner would silently ignore everything that the owner says next."""
        newest = await self._owner().outbox(-1, 1) if self.cursor else []
        if self.cursor > (newest[0][0] if newest else 0):
            raise UserError(
                f"The {self._reader} store has read {self._topic} that their owner no longer has, so a store "
                "was deleted or replaced. Bring back the whole home with `remem restore`, "
                "or use a new --home."
            )
        self._in_step = True

    async def _apply(self, seq: int, body: str, message: M | None) -> None:
        try:
            await self._handle(seq, message or self._kind.model_validate_json(body))
        except Exception as error:
            if isinstance(error, _NOT_THE_MESSAGES_FAULT) or is_store_failure(error):
                raise
            self._failures = (seq, self._failures[1] + 1 if self._failures[0] == seq else 1)
            if self._failures[1] >= ATTEMPTS and not damage_of(self._database.path):
                self._set_aside(seq, body, error)
            raise
        self.cursor = seq
        metrics.MESSAGES.labels(self._reader, self._topic).inc()

    def _set_aside(self, seq: int, body: str, error: Exception) -> None:
        with self._database.transaction():
            row = (self._topic, seq, body, described(error))
            self._database.execute("INSERT OR REPLACE INTO set_aside VALUES (?, ?, ?, ?)", row)
            self._database.set_cursor(self._topic, seq)
        self.cursor = seq
        metrics.SET_ASIDE.labels(self._reader).inc()
        log.error(
            "Set a message aside", reader=self._reader, topic=self._topic, seq=seq, error=described(error)
        )
