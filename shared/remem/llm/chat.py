"""Sends one forum's requests to a provider, within its share of the budget."""

import time
from functools import partial
from typing import Protocol

from remem.contracts.reasoning import Usage
from remem.llm.budget import Allowance, Silence
from remem.llm.client import RateLimitedClient
from remem.llm.provider import Provider, Reply, Request, estimate_tokens


class Chat(Protocol):
    def can_afford(self, turns: int) -> bool: ...

    async def ask(self, request: Request, attempt: int, spent: list[Usage]) -> Reply:
        """Raises `Unavailable`."""

    def count_unusable_reply(self) -> None: ...


class GuardedChat:
    def __init__(self, provider: Provider, allowance: Allowance, models: set[str]) -> None:
        self.allowance = allowance
        self._provider, self._settings = provider, allowance.budget.settings
        self._clients = {
            model: RateLimitedClient(model, allowance, self._settings) for model in sorted(models)
        }
        self._asked_at: float | None = None

    @property
    def failure(self) -> str:
        """Why one of its models failed when it was last asked."""
        return next((client.failure for client in self._clients.values() if client.failure), "")

    @property
    def waiting_s(self) -> float:
        """How long the current request has waited for its reply. 0 if there is none."""
        return 0.0 if self._asked_at is None else time.monotonic() - self._asked_at

    def obstacle(self, turns: int) -> Silence | None:
        """Why `turns` calls cannot be made now. An outage counts only if every model has one."""
        outages = [outage for client in self._clients.values() if (outage := client.outage())]
        shortfall = self.allowance.shortfall(turns, self.allowance.budget.dearest_call_usd(self._clients))
        if len(outages) < len(self._clients):
            return shortfall
        outage = min(outages, key=lambda each: each.until or 0)
        return outage._replace(until=shortfall.until) if shortfall else outage

    def can_afford(self, turns: int) -> bool:
        return not self.obstacle(turns)

    async def ask(self, request: Request, attempt: int, spent: list[Usage]) -> Reply:
        most = estimate_tokens(request.system, request.prompt), self._settings.max_output_tokens
        self._asked_at = time.monotonic()
        try:
            return await self._clients[request.model].call(partial(self._provider.chat, request), most, spent)
        finally:
            self._asked_at = None

    def count_unusable_reply(self) -> None:
        self.allowance.budget.count_unusable_reply()
