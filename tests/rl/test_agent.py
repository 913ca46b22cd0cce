"""A trained agent: its actions, its checkpoint, and its backtests."""

import pickle
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from remem.errors import UserError
from remem.policy.rl.agent import Agent, sample
from remem.policy.rl.observations import EmbeddingSpace
from remem.strategies.context import StrategyContext, Supplies
from remem.times import DAY, HOUR, MINUTE, iso
from remem_lab.api import backtest, repeat
from remem_lab.backtest.backtesting import Backtest
from remem_lab.backtest.simulation import Simulation
from remem_lab.research.evaluation.look_ahead import same_past
from tests.support.agents import random_agent, saved
from tests.support.bots import make_settings
from tests.support.markets import START, random_walk, write_market

pytestmark = pytest.mark.slow

INTERVAL = 15 * MINUTE
MARKET = [random_walk(4 * 96, seed, name, INTERVAL) for seed, name in enumerate(("BTCUSDT", "ETHUSDT"))]
AGENT = random_agent(INTERVAL)
PLAN = Backtest(make_settings(), "rl", start=START + 3 * DAY)


@pytest.fixture(scope="module")
def past():
    return PLAN.prepare(MARKET)


@pytest.fixture
def plan_for(tmp_path):
    return lambda agent: PLAN.with_model(saved(agent, tmp_path / "agent.safetensors"), INTERVAL)


def with_odds(hold, buy, sell):
    return random_agent(INTERVAL, actor__weight=np.zeros((3, 8)), actor__bias=np.log([hold, buy, sell]))


def test_actions_come_as_often_as_their_probabilities_and_differ_by_seed_and_symbol():
    probabilities, times = np.tile([0.2, 0.5, 0.3], (20_000, 1)), np.arange(20_000) * MINUTE
    actions = sample(probabilities, 0, "BTCUSDT", times)
    assert np.bincount(actions) / len(actions) == pytest.approx([0.2, 0.5, 0.3], abs=0.01)
    for other in (sample(probabilities, 1, "BTCUSDT", times), sample(probabilities, 0, "ETHUSDT", times)):
        assert np.mean(other == actions) == pytest.approx(0.2**2 + 0.5**2 + 0.3**2, abs=0.01)


def context_of(past, agent):
    return StrategyContext(past, None, PLAN.rules, Supplies(agent))


def test_a_bar_gets_the_same_signal_alone_as_in_a_block(past):
    def signals(rows):
        found = PLAN.built.signals(context_of(past, AGENT), "BTCUSDT", rows)
        return list(zip(found.exposure.tolist(), found.acts.tolist(), found.edge_bps.tolist(), strict=True))

    block = signals(slice(3 * 96, 4 * 96))
    assert block == [signals(slice(row, row + 1))[0] for row in range(3 * 96, 4 * 96)]
    assert len({each[:2] for each in block}) == 3


@pytest.mark.parametrize("encoder", ["state_encoder", "memory_encoder", "llm_encoder"])
def test_each_stream_moves_its_probabilities(past, encoder):
    deaf = replace(
        AGENT, weights=AGENT.weights | {f"{encoder}.weight": AGENT.weights[f"{encoder}.weight"] * 0}
    )
    whole, without = (
        PLAN.built.explain(context_of(past, agent), "BTCUSDT", slice(380, 381)).numbers
        for agent in (AGENT, deaf)
    )
    assert whole != without


def test_the_seed_decides_the_fills(past, plan_for):
    first, again, by_setting, by_parameter = (
        plan_for(AGENT).changed(values).run_on(past).fills.rows()
        for values in ({}, {}, {"training.seed": 1}, {"seed": 1})
    )
    assert first == again != by_setting == by_parameter


def test_no_gate_or_waiting_time_holds_it_up_and_skipping_changes_nothing(past, plan_for):
    plan = plan_for(with_odds(0.2, 0.4, 0.4)).changed({"broker.fee_bps": 100})
    run = plan.simulate(past)
    assert len(run.executions) > 0.3 * run.grid.has_bar.sum()
    assert not any(map(run.count, ("min_hold", "cooldown", "daily_loss", "halted", "warming_up")))
    stepped = Simulation(plan.built, past, run.rules, Supplies(plan.agent), skips=False).finish()
    assert stepped.executions == run.executions


def test_bar_accuracy_counts_buy_likelier_than_sell_even_where_it_holds(past, plan_for):
    moves = np.concatenate([np.diff(candles.close[3 * 96 :]) for candles in MARKET])
    rose = np.mean(moves[moves != 0] > 0)
    bullish, bearish = (plan_for(with_odds(1, *odds)).run_on(past) for odds in ((2e-9, 1e-9), (1e-9, 2e-9)))
    assert bullish.summary["bar_accuracy"] == pytest.approx(rose)
    assert bearish.summary["bar_accuracy"] == pytest.approx(1 - rose)
    assert "The agent traded on 0 of 192 bars" in " ".join(bullish.warnings)


def test_another_future_changes_no_past_decision(plan_for):
    assert same_past(plan_for(AGENT), MARKET, START + 3 * DAY + 12 * HOUR)


def test_a_backtest_warns_of_training_on_its_period_and_of_another_embedder(past, plan_for):
    agent = random_agent(INTERVAL, EmbeddingSpace("other@256", 256))
    agent = replace(agent, card=agent.card.model_copy(update={"end": START + 4 * DAY}))
    warnings = " ".join(plan_for(agent).run_on(past).warnings)
    assert "overlaps the model's training" in warnings
    assert "embeddings by other@256, and these are by hashing@256" in warnings


def test_a_stored_run_keeps_its_agent_and_repeats_without_the_file(tmp_path):
    data, model = write_market(tmp_path / "data", MARKET[:1]), saved(AGENT, tmp_path / "agent")
    first = backtest(data, "rl", params={"model": model}, start=iso(PLAN.start), home=tmp_path)
    model.unlink()
    assert repeat(home=tmp_path).result.fills.rows() == first.fills.rows() != []


def changed_card(**fields):
    return replace(AGENT, card=AGENT.card.model_copy(update=fields))


@pytest.mark.parametrize(
    ("agent", "words"),
    [
        (random_agent(HOUR), "trained on 1h bars, and these are 15m bars"),
        (random_agent(INTERVAL, actor__bias=[0, np.nan, 0]), "not finite"),
        (random_agent(INTERVAL, actor__weight=np.zeros((5, 8))), "is damaged"),
        (changed_card(format=9), "has format 9"),
        (changed_card(state_features=["moon"]), r"other features \(moon\)"),
    ],
)
def test_an_agent_that_does_not_fit_is_refused(past, plan_for, agent, words):
    with pytest.raises(UserError, match=words):
        plan_for(agent).run_on(past)


def test_a_file_that_is_no_agent_is_refused(tmp_path):
    whole = saved(AGENT, tmp_path / "agent").read_bytes()
    for content in (b"", whole[:-9], pickle.dumps(AGENT.weights)):
        (tmp_path / "agent").write_bytes(content)
        with pytest.raises(UserError, match="Only safetensors files are read"):
            Agent.load(tmp_path / "agent", INTERVAL)
    with pytest.raises(UserError, match="There is no agent at"):
        Agent.load(tmp_path / "absent", INTERVAL)


def test_each_strategy_names_the_others_kind_of_checkpoint(tmp_path, checkpoint):
    with pytest.raises(UserError, match="is a model for the strategy hybrid"):
        PLAN.with_model(checkpoint, INTERVAL).run(MARKET)
    with pytest.raises(UserError, match="is an agent for the strategy rl"):
        Backtest(PLAN.settings).with_model(saved(AGENT, tmp_path / "agent"), INTERVAL)


WITHOUT_THE_EXTRA = """
import sys
sys.modules.update(torch=None, gymnasium=None, stable_baselines3=None)
import remem_executor.service
from remem_lab.api import UserError, backtest, trading_env

print(len(backtest(sys.argv[1], "rl", model=sys.argv[2], store=False).fills) > 0)
for needs_it in (trading_env, lambda data: backtest(data, "rl")):
    try:
        needs_it(sys.argv[1])
    except UserError as error:
        print(error)
"""


def test_without_torch_or_the_extra_it_trades_and_training_names_the_extra(tmp_path):
    arguments = write_market(tmp_path / "data", MARKET[:1]), saved(AGENT, tmp_path / "agent")
    said = subprocess.check_output([sys.executable, "-c", WITHOUT_THE_EXTRA, *arguments], text=True)
    assert said.startswith("True\n")
    assert said.count("pip install '.[rl]'") == 2
