"""A run that halts is measured up to its halt, wherever it is shown or judged."""

import json
from datetime import datetime

import numpy as np
import pytest

from remem.settings import Settings
from remem.strategies import Strategy
from remem.times import DAY, iso, parse_time
from remem_lab import api
from remem_lab.backtest.backtesting import Backtest
from remem_lab.llm.llm_score import leads
from remem_lab.research.evaluation.evaluate import evaluate
from remem_lab.research.evaluation.figures import tabulate
from remem_lab.research.evaluation.folds import BASELINES, make_folds, trade_baselines
from remem_lab.research.evaluation.workers import InThisProcess
from tests.support.markets import frame_of, from_closes
from tests.support.sweeps import write_frames

FIRST = parse_time("2015-01-01")
LIMITS = {"risk.max_drawdown": 0.15, "risk.stop_loss": 0, "risk.daily_loss": 0}


class Invested(Strategy):
    weight: float = 0.4

    def targets(self, market, portfolio):
        return dict.fromkeys(market.symbols, self.weight)


def crashing(day, days=1_000):
    """A coin that rises with some noise, but for the day on which it halves."""
    returns = np.random.default_rng(0).normal(0.002, 0.01, days)
    returns[day] = np.log(0.5)
    return from_closes((1_000 * np.exp(np.cumsum(returns))).round(2), interval=DAY, start=FIRST)


def frames(day):
    return {"BTCUSDT": frame_of(crashing(day))}


def end_of(day):
    return iso(FIRST + (day + 1) * DAY)


def test_the_figures_are_those_of_a_test_that_ends_with_the_halt_less_the_closing_sale():
    result = api.backtest(frames(99), Invested, settings=LIMITS, store=False)
    short = api.backtest(frames(99), Invested, settings=LIMITS, end=end_of(99), store=False).summary
    summary, sale = result.summary, result.fills.row(-1, named=True)
    assert summary["halted"] == short["halted"]
    assert summary["halted"]["time"] == end_of(99)
    assert "past the limit of 15.0%" in summary["halted"]["reason"]
    for key in ("constant", "hold"):
        assert summary[key] == pytest.approx(short[key] | {"bars": 1_000})
    assert summary["mean_exposure"] == short["mean_exposure"] > 0.35
    assert summary["sharpe"] == pytest.approx(short["sharpe"], abs=0.01)
    assert list(summary["by_month"]) == list(short["by_month"])
    assert summary["by_symbol"]["BTCUSDT"]["price_change"] == short["by_symbol"]["BTCUSDT"]["price_change"]

    assert (sale["side"], summary["fills"]) == ("SELL", short["fills"] + 1)
    assert summary["costs"] == pytest.approx(short["costs"] + float(sale["cost"]) / 10_000)
    assert summary["net_return"] == pytest.approx(result.equity["equity"][100] / 10_000 - 1)
    assert summary["net_return"] == pytest.approx(summary["by_symbol"]["BTCUSDT"]["net_return"])
    assert len(result.equity) == len(result.decisions) == 1_000
    assert result.equity["constant"][-1] / 10_000 - 1 == pytest.approx(summary["constant"]["net_return"])


def test_what_a_remainder_too_small_to_sell_does_after_the_halt_changes_no_figure():
    closes = [100.0] * 70 + [40.0] * 5 + [4_000.0] * 25
    bars = {"BTCUSDT": frame_of(from_closes(closes, interval=DAY, start=FIRST))}
    small = LIMITS | {"broker.cash": 25}
    result = api.backtest(bars, Invested, settings=small, store=False)
    short = api.backtest(bars, Invested, settings=small, end=end_of(73), store=False).summary
    assert len(result.fills) > short["fills"]  # it is sold once it is worth enough
    assert short["net_return"] == pytest.approx(-0.24, abs=0.01)
    for key in ("net_return", "max_drawdown", "sharpe", "costs", "fills", "realised", "by_symbol"):
        assert result.summary[key] == short[key]


def test_the_halt_is_the_headline_in_the_terminal_the_page_the_notebook_and_the_store(workspace):
    write_frames(workspace.folder / "crash", frames(99))
    limits = " ".join(f"--set {key}={value}" for key, value in LIMITS.items())
    headline = f"momentum halted on {end_of(99)[:10]}, and traded no more."
    shown = workspace.run(f"backtest --data crash --strategy momentum.py {limits} --report page.html")
    assert headline in shown.stdout
    assert f"<h1>{headline}" in (workspace.folder / "page.html").read_text()
    assert headline in workspace.run("runs show").stdout
    assert headline in api.load_run()._repr_html_()
    assert workspace.json("runs list")[0]["halted"]["time"] == end_of(99)
    assert workspace.json("runs repeat")["identical"]


def test_nobody_is_ahead_of_frozen_cash(workspace):
    api.backtest(frames(99), Invested, settings=LIMITS)
    api.backtest(frames(99), Invested, settings=LIMITS | {"risk.max_drawdown": 0})
    found = api.compare_runs(1, 2)
    halted, going_on = found.summary["runs"].values()
    assert going_on["net_return"] > halted["net_return"] + 0.5
    assert (halted["days"], going_on["days"], going_on["against_first"]["days"]) == (100, 1_000, 100)
    assert going_on["against_first"]["return_lead"] == pytest.approx(0, abs=0.001)
    assert halted["lead"] == pytest.approx(halted["sharpe"] - halted["constant"]["sharpe"])
    assert f"#1 Invested halted on {end_of(99)[:10]}" in found.summary["verdict"]
    assert found.table["halted"].to_list() == [datetime.fromisoformat(end_of(99)), None]
    assert "in 100 days" in found._repr_html_()


def test_a_lucky_week_before_a_halt_does_not_win_a_sweep():
    returns = np.random.default_rng(0).normal(0.002, 0.01, 600)
    returns[:9] = [*[0.03, 0.04] * 4, -0.04]
    candles = from_closes((1_000 * np.exp(np.cumsum(returns))).round(2), interval=DAY, start=FIRST)
    bars = {"BTCUSDT": frame_of(candles)}
    swept = api.sweep(bars, Invested, {"risk.max_drawdown": [0.01, 0]}, store=False).summary
    assert swept["results"][0]["halts"] > 0
    assert [each["values"] for each in (*swept["folds"], swept["best"])] == [{"risk.max_drawdown": 0}] * 5


def test_a_run_that_halted_too_soon_to_judge_does_not_take_a_comparisons_verdict(workspace):
    class Churns(Strategy):
        def targets(self, market, portfolio):
            return {"BTCUSDT": 0.4 + 0.2 * (market.time // DAY % 2)}

    api.backtest(frames(20), Invested, settings=LIMITS)
    api.backtest(frames(20), Churns, settings={"broker.fee_bps": 100})
    summary = api.compare_runs(1, 2).summary
    brief, whole = summary["runs"].values()
    assert (brief["days"], whole["days"]) == (21, 1_000)
    assert brief["lead"] > whole["lead"]
    assert summary["best"] == "#2 Churns"


def test_a_halted_run_of_the_first_format_opens_as_it_was_and_says_that_it_is_thinned(workspace):
    for limit in (0.15, 0):
        api.backtest(frames(99), Invested, settings=LIMITS | {"risk.max_drawdown": limit})
    for path in workspace.runs.glob("*/run.json"):
        record = json.loads(path.read_text())
        record["summary"]["warnings"] = (
            ["Trading halted, and nobody"] if record["summary"].pop("halted") else []
        )
        path.write_text(json.dumps(record | {"format": 1}))
    for command in ("runs show 1", "runs list"):
        assert "`remem runs repeat 1` measures it anew" in workspace.run(command).stderr
    assert [each[:12] for each in api.compare_runs(1, 2).warnings if "thinned" in each] == ["Run 1 halted"]


def test_a_sweep_and_an_evaluation_end_the_fold_that_halts_and_agree_on_its_lead():
    found = api.sweep(frames(599), Invested, {"weight": [0.4]}, settings=LIMITS, store=False)
    swept, tested = found.summary, Backtest(Settings(), Invested).changed(LIMITS)
    evaluation = evaluate([crashing(599)], tested, InThisProcess())
    evaluated = evaluation.summary
    for summary in (swept, evaluated):
        assert summary["verdict"].startswith(f"Invested halted in 1 of 4 folds, on {end_of(599)[:10]}.")
        assert [bool(fold["halted"]) for fold in summary["folds"]] == [False, True, False, False]
        assert (summary["halted"]["time"], summary["days"]) == (end_of(599), 500)
    assert swept["results"][0]["halts"] == evaluated["strategies"]["Invested"]["halts"] == 1
    assert swept["constant"]["mean_exposure"] == pytest.approx(swept["mean_exposure"], abs=0.002)
    assert swept["mean_exposure"] > 0.38
    assert swept["folds"][1]["hold_return"] == pytest.approx(evaluated["folds"][1]["hold"])
    for key in ("lead", "lead_interval", "return_lead", "return_lead_interval"):
        assert swept[key] == pytest.approx(evaluated["strategies"]["constant"][key])
    assert evaluation.document().details[-1].rows[1][-1] == end_of(599)[:10]
    assert f"<td>{end_of(599)[:10]}</td>" in found._repr_html_()


def test_each_seed_of_an_evaluation_has_a_yardstick_that_ends_with_its_own_halt():
    market, plan = [crashing(999)], Backtest(Settings(), Invested)
    (fold,) = make_folds(market, 1)
    baselines = trade_baselines(market, fold, plan, BASELINES, 0.4, bars_traded=[[100], [300]])
    constant = [each.curve for each in baselines["constant"]]
    for name in BASELINES:
        assert [len(each.curve.times) for each in baselines[name]] == [100, 300]
    table = tabulate({"it": [each.curve for each in baselines["hold"]], "constant": constant}, "it")
    assert table["constant"]["days"] == 300
    assert table["constant"]["mean_exposure"] == pytest.approx(0.4, abs=0.001)
    assert table["constant"]["lead"] == pytest.approx(0, abs=0.05)


def test_a_comparison_and_a_models_score_give_one_interval_for_the_same_returns():
    found = api.compare(frames(99), {"it": Invested}, settings=LIMITS, store=False)
    row, curves = found.summary["portfolios"]["it"], found.entrants["it"].curves
    score = leads(curves, curves, bill=0)
    assert score["lead_over_constant"] == {
        "value": row["return_lead"],
        "interval": row["return_lead_interval"],
    }
    assert row["return_lead"] == pytest.approx(row["net_return"] - row["constant"]["net_return"])
    assert score["lead_over_rules"]["value"] == pytest.approx(0, abs=1e-9)
