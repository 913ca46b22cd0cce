"""The example of "Coming from Freqtrade" does on real candles what the page's Freqtrade form says."""

from collections import Counter
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import talib

from remem.times import HOUR
from remem_lab import api

ROOT = Path(__file__).parents[2]
EXAMPLE = ROOT / "examples/dip_buyer.py"
TRADED, WATCHED = ("ETHUSDT", "LINKUSDT", "SOLUSDT"), "BTCUSDT"
FIRST, BARS = 1_706_745_600_000, 150 * 24  # from February 2024, without a hole
FEE = 0.001


@pytest.fixture(scope="module")
def candles(market_data):
    return {
        symbol: pl.read_csv(market_data / f"history_1h/{symbol}-1h.csv.gz", infer_schema_length=2_000)
        .filter(pl.col("open_time") >= FIRST)
        .head(BARS)
        for symbol in (*TRADED, WATCHED)
    }


@pytest.fixture(scope="module")
def result(candles):
    settings = {"market.watch": WATCHED, "broker.slippage_bps": 0, "broker.spread_ticks": 0}
    return api.backtest(candles, EXAMPLE, settings=settings, store=False)


def row_at(time):
    return (time - FIRST) // HOUR


def rsi_of(frame):
    return talib.RSI(frame["close"].to_numpy(), 14)


def exit_after(frame, entered):
    """The row, the price and the cause of the sale, for a purchase at the open of the row `entered`."""
    opens, highs, lows, closes = (frame[name].to_numpy() for name in ("open", "high", "low", "close"))
    rsi = rsi_of(frame)
    for row in range(entered, BARS):
        hours = row - entered
        entry = opens[entered] if hours else closes[entered - 1]  # the first orders are set before the fill
        roi = 0.06 if hours < 12 else 0.04 if hours < 36 else 0.01
        stop, goal = 0.95 * entry, (1 + roi) * entry / (1 - FEE) ** 2
        peak = highs[entered:row].max(initial=0)
        trail = 0.98 * peak if peak * (1 - FEE) ** 2 > 1.03 * entry else 0
        if hours and closes[row - 1] >= goal:
            return row, opens[row], "strategy", "the table stepped down"
        if hours and rsi[row - 1] > 70:
            return row, opens[row], "strategy", "overbought"
        if lows[row] <= (floor := max(stop, trail)):
            return row, min(floor, opens[row]), "trail" if trail else "stop", None
        if highs[row] > goal:
            return row, max(goal, opens[row]), "take_profit", roi
    raise AssertionError("The position should still be open.")


def test_the_page_shows_the_example_as_it_is():
    assert f"```python\n{EXAMPLE.read_text()}```" in (ROOT / "docs/freqtrade.md").read_text()


def test_each_exit_is_where_the_table_the_stop_the_trail_or_the_signal_puts_it(candles, result):
    causes = Counter()
    for trip in result.run.round_trips:
        frame, entered = candles[trip.symbol], row_at(trip.opened)
        row, price, reason, detail = exit_after(frame, entered)
        assert (row_at(trip.closed), trip.exit_reason) == (row, reason)
        assert trip.entry_price == frame["open"][entered]
        assert trip.exit_price == pytest.approx(price, rel=1e-4)  # a remainder's cost is in the average
        assert trip.fills == 2  # never topped up or trimmed
        if reason == "take_profit" and row > entered:
            assert trip.net_return == pytest.approx(detail, abs=1e-4)
        causes[detail or reason] += 1
    assert set(causes) == {0.06, 0.04, 0.01, "the table stepped down", "stop", "trail", "overbought"}


def test_it_buys_each_dip_that_has_a_slot_while_the_watched_pair_rises(candles, result):
    btc = candles[WATCHED]["close"].to_numpy()[3::4]
    rises = np.append(False, btc > talib.SMA(btc, 200))  # by the number of four-hour bars that have closed
    dips = {symbol: rsi_of(candles[symbol]) < 30 for symbol in TRADED}
    trips, passed_over = result.run.round_trips, Counter()
    for row in range(1, max(row_at(trip.closed) for trip in trips)):
        time = FIRST + row * HOUR
        held = [trip for trip in trips if trip.opened < time <= trip.closed]
        staying = [trip for trip in held if (trip.closed, trip.exit_reason) != (time, "strategy")]
        dipped = [s for s in TRADED if dips[s][row - 1] and s not in {trip.symbol for trip in held}]
        bought = dipped[: 2 - len(staying)] if rises[row // 4] else []
        assert sorted(trip.symbol for trip in trips if trip.opened == time) == bought
        if row > 4 * 200:  # BTC has its mean
            passed_over["no slot" if rises[row // 4] else "BTC falls"] += len(dipped) - len(bought)
    assert passed_over["no slot"] > 0
    assert passed_over["BTC falls"] > 0


def test_the_watched_pair_dips_too_and_is_never_traded(candles, result):
    assert (rsi_of(candles[WATCHED]) < 30).any()
    assert set(result.fills["symbol"]) == set(TRADED)


def test_a_purchase_takes_half_of_equity_or_what_a_grown_position_leaves(result):
    decisions, equity, sizes = result.decisions, result.equity, []
    for trip in result.run.round_trips:
        now = pl.col("time").dt.epoch("ms") == trip.opened
        kept = decisions.filter(now, action="HOLD")["weight"].sum()
        sizes.append(trip.quantity * trip.entry_price / equity.filter(now)["equity"].item())
        assert sizes[-1] == pytest.approx(min(0.5, 1 - kept), abs=0.002)
    assert min(sizes) < 0.495
