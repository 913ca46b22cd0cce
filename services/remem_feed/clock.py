"""Market time: the exchange's clock, carried on through silence. No single message can move it far."""

import asyncio
import time
from collections.abc import Awaitable, Callable

from remem.times import SECOND

_SLEEP_NOTICED_S = 5.0
_TOLERANCE = 2 * SECOND


class MarketClock:
    def __init__(self) -> None:
        self.speed = 1.0
        """Market seconds per wall second. Only a simulator's is not 1."""
        self.doubted = asyncio.Event()
        """Set when the stream has told a far later time than this clock's."""
        self._set(0)

    def now(self) -> int:
        """By the monotonic clock, so that a wrong wall clock cannot push market time into the future."""
        return self._time + int((time.monotonic() - self._since) * 1000 * self.speed)

    @property
    def tolerance(self) -> int:
        """How far the network's delays can put this clock from the exchange's."""
        return int(_TOLERANCE * max(1, self.speed))

    def is_future(self, market_time: int) -> bool:
        return market_time > self.now() + self.tolerance

    def hear(self, market_time: int) -> None:
        """A message's stamp can only move the clock on, since the message may have waited in a buffer."""
        if self.is_future(market_time):
            self.doubted.set()
        elif market_time > self.now():
            self._set(market_time)

    async def sync(self, server_time: Callable[[], Awaitable[int]]) -> None:
        """An answer far from this clock is asked for twice more, and the middle one of the three counts."""
        told = await server_time()
        if abs(told - self.now()) > self.tolerance:
            told = sorted([told, await server_time(), await server_time()])[1]
        self._set(told)
        self.doubted.clear()

    @property
    def slept(self) -> bool:
        """The monotonic clock stands still while a laptop sleeps, and the wall clock does not."""
        return (time.time() - self._wall_since) - (time.monotonic() - self._since) > _SLEEP_NOTICED_S

    def _set(self, market_time: int) -> None:
        self._time, self._since, self._wall_since = market_time, time.monotonic(), time.time()
