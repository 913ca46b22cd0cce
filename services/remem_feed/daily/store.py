"""Daily bars on disk. They are kept for good: a year of one symbol takes about 25 kB."""

from collections import defaultdict

from remem.market.candles import Candles, Row
from remem.runtime.database import Database
from remem.times import DAY


class DailyStore:
    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, days: Candles) -> None:
        """A stored bar is never changed."""
        values = [(days.symbol, *row) for row in days.rows()]
        self._database.executemany("INSERT OR IGNORE INTO daily VALUES (?, ?, ?, ?, ?, ?, ?, 0)", values)

    def read(self, symbol: str, start: int, end: int) -> list[Row]:
        query = """
            SELECT open_time, open, high, low, close, volume FROM daily
            WHERE symbol = ? AND open_time >= ? AND open_time < ? ORDER BY open_time
        """
        return self._database.execute(query, (symbol, start, end)).fetchall()

    def next_open(self, symbol: str) -> int:
        """When the day after the symbol's last stored one opens. Zero if it has none."""
        last = self._database.scalar("SELECT max(open_time) FROM daily WHERE symbol = ?", (symbol,))
        return 0 if last is None else int(last) + DAY

    def has_unsent(self) -> bool:
        return bool(self._database.scalar("SELECT 1 FROM daily WHERE NOT sent"))

    def release(self, time: int) -> dict[str, list[Row]]:
        """The days closed by `time` that no batch has carried. Call it in the batch's transaction."""
        query = """
            UPDATE daily SET sent = 1 WHERE NOT sent AND open_time <= ?
            RETURNING symbol, open_time, open, high, low, close, volume
        """
        days: dict[str, list[Row]] = defaultdict(list)
        for row in sorted(self._database.execute(query, (time - DAY,))):
            days[row[0]].append(row[1:])
        return days
