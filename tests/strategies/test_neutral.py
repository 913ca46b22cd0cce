"""The strategy `neutral`: centred ranks of the slow trend, among the month's most traded coins."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from remem.engine import Engine
from remem.market.slow import SLOW_COLUMN, SlowFrame, slow_volatility
from remem.market.timescale import Timescale
from remem.portfolio.state import PortfolioState
from remem.portfolio.steps import Listing, Prices
from remem.settings import Settings
from remem.strategies.recent import Latest, RecentMarket
from remem.times import DAY, HOUR, MINUTE, parse_time
from remem_lab.backtest.backtesting import Backtest
from remem_lab.backtest.simulation import Simulation
from tests.support.markets import random_walk
from tests.support.orders import FUTURES

PLAN = Backtest(Settings(), "neutral", start=parse_time("2024-04-01")).changed(FUTURES | {"coins": 4})


def coins(interval=DAY):
    """The last is the least traded."""
    market = [
        random_walk(130 * DAY // interval, n, f"{name}USDT", interval) for n, name in enumerate("ABCDE")
    ]
    return [replace(each, volume=10.0**-n / each.close) for n, each in enumerate(market)]


def test_its_weights_are_the_studys():
    market = coins()
    run = PLAN.simulate(PLAN.prepare(market))
    states = np.stack([SlowFrame.of(each).states_at(run.grid.times) for each in market[:4]], axis=1)
    ranks = pd.DataFrame(states[..., SLOW_COLUMN["trend"]]).rank(axis=1).to_numpy() - 2.5
    expected = (
        0.5 * ranks / np.abs(ranks).sum(axis=1, keepdims=True) * np.minimum(1, 0.5 / slow_volatility(states))
    )
    np.testing.assert_allclose(run.wanted, np.pad(expected, ((0, 0), (0, 1))), atol=1e-12)
    assert {trip.side for trip in run.round_trips} == {"long", "short"}


def test_on_short_bars_it_trades_once_a_day_with_bars_skipped_or_not():
    data = PLAN.prepare(coins(4 * HOUR))
    stepped, skipped = (
        Simulation(PLAN.built, data, PLAN.rules, skips=each).finish() for each in (False, True)
    )
    assert stepped.executions == skipped.executions
    assert {each.decided_at % DAY for each in stepped.executions[4:]} == {0}


def test_it_warns_of_too_few_coins():
    (warning,) = (each for each in PLAN.run(coins()[:3]).warnings if "neutral" in each)
    assert "ranks 4 coins, but at 2024-04-02T00:00:00Z only 3" in warning


@pytest.mark.parametrize(("comes_after", "asked_after"), [(2, 2), (99, 15)])
def test_live_it_waits_a_while_for_every_coins_day(comes_after, asked_after):
    market, midnight, data = coins(), parse_time("2024-04-10"), RecentMarket(Timescale(MINUTE), 10)
    rules = PLAN.prepare(market).listing(midnight).instruments
    data.latest = Latest(listing=Listing(rules, frozenset(rules)))
    for each in market:
        data.add(each[:0])
        data.add_daily(each.between(end=midnight - DAY * (each.symbol == "BUSDT")))
    engine = Engine(
        PLAN.built, data, PortfolioState.opened("USDT", PLAN.rules.broker.cash, is_margin=True), PLAN.rules
    )
    for minute in range(20):
        if minute == comes_after:
            data.add_daily(market[1].between(end=midnight))
        time = midnight + minute * MINUTE
        engine.step(time, [Prices(symbol, *[100.0] * 4) for symbol in rules], time + 500)
    assert engine.state.asked_at == midnight + asked_after * MINUTE
