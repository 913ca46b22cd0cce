"""Where the lines and labels of the standings' chart go, in per cent of its width and height."""

import math
from typing import NamedTuple

import numpy as np

from remem_gateway.standings.ranked import RankedPerformance, RankedStanding

_MOST_TICKS = 6


class SheetLine(NamedTuple):
    name: str
    points: str
    """As an SVG polyline takes them."""


class SheetChart(NamedTuple):
    lines: list[SheetLine]
    ticks: list[tuple[float, str]]
    """From the top: each one's place and label."""
    start: int
    end: int


def chart_of(performance: RankedPerformance) -> SheetChart | None:
    """Each running standing that has a curve, from its own start. None until there are two times."""
    drawn = [
        each
        for each in performance.standings
        if each.portfolio in performance.equity and each.started_at and each.ended_at is None
    ]
    series = {each.portfolio: _returns(performance, each) for each in drawn}
    times = [time for points in series.values() for time, _ in points]
    if len(set(times)) < 2:
        return None
    start, end = min(times), max(times)
    levels, decimals = _levels([value for points in series.values() for _, value in points])

    def place(value: float) -> float:
        return round(100 * (levels[-1] - value) / (levels[-1] - levels[0]), 2)

    lines = [
        SheetLine(name, " ".join(f"{100 * (t - start) / (end - start):.2f},{place(v)}" for t, v in points))
        for name, points in series.items()
    ]
    ticks = [(place(level), f"{level:+.{decimals}%}" if level else "0%") for level in levels]
    return SheetChart(lines, ticks, start, end)


def _returns(performance: RankedPerformance, standing: RankedStanding) -> list[tuple[int, float]]:
    start, cash = standing.started_at or 0, float(standing.starting_equity)
    curve = zip(performance.times, performance.equity[standing.portfolio], strict=True)
    return [(start, 0.0), *((time, equity / cash - 1) for time, equity in curve if time > start)]


def _levels(values: list[float]) -> tuple[list[float], int]:
    """Round numbers that span the values, and the decimals that they need as percentages."""
    low, high = min(values), max(*values, 1e-4)
    least = (high - low) / (_MOST_TICKS - 1)
    power = math.floor(math.log10(least))
    step = next(size * 10.0**power for size in (1, 2, 5, 10) if size * 10.0**power >= least)
    levels = step * np.arange(math.floor(low / step), math.ceil(high / step) + 1)
    return levels.tolist(), max(-2 - math.floor(math.log10(step) + 1e-9), 0)
