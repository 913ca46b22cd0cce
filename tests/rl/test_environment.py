"""The engine as a Gymnasium environment."""

import math

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from remem.errors import UserError
from remem.policy.network import softmax
from remem.policy.rl.agent import Action, sample
from remem.policy.rl.observations import Observations
from remem.times import DAY, MINUTE, iso
from remem_lab.api import backtest, trading_env
from tests.support.agents import NO_COSTS, random_agent, saved
from tests.support.markets import START, frame_of, random_walk

INTERVAL = 15 * MINUTE
BTC, ETH = (random_walk(4 * 96, seed, name, INTERVAL) for seed, name in enumerate(("BTCUSDT", "ETHUSDT")))
FIRST = 3 * 96
FROM = iso(START + 3 * DAY)


def frames(*market):
    return {candles.symbol: frame_of(candles) for candles in market}


@pytest.fixture(scope="module")
def short_episodes():
    return trading_env(frames(BTC, ETH), episode_bars=5)


@pytest.mark.filterwarnings("error")
def test_gymnasiums_checker_passes_without_a_warning(short_episodes):
    check_env(short_episodes)


def test_episodes_start_anywhere_in_any_symbol_and_last_as_long_as_asked(short_episodes):
    starts = [short_episodes.reset(seed=seed)[1] for seed in range(20)]
    assert {each["symbol"] for each in starts} == {"BTCUSDT", "ETHUSDT"}
    assert len({each["time"] for each in starts}) > 15
    assert short_episodes.reset(options={"symbol": "ETHUSDT"})[1]["symbol"] == "ETHUSDT"
    assert [short_episodes.step(Action.HOLD)[3] for _ in range(5)].index(True) == 4
    with pytest.raises(gymnasium.error.ResetNeeded):
        short_episodes.step(Action.HOLD)


def test_its_spec_makes_a_vector_of_environments(short_episodes):
    seen, _ = gymnasium.make_vec(short_episodes.spec, 3, "sync").reset(seed=0)
    assert seen["embedding"].shape == (3, 256)


def test_buy_fills_at_the_next_open_hold_keeps_the_position_and_sell_ends_it():
    env = trading_env(frames(BTC), start=FROM, settings=NO_COSTS | {"broker.cash": 10**9})
    env.reset()
    steps = [env.step(action) for action in (Action.HOLD, Action.BUY, Action.HOLD, Action.SELL, Action.HOLD)]
    moves = np.diff(np.log(BTC.close[FIRST : FIRST + 6]))
    assert [seen["position"][0] for seen, *_ in steps] == pytest.approx([0, 1, 1, 0, 0], abs=1e-6)
    assert [reward for _, reward, *_ in steps] == pytest.approx(moves * [0, 1, 1, 0, 0], abs=1e-8)


def test_an_agent_earns_in_it_exactly_what_it_earns_in_a_backtest(tmp_path):
    agent, env = random_agent(INTERVAL), trading_env(frames(BTC), start=FROM)
    (seen, info), rewards, is_over = env.reset(), 0.0, False
    while not is_over:
        streams = (seen[name][None] for name in ("state", "memory", "embedding"))
        logits = agent.logits(Observations(np.array([True]), *streams, np.array([0])))
        (action,) = sample(softmax(logits), 0, "BTCUSDT", np.array([info["time"]]))
        seen, reward, _, is_over, info = env.step(action)
        rewards += reward
    result = backtest(frames(BTC), "rl", model=saved(agent, tmp_path / "agent"), start=FROM)
    assert info["fills"] == len(result.fills) > 10
    assert info["equity"] == pytest.approx(result.equity["equity"][-1], abs=1e-6)
    assert math.expm1(rewards) == pytest.approx(result.summary["net_return"], abs=1e-6)


def test_mistakes_are_named(short_episodes):
    short_episodes.reset()
    with pytest.raises(gymnasium.error.InvalidAction, match=r"0 \(Hold\), 1 \(Buy\) or 2 \(Sell\)"):
        short_episodes.step(-1)
    with pytest.raises(UserError, match="Choose among BTCUSDT, ETHUSDT"):
        short_episodes.reset(options={"symbol": "SOLUSDT"})
    with pytest.raises(UserError, match="too few bars"):
        trading_env(frames(BTC[:3]))
    with pytest.raises(UserError, match="No bar opens"):
        trading_env(frames(BTC), start="2030-01-01")
