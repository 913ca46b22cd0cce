"""The bar interval, and the times at which bars of that interval open."""

from typing import Literal

import numpy as np

from remem.market.calendar import FRIDAY, SATURDAY, SUNDAY, Calendar, weekdays
from remem.market.candles import Bools, Ints
from remem.times import DAY, HOUR, MINUTE, SECOND

_FEW_GAPS = 10
_MONTH = 28 * DAY
_AUCKLAND_MIDNIGHT, _TOKYO_MIDNIGHT = 11, 15
"""Hours in UTC. No market's day begins before Auckland's in summer."""


def infer_interval(times: Ints, stated: int | None) -> int | None:
    """The shortest common gap. What a name or flag states counts where the gaps do not speak against it."""
    gaps = (np.diff(np.sort(times, kind="stable")) + SECOND // 2) // SECOND * SECOND
    # A day is an hour short or long when clocks change.
    gaps = np.where(gaps >= DAY - HOUR, (gaps + DAY // 2) // DAY * DAY, gaps)
    lengths, counts = np.unique(gaps[gaps > 0], return_counts=True)
    if not len(lengths):
        return stated
    if stated and lengths[0] % stated == 0 and (lengths[0] == stated or counts.sum() < _FEW_GAPS):
        return stated
    # One stray row makes two short gaps, so a short gap must recur to count.
    common = lengths[(counts == counts.max()) | ((counts > 2) & (counts * 4 >= counts.max()))]
    return int(common[0])


def is_monthly(interval: int) -> bool:
    return interval >= _MONTH


def on_grid(times: Ints, interval: int, offsets: Ints | int = 0) -> Ints:
    """Each time moved to the opening of the bar that it falls in. `offsets` are their zones', from UTC."""
    if interval >= DAY:
        return (times // DAY + _are_tomorrows(times, interval, offsets)) * DAY
    # Hourly bars may open at half past, as New York's do. Keep the offset that most bars share.
    phases, counts = np.unique(times % interval, return_counts=True)
    usual = int(phases[counts.argmax()])
    offset = usual if usual % MINUTE == 0 else 0
    jitter = interval // 10
    return (times - offset + jitter) // interval * interval + offset


def _are_tomorrows(times: Ints, interval: int, offsets: Ints | int) -> Bools:
    """Which bars belong to the next day in UTC, as at midnight in Tokyo or forex's evening open.

    Midnight in Sydney and morning in New York are both 14:00, so where there are weekends they decide. They
    do so for each hour, since midnight in London is on either side of UTC's as the clocks change.
    """
    hours, days = times % DAY // HOUR, weekdays(times)
    late: Bools = hours >= _TOKYO_MIDNIGHT
    counts = np.bincount(days, minlength=7)
    if interval != DAY or 2 * counts[SATURDAY] >= max(counts[FRIDAY], counts[SUNDAY]):
        return late
    doubtful = hours >= _AUCKLAND_MIDNIGHT
    # From Cairo to Muscat, markets do trade from Sunday to Thursday.
    may_move = late | (offsets < 2 * HOUR) | (offsets > 4 * HOUR)
    for hour in np.unique(hours[doubtful]):
        own = hours == hour
        first_day = _start_of_the_week(days[own]) or _start_of_the_week(days[doubtful])
        if first_day == "Sunday":
            late[own] = may_move[own]
        elif first_day == "Monday" and len(times) > 5:
            late[own] = False
    return late


def _start_of_the_week(days: Ints) -> Literal["Sunday", "Monday"] | None:
    """None where these weekdays do not show it."""
    fridays, sundays = np.sum(days == FRIDAY), np.sum(days == SUNDAY)
    if 2 * fridays < sundays:
        return "Sunday"
    return "Monday" if 2 * sundays < fridays else None


def find_holes(times: Ints, interval: int) -> list[tuple[int, int]]:
    """The open time of each hole's first missing bar, and how many are missing."""
    missing = Calendar(times, interval).missing
    return [(int(times[at]) + interval, int(missing[at])) for at in np.flatnonzero(missing)]
