"""What a newcomer sees of `make demo`: the install's steps, a calm terminal, and a trial with a verdict."""

import os
import signal
import subprocess
from contextlib import closing
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect, sync_playwright

from remem.contracts.feed import MarketInfo
from remem.files import ReadOptions
from remem.market.panel import PanelScale, rounds_of
from remem.runtime.database import Database
from remem.scoring.rounds import Scorecard
from remem.settings.portfolios import DEFAULT_PORTFOLIOS
from remem.times import DAY, HOUR, MINUTE, iso
from remem.trial.past import PastTrial
from remem_cli.bot.scenarios import read_scenario
from remem_cli.home.audit import audit_home
from remem_cli.output.status_view import print_status
from remem_feed.panel.choice import PanelChoice
from remem_feed.panel.stored import StoredPanel
from remem_feed.store import MIGRATIONS
from remem_simulator.scenario import SYNTHETIC_LIVE_FROM as LIVE_FROM
from tests.dashboard.reading import card
from tests.support.bots import ROOT, Demo, home_with, make_settings
from tests.support.processes import eventually

ROUND, START = 4 * HOUR, LIVE_FROM - 28 * DAY
ONLY_MAIN = {f"portfolios.{name}.enabled": name == "main" for name in DEFAULT_PORTFOLIOS}
QUICK = ONLY_MAIN | {"portfolios.main.strategy": "hold", "market.history_days": 3, "training.retrain_days": 0}


@pytest.fixture(scope="module")
def demo(tmp_path_factory, checkpoint):
    """The synthetic demo, until it has scored a round that it forecast while it traded."""
    home = home_with(tmp_path_factory.mktemp("first") / "home", checkpoint)
    with Demo(home.root.parent, "--speed", "max", settings=QUICK) as demo:
        demo.api.wait_for_decisions(1)
        eventually(lambda: demo.api.get("skill")["rounds"] >= 170, 240, "the first live rounds")
        yield demo


def test_a_healthy_start_is_calm_and_gives_its_link_once_after_the_warm_up(demo, capsys):
    status = demo.api.get("status")
    print_status("", status, None, None)
    for said in (demo.log.read_text(), capsys.readouterr().out):
        assert "\nNo language model: rules speak" in said
        assert "Degraded" not in said
        assert said.count("Dashboard: ") == 1
    assert [each for service in status["services"] for each in service["expected"]] == status["degraded"]
    assert "Fetching history" not in demo.log.read_text().partition("Dashboard: ")[2]


def test_the_overview_opens_on_a_verdict_that_is_labelled_as_simulated(demo, program):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program("chromium"), args=["--disable-gpu"])
        page = browser.new_page()
        page.goto(demo.api.url)
        expect(page.locator("h1")).to_contain_text("forecast better than chance simulated", timeout=90_000)
        expect(card(page, "Forecast skill")).to_contain_text("The trial began 28 days before the trading")
        words = page.evaluate("""async () => (await import("/static/js/parts/standings.js")).comparison({
            fills: 2, lead: {value: 0.01, low: null}, net_return: 0.01, constant_return: 0,
            mean_exposure: -0.002, margin: {}, equity: 1})""")
    assert "with next to no net exposure on average" in words


def test_the_head_start_scores_as_a_backtest_and_the_live_rounds_carry_on_from_it(demo):
    board, end = demo.api.get("skill"), LIVE_FROM + 2 * ROUND
    scores = {
        each["name"]: [
            forecast["score"] for forecast in demo.api.all("forecasts", entrant=each["name"], end=iso(end))
        ]
        for each in board["items"]
    }
    assert demo.stop(signal.SIGINT) == 0
    assert audit_home(demo.home)[0] == []
    assert (board["panel"]["head_start_at"], board["panel"]["first_round"]) == (
        iso(START),
        iso(LIVE_FROM + ROUND),
    )
    assert {each["missed"] for each in board["items"]} == {0}

    market, scale = read_scenario(None, None, ReadOptions(), 0, None), PanelScale(MINUTE)
    panel = [each for each in (*market.market, *market.planted) if each.symbol in board["panel"]["symbols"]]
    trial = PastTrial(rounds_of(panel, scale, 0, end), START, scale, make_settings())
    expected = {
        name: Scorecard.of(trial.rounds, each.forecasts).scores.tolist()
        for name, each in (trial.baselines() | trial.learners()).items()
    }
    # The live network is fitted for its own first round.
    assert scores.pop("network")[:168] == expected.pop("network")[:168]
    assert scores == expected
    assert len(scores["reversal"]) == 170


@pytest.mark.parametrize(("planted", "has_begun"), [([], False), (["C0USDT"], True)])
def test_a_trial_of_real_coins_or_one_that_has_begun_gets_no_head_start(tmp_path, planted, has_begun):
    times = dict.fromkeys(("history_start", "live_from", "watermark"), LIVE_FROM)
    market = MarketInfo(source="synthetic", interval=MINUTE, instruments={}, symbols=[], **times)
    choice = PanelChoice([], [f"C{number}USDT" for number in range(8)], planted)
    with closing(Database(tmp_path / "feed.sqlite3", MIGRATIONS)) as database:
        panel = StoredPanel(database, MINUTE)
        if has_begun:
            panel.adopt(choice, market, LIVE_FROM)
        panel.adopt(choice, market, LIVE_FROM, 28 * DAY)
        assert (panel.first_round, panel.head_start_at) == (LIVE_FROM + ROUND, None)


def install(folder, uv_status, pip_status=0):
    """With stand-ins for pip and uv, which say how they were called."""
    (programs := folder / ".venv/bin").mkdir(parents=True, exist_ok=True)
    (programs / "pip").write_text(f'#!/bin/sh\necho "pip $*"; case "$*" in *"-e .") exit {pip_status}; esac')
    (programs / "uv").write_text(f'#!/bin/sh\necho "Downloading numpy\n + numpy==2" >&2; exit {uv_status}')
    for name in ("pip", "uv"):
        (programs / name).chmod(0o755)
    environment = os.environ | {"TORCH_INDEX": "file:///cpu"}
    done = subprocess.run(
        ["sh", ROOT / "deploy/install.sh"], cwd=folder, env=environment, capture_output=True, text=True
    )
    return SimpleNamespace(status=done.returncode, said=done.stdout)


def test_the_install_shows_its_steps_and_falls_back_on_pip(tmp_path):
    by_uv = install(tmp_path, 0)
    assert by_uv.said.startswith("[1/2] Installing PyTorch")
    assert "--index-url file:///cpu torch\n[2/2] Installing the bot" in by_uv.said
    assert by_uv.said.endswith("uv\nDownloading numpy\nInstalled.\n")
    assert install(tmp_path, 1).said.endswith("-e .\nInstalled.\n")
    assert install(tmp_path, 1, pip_status=1).status == 1
