"""Follows a market that does not wait: gathers each bar's closes. It never waits for REST."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import NoReturn

import structlog

from remem.errors import Unavailable
from remem.market.candles import Row
from remem.runtime.service import together
from remem.times import MINUTE, SECOND
from remem_feed import metrics
from remem_feed.binance.rest import BinanceRest
from remem_feed.binance.stream import Kline, Stream
from remem_feed.clock import MarketClock
from remem_feed.gaps import GapFiller
from remem_feed.network import until_rest_answers
from remem_feed.publisher import BarPublisher

log = structlog.get_logger()

_STRAGGLER_WAIT_S = 1.5
_SHORTEST_WAIT_S = 0.2
_POLL_S = 0.1
_BETWEEN_SYNCS_S = 1.0


class LiveMarket:
    """A new one is made for each connection to the stream."""

    def __init__(
        self,
        rest: BinanceRest,
        stream: Stream,
        publisher: BarPublisher,
        clock: MarketClock,
        symbols: Sequence[str],
    ) -> None:
        self._rest, self._stream, self._publisher, self._clock = rest, stream, publisher, clock
        self._symbols, self._interval = symbols, publisher.market.interval
        self.gaps = GapFiller(rest, publisher, clock, symbols, stream.quote)
        self._closes: dict[int, dict[str, Row]] = defaultdict(dict)
        self._first_seen: dict[int, float] = {}
        self._absent: set[str] = set()
        """Symbols that sent no close for the last bar. The others do not wait for them again."""

    async def follow(self, silence_s: float, on_kline: Callable[[], None]) -> None:
        """Ends only by raising `Unavailable`."""
        await together(self._listen(silence_s, on_kline), self.gaps.run(), self._settle_doubts())

    async def _listen(self, silence_s: float, on_kline: Callable[[], None]) -> NoReturn:
        heard = time.monotonic()
        while True:
            kline = await self._stream.receive(self._clock.now(), _POLL_S)
            if self._clock.slept:
                raise Unavailable("This machine has been asleep.")
            if kline:
                heard = time.monotonic()
                on_kline()
                self._clock.hear(kline.sent_at)
                self._collect(kline)
            elif time.monotonic() - heard > silence_s and self._publisher.trading(self._symbols):
                raise Unavailable("The exchange's stream has gone silent.")
            while self._closes and self._is_due(first := min(self._closes)):
                await self._release(first)
            if not self._closes:
                await keep_time(self._publisher, self._clock.now())

    async def _settle_doubts(self) -> NoReturn:
        while True:
            await self._clock.doubted.wait()
            await until_rest_answers()(self._clock.sync, self._rest.server_time)
            await asyncio.sleep(_BETWEEN_SYNCS_S)

    def _collect(self, kline: Kline) -> None:
        symbol, row = kline.symbol, kline.closed
        if not row or symbol not in self._symbols or row[0] < self._publisher.next_open(symbol):
            return
        close = row[0] + self._interval
        if close > self._publisher.settled([symbol]).get(symbol, close):
            return
        if self._clock.is_future(close) or close > kline.sent_at + SECOND:
            # If it is the clock that is wrong, REST will bring this bar once the clock is set.
            metrics.REFUSED.inc()
            log.warning("Refused a bar that has not closed yet", symbol=symbol, bar=repr(row))
            return
        self._closes[close][symbol] = row
        self._first_seen.setdefault(close, time.monotonic())

    def _is_due(self, close: int) -> bool:
        waited_s = time.monotonic() - self._first_seen[close]
        if waited_s > max(_STRAGGLER_WAIT_S / self._clock.speed, _SHORTEST_WAIT_S):
            return True
        return not self._awaited(close) - self._absent

    def _awaited(self, close: int) -> set[str]:
        trading, rows = self._publisher.trading(self._symbols), self._closes[close]
        return {name for name in trading if name not in rows and self._publisher.next_open(name) < close}

    async def _release(self, close: int) -> None:
        self._absent = self._awaited(close)
        del self._first_seen[close]
        if rows := self.gaps.hold_back(self._closes.pop(close)):
            await self._publisher.publish(close, self._clock.now(), rows, self._stream.quote)


async def keep_time(publisher: BarPublisher, now: int) -> None:
    """Publish a batch without bars if none has moved market time for a while."""
    if now - publisher.watermark > min(publisher.market.interval, 5 * MINUTE) + MINUTE // 2:
        await publisher.publish(now, now, {})
