"""Answers as a guest sees them: in the same shape, without notes, prompts, settings or errors' texts."""

from functools import singledispatch
from typing import Any, TypeVar

from pydantic import BaseModel

from remem.contracts.common import Page
from remem.contracts.executor import PortfolioStatus
from remem.contracts.trial import RoundForecast, TrialStandings
from remem_gateway.access.callers import Caller
from remem_gateway.explanations.story import DecisionStory
from remem_gateway.health.monitor import Status

M = TypeVar("M", bound=BaseModel)

NOT_READY = "A service of the bot is down or not ready. Try again in a moment."
"""In place of the cause, which may name an address or a path."""
_ASK = "The bot's owner can see why."


def seen_by(caller: Caller, message: M) -> M:
    return message.model_copy(update=_hidden(message)) if caller.is_guest else message


def page_seen_by(caller: Caller, page: Page[M]) -> Page[M]:
    return Page(items=[seen_by(caller, item) for item in page.items], next_cursor=page.next_cursor)


@singledispatch
def _hidden(message: BaseModel) -> dict[str, Any]:
    """The fields to replace."""
    raise TypeError(f"no form of {type(message).__name__} for guests")


@_hidden.register
def _(portfolio: PortfolioStatus) -> dict[str, Any]:
    problem = portfolio.problem and f"Its strategy is not answering. {_ASK}"
    return {"params": {}, "forgotten": [], "problem": problem}


@_hidden.register
def _(story: DecisionStory) -> dict[str, Any]:
    return {"debate": None, "memories": [], "slow_memories": []}


@_hidden.register
def _(forecast: RoundForecast) -> dict[str, Any]:
    return {"coins": [coin.model_copy(update={"reason": "", "memory_ids": []}) for coin in forecast.coins]}


@_hidden.register
def _(standings: TrialStandings) -> dict[str, Any]:
    trouble = standings.panel.trouble and _ASK
    return {"panel": standings.panel.model_copy(update={"trouble": trouble})}


@_hidden.register
def _(status: Status) -> dict[str, Any]:
    faulty = [each.service for each in status.services if set(each.degraded) - set(each.expected)]
    silent: dict[str, Any] = {"degraded": [], "expected": [], "notes": [], "memory_bytes": None}
    return {
        "degraded": [f"The {name} service is in trouble. {_ASK}" for name in faulty],
        "notes": [],
        "services": [each.model_copy(update=silent) for each in status.services],
    }
