"""The lead and its two intervals, on returns whose truth is known."""

import numpy as np
import pytest

from remem.scoring.conclusions import conclude
from remem.scoring.curves import Curve
from remem.scoring.intervals import bootstrap_margin, running_margins
from remem.scoring.leads import bounded_sharpe, deflated_lead, lead_over, running_lead
from remem.times import DAY
from tests.support.markets import START


def curve(log_returns, days=None):
    """With more `days` than returns, it has halted."""
    times, unused = START + DAY * np.arange(1, (days or len(log_returns)) + 1), np.zeros(len(log_returns))
    return Curve.of(times, DAY, np.exp(np.cumsum(log_returns)), unused, unused)


def noise(random, days, size):
    """With fat tails, and a volatility that changes every ten days."""
    volatility = np.exp(random.normal(-0.09, 0.3, days // 10 + 1)).repeat(10)[:days]
    return size * volatility * random.standard_t(4, days) / np.sqrt(2)


def pair(seed, days, edge_a_day=0.0):
    """Two portfolios in one market, whose daily difference has a deviation of about 0.5%."""
    random = np.random.default_rng(seed)
    market = noise(random, days, 0.02)
    own, other = (market + noise(random, days, 0.0035) for _ in range(2))
    return curve(own + edge_a_day), curve(other)


def misses_zero(bounded):
    return bounded.low > 0 or bounded.high < 0


@pytest.mark.parametrize("days", [60, 365])
def test_without_an_edge_about_one_finished_test_in_twenty_misses_zero(days):
    leads = [lead_over(*pair(seed, days)) for seed in range(300)]
    assert 0.02 < np.mean([misses_zero(lead.in_sharpe) for lead in leads]) < 0.08
    assert 0.02 < np.mean([misses_zero(lead.in_return) for lead in leads]) < 0.08


def test_an_edge_of_three_standard_errors_is_found_about_five_times_in_six():
    leads = [lead_over(*pair(seed, 365, 3 * 0.005 / np.sqrt(365))) for seed in range(100)]
    assert 0.72 < np.mean([lead.in_sharpe.low > 0 for lead in leads]) < 0.95
    assert 0.72 < np.mean([lead.in_return.low > 0 for lead in leads]) < 0.95


def test_the_margins_of_independent_returns_are_those_of_the_textbook():
    own, other = (curve(each) for each in np.random.default_rng(0).normal(0, 0.01, (2, 7_300)))
    value, _, high = lead_over(own, other).in_sharpe
    assert high - value == pytest.approx(1.96 * np.sqrt(2 / 20), rel=0.1)
    value, _, high = bounded_sharpe(own)
    assert (value, high - value) == (own.sharpe, pytest.approx(1.96 * np.sqrt(1 / 20), rel=0.1))


def test_the_bootstrap_finds_the_error_of_a_mean_of_dependent_days():
    # Sums of two neighbouring shocks: the mean's error is 2/sqrt(n). Independence would say 1.41/sqrt(n).
    shocks = np.random.default_rng(3).normal(size=8_001)
    margin = bootstrap_margin((shocks[1:] + shocks[:-1])[:, None], lambda sums: sums[0] / 8_000)
    assert margin == pytest.approx(1.96 * 2 / np.sqrt(8_000), rel=0.1)


@pytest.mark.parametrize("days", [1, 7, 125, 128])
def test_each_draw_of_the_bootstrap_has_as_many_days_as_the_test_and_favours_none(days):
    draws = []
    bootstrap_margin(np.eye(days), lambda sums: draws.append(sums) or sums[0])
    assert set(draws[0].sum(axis=0)) == {days}
    assert draws[0].mean(axis=1) == pytest.approx(1, abs=0.1)


def test_luck_that_lasts_widens_both_intervals():
    lasting = np.random.default_rng(0).normal(size=500).repeat(4)
    shuffled = np.random.default_rng(1).permutation(lasting)
    for margin in (
        lambda values: running_margins(values)[-1],
        lambda values: bootstrap_margin(values[:, None], lambda sums: sums[0]),
    ):
        assert margin(lasting) / margin(shuffled) == pytest.approx(2, rel=0.2)


def test_looking_again_and_again_for_three_years_seldom_finds_an_edge_that_is_not_there():
    looks, running, naive = np.arange(30, 1_095, 7), 0, 0
    for seed in range(150):
        values = noise(np.random.default_rng(seed), 1_095, 0.005)
        sums = np.abs(np.cumsum(values)[looks - 1])
        running += (sums > running_margins(values)[looks - 1]).any()
        naive += (sums > 1.96 * values.std() * np.sqrt(looks)).any()
    assert running / 150 <= 0.05
    assert naive / 150 > 0.25


def test_a_running_test_finds_an_edge_of_five_standard_errors_in_a_year_among_eight():
    leads = [running_lead(*pair(seed, 365, 5 * 0.005 / np.sqrt(365)), entrants=8) for seed in range(100)]
    assert 0.75 < np.mean([lead.low > 0 for lead in leads]) < 0.97


def test_a_running_and_a_finished_test_give_one_lead_which_is_the_difference_in_money_after_the_bill():
    own, other = pair(0, 365, 0.002)
    finished, running = (
        lead_over(own.after_bill(0.03), other).in_return,
        running_lead(own.after_bill(0.03), other, 1),
    )
    assert finished.value == running.value == pytest.approx(own.equity[-1] - 0.03 - other.equity[-1])
    assert running.low < finished.low < finished.high < running.high


def test_a_lead_over_a_halted_portfolio_ends_with_its_halt():
    ours, theirs = np.random.default_rng(0).normal(0.001, 0.01, (2, 500))
    going_on, halted, both_short = (
        curve(ours),
        curve(theirs[:100], days=500),
        (curve(ours[:100]), curve(theirs[:100])),
    )
    assert lead_over(going_on, halted) == lead_over(*both_short)
    assert deflated_lead(going_on, halted, 3) == deflated_lead(*both_short, 3)
    assert halted.figures() == both_short[1].figures()


@pytest.mark.parametrize("days", [1, 2, 100])
@pytest.mark.parametrize("bill", [0, 0.01, 2])
def test_cash_has_no_lead_in_sharpe_ratio_over_cash_and_is_behind_by_its_bill(days, bill):
    cash = curve(np.zeros(days))
    lead = lead_over(cash.after_bill(bill), cash)
    assert lead.in_sharpe == (0, 0, 0)
    assert lead.in_return == pytest.approx([-min(bill, 1)] * 3, abs=1e-5)


@pytest.mark.parametrize(
    ("days", "edge", "deflated", "seen", "words"),
    [
        (59, 0.01, 1, False, "Too little data"),
        (60, 0.01, 1, False, "There is evidence"),
        (60, 0.01, 1, True, "the model was trained"),
        (60, 0.01, 0.9, False, "within luck"),
        (60, -0.01, 0, False, "did worse"),
    ],
)
def test_an_edge_takes_sixty_unseen_days_a_lead_and_a_deflated_sharpe_ratio(
    days, edge, deflated, seen, words
):
    found = conclude("it", lead_over(*pair(0, days, edge)), deflated, seen_in_training=seen)
    assert words in found.sentence
    assert found.edge == (words == "There is evidence")
