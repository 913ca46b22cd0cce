import numpy as np
import pytest

from remem.policy.training.fitting import convincing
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
