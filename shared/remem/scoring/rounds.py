"""Scores forecasts, round by round. Each matrix has a row for each round and a column for each coin."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from remem.market.candles import Bools, Floats, Ints
from remem.market.panel import Rounds


@dataclass(frozen=True, eq=False)
class Scorecard:
    """One entrant's rounds that have been scored, oldest first."""

    times: Ints
    scores: Floats
    gains: Floats
    """By how much holding its better half led holding every coin at that size, before costs."""
    turnovers: Floats
    """What had to be traded for that. Both are fractions of the equity that would hold every coin."""
    late_gains: Floats
    """The gains from the end of each round's first bar, which are all that a trade can count on."""
    missed: int = 0

    def __getitem__(self, rows: slice | Bools) -> Self:
        times, scores, gains, turnovers, late_gains = self.columns
        return type(self)(times[rows], scores[rows], gains[rows], turnovers[rows], late_gains[rows])

    @property
    def columns(self) -> tuple[Ints, Floats, Floats, Floats, Floats]:
        return self.times, self.scores, self.gains, self.turnovers, self.late_gains

    @classmethod
    def of(cls, rounds: Rounds, forecasts: Floats) -> Self:
        """NaN leaves a coin out, and a round with no coin is missed. Those before its first do not count."""
        forecasts = np.where(rounds.members, forecasts, np.nan)
        made, ended = (np.asarray(~np.isnan(each).all(axis=1)) for each in (forecasts, rounds.outcomes))
        missed = int((ended & ~made & np.logical_or.accumulate(made)).sum())
        rounds, forecasts, ended = rounds[made], forecasts[made], ended[made]
        held = better_half(forecasts, rounds.members) / rounds.members.sum(axis=1, keepdims=True)
        turnovers = np.abs(np.diff(held, axis=0, prepend=0)).sum(axis=1)
        rounds, forecasts, held = rounds[ended], forecasts[ended], held[ended]
        gains = _gains(held, rounds.returns)
        late_gains = _gains(held, rounds.returns - np.nan_to_num(rounds.early_returns))
        scores = round_scores(forecasts, rounds.outcomes).round(10)
        return cls(rounds.times, scores, gains, turnovers[ended].round(10), late_gains, missed)

    @property
    def break_even_fee_bps(self) -> float | None:
        traded = self.turnovers.sum()
        return float(self.gains.sum() / traded * 1e4) if traded else None


def _gains(held: Floats, returns: Floats) -> Floats:
    moves = np.expm1(returns)
    return np.asarray(np.nansum(held * (moves - np.nanmean(moves, axis=1, keepdims=True)), axis=1)).round(10)


def round_scores(forecasts: Floats, outcomes: Floats) -> Floats:
    """Spearman's correlation, over the coins with an outcome. A forecast that ties them all has 0."""
    said, happened = ranks_among(forecasts, ~np.isnan(outcomes)), np.nan_to_num(centred_ranks(outcomes))
    spread = np.sqrt((said**2).sum(axis=1) * (happened**2).sum(axis=1))
    return np.asarray((said * happened).sum(axis=1) / np.where(spread > 0, spread, 1))


def better_half(forecasts: Floats, members: Bools) -> Bools:
    return ranks_among(forecasts, members) > 0


def ranks_among(forecasts: Floats, members: Bools) -> Floats:
    """The members' centred ranks, with those that are left out tied in the middle. 0 for the rest."""
    among_given = centred_ranks(np.where(members, forecasts, np.nan))
    if not (members & np.isnan(among_given)).any():
        return np.nan_to_num(among_given)
    return np.nan_to_num(centred_ranks(np.where(members, np.nan_to_num(among_given), np.nan)))


def centred_ranks(values: Floats) -> Floats:
    """Within each row, from nearly -0.5 to nearly 0.5. Ties share their mean rank, and NaN stays NaN."""
    order = np.argsort(values, axis=1)
    in_order, places = np.take_along_axis(values, order, axis=1), np.arange(values.shape[1])
    differs = in_order[:, 1:] != in_order[:, :-1]
    firsts = np.maximum.accumulate(np.pad(differs, ((0, 0), (1, 0))) * places, axis=1)
    ends = np.where(np.pad(differs, ((0, 0), (0, 1)), constant_values=True), places, len(places))
    lasts = np.minimum.accumulate(ends[:, ::-1], axis=1)[:, ::-1]
    counts, ranks = (~np.isnan(values)).sum(axis=1, keepdims=True), np.empty(values.shape)
    np.put_along_axis(ranks, order, (firsts + lasts + 1 - counts) / (2 * np.maximum(counts, 1)), axis=1)
    return np.where(np.isnan(values), np.nan, ranks)
