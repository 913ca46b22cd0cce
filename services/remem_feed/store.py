"""The feed's candles on disk: the newest as rows, the rest in packed blocks."""

from collections.abc import Iterator, Sequence

import numpy as np

from remem.errors import UserError
from remem.market.candles import Candles, Row
from remem.runtime.database import Database, Migration, rename_keys
from remem.settings.feed import FUTURES, ExchangeSettings
from remem.times import NEVER, interval_name
from remem_feed.packing import pack, unpack

MIGRATIONS: list[Migration] = [
    """
    CREATE TABLE blocks (
        symbol TEXT, start INTEGER, first INTEGER, last INTEGER, packed BLOB, PRIMARY KEY (symbol, start)
    );
    CREATE TABLE recent (
        symbol TEXT, open_time INTEGER, open REAL, high REAL, low REAL, close REAL, volume REAL,
        PRIMARY KEY (symbol, open_time)
    ) WITHOUT ROWID;
    CREATE TABLE news (fingerprint TEXT PRIMARY KEY, known_at INTEGER NOT NULL, body TEXT NOT NULL);
    CREATE INDEX news_by_time ON news (known_at);
    """,
    """
    CREATE TABLE daily (
        symbol TEXT, open_time INTEGER, open REAL, high REAL, low REAL, close REAL, volume REAL,
        sent INTEGER NOT NULL, PRIMARY KEY (symbol, open_time)
    ) WITHOUT ROWID;
    CREATE INDEX daily_unsent ON daily (open_time) WHERE NOT sent;
    """,
    rename_keys("outbox", "body", {"counsel_seq": "debate_seq"}),
    """
    CREATE TABLE panel_blocks (
        symbol TEXT, start INTEGER, first INTEGER, last INTEGER, packed BLOB, PRIMARY KEY (symbol, start)
    );
    CREATE TABLE panel_recent (
        symbol TEXT, open_time INTEGER, open REAL, high REAL, low REAL, close REAL, volume REAL,
        PRIMARY KEY (symbol, open_time)
    ) WITHOUT ROWID;
    CREATE TABLE rounds (time INTEGER PRIMARY KEY, body TEXT NOT NULL);
    """,
    """
    CREATE TABLE funding (
        symbol TEXT, time INTEGER, rate REAL NOT NULL, mark REAL NOT NULL, PRIMARY KEY (symbol, time)
    ) WITHOUT ROWID;
    """,
]

BLOCK_BARS = 1440


class CandleStore:
    """Holds one venue's candles at one interval. A stored candle is never changed."""

    _BLOCKS, _RECENT, _INTERVAL = "blocks", "recent", "interval"

    def __init__(self, database: Database) -> None:
        self._database = database

    @property
    def interval(self) -> int:
        """Zero until something is stored."""
        return int(self._database.get(self._INTERVAL, 0))

    def require_interval(self, interval: int) -> None:
        if self.interval not in (0, interval):
            held = interval_name(self.interval)
            raise UserError(
                f"This home holds {held} bars, and cannot take {interval_name(interval)} bars. "
                f'Keep to market.interval = "{held}", or use another folder with --home.'
            )

    def claim_venue(self, venue: str) -> None:
        """Tie the home to one venue, so that no series is ever spliced from two."""
        held = self._database.get("venue")
        if held is None:
            self._database.put("venue", venue)
        elif held != venue:
            raise _other_venue(held, venue)

    def require_kind_of(self, exchange: ExchangeSettings) -> None:
        """Spot and perpetuals are told apart before the exchange is asked, or any books are opened."""
        held = self._database.get("venue")
        if held and (FUTURES in held) != exchange.is_futures:
            raise _other_venue(held, exchange.identity)

    def add(self, candles: Candles) -> int:
        """Store history, in a transaction of its own. Returns how many of the candles were new."""
        self.require_interval(candles.interval)
        if not len(candles):
            return 0
        with self._database.transaction():
            self._database.put(self._INTERVAL, candles.interval)
            self._write_blocks(self._take_recent(candles.symbol, NEVER))
            return self._write_blocks(candles)

    def append(self, rows: Sequence[tuple[str, Row]]) -> None:
        """Store candles that follow their symbols' last. Call it inside the transaction of their batch."""
        values = [(symbol, *row) for symbol, row in rows]
        self._database.executemany(f"INSERT INTO {self._RECENT} VALUES (?, ?, ?, ?, ?, ?, ?)", values)

    def read(self, symbol: str, start: int = 0, end: int = NEVER, limit: int = NEVER) -> Candles:
        """The first `limit` candles that open at or after `start` and before `end`."""
        parts: list[Candles] = []
        for part in self._parts(symbol, max(start, -NEVER), min(end, NEVER)):
            parts.append(part[: max(limit, 0)])
            if (limit := limit - len(part)) <= 0:
                break
        return Candles.join(parts)

    def span(self, symbol: str) -> tuple[int, int] | None:
        """The open times of a symbol's first and last candles."""
        query = f"""
            SELECT min(first), max(last) FROM (
                SELECT first, last FROM {self._BLOCKS} WHERE symbol = ?1
                UNION ALL SELECT min(open_time), max(open_time) FROM {self._RECENT} WHERE symbol = ?1
            )
        """
        first, last = self._database.execute(query, (symbol,)).fetchone()
        return None if first is None else (first, last)

    def compact(self, symbol: str, now: int, forget: tuple[int, int]) -> None:
        """Pack the rows of finished blocks, and delete the blocks that lie wholly within `forget`."""
        length = BLOCK_BARS * self.interval
        with self._database.transaction():
            self._write_blocks(self._take_recent(symbol, now // length * length))
            query = f"DELETE FROM {self._BLOCKS} WHERE symbol = ? AND first >= ? AND last < ?"
            self._database.execute(query, (symbol, *forget))

    def _parts(self, symbol: str, start: int, end: int) -> Iterator[Candles]:
        """Rows are always newer than blocks, because `add` packs them first."""
        query = (
            f"SELECT start FROM {self._BLOCKS} WHERE symbol = ? AND last >= ? AND start < ? ORDER BY start"
        )
        for (block,) in self._database.execute(query, (symbol, start, end)).fetchall():
            yield self._block(symbol, block).between(start, end)
        yield self._recent(symbol, start, end)

    def _block(self, symbol: str, start: int) -> Candles:
        packed = self._database.scalar(
            f"SELECT packed FROM {self._BLOCKS} WHERE symbol = ? AND start = ?", (symbol, start)
        )
        return (
            unpack(symbol, self.interval, packed) if packed else Candles.from_rows(symbol, self.interval, [])
        )

    def _recent(self, symbol: str, start: int, end: int) -> Candles:
        query = f"""
            SELECT open_time, open, high, low, close, volume FROM {self._RECENT}
            WHERE symbol = ? AND open_time >= ? AND open_time < ? ORDER BY open_time
        """
        return Candles.from_rows(symbol, self.interval, self._database.execute(query, (symbol, start, end)))

    def _take_recent(self, symbol: str, end: int) -> Candles:
        candles = self._recent(symbol, -NEVER, end)
        query = f"DELETE FROM {self._RECENT} WHERE symbol = ? AND open_time < ?"
        self._database.execute(query, (symbol, end))
        return candles

    def _write_blocks(self, candles: Candles) -> int:
        length, added = BLOCK_BARS * candles.interval, 0
        for start in np.unique(candles.open_time // length * length).tolist():
            held = self._block(candles.symbol, start)
            merged = held.filled_from(candles.between(start, start + length))
            if len(merged) > len(held):
                first, last = merged.open_time[[0, -1]].tolist()
                row = (candles.symbol, start, first, last, pack(merged))
                self._database.execute(f"INSERT OR REPLACE INTO {self._BLOCKS} VALUES (?, ?, ?, ?, ?)", row)
                added += len(merged) - len(held)
        return added


def _other_venue(held: str, venue: str) -> UserError:
    return UserError(
        f"This home holds candles from {held}, and cannot take those of {venue}. "
        "Go back to that market, or use another folder with --home."
    )
