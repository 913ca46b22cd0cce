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
from tests.support.orders import FUTURES, RECKLESS, RandomOrders, gappy_hours, random_funding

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
VENUES = st.sampled_from([{}, *(FUTURES | {"broker.max_leverage": each} for each in (1, 20)), RECKLESS])


def simulated(seed, symbols, silence, values, skips):
    market = [gappy_hours(seed, 150, f"{name}USDT") for name in "ABC"[:symbols]]
    strategy = RandomOrders(seed=seed, silence=silence)
    rules = rules_for(strategy, with_overrides(Settings(), values))
    funding = {each.symbol: random_funding(seed, each) for each in market} if rules.broker.is_margin else None
    data = PastMarket(market, START, replay=None, slow=None, funding=funding)
    simulation = Simulation(strategy, data, rules, skips=skips)
    return simulation.finish(), simulation.engine.state, strategy


@settings(max_examples=160)
@given(st.integers(0, 10_000), st.integers(1, 3), st.sampled_from([0.3, 0.9]), VALUES, VENUES)
def test_no_fill_is_outside_its_bar_or_made_twice_and_the_books_balance(
    seed, symbols, silence, values, venue
):
    run, state, _ = simulated(seed, symbols, silence, values | venue, skips=True)
    market, slippage = (
        dict(zip(run.grid.symbols, run.grid.market, strict=True)),
        run.rules.broker.slippage_bps,
    )
    ordered = {(each.symbol, each.time): each.order for each in run.orders}
    balances = Counter({"USDT": state.starting_cash})
    for fill in run.executions:
        bar = market[fill.symbol].between(fill.time, fill.time + HOUR)
        if fill.priced_by == "liquidation" and not len(bar):
            bar = market[fill.symbol].between(end=fill.time)[-1:]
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
        assert venue or min(balances.values()) >= 0

    balances["USDT"] += sum(each.amount for each in run.transfers)
    held = {symbol.removesuffix("USDT"): each.quantity for symbol, each in state.holdings.items()}
    assert balances == Counter({"USDT": state.cash} | held)
    equity = run.cash() + run.values().sum(axis=1)
    assert equity.min() >= 0
    assert equity[-1] == pytest.approx(state.equity)
    insured = float(sum(each.amount for each in run.transfers if each.kind == "insurance"))
    profit = sum(trip.profit for trip in run.round_trips + run.open_trips) + insured
    # On spot, remainders move between the trips.
    assert profit == pytest.approx(state.equity - 10_000, abs=1e-4 if venue else 0.5)


@settings(max_examples=80)
@given(st.integers(0, 10_000), st.integers(1, 3), st.sampled_from([0.3, 0.9]), VALUES, VENUES)
def test_a_strategy_is_shown_the_same_and_trades_the_same_with_bars_skipped(
    seed, symbols, silence, values, venue
):
    (stepped, _, one), (skipped, _, other) = (
        simulated(seed, symbols, silence, values | venue, skips) for skips in (False, True)
    )
    assert (skipped.executions, skipped.transfers) == (stepped.executions, stepped.transfers)
    assert (skipped.round_trips, skipped.open_trips) == (stepped.round_trips, stepped.open_trips)
    assert one.shown == other.shown


def test_the_random_orders_reach_every_kind_of_exit():
    run, *_ = simulated(3, 3, 0.3, {"risk.stop_loss": 0.02}, skips=True)
    reasons = {trip.exit_reason for trip in run.round_trips}
    assert reasons >= {"strategy", "limit", "stop", "trail", "take_profit", "stop_loss"}


def test_on_margin_they_reach_every_exit_of_a_short_and_a_liquidation():
    runs = [simulated(seed, 2, 0.7, RECKLESS, skips=True)[0] for seed in range(8)]
    reasons = {trip.exit_reason for run in runs for trip in run.round_trips if trip.side == "short"}
    assert reasons >= {"strategy", "limit", "stop", "trail", "take_profit", "liquidation"}
