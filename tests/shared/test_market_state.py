import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from remem.market.candles import Candles
from remem.market.frame import FeatureFrame
from remem.market.state import COLUMN, StateTracker, annual_vol
from remem.market.timescale import Timescale
from remem.times import DAY, HOUR, MINUTE
from tests.support.markets import START, from_closes, random_walk

WALK = random_walk(3000, interval=5 * MINUTE)


@given(st.lists(st.integers(1, 2999), unique=True, max_size=30))
def test_states_do_not_depend_on_how_bars_are_batched(cuts):
    tracker = StateTracker(Timescale(5 * MINUTE))
    edges = [0, *sorted(cuts), len(WALK)]
    parts = [tracker.extend(WALK[a:b]) for a, b in itertools.pairwise(edges)]
    np.testing.assert_array_equal(np.concatenate(parts), FeatureFrame.of(WALK).states)


def test_a_restart_with_one_lookback_and_a_bar_gives_the_same_states():
    np.testing.assert_array_equal(
        FeatureFrame.of(WALK[500:]).states[2016:], FeatureFrame.of(WALK).states[2516:]
    )


def test_a_state_needs_a_day_of_bars():
    assert FeatureFrame.of(WALK).ready.argmax() == 287


def test_volatility_level_recovers_the_true_volatility():
    assert annual_vol(FeatureFrame.of(random_walk(3000)).states[-1]) == pytest.approx(
        6e-4 * 525_600**0.5, rel=0.06
    )


def test_a_flat_market_without_volume_has_finite_states_and_outcomes():
    frame = FeatureFrame.of(from_closes([100] * 2000, volume=np.zeros(2000)))
    outcomes = frame.outcomes(np.array([1500]))
    assert np.isfinite(frame.states[1439:]).all()
    assert (outcomes.return_z[0], outcomes.log_vol_ratio[0], outcomes.drawdown_z[0]) == (0, 0, 0)


def test_no_return_is_taken_across_a_hole():
    before = from_closes([100] * 1500)
    after = from_closes([200] * 300, start=START + 1510 * MINUTE)
    frame = FeatureFrame.of(Candles.join([before, after]))
    assert frame.states[1500, COLUMN["return_1h"]] == 0
    assert frame.outcomes(np.array([1450, 1499, 1500])).index.tolist() == [1500]


def test_an_outcome_covers_exactly_the_next_horizon():
    closes = np.full(2000, 100.0)
    closes[1600], closes[1740], closes[1741] = 90, 110, 50
    outcomes = FeatureFrame.of(from_closes(closes)).outcomes(np.array([1500, 1760]))
    assert outcomes.index.tolist() == [1500]
    assert outcomes.log_return[0] == pytest.approx(np.log(1.1))
    assert outcomes.drawdown_z[0] / outcomes.return_z[0] == pytest.approx(np.log(100 / 90) / np.log(1.1))


@pytest.mark.parametrize(
    ("interval", "horizon"), [(MINUTE, 4 * HOUR), (15 * MINUTE, 4 * HOUR), (HOUR, 8 * HOUR), (DAY, 8 * DAY)]
)
def test_the_horizon_follows_the_interval(interval, horizon):
    assert Timescale(interval).horizon == horizon
