"""Past bars as a debate engine goes through them, which is only where something happens."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence

import numpy as np

from remem.debate.engine import DebateEngine
from remem.debate.protocol import Agenda
from remem.debate.schedule import Cadence, DebateSchedule, Moment, moments_of
from remem.market.candles import Ints
from remem.market.frame import FeatureFrame

Listed = Callable[[int], Collection[str]]
"""Gives the symbols that may be debated at a time."""


def agendas_between(
    engine: DebateEngine, frames: Sequence[FeatureFrame], start: int, end: int, listed: Listed | None
) -> dict[int, Agenda]:
    """By time, from `start` until `end`. Nothing that is said changes them, so they are known ahead."""
    moments = defaultdict[int, list[Moment]](list)
    for frame in frames:
        rows = np.arange(*frame.known_at.searchsorted((start, end)))
        rows = rows[frame.ready[rows]]
        if listed:
            rows = rows[[frame.symbol in listed(time) for time in frame.known_at[rows].tolist()]]
        if len(rows):
            schedule = engine.state.schedule(frame.symbol)
            for time, moment in _turning_points(frame, rows, schedule, engine.cadence):
                moments[time].append(moment)
    return {time: agenda for time in sorted(moments) if (agenda := engine.agenda(time, moments[time]))}


def debate_times(frame: FeatureFrame, start: int, cadence: Cadence) -> list[int]:
    """When a new engine would debate this symbol, from `start` on."""
    schedule, rows = DebateSchedule(), np.flatnonzero(frame.ready & (frame.known_at >= start))
    points = _turning_points(frame, rows, schedule, cadence)
    return [time for time, moment in points if schedule.advance(time, moment.clear_regime, cadence)]


def closes_to_review(
    engine: DebateEngine, frames: Sequence[FeatureFrame], agendas: Collection[Agenda], end: int
) -> dict[int, dict[str, float]]:
    """By time and symbol: the bars before `end` that complete the horizon of a call, open or to come."""
    called = defaultdict[str, list[int]](list)
    for symbol, calls in engine.state.open_calls.items():
        called[symbol] += [call.time for call in calls]
    for agenda in agendas:
        for topic in agenda.topics:
            called[topic.symbol].append(agenda.time)
    closes = defaultdict[int, dict[str, float]](dict)
    for frame in frames:
        rows = frame.known_at.searchsorted([time + engine.horizon for time in called[frame.symbol]])
        rows = rows[rows < frame.known_at.searchsorted(end)]
        for time, close in zip(
            frame.known_at[rows].tolist(), frame.candles.close[rows].tolist(), strict=True
        ):
            closes[time][frame.symbol] = close
    return closes


def _turning_points(
    frame: FeatureFrame, rows: Ints, schedule: DebateSchedule, cadence: Cadence
) -> Iterator[tuple[int, Moment]]:
    rows = rows[schedule.turning_points(frame.known_at[rows], frame.states[rows], cadence)]
    moments = moments_of([frame.symbol] * len(rows), frame.candles.close[rows].tolist(), frame.states[rows])
    return zip(frame.known_at[rows].tolist(), moments, strict=True)
