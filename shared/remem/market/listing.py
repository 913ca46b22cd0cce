"""Which symbols are listed at a time, judged from their bars alone."""

from collections.abc import Callable

import numpy as np

from remem.market.calendar import LONGEST_CLOSURE, Calendar
from remem.market.candles import Bools, Candles, Ints
from remem.times import DAY

DELISTED_AFTER_DAYS = 7


def trading_days(close_times: Ints) -> Ints:
    """The UTC days in which those bars closed. One that closes at midnight ends its day."""
    return np.unique((close_times - 1) // DAY)


def is_delisted(last_closes: Ints, times: Ints, days: Ints, bars_of: Callable[[int], Candles]) -> Bools:
    """True once a symbol has had no bar for a week in which others traded, unless its market may be closed.

    `last_closes` has a row for each of `times` and a column for each symbol: when its latest bar closed, or 0
    before its first. `days` are the `trading_days` of all symbols together, and `bars_of` takes a column.
    """
    days_by_now = days.searchsorted((times[:, None] - 1) // DAY, "right")
    days_by_last_bar = days.searchsorted((last_closes - 1) // DAY, "right")
    others_traded, silence = (
        days_by_now - days_by_last_bar >= DELISTED_AFTER_DAYS,
        times[:, None] - last_closes,
    )
    ended = (last_closes > 0) & others_traded & (silence >= DELISTED_AFTER_DAYS * DAY)
    doubtful = ended & (silence < LONGEST_CLOSURE)
    for column in np.flatnonzero(doubtful.any(axis=0)).tolist():
        for last in np.unique(last_closes[doubtful[:, column], column]).tolist():
            so_far = bars_of(column).between(end=last)
            if Calendar(so_far.open_time, so_far.interval).has_closures:
                ended[doubtful[:, column] & (last_closes[:, column] == last), column] = False
    return np.asarray(ended)
