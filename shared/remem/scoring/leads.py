"""By how much one portfolio led another, over the days on which both traded."""

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from remem.market.candles import Floats
from remem.scoring.curves import Curve
from remem.scoring.intervals import bootstrap_margin, running_margins
from remem.scoring.statistics import deflated_sharpe, sharpe


class Bounded(NamedTuple):
    """A figure, and the ends of its 95% interval."""

    value: float
    low: float
    high: float

    @property
    def interval(self) -> list[float]:
        return [self.low, self.high]


class Lead(NamedTuple):
    days: int
    in_sharpe: Bounded
    in_return: Bounded
    """How much more it ended with, as a fraction of what each started with."""

    def as_json(self) -> dict[str, object]:
        return {
            "days": self.days,
            "lead": self.in_sharpe.value,
            "lead_interval": self.in_sharpe.interval,
            "return_lead": self.in_return.value,
            "return_lead_interval": self.in_return.interval,
        }


def lead_over(own: Curve, other: Curve) -> Lead:
    """Of a finished test, which the two must share. The same days are resampled for both."""
    ours, theirs = _shared_days(own, other)
    margin = bootstrap_margin(_log_leads(ours, theirs)[:, None], lambda sums: sums[0])
    return Lead(len(ours), _in_sharpe(ours, theirs, own.days_a_year), _in_return(ours, theirs, margin))


def running_lead(own: Curve, other: Curve, entrants: int) -> Bounded:
    """In return, with an interval that stays true however often one looks, for all the `entrants` at once."""
    ours, theirs = _shared_days(own, other)
    return _in_return(ours, theirs, running_margins(_log_leads(ours, theirs), entrants).item(-1))


def bounded_sharpe(curve: Curve) -> Bounded:
    """Its lead over cash, whose Sharpe ratio is zero."""
    returns = curve.traded_returns
    return _in_sharpe(returns, np.zeros(len(returns)), curve.days_a_year)


def deflated_lead(own: Curve, other: Curve, tries: int) -> float:
    """The chance that its daily returns are truly the higher, given that it is the best of `tries`."""
    ours, theirs = _shared_days(own, other)
    return deflated_sharpe(ours - theirs, tries)


def _shared_days(own: Curve, other: Curve) -> tuple[Floats, Floats]:
    both_traded = ~np.isnan(own.daily_returns + other.daily_returns)
    return own.daily_returns[both_traded], other.daily_returns[both_traded]


def _log_leads(ours: Floats, theirs: Floats) -> Floats:
    return np.asarray(np.log1p(ours) - np.log1p(theirs))


def _in_return(ours: Floats, theirs: Floats, margin: float) -> Bounded:
    """`margin` is that of the lead in log returns. What the other ended with turns both into money."""
    in_logs = _log_leads(ours, theirs).sum() + np.array([0, -margin, margin])
    return Bounded(*(np.prod(1 + theirs) * np.expm1(in_logs)).tolist())


def _in_sharpe(ours: Floats, theirs: Floats, days_a_year: float) -> Bounded:
    lead, sharpes = sharpe(ours, days_a_year) - sharpe(theirs, days_a_year), partial(_sharpes, len(ours))
    moments = np.column_stack([ours, ours**2, theirs, theirs**2])
    daily_margin = bootstrap_margin(moments, lambda sums: sharpes(*sums[:2]) - sharpes(*sums[2:]))
    margin = daily_margin * math.sqrt(days_a_year)
    return Bounded(lead, lead - margin, lead + margin)


def _sharpes(days: int, sums: Floats, sums_of_squares: Floats) -> Floats:
    """Daily ones. Returns that vary by no more than rounding have none."""
    spreads = days * sums_of_squares - sums**2
    varies = spreads > 1e-9 * sums**2 + 1e-24
    return np.where(varies, sums / np.sqrt(np.where(varies, spreads, 1)), 0)
