"""A portfolio's lead over its yardstick, and how much of it could be luck."""

from statistics import NormalDist
from typing import Literal

import numpy as np

from remem.contracts.common import Message
from remem.market.candles import Floats, Ints
from remem.scoring.statistics import block_resamples
from remem.times import DAY

FEWEST_DAYS = 30
"""Fewer say too little about how far a day's result can stray."""
_DRAWS = 500
_FALSE_VERDICTS = 0.05
"""The chance that any portfolio without an edge is called ahead or behind, at one look."""


class Lead(Message):
    """In fractions of the starting equity, after fees and the model's bill."""

    value: float
    low: float | None
    high: float | None
    """The ends of its interval. Null for the first 30 days."""
    verdict: Literal["ahead", "behind", "too_early"]


def lead_of(times: Ints, equity: Floats, yardstick: Floats, bill: float, portfolios: int) -> Lead:
    """The curves are in units of the starting equity. More `portfolios` widen the interval."""
    value = float(equity[-1] - yardstick[-1]) - bill
    if times[-1] - times[0] < FEWEST_DAYS * DAY:
        return Lead(value=value, low=None, high=None, verdict="too_early")
    days_end = np.append(times[1:-1] % DAY == 0, True)
    own, other = (np.diff(np.log(np.append(1.0, curve[1:][days_end]))) for curve in (equity, yardstick))
    reach = NormalDist().inv_cdf(1 - _FALSE_VERDICTS / 2 / portfolios) * _standard_error(own, other)
    low, high = value - reach, value + reach
    return Lead(
        value=value, low=low, high=high, verdict="ahead" if low > 0 else "behind" if high < 0 else "too_early"
    )


def _standard_error(own: Floats, other: Floats) -> float:
    """Of the lead, from the daily log returns. It is the greater of two estimates.

    Resampling blocks of days sees luck that lasts, but has few blocks to go on in the first months.
    """
    differences = own - other
    in_blocks = differences[block_resamples(len(own), _DRAWS, seed=0)].sum(axis=1).std()
    day_by_day = differences.std(ddof=1) * np.sqrt(len(own))
    # The lead in money is the lead in logs times the logarithmic mean of the two results.
    gap = float(differences.sum())
    size = np.exp(other.sum()) * (np.expm1(gap) / gap if gap else 1.0)
    return float(max(in_blocks, day_by_day) * size)
