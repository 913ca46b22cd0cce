"""A store's daily forgetting, which spares all that a fill rested on."""

import asyncio
import sqlite3
from collections.abc import Callable
from contextlib import suppress
from typing import Literal, NoReturn

from remem.contracts.peers import Peers
from remem.errors import Unavailable
from remem.runtime.database import Database
from remem.times import DAY

EVIDENCE_MIGRATION = "CREATE TABLE evidence (id INTEGER PRIMARY KEY)"
"""The ids of the store's own rows that some fill rested on."""
IN_FORCE = "turns_in_force"
"""The key of the ids of those that a fill may yet rest on."""
_FILLS_AT_ONCE = 500


class Forgetting:
    """`forget(now)` is called in a transaction, once the table `evidence` is up to date."""

    def __init__(
        self,
        database: Database,
        peers: Peers,
        kind: Literal["debates", "memories"],
        forget: Callable[[int], None],
    ) -> None:
        self._database, self._peers, self._kind, self._forget = database, peers, kind, forget
        self._now, self._new_day = 0, asyncio.Event()

    def reach(self, time: int) -> None:
        """Call with the market's time, as it passes."""
        if time // DAY > self._now // DAY:
            self._now = time
            self._new_day.set()

    async def run(self) -> NoReturn:
        """On a day when the executor cannot say what its fills need, nothing is forgotten."""
        while True:
            await self._new_day.wait()
            self._new_day.clear()
            with suppress(Unavailable, sqlite3.DatabaseError):
                await self._forget_as_of(self._now)

    async def _forget_as_of(self, now: int) -> None:
        store, executor = self._database, self._peers.executor
        if self._kind == "debates":  # asked first, so that one whose stop fills meanwhile is among the next
            store.put(IN_FORCE, await executor.turns_in_force())
        while evidence := await executor.evidence(store.get("evidence_until", 0), _FILLS_AT_ONCE):
            with store.transaction():
                ids = getattr(evidence, self._kind)
                store.executemany("INSERT OR IGNORE INTO evidence VALUES (?)", [(key,) for key in ids])
                store.put("evidence_until", evidence.last_fill_id)
            await asyncio.sleep(0)
        with store.transaction():
            self._forget(now)
