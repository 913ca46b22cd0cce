"""Pages of candles, newest first and at any coarser interval, from a feed that reads forwards."""

import numpy as np

from remem.contracts.common import Message, Page
from remem.contracts.feed import FeedApi, fetch_candles
from remem.market.candles import Candles, period_start
from remem.money import Money, to_decimal

_BARS_A_PAGE = 50_000
"""The most stored bars that one page may be made of. It bounds the time that the feed is kept busy."""


class Candle(Message):
    symbol: str
    open_time: int
    open: Money
    high: Money
    low: Money
    close: Money
    volume: Money


async def candle_page(
    feed: FeedApi, symbol: str, stored: int, width: int, start: int, end: int, limit: int
) -> Page[Candle]:
    """`stored` is the feed's interval and `width` the one asked for. Holes make a page shorter."""
    span = width * max(1, min(limit, _BARS_A_PAGE * stored // width))
    oldest = await feed.candles(symbol, start, end, 1)
    while oldest:
        first = max(start, int(period_start(np.array(end - 1), width)) + width - span)
        if candles := await fetch_candles(feed, symbol, stored, first, end):
            items = _items(candles.resampled(width))
            return Page(items=items, next_cursor=first if first > oldest[0][0] else None)
        end = await _end_of_data(feed, symbol, oldest[0][0], first)
    return Page(items=[])


async def _end_of_data(feed: FeedApi, symbol: str, known: int, end: int) -> int:
    """Just past the last candle that opens before `end`, by halving. One opens at `known`."""
    while end - known > 1:
        middle = (known + end) // 2
        if rows := await feed.candles(symbol, middle, end, 1):
            known = rows[0][0]
        else:
            end = middle
    return end


def _items(candles: Candles) -> list[Candle]:
    names = ("open", "high", "low", "close", "volume")
    return [
        Candle(symbol=candles.symbol, open_time=time, **dict(zip(names, map(to_decimal, rest), strict=True)))
        for time, *rest in reversed(candles.rows())
    ]
