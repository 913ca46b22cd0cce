"""The hard daily budget, in calls and dollars. It follows the wall clock and survives restarts."""

import time
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Literal
from zoneinfo import ZoneInfo

from pydantic import BaseModel

from remem.contracts.reasoning import Spending, Usage
from remem.errors import Unavailable
from remem.runtime.database import Database
from remem.settings.reasoning import LlmSettings

Purpose = Literal["debates", "embeddings"]

_DAY_S = 86_400
_PORTIONS: dict[Purpose, float] = {"debates": 0.8, "embeddings": 0.2}
_BURST_S = 7_200
"""Spending may run this far ahead of an even pace."""


class _Account(BaseModel):
    day: str = ""
    today: Usage = Usage()
    total: Usage = Usage()
    paid_until: dict[Purpose, float] = {}
    """When an even pace catches up with what was spent."""
    closed: dict[Purpose, str] = {}
    """Why the provider takes no more requests today."""


class Budget:
    def __init__(
        self, settings: LlmSettings, database: Database, clock: Callable[[], float] = time.time
    ) -> None:
        self._settings, self._database, self._clock = settings, database, clock
        self._zone = ZoneInfo("America/Los_Angeles") if settings.provider == "gemini" else UTC
        self._stored = _Account.model_validate(database.get("budget", {}))

    @property
    def _account(self) -> _Account:
        """The day turns when the provider's quota does, and a clock set back does not turn it."""
        day = datetime.fromtimestamp(self._clock(), self._zone).date().isoformat()
        if day > self._stored.day:
            self._stored = self._stored.model_copy(update={"day": day, "today": Usage(), "closed": {}})
        return self._stored

    def spending(self) -> Spending:
        account, limits = self._account, self._settings
        return Spending(
            today=account.today,
            total=account.total,
            daily_calls=limits.call_limit,
            daily_usd=limits.daily_usd,
        )

    def obstacle(self, purpose: Purpose, calls: int = 1, usd: float = 0.0) -> str:
        """Why that much cannot be spent today, or nothing."""
        today, limits = self._account.today, self._settings
        if today.calls + calls > limits.call_limit:
            return f"today's budget of {limits.call_limit} calls is spent (llm.daily_calls)"
        if today.cost_usd + usd > limits.daily_usd:
            return f"today's budget of ${limits.daily_usd:g} is spent (llm.daily_usd)"
        return self._account.closed.get(purpose, "")

    def on_pace(self, purpose: Purpose) -> bool:
        return self._account.paid_until.get(purpose, 0) <= self._clock() + _BURST_S

    def reserve(self, purpose: Purpose, worst_usd: float) -> None:
        """Charge a request before it is sent, so that neither a crash nor a timeout can overspend."""
        if why := self.obstacle(purpose, usd=worst_usd):
            raise Unavailable(why)
        self._charge(Usage(calls=1, cost_usd=worst_usd))

    def settle(self, purpose: Purpose, worst_usd: float, actual: Usage) -> None:
        limits, paid_until = self._settings, self._account.paid_until
        share = max(1 / limits.call_limit, actual.cost_usd / limits.daily_usd if limits.daily_usd else 0)
        paid_until[purpose] = (
            max(paid_until.get(purpose, 0), self._clock()) + share * _DAY_S / _PORTIONS[purpose]
        )
        self._charge(actual.model_copy(update={"calls": 0, "cost_usd": actual.cost_usd - worst_usd}))

    def close_for_today(self, purpose: Purpose, why: str) -> None:
        self._account.closed[purpose] = why
        self._charge(Usage())

    def _charge(self, usage: Usage) -> None:
        account = self._account
        account.today, account.total = account.today + usage, account.total + usage
        if account.today.cost_usd < 0:  # a refund of yesterday's reservation
            account.today = account.today.model_copy(update={"cost_usd": 0.0})
        self._database.put("budget", account.model_dump())
