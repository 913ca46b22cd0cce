"""Reads the feed's rounds in steps that are too short to hold up a bar."""

import asyncio
from collections.abc import AsyncIterator

from remem.contracts.feed import FeedApi
from remem.contracts.trial import PanelRound

_AT_ONCE = 20


async def round_pages(feed: FeedApi, start: int, end: int) -> AsyncIterator[list[PanelRound]]:
    """Of those that begin at or after `start` and before `end`."""
    while page := await feed.rounds(start, end, _AT_ONCE):
        yield page
        start = page[-1].time + 1
        await asyncio.sleep(0)
