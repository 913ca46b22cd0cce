"""Keeps the settlements up to date. Each request goes on from a symbol's last, so none can be skipped."""

import asyncio
import time
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from typing import NoReturn

from remem.contracts.common import Progress
from remem.contracts.feed import MarketInfo
from remem.runtime.database import Database
from remem.text import first_few
from remem.times import HOUR, MINUTE, NEVER, SECOND, iso
from remem_feed.binance.futures import FuturesRest
from remem_feed.binance.rest import SETTLE_MS, UnknownSymbol
from remem_feed.clock import MarketClock
from remem_feed.funding.store import FundingStore
from remem_feed.network import REST_FAILURES, until_rest_answers
from remem_feed.store import CandleStore

_RECHECK = 15 * MINUTE
"""For a settlement that the stream did not announce."""
_SHORTEST_PAUSE, _OVERDUE, _GIVEN_UP = 5 * SECOND, 5 * MINUTE, HOUR
"""For one that it announced and REST does not have yet."""
_POLL_S = 0.2


class FundingFetcher:
    def __init__(self, database: Database, rest: FuturesRest) -> None:
        self._rest, self._store, self._candles = rest, FundingStore(database), CandleStore(database)
        self._awaited: dict[str, int] = {}
        """By symbol: the first announced settlement that is not stored yet."""
        self._asked_until: dict[str, int] = {}
        self._tried_at: dict[str, float] = {}
        self._failure = ""

    def start_over(self) -> None:
        """On a new connection every known symbol is asked for, also one that was sold a moment ago."""
        self._asked_until.clear()

    async def fetch(
        self,
        market: MarketInfo,
        symbols: Collection[str],
        now: int,
        show: Callable[[Progress], None] = lambda _: None,
    ) -> None:
        """Store their settlements up to `now`. One that failed goes last, so that it holds up no other."""
        try:
            for done, symbol in enumerate(sorted(symbols, key=lambda name: self._tried_at.get(name, 0))):
                show(Progress(label="Fetching funding", done=done, total=len(symbols)))
                self._tried_at[symbol] = time.monotonic()
                await self._fetch_symbol(market, symbol, now)
        except REST_FAILURES as error:
            self._failure = f"Funding is behind, and will be charged once it is known. {error}"
            raise
        self._failure = ""

    async def before_batch(self, market: MarketInfo, now: int, announced: Mapping[str, int]) -> None:
        """In lockstep: store every settlement up to `now`. `announced` are the next ones after it."""
        due = [name for name in market.known if name not in self._asked_until or self._next(name) <= now]
        await self.fetch(market, due, now)
        self._expect(announced)

    async def keep_up(
        self, market: MarketInfo, followed: Collection[str], announced: Mapping[str, int], clock: MarketClock
    ) -> NoReturn:
        """It runs beside the live stream, which updates `announced` and whose bars never wait for it."""

        async def catch_up() -> None:
            self._expect(announced)
            now = clock.now() - SETTLE_MS
            unasked = market.known.keys() - self._asked_until.keys()
            await self.fetch(market, {*unasked, *(name for name in followed if self._is_due(name, now))}, now)

        while True:
            await until_rest_answers()(catch_up)
            await asyncio.sleep(_POLL_S)

    def degraded(self, now: int) -> list[str]:
        overdue = {name: due for name, due in self._awaited.items() if now - due > _OVERDUE}
        if self._failure or not overdue:
            return [self._failure] if self._failure else []
        return [
            f"The funding of {first_few(sorted(overdue), 5)} that was due at {iso(min(overdue.values()))} "
            "has not come, and will be charged once it does."
        ]

    def _next(self, symbol: str) -> int:
        return self._awaited.get(symbol, NEVER)

    def _expect(self, announced: Mapping[str, int]) -> None:
        for symbol, due in announced.items():
            if due > self._asked_until.get(symbol, NEVER):
                self._awaited[symbol] = min(due, self._next(symbol))

    def _is_due(self, symbol: str, now: int) -> bool:
        """While REST lags behind an announced settlement, the pauses double."""
        asked, due = self._asked_until.get(symbol, 0), self._next(symbol)
        ask_at = due if asked < due else asked + max(asked - due, _SHORTEST_PAUSE)
        return now >= min(ask_at, asked + _RECHECK)

    async def _fetch_symbol(self, market: MarketInfo, symbol: str, now: int) -> None:
        if not (after := self._store.last(symbol)):
            after = span[0] if (span := self._candles.span(symbol)) else market.history_start
        with suppress(UnknownSymbol):  # it is delisted, which the status says
            async for rows in self._rest.settlements(symbol, after, now):
                self._store.append(symbol, rows)
                after = rows[-1][0]
        self._asked_until[symbol] = now
        if self._next(symbol) < max(after + MINUTE, now - _GIVEN_UP):
            del self._awaited[symbol]
