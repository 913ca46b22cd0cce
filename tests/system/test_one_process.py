"""`remem demo` and `remem run`, as a user starts and stops them."""

import signal
import subprocess
import sys
import sysconfig
import venv

import pytest

from tests.support.bots import BUSY, ROOT, Demo, as_environment, home_with, make_settings
from tests.support.fault_run import compare_with_backtest
from tests.support.markets import scenario, simulator_of, write_market
from tests.support.processes import remem
from tests.support.servers import served


def held(api):
    portfolio = api.get("portfolio")
    return portfolio, api.all("memories"), api.get("characters"), api.get("performance")


@pytest.mark.timeout(600)  # it replays 35 hours
def test_the_demo_equals_a_backtest_across_a_restart_and_a_move(tmp_path):
    market = scenario(hours=32, history_days=3)
    market = market._replace(live_from=market.live_from - 3 * 3_600_000)  # where the demo ends the history
    data = write_market(tmp_path / "data", market.market)
    with Demo(tmp_path, "--data", data, "--speed", "max", settings=BUSY) as demo:
        demo.api.wait_for_decisions(600)
        second = remem("demo", "--data", data, "--home", demo.home.root, "--port", 0)
        assert (second.returncode, second.stderr.count("\n")) == (1, 1)
        assert "Another bot" in second.stderr
        assert demo.stop(signal.SIGINT) == 0
        demo.start()
        demo.api.wait_for_decisions(3_300, timeout_s=400)
        assert remem("backup", tmp_path / "copy.tar.gz", "--home", demo.home.root).returncode == 0
        demo.api.wait_for_the_end()
        decisions, fills = compare_with_backtest(demo.api, demo.home, make_settings(BUSY), market)
        assert decisions == 2 * 35 * 60
        assert fills > 20
        before = held(demo.api)
        assert demo.stop(signal.SIGTERM) == 0
        demo.start()
        demo.api.wait_for_the_end()
        assert held(demo.api) == before
    said = demo.log.read_text()
    assert "\nNo language model" in said
    assert "Traceback" not in said + demo.home.log.read_text()

    (moved := tmp_path / "moved").mkdir()
    assert remem("restore", tmp_path / "copy.tar.gz", "--home", moved / "home").returncode == 0
    with Demo(moved, "--data", data, "--speed", "max", settings=BUSY) as demo:
        demo.api.wait_for_the_end()
        assert demo.api.get("portfolio") == before[0]


def run_against(url, home, monkeypatch):
    for name, value in as_environment({"exchange.rest_url": url, "market.symbols": "BTCUSDT"}).items():
        monkeypatch.setenv(name, value)
    result = remem("run", "--home", home, "--port", 0, timeout=120)
    assert (result.returncode, result.stderr.count("\n")) == (1, 1), result.stderr
    return result.stderr


@pytest.mark.parametrize("fault", ["refuse_rest", "refuse_handshake"])
def test_a_region_block_gets_one_plain_message(tmp_path, monkeypatch, fault):
    simulator = simulator_of(scenario(hours=1), speed=1)
    simulator.inject(**{fault: 451})
    with served(simulator) as url:
        message = run_against(url, tmp_path, monkeypatch)
    assert "region (HTTP 451)" in message
    assert "exchange.rest_url" in message
    assert simulator.requests["/stream"] <= 1
    assert simulator.requests["/api/v3/exchangeInfo"] == 1


def test_the_wheel_runs_the_demo_outside_the_checkout(tmp_path, checkpoint):
    """It borrows this environment's dependencies. `deploy/check_install.sh` borrows nothing."""
    subprocess.run([sys.executable, "-m", "build", "-q", "--wheel", "-o", tmp_path, ROOT], check=True)
    target = next(tmp_path.glob("*.whl"))
    venv.create(place := tmp_path / "venv")
    python = place / "bin/python"
    subprocess.run(
        [sys.executable, "-m", "pip", "--python", python, "install", "-q", "--no-deps", target], check=True
    )
    (next(place.glob("lib/*/site-packages")) / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    where = subprocess.check_output([python, "-c", "import remem_lab; print(remem_lab.__file__)"], text=True)
    assert where.startswith(str(place))
    assert list(place.glob("lib/*/site-packages/remem_lab/reports/page.html"))
    subprocess.run([place / "bin/remem", "new", "strategy", "mine"], cwd=tmp_path, check=True)
    assert "class Mine(Strategy)" in (tmp_path / "mine.py").read_text()

    home_with(tmp_path / "home", checkpoint)
    data = write_market(tmp_path / "data", scenario(hours=24, history_days=2).market)
    with Demo(tmp_path, "--data", data, command=[place / "bin/remem"]) as demo:
        demo.api.wait(lambda status: status["counts"]["fills"], "a fill")
        assert (
            "export default async function"
            in demo.api.http.get(f"{demo.api.url}/static/js/pages/overview.js").text
        )
