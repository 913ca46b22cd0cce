"""A margin account, by examples that are worked out by hand."""

from decimal import Decimal

import pytest

from remem.errors import UserError
from remem.market.candles import Candles
from remem.market.funding import Funding
from remem.settings import Settings
from remem.settings.loading import with_overrides
from remem.strategies import Strategy, Target
from remem.times import DAY, HOUR, MINUTE
from remem_lab.backtest.backtesting import Backtest
from tests.support.markets import START
from tests.support.orders import COIN, FLAT, FREE, FUTURES, fills_of, hours, traded

NO_SLIP = FUTURES | {"broker.slippage_bps": 0, "broker.spread_ticks": 0}
NO_COSTS = FUTURES | FREE
TENFOLD = NO_COSTS | {"broker.max_leverage": 10}
"""A coin that is not among the largest has a maintenance margin of 2.5%."""


def flat(price):
    return (price,) * 4


def priced(symbol, bars):
    return Candles.from_rows(symbol, HOUR, [(START + row * HOUR, *each, 1) for row, each in enumerate(bars)])


def settled(*rows, symbol=COIN):
    """Each is the hours from the start, a rate and a mark."""
    return [Funding.from_rows(symbol, [(START + int(at * HOUR), rate, mark) for at, rate, mark in rows])]


def equity_of(run):
    return (run.cash() + run.values().sum(axis=1)).round(2).tolist()


def test_the_exchanges_example_of_funding():
    btc, funding = priced("BTCUSDT", [flat(100_000)] * 3), settled((2, 0.0001, 100_000), symbol="BTCUSDT")
    run = traded([{"BTCUSDT": 5}], [FLAT] * 2, TENFOLD, others=[btc], funding=funding)
    assert [(each.quantity, each.amount) for each in run.transfers] == [(Decimal("0.5"), -5)]
    assert equity_of(run) == [10_000, 9_995, 9_995]


@pytest.mark.parametrize(
    ("weight", "side", "funding", "profit"),
    [(0.5, "long", 3.125, 491.625), (-0.5, "short", -3.125, -502.125)],
)
def test_a_position_pays_fees_and_funding(weight, side, funding, profit):
    """50 coins from 100 to 110. The fees are 2.50 and 2.75, and a long's funding 5.25 less 2.125."""
    rates = settled((1, 0.5, 0), (2, 0.001, 0), (2.5, -0.0004, 106.25), (3.5, 0.5, 0))
    run = traded([weight, None, 0], [(100, 105, 100, 105), flat(110), flat(110)], NO_SLIP, funding=rates)
    (trip,) = run.round_trips
    assert [each.fee for each in run.executions] == [Decimal("2.5"), Decimal("2.75")]
    assert (trip.side, trip.quantity, trip.funding, trip.profit) == (side, 50, funding, profit)
    assert run.executions[-1].realised == Decimal(str(profit + funding))
    assert run.cash()[-1] == 10_000 + profit
    assert (trip.best_return, trip.worst_return) == ((0.1, 0) if weight > 0 else (0, -0.1))


def test_a_day_without_a_record_is_charged_the_base_rate():
    run = traded([0.5], [FLAT] * 47, NO_COSTS, funding=settled((30, 0.0003, 0)))
    paid = [((each.time - START) // HOUR, float(each.amount)) for each in run.transfers]
    assert paid == [(8, -0.5), (16, -0.5), (24, -0.5), (30, -1.5)]


def test_a_flip_is_one_order_and_two_round_trips():
    """50 long from 100. At 120 equity is 10,997.50, so 60% of it is 54.98 coins in whole lots."""
    run = traded([0.5, -0.6, 0], [(100, 120, 100, 120), (120, 120, 90, 90), flat(90)], NO_SLIP)
    _, flip, cover = run.executions
    assert (flip.side, flip.quantity, flip.fee) == ("SELL", Decimal("104.98"), Decimal("6.2988"))
    assert flip.realised == 1_000 - Decimal("2.5") - 3
    assert cover.realised == Decimal("1649.4") - Decimal("3.2988") - Decimal("2.4741")
    assert [(each.side, each.quantity, each.profit) for each in run.round_trips] == [
        ("long", 50, 994.5),
        ("short", 54.98, 1643.6271),
    ]
    assert equity_of(run)[-1] == 12_638.13


@pytest.mark.parametrize(("fee_bps", "left"), [(0, 249.0), (100, 0.0)])
def test_the_sheets_liquidation(fee_bps, left):
    """Long 0.5 BTC from 100,000, and short 5 ETH from 4,000 that stands at 4,200."""
    btc = priced("BTCUSDT", [flat(100_000), flat(100_000), (100_000, 100_000, 80_000, 99_000)])
    eth = priced("ETHUSDT", [flat(4_000), (4_000, 4_200, 4_000, 4_200), flat(4_200)])
    values = TENFOLD | {"broker.liquidation_fee_bps": fee_bps}
    run = traded([{"BTCUSDT": 5, "ETHUSDT": -2}], [FLAT] * 2, values, others=[btc, eth])
    closed = [(each.priced_by, each.side, round(float(each.price), 2)) for each in run.executions[2:]]
    assert closed == [("liquidation", "SELL", 82_497.99), ("liquidation", "BUY", 4_200)]
    assert equity_of(run) == [10_000, 9_000, left]
    assert (bool(run.halted), run.transfers) == (not left, [])


def test_a_short_is_liquidated_on_a_wick_and_pays_the_fee():
    """1,000 coins short: 10,000 - 1,000 (P - 100) = 25 P at 107.3171, and 1% of that is the fee."""
    run = traded([-10], [FLAT, (100, 120, 100, 100), FLAT], TENFOLD)
    fill = run.executions[-1]
    assert (fill.price, fill.fee) == (Decimal("107.3170732"), Decimal("1073.170732"))
    assert (equity_of(run)[-1], run.halted, run.round_trips[0].exit_reason) == (1_609.76, "", "liquidation")


@pytest.mark.parametrize(("stop", "ended_by", "left"), [(93, "stop", 3_000), (92, "liquidation", 1_384.62)])
def test_a_stop_counts_only_if_it_comes_before_the_liquidation(stop, ended_by, left):
    """The margin runs out at 92.3077."""
    run = traded([Target(10, stop=stop)], [(100, 100, 50, 100)], TENFOLD)
    assert (run.round_trips[0].exit_reason, equity_of(run)[-1]) == (ended_by, left)


def test_one_coins_stop_saves_the_other_or_puts_its_liquidation_off():
    """A loses 1,000 and B 500 by the stop. B alone is then liquidated at 84.1026."""
    answer = {COIN: Target(5, stop=98), "BUSDT": 5}
    for low, last in ((90, ("stop", 98)), (80, ("liquidation", 84.1))):
        run = traded(
            [answer], [(100, 100, 60, 100)], TENFOLD, others=[hours([(100, 100, low, 100)], "BUSDT")]
        )
        assert (run.executions[-1].priced_by, round(float(run.executions[-1].price), 2)) == last


def test_a_limit_entry_can_be_liquidated_on_its_own_bar():
    run = traded([Target(-10, limit=110)], [(100, 150, 99, 100)], TENFOLD)
    assert [(each.priced_by, round(float(each.price), 2)) for each in run.executions] == [
        ("limit", 110),
        ("liquidation", 118.05),
    ]


@pytest.mark.parametrize(
    ("limit", "closed_at", "left"),
    [(None, [107.5, 92.5], 1_500), (99, [107.5, 92.5], 1_500), (102, [107.59, 90], 1_469.26)],
)
def test_a_flip_by_a_limit_order_does_not_spare_the_other_coin_its_worst_price(limit, closed_at, left):
    """500 short from the open and 500 long: 10,000 - 10,000 t = 2,500 at three quarters of the way.

    At 102 the margin allows 492.15. With B at its low, 5,200 - 492.15 (P - 102) = 12.3 P + 1,125.
    """
    answers = [{COIN: 1, "BUSDT": 5}, {COIN: Target(-5, limit=limit), "BUSDT": 5}]
    other = hours([FLAT, (100, 100, 90, 100)], "BUSDT")
    run = traded(answers, [FLAT, (100, 110, 100, 100)], TENFOLD, others=[other])
    prices = [round(float(each.price), 2) for each in run.executions if each.priced_by == "liquidation"]
    assert (prices, equity_of(run)[-1]) == (closed_at, left)


def test_a_gap_past_all_equity_leaves_zero_and_the_strategy_is_asked_no_more():
    shown = []
    run = traded([Target(10, stop=95), None, 1, 1], [FLAT, flat(80), FLAT, FLAT], TENFOLD, shown)
    assert [(each.kind, each.amount) for each in run.transfers] == [("insurance", 10_000)]
    assert (equity_of(run), len(shown)) == ([10_000, 10_000, 0, 0, 0], 2)
    assert (run.halted, run.halted_at) == ("A liquidation has left nothing.", START + 3 * HOUR)


def test_funding_alone_can_liquidate():
    run = traded([10], [FLAT] * 3, TENFOLD, funding=settled((2, 0.04, 0), (3, 0.04, 0), (4, 0.04, 0)))
    assert equity_of(run) == [10_000, 6_000, 1_000, 1_000]


@pytest.mark.parametrize(
    ("target", "bars", "exit"),
    [
        (Target(-1, stop=104, take_profit=97), [(100, 105, 96, 100)], (1, "BUY", 104)),
        (Target(-1, stop=104, take_profit=97), [FLAT, (95, 105, 95, 100)], (2, "BUY", 95)),
        (Target(-1, take_profit=97), [(100, 100, 97, 100), (100, 100, 96, 100)], (2, "BUY", 97)),
        (Target(-1, trail=0.1), [(100, 100, 80, 85), (85, 90, 70, 75)], (2, "BUY", 88)),
        (Target(-1, stop=104), [FLAT, flat(108)], (2, "BUY", 108)),
    ],
)
def test_a_shorts_exits_lie_the_other_way_round(target, bars, exit):
    assert fills_of(traded([target], bars, NO_COSTS)) == [(1, "SELL", 100), exit]


def test_the_stop_loss_of_a_short_is_above_its_entry():
    run = traded([-1], [(100, 120, 100, 100)], NO_COSTS | {"risk.stop_loss": 0.1})
    assert fills_of(run)[-1] == (1, "BUY", 110)


def test_a_waiting_flip_leaves_the_old_exits_and_then_brings_its_own():
    answers = [Target(0.5, stop=90), Target(-0.5, limit=105, stop=108)]
    assert fills_of(traded(answers, [FLAT, FLAT, (100, 100, 85, 100)], NO_COSTS))[1:] == [(3, "SELL", 90)]
    flipped = traded(answers, [FLAT, FLAT, (100, 106, 100, 106), (106, 109, 80, 100)], NO_COSTS)
    assert fills_of(flipped)[1:] == [(3, "SELL", 105), (4, "BUY", 108)]


def test_a_resting_order_pays_the_makers_fee_and_a_stop_the_takers():
    run = traded([Target(-0.5, limit=101, stop=103)], [(100, 102, 100, 100), (100, 104, 100, 100)], NO_SLIP)
    rates = [each.fee / (each.quantity * each.price) for each in run.executions]
    assert rates == [Decimal("0.0002"), Decimal("0.0005")]


def test_past_the_daily_loss_a_flip_only_closes_and_the_rest_waits_for_midnight():
    run = traded([1, -1], [(100, 100, 90, 90), *[flat(90)] * 25], NO_COSTS | {"risk.daily_loss": 0.05})
    assert [(hour, side) for hour, side, _ in fills_of(run)] == [(1, "BUY"), (2, "SELL"), (25, "SELL")]
    assert run.count("close_only") == 1


def test_caps_count_a_short_by_its_size():
    values = TENFOLD | {"risk.max_symbol_exposure": 2, "risk.max_total_exposure": 1.5}
    run = traded([{COIN: -4, "BUSDT": 1}], [FLAT], values, others=[hours([FLAT], "BUSDT")])
    assert run.values()[-1].tolist() == [-10_000, 5_000]


def test_a_swap_and_a_flip_at_full_leverage_fund_each_other():
    answers, other = [{COIN: 0.4, "BUSDT": 0.6}, {COIN: 0.9, "BUSDT": -0.1}], hours([FLAT] * 2, "BUSDT")
    assert traded(answers, [FLAT] * 2, NO_COSTS, others=[other]).values()[-1].tolist() == [9_000, -1_000]


def test_prices_may_carry_the_weights_past_the_leverage_but_no_answer_may_raise_them():
    bars = [(100, 110, 100, 110), flat(110)]
    run = traded([-1, lambda portfolio: portfolio.weights], bars, NO_COSTS)
    assert (len(run.executions), run.values()[-1, 0] / equity_of(run)[-1]) == (1, pytest.approx(-11 / 9))
    with pytest.raises(UserError, match=r"add up to 1.3\. .* raise broker.max_leverage"):
        traded([-1, -1.3], bars, NO_COSTS)


def test_a_delisted_short_is_settled_at_its_last_price_and_pays_no_funding_after_it():
    run = traded([-0.5], [flat(100), (100, 100, 80, 80)], NO_SLIP, others=[hours([FLAT] * 24 * 9, "BUSDT")])
    assert (run.round_trips[0].exit_reason, run.executions[-1].priced_by) == ("delisted", "last")
    assert (run.transfers, equity_of(run)[-1]) == ([], 11_000 - 2.5 - 2)


@pytest.mark.parametrize(
    ("target", "told"),
    [
        (Target(-0.5, stop=95), "stop of 95 .* not above the price of 100. Put it higher"),
        (Target(-0.5, take_profit=105), "take_profit of 105 .* above the price of 100. Give a lower"),
        (Target(-0.5, limit=110, stop=105), "not above the limit of 110"),
    ],
)
def test_a_shorts_exit_on_the_wrong_side_is_refused(target, told):
    with pytest.raises(UserError, match=told):
        traded([target], [FLAT], NO_COSTS)


def test_spot_names_the_venue_that_can():
    way_out = 'exchange.venue = "binance-futures"'
    with pytest.raises(UserError, match=way_out):
        traded([-0.5], [FLAT])
    with pytest.raises(UserError, match=way_out):
        Backtest(Settings(), "neutral").run([hours([FLAT])])
    for key in ("broker.max_leverage", "portfolios.hold.broker.max_leverage"):
        with pytest.raises(UserError, match=way_out):
            with_overrides(Settings(), {key: 2})


def test_the_venues_fees_give_way_to_the_users():
    def fees(values, portfolio="main"):
        broker = with_overrides(futures, values).of_portfolio(portfolio).broker
        return broker.fee_bps, broker.maker_fee_bps

    futures = with_overrides(Settings(), FUTURES)
    assert fees({}) == fees({"portfolios.main.broker.max_leverage": 3}) == (5, 2)
    assert fees({"broker.fee_bps": 7}) == fees({"portfolios.main.broker.fee_bps": 7}) == (7, 7)
    assert fees({"broker.maker_fee_bps": 0}) == (5, 0)
    assert fees({"exchange.venue": "binance"})[0] == 10


def test_a_strategy_sees_no_settlement_before_it_is_past():
    seen = []

    def watch(market, portfolio):
        seen.append(market.funding(COIN).tolist())

    class Watcher(Strategy):
        targets = staticmethod(watch)

    (funding,) = settled((1, 0.001, 0), (2.5, 0.002, 0))
    Backtest(Settings(), Watcher, funding={COIN: funding}).changed(FUTURES).run([hours([FLAT] * 2)])
    assert seen == [[], [0.001], [0.001, 0.002]]


def test_a_settlement_that_is_stamped_late_counts_on_its_minute_and_once():
    funding = Funding.from_rows(COIN, [(DAY + 3, 0.1, 0), (MINUTE, 0.2, 5), (DAY, 0.3, 0)])
    assert funding.rows == [(MINUTE, 0.2, 5), (DAY, 0.1, 0)]


def test_a_flip_is_cut_to_the_margin_where_prices_had_carried_the_position_past_its_leverage():
    """100 coins short from 100 are worth 15,000 at 150, against an equity of 5,000."""
    run = traded([-1, 3], [(100, 150, 100, 150), flat(150), flat(150)], NO_COSTS)
    assert run.values()[-1].sum() == pytest.approx(5_000, abs=15)


def test_a_cap_at_the_most_leverage_trims_what_prices_carry_past_it():
    bars = [(100, 150, 100, 150), flat(150), flat(150)]
    free, capped = (traded([-1], bars, NO_COSTS | cap) for cap in ({}, {"risk.max_total_exposure": 1}))
    assert [run.values()[-1].sum() for run in (free, capped)] == pytest.approx([-15_000, -5_000], abs=15)


def test_holding_pays_its_funding_by_selling_and_so_outlasts_it():
    """Borrowing 1% of the first equity at each of 120 settlements would end in a liquidation."""
    market, rates = [priced(COIN, [FLAT] * 961)], settled(*((8 * n, 0.01, 0) for n in range(1, 121)))
    summary = Backtest(Settings(), "constant", funding={COIN: rates[0]}).changed(NO_COSTS).run(market).summary
    assert summary["hold"]["liquidations"] == 0
    assert summary["hold"]["net_return"] == pytest.approx(0.99**120 - 1, abs=0.01)
