"""Fetches the bars that the stream missed. Only a symbol with a gap waits for them."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import NoReturn

from remem.contracts.feed import Quote
from remem.market.candles import Row
from remem.times import SECOND
from remem_feed.binance.rest import SETTLE_MS, BinanceRest, UnknownSymbol
from remem_feed.clock import MarketClock
from remem_feed.network import until_rest_answers
from remem_feed.publisher import BarPublisher

LONGEST_HOLD_S = 300.0
"""Then the gap is left as a hole, so that the symbol's stops work again without REST."""
_SWEEP_MS = SETTLE_MS + 3 * SECOND
_POLL_S = 0.1
_REQUESTS_AT_ONCE = 8


class GapFiller:
    def __init__(
        self,
        rest: BinanceRest,
        publisher: BarPublisher,
        clock: MarketClock,
        symbols: Sequence[str],
        quote: Callable[[str], Quote | None],
    ) -> None:
        self._rest, self._publisher, self._clock, self._quote = rest, publisher, clock, quote
        self._symbols, self._interval = symbols, publisher.market.interval
        self.held: dict[str, list[Row]] = {}
        """By symbol: the stream's closes that wait behind a gap."""
        self._held_since: dict[str, float] = {}
        self._asked_until = dict.fromkeys(symbols, 0)
        self._swept = 0
        self._wanted = asyncio.Event()
        self._turn = asyncio.Semaphore(_REQUESTS_AT_ONCE)

    @property
    def has_caught_up(self) -> bool:
        """Whether the bars that closed before this connection have been fetched."""
        return self._swept > 0

    def hold_back(self, rows: Mapping[str, Row]) -> dict[str, Row]:
        """Keep the rows that follow a gap, and return the others."""
        for symbol, row in rows.items():
            if symbol in self.held or self._start(symbol) < row[0]:
                self.held.setdefault(symbol, []).append(row)
                self._held_since.setdefault(symbol, time.monotonic())
                self._wanted.set()
        return {symbol: row for symbol, row in rows.items() if symbol not in self.held}

    async def run(self) -> NoReturn:
        while True:
            if self.held or self._sweep_time() != self._swept:
                self._wanted.clear()
                await until_rest_answers()(self._fill)
            with suppress(TimeoutError):
                async with asyncio.timeout(_POLL_S):
                    await self._wanted.wait()

    def _start(self, symbol: str) -> int:
        """The open time of the first bar that may still be missing."""
        return max(self._publisher.next_open(symbol), self._asked_until[symbol])

    def _sweep_time(self) -> int:
        """The last close that the stream should have sent by now."""
        overdue = self._clock.now() - int(_SWEEP_MS * self._clock.speed**0.5)
        return overdue // self._interval * self._interval

    async def _fill(self) -> None:
        """One symbol's failure is raised only when the others' bars are published."""
        sweep = self._sweep_time()
        swept = self._symbols if sweep != self._swept else ()
        ends = dict.fromkeys(self._publisher.trading(swept), sweep)
        ends |= {symbol: min(sweep, last) for symbol, last in self._publisher.settled(swept).items()}
        ends |= {symbol: max(ends.get(symbol, 0), max(rows)[0]) for symbol, rows in self.held.items()}
        behind = {symbol: end for symbol, end in ends.items() if self._start(symbol) + self._interval <= end}
        results = await asyncio.gather(*map(self._fetch, behind, behind.values()), return_exceptions=True)
        answers = dict(zip(behind, results, strict=True))
        found = {symbol: rows for symbol, rows in answers.items() if isinstance(rows, list)}
        await self._publish(found)
        # The newest bar may only be slow in coming, so it is asked for once more.
        self._asked_until |= {symbol: behind[symbol] - self._interval for symbol in found}
        failed = answers.keys() - found.keys()
        await self._release({symbol: end for symbol, end in ends.items() if symbol not in failed})
        for result in results:
            if isinstance(result, BaseException):
                raise result
        self._swept = sweep

    async def _fetch(self, symbol: str, end: int) -> list[Row]:
        async with self._turn:
            pages = self._rest.rows(symbol, self._interval, self._start(symbol), end)
            with suppress(*([UnknownSymbol] if self._publisher.settled([symbol]) else [])):
                return [row async for page in pages for row in page]
            return []

    async def _release(self, filled_until: Mapping[str, int]) -> None:
        """Publish the held rows that no longer follow a gap, and those that have waited too long."""
        free: dict[str, list[Row]] = defaultdict(list)
        for symbol, rows in self.held.items():
            overdue = time.monotonic() - self._held_since[symbol] > LONGEST_HOLD_S
            reached = max(self._start(symbol), filled_until.get(symbol, 0))
            for row in sorted(rows):
                if row[0] <= reached or overdue:
                    free[symbol].append(row)
                    reached = max(reached, row[0] + self._interval)
        await self._publish(free)
        for symbol, rows in free.items():
            self.held[symbol] = [row for row in self.held[symbol] if row[0] > rows[-1][0]]
            if not self.held[symbol]:
                del self.held[symbol], self._held_since[symbol]

    async def _publish(self, found: Mapping[str, Sequence[Row]]) -> None:
        by_close: dict[int, dict[str, Row]] = defaultdict(dict)
        for symbol, rows in found.items():
            for row in rows:
                if row[0] >= self._publisher.next_open(symbol):
                    by_close[row[0] + self._interval][symbol] = row
        for close in sorted(by_close):
            now = self._clock.now()
            newest = now - close < self._interval
            await self._publisher.publish(close, now, by_close[close], self._quote if newest else None)
            await asyncio.sleep(0)
