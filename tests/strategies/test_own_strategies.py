"""A user's class in a backtest: what it is shown, what it may answer, and what it is told."""

import json
import sys
import textwrap

import numpy as np
import pytest

from remem.errors import UserError
from remem.market.news import sentiment_item
from remem.memory.notes import news_note
from remem.strategies import Strategy
from remem.strategies.catalog import StrategySource
from remem.times import DAY, HOUR
from remem_cli.options.strategy_options import plan_backtest
from remem_lab.backtest.backtesting import Backtest
from remem_lab.backtest.caveats import limit_warnings
from remem_lab.research.evaluation.look_ahead import same_past
from tests.support.bots import ROOT, make_settings
from tests.support.markets import START, from_closes, random_walk, write_market
from tests.support.processes import remem

SETTINGS = make_settings()
FOR_ANY_SYMBOLS = sorted(
    path for path in ROOT.glob("examples/*.py") if path.name not in ("dip_buyer.py", "agent.py")
)
ROTATION = ROOT / "examples/rotation.py"


def two_coins(bars, interval, start=START):
    return [
        random_walk(bars, seed, symbol, interval, start) for seed, symbol in enumerate(("AUSDT", "BUSDT"))
    ]


MARKET = two_coins(10 * 24, HOUR, START + 5 * HOUR)


def run(answer, every=None, market=MARKET, values=None, **options):
    class Mine(Strategy):
        def targets(self, market, portfolio):
            return answer(market, portfolio)

    return Backtest(SETTINGS, Mine(every=every), **options).changed(values or {}).run(market)


def test_it_is_asked_on_the_first_bar_and_then_at_each_boundary():
    times = []
    run(lambda market, _: times.append(market.time), every="1d")
    assert times == [START + 6 * HOUR, *range(START + DAY, START + 11 * DAY, DAY)]


def test_longer_bars_are_shown_only_once_they_have_closed():
    seen = {}
    run(lambda market, _: seen.update({market.time: market.bars("AUSDT", "4h")}))
    hours, bars = MARKET[0], seen[START + 15 * HOUR]
    assert bars.open_time.tolist() == [START + 4 * HOUR, START + 8 * HOUR]
    assert (bars.open[1], bars.high[1], bars.close[1]) == (
        hours.open[3],
        hours.high[3:7].max(),
        hours.close[6],
    )
    assert len(seen[START + 16 * HOUR]) == 3


def test_daily_bars_reach_back_into_the_history_and_no_further_forward_than_today():
    seen, history = [], [random_walk(400, 5, "AUSDT", DAY, START - 300 * DAY)]
    run(lambda market, _: seen.append(len(market.bars("AUSDT", "1d"))), every="1d", history=history)
    assert seen == list(range(300, 311))


def test_the_sentiment_index_is_known_from_its_time():
    seen, notes = (
        [],
        [news_note(sentiment_item(value, START + day * DAY)) for day, value in ((2, 20), (3, 75))],
    )
    run(lambda market, _: seen.append(market.sentiment), every="1d", notes=notes)
    assert seen[:5] == [None, None, 20, 75, 75]


@pytest.mark.parametrize("interval", [None, "4h", "1d"])
def test_prices_cannot_be_changed(interval):
    def scribble(market, _):
        close = market.bars("AUSDT", interval).close
        close.flags.writeable = True
        close[:] = 1

    with pytest.raises(UserError, match="WRITEABLE"):
        run(scribble)


def test_a_function_cannot_change_prices_either():
    with pytest.raises(ValueError, match="read-only"):
        Backtest(SETTINGS, lambda bars: bars.close.fill(1)).run(MARKET)


def test_a_rotation_moves_all_of_equity_on_one_bar_and_sees_its_positions():
    seen = {}

    def rotate(market, portfolio):
        seen[market.time] = portfolio
        return {"AUSDT" if market.time < START + 3 * DAY else "BUSDT": 1.0}

    market = [from_closes([price] * 6, symbol, DAY) for symbol, price in (("AUSDT", 10.01), ("BUSDT", 20.01))]
    result = run(rotate, market=market)
    assert result.fills.select("symbol", "side").rows() == [
        ("AUSDT", "BUY"),
        ("AUSDT", "SELL"),
        ("BUSDT", "BUY"),
    ]
    assert result.fills["time"][1] == result.fills["time"][2]
    last = seen[START + 6 * DAY]
    assert last.weights == pytest.approx({"AUSDT": 0, "BUSDT": 1}, abs=0.001)
    assert last.entry_prices == pytest.approx({"BUSDT": 20.02 / 0.999})
    assert result.warnings == []


def test_weights_that_have_grown_past_all_of_equity_blame_no_cap():
    result = run(lambda *_: {"AUSDT": 0.5, "BUSDT": 0.5}, every="1d")
    result.run.wanted *= 1.003
    assert limit_warnings(result.run) == []


def test_none_starts_no_trade_and_an_empty_answer_sells():
    answers = {START + DAY: {"AUSDT": 0.3}, START + 4 * DAY: {}}
    fills = run(lambda market, _: answers.get(market.time), every="1d").run.executions
    assert [(each.decided_at, each.side) for each in fills] == [
        (START + DAY, "BUY"),
        (START + 4 * DAY, "SELL"),
    ]


@pytest.mark.parametrize(
    ("weights", "limits", "told", "held"),
    [
        (
            {"AUSDT": 0.9},
            {"risk.max_symbol_exposure": 0.5},
            "risk.max_symbol_exposure cut the strategy's target to 50%",
            0.5,
        ),
        ({"AUSDT": 0.4, "BUSDT": 0.4}, {"risk.max_total_exposure": 0.6}, "risk.max_total_exposure cut", 0.3),
    ],
)
def test_a_cap_that_cuts_a_target_says_so(weights, limits, told, held):
    result = run(lambda *_: weights, values=limits)
    assert result.decisions["target_weight"][0] == pytest.approx(held)
    assert result.warnings[0].startswith(told)


def test_a_stop_that_overrules_the_strategy_says_so():
    market = [from_closes([100.0, 100, 100, 80, 80, 80], "AUSDT", DAY)]
    assert (
        "The stop-loss of 15% sold a position once"
        in run(lambda *_: {"AUSDT": 0.2}, market=market, values={"risk.stop_loss": 0.15}).warnings[0]
    )


@pytest.mark.parametrize(
    ("answer", "told"),
    [
        (lambda: 1 / 0, r"failed \(test_own_strategies.py, line \d+\): ZeroDivisionError"),
        (lambda: sys.exit(3), "SystemExit: 3"),
        (lambda: {"AUSDT": np.nan}, "answered NaN for AUSDT"),
        (lambda: {"AUSDT": "0.5"}, "answered '0.5' for AUSDT"),
        (lambda: {"AUSDT": -0.1}, "nothing is sold short"),
        (lambda: {"AUSDT": np.inf}, "add up to inf"),
        (lambda: {"A": 0.1}, "unknown symbol 'A'. The traded symbols are AUSDT, BUSDT"),
        (lambda: {"AUSDT": 0.7, "BUSDT": 0.7}, "add up to 1.4"),
        (lambda: 0.5, "answered a float. Answer a dict"),
    ],
)
def test_a_bad_answer_ends_the_backtest_with_the_time_and_the_cause(answer, told):
    with pytest.raises(UserError, match=rf"Mine, at 2024-01-01T06:00:00Z, .*{told}"):
        run(lambda *_: answer())


def test_a_strategy_that_hangs_ends_the_backtest_even_if_it_catches_exceptions():
    def hang(*_):
        while True:
            try:
                sum(range(1000))
            except Exception:
                continue

    with pytest.raises(UserError, match=r"gave no answer within 0\.2 s.*executor\.strategy_timeout_s"):
        run(hang, values={"executor.strategy_timeout_s": 0.2})


@pytest.mark.parametrize(
    ("code", "params", "told"),
    [
        ("x = (", {}, "SyntaxError"),
        ("import no_such_module", {}, r"mine.py, line 2.*No module named"),
        ("x = 1", {}, "has no strategy"),
        ("class A(Strategy): ...\nclass B(Strategy): ...", {}, "several strategies: A and B"),
        ("class A(Strategy):\n    days: int = 3", {"day": 1}, "no parameter 'day'. It has every, days"),
        ("class A(Strategy):\n    days: int = 3", {"days": "many"}, "A.days cannot be 'many'"),
        ("class A(Strategy):\n    days: int", {}, "A.days has no default"),
        ("class A(Strategy):\n    every = 'daily'", {}, "A.every"),
    ],
)
def test_a_file_that_cannot_be_used_is_refused_with_the_reason(tmp_path, code, params, told):
    (path := tmp_path / "mine.py").write_text(f"from remem.strategies import Strategy\n{code}")
    with pytest.raises(UserError, match=told):
        StrategySource.find(path).build(params)


def test_a_file_saved_on_windows_with_a_dataclass_and_late_annotations_loads(tmp_path):
    code = """
        from __future__ import annotations
        from dataclasses import dataclass
        from remem.strategies import Strategy
        @dataclass
        class Café(Strategy):
            days: int | None = 3
    """
    (path := tmp_path / "my idea.py").write_text(textwrap.dedent(code), "utf-8-sig", newline="\r\n")
    assert StrategySource.find(path).build({"days": "7"}).days == 7


@pytest.mark.parametrize("example", FOR_ANY_SYMBOLS, ids=lambda path: path.stem)
def test_each_example_trades_and_looks_no_further_than_now(example):
    market, plan = two_coins(50 * 12, 2 * HOUR), Backtest(SETTINGS, example, start=START + 40 * DAY)
    assert plan.run(market).summary["fills"] > 0
    assert same_past(plan, market, START + 45 * DAY)


def test_a_portfolio_of_the_settings_is_tested_with_its_own_parameters_and_limits():
    sets, flags = ["weight=0.3", "risk.daily_loss=0"], {"broker.fee_bps": "5", "broker.cash": None}
    plan = plan_backtest(ROOT / "examples/remem.toml", None, "rotation", sets, flags)
    assert (plan.built.days, plan.built.weight) == (14, 0.3)
    assert (plan.settings.risk.stop_loss, plan.settings.risk.daily_loss, plan.settings.broker.fee_bps) == (
        0.2,
        0,
        5,
    )


def test_the_commands_take_a_file_and_its_parameters(tmp_path):
    market = two_coins(200, DAY)
    flags = ["--data", write_market(tmp_path / "data", market), "--strategy", ROTATION]
    flags += ["--set", "days=5", "--set", "risk.stop_loss=0", "--json"]
    summary = json.loads(remem("backtest", *flags).stdout)
    expected = Backtest(SETTINGS, ROTATION).changed({"days": 5, "risk.stop_loss": 0}).run(market).summary
    assert (summary["strategy"], summary["params"]["days"]) == ("rotation", 5)
    assert summary["net_return"] == expected["net_return"] != 0

    flags += ["--set", "weight=0.7", "--set", "risk.max_symbol_exposure=0.5"]
    found = json.loads(remem("evaluate", *flags, "--folds", 2, "--workers", 1).stdout)
    table = found["strategies"]
    assert (list(table), found["look_ahead"]) == (["rotation", "constant", "trend", "hold"], "passed")
    assert table["constant"]["mean_exposure"] == pytest.approx(table["rotation"]["mean_exposure"], abs=0.005)
    assert found["verdict"].startswith("No edge")
    assert "risk.max_symbol_exposure cut the strategy's target to 50%" in found["warnings"][0]


@pytest.mark.parametrize("length", ["4h", "1d", "1w"])
def test_a_longer_bar_of_bars_on_another_grid_holds_no_later_price(length):
    closes = 100.0 + np.arange(15 * 24)
    starts = {"FULLUSDT": START, "HALFUSDT": START + HOUR // 2}
    market = [from_closes(closes, symbol=name, interval=HOUR, start=start) for name, start in starts.items()]
    gaps = []

    def look(market, portfolio):
        for symbol in market.symbols:
            if len(longer := market.bars(symbol, length)):
                gaps.append(market.bars(symbol).close[-1] - longer.close[-1])

    run(look, market=market)
    assert min(gaps) == 0
