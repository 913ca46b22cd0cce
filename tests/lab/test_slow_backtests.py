"""The slow side in backtests. The planted markets are short versions of `benchmarks/planted_edge.py`."""

import json
import subprocess
import sys
from dataclasses import replace

import polars as pl
import pytest

from remem.errors import UserError
from remem.market.slow import SLOW_COLUMN
from remem.policy.slow.history import SlowHistory
from remem.policy.training.refits import for_period
from remem.scoring.statistics import correlation
from remem.settings.loading import with_overrides
from remem.times import DAY, HOUR, iso, to_datetime
from remem_lab.api import backtest
from remem_lab.backtest.backtesting import Backtest, train
from remem_lab.backtest.replay import HistoricalReplay
from remem_lab.reports.losses import loss_charts
from remem_lab.research.evaluation.look_ahead import same_past
from tests.support.markets import frame_of, random_walk, write_market
from tests.support.slow_markets import FIRST_DAY, SLOW_SETTINGS, daily_coin, daily_market, lead

pytestmark = pytest.mark.slow

START = FIRST_DAY + 1_100 * DAY
SHORT = daily_market("trend", 620, coins=2)


@pytest.fixture(scope="module")
def policy():
    """Its fast side saw noise and has no view, and its slow side is fitted on `SHORT`."""
    trained = train(daily_market("noise", 200, coins=1), HistoricalReplay(SLOW_SETTINGS))
    days = Backtest(SLOW_SETTINGS).slow_history(SHORT)
    return replace(
        trained, slow=for_period(days, FIRST_DAY + 500 * DAY, FIRST_DAY + 620 * DAY, SLOW_SETTINGS)
    )


def leads_on(kind, policy):
    """Of the hybrid, of it without slow memory, and of the rule, with one fit of the slow network."""
    plan = Backtest(SLOW_SETTINGS, policy=policy, start=START)
    data = plan.prepare(daily_market(kind, 2_000))
    data = data.with_policy(replace(policy, slow=for_period(data.slow, START, START, SLOW_SETTINGS)))
    plans = plan, plan.changed({"slow_memory": False}), replace(plan, strategy="slow_trend")
    return [lead(each.run_on(data)) for each in plans]


def test_it_finds_a_planted_trend_that_lasts_weeks(policy):
    assert min(leads_on("trend", policy)) > 1.5


def test_recall_foretells_a_planted_pattern_that_the_rule_cannot_see():
    days = SlowHistory(SLOW_SETTINGS.slow, daily_market("pattern", 2_000))
    outcomes, _ = days.frames["AAAUSDT"].outcomes()
    rows, next_week = outcomes.index[-900:], outcomes.return_z[-900:]
    assert correlation(days.states[rows, SLOW_COLUMN["trend"]], next_week) < 0.05
    assert correlation(days.recall(rows)[:, 0], next_week) > 0.15


def test_the_network_trades_that_pattern_and_does_better_with_recall(policy):
    hybrid, without_memory, rule = leads_on("pattern", policy)
    assert rule < 0.1
    assert hybrid > rule + 0.5
    assert hybrid > without_memory + 0.1


def test_it_shows_no_lead_on_noise(policy):
    assert max(leads_on("noise", policy)) < 0.3


def test_the_rule_reproduces_the_studys_four_coins(market_data):
    files = [market_data / f"history_1d/{coin}USDT-1d.csv.gz" for coin in ("BTC", "ETH", "BNB", "SOL")]
    summary = backtest(files, "slow_trend", start="2022-01-01").summary
    assert summary["sharpe"] == pytest.approx(1.03, abs=0.1)
    assert summary["max_drawdown"] == pytest.approx(0.18, abs=0.03)


def test_later_days_change_no_decision_though_the_network_is_refitted():
    history = [daily_coin("trend", 700, 0, "CCCUSDT")]
    plan = Backtest(SLOW_SETTINGS, start=FIRST_DAY + 400 * DAY, history=history)
    assert same_past(plan, [SHORT[0]], FIRST_DAY + 500 * DAY)


@pytest.mark.parametrize("hours_after_midnight", [-1, 0, 1])
def test_a_day_is_not_read_before_its_midnight(hours_after_midnight):
    hourly = random_walk(24 * 80, interval=HOUR, start=FIRST_DAY)
    plan = Backtest(SLOW_SETTINGS, "slow_trend", history=[hourly.resampled(DAY)])
    assert same_past(plan, [hourly], FIRST_DAY + 70 * DAY + hours_after_midnight * HOUR)


def wanted(policy, strategy="hybrid", **values):
    plan = Backtest(SLOW_SETTINGS, strategy, policy, FIRST_DAY + 500 * DAY).changed(values)
    return plan.run(SHORT).decisions["prior"].to_numpy()


@pytest.mark.parametrize("strategy", ["hybrid", "slow_trend"])
def test_half_the_target_volatility_holds_half_as_much(policy, strategy):
    cautious, lower = (
        wanted(policy, strategy, **{"risk.target_volatility": each}) for each in ("cautious", 0.125)
    )
    assert cautious.mean() > 0.05
    assert lower == pytest.approx(cautious / 2, abs=2e-4)


def test_the_prior_exposure_scales_the_base_holding(policy):
    halved = replace(policy, prior_settings=policy.prior_settings.model_copy(update={"exposure": 0.175}))
    assert wanted(halved) == pytest.approx(wanted(policy) / 2, abs=2e-4)


def test_the_slow_side_starts_with_a_year_of_days_and_a_younger_coin_joins_after_sixty(policy):
    result = Backtest(SLOW_SETTINGS, policy=policy, start=FIRST_DAY + 350 * DAY).run(
        [SHORT[0], SHORT[1][400:]]
    )
    told = f"its base holding was a constant one until {iso(FIRST_DAY + 365 * DAY)}"
    assert [warning for warning in result.warnings if told in warning]
    with_a_view = result.decisions.filter(pl.col("symbol") == "BBBUSDT").drop_nulls("prior")
    assert with_a_view["time"][0] == to_datetime(FIRST_DAY + 460 * DAY)


def test_history_comes_before_the_data_and_its_other_symbols_are_never_traded():
    recent, history = {"AAAUSDT": frame_of(SHORT[0][-50:])}, {each.symbol: frame_of(each) for each in SHORT}
    (warning,) = backtest(recent, "slow_trend").warnings
    assert "never traded. Give earlier daily bars with --history" in warning
    whole = backtest({"AAAUSDT": history["AAAUSDT"]}, "slow_trend", start=iso(FIRST_DAY + 570 * DAY))
    assert backtest(recent, "slow_trend", history=history).decisions.equals(whole.decisions)


def test_a_coin_that_leaves_the_universe_is_sold_at_the_start_of_the_month():
    first, second = daily_market("noise", 150, coins=2)
    busier_from_march = replace(
        second, volume=second.volume * (0.1 + 10 * (second.open_time >= FIRST_DAY + 65 * DAY))
    )
    plan = Backtest(SLOW_SETTINGS, "constant").changed({"market.universe": 1, "risk.stop_loss": 0})
    trades = plan.run([first, busier_from_march]).decisions.filter(pl.col("action") != "HOLD")
    opening = trades.unique(["symbol", "reason"], keep="first", maintain_order=True)
    assert [
        (f"{time:%m-%d}", *rest) for time, *rest in opening.select("time", "symbol", "reason").rows()
    ] == [
        ("03-01", "AAAUSDT", "rebalance"),
        ("04-01", "AAAUSDT", "symbol_removed"),
        ("04-01", "BBBUSDT", "rebalance"),
    ]
    with pytest.raises(UserError, match="Give their daily bars with --history"):
        plan.run([first[:40]])


def test_the_fast_network_learns_only_from_recent_bars():
    settings = with_overrides(SLOW_SETTINGS, {"training.recent_days": 5})
    card = train([random_walk(24 * 40, interval=HOUR, start=FIRST_DAY)], HistoricalReplay(settings)).card
    assert (card.start, card.end) == (FIRST_DAY + 30 * DAY, FIRST_DAY + 40 * DAY)


def test_the_report_draws_each_fits_losses_from_those_of_the_rule(policy):
    slow, fast = loss_charts(policy)
    losses = policy.slow.fits[-1].card.losses.validation
    assert slow["data"][-1]["y"] == pytest.approx([each - losses[0] for each in losses], abs=1e-4)
    assert fast["data"][0]["y"] == policy.card.losses.training


def test_a_backtest_on_a_model_never_refits_it_or_imports_pytorch(policy, tmp_path):
    replace(policy, slow=replace(policy.slow, fits=policy.slow.fits[:1])).save(tmp_path / "model")
    data = write_market(tmp_path / "data", [SHORT[0][-100:]])
    arguments = [
        "--data",
        data,
        "--history",
        write_market(tmp_path / "days", SHORT),
        "--model",
        tmp_path / "model",
    ]
    command = [sys.executable, "-X", "importtime", "-m", "remem_cli", "backtest", *arguments, "--json"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    summary = json.loads(done.stdout)
    assert "torch" not in done.stderr
    assert len(summary["model"]["slow"]) == 1
    assert not [warning for warning in summary["warnings"] if "--history" in warning]
