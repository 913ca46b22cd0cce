"""Past bars as a model's turns go through them."""

from collections.abc import Iterator, Sequence

import numpy as np

from remem.debate.past_bars import Listed
from remem.debate.schedule import Cadence, Moment, moments_of
from remem.market.candles import Ints
from remem.market.frame import FeatureFrame


def periods_of(frames: Sequence[FeatureFrame], start: int, cadence: Cadence) -> list[Ints]:
    """For each period from `start` on: the times in it at which some symbol has a state."""
    times = np.unique(np.concatenate([frame.known_at[frame.ready] for frame in frames]))
    times = times[times >= start]
    slots = (times - cadence.origin) // cadence.period
    return np.split(times, np.flatnonzero(np.diff(slots)) + 1) if len(times) else []


def first_moments(
    frames: Sequence[FeatureFrame], start: int, cadence: Cadence, listed: Listed
) -> Iterator[tuple[int, list[Moment]]]:
    """Of each period: the first time at which a listed symbol has a state, and all that have one then."""
    for times in periods_of(frames, start, cadence):
        for time in map(int, times):
            if moments := [
                each for frame in frames if frame.symbol in listed(time) for each in _at(frame, time)
            ]:
                yield time, moments
                break


def _at(frame: FeatureFrame, time: int) -> list[Moment]:
    rows = np.arange(*frame.known_at.searchsorted((time, time + 1)))
    rows = rows[frame.ready[rows]]
    return moments_of([frame.symbol] * len(rows), frame.candles.close[rows].tolist(), frame.states[rows])
