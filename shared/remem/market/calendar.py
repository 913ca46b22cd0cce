"""When a market trades, judged from its bars alone. It tells a closure from a hole in the data."""

from functools import cached_property

import numpy as np

from remem.market.candles import Bools, Ints
from remem.times import DAY, HOUR

LONGEST_CLOSURE = 13 * DAY
"""From one bar to the next. Taipei closes so long for the lunar new year."""
_LONGEST_WEEKEND = 5 * DAY
"""From one bar to the next, as over Easter."""
FRIDAY, SATURDAY, SUNDAY = 4, 5, 6
_USUAL_SHARE = 0.75
"""Of the most bars that any time of day has. It is high, since a daily break moves when the clocks change."""


def weekdays(times: Ints) -> Ints:
    """In UTC, with 0 for Monday."""
    return (times // DAY + 3) % 7


def _is_a_usual_time(times: Ints) -> Bools:
    """Which are at midnight, or at a time of day that recurs among them, give or take a change of clocks."""
    clocks, places, counts = np.unique(times % DAY, return_inverse=True, return_counts=True)
    usual = clocks[(counts == counts.max()) | (counts > max(1, counts.max() / 20))]
    apart = np.abs((clocks[:, None] - usual + DAY // 2) % DAY - DAY // 2).min(axis=1)
    return np.asarray((apart <= HOUR) | (clocks == 0))[places]


class Calendar:
    """It goes by shares of all the bars, so a few stray ones change nothing."""

    def __init__(self, open_times: Ints, interval: int) -> None:
        self._times, self._interval = open_times, interval

    @cached_property
    def has_closures(self) -> bool:
        """Whether the market rests on Saturdays. One that does not, never closes."""
        if self._interval > DAY or not len(self._times):
            return False
        first, last = self._times[[0, -1]] // DAY
        whole_days = np.arange(first + 1, last) * DAY
        saturdays = whole_days[weekdays(whole_days) == SATURDAY]
        # A Saturday inside a longer gap says nothing, since the weekdays around it are missing too.
        middles = saturdays + (DAY - self._interval) // 2
        after, before = self._times.searchsorted(middles), self._times.searchsorted(middles, "right") - 1
        saturdays = saturdays[self._times[after] - self._times[before] <= _LONGEST_WEEKEND]
        bars = self._times.searchsorted(saturdays + DAY) - self._times.searchsorted(saturdays)
        return bool(len(saturdays) and bars.mean() < len(self._times) / (last - first + 1) / 2)

    @cached_property
    def missing(self) -> Ints:
        """How many bars are missing between each bar and the next. None are in a closure."""
        gaps = np.diff(self._times)
        absent: Ints = (gaps - 1) // self._interval
        if not (absent.any() and self.has_closures):
            return absent
        usual = self._usual_bars_before(self._times[1:]) - self._usual_bars_before(self._times[:-1], 1)
        is_closure = (gaps <= LONGEST_CLOSURE) & ((usual < absent) | (gaps > DAY))
        if self._interval < DAY and is_closure.any():
            stops, starts = self._times[:-1][is_closure] + self._interval, self._times[1:][is_closure]
            # A half day may end early, or begin late, but an outage alone is mid-session at both ends.
            is_closure[is_closure] = _is_a_usual_time(stops) | _is_a_usual_time(starts)
        return np.where(is_closure, 0, np.minimum(usual, absent))

    @property
    def holes(self) -> Bools:
        """Whether there is one between each bar and the next."""
        return self.missing > 0

    def _usual_bars_before(self, times: Ints, later: int = 0) -> Ints:
        """How many bars the market's usual week has had since the epoch, up to so many bars after `times`."""
        slots = -(-DAY // self._interval)
        by_weekday = np.bincount(self._times // DAY % 7, minlength=7)
        by_slot = np.bincount(self._times % DAY // self._interval, minlength=slots)
        # A forex week begins with a few hours of Sunday.
        week = np.outer(by_weekday > by_weekday.max() / 20, by_slot >= _USUAL_SHARE * by_slot.max())
        weeks, place = np.divmod(times // DAY * slots + times % DAY // self._interval + later, week.size)
        return np.asarray(weeks * week.sum() + np.append(0, week.cumsum())[place])
