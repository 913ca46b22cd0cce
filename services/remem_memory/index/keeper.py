"""Work on an index that may be lost, refuse, or wait on a network."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from typing import NoReturn, TypeVar

from remem.errors import Unavailable
from remem.memory.bank import MemoryBank
from remem.memory.collection import VectorCollection
from remem.memory.index.base import Index, IndexLost
from remem.runtime.outage import Outage

T = TypeVar("T")

UPKEEP_S = 2.0


class IndexKeeper:
    def __init__(
        self, index: Index, turn: asyncio.Condition, *, lockstep: bool = False, pause_s: float = 0.0
    ) -> None:
        """`turn` is held by whoever uses the bank. `pause_s` lies between two writes."""
        self._effect = "the replay waits for it" if lockstep else "decisions go on without memory"
        self._unreachable = f"The vector index is unreachable: {self._effect}."
        self._outage = Outage("The vector index is lost", "The vector index is whole again")
        self._index, self._turn, self._pause_s = index, turn, pause_s
        self._is_unreachable = False
        """Cleared only when every collection is whole, since work can succeed without the index."""

    def faults(self) -> list[str]:
        return [f"{each}. Meanwhile {self._effect}." for each in self._index.refusals()] + (
            [self._unreachable] if self._is_unreachable else []
        )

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
            await self.tend(bank.collections)
            await asyncio.sleep(UPKEEP_S)

    async def tend(self, collections: Iterable[VectorCollection]) -> None:
        """Fill each collection, and note whether the index is well."""
        try:
            for collection in collections:
                await self.fill(collection)
        except Unavailable as error:
            self._outage.begin(str(error))
        else:
            self._is_unreachable = False
            if not self._index.refusals():
                self._outage.end()

    async def fill(self, collection: VectorCollection) -> None:
        """Write all that the index lacks, in small steps. Raises `Unavailable`."""
        await self.run(collection.check)
        while collection.stale:
            await self.run(collection.write_some)
            await asyncio.sleep(self._pause_s)

    async def _try_twice(self, work: Callable[[], T]) -> T:
        """After a failure, the second try builds the index again."""
        for _ in range(2):
            try:
                return await asyncio.to_thread(work) if self._index.remote else work()
            except IndexLost as error:
                self._outage.begin(str(error))
        self._is_unreachable = True
        raise Unavailable(self._unreachable)
