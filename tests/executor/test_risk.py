"""Each limit, with the reason that it gives."""

import time as clock

import pytest

from remem.portfolio import risk
from remem.times import HOUR
from tests.support.portfolios import OwnStrategy, Signal, Trader


@pytest.mark.parametrize("limit", ["max_symbol_exposure", "max_total_exposure"])
def test_exposure_stays_under_its_cap_even_as_the_price_rises(limit):
    trader = Trader(**{limit: 0.3})
    trader.bar(100.0, 1, minutes=30)
    assert trader.weights["BTCUSDT"] == pytest.approx(0.3, abs=0.002)
    assert trader.bar(130.0, 1) == ("SELL", "over_limit")


def test_the_minimum_hold_and_the_cooldown():
    trader = Trader()
    assert trader.bar(100.0, 0.5) == ("BUY", "rebalance")
    assert trader.bar(100.0, 0, minutes=14) == ("HOLD", "min_hold")
    assert trader.bar(100.0, 0) == ("SELL", "rebalance")
    assert trader.bar(100.0, 0.5, minutes=14) == ("HOLD", "cooldown")
    assert trader.bar(100.0, 0.5) == ("BUY", "rebalance")


def test_a_stop_fills_on_a_late_bar_too_and_even_when_paused():
    trader = Trader()
    trader.bar(100.0, 0.2, minutes=2)
    trader.obey("pause")
    step = trader.bars([80.0], [0.2], late=HOUR)
    assert [each.reason for each in step.decisions] == ["stop_loss", "late"]
    assert [each.reference_price for each in step.executions] == [80]


def test_a_drawdown_sells_everything_and_halts_until_cleared():
    trader = Trader(stop_loss=0, daily_loss=0, max_drawdown=0.1)
    trader.bar(100.0, 1, minutes=2)
    assert trader.bar(88.0, 1) == ("SELL", "halt_exit")
    assert trader.bar(88.0, 1, minutes=30) == ("HOLD", "halted")
    trader.obey("clear-halt")
    assert trader.bar(88.0, 1) == ("BUY", "rebalance")


@pytest.mark.parametrize("zone", ["UTC", "Asia/Bangkok"])
def test_the_daily_limit_resets_at_midnight_utc(zone, monkeypatch, request):
    request.addfinalizer(clock.tzset)
    with monkeypatch.context() as patch:
        patch.setenv("TZ", zone)
        clock.tzset()
        trader = Trader("2024-01-01 23:29", daily_loss=0.04)
        trader.bar(100.0, 0.5, minutes=2)
        assert trader.bar(90.0, 1, minutes=29) == ("HOLD", "daily_loss")
        assert risk.trading_state(trader.state) == "reducing"
        assert trader.bar(90.0, 1) == ("BUY", "rebalance")


@pytest.mark.parametrize(
    ("edge_bps", "trust", "expected"),
    [(15, 1, ("HOLD", "in_band")), (90, 0, ("HOLD", "in_band")), (30, 1, ("BUY", "tilt"))],
)
def test_the_tilt_trades_only_when_trusted_and_worth_its_cost(edge_bps, trust, expected):
    trader = Trader()
    trader.bar(100.0, 0.3, minutes=30)
    assert trader.bar(100.0, Signal(0.3, 1.0, edge_bps, trust)) == expected


def test_targets_over_the_total_cap_are_cut_in_proportion():
    trader = Trader(symbols=2, max_total_exposure=0.6)
    trader.bars([100.0, 10.0], [1.0, 0.5], minutes=2)
    assert trader.weights == pytest.approx({"BTCUSDT": 0.4, "ETHUSDT": 0.2}, abs=0.001)


def test_a_position_without_a_view_uses_up_its_part_of_the_total_cap():
    trader = Trader(symbols=2, max_total_exposure=0.6)
    trader.bars([100.0, 10.0], [0.8, 0], minutes=2)
    trader.bars([100.0, 10.0], [None, 1.0], minutes=2)
    assert trader.weights == pytest.approx({"BTCUSDT": 0.4, "ETHUSDT": 0.2}, abs=0.001)


@pytest.mark.parametrize("limit", ["max_symbol_exposure", "max_total_exposure"])
def test_a_cap_holds_while_the_strategy_is_failing(limit):
    trader = OwnStrategy(**{limit: 0.5})
    trader.bar(100.0, 0.5, minutes=2)
    trader.engine.strategy.is_failing = True
    assert trader.bar(400.0, None) == ("SELL", "over_limit")
    trader.bar(400.0, None)
    assert trader.weights["BTCUSDT"] == pytest.approx(0.5, abs=0.002)


def test_after_a_stop_the_symbol_stays_closed_until_the_strategy_next_answers():
    trader = OwnStrategy(stop_loss=0.1)
    trader.bar(100.0, 0.5, minutes=2)
    assert trader.bars([80.0], None).round_trips[0].exit_reason == "stop_loss"
    trader.bar(80.0, None, minutes=300)
    assert trader.state.fills == 2
    assert trader.bar(80.0, 0.5) == ("BUY", "rebalance")


@pytest.mark.parametrize("obstacle", ["pause", "min_hold"])
def test_a_trim_takes_only_the_excess_while_the_strategys_own_sale_must_wait(obstacle):
    trader = OwnStrategy(max_symbol_exposure=0.5, min_hold_minutes=10 * (obstacle == "min_hold"))
    trader.bar(100.0, 0.5, minutes=2)
    if obstacle == "pause":
        trader.obey("pause")
    trader.bar(100.0, 0)
    assert trader.bar(112.0, None) == ("SELL", "over_limit")
    trader.bar(112.0, None)
    assert trader.weights["BTCUSDT"] == pytest.approx(0.5, abs=0.001)
    trader.obey("resume")
    trader.bar(112.0, None, minutes=10)
    assert trader.state.weights() == {"BTCUSDT": 0}


def test_a_built_in_strategy_keeps_a_symbol_within_its_share():
    trader = Trader(symbols=2)
    trader.bars([100.0, 10.0], [1, 0], minutes=20)
    trader.bars([115.0, 10.0], [1, 0], minutes=2)
    assert trader.weights["BTCUSDT"] == pytest.approx(0.5, abs=0.001)
