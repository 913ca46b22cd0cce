"""By how much one portfolio led another, and whether that is more than luck."""

from typing import Literal, NamedTuple

import numpy as np

from remem.market.candles import Floats
from remem.scoring.statistics import block_resamples, sharpe
from remem_lab.backtest.measures import Curve

DRAWS = 2_000
FEWEST_DAYS = 60
CONVINCED = 0.95
"""The deflated Sharpe ratio from which an edge is claimed."""
SEEN_IN_TRAINING = "No edge shown: the model was trained on the tested bars, or on later ones."
_DRAWS_AT_ONCE = 100

Finding = Literal["too_early", "edge", "worse", "luck"]


class Lead(NamedTuple):
    """In Sharpe ratio, with a 95% interval from resampling the same days for both."""

    lead: float
    low: float
    high: float

    def as_json(self) -> dict[str, object]:
        return {"lead": self.lead, "lead_interval": [self.low, self.high]}


def lead_over(own: Curve, other: Curve) -> Lead:
    """They must cover the same days."""
    days_a_year, draws = own.days_a_year, block_resamples(len(own.daily_returns), DRAWS, seed=0)
    leads = [
        _sharpes(own.daily_returns[part], days_a_year) - _sharpes(other.daily_returns[part], days_a_year)
        for part in np.array_split(draws, DRAWS // _DRAWS_AT_ONCE)
    ]
    low, high = np.quantile(np.concatenate(leads), (0.025, 0.975)).tolist()
    return Lead(sharpe(own.daily_returns, days_a_year) - sharpe(other.daily_returns, days_a_year), low, high)


def finding(low: float, high: float, deflated: float, days: int) -> Finding:
    """From the interval of the lead over the constant holding."""
    if days < FEWEST_DAYS:
        return "too_early"
    if low > 0 and deflated >= CONVINCED:
        return "edge"
    return "worse" if high < 0 else "luck"


def in_words(found: Finding, name: str, days: int) -> str:
    return {
        "too_early": (
            f"Too little data to judge: {days} days were tested, and it takes at least {FEWEST_DAYS}."
        ),
        "edge": f"There is evidence of an edge: {name} beat a constant holding by more than luck explains.",
        "worse": f"No edge here: {name} did worse than a constant holding, by more than luck explains.",
        "luck": f"No edge shown: the difference between {name} and a constant holding is within luck.",
    }[found]


def _sharpes(returns: Floats, days_a_year: float) -> Floats:
    """`sharpe` for each row."""
    means, deviations = returns.mean(axis=1), returns.std(axis=1)
    ratios = np.divide(means, deviations, out=np.zeros(len(means)), where=deviations > 1e-12)
    return np.asarray(ratios * np.sqrt(days_a_year))
