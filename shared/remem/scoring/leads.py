"""By how much one portfolio led another, over the days on which both traded."""

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from remem.market.candles import Floats
from remem.scoring.curves import Curve, counting_ruin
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
    """The difference of their Sharpe ratios or, if `is_of_excess`, the Sharpe ratio of their difference."""
    in_return: Bounded
    """How much more it ended with, as a fraction of what each started with."""
    is_of_excess: bool = False
    is_wiped_out: bool = False

    def as_json(self) -> dict[str, object]:
        return {
            "days": self.days,
            "lead": self.in_sharpe.value,
            "lead_interval": self.in_sharpe.interval,
            "return_lead": self.in_return.value,
            "return_lead_interval": self.in_return.interval,
            **({"lead_is_of_excess_returns": True} if self.is_of_excess else {}),
        }


def lead_over(own: Curve, other: Curve, *, of_excess: bool = False) -> Lead:
    """Of a finished test, which the two must share. The same days are resampled for both."""
    ours, theirs = _shared_days(own, other)
    margin = bootstrap_margin(_log_leads(ours, theirs)[:, None], lambda sums: sums[0])
    if of_excess:
        in_sharpe = _in_sharpe(counting_ruin(ours - theirs, ours <= -1), np.zeros(len(ours)), own.days_a_year)
    else:
        in_sharpe = _in_sharpe(counting_ruin(ours), counting_ruin(theirs), own.days_a_year)
    if is_wiped_out := _ends_in_ruin(ours):
        in_sharpe = Bounded(*(min(each, 0.0) for each in in_sharpe))
    return Lead(len(ours), in_sharpe, _in_return(ours, theirs, margin), of_excess, is_wiped_out)


def lead_over_yardstick(own: Curve, constant: Curve) -> Lead:
    """One that has held shorts is judged by its returns over the yardstick's.

    Its net exposure may be near zero, and the Sharpe ratio of so small a holding flips with its sign.
    """
    return lead_over(own, constant, of_excess=own.has_shorted)


def running_lead(own: Curve, other: Curve, entrants: int) -> Bounded:
    """In return, with an interval that stays true however often one looks, for all the `entrants` at once."""
    ours, theirs = _shared_days(own, other)
    return _in_return(ours, theirs, running_margins(_log_leads(ours, theirs), entrants).item(-1))


def bounded_sharpe(curve: Curve) -> Bounded:
    """Its lead over cash, whose Sharpe ratio is zero."""
    returns = counting_ruin(curve.traded_returns)
    found = _in_sharpe(returns, np.zeros(len(returns)), curve.days_a_year)
    return found._replace(high=min(found.high, 0.0)) if curve.is_wiped_out else found


def deflated_lead(own: Curve, other: Curve, tries: int) -> float:
    """The chance that its daily returns are truly the higher, given that it is the best of `tries`."""
    ours, theirs = _shared_days(own, other)
    return 0.0 if _ends_in_ruin(ours) else deflated_sharpe(ours - theirs, tries)


def _shared_days(own: Curve, other: Curve) -> tuple[Floats, Floats]:
    both_traded = ~np.isnan(own.daily_returns + other.daily_returns)
    return own.daily_returns[both_traded], other.daily_returns[both_traded]


def _ends_in_ruin(returns: Floats) -> bool:
    return bool((returns <= -1).any())


def _log_leads(ours: Floats, theirs: Floats) -> Floats:
    """A day of ruin has no logarithm, and is left out."""
    return np.asarray(np.log1p(ours * (ours > -1)) - np.log1p(theirs * (theirs > -1)))


def _in_return(ours: Floats, theirs: Floats, margin: float) -> Bounded:
    """`margin` is that of the lead in log returns. What the other ended with turns both into money.

    Ruin is final, so it leaves no room for luck. Outlasting one that was ruined proves nothing.
    """
    if _ends_in_ruin(ours):
        return Bounded(*[0.0 - float(np.prod(1 + theirs))] * 3)
    if _ends_in_ruin(theirs):
        return Bounded(left := float(np.prod(1 + ours)), 0.0, left * float(np.exp(margin)))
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
