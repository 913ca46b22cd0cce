"""Keeps the daily bars of the traded, watched and reference symbols up to date."""

import asyncio
import time
from collections.abc import Callable
from typing import NoReturn

from remem.contracts.common import Progress
from remem.contracts.feed import MarketInfo
from remem.runtime.database import Database
from remem.times import DAY
from remem_feed.binance.rest import SETTLE_MS, BinanceRest, UnknownSymbol
from remem_feed.clock import MarketClock
from remem_feed.daily.store import DailyStore
from remem_feed.network import REST_FAILURES, until_rest_answers
from remem_feed.publisher import BarPublisher

_RECHECK_S = 300.0
"""A day that the exchange did not have yet is asked for again this often."""
_POLL_S = 0.2


class DailyFetcher:
    def __init__(self, database: Database, rest: BinanceRest) -> None:
        self._database, self._rest, self._store = database, rest, DailyStore(database)
        self._lacking: set[str] = set(database.get("lacking", []))
        self._fetched_day = 0
        self.trouble = ""

    async def fetch(
        self, market: MarketInfo, now: int, show: Callable[[Progress], None] = lambda _: None
    ) -> None:
        """Store the days that had closed by `now`. The next batch carries them."""
        symbols = list(dict.fromkeys([*market.symbols, *market.watched, *market.reference]))
        try:
            for done, symbol in enumerate(symbols):
                show(Progress(label="Fetching daily bars", done=done, total=len(symbols)))
                await self._fetch_symbol(symbol, now)
        except REST_FAILURES as error:
            self.trouble = f"Daily bars are behind, so slow signals may be old or missing. {error}"
            raise
        self._fetched_day, self.trouble = now // DAY, ""

    def is_due(self, now: int) -> bool:
        return now // DAY != self._fetched_day

    async def keep_up(self, publisher: BarPublisher, clock: MarketClock) -> NoReturn:
        """Fetch each new day. It runs beside the live stream, whose bars never wait for it."""

        async def catch_up() -> None:
            await self.fetch(publisher.market, clock.now() - SETTLE_MS)

        while True:
            await until_rest_answers()(catch_up)
            if self._store.has_unsent():
                await publisher.publish(clock.now(), clock.now(), {})
            recheck_at = time.monotonic() + _RECHECK_S
            while time.monotonic() < recheck_at and not self.is_due(clock.now() - SETTLE_MS):
                await asyncio.sleep(_POLL_S)

    def on_offer(self, reference: list[str]) -> list[str]:
        """The reference symbols that the venue has, or once had."""
        return [name for name in reference if name not in self._lacking or self._store.next_open(name)]

    async def _fetch_symbol(self, symbol: str, now: int) -> None:
        try:
            days = await self._rest.days(symbol, self._store.next_open(symbol), now)
        except UnknownSymbol:
            if symbol not in self._lacking:
                self._lacking.add(symbol)
                self._database.put("lacking", sorted(self._lacking))
            return
        if len(days):
            with self._database.transaction():
                self._store.add(days)
