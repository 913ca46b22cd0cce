"""Round trips in a backtest's figures, frames, files and stored run."""

import csv
import json
from datetime import UTC, datetime
from decimal import Decimal

import polars as pl
import pytest

from remem.strategies import Target
from remem.times import DAY, parse_time
from remem_lab import api
from tests.support.markets import frame_of, from_closes
from tests.support.sweeps import Momentum, scripted

FIRST_DAY = parse_time("2024-01-01")
TIME = pl.Datetime("ms", "UTC")
FREE = {"broker.fee_bps": 0, "broker.slippage_bps": 0, "broker.spread_ticks": 0, "broker.cash": 10_000}


def frames(**closes):
    return {name: frame_of(from_closes(each, name, DAY, FIRST_DAY)) for name, each in closes.items()}


@pytest.fixture
def result(workspace):
    """50 coins taken at 120; 55 bought at 100, trimmed at 110, stopped at 80; and a loser that is kept."""
    closes = [100, 110, 125, 100, 110, 90, 70, 100, 95, 90]
    answers = {
        0: {"BTCUSDT": Target(0.5, take_profit=120)},
        3: {"BTCUSDT": 0.5},
        4: {"BTCUSDT": Target(44 * 110 / 11_550, stop=80)},
        7: {"BTCUSDT": 0.5},
    }
    return api.backtest(frames(BTCUSDT=closes), scripted(answers), settings=FREE)


def test_a_trimmed_winner_that_ends_as_a_loss_is_one_loss_and_an_open_loser_is_shown_apart(result):
    lost = 11 * 10 - 44 * 20
    expected = {
        "sales": 3,
        "round_trips": 2,
        "win_rate": 0.5,
        "profit_factor": 1_000 / -lost,
        "mean_trip_return": (0.2 + lost / 5_500) / 2,
        "best_trip_return": 0.2,
        "worst_trip_return": lost / 5_500,
        "mean_trip_hours": 36,
        "open_trips": 1,
        "open_trips_return": -0.05 * (11_000 + lost) / 10_000,
    }
    summary = result.summary
    assert {key: summary[key] for key in expected} == pytest.approx(expected, rel=1e-3)
    parts = {reason: row["net_return"] for reason, row in summary["by_exit_reason"].items()}
    assert parts == pytest.approx({"take_profit": 0.1, "stop": lost / 10_000}, rel=1e-3)
    assert sum(parts.values()) + summary["open_trips_return"] == pytest.approx(summary["net_return"])
    assert {summary[name][key] for name in ("hold", "constant") for key in list(expected)[1:]} == {None}
    assert "Still open" in result._repr_html_()


def test_the_frames_hold_numbers_and_times_and_a_stored_run_gives_the_same(result):
    assert result.round_trips.row(0, named=True) == {
        "symbol": "BTCUSDT",
        "side": "long",
        "opened": datetime(2024, 1, 2, tzinfo=UTC),
        "closed": datetime(2024, 1, 3, tzinfo=UTC),
        "entry_price": 100,
        "exit_price": 120,
        "net_return": 0.2,
        "exit_reason": "take_profit",
        "duration_hours": 24,
        "best_return": 0.2,
        "worst_return": 0,
        "quantity": 50,
        "profit": 1_000,
        "fills": 2,
    }
    assert result.open_trips.select("exit_price", "exit_reason").rows() == [(90, "open")]
    assert result.fills.select("quantity", "price", "realised").row(1) == (50, 120, 1_000)
    stored = api.load_run()
    for name in ("fills", "round_trips"):
        assert getattr(stored, name).schema == getattr(result, name).schema
        assert getattr(stored, name).rows() == getattr(result, name).rows()
    assert api.runs().select("from", "halted").row(0) == (datetime(2024, 1, 1, tzinfo=UTC), None)


def test_frames_without_rows_keep_their_columns(workspace):
    assert [api.runs().schema[name] for name in ("created", "sharpe")] == [TIME, pl.Float64]
    idle = api.backtest(frames(BTCUSDT=[100] * 5), scripted({}))
    assert (idle.summary["round_trips"], idle.summary["win_rate"]) == (0, None)
    for source in (idle, api.load_run()):
        assert (source.round_trips.schema["closed"], source.fills.schema["fee"]) == (TIME, pl.Float64)


def test_a_sweeps_decimal_values_are_numbers_and_its_stored_run_says_that_it_has_no_trades(workspace):
    found = api.sweep(workspace.frames, Momentum, {"broker.fee_bps": [Decimal("2.5"), Decimal(5)]}, folds=1)
    assert found.results["broker.fee_bps"].to_list() == [2.5, 5]
    with pytest.raises(api.UserError, match="is a sweep"):
        _ = api.load_run().round_trips


def test_a_position_that_a_halt_cannot_sell_counts_as_open_at_the_halts_prices(workspace):
    market = frames(BTCUSDT=[100, 100, 50, 50, 50, 50], ETHUSDT=[100, 100, 90, 90, 300, 300])
    market["ETHUSDT"] = market["ETHUSDT"].filter(pl.col("open_time") != FIRST_DAY + 3 * DAY)
    strategy = scripted({0: {"BTCUSDT": 0.5, "ETHUSDT": 0.4}})
    summary = api.backtest(market, strategy, settings=FREE | {"risk.max_drawdown": 0.2}).summary
    assert (summary["round_trips"], summary["open_trips"]) == (1, 1)
    assert (summary["open_trips_return"], summary["net_return"]) == pytest.approx((-0.04, -0.29))
    assert api.runs()["halted"].struct.field("time")[0] == datetime(2024, 1, 4, tzinfo=UTC)


def test_the_command_writes_and_prints_the_round_trips(workspace):
    files = "--round-trips trips.csv --fills fills.csv --report page.html"
    printed = workspace.run(f"backtest --data bars --strategy momentum.py {files}").stdout
    summary, text = api.load_run().summary, (workspace.folder / "trips.csv").read_text()
    assert text.startswith("symbol,side,opened,closed,entry_price,exit_price,net_return,exit_reason,")
    returns = [float(row["net_return"]) for row in csv.DictReader(text.splitlines())]
    assert len(returns) == summary["round_trips"] > 5
    assert sum(each > 0 for each in returns) / len(returns) == summary["win_rate"]
    assert "By exit reason" in printed
    assert "Closed round trips" in (workspace.folder / "page.html").read_text()
    for fill in csv.DictReader((workspace.folder / "fills.csv").read_text().splitlines()):
        assert fill["side"] == "SELL" or Decimal(fill["fee"]) == Decimal(fill["quantity"]) / 1_000


def test_a_run_that_was_stored_without_round_trips_says_so_and_shows_no_win_rate(result, workspace):
    path = workspace.runs / "1" / "run.json"
    record = json.loads(path.read_text()) | {"format": 1}
    del record["summary"]["round_trips"], record["summary"]["by_exit_reason"]
    path.write_text(json.dumps(record))
    shown = workspace.run("runs show")
    assert "those of single sales" in shown.stderr
    assert "Win rate" not in shown.stdout
    with pytest.raises(api.UserError, match=r"repeat\(1\).result.round_trips"):
        _ = api.load_run().round_trips
