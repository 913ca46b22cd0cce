"""One strategy with resting orders, here and in backtesting.py, on real hourly candles."""

import backtesting
import numpy as np
import pytest

from remem.files import read_candles
from remem.settings import Settings
from remem.strategies import Strategy, Target
from remem.times import HOUR, parse_time
from remem_lab.backtest.backtesting import Backtest

FEE = 0.001
COSTS = {
    "broker.slippage_bps": 0,
    "broker.spread_ticks": 0,
    "broker.fee_asset": "quote",
    "broker.fee_bps": 10,
}


@pytest.fixture(scope="module")
def candles(market_data):
    (whole,) = read_candles([market_data / "history_1h/BTCUSDT-1h.csv.gz"])
    return whole.between(parse_time("2023-01-01"), parse_time("2025-01-01"))


def breakouts(bars):
    """A close above the highest high of the day before it."""
    return (bars.close > bars.to_pandas()["high"].rolling(24).max().shift(1)).to_numpy()


def ours(candles, orders_at):
    """While it is flat it buys on each signal, with the orders that `orders_at` gives for the close."""

    class Breakout(Strategy):
        def targets(self, market, portfolio):
            if market.indicator(breakouts, "BTCUSDT")[-1] and not portfolio.weights["BTCUSDT"]:
                return {"BTCUSDT": Target(0.5, **orders_at(market.bars("BTCUSDT").close[-1]))}
            return None

    trips = Backtest(Settings(), Breakout).changed(COSTS).run([candles]).run.round_trips
    return [(each.opened, each.closed, each.entry_price, each.exit_price) for each in trips], trips


def theirs(candles, orders_at):
    signals = breakouts(candles)

    class Breakout(backtesting.Strategy):
        def init(self):
            pass

        def next(self):
            if signals[len(self.data) - 1] and not self.position:
                for order in self.orders:
                    order.cancel()
                asked = orders_at(self.data.Close[-1])
                self.buy(size=0.5, sl=asked["stop"], tp=asked["take_profit"], limit=asked.get("limit"))

    frame = candles.to_pandas().rename(columns=str.capitalize)
    trades = backtesting.Backtest(frame, Breakout, cash=1e9, commission=FEE).run()["_trades"]
    times = (candles.open_time[trades[bar]].tolist() for bar in ("EntryBar", "ExitBar"))
    return list(zip(*times, trades["EntryPrice"], trades["ExitPrice"], strict=True)), trades


def at_market(close):
    return {"stop": round(close * 0.98, 2), "take_profit": round(close * 1.03, 2)}


def at_a_limit(close):
    """Whole hundreds, as people choose them, so that bars now and then end exactly on one."""
    limit = close * 0.997 // 100 * 100
    return {"limit": limit, "stop": limit * 0.99 // 100 * 100, "take_profit": limit * 1.01 // 100 * 100 + 100}


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_stops_and_take_profits_make_the_same_round_trips(candles):
    (own, trips), (other, trades) = ours(candles, at_market), theirs(candles, at_market)
    assert own == other
    assert len(own) > 200
    assert {trip.exit_reason for trip in trips} == {"stop", "take_profit"}
    # Its return is over the entry price, and ours over that price with its fee.
    np.testing.assert_allclose(
        [trip.net_return * (1 + FEE) for trip in trips], trades["ReturnPct"], atol=1e-8
    )


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_each_difference_with_limit_entries_has_one_of_three_causes(candles):
    """After a difference the two are apart until both begin the same round trip again."""
    own, other = ours(candles, at_a_limit)[0], theirs(candles, at_a_limit)[0]
    same, causes, is_together = set(own) & set(other), [], True

    def bar_at(time):
        return candles.between(time, time + HOUR)

    for trip in sorted({*own, *other}):
        if is_together and trip not in same:
            mine, its = (next(each for each in trips if each[0] >= trip[0]) for trips in (own, other))
            if mine[0] > its[0] and bar_at(its[0]).low == its[2]:
                causes.append("it fills a limit that the low only touches")
            elif mine[0] == its[0] == mine[1] < its[1] and mine[3] < mine[2]:
                causes.append("it leaves the stop until the bar after a limit entry")
            elif mine[0] == its[0] and mine[1] > its[1] and bar_at(its[1]).high == its[3]:
                causes.append("it fills a take-profit that the high only touches")
            else:
                pytest.fail(f"Nothing explains {mine} here and {its} there.")
        is_together = trip in same
    assert len(same) > 0.8 * max(len(own), len(other)) > 150
    assert len(set(causes)) == 3
