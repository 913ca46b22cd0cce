"""What becomes of an order between its decision and its fill."""

from dataclasses import replace
from decimal import Decimal

import pytest

from remem.contracts.feed import Quote
from remem.portfolio.steps import Prices
from remem.times import HOUR, MINUTE
from tests.support.portfolios import OwnStrategy, Trader


def test_an_order_fills_at_the_very_next_open():
    trader = Trader()
    trader.bar(100.0, 0.5)
    (fill,) = trader.bars([101.0], [0.5]).executions
    assert (fill.time, fill.quantity, fill.price) == (trader.time - MINUTE, 50, Decimal("101.02"))


def test_an_order_expires_when_the_next_bar_is_missing_and_frees_its_cash():
    trader = Trader(symbols=2)
    trader.bars([100.0, 10.0], [1.0, None])
    assert trader.state.reserved == 50 * Decimal("100.02")
    assert trader.bars([None, 10.0], [None, None]).expired == []
    step = trader.bars([100.0, 10.0], [0, None])
    assert ([order.symbol for order in step.expired], step.executions) == (["BTCUSDT"], [])
    assert (trader.state.reserved, trader.state.cash) == (0, 10_000)


def test_on_a_late_bar_a_purchase_expires_and_a_sale_fills():
    trader = Trader(symbols=2, min_hold_minutes=0)
    trader.bars([100.0, 10.0], [0.5, 0], minutes=2)
    trader.bars([100.0, 10.0], [0, 0.5])
    step = trader.bars([100.0, 10.0], [0, 0.5], late=HOUR)
    assert [(each.symbol, each.side) for each in step.executions] == [("BTCUSDT", "SELL")]
    assert [(each.symbol, each.side) for each in step.expired] == [("ETHUSDT", "BUY")]


def test_a_sale_funds_a_purchase_on_the_same_bar():
    trader = OwnStrategy(symbols=2)
    trader.bars([100.0, 10.0], [0, 1.0], minutes=2)
    trader.bars([100.0, 10.0], [1.0, 0])
    step = trader.bars([100.0, 10.0], None)
    assert [(each.symbol, each.side) for each in step.executions] == [("ETHUSDT", "SELL"), ("BTCUSDT", "BUY")]
    assert trader.weights == pytest.approx({"BTCUSDT": 1, "ETHUSDT": 0}, abs=0.001)


def test_a_purchase_at_a_quote_waits_for_the_sale_that_funds_it():
    trader = OwnStrategy(symbols=2)
    trader.bars([100.0, 10.0], [0, 1.0], minutes=2)
    quote = Quote(bid="99.99", ask="100.01", time=trader.time + MINUTE)
    assert trader.bars([100.0, 10.0], [1.0, 0], quotes=(quote, None)).executions == []
    trader.bars([100.0, 10.0], None)
    assert trader.weights["BTCUSDT"] == pytest.approx(1, abs=0.001)


def test_each_answer_is_traded_in_full_and_none_leaves_drift_alone():
    trader = OwnStrategy()
    trader.bar(100.0, 0.4)
    trader.bar(100.0, 0.41)
    trader.bar(100.0, None)
    assert trader.weights["BTCUSDT"] == pytest.approx(0.41, abs=0.0005)
    assert trader.bar(300.0, None, minutes=5)[0] == "HOLD"
    assert trader.state.fills == 2
    assert trader.bar(300.0, 0.41) == ("SELL", "rebalance")


def test_the_present_weight_trades_nothing():
    trader = OwnStrategy()
    trader.bar(100.0, 0.4)
    trader.bar(130.0, None)
    assert trader.bar(130.0, trader.weights["BTCUSDT"])[0] == "HOLD"


def test_with_keep_targets_a_changed_target_is_traded_in_full_and_drift_is_left_to_the_band():
    trader = OwnStrategy(gate={"band": 0.3, "keep_targets": True})
    trader.bar(100.0, 0.4, minutes=2)
    trader.bar(100.0, 0.42, minutes=2)
    assert trader.weights["BTCUSDT"] == pytest.approx(0.42, abs=0.001)
    assert trader.bar(120.0, 0.42) == ("HOLD", "in_band")
    assert trader.bar(300.0, None) == ("SELL", "rebalance")


def test_an_answer_whose_order_expired_is_ordered_again():
    trader = OwnStrategy()
    trader.bar(100.0, 0.4)
    trader.time += 5 * MINUTE
    assert trader.bar(100.0, None) == ("BUY", "rebalance")


@pytest.mark.parametrize("held", [0.2, 0.05])
def test_a_purchase_is_completed_once_the_sale_that_funds_it_has_waited_out_its_minimum_hold(held):
    trader = OwnStrategy(symbols=2, min_hold_minutes=15)
    trader.bars([100.0, 10.0], [0, held], minutes=2)
    trader.bars([100.0, 10.0], [1.0, 0])
    trader.bars([100.0, 10.0], None, minutes=4)
    assert trader.weights == pytest.approx({"BTCUSDT": 1 - held, "ETHUSDT": held}, abs=0.002)
    trader.bars([100.0, 10.0], None, minutes=15)
    assert trader.weights == pytest.approx({"BTCUSDT": 1, "ETHUSDT": 0}, abs=0.002)


def test_a_remainder_too_small_to_sell_counts_as_flat_and_stays_in_equity():
    trader = OwnStrategy()
    trader.bar(70_000.0, 0.4)
    trader.bar(70_000.0, 0, minutes=2)
    state = trader.state
    assert 0 < state.holdings["BTCUSDT"].value == pytest.approx(state.equity - float(state.cash))
    assert state.weights() == {"BTCUSDT": 0}
    assert trader.bar(70_000.0, 0) == ("HOLD", "in_band")


def test_a_strategy_that_is_asked_again_for_a_straggler_sees_nothing_of_its_first_answer():
    trader = OwnStrategy(symbols=2)
    trader.bars([100.0, 10.0], [0, 0.5], minutes=2)
    time, quote = trader.time + MINUTE, Quote(bid=100, ask=100, time=trader.time + MINUTE)
    trader.engine.preview(time, [Prices("BTCUSDT", 100.0, 100.0, 100.0, 100.0)])
    assert len(trader.bars([100.0, None], [0.1, 0.5], quotes=(quote, None)).executions) == 1
    shown = trader.engine.preview(time, [Prices("ETHUSDT", 30.0, 30.0, 30.0, 30.0)]).state.weights()
    assert shown == pytest.approx({"BTCUSDT": 0, "ETHUSDT": 0.75}, abs=0.001)


def test_a_remainder_is_not_sold_when_its_coin_is_delisted():
    trader = OwnStrategy(symbols=2)
    trader.bars([70_000.0, 10.0], [0.4, 0])
    trader.bars([70_000.0, 10.0], [0, 0], minutes=2)
    gone = trader.account.listing._replace(symbols=frozenset({"ETHUSDT"}), delisted=frozenset({"BTCUSDT"}))
    trader.data.latest = replace(trader.data.latest, listing=gone)
    assert trader.state.holdings["BTCUSDT"].quantity
    assert trader.bars([None, 10.0], None).executions == []
