"""Whole-process CPU time of backtests beside backtrader's, how they scale, and the time to train.

Run: python -m benchmarks.backtest_speed BTCUSDT-1m-2025-05-20_2025-08-18.csv.gz
"""

import compileall
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from remem_simulator.synthetic import SYMBOLS, synthetic_market
from tests.support.bots import ROOT
from tests.support.markets import write_market
from tests.support.processes import REMEM

BARS = 130_708


def measure(name, *command):
    started = time.monotonic()
    child = subprocess.Popen([*map(str, command)], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    assert status == 0, name
    cpu = usage.ru_utime + usage.ru_stime
    print(
        f"{name}: {cpu:.1f} s CPU, {time.monotonic() - started:.1f} s wall, {usage.ru_maxrss / 1024:.0f} MB",
        flush=True,
    )
    return cpu


def main(file):
    for source in ("shared", "services"):  # as an install does
        compileall.compile_dir(ROOT / source, quiet=1)
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        five = write_market(folder / "five", synthetic_market(0, 90, SYMBOLS))
        measure(
            "training five symbols on 90 days", *REMEM, "train", "--data", five, "--out", folder / "model"
        )

        sma = ["--strategy", "sma", "--quantity", 0.1, "--cash", 100_000]
        hybrid = ["--model", folder / "model"]
        commands = {
            "backtrader's SMA": [sys.executable, Path(__file__).with_name("backtrader_sma.py"), file],
            "sma": [*REMEM, "backtest", "--data", file, *sma, "--json"],
            "hybrid": [*REMEM, "backtest", "--data", file, *hybrid, "--json"],
        }
        rounds = [[measure(name, *command) for name, command in commands.items()] for _ in range(5)]
        medians = [median(times) for times in zip(*rounds, strict=True)]
        for name, cpu in zip(commands, medians, strict=True):
            print(f"  median of {name}: {cpu:.1f} s, or {medians[0] / cpu:.2f} times as fast as backtrader")

        (long,) = synthetic_market(1, 10 * BARS / 1440 + 1, ["BTCUSDT"])
        sizes = [write_market(folder / str(times), [long[: times * BARS]]) for times in (1, 10)]
        for name, flags in (("sma", sma), ("hybrid", hybrid)):
            once, tenfold = (
                measure(f"{name} x{d.name}", *REMEM, "backtest", "--data", d, *flags, "--json") for d in sizes
            )
            print(f"  ten times the bars take {tenfold / once:.1f} times as long")


if __name__ == "__main__":
    main(sys.argv[1])
