"""A margin account in a running bot: commands, late bars, quotes, and what a user is shown."""

from decimal import Decimal
from types import SimpleNamespace

import pytest

from remem.contracts.feed import Quote
from remem.errors import UserError
from remem.market.funding import Funding
from remem.portfolio.steps import Step
from remem.settings.trading import MarginSettings
from remem.strategies import Target
from remem.times import MINUTE
from remem_executor import notices, views
from remem_executor.missed_bars import MissedPath
from tests.support.markets import from_closes
from tests.support.portfolios import OwnStrategy


def holding(weights, prices, **limits):
    broker = MarginSettings(max_leverage=10, fee_bps=0, slippage_bps=0, spread_ticks=0)
    trader = OwnStrategy(symbols=len(weights), broker=broker, **limits)
    trader.bars(prices, weights)
    trader.bars(prices, None)
    return trader


def status_of(trader):
    plan = SimpleNamespace(rules=trader.engine.rules, label="mine", stamp="")
    return views.portfolio_of("mine", plan, trader.state, {}, trader.account.listing, {}, "")


def test_the_sheets_account_shows_how_far_it_is_from_liquidation():
    trader = holding([5, -2], [100_000.0, 4_000.0])
    trader.bars([100_000.0, 4_200.0], None)
    status = status_of(trader)
    btc, eth = status.positions
    assert (btc.side, round(btc.liquidation_price, 2)) == ("long", Decimal("82497.99"))
    assert (eth.side, eth.quantity, eth.unrealised) == ("short", -5, -1_000)
    assert float(eth.liquidation_price) == pytest.approx(4_200 + (9_000 - 284) / (5 * 1.004))
    assert (status.margin.maintenance, status.margin.free) == (284, 9_000 - 7_100)
    assert status.margin.leverage == pytest.approx(71 / 9)

    distance = status.margin.liquidation_distance
    for part, liquidations in ((0.999, 0), (1.001, 1)):
        trader.bars([100_000 * (1 - part * distance), 4_200 * (1 + part * distance)], None)
        assert trader.state.liquidations == liquidations


def test_a_long_without_borrowing_cannot_be_liquidated():
    status = status_of(holding([0.9], [100.0]))
    assert (status.margin.liquidation_distance, status.positions[0].liquidation_price) == (None, None)


def test_a_waiting_flip_lists_the_exits_of_both_positions():
    trader = holding([Target(1, stop=90)], [100.0])
    trader.bar(100.0, Target(-0.5, limit=110, stop=120))
    orders = [
        (each.kind, each.side, each.price, each.quantity, each.awaits_entry)
        for each in status_of(trader).orders
    ]
    assert orders == [
        ("limit", "SELL", 110, 150, False),
        ("stop", "SELL", 90, 100, False),
        ("stop", "BUY", 120, 50, True),
    ]


def test_flatten_buys_a_short_back_and_pause_cancels_one_on_order():
    trader = holding([-1, 0], [100.0, 50.0])
    trader.bars([100.0, 50.0], [-1, -1])
    assert trader.obey("flatten") == (
        "Closing BTCUSDT at the next bar. Trading is paused. The pending short sale of ETHUSDT is cancelled."
    )
    trader.bars([100.0, 50.0], None, minutes=2)
    assert trader.weights == {"BTCUSDT": 0, "ETHUSDT": 0}


def test_on_a_late_bar_a_flip_closes_and_opens_nothing():
    trader = holding([1], [100.0])
    trader.bar(100.0, -1)
    trader.bar(100.0, None, late=5 * MINUTE)
    assert trader.weights == {"BTCUSDT": 0}
    trader.bar(100.0, None, minutes=2)
    assert trader.weights == {"BTCUSDT": -1}


def test_a_flip_fills_at_the_bid_in_one_fill():
    trader = holding([1], [100.0])
    quote = Quote(bid=99, ask=101, time=trader.time + MINUTE)
    (fill,) = trader.bars([100.0], [-1], quotes=[quote]).executions
    assert (fill.quantity, fill.price, trader.state.equity) == (200, 99, 9_800)


def test_a_wiped_out_portfolio_is_told_of_and_stays_halted():
    trader = holding([-10], [100.0])
    ((kind, text),) = notices.of_liquidation(trader.bars([115.0], None), "USDT")
    assert (kind, text.partition(": ")[2]) == (
        "liquidation",
        "BTCUSDT at 115. The fee was 0.00 USDT. The insurance fund covered 5,000.00 USDT.",
    )
    with pytest.raises(UserError, match="nothing to trade with"):
        trader.obey("clear-halt")
    trader.bar(100.0, 1, minutes=3)
    trader.state.update_standing(is_new_bar=True)
    standing = views.standing_of("mine", trader.state, is_running=True)
    assert (standing.net_return, standing.max_drawdown, standing.state, standing.fills) == (
        -1,
        1,
        "halted",
        2,
    )


def test_an_outage_pays_its_funding_and_is_liquidated_by_two_coins_together():
    trader = holding([5, 5], [100.0, 100.0])
    before, start = trader.state.trial_copy(), trader.time
    trader.data.fundings["ETHUSDT"] = Funding.from_rows(
        "ETHUSDT", [(start + n * MINUTE, 0.001, 100) for n in (1, 9)]
    )
    closes = [100.0, 100.0, 94.0, 88.0, *[100.0] * 8]
    missed = [from_closes(closes, symbol, MINUTE, start - MINUTE) for symbol in trader.state.holdings]
    trader.account.catch_up(missed, step := Step(0))
    assert [(each.kind, each.amount) for each in step.transfers] == [("funding", -50)]
    assert [round(float(each.price), 4) for each in step.executions] == [90.4116] * 2
    path = MissedPath.of(before, {each.symbol: [each] for each in missed}, step)
    assert path.equity[:4].round(6).tolist() == [9_950, 3_950, 0, 0]
