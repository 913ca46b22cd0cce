"""What the route `performance` answers."""

import math

from remem.contracts.common import Message
from remem.contracts.executor import Performance, Standing
from remem.contracts.trial import SkillVerdict
from remem.scoring.wording import VERDICT_WORDS


class StandingLead(Message):
    """In fractions of the starting equity, after fees and the model's bill."""

    value: float
    low: float | None = None
    high: float | None = None
    """The ends of an interval that stays true however often one looks. Null for 30 days, and after ruin."""
    verdict: SkillVerdict = "too_early"
    conclusion: str = VERDICT_WORDS["too_early"]
    """The verdict in words."""


class SharedResult(Message):
    """From `shared_since` on, in fractions of the equity then.

    It has no interval: whoever may choose the start can find one that flatters."""

    rank: int = 0
    """By `lead`, from 1. Leads that are equal to a hundredth of a point share a rank.

    One that was wiped out is last, since a yardstick with its leverage may have lost everything too."""
    lead: float
    net_return: float
    constant_return: float
    mean_exposure: float
    model_bill: float | None
    is_estimate: bool = False
    """True if its exposure in that time was not recorded, so that its whole standing's stands in."""


class RankedStanding(Standing):
    model_bill: float | None
    """In dollars. Null while the reasoning service does not answer."""
    constant_return: float | None = None
    """What its yardstick made."""
    lead: StandingLead | None = None
    """Both are since its own start, and null while the prices or its own model's bill are not at hand."""
    shared: SharedResult | None = None
    """Null if it is not ranked: it began later, was halted before, or has ended."""


class RankedPerformance(Performance):
    standings: list[RankedStanding]  # type: ignore[assignment]
    yardstick_times: list[int] = []
    yardsticks: dict[str, list[float]] = {}
    """For each portfolio, its yardstick's equity at those times."""
    shared_since: int | None = None
    """The ranking is of the time from then on."""
    start_times: list[int] = []
    """Those of the running standings, oldest first. `since` chooses among them."""


def is_wiped_out(standing: Standing) -> bool:
    return standing.margin is not None and standing.equity <= 0


def in_rank_order(standings: list[RankedStanding]) -> list[RankedStanding]:
    """The unranked come last, in the order that they had."""
    return sorted(
        standings, key=lambda each: (each.shared.rank, -each.shared.lead) if each.shared else (math.inf, 0)
    )
