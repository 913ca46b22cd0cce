"""Settlements on disk. They are kept for good: a year of one symbol takes about 45 kB."""

from collections.abc import Sequence

from remem.market.funding import Settlement
from remem.runtime.database import Database
from remem.times import NEVER


class FundingStore:
    def __init__(self, database: Database) -> None:
        self._database = database

    @property
    def revision(self) -> int:
        return int(self._database.get("funding_revision", 0))

    def append(self, symbol: str, rows: Sequence[Settlement]) -> None:
        """Store those that follow the symbol's last, in a transaction of their own."""
        with self._database.transaction():
            self._database.executemany(
                "INSERT INTO funding VALUES (?, ?, ?, ?)", [(symbol, *row) for row in rows]
            )
            self._database.put("funding_revision", self.revision + 1)

    def read(self, symbol: str, start: int, end: int) -> list[Settlement]:
        query = (
            "SELECT time, rate, mark FROM funding WHERE symbol = ? AND time >= ? AND time < ? ORDER BY time"
        )
        return self._database.execute(query, (symbol, max(start, -NEVER), min(end, NEVER))).fetchall()

    def last(self, symbol: str) -> int:
        """The time of its latest settlement. Zero if it has none."""
        return int(self._database.scalar("SELECT max(time) FROM funding WHERE symbol = ?", (symbol,)) or 0)
