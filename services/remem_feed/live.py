"""Follows a market that does not wait: gathers each bar's closes, and fetches what the stream missed."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Callable, Sequence

from remem.errors import Unavailable
from remem.market.candles import Row
from remem.times import MINUTE, SECOND
from remem_feed.binance.rest import SETTLE_MS, BinanceRest
from remem_feed.binance.stream import Stream
from remem_feed.clock import MarketClock
from remem_feed.publisher import BarPublisher

_STRAGGLER_WAIT_S = 1.5
_SHORTEST_WAIT_S = 0.2
_SWEEP_MS = SETTLE_MS + 3 * SECOND
_POLL_S = 0.1
_REQUESTS_AT_ONCE = 8


class LiveMarket:
    """Lasts for one connection."""

    def __init__(
        self,
        rest: BinanceRest,
        publisher: BarPublisher,
        clock: MarketClock,
        symbols: Sequence[str],
        silence_s: float,
    ) -> None:
        self._rest, self._publisher, self._clock, self._symbols = rest, publisher, clock, symbols
        self._interval, self._silence_s = publisher.market.interval, silence_s
        self._closes: dict[int, dict[str, Row]] = defaultdict(dict)
        self._first_seen: dict[int, float] = {}
        self._asked_until = dict.fromkeys(symbols, 0)
        self._swept = 0

    async def follow(self, stream: Stream, on_kline: Callable[[], None]) -> None:
        """Ends only by raising `Unavailable`."""
        heard = time.monotonic()
        await self._fetch(self._symbols, self._clock.now() - SETTLE_MS)
        while True:
            kline = await stream.receive(self._clock.now(), _POLL_S)
            if self._clock.slept:
                raise Unavailable("This machine has been asleep.")
            if kline:
                heard = time.monotonic()
                on_kline()
                self._clock.hear(kline.sent_at)
                if kline.closed:
                    self._collect(kline.symbol, kline.closed)
            elif time.monotonic() - heard > self._silence_s and self._trading():
                raise Unavailable("The exchange's stream has gone silent.")
            while self._closes and self._is_due(first := min(self._closes)):
                await self._release(first, stream)
            if not self._closes:
                await self._sweep()

    def _trading(self) -> list[str]:
        instruments = self._publisher.market.instruments
        return [symbol for symbol in self._symbols if instruments[symbol].status == "TRADING"]

    def _collect(self, symbol: str, row: Row) -> None:
        if symbol in self._asked_until and row[0] >= self._publisher.next_open(symbol):
            self._closes[row[0] + self._interval][symbol] = row
            self._first_seen.setdefault(row[0] + self._interval, time.monotonic())

    def _is_due(self, close: int) -> bool:
        waited_s = time.monotonic() - self._first_seen[close]
        if waited_s > max(_STRAGGLER_WAIT_S / self._clock.speed, _SHORTEST_WAIT_S):
            return True
        rows = self._closes[close]
        return all(symbol in rows or self._publisher.next_open(symbol) >= close for symbol in self._trading())

    async def _release(self, close: int, stream: Stream) -> None:
        rows = self._closes.pop(close)
        del self._first_seen[close]
        await self._fetch(list(rows), close - self._interval)
        await self._publisher.publish(close, self._clock.now(), rows, stream.quote)

    async def _sweep(self) -> None:
        """Once a bar, fetch the closes that never came. Through a long bar, keep market time moving."""
        now = self._clock.now()
        close = (now - int(_SWEEP_MS * self._clock.speed**0.5)) // self._interval * self._interval
        if close > self._swept:
            self._swept = close
            await self._fetch(self._trading(), close)
        await keep_time(self._publisher, now)

    async def _fetch(self, symbols: Sequence[str], until: int) -> None:
        """Publish, in order, the symbols' bars that closed by `until` and have not been published."""
        found: dict[int, dict[str, Row]] = defaultdict(dict)
        turn = asyncio.Semaphore(_REQUESTS_AT_ONCE)

        async def ask(symbol: str) -> None:
            async with turn:
                async for page in self._rest.rows(symbol, self._interval, starts[symbol], until):
                    for row in page:
                        found[row[0] + self._interval][symbol] = row

        starts = {
            symbol: max(self._publisher.next_open(symbol), self._asked_until[symbol]) for symbol in symbols
        }
        behind = [symbol for symbol in symbols if starts[symbol] + self._interval <= until]
        for result in await asyncio.gather(*map(ask, behind), return_exceptions=True):
            if isinstance(result, BaseException):
                raise result
        for close in sorted(found):
            await self._publisher.publish(close, self._clock.now(), found[close])
            await asyncio.sleep(0)
        # The newest bar may only be slow in coming, so it is asked for once more.
        self._asked_until |= dict.fromkeys(behind, (until // self._interval - 1) * self._interval)


async def keep_time(publisher: BarPublisher, now: int) -> None:
    """Publish a batch without bars if none has moved market time for a while."""
    if now - publisher.watermark > min(publisher.market.interval, 5 * MINUTE) + MINUTE // 2:
        await publisher.publish(now, now, {})
