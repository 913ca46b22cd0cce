"""A portfolio's closed round trips."""

from typing import Annotated

from fastapi import APIRouter, Depends, Query

from remem.contracts.common import Page
from remem.contracts.executor import MAIN, PortfolioRoundTrip, TradeFilter
from remem.times import HOUR
from remem_gateway.routes.downloads import CsvFile, Fetch, csv_file
from remem_gateway.routes.parameters import Cursor, Limit, Owners, Period, PortfolioName, Symbol
from remem_gateway.views import public

router = APIRouter(tags=["Trading"])


class TimedRoundTrip(PortfolioRoundTrip):
    """A position from flat to flat. Returns are fractions."""

    duration_hours: float


async def _matching(
    peers: Owners,
    period: Period,
    portfolio: PortfolioName = MAIN,
    symbol: Symbol = None,
    reason: Annotated[str | None, Query(max_length=40, description="The exit's, such as stop")] = None,
) -> Fetch[TimedRoundTrip]:
    where = TradeFilter(
        portfolio=portfolio, symbol=symbol, reason=reason or None, start=period.start, end=period.end
    )

    async def fetch(limit: int, cursor: int | None) -> Page[TimedRoundTrip]:
        page = await peers.executor.round_trips(where, limit, cursor)
        return Page(items=[*map(_timed, page.items)], next_cursor=page.next_cursor)

    return fetch


def _timed(trip: PortfolioRoundTrip) -> TimedRoundTrip:
    return TimedRoundTrip(**dict(trip), duration_hours=round((trip.closed - trip.opened) / HOUR, 6))


Matching = Annotated[Fetch[TimedRoundTrip], Depends(_matching)]


@router.get("/round-trips", response_model=public(Page[TimedRoundTrip]))
async def round_trips(fetch: Matching, limit: Limit = 100, cursor: Cursor = None) -> Page[TimedRoundTrip]:
    """Positions from flat to flat, the last to close first. `start` and `end` go by the closing."""
    return await fetch(limit, cursor)


@router.get("/round-trips.csv", response_class=CsvFile)
async def export_round_trips(fetch: Matching) -> CsvFile:
    """Every matching round trip."""
    return await csv_file("round-trips.csv", TimedRoundTrip, fetch)
