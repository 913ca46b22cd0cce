"""A report's charts show each trade, and say what they leave out."""

import pytest

from remem_lab import api
from remem_lab.reports import trades
from tests.support.sweeps import Momentum


@pytest.fixture
def result(workspace):
    return api.backtest(workspace.frames, Momentum, store=False)


def charts_of(run):
    return trades.price_charts(run.grid.tested, run.fills_by_symbol(), [*run.round_trips, *run.open_trips])


def traces_of(chart):
    return {trace["name"].partition(" (")[0]: trace for trace in chart["data"]}


def test_each_round_trip_is_a_line_from_its_entry_to_its_exit(result):
    charts = charts_of(result.run)
    assert [chart["title"] for chart in charts] == ["BTCUSDT", "ETHUSDT"]
    own = [trip for trip in result.run.round_trips if trip.symbol == "BTCUSDT"]
    for name, won in (("won", True), ("lost", False)):
        line, trips = traces_of(charts[0])[name], [trip for trip in own if (trip.profit > 0) == won]
        ends = [*zip(line["x"][::3], line["y"][::3], line["x"][1::3], line["y"][1::3], strict=True)]
        assert ends == [(each.opened, each.entry_price, each.closed, each.exit_price) for each in trips] != []
        assert set(line["y"][2::3]) == {None}


def test_symbols_trips_and_fills_that_are_not_drawn_are_counted_in_the_title(result, monkeypatch):
    for name, most in (("_MOST_SYMBOLS", 1), ("_MOST_FILLS", 3), ("_MOST_TRIPS", 2)):
        monkeypatch.setattr(trades, name, most)
    sizes = {"BTCUSDT": [], "ETHUSDT": []}
    for trip in (*result.run.round_trips, *result.run.open_trips):
        sizes[trip.symbol].append(abs(trip.profit))
    symbol = max(sizes, key=lambda name: sum(sizes[name]))

    (chart,) = charts_of(result.run)
    assert chart["title"].startswith(f"{symbol}, 1 of 2 symbols")
    assert f"largest 2 of its {len(sizes[symbol])} round trips" in chart["title"]
    assert f"first 3 of its {result.summary['by_symbol'][symbol]['fills']} fills" in chart["title"]
    _, *segments, buys, sales = chart["data"]
    assert (sum(len(each["x"]) for each in segments), len(buys["x"] + sales["x"])) == (2 * 3, 3)
