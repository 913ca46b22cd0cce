"""Whatever the market and the orders, fills are possible ones and the books balance."""

from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from remem.settings import Settings
from remem.settings.loading import with_overrides
from remem.strategies.base import rules_for
from remem.times import HOUR
from remem_lab.backtest.past_market import PastMarket
from remem_lab.backtest.simulation import Simulation
from tests.support.markets import START
from tests.support.orders import RandomOrders, gappy_hours

VALUES = st.fixed_dictionaries(
    {},
    optional={
        "broker.slippage_bps": st.sampled_from([0, 30]),
        "broker.fee_asset": st.just("quote"),
        "risk.max_symbol_exposure": st.just(0.2),
        "risk.max_total_exposure": st.just(0.45),
        "risk.stop_loss": st.just(0.02),
        "risk.daily_loss": st.just(0.01),
        "risk.max_drawdown": st.just(0.1),
        "risk.min_hold_minutes": st.just(180),
        "risk.cooldown_minutes": st.just(180),
        "gate.band": st.just(0.1),
        "gate.keep_targets": st.just(True),
    },
)


def simulated(seed, symbols, silence, values, skips):
    market = [gappy_hours(seed, 150, f"{name}USDT") for name in "ABC"[:symbols]]
    strategy = RandomOrders(seed=seed, silence=silence)
    rules = rules_for(strategy, with_overrides(Settings(), values))
    simulation = Simulation(strategy, PastMarket(market, START, replay=None, slow=None), rules, skips=skips)
    return simulation.finish(), simulation.engine.state, strategy


@settings(max_examples=60)
@given(st.integers(0, 10_000), st.integers(1, 3), st.sampled_from([0.3, 0.9]), VALUES)
def test_no_fill_is_outside_its_bar_or_made_twice_and_the_books_balance(seed, symbols, silence, values):
    run, state, _ = simulated(seed, symbols, silence, values, skips=True)
    market, slippage = (
        dict(zip(run.grid.symbols, run.grid.market, strict=True)),
        run.rules.broker.slippage_bps,
    )
    ordered = {(each.symbol, each.time): each.order for each in run.orders}
    balances = Counter({"USDT": state.starting_cash})
    for fill in run.executions:
        bar = market[fill.symbol].between(fill.time, fill.time + HOUR)
        low, high, costs = bar.low.item(), bar.high.item(), float(fill.price * slippage / 9_000) + 0.02
        assert low <= float(fill.reference_price) <= high
        assert low - costs <= float(fill.price) <= high + costs
        assert (
            fill.price >= fill.reference_price if fill.side == "BUY" else fill.price <= fill.reference_price
        )

        order = ordered.pop((fill.symbol, fill.decided_at))
        assert (order.side, True) == (fill.side, fill.quantity <= order.quantity)
        if order.limit:
            assert (
                float(fill.price) <= order.limit if fill.side == "BUY" else float(fill.price) >= order.limit
            )
        for entry in fill.entries:
            balances[entry.asset] += entry.amount
        assert min(balances.values()) >= 0

    held = {symbol.removesuffix("USDT"): each.quantity for symbol, each in state.holdings.items()}
    assert +balances == +Counter({"USDT": state.cash} | held)
    profit = sum(trip.profit for trip in run.round_trips + run.open_trips)
    assert profit == pytest.approx(state.equity - 10_000, abs=0.5)  # remainders move between the trips


@settings(max_examples=30)
@given(st.integers(0, 10_000), st.integers(1, 3), st.sampled_from([0.3, 0.9]), VALUES)
def test_a_strategy_is_shown_the_same_and_trades_the_same_with_bars_skipped(seed, symbols, silence, values):
    (stepped, _, one), (skipped, _, other) = (
        simulated(seed, symbols, silence, values, skips) for skips in (False, True)
    )
    assert skipped.executions == stepped.executions
    assert (skipped.round_trips, skipped.open_trips) == (stepped.round_trips, stepped.open_trips)
    assert one.shown == other.shown


def test_the_random_orders_reach_every_kind_of_exit():
    run, *_ = simulated(3, 3, 0.3, {"risk.stop_loss": 0.02}, skips=True)
    reasons = {trip.exit_reason for trip in run.round_trips}
    assert reasons >= {"strategy", "limit", "stop", "trail", "take_profit", "stop_loss"}
