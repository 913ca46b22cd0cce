"""The slow state: a scale-free description of a symbol after each day, and the trend rule that reads it.

A day's state is computed from the days up to it, back to the listing. So it is the same to the last digit
live, where that day is the last one, and in a block.
"""

from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from remem.market import trend
from remem.market.candles import Candles, Floats, Ints
from remem.market.daily import redenominations
from remem.market.frame import Outcomes, StateFrame
from remem.market.state import LIMIT, REFERENCE_VOL, VOL_FLOOR
from remem.times import DAY

_RETURN_DAYS = (3, 7, 14, 30, 60, 120)
SLOW_FEATURES = (
    *(f"return_{days}d" for days in _RETURN_DAYS),
    *("breakout", "momentum", "crossover", "trend"),
    *("vol_14d", "vol_level", "volume_7d"),
)
"""Returns are in deviations. `trend` is the mean of the three before it, each from 0 to 1. The rest are logs:
of 14 days' volatility over 90 days', of that over 50% a year, and of a week's turnover over 60 days'."""
SLOW_COLUMN = {name: index for index, name in enumerate(SLOW_FEATURES)}

HORIZON_DAYS = 7
SLOW_HORIZON = HORIZON_DAYS * DAY
JOINS_AFTER_DAYS = 60
"""A coin has no slow state until it has this many daily bars."""
HISTORY_NEEDED_DAYS = 365
"""The hybrid turns to the slow side once a traded symbol has this many."""
STALE_AFTER = 7 * DAY
"""A state stays in force so long without a newer bar."""

_VOL_DAYS, _DAYS_A_YEAR = 90, 365
_LONGEST_HOLE = 30 * DAY
_VARIANCE_FLOOR = VOL_FLOOR**2 / _DAYS_A_YEAR


class SlowFrame(StateFrame):
    """One symbol's daily candles, from its listing, with a row of `SLOW_FEATURES` for each.

    A coin has no state while it is too young, which it is again after a redenomination or a month's hole.
    """

    @classmethod
    def of(cls, daily: Candles) -> Self:
        states = np.full((len(daily), len(SLOW_FEATURES)), np.nan)
        for life in _lives(daily):
            days = _Calendar.of(daily[life])
            states[life][JOINS_AFTER_DAYS - 1 :] = _describe(days)[days.of_bars[JOINS_AFTER_DAYS - 1 :]]
        return cls(daily, states)

    def rows_at(self, times: Ints) -> Ints:
        """For each time, the day that is in force then, or -1."""
        if not len(self):
            return np.full(len(times), -1)
        rows = self.known_at.searchsorted(times, "right") - 1
        in_force = (rows >= 0) & self.ready[rows] & (times - self.known_at[rows] < STALE_AFTER)
        return np.where(in_force, rows, -1)

    def states_at(self, times: Ints) -> Floats:
        """For each time, the state in force. It is all NaN where there is none."""
        no_state = np.full((1, len(SLOW_FEATURES)), np.nan)
        return np.concatenate([self.states, no_state])[self.rows_at(times)]

    def outcomes(self) -> tuple[Outcomes, Ints]:
        """What the week after each day brought, and when that became known. Unfinished weeks are left out."""
        no_rows = np.empty(0, dtype=np.int64)
        weeks = [(no_rows, no_rows, np.empty((0, 3))), *map(self._weeks_after, _lives(self.candles))]
        index, known_at, results = (np.concatenate(column) for column in zip(*weeks, strict=True))
        log_return, variance, dip = results.T
        unit = slow_volatility(self.states[index]) * np.sqrt(HORIZON_DAYS / _DAYS_A_YEAR)
        return Outcomes.of(index, log_return, np.sqrt(variance), dip, unit), known_at

    def _weeks_after(self, life: slice) -> tuple[Ints, Ints, Floats]:
        """The rows, when their outcome was known, and the week's log return, variance and deepest dip."""
        days, times = _Calendar.of(self.candles[life]), self.known_at[life]
        rows = np.flatnonzero(self.ready[life] & (times + SLOW_HORIZON <= times[-1]))
        known_at = times[times.searchsorted(times[rows] + SLOW_HORIZON)]
        prompt = known_at - times[rows] < 2 * SLOW_HORIZON  # or else the week fell into a hole
        rows, known_at = rows[prompt], known_at[prompt]
        today = days.of_bars[rows]
        log_returns = sliding_window_view(days.log_returns, HORIZON_DAYS)[today + 1]
        lowest = sliding_window_view(days.low, HORIZON_DAYS)[today + 1].min(axis=1)
        results = (
            np.log(days.close[today + HORIZON_DAYS] / days.close[today]),
            (log_returns**2 + _VARIANCE_FLOOR).sum(axis=1),
            np.maximum(np.log(days.close[today] / lowest), 0),
        )
        return life.start + rows, known_at, np.column_stack(results)


def slow_volatility(states: Floats) -> Floats:
    """Of the last 90 days, annualised. Takes one state or many."""
    return REFERENCE_VOL * np.exp(states[..., SLOW_COLUMN["vol_level"]])


def volatility_size(states: Floats, target_volatility: float) -> Floats:
    """The part of its share at which a symbol has the target volatility. Nothing is borrowed."""
    return np.minimum(1, target_volatility / slow_volatility(states))


def trend_rule(states: Floats, target_volatility: float) -> Floats:
    """The part of a symbol's share that the slow trend rule holds. NaN where the state is."""
    return (states[..., SLOW_COLUMN["trend"]] * volatility_size(states, target_volatility)).round(4)


class _Calendar(NamedTuple):
    """A value for every day, so that windows keep their true length over weekends and holes."""

    close: Floats
    low: Floats
    turnover: Floats
    log_returns: Floats
    of_bars: Ints
    """The day of each bar."""

    @classmethod
    def of(cls, daily: Candles) -> Self:
        of_bars = (daily.open_time - daily.open_time[0] + DAY // 2) // DAY
        latest_bar = of_bars.searchsorted(np.arange(of_bars[-1] + 1), "right") - 1
        close = daily.close[latest_bar]
        low, turnover = close.copy(), np.zeros(len(close))
        low[of_bars], turnover[of_bars] = daily.low, daily.volume * daily.close
        return cls(close, low, turnover, np.diff(np.log(close), prepend=np.log(close[0])), of_bars)


def _lives(daily: Candles) -> list[slice]:
    """The stretches within which prices compare, leaving out those too short to have a state."""
    after_holes = np.flatnonzero(np.diff(daily.open_time) > _LONGEST_HOLE) + 1
    edges = sorted({0, *redenominations(daily).tolist(), *after_holes.tolist(), len(daily)})
    return [slice(first, end) for first, end in pairwise(edges) if end - first >= JOINS_AFTER_DAYS]


def _describe(days: _Calendar) -> Floats:
    variance = _trailing_mean(days.log_returns**2, _VOL_DAYS) + _VARIANCE_FLOOR
    recent_variance = _trailing_mean(days.log_returns**2, 14) + _VARIANCE_FLOOR
    signals = [trend.breakout(days.close), trend.momentum(days.close), trend.crossover(days.close)]
    week_turnover, usual_turnover = (_trailing_mean(days.turnover, length) + 1e-9 for length in (7, 60))
    columns = [
        *(trailing_sum(days.log_returns, length) / np.sqrt(variance * length) for length in _RETURN_DAYS),
        *signals,
        np.mean(signals, axis=0),
        0.5 * np.log(recent_variance / variance),
        0.5 * np.log(variance * _DAYS_A_YEAR / REFERENCE_VOL**2),
        np.log(week_turnover / usual_turnover),
    ]
    return np.column_stack(columns).clip(-LIMIT, LIMIT).round(4)


def trailing_sum(values: Floats, days: int) -> Floats:
    """Of each value and the ones before it, `days` in all."""
    totals = np.cumsum(values)
    return np.concatenate([totals[:days], totals[days:] - totals[:-days]])


def _trailing_mean(values: Floats, days: int) -> Floats:
    """Over all the days so far, while there are fewer."""
    return trailing_sum(values, days) / np.minimum(np.arange(1, len(values) + 1), days)
