"""The market's candles and funding, and its price around remembered moments."""

from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import Field

from remem.contracts.common import Page
from remem.contracts.memory import Pace
from remem_gateway.candle_pages import Candle, newest_candles
from remem_gateway.explanations.paths import Paths, paths_around
from remem_gateway.funding_pages import FundingRate, newest_funding
from remem_gateway.routes.parameters import Cursor, Limit, Moment, Owners, Period, Symbol, moment
from remem_gateway.views import public

router = APIRouter(tags=["Market"])

Interval = Annotated[str | None, Query(max_length=8, description="Merge the bars, as in 15m or 4h")]
Episodes = Annotated[
    list[Annotated[int, Field(ge=0, lt=2**63)]] | None,
    Query(max_length=600, description="An episode's id. Repeatable"),
]


@router.get("/candles", response_model=public(Page[Candle]))
async def candles(
    peers: Owners,
    period: Period,
    symbol: Symbol = None,
    interval: Interval = None,
    limit: Limit = 100,
    cursor: Cursor = None,
) -> Page[Candle]:
    """Closed candles of one symbol or coin of the panel, by default the first that is traded."""
    end = _earlier(period.end, cursor)
    return await newest_candles(peers.feed, symbol, interval, limit, period.start or 0, end)


@router.get("/funding", response_model=public(Page[FundingRate]))
async def funding(
    peers: Owners, period: Period, symbol: Symbol = None, limit: Limit = 100, cursor: Cursor = None
) -> Page[FundingRate]:
    """The settlements of one perpetual, by default the first that is traded. On spot there are none."""
    return await newest_funding(peers.feed, symbol, limit, period.start or 0, _earlier(period.end, cursor))


def _earlier(*times: int | None) -> int | None:
    return min((time for time in times if time is not None), default=None)


@router.get("/paths", response_model=public(Paths))
async def paths(
    peers: Owners, symbol: Symbol = None, at: Moment = None, timescale: Pace = "fast", memory: Episodes = None
) -> Paths:
    """A symbol's price before and after a moment (default: now), and the same around each episode's own."""
    episodes = await peers.memory.lookup(memory) if memory else []
    return await paths_around(peers.feed, symbol, moment(at), timescale, episodes)
