"""Skipping quiet bars gives the run that stepping every bar gives."""

from dataclasses import asdict, replace
from typing import ClassVar

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from remem.settings import Settings
from remem.settings.loading import with_overrides
from remem.strategies import Strategy
from remem.strategies.base import rules_for
from remem.strategies.constant import Constant
from remem.strategies.hold import Hold
from remem.strategies.hybrid import Hybrid, Tilts, through_the_gate
from remem.strategies.signals import SignalStrategy
from remem.strategies.sma import Sma
from remem.times import DAY, HOUR
from remem_lab.backtest.past_market import PastMarket
from remem_lab.backtest.simulation import Simulation
from tests.support.markets import START, from_closes

BARS = 700


def slow_noise(random, count, run_length):
    return np.repeat(random.random(count // run_length + 1), run_length)[:count]


class Wandering(SignalStrategy):
    """Uses every field of a signal, and at times has no view."""

    _traits = Hybrid._traits

    seed: int = 0
    trust: float = 0.0

    def signals(self, context, symbol, rows):
        random, count = np.random.default_rng([self.seed, ord(symbol[0])]), len(context.data.candles(symbol))
        base = (slow_noise(random, count, 60) * 1.4 - 0.2).clip(0, 1)
        base[slow_noise(random, count, 25) < 0.1] = np.nan
        tilts = Tilts(
            levels=(slow_noise(random, count, 40) * 4).round() / 4,
            edges_bps=(slow_noise(random, count, 30) - 0.5) * 70,
            trust=self.trust * (slow_noise(random, count, 150) > 0.3),
            llm_stances=(slow_noise(random, count, 80) * 2 - 1).round(),
        )
        return through_the_gate(context, symbol, rows, base[rows], Tilts(*(each[rows] for each in tilts)))


class Capricious(Strategy):
    every = "1d"
    seed: int = 0
    WEIGHTS: ClassVar = (0, 0.1, 0.3)

    def targets(self, market, portfolio):
        random = np.random.default_rng([self.seed, market.time // (3 * DAY)])
        if random.random() < 0.2:
            return None
        return {symbol: random.choice(self.WEIGHTS) for symbol in market.symbols}


def rough_market(seed, symbols):
    """Volatile hours with holes. The second symbol lists late, and the third ends early."""
    random, market = np.random.default_rng(seed), []
    for symbol, (first, last) in zip(
        "ABCD"[:symbols], [(0, BARS), (90, BARS), (0, 330), (0, BARS)], strict=False
    ):
        closes = (100 * np.exp(np.cumsum(random.normal(0, 0.012, BARS)))).round(2)
        kept = np.flatnonzero(slow_noise(random, BARS, 5) > 0.03)
        market.append(from_closes(closes, f"{symbol}USDT", HOUR)[kept[(kept >= first) & (kept < last)]])
    return market


STRATEGIES = st.one_of(
    st.builds(Wandering, seed=st.integers(0, 99), trust=st.sampled_from([0, 0.6, 1])),
    st.builds(Wandering, seed=st.integers(0, 99), trust=st.sampled_from([0, 1]), every=st.just("12h")),
    st.builds(Capricious, seed=st.integers(0, 99)),
    st.builds(Constant, exposure=st.sampled_from([0.0004, 0.35, 1])),
    st.builds(Sma, fast=st.just(5), slow=st.just(30)),
    st.just(Hold()),
)
LIMITS = st.fixed_dictionaries(
    {},
    optional={
        "risk.max_symbol_exposure": st.sampled_from([0.2, 1]),
        "risk.max_total_exposure": st.just(0.45),
        "risk.stop_loss": st.sampled_from([0, 0.04]),
        "risk.daily_loss": st.sampled_from([0, 0.01]),
        "risk.max_drawdown": st.sampled_from([0, 0.08]),
        "risk.cooldown_minutes": st.just(600),
        "gate.band": st.just(0.1),
        "gate.keep_targets": st.just(True),
    },
)


def simulated(strategy, data, limits, skips, stops_at=()):
    rules = rules_for(
        strategy, with_overrides(Settings(), limits), {key.removeprefix("risk.") for key in limits}
    )
    simulation = Simulation(strategy, data, rules, skips=skips)
    for time in stops_at:
        simulation.advance(time)
    return simulation.finish(), simulation.engine.state


def books(state, rules):
    """Only a daily limit needs to know when a day began."""
    return asdict(state if rules.risk.daily_loss else replace(state, day=0, day_start_equity=0))


@settings(max_examples=50)
@given(STRATEGIES, LIMITS, st.integers(0, 99), st.integers(1, 4), st.integers(0, BARS))
def test_skipping_equals_stepping(strategy, limits, seed, symbols, pause):
    data = PastMarket(rough_market(seed, symbols), START + 10 * HOUR, replay=None, slow=None)
    stepped, stepped_state = simulated(strategy, data, limits, skips=False)
    skipped, skipped_state = simulated(strategy, data, limits, skips=True, stops_at=[START + pause * HOUR])
    assert skipped.executions == stepped.executions
    assert books(skipped_state, skipped.rules) == books(stepped_state, stepped.rules)
    for name in ("base_exposures", "edges_bps", "wanted", "targets"):
        np.testing.assert_allclose(getattr(skipped, name), getattr(stepped, name), atol=1e-12, err_msg=name)
    np.testing.assert_array_equal(
        *(np.array(list(run.reason_codes))[run.reasons] for run in (skipped, stepped))
    )


@pytest.mark.parametrize("strategy", [Constant(), Hold(), Capricious()], ids=lambda each: type(each).__name__)
def test_most_bars_are_skipped(strategy, monkeypatch):
    simulation = Simulation(
        strategy,
        PastMarket(rough_market(1, 1), START, replay=None, slow=None),
        rules_for(strategy, Settings()),
    )
    step, times = simulation.engine.step, []
    monkeypatch.setattr(simulation.engine, "step", lambda time, bars: times.append(time) or step(time, bars))
    simulation.finish()
    assert 0 < len(times) < BARS / 4


def test_a_strategy_that_cannot_afford_an_order_is_refused_alike_on_skipped_bars():
    class Eager(Strategy):
        def targets(self, market, portfolio):
            return {"AUSDT": 1.0} if market.time // DAY % 2 else None

    data = PastMarket(rough_market(1, 1), START, replay=None, slow=None)
    stepped, skipped = (simulated(Eager(), data, {"broker.cash": 4}, skips)[0] for skips in (False, True))
    assert skipped.too_small == stepped.too_small == skipped.count("below_minimum") > 300
