"""Each command does what it says, and says what it cannot do."""

import pytest

from remem.errors import UserError
from remem.portfolio import controls
from remem.portfolio.steps import Prices, Step
from remem.strategies import Target
from remem.times import MINUTE
from tests.support.portfolios import OwnStrategy, Trader

PRICES = [100.0, 10.0]


@pytest.fixture
def trader():
    """A quarter of equity in each of two symbols."""
    trader = Trader(symbols=2)
    trader.bars(PRICES, [0.5, 0.5], minutes=20)
    return trader


@pytest.mark.parametrize("command", ["pause", "flatten"])
def test_a_pending_purchase_is_cancelled(command):
    trader = Trader()
    trader.bar(100.0, 0.5)
    assert "The pending purchase of BTCUSDT is cancelled" in trader.obey(command)
    assert trader.bar(100.0, 0.5) == ("HOLD", "paused")
    assert (trader.state.fills, trader.state.reserved) == (0, 0)


@pytest.mark.parametrize("command", ["pause", "flatten"])
def test_resuming_does_not_make_the_purchase_that_was_cancelled(command):
    trader = OwnStrategy()
    trader.bar(100.0, 1.0)
    trader.obey(command)
    trader.obey("resume")
    trader.bar(100.0, None, minutes=3)
    assert trader.state.fills == 0


def test_resuming_leaves_a_pending_flatten_to_sell(trader):
    trader.obey("flatten")
    assert "The sale of BTCUSDT, ETHUSDT that you asked for still goes ahead" in trader.obey("resume")
    step = trader.bars(PRICES, [0.5, 0.5])
    assert [(each.action, each.reason) for each in step.decisions] == [("SELL", "flatten")] * 2


def test_flattening_one_symbol_leaves_the_other_trading(trader):
    trader.obey("flatten", "ETHUSDT")
    trader.bars(PRICES, [1.0, 0.5], minutes=30)
    assert trader.weights["ETHUSDT"] == pytest.approx(0, abs=1e-4)
    assert trader.weights["BTCUSDT"] > 0.4
    trader.obey("resume", "ETHUSDT")
    assert trader.bars(PRICES, [1.0, 0.5]).decisions[1].action == "BUY"


def test_flatten_announces_only_the_sales_that_can_happen(trader):
    message = trader.obey("flatten", unsellable={"ETHUSDT"})
    assert message.startswith("Selling BTCUSDT at the next bar. ETHUSDT cannot be sold")
    assert "`remem close ETHUSDT`" in message
    assert Trader().obey("flatten").startswith("There is nothing to sell.")


def test_a_position_that_no_longer_trades_is_closed_at_its_last_price_less_costs(trader):
    cash, value = float(trader.state.cash), trader.state.holdings["ETHUSDT"].value
    trader.obey("close", "ETHUSDT", unsellable={"ETHUSDT"})
    assert trader.state.holdings["ETHUSDT"].quantity == 0
    assert float(trader.state.cash) - cash == pytest.approx(value * 0.9998 * 0.999)


@pytest.mark.parametrize(
    ("command", "symbol", "way_out"),
    [
        ("close", "BTCUSDT", "remem flatten --symbol BTCUSDT"),
        ("close", None, "Name the symbol"),
        ("flatten", "BTCUSD", "Choose among BTCUSDT, ETHUSDT"),
        ("clear-halt", "BTCUSDT", "without naming a symbol"),
    ],
)
def test_a_command_that_makes_no_sense_is_refused_and_changes_nothing(trader, command, symbol, way_out):
    before = repr(trader.state)
    with pytest.raises(UserError, match=way_out):
        trader.obey(command, symbol)
    assert repr(trader.state) == before


def test_closing_leaves_the_time_of_a_missed_bar_free_for_its_own_decision(trader):
    trader.bars([100.0, None], [0.5, 0.5], minutes=30)
    controls.obey(trader.account, "close", "ETHUSDT", {"ETHUSDT"}, step := Step(trader.time))
    assert [decision.time for decision in step.decisions] == [trader.time + 1]


def test_a_fill_that_is_booked_early_for_a_command_leaves_the_books_as_the_bar_alone_would():
    undisturbed, interrupted = OwnStrategy(), OwnStrategy()
    for trader in (undisturbed, interrupted):
        trader.bar(100.0, 1.0)
    time = interrupted.time + MINUTE
    assert interrupted.account.fill_early(time, [Prices("BTCUSDT", 92.0, 92.0, 92.0, 92.0)], time).executions
    for trader in (undisturbed, interrupted):
        trader.state.update_standing(is_new_bar=False)
        trader.account.settle(time, [Prices("BTCUSDT", 92.0, 92.0, 92.0, 92.0)], time)
    assert interrupted.state == undisturbed.state


def guarded():
    """It holds BTC with a stop, and has a limit order for ETH."""
    trader = OwnStrategy(symbols=2)
    trader.bars([100.0, 100.0], [Target(0.5, stop=90), Target(0.5, limit=95)])
    trader.bars([100.0, 100.0], None)
    return trader


def test_a_pause_cancels_limit_orders_and_leaves_the_stops():
    trader = guarded()
    assert trader.obey("pause").endswith(
        "The limit order for ETHUSDT is cancelled. "
        "The strategy's stops and take-profits on BTCUSDT stay in place."
    )
    assert [(each.symbol, each.priced_by) for each in trader.bars([80.0, 80.0], None).executions] == [
        ("BTCUSDT", "stop")
    ]


def test_flatten_cancels_every_resting_order():
    trader = guarded()
    assert trader.obey("flatten").endswith("stops and take-profits on BTCUSDT are cancelled.")
    assert trader.bars([80.0, 80.0], None).executions == []
    assert [trip.exit_reason for trip in trader.bars([80.0, 80.0], None).round_trips] == ["flatten"]


def test_a_bar_that_filled_a_limit_order_early_for_a_command_is_not_matched_again():
    trader = OwnStrategy()
    trader.bar(100.0, Target(1, limit=95, take_profit=105))
    time, bars = trader.time + MINUTE, [Prices("BTCUSDT", 100.0, 110.0, 94.0, 96.0)]
    assert [each.price for each in trader.account.fill_early(time, bars, time).executions] == [95]
    assert trader.account.settle(time, bars, time).executions == []
