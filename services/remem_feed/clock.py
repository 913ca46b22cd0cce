"""Market time: the exchange's clock, carried on through silence."""

import time

_SLEEP_NOTICED_S = 5.0


class MarketClock:
    def __init__(self, speed: float = 1.0) -> None:
        """`speed` is a simulator's market seconds per second."""
        self.speed = speed
        self.set(0)

    def set(self, market_time: int) -> None:
        self._time, self._since, self._wall_since = market_time, time.monotonic(), time.time()

    def hear(self, market_time: int) -> None:
        """A message's stamp can only move the clock on, since the message may have waited in a buffer."""
        if market_time > self.now():
            self.set(market_time)

    def now(self) -> int:
        """By the monotonic clock, so that a wrong wall clock cannot push market time into the future."""
        return self._time + int((time.monotonic() - self._since) * 1000 * self.speed)

    @property
    def slept(self) -> bool:
        """The monotonic clock stands still while a laptop sleeps, and the wall clock does not."""
        return (time.time() - self._wall_since) - (time.monotonic() - self._since) > _SLEEP_NOTICED_S
