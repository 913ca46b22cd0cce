"""The constant holding that every result is set beside."""

import numpy as np
import pytest

from remem.market.funding import Funding
from remem.scoring.yardstick import PriceGrid, funding_rates, yardstick
from remem.settings import Settings
from remem.times import DAY, HOUR
from remem_lab.backtest.backtesting import Backtest
from tests.support.markets import random_walk


def daily(*closes, cost=0.0):
    closes = np.column_stack(closes).astype(float)
    return PriceGrid(DAY * np.arange(1, len(closes) + 1), closes, closes > 0, np.full(closes.shape, cost))


def test_equal_parts_are_rebalanced_each_day():
    found = yardstick(daily([100, 200, 100], [10, 10, 10]), mean_exposure=1)
    assert found.equity.tolist() == pytest.approx([1, 1.5, 1.125])
    assert found.trades.tolist() == [pytest.approx([0.5, 0.5]), pytest.approx([-0.25, 0.25])]
    assert found.realised().tolist() == pytest.approx([0.125])


def test_every_trade_pays_its_costs():
    found = yardstick(daily([100, 200, 200], [10, 10, 10], cost=0.01), mean_exposure=1)
    first_day, rebalancing = 0.99 * 1.5, 0.01 / 3
    assert found.equity.tolist() == pytest.approx([1, first_day, first_day * (1 - rebalancing)])
    assert found.costs.tolist() == pytest.approx([0, 0.01, first_day * rebalancing])


def test_a_coin_counts_from_its_listing():
    assert yardstick(daily([100, 110, 110], [0, 5, 10]), 1).equity.tolist() == pytest.approx([1, 1.1, 1.65])


def held_plainly(prices, exposure):
    """One coin, rebalanced at each midnight, bar by bar."""
    cash, units, equity = 1.0, 0.0, []
    for time, close, rate in zip(prices.times, prices.closes[:, 0], prices.funding[:, 0], strict=True):
        cash -= units * close * rate
        equity.append(cash + units * close)
        if time % DAY == 0:
            units, cash = exposure * equity[-1] / close, (1 - exposure) * equity[-1]
    return equity


@pytest.mark.parametrize("exposure", [-2, -0.3, 0.5, 3])
def test_on_perpetuals_it_holds_any_net_exposure_and_pays_funding(exposure):
    times, closes = HOUR * np.arange(241), random_walk(241, 1, "AUSDT", HOUR).close[:, None]
    settlements = Funding.from_rows("AUSDT", [(time, 0.001, 0) for time in range(0, 12 * DAY, 8 * HOUR)])
    prices = PriceGrid(times, closes, closes > 0, 0 * closes, funding_rates(times, [settlements]))
    found = yardstick(prices, exposure)
    assert found.exposure.mean() == pytest.approx(exposure, rel=0.001)
    assert found.equity.tolist() == pytest.approx(held_plainly(prices, found.trades[0, 0]))
    assert (found.funding / found.equity).sum() == pytest.approx(30 * 0.001 * exposure, rel=0.03)
    assert found.costs.tolist() == pytest.approx(found.funding.tolist())


def test_a_short_yardstick_realises_a_fall_as_a_gain():
    found = yardstick(daily([100, 150, 150]), -1)
    assert found.trades[0, 0] < 0 < found.trades[1, 0]
    assert found.realised().tolist() == pytest.approx([-found.trades[1, 0] / 3])


def test_a_yardstick_that_loses_everything_stays_at_zero():
    prices = daily([100, 110, 300, 50, 20], cost=0.001)
    found = yardstick(prices._replace(funding=0 * prices.costs), -1)
    assert found.equity.tolist() == pytest.approx([1, 0.8991, 0, 0, 0])
    assert not found.trades[2:].any()
    figures = found.curve(prices.times, DAY).figures()
    assert (figures["net_return"], figures["max_drawdown"], figures["calmar"]) == (-1, 1, None)
    assert figures["costs"] == pytest.approx(found.costs.sum())


@pytest.mark.parametrize("strategy", ["trend", "sma", "constant"])
def test_a_result_has_it_at_its_own_exposure_with_the_keys_of_hold(strategy):
    market = [random_walk(40 * 24, seed, symbol, HOUR) for seed, symbol in enumerate(("AUSDT", "BUSDT"))]
    summary = Backtest(Settings(), strategy).run(market).summary
    assert summary["constant"].keys() == summary["hold"].keys()
    assert summary["constant"]["mean_exposure"] == pytest.approx(summary["mean_exposure"], abs=0.001)
    assert summary["constant"]["max_drawdown"] < summary["hold"]["max_drawdown"]
