"""Against SciPy, or against values that can be worked out on paper."""

import math

import numpy as np
import pytest
from scipy import integrate, optimize, stats

from remem.policy.training import ridge
from remem.scoring import statistics

RETURNS = np.random.default_rng(0).gamma(2, 0.01, 500) - 0.018


def test_the_t_statistic_is_students_on_the_sums_of_blocks():
    blocks = np.arange(500) // 4 * 10
    expected = stats.ttest_1samp(RETURNS.reshape(-1, 4).sum(axis=1), 0).statistic
    assert statistics.t_statistic(RETURNS, blocks) == pytest.approx(expected)


def test_neighbouring_blocks_add_their_covariance_to_the_variance():
    # Deviations of -2, -1, 1 and 2 from a mean of 3: squares add to 10, and neighbours' products to 3.
    values = np.array([1.0, 2.0, 4.0, 5.0])
    assert statistics.overlapping_t_statistic(values, np.arange(4)) == pytest.approx(3 * math.sqrt(3 / 4))


@pytest.mark.parametrize(
    ("values", "blocks"), [([1.0, 2.0, 4.0, 5.0], [0, 2, 4, 6]), ([1.0, 5.0, 2.0, 4.0], [0, 1, 2, 3])]
)
def test_blocks_that_lie_apart_or_offset_each_other_count_as_independent(values, blocks):
    found = statistics.overlapping_t_statistic(np.array(values), np.array(blocks))
    assert found == pytest.approx(stats.ttest_1samp(values, 0).statistic)


def test_correlation_and_r_squared_agree_with_a_regression():
    other = RETURNS + np.random.default_rng(1).normal(0, 0.02, 500)
    line = stats.linregress(other, RETURNS)
    assert statistics.correlation(other, RETURNS) == pytest.approx(line.rvalue)
    assert statistics.r_squared(RETURNS, line.intercept + line.slope * other) == pytest.approx(line.rvalue**2)


def test_sharpe_ratio_and_drawdown_of_a_worked_example():
    assert statistics.sharpe(np.array([0.03, -0.01]), 400) == pytest.approx(0.01 / 0.02 * 20)
    assert statistics.drawdowns(np.array([0.9, 1.2, 0.6, 1.5, 1.0])).max() == pytest.approx(0.5)
    assert statistics.drawdowns(np.array([0.9, 1.2])).max() == pytest.approx(0.1)


def test_flat_returns_give_zero_and_no_error():
    flat = np.zeros(30)
    assert statistics.sharpe(flat, 365) == statistics.deflated_sharpe(flat, 5) == 0
    assert statistics.t_statistic(flat, np.arange(30)) == statistics.correlation(flat, flat) == 0


def test_with_one_trial_the_deflated_sharpe_is_the_probabilistic_one():
    observed = RETURNS.mean() / RETURNS.std()
    variance = 1 - stats.skew(RETURNS) * observed + (stats.kurtosis(RETURNS) + 2) / 4 * observed**2
    expected = stats.norm.cdf(observed * math.sqrt(499 / variance))
    assert statistics.deflated_sharpe(RETURNS, 1) == pytest.approx(expected)


@pytest.mark.parametrize("trials", [10, 100, 1_000])
def test_the_expected_best_of_many_is_near_the_exact_integral(trials):
    def density_times_value(value):
        return value * trials * stats.norm.pdf(value) * stats.norm.cdf(value) ** (trials - 1)

    exact, _ = integrate.quad(density_times_value, -8, 8)
    assert statistics.expected_best_of(trials) == pytest.approx(exact, abs=0.04)


def test_the_luckiest_of_many_worthless_strategies_deflates_to_even_odds():
    sweeps = np.random.default_rng(2).normal(size=(100, 50, 250))
    winners = [sweep[sweep.mean(axis=1).argmax()] for sweep in sweeps]
    assert np.mean([statistics.deflated_sharpe(each, 1) for each in winners]) > 0.97
    assert np.mean([statistics.deflated_sharpe(each, 50) for each in winners]) == pytest.approx(0.5, abs=0.05)


def test_ridge_finds_the_penalties_that_maximise_the_evidence():
    rng, groups = np.random.default_rng(4), np.array([0, 0, 0, 5, 5, 5])
    inputs = rng.normal(size=(120, 6))
    target = inputs @ [1, -0.8, 0.6, 0.3, -0.3, 0.2] + rng.normal(size=120)

    def minus_evidence(log_penalties):
        covariance = np.eye(120) + inputs * np.exp(-log_penalties).repeat(3) @ inputs.T
        return -stats.multivariate_normal.logpdf(target, cov=covariance)

    penalties = np.exp(optimize.minimize(minus_evidence, [2, 2]).x).repeat(3)
    padded = np.vstack([inputs, np.diag(np.sqrt(penalties))]), np.append(target, np.zeros(6))
    expected = np.linalg.lstsq(*padded)[0]
    assert ridge.solve(inputs.T @ inputs, inputs.T @ target, groups) == pytest.approx(expected, abs=1e-4)


def test_ridge_shrinks_a_group_that_explains_nothing_to_nothing():
    weights = ridge.solve(100 * np.eye(4), np.array([50.0, -50.0, 5.0, -5.0]), np.array([0, 0, 1, 1]))
    # With orthogonal inputs a weight keeps 1 - 1/z² of itself, or none. Here z is 5, and then 0.5.
    assert weights == pytest.approx([0.48, -0.48, 0, 0], abs=1e-5)


def test_a_sample_repeated_four_times_counts_once():
    assert ridge.redundancy(RETURNS.repeat(4), np.arange(2_000) // 4) == pytest.approx(4)
    assert ridge.redundancy(RETURNS, np.arange(500)) == pytest.approx(1)
