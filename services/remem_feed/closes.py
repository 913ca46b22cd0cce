"""A symbol's price at many times, without reading every bar between them."""

import numpy as np

from remem.market.candles import Candles
from remem.market.listing import DELISTED_AFTER_DAYS
from remem.times import DAY
from remem_feed.daily.store import DailyStore
from remem_feed.store import CandleStore


def closes_by(bars: CandleStore, days: DailyStore, symbol: str, times: list[int]) -> list[tuple[int, float]]:
    """See `FeedApi.closes`. Fine bars are read only for the days on which no daily bar has the answer."""
    if not times or not bars.interval:
        return [(0, 0.0)] * len(times)
    since = times[0] - (DELISTED_AFTER_DAYS + 1) * DAY
    parts = [Candles.from_rows(symbol, DAY, days.read(symbol, since, times[-1]))]
    unanswered = np.setdiff1d(times, parts[0].known_at)
    for day in np.unique((unanswered - 1) // DAY * DAY).tolist():
        parts.append(bars.read(symbol, day - bars.interval, day + DAY))
    closed_at = np.concatenate([[0], *(part.known_at for part in parts)])
    prices = np.concatenate([[0.0], *(part.close for part in parts)])
    order = closed_at.argsort(kind="stable")
    latest = order[(closed_at[order].searchsorted(times, "right") - 1).clip(min=0)]
    return list(zip(closed_at[latest].tolist(), prices[latest].tolist(), strict=True))
