"""The portfolio, its decisions and fills, and the controls."""

from functools import partial
from typing import Annotated

from fastapi import APIRouter, Depends, Query

from remem.contracts.common import Page
from remem.contracts.executor import (
    Action,
    Command,
    DecisionSummary,
    Event,
    Fill,
    Performance,
    Portfolio,
    TradeFilter,
)
from remem_gateway.problems import found
from remem_gateway.routes.downloads import CsvFile, csv_file
from remem_gateway.routes.parameters import NEEDS_TOKEN, Cursor, Id, Limit, Owners, Period, Symbol
from remem_gateway.story import DecisionStory, tell
from remem_gateway.views import public

router = APIRouter(tags=["Trading"])


async def _filter(period: Period, symbol: Symbol = None, action: Action | None = None) -> TradeFilter:
    return TradeFilter(symbol=symbol, action=action, start=period.start, end=period.end)


Where = Annotated[TradeFilter, Depends(_filter)]


@router.get("/portfolio", response_model=public(Portfolio))
async def portfolio(peers: Owners) -> Portfolio:
    """Cash, positions, costs so far and the trading state."""
    return await peers.executor.portfolio()


@router.get("/performance", response_model=public(Performance))
async def performance(peers: Owners, points: Annotated[int, Query(ge=2, le=2_000)] = 300) -> Performance:
    """The bot (`main`) beside its shadow portfolios, with equity curves of about `points` points."""
    return await peers.executor.performance(points)


@router.get("/decisions", response_model=public(Page[DecisionSummary]))
async def decisions(
    peers: Owners, where: Where, limit: Limit = 100, cursor: Cursor = None
) -> Page[DecisionSummary]:
    """One for each symbol and bar, holds included."""
    return await peers.executor.decisions(where, limit, cursor)


@router.get("/decisions.csv", response_class=CsvFile)
async def export_decisions(peers: Owners, where: Where) -> CsvFile:
    """Every matching decision."""
    return await csv_file("decisions.csv", DecisionSummary, partial(peers.executor.decisions, where))


@router.get("/decisions/{id}", response_model=public(DecisionStory))
async def decision(peers: Owners, id: Id) -> DecisionStory:
    """Why it was made, the memories and the debate behind it, and how it turned out."""
    what = f"decision {id}. Old holds are compacted; trades are kept"
    return await tell(found(await peers.executor.decision(id), what), peers)


@router.get("/fills", response_model=public(Page[Fill]))
async def fills(peers: Owners, where: Where, limit: Limit = 100, cursor: Cursor = None) -> Page[Fill]:
    """The bot's paper trades."""
    return await peers.executor.fills(where, limit, cursor)


@router.get("/fills.csv", response_class=CsvFile)
async def export_fills(peers: Owners, where: Where) -> CsvFile:
    """Every matching fill."""
    return await csv_file("fills.csv", Fill, partial(peers.executor.fills, where))


@router.get("/events", response_model=public(Page[Event]))
async def events(peers: Owners, limit: Limit = 100, cursor: Cursor = None) -> Page[Event]:
    """Halts, commands, new checkpoints, bars left undecided and daily summaries."""
    return await peers.executor.events(limit, cursor)


@router.post("/control/{command}", response_model=public(Portfolio), dependencies=NEEDS_TOKEN)
async def control(peers: Owners, command: Command) -> Portfolio:
    """Pause, resume, flatten (sell everything and pause) or clear a halt. Repeating one is harmless."""
    return await peers.executor.control(command)
