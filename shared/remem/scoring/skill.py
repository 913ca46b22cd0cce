"""What an entrant's scores come to: its skill, with a verdict that stays true however often one looks."""

from collections.abc import Iterable
from math import comb
from typing import Any

import numpy as np

from remem.contracts.trial import REVERSAL, EntrantKind, EntrantSkill, HeadToHead, SkillBand, SkillVerdict
from remem.market.candles import Floats
from remem.scoring.intervals import running_margins
from remem.scoring.rounds import Scorecard

_MOST_SKILL, _MOST_LEAD = 1.0, 2.0


def verdict_of(low: float, high: float) -> SkillVerdict:
    """From the ends of a confidence sequence, for skill and for a portfolio's lead alike."""
    return "ahead" if low > 0 else "behind" if high < 0 else "too_early"


def skill_of(
    name: str, kind: EntrantKind, card: Scorecard, reversal: Scorecard, entrants: int
) -> EntrantSkill:
    """`entrants` counts all that have ever entered."""
    own, lead = _judged(card.scores, entrants, _MOST_SKILL), head_to_head(card, reversal, entrants)
    fee = card.break_even_fee_bps
    return EntrantSkill(
        name=name,
        kind=kind,
        rounds=own.rounds,
        missed=card.missed,
        score=own.lead,
        interval=own.interval,
        verdict=own.verdict,
        against_reversal=lead.verdict,
        lead_over_reversal=lead.lead,
        lead_interval=lead.interval,
        break_even_fee_bps=None if fee is None else round(fee, 2),
    )


def best_first(skills: Iterable[EntrantSkill]) -> list[EntrantSkill]:
    return sorted(skills, key=lambda each: np.inf if each.score is None else -each.score)


def by_name(skills: Iterable[EntrantSkill]) -> dict[str, Any]:
    """As a summary has them."""
    return {each.name: each.model_dump(mode="json", exclude={"name"}) for each in skills}


def head_to_head(own: Scorecard, other: Scorecard, entrants: int) -> HeadToHead:
    """`entrants` counts the comparisons that this is one of."""
    _, ours, theirs = np.intersect1d(own.times, other.times, assume_unique=True, return_indices=True)
    return _judged(own.scores[ours] - other.scores[theirs], entrants, _MOST_LEAD)


def comparisons_like(name: str, other: str, entrants: int) -> int:
    """Any pair could have been picked. But each meets reversal anyway, and that has only one verdict."""
    return entrants if REVERSAL in (name, other) else max(comb(entrants, 2), entrants)


def band_of(name: str, card: Scorecard, length: int, entrants: int, points: int) -> SkillBand:
    """At up to so many ends of its rounds, which last `length`."""
    means, lows, highs = _sequence(card.scores, entrants, _MOST_SKILL)
    rows = np.unique(np.linspace(len(means) - 1, 0, min(points, len(means))).round().astype(int))
    scores, low, high = (each[rows].tolist() for each in (means, lows, highs))
    return SkillBand(
        name=name, times=(card.times[rows] + length).tolist(), scores=scores, lows=low, highs=high
    )


def proven_fees_bps(card: Scorecard) -> Floats:
    """After each round: the break-even fee, had the late gains been at the low end of their interval."""
    gains, traded = np.cumsum(card.late_gains) - running_margins(card.late_gains), np.cumsum(card.turnovers)
    return np.asarray(np.maximum(gains, 0) / np.where(traded > 0, traded, np.inf) * 1e4).round(2)


def _judged(values: Floats, entrants: int, bound: float) -> HeadToHead:
    if not len(values):
        return HeadToHead(rounds=0, lead=None, interval=[-bound, bound], verdict="too_early")
    mean, low, high = (each.item(-1) for each in _sequence(values, entrants, bound))
    return HeadToHead(rounds=len(values), lead=mean, interval=[low, high], verdict=verdict_of(low, high))


def _sequence(values: Floats, entrants: int, bound: float) -> tuple[Floats, Floats, Floats]:
    """The mean so far, and the ends of its interval."""
    counts = np.arange(1, len(values) + 1)
    means, margins = np.cumsum(values) / counts, running_margins(values, entrants) / counts
    return (
        means.round(6),
        np.maximum(means - margins, -bound).round(6),
        np.minimum(means + margins, bound).round(6),
    )
