"""Checkpoints that a release wrote."""

import hashlib
from pathlib import Path

import numpy as np

from remem.market.timescale import Timescale
from remem.policy import Policy
from remem.progress import silent
from remem.settings import Settings
from remem.settings.loading import with_overrides
from remem.times import DAY, MINUTE
from remem_lab.backtest.backtesting import Backtest
from remem_lab.trainer.retraining import Job
from tests.support.markets import random_walk

FORMAT_1 = Path(__file__).parents[1] / "fixtures/release-1/model.safetensors"
SETTINGS = with_overrides(Settings(), {"market.interval": "15m"})


def load(path):
    return Policy.load(path, Timescale(15 * MINUTE), SETTINGS.prior)


def days_until(end):
    return random_walk(600, interval=DAY, start=end // DAY * DAY - 600 * DAY)


def test_a_format_1_checkpoint_keeps_its_name_and_follows_the_trend_rule_alone():
    policy = load(FORMAT_1)
    assert policy.name == hashlib.sha256(FORMAT_1.read_bytes()).hexdigest()[:12]
    start = policy.card.end // DAY * DAY + DAY
    plan = Backtest(SETTINGS, policy=policy, start=start + 2 * DAY, history=[days_until(start)])
    market = [random_walk(4 * 96, interval=15 * MINUTE, start=start)]
    hybrid, rule = (
        each.run(market).decisions["prior"].to_numpy()
        for each in (plan, Backtest(SETTINGS, "slow_trend", start=plan.start, history=plan.history))
    )
    sized_by_the_risk_forecast = hybrid / rule
    assert 0.549 < sized_by_the_risk_forecast.min() <= sized_by_the_risk_forecast.max() < 1.251
    assert hybrid.tolist() == plan.changed({"network": False}).run(market).decisions["prior"].to_list()


def test_a_format_1_checkpoint_gains_a_slow_network_at_the_next_refit(tmp_path):
    (current := tmp_path / "current.safetensors").write_bytes(FORMAT_1.read_bytes())
    old = load(current)

    def job_after(days):
        now = old.card.end + days * DAY
        return Job(SETTINGS, [], [], None, current, False, {"BTCUSDT": days_until(now)}, now).run(silent)

    assert job_after(1).checkpoint is None
    new = load(job_after(180).checkpoint)
    assert new.slow.fits[-1].network
    np.testing.assert_equal(new.network.weights, old.network.weights)
