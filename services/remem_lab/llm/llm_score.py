"""How well a language model did: its calls against chance, and its result against its rivals'."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from remem.contracts.reasoning import RULES, Debate, DebateUpdate, Exchange, Review
from remem.debate.protocol import Transcript
from remem.debate.transcripts import debate_of, export_line, reviewed
from remem.market.candles import Floats
from remem.market.timescale import Timescale
from remem.scoring.statistics import block_resamples
from remem_lab.backtest.measures import Curve

FEWEST = 30
"""Days or judged debates. Fewer say too little about luck."""
_DRAWS, _ERRORS_IN_95 = 500, 1.96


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
    return {
        "judged": int(counts[:, 0].sum()),
        "hit_rate": float(hits),
        "chance": float(chance),
        "hit_rate_lead_interval": _interval(counts, lambda sums: np.subtract(*_hits_and_chance(sums))),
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


def after_bill(curve: Curve, bill: float) -> Curve:
    """`bill` is a fraction of the starting cash, and is paid in equal parts."""
    equity = curve.equity - np.linspace(0, bill, len(curve.equity))
    return replace(curve, equity=equity, daily_returns=curve.daily_returns - bill / len(curve.daily_returns))


def lead(own: tuple[Curve, Curve], rival: tuple[Curve, Curve] | None = None) -> dict[str, Any]:
    """How much more it ended with than its yardstick, as a fraction of what that did.

    Each is a curve and its yardstick. A rival is compared by its own lead, and so at the same exposure.
    """
    daily = _daily_lead(*own) - (_daily_lead(*rival) if rival else 0)
    interval = _interval(daily, lambda sums: sums)
    return {"value": float(np.expm1(daily.sum())), "interval": interval and np.expm1(interval).tolist()}


def _daily_lead(curve: Curve, constant: Curve) -> Floats:
    return np.asarray(np.log1p(curve.daily_returns) - np.log1p(constant.daily_returns))


def _interval(rows: Floats, of_sums: Callable[[Floats], Floats]) -> list[float] | None:
    """95%, for a figure that is made of the sums of the rows.

    Resampling blocks of rows sees luck that lasts, but has few blocks to go on in a short run. So single rows
    are resampled too, and the wider result counts.
    """
    if (count := len(rows)) < FEWEST:
        return None
    resamples = (
        block_resamples(count, _DRAWS, seed=0),
        np.random.default_rng(0).integers(count, size=(_DRAWS, count)),
    )
    error = max(of_sums(np.array([rows[draw].sum(axis=0) for draw in draws]).T).std() for draws in resamples)
    figure = of_sums(rows.sum(axis=0))
    return [float(figure - _ERRORS_IN_95 * error), float(figure + _ERRORS_IN_95 * error)]
