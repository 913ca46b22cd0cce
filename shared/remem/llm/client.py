"""The way to a provider: every request passes the budget, a deadline, retries and a circuit breaker."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from typing import TypeVar

import structlog
from prometheus_client import Counter

from remem.contracts.reasoning import Usage
from remem.errors import Unavailable
from remem.llm.budget import Budget, Purpose
from remem.llm.provider import Embedded, ProviderError, Reply
from remem.settings.reasoning import LlmSettings

log = structlog.get_logger()

T = TypeVar("T", Reply, Embedded)

REQUESTS = Counter("remem_llm_requests", "Requests to the provider", ["purpose", "outcome"])

ATTEMPTS = 3
_LONGEST_WAIT_S = 90.0
_FIRST_REST_S, _LONGEST_REST_S = 60.0, 1800.0


class RateLimitedClient:
    """One for each purpose, since providers keep a quota for each model."""

    def __init__(self, purpose: Purpose, settings: LlmSettings, budget: Budget) -> None:
        self._purpose, self._settings, self._budget = purpose, settings, budget
        self._rest_s, self._resting_until = _FIRST_REST_S, 0.0
        self.failure = ""
        """Why the last call failed, until one succeeds."""
        for outcome in ("ok", "failed"):
            REQUESTS.labels(purpose, outcome)

    def obstacle(self, calls: int = 1, usd: float = 0.0) -> str:
        if time.monotonic() < self._resting_until:
            return self.failure
        return self._budget.obstacle(self._purpose, calls, usd)

    @property
    def on_pace(self) -> bool:
        return self._budget.on_pace(self._purpose)

    async def call(
        self,
        request: Callable[[], Awaitable[T]],
        price: Callable[[int, int], float],
        most_tokens: tuple[int, int],
        spent: list[Usage],
    ) -> T:
        """Raises `Unavailable`. Each request's usage is added to `spent`, whether or not it succeeds."""
        attempt = 0
        while True:
            if why := self.obstacle():
                raise Unavailable(why)
            try:
                result = await self._attempt(request, price, price(*most_tokens), spent)
            except ProviderError as error:
                attempt += 1
                await asyncio.sleep(self._wait_or_give_up(error, attempt))
            else:
                self.failure, self._rest_s = "", _FIRST_REST_S
                return result

    async def _attempt(
        self,
        request: Callable[[], Awaitable[T]],
        price: Callable[[int, int], float],
        worst_usd: float,
        spent: list[Usage],
    ) -> T:
        self._budget.reserve(self._purpose, worst_usd)
        usage, outcome = Usage(calls=1), "failed"
        try:
            async with asyncio.timeout(self._settings.timeout_s):
                result = await request()
            tokens = max(result.input_tokens, 0), max(result.output_tokens, 0)
            usage = Usage(calls=1, input_tokens=tokens[0], output_tokens=tokens[1], cost_usd=price(*tokens))
            outcome = "ok"
            return result
        except TimeoutError:
            usage = Usage(calls=1, cost_usd=worst_usd)  # the provider may have finished it, and will bill it
            raise ProviderError("passing", "it did not answer within llm.timeout_s") from None
        finally:
            REQUESTS.labels(self._purpose, outcome).inc()
            spent.append(usage)
            self._budget.settle(self._purpose, worst_usd, usage)

    def _wait_or_give_up(self, error: ProviderError, attempt: int) -> float:
        log.warning("A request to the provider failed", purpose=self._purpose, why=str(error))
        wait_s = max(self._settings.backoff_s * 2.0 ** (attempt - 1), error.retry_after_s or 0)
        if error.kind in ("passing", "minute_quota") and attempt < ATTEMPTS and wait_s <= _LONGEST_WAIT_S:
            return wait_s
        self.failure = str(error)
        if error.kind == "day_quota":
            self._budget.close_for_today(self._purpose, self.failure)
        else:
            rest_s = _LONGEST_REST_S if error.kind == "lasting" else max(self._rest_s, wait_s)
            self._resting_until = time.monotonic() + min(rest_s, 86_400)
            self._rest_s = min(2 * self._rest_s, _LONGEST_REST_S)
        raise error
