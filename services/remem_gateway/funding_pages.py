"""A perpetual's funding rates, newest first, from a feed that reads forwards."""

from starlette.exceptions import HTTPException

from remem.contracts.common import Message, Page
from remem.contracts.feed import FeedApi, MarketInfo
from remem.money import Money, to_decimal
from remem.runtime.paging import page_of
from remem.times import DAY, NEVER


class FundingRate(Message):
    """One settlement."""

    symbol: str
    time: int
    rate: float
    """The fraction of a position's value that longs paid shorts. Below zero, shorts paid longs."""
    mark: Money | None
    """The mark price, if the exchange gave it."""


async def newest_funding(
    feed: FeedApi, symbol: str | None, limit: int, start: int = 0, end: int | None = None
) -> Page[FundingRate]:
    market = await feed.market()
    symbol = symbol or next(iter(market.symbols), "")
    if symbol not in market.known:
        raise HTTPException(404, f"There is no symbol {symbol}. The feed has {', '.join(market.known)}.")
    rows = await feed.funding(symbol, start, min(NEVER if end is None else end, market.watermark + 1))
    rates = [
        FundingRate(symbol=symbol, time=time, rate=rate, mark=to_decimal(mark) if mark else None)
        for time, rate, mark in reversed(rows[-limit - 1 :])
    ]
    return page_of(rates, limit, lambda each: each.time)


async def last_rates(feed: FeedApi, market: MarketInfo) -> dict[str, float]:
    """Of the traded symbols that have had a settlement within a day."""
    now = market.watermark
    recent = {symbol: await feed.funding(symbol, now - DAY, now + 1) for symbol in market.symbols}
    return {symbol: rows[-1][1] for symbol, rows in recent.items() if rows}
