"""Which symbols are listed at a time, judged from their bars alone."""

import numpy as np

from remem.market.candles import Bools, Ints
from remem.times import DAY

DELISTED_AFTER_DAYS = 7


def trading_days(close_times: Ints) -> Ints:
    """The UTC days in which those bars closed. One that closes at midnight ends its day."""
    return np.unique((close_times - 1) // DAY)


def is_delisted(last_closes: Ints, times: Ints | int, days: Ints) -> Bools:
    """True once a symbol has had no bar for a week in which others traded.

    `last_closes` are the times of its latest bar as of `times`, 0 before its first. `days` are the
    `trading_days` of all symbols together.
    """
    days_by_now = days.searchsorted((times - 1) // DAY, "right")
    days_by_last_bar = days.searchsorted((last_closes - 1) // DAY, "right")
    others_traded = days_by_now - days_by_last_bar >= DELISTED_AFTER_DAYS
    return np.asarray((last_closes > 0) & others_traded & (times - last_closes >= DELISTED_AFTER_DAYS * DAY))
