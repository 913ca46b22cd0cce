"""A round's score, and what many of them are taken to show."""

import numpy as np
import pytest
from scipy.stats import spearmanr

from remem.scoring.rounds import Scorecard, round_scores
from remem.scoring.skill import head_to_head, proven_fees_bps, skill_of
from tests.support.ranked_markets import lows, planted, rounds_with

A_YEAR, A_DAY = 2_190, 6


def test_a_score_is_spearmans_correlation_with_the_coins_left_out_tied_in_the_middle():
    random = np.random.default_rng(0)
    forecasts, outcomes = random.integers(0, 6, (40, 12)).astype(float), random.normal(size=(40, 12)).round(1)
    forecasts[:20] = random.normal(size=(20, 12))
    forecasts[:20, :3], outcomes[::3, -1] = np.nan, np.nan
    for forecast, outcome, score in zip(forecasts, outcomes, round_scores(forecasts, outcomes), strict=True):
        forecast, outcome = forecast[~np.isnan(outcome)], outcome[~np.isnan(outcome)]
        assert score == pytest.approx(
            spearmanr(np.nan_to_num(forecast, nan=np.nanmedian(forecast)), outcome)[0]
        )


def test_a_missed_round_is_counted_and_not_scored_and_one_still_open_is_neither():
    order, nothing = np.arange(8.0), np.full(8, np.nan)
    rounds = rounds_with([order / 100] * 5 + [nothing])
    card = Scorecard.of(rounds, np.array([nothing, order, nothing, -order, order * 0, order]))
    assert (card.scores.tolist(), card.missed) == ([1, -1, 0], 1)


def test_the_break_even_fee_is_the_better_halfs_lead_over_what_it_trades():
    rounds = rounds_with(np.log1p([[0.01] * 4 + [-0.01] * 4] * 3))
    right = -np.arange(8.0)
    card = Scorecard.of(rounds, np.array([right, right, -right]))
    assert (card.gains.tolist(), card.turnovers.tolist()) == ([0.005, 0.005, -0.005], [0.5, 0, 1])
    assert card.break_even_fee_bps == pytest.approx(0.005 / 1.5 * 1e4)


@pytest.mark.slow
def test_of_200_without_skill_looked_at_after_every_round_of_a_year_at_most_ten_are_ever_ahead():
    """Each as if it were the only entrant, which is the narrowest interval that any is given."""
    assert sum((lows(planted(0, A_YEAR, seed), entrants=1) > 0).any() for seed in range(200)) <= 10


def test_a_skill_of_a_tenth_on_20_coins_is_called_ahead_within_25_days_among_ten():
    cards = [planted(0.11, 100 * A_DAY, seed) for seed in range(60)]
    assert np.mean([card.scores.mean() for card in cards]) == pytest.approx(0.1, abs=0.005)
    assert (
        np.median([np.flatnonzero(np.append(lows(card, 10), 1) > 0)[0] + 1 for card in cards]) <= 25 * A_DAY
    )


def test_no_verdict_comes_before_thirty_rounds_and_more_entrants_widen_the_interval():
    card = planted(0.9, 29, 0)
    assert skill_of("", "model", card, card, 1).interval == [-1, 1]
    card = planted(0.1, 600, 0)
    (low, high), (lower, higher) = (skill_of("", "model", card, card, count).interval for count in (1, 50))
    assert lower < low < card.scores.mean() < high < higher


def test_two_entrants_are_compared_on_the_rounds_that_they_share():
    random = np.random.default_rng(0)
    rounds = rounds_with(random.normal(size=(200, 10)))
    better, worse = rounds.returns + random.normal(size=(200, 10)), random.normal(size=(200, 10))
    better[:50], worse[150:] = np.nan, np.nan
    one, other = (Scorecard.of(rounds, each) for each in (better, worse))
    found = head_to_head(one, other, 1)
    assert (found.rounds, found.verdict, head_to_head(other, one, 1).verdict) == (100, "ahead", "behind")
    assert found.lead == pytest.approx(one.scores[:100].mean() - other.scores[50:].mean(), abs=1e-6)


def test_luck_seldom_proves_a_fee_and_skill_proves_less_than_its_break_even():
    assert sum(proven_fees_bps(planted(0, 500, seed)).any() for seed in range(100)) <= 5
    card = planted(0.5, 500, 1)
    assert 0.7 * card.break_even_fee_bps < proven_fees_bps(card)[-1] < card.break_even_fee_bps
