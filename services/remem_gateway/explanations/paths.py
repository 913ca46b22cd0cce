"""The price around moments, on one axis of time from each moment, to be laid over each other."""

import asyncio

from remem.contracts.common import Message
from remem.contracts.feed import FeedApi
from remem.contracts.memory import Memory, Pace
from remem.market.panel import PanelScale
from remem.market.slow import SLOW_HORIZON
from remem.market.timescale import Timescale
from remem.times import DAY

_SLOW_BEFORE = 4 * SLOW_HORIZON
_POINTS_IN_A_HORIZON = 24
_ROUNDS_BEFORE = 6


class Path(Message):
    symbol: str
    time: int
    changes: list[float | None]
    """For each offset, the price as a change from that at `time`. Null where no bar closed then."""
    memory_id: int | None = None
    rose: bool | None = None
    """Whether the episode remembers a rise."""


class Paths(Message):
    offsets_ms: list[int]
    """From each path's own moment. The last is the horizon."""
    present: Path | None
    precedents: list[Path]
    """Without those whose candles are not stored."""


async def paths_around(
    feed: FeedApi, symbol: str | None, at: int | None, timescale: Pace, episodes: list[Memory]
) -> Paths:
    market = await feed.market()
    bar = {"fast": market.interval, "slow": DAY, "relative": PanelScale(market.interval).bar}[timescale]
    offsets = _offsets(timescale, Timescale(market.interval))

    async def path(symbol: str, time: int) -> Path | None:
        await asyncio.sleep(0)
        times = [time + offset for offset in offsets]
        if timescale == "relative":
            closes = await _panel_closes(feed, symbol, times, bar)
        else:
            closes = await feed.closes(symbol, times)
        prices = [
            price if time - bar < closed_at and time <= market.watermark else 0.0
            for time, (closed_at, price) in zip(times, closes, strict=True)
        ]
        anchor = prices[offsets.index(0)]
        if not anchor or sum(map(bool, prices)) < 3:
            return None
        return Path(
            symbol=symbol, time=time, changes=[round(p / anchor - 1, 6) if p else None for p in prices]
        )

    precedents = []
    for episode in episodes:
        outcome = episode.outcome or episode.relative_outcome
        if outcome and (found := await path(episode.symbols[0], episode.time)):
            remembered = {"memory_id": episode.id, "rose": outcome.log_return > 0}
            precedents.append(found.model_copy(update=remembered))
    moment = min(max(at or market.watermark, 0), market.watermark)
    moment = PanelScale(market.interval).round_at(moment) if timescale == "relative" else moment // bar * bar
    present = await path(symbol or next(iter(market.symbols), ""), moment)
    return Paths(offsets_ms=offsets, present=present, precedents=precedents)


async def _panel_closes(feed: FeedApi, symbol: str, times: list[int], bar: int) -> list[tuple[int, float]]:
    """As `FeedApi.closes`, for times that are one bar apart. Most of the panel's coins have no other bars."""
    rows = await feed.panel_candles(symbol, times[0] - bar, times[-1], len(times))
    closes = {open_time + bar: close for open_time, _, _, _, close, _ in rows}
    return [(time, closes.get(time, 0.0)) for time in times]


def _offsets(timescale: Pace, scale: Timescale) -> list[int]:
    """Two horizons before the moment and one after it, or four weeks and one, or six rounds and one."""
    if timescale == "relative":
        panel = PanelScale(scale.interval)
        return list(range(-_ROUNDS_BEFORE * panel.round, panel.round + 1, panel.bar))
    if timescale == "slow":
        return list(range(-_SLOW_BEFORE, SLOW_HORIZON + 1, DAY))
    step = scale.interval * max(scale.horizon_bars // _POINTS_IN_A_HORIZON, 1)
    return sorted({*range(0, -2 * scale.horizon - 1, -step), *range(0, scale.horizon, step), scale.horizon})
