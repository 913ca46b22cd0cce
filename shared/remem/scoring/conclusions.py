"""The one rule by which a finished test is said to show an edge, and its words."""

from typing import NamedTuple

from remem.scoring.leads import Lead

FEWEST_DAYS = 60
_CONVINCED = 0.95
"""The deflated Sharpe ratio from which an edge is claimed."""


class Conclusion(NamedTuple):
    edge: bool
    sentence: str


def conclude(name: str, lead: Lead, deflated: float, *, seen_in_training: bool = False) -> Conclusion:
    """From the lead over the constant holding, and the deflated Sharpe ratio of that lead."""
    if lead.days < FEWEST_DAYS:
        words = (
            f"Too little data to judge: {lead.days} days were tested, and it takes at least {FEWEST_DAYS}."
        )
    elif lead.in_sharpe.high < 0:
        words = f"No edge here: {name} did worse than a constant holding, by more than luck explains."
    elif lead.in_sharpe.low <= 0 or deflated < _CONVINCED:
        words = f"No edge shown: the difference between {name} and a constant holding is within luck."
    elif seen_in_training:
        words = "No edge shown: the model was trained on the tested bars, or on later ones."
    else:
        return Conclusion(
            True, f"There is evidence of an edge: {name} beat a constant holding by more than luck explains."
        )
    return Conclusion(False, words)
