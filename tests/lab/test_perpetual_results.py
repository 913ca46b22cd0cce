"""Perpetuals in a backtest's figures, files and stored run, and in the research tools."""

import csv
import math

import numpy as np
import polars as pl
import pytest

from remem.errors import UserError
from remem.times import DAY, HOUR, parse_time
from remem_lab import api
from tests.support.markets import frame_of, from_closes
from tests.support.orders import FREE, FUTURES
from tests.support.sweeps import scripted, write_frames

FIRST_DAY = parse_time("2024-01-01")
CONSTANT_FILE = """
from remem.strategies import Strategy

class Fixed(Strategy):
    weight: float = -0.5

    def targets(self, market, portfolio):
        return {"BTCUSDT": self.weight}
"""


def bars(closes):
    return {"BTCUSDT": frame_of(from_closes(closes, "BTCUSDT", DAY, FIRST_DAY))}


def rates(rate, days, first=FIRST_DAY):
    times = range(first + 8 * HOUR, first + days * DAY + 1, 8 * HOUR)
    return pl.DataFrame({"funding_time": times, "funding_rate": rate})


@pytest.fixture
def perpetuals(workspace):
    """The workspace, with funding for BTC and a strategy that keeps one weight in it."""
    first = int(workspace.frames["BTCUSDT"]["open_time"][0])
    (workspace.folder / "rates").mkdir()
    rates(0.0002, 300, first).write_csv(workspace.folder / "rates" / "BTCUSDT-funding.csv")
    (workspace.folder / "fixed.py").write_text(CONSTANT_FILE)
    workspace.flags = "--venue binance-futures --data bars --funding rates --strategy fixed.py"
    return workspace


def test_costs_are_told_apart_and_a_short_earns_a_positive_rate(workspace):
    """50 coins are sold at 99.90 and bought back at 100.10, with six settlements of 0.1% between."""
    settings = FUTURES | {"broker.spread_ticks": 0, "broker.slippage_bps": 10}
    strategy = scripted({0: {"BTCUSDT": -0.5}, 2: {}})
    result = api.backtest(bars([100] * 5), strategy, funding=rates(0.001, 5), settings=settings)
    expected = {"fees": 5e-4, "slippage": 10e-4, "funding": -30e-4, "costs": -15e-4, "net_return": 15e-4}
    assert {key: result.summary[key] for key in expected} == pytest.approx(expected, abs=2e-6)
    assert result.summary["gross_return"] == pytest.approx(0, abs=1e-9)
    assert result.summary["by_symbol"]["BTCUSDT"]["net_return"] == pytest.approx(15e-4, abs=2e-6)
    assert result.summary["by_side"]["short"]["round_trips"] == 1
    assert result.payments["amount"].to_list() == pytest.approx([5] * 6, abs=0.01)
    assert result.round_trips.select("side", "funding").row(0) == ("short", pytest.approx(-30, abs=0.05))
    assert not [warning for warning in result.warnings if "base rate" in warning]


def test_the_share_of_funding_that_was_assumed_is_warned_of(workspace):
    strategy = scripted({0: {"BTCUSDT": -0.5}})
    result = api.backtest(bars([100] * 5), strategy, funding=rates(0.001, 2), settings=FUTURES | FREE)
    (warning,) = result.warnings
    assert "assumed for 75% of the funding" in warning
    assert "flatters shorts" in warning
    assert result.summary["funding"] == pytest.approx(-(3 * 5 + 9 * 0.5) / 10_000)


def test_ruin_ends_at_zero_and_leaves_every_figure_a_number(workspace):
    settings = FUTURES | {"broker.max_leverage": 5}
    result = api.backtest(
        bars([100, 100, 100, 160, 170, 90]), scripted({0: {"BTCUSDT": -4}}), settings=settings
    )
    summary = result.summary
    assert (summary["liquidations"], summary["max_drawdown"]) == (1, pytest.approx(1, abs=0.03))
    assert result.equity["equity"].min() >= 0
    assert all(math.isfinite(value) for value in summary.values() if isinstance(value, float))
    assert "liquidated in the bar from 2024-01-04" in result.warnings[0]


def test_spot_has_no_keys_of_perpetuals_and_refuses_funding(perpetuals):
    assert not {"funding", "liquidations"} & perpetuals.json("backtest --data bars --strategy hold").keys()
    with pytest.raises(UserError, match="Add --venue binance-futures"):
        perpetuals.run("backtest --data bars --strategy hold --funding rates")
    with pytest.raises(UserError, match="binance-futures"):
        perpetuals.run("backtest --data bars --strategy fixed.py")


def test_the_command_writes_payments_that_add_up_to_its_funding(perpetuals):
    summary = perpetuals.json(f"backtest {perpetuals.flags} --payments paid.csv --report page.html")
    with (perpetuals.folder / "paid.csv").open(newline="") as file:
        payments = list(csv.DictReader(file))
    assert {(row["kind"], row["symbol"], row["rate"]) for row in payments} == {
        ("funding", "BTCUSDT", "0.0002")
    }
    assert sum(float(row["amount"]) for row in payments) == pytest.approx(-10_000 * summary["funding"])
    assert summary["mean_exposure"] == pytest.approx(summary["constant"]["mean_exposure"], abs=0.01)
    assert summary["mean_exposure"] == pytest.approx(-0.5, abs=0.01)
    assert "of which funding" in (perpetuals.folder / "page.html").read_text()


def test_a_stored_run_repeats_on_its_venue_and_notices_other_funding(perpetuals):
    perpetuals.run(f"backtest {perpetuals.flags}")
    assert api.repeat(1).identical
    assert api.load_run(1).payments.height == 3 * 299

    path = perpetuals.folder / "rates" / "BTCUSDT-funding.csv"
    pl.read_csv(path).with_columns(funding_rate=0.0001).write_csv(path)
    changed = api.repeat(1)
    assert not changed.identical
    assert any("funding of BTCUSDT has changed" in each for each in changed.changes)

    path.unlink()
    path.parent.rmdir()
    with pytest.raises(UserError, match="needs its funding"):
        api.repeat(1)


def test_a_constant_short_in_a_falling_market_is_no_edge(workspace):
    closes = 100 * np.exp(np.cumsum(np.random.default_rng(1).normal(-0.006, 0.01, 400)))
    (workspace.folder / "fixed.py").write_text(CONSTANT_FILE)
    write_frames(workspace.folder / "falling", bars(closes.round(4)))
    found = workspace.json("evaluate --venue binance-futures --data falling --strategy fixed.py --seeds 1")
    assert found["sharpe"] > 5
    assert found["lead_is_of_excess_returns"]
    assert (found["edge"], found["look_ahead"]) == (False, "passed")
    assert found["net_return"] == pytest.approx(found["constant"]["net_return"], rel=0.05)


def test_a_sweep_charges_funding_and_never_chooses_ruin(perpetuals):
    found = perpetuals.json(
        f"sweep {perpetuals.flags} --grid weight=-0.5,0.5,20 --set broker.max_leverage=20"
    )
    assert found["funding"] != 0
    assert 20 not in [fold["values"]["weight"] for fold in found["folds"]]


def test_the_environment_charges_funding(workspace):
    def last_equity(rate):
        funding = {"BTCUSDT": rates(rate, 300, int(frame["open_time"][0]))}
        env = api.trading_env({"BTCUSDT": frame}, funding=funding, settings=FUTURES)
        env.reset(seed=0)
        return [env.step(1)[-1]["equity"] for _ in range(10)][-1]

    frame = workspace.frames["BTCUSDT"]
    assert last_equity(0.0011) / last_equity(0.0001) == pytest.approx(1 - 30 * 0.001, abs=0.004)


def test_neutral_on_real_perpetuals_is_near_the_study(workspace, market_data):
    """The study has a Sharpe ratio of 1.08, a drawdown of 7% and a gross exposure of 24%."""
    data, funding = market_data / "perp_1d", market_data / "funding"
    result = api.backtest(data, "neutral", funding=funding, start="2022-01-01", settings=FUTURES, store=False)
    assert result.summary["sharpe"] == pytest.approx(1.08, abs=0.25)
    assert result.summary["max_drawdown"] == pytest.approx(0.07, abs=0.02)
    assert result.summary["mean_gross_exposure"] == pytest.approx(0.24, abs=0.04)
    assert result.summary["liquidations"] == 0
