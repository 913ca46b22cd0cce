"""The constant holding that every result is set beside."""

import numpy as np
import pytest

from remem.scoring.yardstick import PriceGrid, yardstick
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


@pytest.mark.parametrize("strategy", ["trend", "sma", "constant"])
def test_a_result_has_it_at_its_own_exposure_with_the_keys_of_hold(strategy):
    market = [random_walk(40 * 24, seed, symbol, HOUR) for seed, symbol in enumerate(("AUSDT", "BUSDT"))]
    summary = Backtest(Settings(), strategy).run(market).summary
    assert summary["constant"].keys() == summary["hold"].keys()
    assert summary["constant"]["mean_exposure"] == pytest.approx(summary["mean_exposure"], abs=0.001)
    assert summary["constant"]["max_drawdown"] < summary["hold"]["max_drawdown"]
