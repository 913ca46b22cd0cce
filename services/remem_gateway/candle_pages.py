"""Pages of candles, newest first and at any coarser interval, from a feed that reads forwards."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial

import numpy as np
from starlette.exceptions import HTTPException

from remem.contracts.common import Message, Page
from remem.contracts.feed import CANDLE_PAGE, FeedApi
from remem.errors import UserError
from remem.market.candles import Candles, Row, period_start
from remem.market.panel import PanelScale
from remem.money import Money, to_decimal
from remem.times import WEEK, interval_name, parse_interval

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


_Read = Callable[[int, int, int], Awaitable[list[Row]]]
"""The first so many of a symbol's stored bars that open between two times."""


async def newest_candles(
    feed: FeedApi,
    symbol: str | None,
    interval: str | None,
    limit: int,
    start: int = 0,
    end: int | None = None,
) -> Page[Candle]:
    market = await feed.market()
    symbol = symbol or next(iter(market.symbols), "")
    read, stored, now = partial(feed.candles, symbol), market.interval, market.watermark
    if symbol not in market.known:
        if symbol not in (panel := (await feed.panel()).symbols):
            known = ", ".join(dict.fromkeys([*market.known, *panel]))
            raise HTTPException(404, f"There is no symbol {symbol}. The feed has {known}.")
        read, stored = partial(feed.panel_candles, symbol), PanelScale(market.interval).bar
        now -= stored - 1  # a replay may have stored a bar that has not closed
    width = parse_interval(interval) if interval else stored
    if width % stored or width > max(WEEK, stored):
        raise UserError(f"The interval must be a multiple of {interval_name(stored)}, up to 1w.")
    return await _page(read, symbol, stored, width, start, now if end is None else min(end, now), limit)


async def _page(
    read: _Read, symbol: str, stored: int, width: int, start: int, end: int, limit: int
) -> Page[Candle]:
    """`stored` is the feed's interval and `width` the one asked for. Holes make a page shorter."""
    span = width * max(1, min(limit, _BARS_A_PAGE * stored // width))
    oldest = await read(start, end, 1)
    while oldest:
        first = max(start, int(period_start(np.array(end - 1), width)) + width - span)
        if candles := await _between(read, symbol, stored, first, end):
            items = _items(candles.resampled(width))
            return Page(items=items, next_cursor=first if first > oldest[0][0] else None)
        end = await _end_of_data(read, oldest[0][0], first)
    return Page(items=[])


async def _between(read: _Read, symbol: str, stored: int, start: int, end: int) -> Candles:
    """In steps too short to hold up a bar."""
    step, parts = CANDLE_PAGE * stored, [Candles.from_rows(symbol, stored, [])]
    for first in range(start, end, step):
        parts.append(
            Candles.from_rows(symbol, stored, await read(first, min(first + step, end), CANDLE_PAGE))
        )
        await asyncio.sleep(0)
    return Candles.join(parts)


async def _end_of_data(read: _Read, known: int, end: int) -> int:
    """Just past the last candle that opens before `end`, by halving. One opens at `known`."""
    while end - known > 1:
        middle = (known + end) // 2
        if rows := await read(middle, end, 1):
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
