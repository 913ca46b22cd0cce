"""The way to a provider: every request passes the budget, a deadline, retries and a circuit breaker."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import TypeVar, get_args

import structlog
from prometheus_client import Counter

from remem.contracts.reasoning import Usage
from remem.errors import Unavailable
from remem.llm.budget import EMBEDDINGS, TRIAL, Allowance, Silence
from remem.llm.dialect import Feature
from remem.llm.failures import Failures, ProviderError
from remem.llm.provider import Embedded, Reply
from remem.runtime.retries import ATTEMPTS, retrying
from remem.settings.reasoning import LlmSettings

log = structlog.get_logger()

T = TypeVar("T", Reply, Embedded)

REQUESTS = Counter("remem_llm_requests", "Requests to the provider", ["purpose", "outcome"])
for _purpose in ("debates", "embeddings", "trial"):
    for _outcome in ("ok", "failed"):
        REQUESTS.labels(_purpose, _outcome)

MOST_REQUESTS = ATTEMPTS + len(get_args(Feature))
"""The most that one answer can take: the attempts, and one more for each refused feature."""
_LONGEST_WAIT_S = 90.0
_FIRST_REST_S, _LONGEST_REST_S, _DAY_S = 60.0, 1800.0, 86_400.0


class RateLimitedClient:
    """One for each spender and model, since providers keep a quota for each model."""

    def __init__(self, model: str, allowance: Allowance, settings: LlmSettings) -> None:
        """`settings` are those of the server that is asked, which for embeddings may not be the budget's."""
        self._model, self.allowance = model, allowance
        self._budget, self._settings = allowance.budget, settings
        self._purpose = {EMBEDDINGS: "embeddings", TRIAL: "trial"}.get(allowance.spender, "debates")
        self._rest_s, self._resting_until = _FIRST_REST_S, 0.0
        self.failure = ""
        """Why the last call failed, until one succeeds."""

    def outage(self) -> Silence | None:
        if why := self._budget.why_closed(self._settings, self._model):
            return Silence(why, self._budget.day[1])
        if self._budget.clock() < self._resting_until:
            return Silence(self.failure, self._resting_until)
        return None

    async def call(
        self, request: Callable[[], Awaitable[T]], most_tokens: tuple[int, int], spent: list[Usage]
    ) -> T:
        """Raises `Unavailable`. Each request's usage is added to `spent`, whether or not it succeeds."""
        if outage := self.outage():
            raise Unavailable(outage.why)
        retried = retrying(self._settings.backoff_s, longest_wait_s=_LONGEST_WAIT_S)
        try:
            result: T = await retried(self._in_an_accepted_form, request, most_tokens, spent)
        except ProviderError as error:
            self._rest(error)
            raise
        self.failure, self._rest_s = "", _FIRST_REST_S
        return result

    async def _in_an_accepted_form(
        self, request: Callable[[], Awaitable[T]], most_tokens: tuple[int, int], spent: list[Usage]
    ) -> T:
        """Each refusal of the form takes one of a few features out of the request, so this ends."""
        while True:
            worst_usd = self._budget.worst_usd(self._settings, self._model, most_tokens)
            try:
                return await self._send(request, worst_usd, spent)
            except ProviderError as error:
                log.warning("A request to the provider failed", model=self._model, why=str(error))
                if error.kind != "form":
                    self._budget.count_failure()
                    raise

    async def _send(self, request: Callable[[], Awaitable[T]], worst_usd: float, spent: list[Usage]) -> T:
        self.allowance.reserve(worst_usd)
        # Unless it answers or refuses, the provider may finish the request unheard, and bill it.
        usage, outcome = Usage(calls=1, cost_usd=worst_usd), "failed"
        try:
            async with asyncio.timeout(self._settings.timeout_s):
                result = await request()
            usage, outcome = self._usage(result.input_tokens, result.output_tokens, result.cost_usd), "ok"
            return result
        except TimeoutError:
            raise Failures(self._settings, self._budget.table).timed_out() from None
        except ProviderError as error:
            usage = self._usage(0, 0, error.cost_usd)
            raise
        finally:
            REQUESTS.labels(self._purpose, outcome).inc()
            spent.append(usage)
            self.allowance.settle(worst_usd, usage)

    def _usage(self, input_tokens: int, output_tokens: int, cost_usd: float | None) -> Usage:
        """A reported cost outranks the prices."""
        input_tokens, output_tokens = max(input_tokens, 0), max(output_tokens, 0)
        if cost_usd is None:
            cost_usd = self._settings.cost_usd(input_tokens, output_tokens)
        else:
            self._budget.note_reported_cost(self._settings, self._model, cost_usd)
        return Usage(calls=1, input_tokens=input_tokens, output_tokens=output_tokens, cost_usd=cost_usd)

    def _rest(self, error: ProviderError) -> None:
        self.failure = str(error)
        if error.kind == "day_quota":
            self._budget.close_for_today(self._settings, self._model, self.failure)
            return
        rest_s = _LONGEST_REST_S if error.kind == "lasting" else max(self._rest_s, error.retry_after_s)
        self._resting_until = self._budget.clock() + min(rest_s, _DAY_S)
        self._rest_s = min(2 * self._rest_s, _LONGEST_REST_S)
