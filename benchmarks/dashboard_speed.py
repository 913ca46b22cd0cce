"""How soon the overview is drawn, with the eight default portfolios, one of a user's, and a year of history.

Run: python -m benchmarks.dashboard_speed DATA FOLDER [--screenshots docs]

DATA is the folder of real market data that CONTRIBUTING.md describes. The first run replays a year of
daily bars into FOLDER, which takes some minutes. Later runs reuse it.
"""

import argparse
import shutil
import signal
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import psutil
from playwright.sync_api import sync_playwright

from tests.support.bots import ROOT, Demo

SYMBOLS = ("BTCUSDT", "ETHUSDT", "BNBUSDT", "SOLUSDT")
LIVE_FROM = "2024-08-31"
SETTINGS = f"""
[training]
retrain_days = 0
[slow]
refit_days = 0
[portfolios.rotation]
strategy = "{ROOT / "examples/rotation.py"}"
"""
DRAWN = """() => {
    const charts = [...document.querySelectorAll("remem-chart")];
    return document.querySelector("main h1") && charts.every((chart) => chart.querySelector(".xtick"));
}"""
FIRST_CHART = "() => document.querySelector('.sketch .curve, .xtick, main:not(:has(remem-chart))')"
RUNS = 5
PATIENCE_MS = 120_000


@contextmanager
def year_of_trading(data, folder):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "remem.toml").write_text(SETTINGS)
    days = data / "history_1d"
    traded = [part for symbol in SYMBOLS for part in ("--data", days / f"{symbol}-1d.csv.gz")]
    with Demo(folder, *traded, "--history", days, "--live-from", LIVE_FROM, "--speed", "max") as demo:
        demo.api.wait_for_the_end(timeout_s=2 * 3600)
        yield demo.api
        demo.stop(signal.SIGINT)


def cpu_seconds():
    """Of the bot and of each of the browser's processes."""
    seconds = {}
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            seconds[process.pid] = sum(process.cpu_times()[:2])
    return seconds


def seconds_to_draw(page, url):
    """Until the text and tables are there, until a chart shows, until all can be zoomed, and of CPU."""
    page.goto("about:blank")
    page.wait_for_timeout(1000)  # a new tab's own start is no part of the page
    before, started = cpu_seconds(), time.perf_counter()
    page.goto(url, wait_until="commit")
    page.wait_for_function("() => document.querySelector('main h1')", polling=20)
    text_took = time.perf_counter() - started
    page.wait_for_function(FIRST_CHART, polling=20)
    chart_took = time.perf_counter() - started
    page.wait_for_function(DRAWN, polling=20)
    took = time.perf_counter() - started
    return text_took, chart_took, took, sum(now - before.get(pid, 0) for pid, now in cpu_seconds().items())


def measure(browser, api):
    def report(name, times):
        text, chart, interactive, cpu = np.median(times, axis=0)
        print(
            f"{name}: leaderboard {text:.2f} s, chart {chart:.2f} s, interactive {interactive:.2f} s, "
            f"CPU {cpu:.2f} s (medians)",
            flush=True,
        )

    first_visits, reloads = [], []
    for _ in range(RUNS):
        with browser.new_page() as page:
            page.set_default_timeout(PATIENCE_MS)
            page.request.get(f"{api.url}/login?token={api.token}", max_redirects=0)
            first_visits.append(seconds_to_draw(page, api.url))
            reloads.append(seconds_to_draw(page, api.url))
    report("with an empty cache", first_visits)
    report("reloaded", reloads)


def take_screenshot(browser, api, folder):
    trade = api.get("decisions", reason="rebalance", trades_only=True, limit=1)["items"][0]
    with browser.new_page(viewport={"width": 1280, "height": 1540}) as page:
        page.set_default_timeout(PATIENCE_MS)
        page.goto(f"{api.url}/login?token={api.token}")
        seconds_to_draw(page, f"{api.url}/#/decisions/{trade['id']}")
        page.screenshot(path=folder / "decision.png")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--screenshots", type=Path, help="also save the picture of a decision")
    given = parser.parse_args()
    with (
        year_of_trading(given.data.resolve(), given.folder.resolve()) as api,
        sync_playwright() as playwright,
    ):
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=["--disable-gpu"])
        measure(browser, api)
        if given.screenshots:
            take_screenshot(browser, api, given.screenshots)


if __name__ == "__main__":
    main()
