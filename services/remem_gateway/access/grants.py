"""Which routes each kind of caller may use. The owner may use all, and nobody else one that is not here."""

from collections.abc import Collection
from dataclasses import dataclass

from starlette.routing import compile_path

from remem_gateway.access.callers import Caller, CallerScope

READS = ("GET", "HEAD")
WEBHOOK = "/api/v1/webhook"


@dataclass(frozen=True)
class Grant:
    scopes: Collection[CallerScope]
    of_one_portfolio: bool = False
    """It takes `portfolio`, which for a portfolio's token is its own."""
    is_limited: bool = True
    """Whether it counts towards a guest's allowance."""
    takes_turns: bool = True
    """Whether it waits for the same guest's other requests."""


_READERS: tuple[CallerScope, ...] = ("local", "read")
_ALL: tuple[CallerScope, ...] = (*_READERS, "portfolio")
_FREE = Grant((*_ALL, "stranger"), is_limited=False)
_SHARED = Grant(_ALL)
_OWN = Grant(_ALL, of_one_portfolio=True)
_RESULTS = Grant(_READERS)
_ANSWER = Grant(["portfolio"], takes_turns=False)
_OWNERS = Grant([])

# The first row that matches holds. `{portfolio}` must be a portfolio's token's own.
_TABLE = {
    "GET /healthz": _FREE,
    "GET /readyz": Grant(_FREE.scopes),
    "GET /login": _FREE,
    "POST /logout": _FREE,
    "GET /static/{file:path}": _FREE,
    "GET /": _RESULTS,
    "GET /api/v1/session": _SHARED,
    "GET /api/v1/status": _SHARED,
    # The market
    "GET /api/v1/market": _SHARED,
    "GET /api/v1/candles": _SHARED,
    "GET /api/v1/funding": _SHARED,
    "GET /api/v1/precedents": Grant(["local", "portfolio"]),
    # The standings
    "GET /api/v1/performance": _SHARED,
    "GET /api/v1/standings.html": _SHARED,
    "GET /api/v1/skill": _SHARED,
    "GET /api/v1/skill/bands": _SHARED,
    "GET /api/v1/skill/head-to-head": _SHARED,
    # What every portfolio and entrant did
    "GET /api/v1/portfolios": _RESULTS,
    "GET /api/v1/forecasts": _RESULTS,
    "GET /api/v1/forecasts/{id:int}": _RESULTS,
    # What one portfolio did
    "GET /api/v1/portfolio": _OWN,
    "GET /api/v1/orders": _OWN,
    "GET /api/v1/decisions": _OWN,
    "GET /api/v1/decisions.csv": _OWN,
    "GET /api/v1/decisions/{id:int}": _SHARED,  # the route finds out whose it is
    "GET /api/v1/fills": _OWN,
    "GET /api/v1/fills.csv": _OWN,
    "GET /api/v1/round-trips": _OWN,
    "GET /api/v1/round-trips.csv": _OWN,
    "GET /api/v1/payments": _OWN,
    "GET /api/v1/payments.csv": _OWN,
    "GET /api/v1/events": _OWN,
    "GET /api/v1/stream": Grant(_ALL, of_one_portfolio=True, takes_turns=False),
    # An agent's answers
    "PUT /api/v1/portfolios/{portfolio}/targets": _ANSWER,
    "PUT /api/v1/portfolios/{portfolio}/forecast": _ANSWER,
    f"POST {WEBHOOK}": Grant(["portfolio"], of_one_portfolio=True, takes_turns=False),
    # Each tool is held to the row of its route. A GET is told that there is no stream.
    "POST /mcp": Grant(["read", "portfolio"]),
    "GET /mcp": _SHARED,
    # The rest
    "GET /api/v1/tokens": _OWNERS,
    "GET /{anything:path}": Grant(["local"]),
}
_ROWS = [(route.split()[0], compile_path(route.split()[1])[0], grant) for route, grant in _TABLE.items()]

_WHAT_IT_MAY = {
    "read": "This token is read-only. It reads standings, decisions and fills, and nothing else.",
    "portfolio": (
        "This token is portfolio {0}'s. It reads the market, precedents, the standings and {0}, "
        "and sets only that portfolio's targets and forecast."
    ),
}


def grant_for(method: str, path: str) -> tuple[Grant, list[str]]:
    """Also the portfolio that the path names, if any."""
    for verb, pattern, grant in _ROWS:
        if verb == ("GET" if method in READS else method) and (match := pattern.match(path)):
            return grant, [match["portfolio"]] if "portfolio" in pattern.groupindex else []
    return _OWNERS, []


def allows(grant: Grant, caller: Caller, portfolios: Collection[str]) -> bool:
    return caller.scope == "owner" or (caller.scope in grant.scopes and all(map(caller.may_see, portfolios)))


def what_it_may_do(caller: Caller) -> str:
    """For the holder of a scoped token that has been refused."""
    return _WHAT_IT_MAY[caller.scope].format(caller.portfolio)
