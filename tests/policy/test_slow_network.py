from dataclasses import replace

import numpy as np
import pytest

from remem.policy import Policy
from remem.policy.card import SlowCard
from remem.policy.slow.history import SlowHistory
from remem.policy.slow.network import slow_inputs
from remem.policy.slow.policy import SlowFit, SlowPolicy, cut_in_force
from remem.policy.training.refits import cuts_due
from remem.policy.training.slow_fitting import fit_slow
from remem.policy.training.slow_samples import SlowSamples
from remem.settings import Settings
from remem.settings.loading import with_overrides
from remem.times import DAY, parse_time
from remem_lab.research.evaluation.look_ahead import other_future
from tests.support.slow_markets import FIRST_DAY, daily_market

SETTINGS = Settings()
MARKET = daily_market("trend", 700, coins=2)
CUT = FIRST_DAY + 600 * DAY
SPRING, AUTUMN = parse_time("2024-03-18"), parse_time("2024-09-14")


def history_of(market):
    return SlowHistory(SETTINGS.slow, market)


def unfitted(*cuts):
    return SlowPolicy([SlowFit(SlowCard(cut=cut, symbols=[], days=0, samples=0), None) for cut in cuts])


@pytest.fixture(scope="module")
def history():
    return history_of(MARKET)


@pytest.fixture(scope="module")
def inputs(history):
    rows = np.arange(600, 700)
    return slow_inputs(history.states[rows], history.recall(rows))


@pytest.fixture(scope="module")
def fit(history):
    return fit_slow(history, CUT, SETTINGS)


def test_a_fit_is_the_same_whatever_came_after_its_cut(fit, inputs):
    for market in (
        [other_future(each, CUT, 0) for each in MARKET],
        [each.between(end=CUT) for each in MARKET],
    ):
        other = fit_slow(history_of(market), CUT, SETTINGS)
        assert other.card == fit.card
        assert other.network.predict(inputs).tolist() == fit.network.predict(inputs).tolist()


def test_training_starts_from_the_rules_sharpe_ratio_after_costs_and_raises_it(history, fit):
    samples = SlowSamples.until(CUT, history)
    weights = (samples.trend * samples.full_weight).reshape(2, -1)
    traded = np.abs(np.diff(weights, prepend=weights[:, :1]))
    returns = (weights * samples.next_return.reshape(2, -1) - 0.0011 * traded).sum(axis=0)
    losses = fit.card.losses.training
    assert losses[0] == pytest.approx(-returns.mean() / returns.std(ddof=1) * np.sqrt(365), abs=1e-3)
    assert losses[-1] < losses[0] - 0.1


def test_the_network_stays_within_its_reach_and_is_silent_without_inputs(fit, inputs):
    slow, times = SlowPolicy([fit]), np.full(100, CUT + DAY)
    assert 0.01 < np.abs(slow.tilts(times, inputs * 100)).max() <= fit.card.reach
    assert not slow.tilts(times, inputs * np.nan).any()


def test_with_under_a_year_of_days_the_rule_stands_alone(history, inputs):
    early = fit_slow(history, FIRST_DAY + 300 * DAY, SETTINGS)
    assert early.network is None
    assert not SlowPolicy([early]).tilts(np.full(100, CUT), inputs).any()


def test_a_fit_applies_from_a_day_after_its_point_on_the_grid():
    times = np.array([AUTUMN, AUTUMN + DAY - 1, AUTUMN + DAY])
    assert [cut_in_force(time, SETTINGS.slow) for time in times] == [SPRING, SPRING, AUTUMN]
    assert unfitted(SPRING, AUTUMN).in_force(times).tolist() == [0, 0, 1]


def test_only_the_missing_fits_are_due_and_none_when_refits_are_off():
    start, never = SPRING + 9 * DAY, with_overrides(SETTINGS, {"slow.refit_days": 0})
    assert cuts_due(None, start, AUTUMN + 200 * DAY, SETTINGS) == [SPRING, AUTUMN, AUTUMN + 180 * DAY]
    assert cuts_due(unfitted(SPRING), start, AUTUMN - 1, SETTINGS) == []
    assert cuts_due(unfitted(SPRING), start, AUTUMN, SETTINGS) == [AUTUMN]
    assert cuts_due(None, start, AUTUMN, never) == [SPRING]
    assert cuts_due(unfitted(SPRING), start, AUTUMN, never) == []


def test_a_checkpoint_keeps_both_networks_and_their_losses(checkpoint, fit, inputs, tmp_path):
    slow = SlowPolicy([*unfitted(0).fits, fit])
    replace(Policy.load(checkpoint, SETTINGS.timescale, SETTINGS.prior), slow=slow).save(tmp_path / "both")
    loaded = Policy.load(tmp_path / "both", SETTINGS.timescale, SETTINGS.prior)
    assert [each.card for each in loaded.slow.fits] == [each.card for each in slow.fits]
    times = np.full(100, CUT + DAY)
    assert loaded.slow.tilts(times, inputs).tolist() == slow.tilts(times, inputs).tolist()
    assert len(loaded.card.losses.training) == len(loaded.card.losses.validation) > 1
