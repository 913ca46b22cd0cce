"""A reader meets the headline, the serious warnings, the return and the main figures first."""

import json

import polars as pl
import pytest
from playwright.sync_api import sync_playwright

from remem_lab import api
from remem_lab.reports import page as pages
from remem_lab.reports.seriousness import alike, graded
from tests.support.sweeps import Momentum, daily_market, scripted, write_frames

TROUBLED = (
    "backtest --data holed --strategy momentum.py --set risk.max_drawdown=0.12 --set risk.stop_loss=0.05 "
    "--set risk.max_symbol_exposure=0.35"
)
PHONE = {"width": 390, "height": 800}


def without_days(frame, *days):
    return frame.filter(~pl.int_range(pl.len()).is_in(days))


@pytest.fixture
def troubled(workspace):
    """It halts, is capped and stopped out, and each coin has a hole before its first purchase."""
    frames = daily_market(3, days=700, symbols=("BTCUSDT", "ETHUSDT"))
    write_frames(workspace.folder / "holed", {name: without_days(each, 5) for name, each in frames.items()})
    return workspace


@pytest.fixture(scope="module")
def phone(program):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program("chromium"), args=["--disable-gpu"])
        tab = browser.new_page(viewport=PHONE)
        tab.set_default_timeout(90_000)
        yield tab
        browser.close()


def top_of(tab, selector):
    return tab.locator(selector).first.bounding_box()["y"]


def test_warnings_come_most_serious_first_and_the_terminal_sums_up_the_minor(troubled):
    done = troubled.run(TROUBLED)
    warnings = api.load_run(1).summary["warnings"]
    serious, (stops,), minor = graded(warnings)
    assert warnings == [*serious, stops, *minor]
    assert [each.split()[0] for each in serious] == ["Trading", "risk.max_symbol_exposure"]
    assert stops.startswith("The stop-loss")
    *told, note, _stored = done.stderr.splitlines()
    assert [line for line in told if line.startswith("Warning")] == [
        f"Warning: {each}" for each in warnings[:3]
    ]
    assert note.startswith(f"Note: {len(minor)} minor warnings: holes in the bars (2), trades that a limit")

    record = json.loads((path := troubled.runs / "1" / "run.json").read_text())
    record["summary"]["warnings"] = [*minor, stops, *serious]
    path.write_text(json.dumps(record))
    assert troubled.run("runs show 1").stderr.splitlines() == [*told[-3:], note]


def test_a_backtest_says_that_it_is_no_verdict_and_its_command_runs(workspace):
    backtest = "backtest --data bars --strategy momentum.py"
    printed = workspace.run(f"{backtest} --home other").stdout
    assert printed.index("By month") < printed.index("Result") < printed.index("One backtest is no verdict")
    command = printed.splitlines()[-1].split("`")[1]
    assert command == "remem evaluate --run 1 --home other"
    assert command in workspace.run("runs show --home other").stdout
    assert "edge" in workspace.run(f"{command.removeprefix('remem ')} --folds 1 --workers 1").stdout
    assert "`remem evaluate` with the same data" in workspace.run(f"{backtest} --no-store").stdout
    assert "<code>api.evaluate</code>" in api.backtest(workspace.frames, Momentum)._repr_html_()


def test_a_hole_is_minor_unless_a_position_was_carried_through_it():
    frames = {"BTCUSDT": without_days(daily_market(0, days=60)["BTCUSDT"], 30, 31)}

    def counts(answers):
        return [*map(len, graded(api.backtest(frames, scripted(answers), store=False).warnings))]

    assert counts({5: {"BTCUSDT": 0.2}}) == [0, 1, 0]
    assert counts({5: {"BTCUSDT": 0.2}, 20: {}}) == counts({30: {"BTCUSDT": 0.2}}) == [0, 0, 1]


def test_a_hole_that_was_held_through_is_not_lost_among_many():
    frames = {f"C{n}USDT": without_days(daily_market(n, days=60)["BTCUSDT"], 30, 31) for n in range(7)}
    frames["BTCUSDT"] = daily_market(0, days=60)["BTCUSDT"]
    first, *_ = api.backtest(frames, scripted({5: {"C6USDT": 0.2}}), store=False).warnings
    assert first.startswith("C6USDT has 1 hole")
    assert first.endswith("unwatched.")


def test_a_warning_of_no_known_kind_is_never_folded_and_none_is_lost_among_its_like():
    assert graded(["Something new."]).ordinary == ["Something new."]
    assert alike({"a": ["Up 5%.", "Up 7%."], "b": ["Up 6%."]}) == [
        {"a": "Up 5%.", "b": "Up 6%."},
        {"a": "Up 7%."},
    ]


@pytest.mark.slow
def test_a_backtests_page_begins_with_what_matters_and_folds_the_rest(troubled, phone):
    troubled.run(f"{TROUBLED.replace('max_drawdown=0.12', 'max_drawdown=0')} --report page.html")
    phone.goto((troubled.folder / "page.html").as_uri())
    order = (
        "h1",
        ".caution",
        ".serious",
        ".chart",
        "h2:text-is('Result')",
        ".minor",
        "h2:text-is('By month')",
    )
    tops = [top_of(phone, each) for each in order]
    assert tops == sorted(tops)
    assert top_of(phone, ".chart") < PHONE["height"]
    hole, month = phone.get_by_text("BTCUSDT has 1 hole"), phone.get_by_text("2016-03", exact=True)
    assert (hole.is_visible(), month.is_visible()) == (False, False)
    phone.click(".minor summary")
    phone.click("h2:text-is('By month')")
    assert (hole.is_visible(), month.is_visible()) == (True, True)


@pytest.mark.slow
def test_twenty_portfolios_are_told_apart_on_a_phone(phone, tmp_path):
    entrants = {f"<b>days {days}": Momentum(days=days) for days in range(2, 22)}
    found = api.compare(daily_market(0, days=120), entrants, store=False)
    rows = found.summary["portfolios"]
    (path := tmp_path / "all.html").write_text(pages.render(found.document()))
    phone.goto(path.as_uri())
    chart, legend = phone.locator(".chart").first, phone.locator(".legend").first
    names = [each.lstrip("━╍\n") for each in legend.locator("label").all_inner_texts()]
    assert names == sorted(rows, key=lambda name: rows[name]["rank"])
    assert len(set(chart.evaluate("node => node.data.map(trace => trace.line.color)"))) == 20
    plot = chart.locator(".nsewdrag").bounding_box()
    assert plot["height"] > 200
    assert top_of(phone, ".legend") > plot["y"] + plot["height"]
    assert phone.evaluate("document.documentElement.scrollWidth") == PHONE["width"]
    assert chart.locator(".trace.scatter").count() == 8
    legend.locator("input").last.check()
    chart.locator(".trace.scatter").nth(8).wait_for(state="attached")
