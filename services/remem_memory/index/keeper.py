"""Work on an index that may be lost, refuse, or wait on a network."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import NoReturn, TypeVar

import structlog

from remem.errors import Unavailable
from remem.memory.bank import MemoryBank
from remem.memory.index.base import Index, IndexLost

log = structlog.get_logger()

T = TypeVar("T")

_UPKEEP_S = 2.0
_UNREACHABLE = "The vector index is unreachable: decisions go on without memory."


class IndexKeeper:
    def __init__(self, index: Index, turn: asyncio.Condition) -> None:
        """`turn` is held by whoever uses the bank."""
        self._index, self._turn = index, turn
        self._is_unreachable = False
        """Cleared only when every collection is whole, since work can succeed without the index."""

    def faults(self) -> list[str]:
        return self._index.refusals() + ([_UNREACHABLE] if self._is_unreachable else [])

    async def run(self, work: Callable[[], T], first: Callable[[], Awaitable[None]] | None = None) -> T:
        """Do work that may call the index, in the same turn as `first`. Raises `Unavailable`."""

        async def in_turn() -> T:
            async with self._turn:
                if first:
                    await first()
                return await self._try_twice(work)

        if not self._index.remote:
            return await in_turn()
        # A caller that gives up must not free the bank while a thread is still at work on it.
        task = asyncio.ensure_future(in_turn())
        task.add_done_callback(lambda done: done.cancelled() or done.exception())
        return await asyncio.shield(task)

    async def keep_in_step(self, bank: MemoryBank) -> NoReturn:
        """Write ahead of the next recall, and notice an index that was emptied."""
        while True:
            with suppress(Unavailable):
                for collection in bank.collections:
                    await self.run(collection.check)
                    while collection.stale:
                        await self.run(collection.write_some)
                        await asyncio.sleep(0)
                self._is_unreachable = False
            await asyncio.sleep(_UPKEEP_S)

    async def _try_twice(self, work: Callable[[], T]) -> T:
        """After a failure, the second try builds the index again."""
        for _ in range(2):
            try:
                return await asyncio.to_thread(work) if self._index.remote else work()
            except IndexLost as error:
                log.warning("Rebuilding the vector index", error=str(error))
        self._is_unreachable = True
        raise Unavailable(_UNREACHABLE)
