"""The bar interval, and the times at which bars of that interval open."""

import numpy as np

from remem.market.calendar import FRIDAY, SATURDAY, SUNDAY, Calendar, weekdays
from remem.market.candles import Ints
from remem.times import DAY, HOUR, MINUTE, SECOND

_FEW_GAPS = 10
_MONTH = 28 * DAY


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


def on_grid(times: Ints, interval: int) -> Ints:
    """Each time moved to the opening of the bar that it falls in."""
    if interval >= DAY:
        return (times + DAY - _turn_of_the_day(times, interval)) // DAY * DAY
    # Hourly bars may open at half past, as New York's do. Keep the offset that most bars share.
    offsets, counts = np.unique(times % interval, return_counts=True)
    usual = int(offsets[counts.argmax()])
    offset = usual if usual % MINUTE == 0 else 0
    jitter = interval // 10
    return (times - offset + jitter) // interval * interval + offset


def _turn_of_the_day(times: Ints, interval: int) -> int:
    """The time of day in UTC from which a bar is tomorrow's, as at midnight in Tokyo or forex's evening open.

    Midnight in Sydney and morning in New York are both 14:00, so where there are weekends they decide.
    """
    days = np.bincount(weekdays(times), minlength=7)
    if interval == DAY and 2 * days[SATURDAY] < max(days[FRIDAY], days[SUNDAY]):
        if 2 * days[FRIDAY] < days[SUNDAY]:
            return 10 * HOUR
        if 2 * days[SUNDAY] < days[FRIDAY] and len(times) > 5:
            return DAY
    return 15 * HOUR


def find_holes(times: Ints, interval: int) -> list[tuple[int, int]]:
    """The open time of each hole's first missing bar, and how many are missing."""
    missing = Calendar(times, interval).missing
    return [(int(times[at]) + interval, int(missing[at])) for at in np.flatnonzero(missing)]
