"""The quotes of perpetuals, which come on a connection of their own. No bar waits for it."""

import time
from collections.abc import Callable
from typing import NoReturn

from tenacity import AsyncRetrying, retry_if_exception_type

from remem.errors import Unavailable
from remem.runtime.outage import Outage
from remem.settings import Settings
from remem_feed import metrics
from remem_feed.binance.rest import RegionBlock
from remem_feed.binance.stream import Books, open_stream, pause_before_reconnecting
from remem_feed.clock import MarketClock

_OUTAGES = (Unavailable, RegionBlock)


class QuoteStream:
    def __init__(self, settings: Settings, count_error: Callable[[], None]) -> None:
        self._exchange, self._interval = settings.exchange, settings.timescale.interval
        self._count_error = count_error
        self._outage = Outage("The stream of quotes is lost", "The stream of quotes is back")
        self.books: Books = {}
        self.trouble = ""

    async def follow(self, symbols: Callable[[], list[str]], clock: MarketClock) -> NoReturn:
        reconnecting = AsyncRetrying(retry=retry_if_exception_type(_OUTAGES), wait=pause_before_reconnecting)
        while True:
            await reconnecting(self._attempt, symbols, clock)

    async def _attempt(self, symbols: Callable[[], list[str]], clock: MarketClock) -> None:
        """It ends without an error if the symbols change, or if the connection had lasted."""
        started, followed, exchange = time.monotonic(), symbols(), self._exchange
        try:
            async with open_stream(
                exchange.stream_url, followed, self._interval, "/public", self.books
            ) as stream:
                while symbols() == followed:
                    await stream.take_next(clock.now, exchange.silence_s)
                    self.trouble = ""
                    self._outage.end()
        except _OUTAGES as error:
            self.trouble = f"There are no fresh quotes, so orders fill at the next bar's open. {error}"
            self._outage.begin(str(error))
            self._count_error()
            metrics.RECONNECTS.inc()
            if time.monotonic() - started < exchange.silence_s:
                raise
