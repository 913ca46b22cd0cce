"""The listed coins' prices and funding since trading began, on a grid that is fine enough for a yardstick."""

import asyncio
from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from remem.contracts.feed import FeedApi, fetch_newer_funding
from remem.market.candles import Bools, Floats, Ints
from remem.market.daily import REDENOMINATION_RATIO
from remem.market.funding import Funding
from remem.market.listing import DELISTED_AFTER_DAYS
from remem.market.timescale import Timescale
from remem.scoring.yardstick import funding_rates
from remem.times import DAY, HOUR, MINUTE

Listings = Sequence[tuple[int, Collection[str]]]

_STEPS = (MINUTE, 5 * MINUTE, 15 * MINUTE, HOUR, 4 * HOUR, DAY)
_MOST_STEPS = 400


def grid_times(marks: Collection[int], end: int, interval: int) -> Ints:
    """Each of the `marks`, the end, and round times between them, with every midnight among them."""
    first = min(marks)
    step = next((each for each in _STEPS if each >= interval and (end - first) / each <= _MOST_STEPS), DAY)
    return np.unique(np.concatenate([[*marks, end], np.arange(first // step * step + step, end, step)]))


class PastPrices(NamedTuple):
    """A row for each time and a column for each symbol."""

    closes: Floats
    """As quoted."""
    values: Floats
    """The same in one denomination: a coin that comes back from a hole as another has not gained."""
    listed: Bools


class PriceHistory:
    """Asks the feed only for the times that it has not asked for yet."""

    def __init__(self) -> None:
        self._known: dict[str, dict[int, tuple[int, float]]] = defaultdict(dict)
        self._funding: dict[str, Funding] = {}

    async def at(
        self, feed: FeedApi, times: Ints, symbols: list[str], listings: Listings, scale: Timescale
    ) -> PastPrices:
        found = np.array([await self._closes(feed, symbol, times.tolist()) for symbol in symbols])
        closed_at, closes = found[:, :, 0].T, _carried_forward(found[:, :, 1].T)
        silence = times[:, None] - closed_at
        members = np.array([[symbol in chosen for symbol in symbols] for _, chosen in listings])
        in_force = (np.searchsorted([time for time, _ in listings], times, "right") - 1).clip(min=0)
        listed = members[in_force] & (closes > 0) & (silence < DELISTED_AFTER_DAYS * DAY)
        growth = np.divide(closes[1:], closes[:-1], out=np.ones(closes[1:].shape), where=closes[:-1] > 0)
        swapped = (silence[:-1] >= scale.longest_gap) & (growth >= REDENOMINATION_RATIO)
        jumps = np.vstack([np.ones(len(symbols)), np.where(swapped, growth, 1.0)])
        return PastPrices(closes, closes / jumps.cumprod(axis=0), listed)

    async def funding_at(self, feed: FeedApi, times: Ints, symbols: list[str]) -> Floats:
        """The rates that were settled since the time before."""
        for symbol in symbols:
            await asyncio.sleep(0)
            known = self._funding.get(symbol, Funding.from_rows(symbol))
            self._funding[symbol] = await fetch_newer_funding(feed, known)
        return funding_rates(times, (self._funding[symbol] for symbol in symbols))

    async def _closes(self, feed: FeedApi, symbol: str, times: list[int]) -> list[tuple[int, float]]:
        await asyncio.sleep(0)
        known = dict(self._known[symbol])
        if missing := [time for time in times if time not in known]:
            known.update(zip(missing, await feed.closes(symbol, missing), strict=True))
        # The newest time's bar may be still on its way.
        self._known[symbol] = {time: known[time] for time in times[:-1]}
        return [known[time] for time in times]


def _carried_forward(closes: Floats) -> Floats:
    rows = np.maximum.accumulate(np.where(closes > 0, np.arange(len(closes))[:, None], 0))
    return np.take_along_axis(closes, rows, axis=0)
