"""What a guest may ask of the bot: so many requests, and so much of the event loop that trades."""

import asyncio
import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from remem_gateway.access.callers import Caller


@dataclass(frozen=True)
class RequestRate:
    per_second: int
    burst: int
    open_at_once: int


# An open dashboard makes up to four requests a second, and holds one event stream.
RATES = {
    "portfolio": RequestRate(per_second=5, burst=100, open_at_once=32),
    "read": RequestRate(per_second=40, burst=400, open_at_once=96),
    "stranger": RequestRate(per_second=5, burst=100, open_at_once=32),
}
_SHARE_OF_THE_LOOP = 0.2
_WORK_AT_ONCE_S = 3.0
_LONGEST_WAIT_S = 2.0


class TokenBucket:
    """It may be overdrawn, for what is only known once it is spent."""

    def __init__(self, per_second: float, size: float, clock: Callable[[], float] = time.monotonic) -> None:
        self._per_second, self._size, self._clock = per_second, size, clock
        self._full_at = clock()

    def wait_s(self, amount: float = 0.0) -> float:
        """Until it holds that much."""
        return max(self._full_at - self._clock() - (self._size - amount) / self._per_second, 0.0)

    def spend(self, amount: float) -> None:
        self._full_at = max(self._full_at, self._clock()) + amount / self._per_second


class GuestAllowance:
    def __init__(self, rate: RequestRate, clock: Callable[[], float] = time.monotonic) -> None:
        self._rate, self._open = rate, 0
        self._requests = TokenBucket(rate.per_second, rate.burst, clock)
        self._work = TokenBucket(_SHARE_OF_THE_LOOP, _WORK_AT_ONCE_S, clock)
        self._turn = asyncio.Lock()

    @contextmanager
    def request(self, takes_turns: bool) -> Iterator[None]:
        """Raises 429 unless there is room for one more."""
        rate = self._rate
        if wait_s := self._requests.wait_s(1):
            raise _too_many(f"up to {rate.per_second} requests a second, or {rate.burst} in a burst", wait_s)
        if self._open >= rate.open_at_once:
            raise _too_many(f"up to {rate.open_at_once} requests and event streams at once", 1)
        if takes_turns and (wait_s := self._work.wait_s()) > _LONGEST_WAIT_S:
            raise _too_many(f"up to {_SHARE_OF_THE_LOOP:.0%} of the bot's time for reading", wait_s)
        self._requests.spend(1)
        self._open += 1
        try:
            yield
        finally:
            self._open -= 1

    async def in_turn(self, app: ASGIApp, scope: Scope, receive: Receive, send: Send) -> None:
        """One answer is worked out at a time, so a bar never waits behind a queue of them.

        The turn ends as the answer starts, so that a slow reader holds up nobody. A download pays by chunk.
        """
        has_turn, since = False, 0.0

        def settle() -> None:
            nonlocal has_turn
            self._work.spend(time.thread_time() - since)
            if has_turn:
                has_turn = False
                self._turn.release()

        async def paced(message: Message) -> None:
            nonlocal since
            settle()
            await send(message)
            if message.get("more_body"):
                async with self._turn:
                    await asyncio.sleep(self._work.wait_s())
            since = time.thread_time()

        await self._turn.acquire()
        has_turn = True
        try:
            await asyncio.sleep(self._work.wait_s())
            since = time.thread_time()
            await app(scope, receive, paced)
        finally:
            if has_turn:
                self._turn.release()


class GuestAllowances:
    """One for each token, and one for all strangers together."""

    def __init__(self) -> None:
        self._by_token: dict[str | None, GuestAllowance] = {}

    def of(self, caller: Caller) -> GuestAllowance:
        key = caller.token.id if caller.token else None
        if key not in self._by_token:
            self._by_token[key] = GuestAllowance(RATES[caller.scope])
        return self._by_token[key]


def _too_many(limit: str, wait_s: float) -> HTTPException:
    seconds = math.ceil(wait_s)
    message = f"Too many requests: this token is allowed {limit}. Try again in {seconds} s."
    return HTTPException(429, message, {"Retry-After": str(seconds)})
