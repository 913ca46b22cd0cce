"""What becomes of an order between its decision and its fill."""

from decimal import Decimal

import pytest

from remem.contracts.feed import Quote
from remem.times import HOUR, MINUTE
from tests.support.portfolios import Trader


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
    step = trader.bars([100.0, 10.0], [None, None])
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
    trader = Trader(symbols=2, in_full=True, min_hold_minutes=0)
    trader.bars([100.0, 10.0], [0, 2.0], minutes=2)
    step = trader.bars([100.0, 10.0], [2.0, 0], minutes=2)
    assert [(each.symbol, each.side) for each in step.executions] == [("ETHUSDT", "SELL"), ("BTCUSDT", "BUY")]
    assert trader.weights == pytest.approx({"BTCUSDT": 1, "ETHUSDT": 0}, abs=0.001)


def test_a_purchase_at_a_quote_waits_for_the_sale_that_funds_it():
    trader = Trader(symbols=2, in_full=True, min_hold_minutes=0)
    trader.bars([100.0, 10.0], [0, 2.0], minutes=2)
    quote = Quote(bid="99.99", ask="100.01", time=trader.time + MINUTE)
    assert trader.bars([100.0, 10.0], [2.0, 0], quotes=(quote, None)).executions == []
    trader.bars([100.0, 10.0], [2.0, 0])
    assert trader.weights["BTCUSDT"] == pytest.approx(1, abs=0.001)


def test_a_changed_target_is_traded_in_full_and_drift_is_left_to_the_band():
    trader = Trader(in_full=True, min_hold_minutes=0)
    trader.bar(100.0, 0.4, minutes=2)
    trader.bar(100.0, 0.42, minutes=2)
    assert trader.weights["BTCUSDT"] == pytest.approx(0.42, abs=0.001)
    assert trader.bar(120.0, 0.42) == ("HOLD", "in_band")


def test_a_changed_target_whose_order_expired_is_ordered_again():
    trader = Trader(in_full=True, min_hold_minutes=0)
    trader.bar(100.0, 0.4, minutes=2)
    trader.bar(100.0, 0.42)
    trader.time += 5 * MINUTE
    assert trader.bar(100.0, 0.42) == ("BUY", "rebalance")


def test_a_purchase_is_completed_once_the_sale_that_funds_it_has_waited_out_its_minimum_hold():
    trader = Trader(symbols=2, in_full=True)
    trader.bars([100.0, 10.0], [0, 0.4], minutes=2)
    trader.bars([100.0, 10.0], [2.0, 0], minutes=5)
    assert trader.weights == pytest.approx({"BTCUSDT": 0.8, "ETHUSDT": 0.2}, abs=0.002)
    trader.bars([100.0, 10.0], [2.0, 0], minutes=15)
    assert trader.weights == pytest.approx({"BTCUSDT": 1, "ETHUSDT": 0}, abs=0.002)
