"""Checkpoints that a release wrote."""

import hashlib
import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy

from remem.errors import UserError
from remem.market.timescale import Timescale
from remem.policy import Policy
from remem.policy.rl.agent import Agent
from remem.policy.rl.observations import Observations
from remem.progress import silent
from remem.settings import Settings
from remem.settings.loading import with_overrides
from remem.times import DAY, MINUTE
from remem_lab.backtest.backtesting import Backtest
from remem_lab.trainer.retraining import Job
from tests.support.markets import random_walk

FIXTURES = Path(__file__).parents[1] / "fixtures"
FORMAT_1, FORMAT_2 = (FIXTURES / f"checkpoints/format-{number}.safetensors" for number in (1, 2))
SETTINGS = with_overrides(Settings(), {"market.interval": "15m"})


def load(path):
    return Policy.load(path, Timescale(15 * MINUTE), SETTINGS.prior)


def days_until(end):
    return random_walk(600, interval=DAY, start=end // DAY * DAY - 600 * DAY)


def recorded_with(path):
    """Inputs, and what the release that wrote the checkpoint answered."""
    with np.load(path.with_suffix(".npz")) as arrays:
        return dict(arrays)


@pytest.fixture(params=["as released", "saved anew"])
def opened(request, tmp_path):
    def saved_anew(path):
        replace(load(path)).save(tmp_path / "new")
        with safetensors.safe_open(tmp_path / "new", "np") as file:
            assert json.loads(file.metadata()["remem"])["format"] == 3
        return load(tmp_path / "new")

    return load if request.param == "as released" else saved_anew


@pytest.mark.parametrize("path", [FORMAT_1, FORMAT_2], ids=["format 1", "format 2"])
def test_a_released_fast_network_gives_the_released_outputs(opened, path):
    network, recorded = opened(path).network, recorded_with(path)
    rows, expected = recorded["fast_rows"], pytest.approx(recorded["fast"], abs=1e-12)
    assert network.predict(rows) == expected
    assert np.concatenate([network.predict(row[None]) for row in rows]) == expected


def test_a_released_slow_network_gives_the_released_outputs(opened):
    network, recorded = opened(FORMAT_2).slow.fits[0].network, recorded_with(FORMAT_2)
    assert recorded["slow"].std() > 0.01
    assert network.predict(recorded["slow_rows"]) == pytest.approx(recorded["slow"], abs=1e-12)


def test_a_released_agent_gives_the_released_logits():
    agent, recorded = (
        Agent.load(FIXTURES / "release-2/agent.safetensors", 15 * MINUTE),
        recorded_with(FORMAT_2),
    )
    seen = Observations(np.full(8, True), *map(recorded.get, ("state", "memory", "embeddings", "verdict")))
    assert agent.logits(seen).tolist() == recorded["logits"].tolist()


@pytest.mark.parametrize("path", [FORMAT_1, FORMAT_2], ids=["format 1", "format 2"])
def test_a_released_checkpoint_keeps_its_name_and_is_copied_unchanged(path, tmp_path):
    load(path).save(tmp_path / "copy")
    assert (tmp_path / "copy").read_bytes() == path.read_bytes()
    assert load(path).name == hashlib.sha256(path.read_bytes()).hexdigest()[:12]


@pytest.mark.parametrize(
    ("fields", "tensors", "words"),
    [
        ({"format": 4}, {}, "has format 4, and this release reads up to 3"),
        ({"format": 0}, {}, "has format 0"),
        ({"slow": []}, {}, "is damaged"),
        ({}, {"slow.0.head": np.zeros((2, 7, 1))}, "is damaged"),
        ({}, {"slow.0.state": np.zeros(3)}, "is damaged"),
        ({}, {"fusion.weight": np.zeros((32, 47))}, "is damaged"),
        ({}, {"offset": np.full(7, np.inf)}, "not finite"),
    ],
)
def test_a_checkpoint_that_cannot_trade_is_refused_as_it_is_opened(tmp_path, fields, tensors, words):
    with safetensors.safe_open(FORMAT_2, "np") as file:
        card = json.loads(file.metadata()["remem"]) | fields
    weights = safetensors.numpy.load_file(FORMAT_2) | tensors
    safetensors.numpy.save_file(weights, tmp_path / "model", {"remem": json.dumps(card)})
    with pytest.raises(UserError, match=f"{words}.*`remem train`"):
        load(tmp_path / "model")


def test_a_format_1_checkpoint_follows_the_trend_rule_alone():
    policy = load(FIXTURES / "release-1/model.safetensors")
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
