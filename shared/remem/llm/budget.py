"""A model's hard daily budget, in calls and dollars. It follows the wall clock and survives restarts."""

import hashlib
import math
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from typing import NamedTuple
from zoneinfo import ZoneInfo

from pydantic import BaseModel

from remem.contracts.reasoning import Usage
from remem.contracts.trial import DEADLINE_MS
from remem.errors import Unavailable
from remem.runtime.database import Database
from remem.settings.reasoning import DEFAULT_LLM, LlmSettings
from remem.times import DAY

EMBEDDINGS = "(embeddings)"
TRIAL = "(trial)"
"""The spenders that are no portfolios. No portfolio can have such a name."""

_HEAD_START_S = 3_600
"""Spending may run this far ahead of an even pace."""
_ASKED_WITHIN_S = DEADLINE_MS / 1000
"""Debates leave a round's calls alone until this long after it began."""


class Silence(NamedTuple):
    """Why a model cannot be asked now."""

    why: str
    until: float | None = None
    """Wall time, in seconds. None: not before a setting changes."""
    routine: bool = False
    """True where nothing is wrong."""


class SetAside(NamedTuple):
    """The calls that are kept for each round of the forecast trial."""

    calls: int
    round_s: float

    @property
    def rounds_a_day(self) -> int:
        return math.ceil(DAY / 1000 / self.round_s)


class _Account(BaseModel):
    day: str = ""
    zone: str = ""
    """Where that day is reckoned."""
    today: Usage = Usage()
    total: Usage = Usage()
    today_by_spender: dict[str, Usage] = {}
    total_by_spender: dict[str, Usage] = {}
    closed: dict[str, str] = {}
    """By key, server and model: why the provider takes no more requests today."""
    dearest_usd: dict[str, float] = {}
    """By server and model: the highest cost that was reported for a request today."""


def table_of(name: str) -> str:
    """Where the settings of a named model are."""
    return "llm" if name == DEFAULT_LLM else f"llms.{name}"


class Budget:
    """The spending and limits of one model: [llm], or an [llms.NAME] table."""

    def __init__(
        self,
        settings: LlmSettings,
        database: Database,
        name: str = DEFAULT_LLM,
        clock: Callable[[], float] = time.time,
    ) -> None:
        self.settings, self.table, self.clock = settings, table_of(name), clock
        """An entered model's settings may be replaced, and its account goes on."""
        self._database, self._key = database, "budget" if name == DEFAULT_LLM else f"budget:{name}"
        self.failure_watchers: list[Callable[[], None]] = []
        """Each is called for every request that fails, and every reply that cannot be used."""
        self.unusable_replies = 0
        """Since this process started."""
        self.set_aside: SetAside | None = None
        self._stored = _Account.model_validate({"zone": self._zone} | database.get(self._key, {}))

    @property
    def _zone(self) -> str:
        return "America/Los_Angeles" if self.settings.provider == "gemini" else "UTC"

    @property
    def account(self) -> _Account:
        """The day turns when the provider's quota does. No clock set back turns it, nor a new provider."""
        if self._date_in(self._stored.zone) > self._stored.day:
            kept, day = self._stored, self._date_in(self._zone)
            self._stored = _Account(
                day=day, zone=self._zone, total=kept.total, total_by_spender=kept.total_by_spender
            )
        return self._stored

    @property
    def day(self) -> tuple[float, float]:
        """When the account's day starts and ends."""
        account = self.account
        start = datetime.combine(date.fromisoformat(account.day), datetime.min.time(), ZoneInfo(account.zone))
        return start.timestamp(), (start + timedelta(days=1)).timestamp()

    @property
    def calls_left(self) -> int:
        return max(self.settings.call_limit - self.account.today.calls, 0)

    @property
    def usd_left(self) -> float:
        return _left(self.settings.daily_usd, self.account.today)

    def share(self, portfolio: str, among: int = 1) -> "Allowance":
        return Allowance(self, portfolio, self.settings.call_limit, self.settings.daily_usd / among, among)

    def for_the_trial(self) -> "Allowance":
        """Beyond what is set aside it takes only what the debates have left, and never over half."""
        return Allowance(self, TRIAL, self.settings.call_limit // 2, self.settings.daily_usd / 2)

    def kept_after(self, wall_s: float) -> Usage:
        """What is set aside for today's rounds that begin after that time."""
        if not (kept := self.set_aside):
            return Usage()
        last, trial = math.ceil(self.day[1] / kept.round_s) - 1, self.for_the_trial()
        rounds = math.ceil(min(max(last - wall_s / kept.round_s, 0), kept.rounds_a_day))
        usd = min(kept.calls * self.dearest_call_usd([self.settings.model]), trial.usd / kept.rounds_a_day)
        return Usage(calls=min(rounds * kept.calls, trial.calls), cost_usd=rounds * usd)

    def for_embeddings(self, calls: int) -> "Allowance":
        """Providers keep a quota for each model, so embeddings share only the dollars."""
        return Allowance(self, EMBEDDINGS, calls, self.settings.daily_usd)

    def charge(self, spender: str, usage: Usage) -> None:
        account = self.account
        counted = usage.model_copy(update={"calls": 0}) if spender == EMBEDDINGS else usage
        account.today, account.total = _plus(account.today, counted), _plus(account.total, counted)
        for by_spender in (account.today_by_spender, account.total_by_spender):
            by_spender[spender] = _plus(by_spender.get(spender, Usage()), usage)
        self._database.put(self._key, account.model_dump())

    def count_failure(self) -> None:
        for watcher in self.failure_watchers:
            watcher()

    def count_unusable_reply(self) -> None:
        self.unusable_replies += 1
        self.count_failure()

    def note_reported_cost(self, server: LlmSettings, model: str, usd: float) -> None:
        """It is stored with the charge that follows."""
        dearest, served = self.account.dearest_usd, _served(server, model)
        dearest[served] = max(dearest.get(served, 0.0), round(usd, 9))

    def worst_usd(self, server: LlmSettings, model: str, most_tokens: tuple[int, int]) -> float:
        """What a request may cost: by the prices, or as much as the server has reported for one today."""
        return max(server.cost_usd(*most_tokens), self.account.dearest_usd.get(_served(server, model), 0.0))

    def dearest_call_usd(self, models: Iterable[str]) -> float:
        most = self.settings.max_prompt_tokens, self.settings.max_output_tokens
        return max(self.worst_usd(self.settings, model, most) for model in models)

    def why_closed(self, server: LlmSettings, model: str) -> str:
        return self.account.closed.get(_quota(server, model), "")

    def close_for_today(self, server: LlmSettings, model: str, why: str) -> None:
        self.account.closed[_quota(server, model)] = why
        self._database.put(self._key, self.account.model_dump())

    def _date_in(self, zone: str) -> str:
        return datetime.fromtimestamp(self.clock(), ZoneInfo(zone)).date().isoformat()


@dataclass
class Allowance:
    """One spender's part of a budget, each day."""

    budget: Budget
    spender: str
    shared_calls: int
    usd: float
    among: int = 1
    """How many spenders split `shared_calls`."""

    def split_among(self, spenders: int) -> None:
        """For a share, as portfolios come and go."""
        self.usd, self.among = self.budget.settings.daily_usd / spenders, spenders

    @property
    def calls(self) -> int:
        kept = self.budget.kept_after(-math.inf).calls if self._is_a_debate else 0
        return (self.shared_calls - kept) // self.among

    @property
    def today(self) -> Usage:
        return self.budget.account.today_by_spender.get(self.spender, Usage())

    @property
    def total(self) -> Usage:
        return self.budget.account.total_by_spender.get(self.spender, Usage())

    @property
    def calls_left(self) -> int:
        own = max(self.calls - self.today.calls, 0)
        if self.spender == EMBEDDINGS:
            return own
        if self.spender == TRIAL:  # its retries must not cost it a later round
            later = self.budget.kept_after(self.budget.clock())
            return max(min(own, self.budget.calls_left) - later.calls, 0)
        return min(own, max(self.budget.calls_left - self._kept_from_it.calls, 0))

    @property
    def usd_left(self) -> float:
        return min(_left(self.usd, self.today), _left(self.budget.usd_left, self._kept_from_it))

    @property
    def _is_a_debate(self) -> bool:
        return self.spender not in (EMBEDDINGS, TRIAL)

    @property
    def _kept_from_it(self) -> Usage:
        return self.budget.kept_after(self.budget.clock() - _ASKED_WITHIN_S) if self._is_a_debate else Usage()

    def shortfall(self, calls: int, usd: float) -> Silence | None:
        """Why that much cannot be spent today."""
        table, tomorrow = self.budget.table, self.budget.day[1]
        calls_key = "embedding.daily_calls" if self.spender == EMBEDDINGS else f"{table}.daily_calls"
        if self._is_a_debate and (kept := self.budget.kept_after(-math.inf).calls):
            calls_key += f", of which the forecast trial keeps {kept}"
        if calls > self.calls:
            return Silence(f"it needs {calls} calls, and has only {self.calls} a day; raise {calls_key}")
        if usd > self.usd:
            why = f"one request may cost ${usd:.3f}, and it has only ${self.usd:.3g} a day"
            return Silence(f"{why}; raise {table}.daily_usd")
        if calls > self.calls_left:
            return Silence(f"today's budget of {self.calls} calls is spent ({calls_key})", tomorrow, True)
        if usd > self.usd_left:
            return Silence(f"today's budget of ${self.usd:g} is spent ({table}.daily_usd)", tomorrow, True)
        return None

    def pause(self) -> Silence | None:
        """The wait that spreads the allowance over the day. It follows from the limits as they are now."""
        of_calls = self.today.calls / self.calls if self.calls else 0.0
        of_usd = self.today.cost_usd / self.usd if self.usd else 0.0
        start, end = self.budget.day
        due = start + max(of_calls, of_usd) * (end - start) - _HEAD_START_S
        if due <= self.budget.clock():
            return None
        key = "daily_calls" if of_calls >= of_usd else "daily_usd"
        return Silence(f"its budget is being spread over the day ({self.budget.table}.{key})", due, True)

    def reserve(self, worst_usd: float) -> None:
        """Charge a request before it is sent, so that neither a crash nor a timeout can overspend."""
        if shortfall := self.shortfall(1, worst_usd):
            raise Unavailable(shortfall.why)
        self.budget.charge(self.spender, Usage(calls=1, cost_usd=worst_usd))

    def settle(self, worst_usd: float, actual: Usage) -> None:
        correction = actual.model_copy(update={"calls": 0, "cost_usd": actual.cost_usd - worst_usd})
        self.budget.charge(self.spender, correction)


def _served(server: LlmSettings, model: str) -> str:
    return f"{model} at {server.base_url or server.provider}"


def _quota(server: LlmSettings, model: str) -> str:
    """It holds enough of the key's hash to tell one key from the next, and no more."""
    key = server.api_key.get_secret_value() if server.api_key else ""
    return f"{_served(server, model)} for {hashlib.sha256(key.encode()).hexdigest()[:8]}"


def _left(usd: float, spent: Usage) -> float:
    """Rounded as sums of `Usage` are, so that the last request that fits is not lost to a float's error."""
    return max(round(usd - spent.cost_usd, 9), 0.0)


def _plus(spent: Usage, more: Usage) -> Usage:
    """Never below zero, as the refund of yesterday's reservation would leave it."""
    total = spent + more
    return total.model_copy(update={"cost_usd": max(total.cost_usd, 0.0)})
