"""Daily bars on disk. They are kept for good: a year of one symbol takes about 25 kB."""

from collections.abc import Mapping, Sequence

from remem.market.candles import Row
from remem.runtime.database import Database
from remem.times import DAY


class DailyStore:
    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, days: Mapping[str, Sequence[Row]]) -> None:
        """A stored bar is never changed."""
        values = [(symbol, *row) for symbol, rows in days.items() for row in rows]
        self._database.executemany("INSERT OR IGNORE INTO daily VALUES (?, ?, ?, ?, ?, ?, ?)", values)

    def read(self, symbol: str, start: int, end: int) -> list[Row]:
        query = """
            SELECT open_time, open, high, low, close, volume FROM daily
            WHERE symbol = ? AND open_time >= ? AND open_time < ? ORDER BY open_time
        """
        return [tuple(row) for row in self._database.execute(query, (symbol, start, end))]

    def next_open(self, symbol: str) -> int:
        """When the day after the symbol's last stored one opens. Zero if it has none."""
        last = self._database.scalar("SELECT max(open_time) FROM daily WHERE symbol = ?", (symbol,))
        return 0 if last is None else int(last) + DAY
