"""Long replays of five symbols through the running bot, in one process and with retraining.

python -m benchmarks.soak       Thirty days of minute bars over Redis: memory, streams and disk.
python -m benchmarks.soak DATA  The hourly bars of 2024, from DATA/history_1h: memory, and that of a restart.
"""

import signal
import sys
import tempfile
import time
from pathlib import Path

import redis

from benchmarks.rig import folder_and_redis, megabytes
from remem.files import read_candles
from remem.times import parse_time
from tests.support.bots import Demo
from tests.support.markets import write_market
from tests.support.processes import remem

COINS = ("BTC", "ETH", "BNB", "SOL", "XRP")
MONTHS = [*(f"2024-{month:02}-01" for month in range(1, 13)), "2025-01-01"]
SETTLING_S = 30
"""A start fills the vector index in the background."""


def year_of_hours(data):
    files = [data / "history_1h" / f"{coin}USDT-1h.csv.gz" for coin in COINS]
    market = [each.between(parse_time("2022-01-01"), parse_time(MONTHS[-1])) for each in read_candles(files)]
    with tempfile.TemporaryDirectory() as name:
        flags = ["--data", write_market(Path(name) / "data", market), "--live-from", MONTHS[0]]
        with Demo(Path(name), *flags, "--speed", "max") as demo:
            for month in MONTHS[1:]:
                demo.api.wait(lambda status, month=month: (status["market_time"] or "") >= month, month, 3600)
                print(f"{month}: {megabytes(demo.process):.0f} MB resident", flush=True)
            at_the_end = settled_megabytes(demo)
            demo.stop(signal.SIGTERM)
            demo.start()
            print(f"At the end: {at_the_end:.0f} MB. Restarted: {settled_megabytes(demo):.0f} MB.")


def settled_megabytes(demo):
    demo.api.wait_for_the_end()
    time.sleep(SETTLING_S)
    return megabytes(demo.process)


def month_of_minutes():
    with (
        folder_and_redis() as (folder, bus),
        Demo(folder, "--speed", "max", settings={"redis.url": bus.url}) as demo,
    ):
        client = redis.Redis.from_url(bus.url)
        for day in (1, 2, 5, 10, 15, 20, 25, 30):
            demo.api.wait_for_decisions(day * 5 * 1440, timeout_s=3600)
            stores = ", ".join(
                f"{p.stem} {p.stat().st_size / 1e6:.0f}" for p in sorted(demo.home.root.glob("*.sqlite3"))
            )
            longest = max(map(client.xlen, client.scan_iter()))
            print(
                f"day {day}: {megabytes(demo.process):.0f} MB resident, longest stream {longest}, "
                f"MB on disk: {stores}",
                flush=True,
            )
        status = demo.api.get("status")
        print(status["counts"], "errors:", sum(service["errors"] for service in status["services"]))
        print(remem("verify", "--home", demo.home.root).stdout)


if __name__ == "__main__":
    year_of_hours(Path(sys.argv[1])) if sys.argv[1:] else month_of_minutes()
