"""Hands what happens to everyone who listens, as server-sent events."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator, Callable, Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Literal

from pydantic import BaseModel

from remem.errors import Unavailable, UserError
from remem.runtime.web import connection_limit
from remem.settings.gateway import EVERY_PORTFOLIO
from remem_gateway.views import shown

StreamKind = Literal["decision", "fill", "payment", "event", "verdict", "review"]
GUESTS_KINDS: tuple[StreamKind, ...] = ("decision", "fill", "payment", "event")
"""The others hold a debate's words."""

BACKLOG = 2_000
_HEARTBEAT_S = 15.0
_REVOCABLE_HEARTBEAT_S = 1.0


@dataclass(eq=False)
class _Listener:
    kinds: Collection[StreamKind]
    portfolios: Collection[str]
    is_revoked: Callable[[], bool] | None
    waiting: deque[str] = field(default_factory=lambda: deque(maxlen=BACKLOG))
    woken: asyncio.Event = field(default_factory=asyncio.Event)
    missed: int = 0

    def follows(self, portfolio: str | None) -> bool:
        return portfolio is None or portfolio in self.portfolios or EVERY_PORTFOLIO in self.portfolios

    def offer(self, frame: str) -> None:
        self.missed += len(self.waiting) == BACKLOG
        self.waiting.append(frame)
        self.woken.set()

    def take(self) -> str:
        notice = f'event: missed\ndata: {{"count":{self.missed}}}\n\n' if self.missed else ""
        frames = notice + "".join(self.waiting)
        self.waiting.clear()
        self.woken.clear()
        self.missed = 0
        return frames


class Broadcast:
    """Publishing never waits. A slow listener loses its oldest events, and is told how many."""

    def __init__(self, running: Callable[[], Collection[str]]) -> None:
        self._running = running
        self._listeners: set[_Listener] = set()

    def publish(self, kind: StreamKind, messages: Iterable[BaseModel], portfolio: str | None) -> None:
        """What belongs to no portfolio goes to everyone."""
        listeners = [each for each in self._listeners if kind in each.kinds and each.follows(portfolio)]
        for message in messages if listeners else ():
            frame = f"event: {kind}\ndata: {shown(message).model_dump_json(exclude={'embedding'})}\n\n"
            for listener in listeners:
                listener.offer(frame)

    async def listen(
        self,
        kinds: Collection[StreamKind],
        portfolios: Collection[str],
        is_revoked: Callable[[], bool] | None = None,
    ) -> AsyncIterator[str]:
        """Streams get half of the connections, so that commands and the dashboard still get through."""
        if unknown := sorted(set(portfolios) - {*self._running(), EVERY_PORTFOLIO}):
            raise UserError(
                f"No portfolio called {unknown[0][:40]!r} is running. "
                f"Choose among {', '.join(self._running())}."
            )
        if len(self._listeners) >= (limit := connection_limit() // 2):
            raise Unavailable(
                f"{limit} event streams are open, which is the limit. Close one, or raise `ulimit -n`."
            )
        frames = self._frames(_Listener(kinds, portfolios, is_revoked))
        await anext(frames)  # from here on, closing or dropping it frees its place
        return frames

    async def _frames(self, listener: _Listener) -> AsyncIterator[str]:
        self._listeners.add(listener)
        try:
            yield ""
            yield "retry: 2000\n\n"
            while listener in self._listeners:
                with suppress(TimeoutError):
                    async with asyncio.timeout(
                        _REVOCABLE_HEARTBEAT_S if listener.is_revoked else _HEARTBEAT_S
                    ):
                        await listener.woken.wait()
                if listener.is_revoked and listener.is_revoked():
                    return
                yield listener.take() or ": still here\n\n"
        finally:
            self._listeners.discard(listener)

    def hang_up(self) -> None:
        """End every stream, so that the server need not wait for them when it stops."""
        while self._listeners:
            self._listeners.pop().woken.set()
