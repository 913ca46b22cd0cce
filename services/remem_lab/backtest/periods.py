"""Checks a set of candles, and divides its time between training and testing."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from remem.errors import UserError
from remem.market.candles import Candles, Ints, require_one_interval
from remem.market.timescale import Timescale
from remem.settings.lab import TrainingSettings
from remem.times import DAY, iso, parse_time


def parse_period(start: object, end: object) -> tuple[int | None, int | None]:
    """From text or dates. Either may be left out."""
    return parse_time(str(start)) if start else None, parse_time(str(end)) if end else None


def checked(market: Sequence[Candles], end: int | None = None) -> list[Candles]:
    """The candles that open before `end`, in order of symbol."""
    require_one_interval(market)
    kept = between(market, end=end)
    if not kept:
        raise UserError(f"No bar opens before --to. {span_of(market)}")
    return sorted(kept, key=lambda candles: candles.symbol)


def between(market: Sequence[Candles], start: int | None = None, end: int | None = None) -> list[Candles]:
    """Without the symbols that have no bar in that time."""
    return [part for candles in market if len(part := candles.between(start, end))]


def span_of(market: Sequence[Candles]) -> str:
    first, last = min(int(c.open_time[0]) for c in market), max(int(c.known_at[-1]) for c in market)
    return f"The data runs from {iso(first)} to {iso(last)}."


def open_times(market: Sequence[Candles]) -> Ints:
    times = np.sort(np.concatenate([candles.open_time for candles in market]), kind="stable")
    is_new = np.diff(times, prepend=times[:1] - 1) != 0
    return np.compress(is_new, times)  # many times as quick as `np.unique`


def cut_at(market: Sequence[Candles], share: float) -> int:
    """The memory boundary before which that share of the bars' times lies."""
    times = open_times(market)
    return Timescale(market[0].interval).boundary(int(times[int(share * len(times))]))


def training_start(market: Sequence[Candles], settings: TrainingSettings) -> int:
    """Of the bars that the fast network learns from. Holes do not count.

    An edge of a few hours fades as a market matures, and one from years ago must not earn trust today.
    """
    scale, times = Timescale(market[0].interval), open_times(market)
    bars = round(settings.recent_days * DAY * scale.stretch / scale.interval)
    return int(times[-min(bars, len(times))])


def stretches(market: Sequence[Candles], start: int, end: int) -> list[tuple[int, int]]:
    """The period in parts, cut wherever no symbol has a bar for longer than a lookback."""
    if not (tested := between(market, start, end)):
        return []
    scale, times = Timescale(market[0].interval), open_times(tested)
    opens, closes = np.append(times, end), np.append(start, times + scale.interval)
    long = opens - closes > scale.lookback
    parts = pairwise(sorted({start, end, *opens[long].tolist(), *closes[long].tolist()}))
    return [(a, b) for a, b in parts if any(len(each.between(a, b)) >= scale.horizon_bars for each in tested)]
