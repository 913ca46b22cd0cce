"""An owner's numbered messages, committed with the effects they tell of."""

from pydantic import BaseModel

from remem.runtime.bus import Bus
from remem.runtime.database import Database

KEPT = 10_000
"""About a week of one-minute batches. A reader further behind skips ahead and says so."""
_LARGEST_PAGE = 500


class Outbox:
    def __init__(self, database: Database, topic: str, bus: Bus) -> None:
        self._database, self._topic, self._bus = database, topic, bus
        self._published = self.head

    @property
    def head(self) -> int:
        return int(self._database.scalar("SELECT max(seq) FROM outbox") or 0)

    def append(self, message: BaseModel) -> int:
        """Call inside the transaction that stores the effect, and `flush` after it."""
        seq = self.head + 1
        self._database.execute("INSERT INTO outbox VALUES (?, ?)", (seq, message.model_dump_json()))
        if seq % 100 == 0:
            self._database.execute("DELETE FROM outbox WHERE seq <= ?", (seq - KEPT,))
        return seq

    def page(self, after: int, limit: int) -> list[tuple[int, str]]:
        """A negative `after` counts from the end: -1 gives the newest message."""
        start = after if after >= 0 else self.head + after
        query = "SELECT seq, body FROM outbox WHERE seq > ? ORDER BY seq LIMIT ?"
        return self._database.execute(query, (start, min(limit, _LARGEST_PAGE))).fetchall()

    async def flush(self) -> None:
        while page := self.page(self._published, _LARGEST_PAGE):
            self._published = page[-1][0]
            for seq, body in page:
                await self._bus.publish(self._topic, seq, body)
