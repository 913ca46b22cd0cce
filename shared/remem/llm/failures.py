"""The ways in which a provider fails, each with the provider's own reason and the way out."""

import re
from dataclasses import dataclass
from typing import Literal

from remem.runtime.http import cannot_reach
from remem.runtime.retries import RequestFailed
from remem.settings.feed import is_loopback
from remem.settings.reasoning import LlmSettings
from remem.text import one_line

FailureKind = Literal["passing", "day_quota", "lasting", "form"]
"""After a `form` failure the provider has learnt another way to ask."""

_LONGEST_REASON = 240
_KEY_LIKE = re.compile(r"\b(sk-|AIza)[\w*.-]{8,}")
_SPEND_LIMIT = re.compile(r"spend(ing)?.(limit|cap)|usage_limit_exceeded|billing.hard.limit", re.I)
_NO_CREDIT = re.compile(r"insufficient.(quota|balance|credits)|credit.balance|credits are depleted", re.I)
_DAILY_LIMIT = re.compile(r"per.?day", re.I)
_TOO_LONG = re.compile(r"context.(length|size|window)|too many tokens|prompt is too long", re.I)
_NO_ROUTE = re.compile(r"no endpoints (found|available) (that|matching)|no allowed providers", re.I)
_UNKNOWN_MODEL = re.compile(
    r"model.*(not (be )?found|not exist|decommissioned)|(no such|unknown|valid) model|model_not_found", re.I
)
_RETIRED = re.compile(r"no endpoints|no longer|deprecated|retired|discontinued|shut.?down|end.of.life", re.I)


class ProviderError(RequestFailed):
    def __init__(self, kind: FailureKind, text: str, retry_after_s: float = 0.0) -> None:
        super().__init__(text, will_pass=kind == "passing", retry_after_s=retry_after_s)
        self.kind = kind
        self.cost_usd: float | None = None
        """Where the provider reports a cost all the same."""


class NoSuchModel(ProviderError):
    def __init__(self, particulars: str, table: str) -> None:
        super().__init__("lasting", f"it has no such model {particulars}; check {table}.model")


@dataclass(frozen=True)
class Failures:
    """Builds the error messages for one server."""

    settings: LlmSettings
    table: str
    """Where its settings are, such as "llm" or "llms.local"."""

    def refusal(self, status: int, reason: str, url: str, retry_after_s: float = 0.0) -> ProviderError:
        table, said = self.table, self.quoted(status, reason)
        if _SPEND_LIMIT.search(reason):
            advice = "raise that limit with the provider"
            return ProviderError("lasting", f"the account has no credit within its limit {said}; {advice}")
        if status == 402 or _NO_CREDIT.search(reason):
            return ProviderError("lasting", f"the account has no credit {said}; add some with the provider")
        if status == 429 and _DAILY_LIMIT.search(reason):
            return ProviderError("day_quota", f"its quota for the day is spent {said}")
        if status == 429:
            return ProviderError("passing", f"its quota for the minute is spent {said}", retry_after_s)
        if status >= 500 or status == 408:
            return ProviderError("passing", f"it fails {said}", retry_after_s)
        if _NO_ROUTE.search(reason):
            advice = f"check the account's settings with the provider, or choose another {table}.model"
            return ProviderError("lasting", f"it serves this model, but not this request {said}; {advice}")
        if _UNKNOWN_MODEL.search(reason) or (status in (404, 410) and _RETIRED.search(reason)):
            return NoSuchModel(said, table)
        if status in (404, 405) or status < 400:
            return ProviderError("lasting", f"{url} is not served {said}; {self._about_the_url()}")
        if _TOO_LONG.search(reason):
            advice = f"give the server a longer context, or lower {table}.max_prompt_tokens"
            return ProviderError("lasting", f"the prompt is too long for it {said}; {advice}")
        if status == 401 or "api key" in reason.lower():
            embeds_by_gemini = table == "embedding" and self.settings.provider == "gemini"
            key = "llm.api_key" if embeds_by_gemini else f"{table}.api_key"
            return ProviderError("lasting", f"it refuses the key {said}; check {key}")
        return ProviderError("lasting", f"it refuses the request {said}")

    def unreachable(self, url: str, error: BaseException) -> ProviderError:
        text = cannot_reach("it", url, error).replace("Cannot reach it", "it cannot be reached").rstrip(".")
        if is_loopback(url):
            text += "; start the server, and under compose write host.docker.internal for localhost"
        return ProviderError("passing", text)

    def timed_out(self) -> ProviderError:
        return ProviderError("passing", f"it did not answer within {self.table}.timeout_s")

    def garbled(self, url: str) -> ProviderError:
        return ProviderError("passing", f"{url} does not answer as this API does; {self._about_the_url()}")

    def quoted(self, status: int, reason: str) -> str:
        """The status and the server's message, shortened and with any API key hidden."""
        if key := self.settings.api_key:
            reason = reason.replace(key.get_secret_value(), "***")
        words = one_line(_KEY_LIKE.sub("***", reason), _LONGEST_REASON)
        return f'(HTTP {status}: "{words}")' if words and not words.startswith("<") else f"(HTTP {status})"

    def _about_the_url(self) -> str:
        if self.settings.provider == "gemini":
            return f"check {self.table}.model, and leave the version out of any base_url"
        return f"check {self.table}.base_url, which usually ends in /v1"
