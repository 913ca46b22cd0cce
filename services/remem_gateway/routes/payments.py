"""The cash that came to a portfolio or left it without a fill."""

from functools import partial
from typing import Annotated

from fastapi import APIRouter, Depends

from remem.contracts.common import Page
from remem.contracts.executor import MAIN, Payment, TradeFilter
from remem_gateway.routes.downloads import CsvFile, csv_file
from remem_gateway.routes.parameters import Cursor, Limit, Owners, Period, PortfolioName, Symbol
from remem_gateway.views import public

router = APIRouter(tags=["Trading"])


async def _filter(period: Period, portfolio: PortfolioName = MAIN, symbol: Symbol = None) -> TradeFilter:
    return TradeFilter(portfolio=portfolio, symbol=symbol, start=period.start, end=period.end)


Where = Annotated[TradeFilter, Depends(_filter)]


@router.get("/payments", response_model=public(Page[Payment]))
async def payments(peers: Owners, where: Where, limit: Limit = 100, cursor: Cursor = None) -> Page[Payment]:
    """Funding at each settlement, and what the insurance fund covered. On spot there are none."""
    return await peers.executor.payments(where, limit, cursor)


@router.get("/payments.csv", response_class=CsvFile)
async def export_payments(peers: Owners, where: Where) -> CsvFile:
    """Every matching payment."""
    return await csv_file("payments.csv", Payment, partial(peers.executor.payments, where))
