"""The one rule by which a finished test is said to show an edge, and its words."""

from typing import NamedTuple

from remem.scoring.leads import Lead

FEWEST_DAYS = 60
EXCESS_BASIS = "The lead of one that has held shorts is the Sharpe ratio of its returns over that holding's."
_CONVINCED = 0.95
"""The deflated Sharpe ratio from which an edge is claimed."""


class Conclusion(NamedTuple):
    edge: bool
    sentence: str


def conclude(name: str, lead: Lead, deflated: float, *, seen_in_training: bool = False) -> Conclusion:
    """From the lead over the constant holding, and the deflated Sharpe ratio of that lead."""
    holding = "a constant holding of its net exposure" if lead.is_of_excess else "a constant holding"
    # A mean of daily returns can be the higher while they compound to less, or beside a ruined yardstick.
    is_hollow = lead.is_of_excess and (lead.in_return.value <= 0 or lead.in_return.low == 0)
    if lead.is_wiped_out:
        words = f"No edge here: {name} lost all its equity."
    elif lead.days < FEWEST_DAYS:
        words = (
            f"Too little data to judge: {lead.days} days were tested, and it takes at least {FEWEST_DAYS}."
        )
    elif lead.in_sharpe.high < 0:
        words = f"No edge here: {name} did worse than {holding}, by more than luck explains."
    elif lead.in_sharpe.low <= 0 or deflated < _CONVINCED or is_hollow:
        words = f"No edge shown: the difference between {name} and {holding} is within luck."
    elif seen_in_training:
        words = "No edge shown: the model was trained on the tested bars, or on later ones."
    else:
        return Conclusion(
            True, f"There is evidence of an edge: {name} beat {holding} by more than luck explains."
        )
    return Conclusion(False, words)


def basis_of(lead: Lead) -> str:
    """A sentence to follow the conclusion, with a space before it. Empty unless it has held shorts."""
    if not lead.is_of_excess or lead.is_wiped_out:
        return ""
    value, low, high = lead.in_sharpe
    return (
        " It has held shorts, so it is judged by its returns over that holding's: their Sharpe ratio is "
        f"{value:+.2f} (95% interval {low:+.2f} to {high:+.2f})."
    )
