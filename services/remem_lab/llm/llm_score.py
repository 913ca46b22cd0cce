"""How well a language model did: its calls against chance, and its result against its rivals'."""

from dataclasses import replace
from typing import Any

import numpy as np

from remem.contracts.reasoning import RULES, Debate, DebateUpdate, Exchange, Review
from remem.debate.protocol import Transcript
from remem.debate.transcripts import debate_of, export_line, reviewed
from remem.market.candles import Floats
from remem.market.timescale import Timescale
from remem.scoring.curves import Curve, Curves
from remem.scoring.intervals import FEWEST_ROWS, bootstrap_margin
from remem.scoring.leads import lead_over


class DebateLog:
    """Listens to one replay after another, and keeps what a model was asked and how it turned out."""

    def __init__(self, scale: Timescale) -> None:
        self._scale = scale
        self._kept: list[tuple[Debate, list[Exchange], list[Review]]] = []
        self._reviews_of: dict[int, list[Review]] = {}
        """By the id within the current replay."""

    def __call__(self, update: DebateUpdate, transcript: Transcript | None) -> None:
        for review in update.reviews:
            self._reviews_of[review.debate_id].append(review)
        if transcript:
            number, boundary = len(self._kept) + 1, self._scale.boundary(transcript.agenda.time)
            reviews: list[Review] = []
            self._kept.append(
                (debate_of(transcript, number, update.portfolio, boundary), transcript.exchanges, reviews)
            )
            self._reviews_of |= {advice.debate_id: reviews for advice in update.advice}

    def lines(self) -> list[str]:
        """As `remem debates export` writes them, oldest first."""
        return [export_line(reviewed(debate, reviews), words) for debate, words, reviews in self._kept]

    def hit_rate(self) -> dict[str, Any]:
        """Of the model's verdicts that took a side and met a move large enough to judge."""
        rows = [row for debate, _, reviews in self._kept if (row := _counts(debate, reviews))[0]]
        return hit_rate_of(np.array(rows, dtype=np.float64))


def hit_rate_of(counts: Floats) -> dict[str, Any]:
    """`counts` has a row of `_counts` for each debate.

    Chance is what the same verdicts would score in another order, so that always buying a rising market
    shows no skill.
    """
    if not len(counts):
        return {"judged": 0, "hit_rate": None, "chance": None, "hit_rate_lead_interval": None}
    hits, chance = _hits_and_chance(counts.sum(axis=0))
    margin = bootstrap_margin(counts, lambda sums: np.subtract(*_hits_and_chance(sums)))
    lead = float(hits - chance)
    return {
        "judged": int(counts[:, 0].sum()),
        "hit_rate": float(hits),
        "chance": float(chance),
        "hit_rate_lead_interval": [lead - margin, lead + margin] if len(counts) >= FEWEST_ROWS else None,
    }


def _counts(debate: Debate, reviews: list[Review]) -> tuple[int, int, int, int]:
    """Judged verdicts, the right ones, the rises, and the calls for a rise."""
    spoken = {each.symbol for each in debate.opinions if each.action and each.speaker != RULES}
    calls = [(bool(r.right), r.return_z > 0) for r in reviews if r.right is not None and r.symbol in spoken]
    return (
        len(calls),
        sum(right for right, _ in calls),
        sum(rose for _, rose in calls),
        sum(right == rose for right, rose in calls),
    )


def _hits_and_chance(counts: Floats) -> tuple[Floats, Floats]:
    hits, rises, bullish = counts[1:] / counts[0]
    return hits, rises * bullish + (1 - rises) * (1 - bullish)


def leads(own: Curves, rules: Curves | None, bill: float) -> dict[str, Any]:
    """The model's leads in return, after its `bill`, which is a fraction of the starting cash.

    The rules hold more or less than the model. So its rival is its own yardstick, with the rules' daily lead
    over theirs.
    """
    billed = own.own.after_bill(bill)
    if rules is None:
        return {"lead_over_constant": _lead(billed, own.constant), "lead_over_rules": None}
    ahead = (1 + rules.own.daily_returns) / (1 + rules.constant.daily_returns)
    rival = replace(own.constant, daily_returns=(1 + own.constant.daily_returns) * ahead - 1)
    return {"lead_over_constant": _lead(billed, own.constant), "lead_over_rules": _lead(billed, rival)}


def _lead(own: Curve, other: Curve) -> dict[str, Any]:
    days, _, lead, *_ = lead_over(own, other)
    return {"value": lead.value, "interval": lead.interval if days >= FEWEST_ROWS else None}
