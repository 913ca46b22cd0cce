"""Training by PPO. `benchmarks/rl_agent.py` has the full runs."""

import json
import math

import numpy as np
import pytest
import torch
from typer.testing import CliRunner

from remem.errors import UserError
from remem.market.frame import FeatureFrame
from remem.policy.network import softmax
from remem.policy.rl.agent import Agent
from remem.times import DAY, HOUR, MINUTE, iso
from remem_cli.main import app
from remem_lab.backtest.backtesting import Backtest
from remem_lab.backtest.replay import HistoricalReplay
from remem_lab.rl import ppo
from remem_lab.rl.environment import Episodes, TradingEnv
from remem_lab.rl.training import MOST_BARS, MOST_MEMORY_STEPS, training_start
from tests.support.agents import NO_COSTS, random_agent
from tests.support.bots import make_settings
from tests.support.lab_markets import Advisor
from tests.support.markets import START, from_closes, random_walk, write_market

pytestmark = pytest.mark.slow

SMALL = random_walk(4 * 96, interval=15 * MINUTE)
_MAY_DIFFER = dict.fromkeys(("params", "run"))


def remem(*arguments):
    return CliRunner().invoke(app, [*map(str, arguments)], catch_exceptions=False).stdout


def test_without_fees_it_learns_a_planted_edge():
    """Each minute repeats 60% of the one before, so following that is right on 70% of bars."""
    returns = np.random.default_rng(1).normal(0, 5e-4, 4 * 1440)
    for bar in range(1, len(returns)):
        returns[bar] += 0.6 * returns[bar - 1]
    candles = from_closes((40_000 * np.exp(returns.cumsum())).round(2))
    plan = Backtest(make_settings(NO_COSTS), "rl", start=START + 3 * DAY, params={"steps": 32_000})
    summary, tested = plan.run([candles]).summary, returns[3 * 1440 :]
    best = tested[1:][tested[:-1] > 0].sum()
    assert summary["bar_accuracy"] > 0.62
    assert math.log1p(summary["net_return"]) - math.log1p(summary["constant"]["net_return"]) > 0.3 * best > 0
    first, *_, last = summary["model"]["updates"]
    assert first["entropy"] == pytest.approx(math.log(3), abs=0.05)
    assert last["entropy"] < first["entropy"]
    assert last["reward_bps"] > first["reward_bps"]
    assert summary["model"]["to"] == summary["from"]


def test_the_command_trains_the_agent_that_a_backtest_trains_for_itself(tmp_path):
    given = (
        "--strategy",
        "rl",
        "--data",
        write_market(tmp_path / "data", [SMALL]),
        "--seed",
        3,
        "--fee-bps",
        2,
    )
    cut, out = iso(START + 3 * DAY), tmp_path / "agent.safetensors"
    said = remem("train", *given, "--set", "steps=1", "--to", cut, "--out", out)
    own, loaded = (
        json.loads(remem("backtest", *given, "--from", cut, "--json", *more))
        for more in (("--set", "steps=1"), ("--model", out))
    )
    assert own | _MAY_DIFFER == loaded | _MAY_DIFFER
    assert own["fills"] > 0
    for words in ("Entropy", "KL", f"Agent {own['model']['name']}", "at a fee of 2 bp"):
        assert words in said


def test_where_a_language_model_debates_it_learns_from_that_models_verdicts():
    plan = Backtest(
        make_settings(), "rl", speaker=Advisor(random_walk(4 * 1440), 0, seed=0), params={"steps": 1}
    )
    summary = plan.run([SMALL]).summary
    assert summary["model"]["speakers"] == ["llm"]
    assert plan.first_debated([SMALL]) == START


def test_numpy_gives_the_probabilities_that_torch_trained():
    plan = Backtest(make_settings(), "rl")
    inputs = HistoricalReplay(plan.settings).run([FeatureFrame.of(SMALL)], every_bar_from=0)
    episodes, rules = Episodes(inputs, START + 3 * DAY), plan.rules
    learner = ppo.make_learner(episodes, rules, gamma=0.5, seed=0)
    for parameter in learner.policy.parameters():
        torch.nn.init.normal_(parameter, std=0.2)
    seen, _ = learner.policy.obs_to_tensor(TradingEnv(episodes, rules).reset()[0])
    expected = learner.policy.get_distribution(seen).distribution.probs.tolist()[0]
    logits = Agent(ppo.weights_of(learner), random_agent().card).logits(episodes.symbols["BTCUSDT"].seen)
    assert softmax(logits)[3 * 96] == pytest.approx(expected, abs=1e-5)


def test_training_takes_only_the_latest_bars_of_a_large_market():
    minutes = [from_closes(np.ones(MOST_BARS), symbol) for symbol in ("BTCUSDT", "ETHUSDT")]
    assert training_start(minutes) == START + MOST_BARS // 2 * MINUTE
    hours = from_closes(np.ones(10 * MOST_MEMORY_STEPS), interval=HOUR)
    assert len(hours.between(training_start([hours]))) == 2 * MOST_MEMORY_STEPS
    assert training_start([SMALL]) == START


def test_a_strategy_that_learns_nothing_cannot_be_trained(tmp_path):
    with pytest.raises(UserError, match="Give --strategy hybrid or rl"):
        remem("train", "--strategy", "sma", "--data", tmp_path, "--out", tmp_path / "model")
