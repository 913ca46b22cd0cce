"""Stops, take-profits, trails and limit orders, bar by bar. A bar is its open, high, low and close."""

from dataclasses import replace

import pytest

from remem.errors import UserError
from remem.settings import Settings
from remem.strategies import Strategy, Target
from remem.times import HOUR
from remem_lab.backtest.backtesting import Backtest
from tests.support.markets import START
from tests.support.orders import COIN, FLAT, FREE, fills_of, hours, traded

BOTH = Target(1, stop=95, take_profit=110)
COSTLY = {"broker.fee_bps": 10, "broker.slippage_bps": 100, "broker.spread_ticks": 0}


@pytest.mark.parametrize(
    ("bar", "sale"),
    [
        ((100, 101, 95, 99), (95, "stop")),
        ((100, 101, 95.01, 99), None),
        ((90, 99, 88, 99), (90, "stop")),
        ((100, 110, 99, 110), None),
        ((100, 110.01, 99, 100), (110, "take_profit")),
        ((115, 116, 108, 109), (115, "take_profit")),
        ((100, 112, 94, 111), (95, "stop")),
        ((112, 113, 90, 91), (112, "take_profit")),
    ],
)
def test_where_a_bar_fills_a_stop_and_a_take_profit(bar, sale):
    run = traded([BOTH], [FLAT, bar])
    assert [(trip.exit_price, trip.exit_reason) for trip in run.round_trips] == ([sale] if sale else [])
    assert fills_of(run)[1:] == ([(2, "SELL", sale[0])] if sale else [])


@pytest.mark.parametrize(("bar", "price"), [((100, 101, 94, 99), 95), ((100, 111, 99, 100), 110)])
def test_both_exits_apply_on_the_bar_of_an_entry_at_the_open(bar, price):
    assert fills_of(traded([BOTH], [bar, FLAT])) == [(1, "BUY", 100), (1, "SELL", price)]


@pytest.mark.parametrize(
    ("bar", "fills"),
    [
        ((100, 101, 98, 99), []),
        ((100, 120, 97, 99), [(2, "BUY", 98)]),
        ((97, 99, 96, 99), [(2, "BUY", 97)]),
        ((100, 120, 94, 99), [(2, "BUY", 98), (2, "SELL", 95)]),
        ((93, 99, 92, 99), [(2, "BUY", 93), (2, "SELL", 93)]),
    ],
)
def test_a_limit_entry_needs_a_trade_through_it_and_then_has_only_its_stop(bar, fills):
    assert fills_of(traded([replace(BOTH, limit=98)], [FLAT, bar, FLAT])) == fills


def test_only_a_stop_pays_slippage():
    bars = [(100, 100, 97.01, 99), (99, 111, 99, 100), FLAT, (100, 100, 90, 90)]
    run = traded([replace(BOTH, limit=98), None, replace(BOTH, limit=99)], bars, COSTLY)
    assert [price for *_, price in fills_of(run)] == [98, 110, 99, 94.05]


@pytest.mark.parametrize(("limit", "price"), [(150, 101), (100.5, 100.5)])
def test_a_limit_beyond_the_price_is_no_way_round_the_slippage(limit, price):
    assert fills_of(traded([Target(1, limit=limit)], [FLAT], COSTLY)) == [(1, "BUY", price)]


def test_a_trail_follows_the_highs_of_closed_bars():
    bars = [(100, 120, 100, 119), (119, 150, 109, 140), (140, 149, 136, 137), (137, 138, 120, 125)]
    run = traded([Target(1, trail=0.1)], bars)
    assert fills_of(run) == [(1, "BUY", 100), (4, "SELL", 135)]
    assert run.round_trips[0].exit_reason == "trail"


def test_a_high_from_before_a_limit_entry_does_not_lift_its_trail():
    run = traded([Target(1, trail=0.05, limit=90)], [(100, 120, 89, 92), (92, 92, 88, 88), (88, 88, 80, 80)])
    assert fills_of(run) == [(1, "BUY", 90), (3, "SELL", 87.4)]


def test_a_limit_order_reaches_its_weight_at_its_own_price():
    shown = []
    bars = [(100, 100, 79, 80), (80, 121, 80, 120)]
    traded([Target(0.5, limit=80), Target(0.25, limit=120)], bars, shown=shown)
    assert [each.weights[COIN] for each in shown] == pytest.approx([0, 0.5, 0.25], abs=0.001)


def test_none_leaves_the_orders_and_an_answer_replaces_them():
    shown, falls = [], (100, 100, 90, 100)
    answers = [BOTH, None, lambda portfolio: Target(portfolio.weights[COIN], stop=80), lambda p: p.weights]
    run = traded(answers, [FLAT, FLAT, falls, (100, 100, 70, 100)], shown=shown)
    held = shown[1].weights[COIN]
    first, second = {COIN: replace(BOTH, weight=held)}, {COIN: Target(held, stop=80)}
    assert [each.orders for each in shown] == [{}, first, first, second, {}]
    assert fills_of(run) == [(1, "BUY", 100)]


def test_a_limit_order_rests_until_the_next_answer_and_keeps_its_place_if_asked_again():
    order, dip = Target(1, limit=90), (100, 100, 80, 100)
    again = traded([order, order, lambda portfolio: portfolio.orders], [FLAT, FLAT, FLAT, dip])
    assert (fills_of(again), len(again.orders)) == ([(4, "BUY", 90)], 1)
    assert fills_of(traded([order, None, {}], [FLAT, FLAT, dip])) == []


def test_after_an_exit_nothing_is_bought_until_the_next_answer_even_if_the_targets_stand():
    bars = [FLAT, (100, 100, 90, 100), FLAT, FLAT, FLAT]
    for values in (FREE, FREE | {"gate.keep_targets": True}):
        run = traded([BOTH, None, None, None, BOTH], bars, values)
        assert fills_of(run) == [(1, "BUY", 100), (2, "SELL", 95), (5, "BUY", 100)]


def test_the_stop_loss_outlasts_every_answer_and_keeps_its_wait():
    bars = [FLAT, (100, 100, 85, 100), *[FLAT] * 30]
    run = traded([Target(1, stop=50), *[1.0] * 40], bars, FREE | {"risk.stop_loss": 0.1})
    _, sale, (bought_again, *_) = fills_of(run)
    assert (sale, run.round_trips[0].exit_reason) == ((2, "SELL", 90), "stop_loss")
    assert bought_again > 4


def test_a_sale_that_has_to_wait_keeps_its_stop():
    run = traded([BOTH, {}], [FLAT, (100, 100, 90, 90)], FREE | {"risk.min_hold_minutes": 600})
    assert fills_of(run)[1:] == [(2, "SELL", 95)]


def test_a_purchase_waits_for_the_limit_sale_that_is_to_pay_for_it():
    bars, other = [FLAT, FLAT, (100, 111, 100, 100), FLAT], hours([FLAT] * 4, "BUSDT")
    run = traded([1.0, {COIN: Target(0, limit=110), "BUSDT": 1}], bars, others=[other])
    assert fills_of(run) == [(1, "BUY", 100), (3, "SELL", 110), (4, "BUY", 100)]


def test_a_halt_cancels_a_limit_order():
    crash = hours([FLAT, (100, 100, 50, 50), *[(50, 50, 50, 50)] * 2], "BUSDT")
    answer, bars = {COIN: Target(0.5, limit=90), "BUSDT": 0.5}, [FLAT, FLAT, (100, 100, 80, 80), FLAT]
    run = traded([answer], bars, FREE | {"risk.max_drawdown": 0.1}, others=[crash])
    assert {each.symbol for each in run.executions} == {"BUSDT"}


@pytest.mark.parametrize(
    ("target", "message"),
    [
        (Target(1, stop=101), "a stop of 101 for AUSDT, which is not below the price of 100"),
        (Target(1, stop=95, limit=90), "a stop of 95 for AUSDT, which is not below the limit of 90"),
        (Target(1, take_profit=99), "a take_profit of 99 for AUSDT, which is below the price of 100"),
        (Target(1, stop=0.95), "stop=0.95 for AUSDT, whose price is 100. That looks like a fraction"),
        (Target(1, stop=-0.1), "stop=-0.1 for AUSDT. It is a price"),
        (Target(1, trail=8), "trail=8 for AUSDT. It is a fraction between 0 and 1"),
        (Target(1, limit=float("nan")), "limit=nan for AUSDT"),
        (Target(1, stop="95"), "stop='95' for AUSDT"),
        (Target(-1), "nothing is sold short"),
    ],
)
def test_an_impossible_order_fails_the_strategy_by_name(target, message):
    with pytest.raises(UserError, match=message):
        traded([target], [FLAT])


def test_a_round_trip_runs_from_flat_to_flat_through_its_trims():
    bars = [(100, 104, 92, 100), (100, 130, 100, 120), (120, 120, 80, 80), (80, 80, 70, 75), FLAT]
    shown, costs = [], FREE | {"broker.fee_bps": 10, "broker.fee_asset": "quote"}
    run = traded([0.5, None, 0.25, 0.0, 0.5], bars, costs, shown)
    bought, trimmed, closed, _ = (float(each.quantity) for each in run.executions)
    proceeds, cost = (120 * trimmed + 80 * closed) * 0.999, 100 * bought * 1.001
    (trip,) = run.round_trips
    assert (trip.opened, trip.closed, trip.fills) == (START + HOUR, START + 4 * HOUR, 3)
    assert (trip.entry_price, trip.exit_price) == (100, pytest.approx(proceeds / 0.999 / bought))
    assert (trip.profit, trip.net_return) == pytest.approx((proceeds - cost, proceeds / cost - 1))
    assert (trip.best_return, trip.worst_return, trip.exit_reason) == (0.3, -0.2, "strategy")
    entered = [each.entry_times.get(COIN, START) - START for each in shown]
    assert entered == [0, HOUR, HOUR, HOUR, 0, 5 * HOUR]
    assert [each.opened for each in run.open_trips] == [START + 5 * HOUR]


def test_a_position_that_withers_to_dust_is_a_lost_round_trip():
    withered = (0.01, 0.01, 0.01, 0.01)
    run = traded([0.5, None, 0.5], [FLAT, (100, 100, 0.01, 0.01), withered])
    assert [(trip.exit_reason, trip.net_return) for trip in run.round_trips] == [("too_small", -0.9999)]


def test_a_purchase_at_the_close_of_a_stopped_bar_is_that_bars_decision():
    run = traded([BOTH, 0.5], [(100, 100, 90, 100), FLAT])
    assert (run.targets[1, 0], run.reasons[1, 0]) == (0.5, run.code_of("rebalance"))


def test_an_order_a_hair_inside_the_tick_does_not_earn_the_spread():
    bouncing = [(100.01, 100.01, 100, 100.01)] * 4
    assert fills_of(traded([None, Target(1, limit=100.001)], bouncing, {})) == []
    assert fills_of(
        traded([None, Target(1, limit=100.001)], [*bouncing, (100.01, 100.01, 99.99, 100)], {})
    ) == [(5, "BUY", 100.001)]


def test_standing_targets_never_buy_again_without_the_orders_that_they_came_with():
    values = FREE | {"gate.keep_targets": True, "risk.stop_loss": 0.02}
    assert len(traded([BOTH], [FLAT, (100, 100, 97, 100), *[FLAT] * 30], values).executions) == 2


def test_a_position_that_is_to_be_closed_at_a_limit_keeps_its_stop():
    assert fills_of(traded([BOTH, Target(0, limit=105)], [FLAT, (100, 100, 90, 90)]))[1:] == [(2, "SELL", 95)]


def test_an_answer_that_changes_nothing_is_lawful_though_a_position_has_grown_beside_a_limit_order():
    def the_same(portfolio):
        return {**portfolio.weights, **portfolio.orders}

    answers = [{COIN: 0.5, "BUSDT": Target(0.5, limit=90)}, the_same, the_same]
    run = traded(answers, [(100, 120, 100, 120)] * 2, others=[hours([FLAT] * 2, "BUSDT")])
    assert (len(run.executions), len(run.orders)) == (1, 2)


def test_a_coin_that_withers_and_is_delisted_ends_its_round_trip():
    run = traded([0.5], [FLAT, (100, 100, 0.01, 0.01)], others=[hours([FLAT] * 220, "BUSDT")])
    assert [(trip.exit_reason, trip.net_return) for trip in run.round_trips] == [("delisted", -0.9999)]


def test_a_backtests_decisions_say_what_became_of_each_order():
    answers = iter([Target(1, limit=90), Target(1, limit=98, stop=95), None, None, Target(1, limit=50)])

    class Scripted(Strategy):
        def targets(self, market, portfolio):
            return (answer := next(answers, None)) and {COIN: answer}

    bars = hours([FLAT, (100, 100, 97, 99), (99, 99, 94, 96), FLAT, FLAT])
    decisions = Backtest(Settings(), Scripted).changed(FREE).run([bars]).decisions
    assert decisions.select("action", "order_status").rows() == [
        ("BUY", "cancelled"),
        ("BUY", "filled"),
        ("HOLD", None),
        ("SELL", "filled"),
        ("BUY", "pending"),
        ("HOLD", None),
    ]
