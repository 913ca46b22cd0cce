"""Resting orders where bars and answers do not come in step."""

from decimal import Decimal

import pytest

from remem.contracts.feed import Quote
from remem.portfolio.steps import Prices
from remem.portfolio.targets import Allocation, Target
from remem.strategies.relay import RelayedAnswer
from remem.times import MINUTE
from tests.support.portfolios import OwnStrategy


def holding_eth_with_a_stop_at_90():
    trader = OwnStrategy(symbols=2)
    trader.bars([100.0, 100.0], [0, Target(0.5, stop=90)])
    trader.bars([100.0, 100.0], None)
    return trader


def sales(trader, time, symbol, low):
    step = trader.engine.step(time, [Prices(symbol, 100.0, 100.0, low, 100.0)], time + 2_000)
    return [float(each.reference_price) for each in step.executions]


@pytest.mark.parametrize(
    ("new_stop", "low", "sold", "sold_later"), [(98, 97.0, [], [98]), (80, 89.0, [90], [])]
)
def test_a_late_bar_meets_the_orders_that_rested_when_it_closed(new_stop, low, sold, sold_later):
    trader = holding_eth_with_a_stop_at_90()
    time, held = trader.time + MINUTE, trader.state.weights()["ETHUSDT"]
    answer = Allocation({"ETHUSDT": held}, orders={"ETHUSDT": Target(held, stop=new_stop)})
    trader.engine.strategy.answer = RelayedAnswer(time, answer)
    sales(trader, time, "BTCUSDT", 100.0)
    assert sales(trader, time, "ETHUSDT", low) == sold
    assert sales(trader, time + MINUTE, "ETHUSDT", low) == sold_later


def test_a_bar_after_a_gap_fills_nothing_for_a_command_until_the_gap_is_caught_up():
    trader = holding_eth_with_a_stop_at_90()
    time = trader.time + 9 * MINUTE
    assert trader.account.fill_early(time, [Prices("ETHUSDT", 80.0, 80.0, 80.0, 80.0)], time).executions == []


def test_a_stop_on_the_bar_of_an_entry_at_a_quote_is_not_dated_before_that():
    trader = OwnStrategy()
    time, answer = trader.time + MINUTE, Allocation({"BTCUSDT": 1}, orders={"BTCUSDT": Target(1, stop=95)})
    quote = Quote(bid=Decimal(100), ask=Decimal(100), time=time + 2_000)
    trader.engine.strategy.answer = RelayedAnswer(time, answer)
    trader.engine.step(time, [Prices("BTCUSDT", 100.0, 100.0, 100.0, 100.0, quote)], time + 2_000)
    (trip,) = trader.engine.step(time + MINUTE, [Prices("BTCUSDT", 100.0, 100.0, 90.0, 90.0)]).round_trips
    assert trip.opened == trip.closed == time + 2_000
