import numpy as np
import pytest

from remem.policy.fast_network import RETURN, RISK
from remem.policy.inputs import INPUTS, columns
from remem.policy.training.fitting import convincing, fit
from remem.policy.training.samples import Samples
from remem.scoring.statistics import t_statistic

HORIZON, HORIZONS, TRIES = 16, 120, 4_000
TIMES = np.arange(HORIZON * HORIZONS)


@pytest.fixture(scope="module")
def luck():
    """Each value is the sum of the next horizon's shocks, as an outcome is."""
    totals = np.random.default_rng(0).normal(size=(TRIES, len(TIMES) + HORIZON)).cumsum(axis=1)
    return totals[:, HORIZON:] - totals[:, :-HORIZON]


def test_noise_on_overlapping_outcomes_is_kept_about_one_time_in_forty(luck):
    as_if_independent = np.mean([t_statistic(gains, TIMES // HORIZON) >= 2 for gains in luck])
    assert as_if_independent == pytest.approx(0.052, abs=0.01)
    assert np.mean([convincing(gains, TIMES, HORIZON) for gains in luck]) == pytest.approx(0.023, abs=0.006)


def test_a_real_gain_is_kept(luck):
    assert np.mean([convincing(gains + 1.5, TIMES, HORIZON) for gains in luck[:200]]) > 0.95


def fitted_on(outcomes_of):
    """`outcomes_of` rows gives their returns and log volatility ratios, to which noise is added."""
    random, count = np.random.default_rng(0), 4 * len(TIMES)
    rows, noise, zeros = (
        random.normal(size=(count, len(INPUTS))),
        random.normal(size=(2, count)),
        np.zeros(count),
    )
    returns, risks = outcomes_of(rows)
    outcomes = returns + noise[0], risks + 0.2 * noise[1]
    return fit(Samples(TIMES.repeat(4), zeros, rows, *outcomes, zeros, zeros), HORIZON, seed=0), rows


def test_it_learns_a_product_of_two_streams_and_stays_silent_on_the_risk():
    def product(rows):
        return rows[:, columns("state.")[0]] * rows[:, columns("memory.")[0]]

    fitted, rows = fitted_on(lambda rows: (product(rows), 0))
    assert np.corrcoef(fitted.network.predict(rows)[:, RETURN], product(rows))[0, 1] > 0.85
    assert fitted.network.weights["critic.weight"].any(axis=1).tolist() == [True, False]


def test_it_takes_in_an_embedding_that_foretells_the_risk_with_the_second_releases_losses():
    fitted, rows = fitted_on(lambda rows: (0, 0.3 * rows[:, -1]))
    assert np.corrcoef(fitted.network.predict(rows)[:, RISK], rows[:, -1])[0, 1] > 0.95
    assert (fitted.embedding_helps, fitted.epochs) == (True, 9)
    assert fitted.losses.training[::3] == pytest.approx([0.9139, 0.7153, 0.6708, 0.6654], abs=2e-4)
    assert fitted.losses.validation[::3] == pytest.approx([0.9093, 0.6191, 0.5831, 0.5727], abs=2e-4)
