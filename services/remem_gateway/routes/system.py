"""How the bot is doing, and what is happening now."""

from functools import partial
from typing import Annotated, Literal, get_args

from fastapi import APIRouter, Query
from fastapi.responses import StreamingResponse

from remem.contracts.common import Message, Page
from remem.contracts.executor import MAIN
from remem.runtime.paging import page_of
from remem_gateway.access.redaction import seen_by
from remem_gateway.health.history import HealthSample
from remem_gateway.health.monitor import Status
from remem_gateway.routes.parameters import Cursor, Gateway, Limit, Who
from remem_gateway.stream import GUESTS_KINDS, StreamKind
from remem_gateway.views import public

router = APIRouter(tags=["System"])


class Session(Message):
    signed_in: bool
    """Whether this is the owner, who may make changes."""
    scope: Literal["owner", "read", "portfolio", "local"]
    portfolio: str | None
    """For a portfolio's token."""


class EventStream(StreamingResponse):
    media_type = "text/event-stream"


@router.get("/status", response_model=public(Status))
async def status(gateway: Gateway, caller: Who) -> Status:
    """The phase, the market's time, everything that is degraded, and each service's health.

    It answers even while the other services are down."""
    return seen_by(caller, await gateway.monitor.status())


@router.get("/status/history", response_model=public(Page[HealthSample]))
async def status_history(gateway: Gateway, limit: Limit = 720, cursor: Cursor = None) -> Page[HealthSample]:
    """Each service's lag, latency, errors and memory, every five seconds for the last hour of running."""
    samples = [each for each in reversed(gateway.history.samples) if cursor is None or each.time < cursor]
    return page_of(samples, limit, lambda sample: sample.time)


@router.get("/session")
async def session(caller: Who) -> Session:
    """Who this caller is."""
    return Session(signed_in=caller.scope == "owner", scope=caller.scope, portfolio=caller.portfolio)


@router.get("/stream", response_class=EventStream)
async def stream(
    gateway: Gateway,
    caller: Who,
    kind: Annotated[list[StreamKind] | None, Query()] = None,
    portfolio: Annotated[list[str] | None, Query(description="`main` unless named. `*` is all")] = None,
) -> EventStream:
    """Server-sent events, from now on. Repeat `kind` or `portfolio` to choose several."""
    kinds = [each for each in kind or get_args(StreamKind) if each in GUESTS_KINDS or not caller.is_guest]
    is_revoked = partial(gateway.access.is_revoked, caller) if caller.token or caller.session else None
    return EventStream(await gateway.broadcast.listen(kinds, portfolio or [MAIN], is_revoked))
