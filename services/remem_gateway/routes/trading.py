"""The portfolios, their decisions, orders and fills, and the controls."""

import asyncio
from functools import partial
from typing import Annotated

from fastapi import APIRouter, Depends, Query, Request
from starlette.exceptions import HTTPException

from remem.contracts.common import Page
from remem.contracts.executor import (
    MAIN,
    Action,
    Command,
    DecisionSummary,
    Event,
    EventKind,
    Fill,
    Obeyed,
    OpenOrder,
    OrderStatus,
    PortfolioStatus,
    Side,
    TradeFilter,
)
from remem.errors import UserError
from remem_gateway.access.redaction import page_seen_by, seen_by
from remem_gateway.explanations.story import DecisionStory, tell
from remem_gateway.routes.downloads import CsvFile, csv_file
from remem_gateway.routes.parameters import (
    NEEDS_TOKEN,
    Cursor,
    Gateway,
    Id,
    Limit,
    Moment,
    Owners,
    Period,
    PortfolioName,
    Symbol,
    Who,
    moment,
)
from remem_gateway.routes.problems import found
from remem_gateway.standings.ranked import RankedPerformance
from remem_gateway.views import public

router = APIRouter(tags=["Trading"])

_NOTICE_A_HANG_UP_S = 0.02


async def _filter(
    period: Period,
    portfolio: PortfolioName = MAIN,
    symbol: Symbol = None,
    action: Action | None = None,
    side: Annotated[Side | None, Query(description="The same as `action`")] = None,
    reason: Annotated[str | None, Query(max_length=40, description="Such as stop_loss")] = None,
    trades_only: Annotated[bool, Query(description="Leave out the holds. Unfilled orders stay")] = False,
) -> TradeFilter:
    if action and side and action != side:
        raise UserError(f"action={action} and side={side} contradict each other. Give one of them.")
    return TradeFilter(
        portfolio=portfolio,
        symbol=symbol,
        action=action or side,
        reason=reason or None,
        trades_only=trades_only,
        start=period.start,
        end=period.end,
    )


Where = Annotated[TradeFilter, Depends(_filter)]


async def _decision_filter(
    where: Where,
    order_status: Annotated[OrderStatus | None, Query(description="`filled` leaves what was traded")] = None,
) -> TradeFilter:
    return where.model_copy(update={"order_status": order_status})


WhichDecisions = Annotated[TradeFilter, Depends(_decision_filter)]


@router.get("/portfolios", response_model=public(Page[PortfolioStatus]))
async def portfolios(peers: Owners, caller: Who) -> Page[PortfolioStatus]:
    """All that are running, `main` first."""
    return page_seen_by(caller, Page(items=await peers.executor.portfolios()))


@router.get("/portfolio", response_model=public(PortfolioStatus))
async def portfolio(peers: Owners, caller: Who, portfolio: PortfolioName = MAIN) -> PortfolioStatus:
    """Cash or margin, positions, open orders, costs so far and the trading state."""
    return seen_by(caller, await peers.executor.portfolio(portfolio))


@router.get("/orders", response_model=public(Page[OpenOrder]))
async def orders(peers: Owners, portfolio: PortfolioName = MAIN, symbol: Symbol = None) -> Page[OpenOrder]:
    """The orders that have not filled yet: entries, stops and take-profits."""
    held = await peers.executor.portfolio(portfolio)
    return Page(items=[order for order in held.orders if symbol in (None, order.symbol)])


@router.get("/performance", response_model=public(RankedPerformance))
async def performance(
    gateway: Gateway,
    points: Annotated[int, Query(ge=2, le=2_000)] = 300,
    since: Moment = None,
    ended: Annotated[bool, Query(description="Add the standings that have ended")] = False,
    curves: Annotated[
        int | None, Query(ge=0, le=1_000, description="Only so many: `main` and the best")
    ] = None,
    portfolio: Annotated[
        str | None, Query(max_length=50, description="Only this one, unranked, with a curve of its own time")
    ] = None,
) -> RankedPerformance:
    """All portfolios side by side, with equity curves of about `points` points.

    Each has its lead over its yardstick: a constant holding of the same coins at its own mean exposure.
    They are ranked on the time that they share: from the newest start, or from the last one by `since`."""
    if portfolio:
        return await gateway.leaderboard.of_one(portfolio, points, with_ended=ended)
    return await gateway.leaderboard.compare(points, moment(since), with_ended=ended, curves=curves)


@router.get("/decisions", response_model=public(Page[DecisionSummary]))
async def decisions(
    peers: Owners, where: WhichDecisions, limit: Limit = 100, cursor: Cursor = None
) -> Page[DecisionSummary]:
    """For `main`, one for each symbol and bar. For another portfolio, one for each order or change.

    A stop or a take-profit adds its own, just before the close. Only a filled order is a trade."""
    return await peers.executor.decisions(where, limit, cursor)


@router.get("/decisions.csv", response_class=CsvFile)
async def export_decisions(peers: Owners, where: WhichDecisions) -> CsvFile:
    """Every matching decision."""
    return await csv_file("decisions.csv", DecisionSummary, partial(peers.executor.decisions, where))


@router.get("/decisions/{id}", response_model=public(DecisionStory))
async def decision(peers: Owners, caller: Who, id: Id) -> DecisionStory:
    """Why it was made, the memories and the debate behind it, and how it turned out."""
    what = f"decision {id}. Old holds are compacted; trades are kept"
    made = await peers.executor.decision(id)
    visible = made if made and caller.may_see(made.portfolio) else None
    return seen_by(caller, await tell(found(visible, what), peers))


@router.get("/fills", response_model=public(Page[Fill]))
async def fills(peers: Owners, where: Where, limit: Limit = 100, cursor: Cursor = None) -> Page[Fill]:
    """A portfolio's paper trades."""
    return await peers.executor.fills(where, limit, cursor)


@router.get("/fills.csv", response_class=CsvFile)
async def export_fills(peers: Owners, where: Where) -> CsvFile:
    """Every matching fill."""
    return await csv_file("fills.csv", Fill, partial(peers.executor.fills, where))


@router.get("/events", response_model=public(Page[Event]))
async def events(
    peers: Owners,
    portfolio: PortfolioName = MAIN,
    kind: Annotated[
        list[EventKind] | None, Query(max_length=20, description="Only these. Repeatable")
    ] = None,
    limit: Limit = 100,
    cursor: Cursor = None,
) -> Page[Event]:
    """Halts, commands, new checkpoints, bars left undecided and daily summaries."""
    return await peers.executor.events(limit, cursor, portfolio, kind)


@router.post("/control/{command}", response_model=public(Obeyed), dependencies=NEEDS_TOKEN)
async def control(
    request: Request, peers: Owners, command: Command, portfolio: PortfolioName = MAIN, symbol: Symbol = None
) -> Obeyed:
    """Pause, resume, flatten (close and pause) or clear a halt. Repeating one is harmless.

    With `symbol`, the first three act on that symbol alone. `close` ends a position that no longer trades.
    A symbol's own pause is lifted only by a resume that names it.
    """
    if await _has_hung_up(request):
        raise HTTPException(408, "The caller gave up waiting, so the command was not carried out.")
    return await peers.executor.control(command, portfolio, symbol)


async def _has_hung_up(request: Request) -> bool:
    """A gateway that was frozen finds the request first, and the closed connection just after it."""
    await asyncio.sleep(_NOTICE_A_HANG_UP_S)
    return await request.is_disconnected()
