"""What the routes are given, and the parameters that they share."""

from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, Path, Query, Request, Security
from fastapi.security import HTTPBearer
from pydantic import AfterValidator

from remem.contracts.peers import Peers
from remem.symbols import exchange_spelling
from remem.times import parse_time
from remem_gateway.access.callers import Caller
from remem_gateway.access.rules import Access
from remem_gateway.access.tokens import Tokens
from remem_gateway.entries import EntryDesk
from remem_gateway.health.history import HealthHistory
from remem_gateway.health.monitor import Monitor
from remem_gateway.standings.leaderboard import Leaderboard
from remem_gateway.stream import Broadcast

LARGEST_PAGE = 1_000
_LARGEST_INTEGER = 2**63 - 1


@dataclass(frozen=True)
class Backend:
    peers: Peers
    monitor: Monitor
    history: HealthHistory
    broadcast: Broadcast
    access: Access
    tokens: Tokens
    entries: EntryDesk
    leaderboard: Leaderboard
    cost_bps: float
    """The fee and slippage of one fill."""


async def _backend(request: Request) -> Backend:
    backend: Backend = request.app.state.backend
    return backend


async def _peers(request: Request) -> Peers:
    return (await _backend(request)).peers


async def _caller(request: Request) -> Caller:
    caller: Caller = request.user
    return caller


Who = Annotated[Caller, Depends(_caller)]
Gateway = Annotated[Backend, Depends(_backend)]
Owners = Annotated[Peers, Depends(_peers)]

NEEDS_TOKEN = [Security(HTTPBearer(auto_error=False, scheme_name="token"))]
"""Only tells the OpenAPI document. The guard does the checking, for every route."""


def _as_the_exchange_spells_it(symbol: str | None) -> str | None:
    return exchange_spelling(symbol) if symbol else None


Id = Annotated[int, Path(ge=0, le=_LARGEST_INTEGER)]
NamedInPath = Annotated[str, Path(min_length=1, max_length=40)]
Limit = Annotated[int, Query(ge=1, le=LARGEST_PAGE)]
Cursor = Annotated[
    int | None, Query(ge=-_LARGEST_INTEGER, le=_LARGEST_INTEGER, description="The last page's `next_cursor`")
]
Symbol = Annotated[
    str | None,
    Query(max_length=40, description="Such as BTCUSDT"),
    AfterValidator(_as_the_exchange_spells_it),
]
PortfolioName = Annotated[str, Query(min_length=1, max_length=50, description="As `portfolios` names it")]
Moment = Annotated[
    str | None, Query(max_length=40, description="ISO 8601 (UTC by default), or epoch seconds or ms")
]


def moment(text: str | None) -> int | None:
    return parse_time(text) if text else None


@dataclass(frozen=True)
class _Period:
    start: int | None
    end: int | None


async def _period(start: Moment = None, end: Moment = None) -> _Period:
    return _Period(moment(start), moment(end))


Period = Annotated[_Period, Depends(_period)]
"""From `start`, up to but without `end`."""
