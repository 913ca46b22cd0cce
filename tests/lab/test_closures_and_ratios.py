"""Which returns count, what looks like a split, and ratios with nothing to divide by."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from remem.files import read_candles, survey_candles
from remem.market.calendar import weekdays
from remem.market.daily import splits
from remem.scoring.curves import Curve
from remem.settings import Settings
from remem.times import DAY, HOUR, iso
from remem_lab.api import backtest, sweep
from remem_lab.backtest.backtesting import Backtest
from remem_lab.reports.tables import backtest_figures
from remem_lab.research.evaluation.figures import judge, tabulate
from remem_lab.research.evaluation.look_ahead import of_reads
from tests.support.markets import START, frame_of, from_closes, random_walk
from tests.support.processes import remem

CASES = Path(__file__).parents[1] / "fixtures/cases"
RATIOS = ("sharpe", "sortino", "calmar")


def held(*market):
    return Backtest(Settings(), "hold").run(market)


def on_weekdays(candles):
    return candles[weekdays(candles.open_time) < 5]


def scaled_from(candles, row, factor):
    scale = np.where(np.arange(len(candles)) < row, 1, factor)
    return replace(
        candles, **{key: getattr(candles, key) * scale for key in ("open", "high", "low", "close")}
    )


def test_one_saturday_bar_drops_no_weekends_return():
    summary = backtest(CASES / "ONESAT-one-saturday-bar-1h.csv", "hold").summary
    assert (summary["sharpe"], summary["sortino"]) == pytest.approx((-2.55, -2.67), abs=0.03)


def test_a_week_of_holidays_is_no_hole_and_the_fall_after_it_counts():
    (survey,), _ = survey_candles([path := CASES / "HOLIDAY-week-closed-1d.csv"])
    result = backtest(path, "hold")
    assert (survey.holes, result.warnings) == ([], [])
    assert result.summary["sharpe"] == pytest.approx(-0.6, abs=0.05)


@pytest.mark.parametrize("interval", [HOUR, DAY])
def test_a_fall_across_a_hole_counts_and_the_hole_is_no_time_tested(interval):
    a_day = DAY // interval
    rising = from_closes(np.linspace(100, 105, 60 * a_day), interval=interval)
    result = held(scaled_from(rising, 25 * a_day, 0.8)[np.r_[: 20 * a_day, 27 * a_day : 60 * a_day]])
    assert np.prod(1 + result.curve.daily_returns) - 1 == pytest.approx(result.summary["net_return"])
    assert max(result.summary[key] for key in ("net_return", *RATIOS)) < 0
    assert result.curve.years * 365 == pytest.approx(53, abs=0.1)
    assert "has 1 hole" in result.warnings[0]


@pytest.mark.parametrize("factor", [0.7, 3])
def test_a_move_across_a_hole_of_months_counts_with_the_time_that_it_took(factor):
    flat = from_closes(100 + np.arange(365) % 2 / 10, interval=DAY)
    result = held(scaled_from(flat, 150, factor)[np.r_[:30, 335:365]])
    assert result.curve.years == pytest.approx(1)
    assert result.summary["sharpe"] == pytest.approx(np.sign(factor - 1), abs=0.05)


@pytest.mark.parametrize(("days", "sales"), [(9, 0), (20, 1)])
def test_a_stock_beside_a_coin_is_not_delisted_during_its_holidays(days, sales):
    coin, stock = (random_walk(70, symbol=symbol, interval=DAY, price=50) for symbol in ("BTCUSD", "STOCK"))
    orders = held(coin, on_weekdays(stock[np.r_[:29, 29 + days : 70]])).run.orders
    assert [order.reason for order in orders].count("delisted") == sales


@pytest.mark.parametrize("factor", [2 / 3, 1 / 2, 1 / 3, 1 / 4, 1 / 10, 2, 4, 10])
@pytest.mark.parametrize("interval", [HOUR, DAY])
@pytest.mark.parametrize("day", [15, 20], ids=["midweek", "after a weekend"])
def test_a_split_is_noticed(factor, interval, day):
    stock = on_weekdays(random_walk(40 * DAY // interval, interval=interval, price=500))
    stock = replace(from_closes(stock.close, interval=interval), open_time=stock.open_time)
    row = int(stock.open_time.searchsorted(START + day * DAY))
    (warning,) = held(scaled_from(stock, row, factor)).warnings
    assert "a split" in warning
    assert iso(stock.open_time[row]) in warning


@pytest.mark.parametrize("close", [25, 50, 60, 150, 200])
def test_a_move_that_was_traded_through_is_no_split(close):
    assert held(from_closes([100, 100, 100, close, close], interval=DAY)).warnings == []


@pytest.mark.slow
@pytest.mark.parametrize("folder", ["history_1d", "history_1h", "universe_1d", "perp_1d"])
def test_no_real_coin_has_a_split(market_data, folder):
    assert [each.symbol for each in read_candles([market_data / folder]) if len(splits(each))] == []


def test_teslas_splits_are_noticed(market_data):
    (tesla,) = read_candles([market_data / "stocks/TSLA_daily_cfd.tsv"])
    assert [iso(time)[:10] for time in tesla.open_time[splits(tesla)]] == ["2020-08-31", "2022-08-25"]


def test_a_run_that_never_falls_has_no_sortino_or_calmar_ratio():
    summary = backtest(CASES / "RISEUSDT-never-falls-1d.csv", "hold").summary
    for figures in (summary, summary["hold"], summary["constant"]):
        assert (figures["sortino"], figures["calmar"], figures["sharpe"] > 0) == (None, None, True)
    rows = {name: cells for name, *cells in backtest_figures(summary)[0].rows}
    assert rows["Sortino"] == rows["Calmar"] == ["-", "-", "-"]


def test_cash_has_no_ratios_in_any_report(tmp_path):
    (idle := tmp_path / "idle.py").write_text(
        "from remem.strategies import Strategy\n\n\nclass Idle(Strategy):\n    days: int = 1\n\n"
        "    def targets(self, market, portfolio):\n        return None\n"
    )
    home, data = ("--home", tmp_path / "home"), ("--data", CASES / "DEMOUSDT-1d.csv", "--strategy", idle)
    summary = json.loads(remem("backtest", *data, *home, "--json").stdout)
    assert [summary[key] for key in RATIOS] == [None] * 3
    report = ("--report", tmp_path / "report.html")
    assert "with no Sharpe ratio" in remem("sweep", *data, *home, "--grid", "days=1,2", *report).stdout
    assert [row["sharpe"] for row in json.loads(remem("runs", "list", *home, "--json").stdout)] == [
        None,
        None,
    ]
    assert remem("runs", "list", *home).stdout.count("+0.0%") == 4


def test_a_sweep_ranks_cash_above_a_loss_and_shows_no_ratio_for_it():
    falling = frame_of(from_closes(100 - np.arange(200) / 5 + np.arange(200) % 2, interval=DAY))
    found = sweep({"AAAUSDT": falling}, "constant", grid={"exposure": [0.5, 0.0]})
    assert found.best == {"exposure": 0.0}
    assert found.results["sharpe"].is_null().to_list() == [False, True]
    assert found.results["sortino"].dtype == pl.Float64


def test_a_mean_over_seeds_is_null_only_where_no_seed_has_the_ratio():
    def curve(returns):
        unused = np.zeros(len(returns))
        return Curve.of(START + DAY * np.arange(1, 81), DAY, np.cumprod(1 + returns), unused, unused)

    cash, mixed = curve(np.zeros(80)), curve(np.tile([0.02, -0.01], 40))
    curves = {"rl": [cash, mixed], "constant": [cash], "trend": [cash], "hold": [mixed]}
    table = tabulate(curves, "rl")
    assert [table["constant"][key] for key in (*RATIOS, "sharpe_interval")] == [None] * 4
    assert (table["rl"]["sharpe"], table["rl"]["sortino"]) == (mixed.sharpe / 2, mixed.figures()["sortino"])
    assert "against undefined for a constant" in judge(curves, table, "rl", 1, of_reads([]))[2]
