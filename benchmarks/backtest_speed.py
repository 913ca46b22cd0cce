"""Whole-process CPU time of backtests and a sweep, as multiples of B: backtrader's SMA run on 130,708 bars.

Run: python -m benchmarks.backtest_speed DATA [CASE ...] [--rounds N]

DATA holds spot_1m, history_1h, history_1d and universe_1d. Each command starts with an empty home and cache.
"""

import argparse
import compileall
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from functools import cached_property
from pathlib import Path
from statistics import median

from tests.support.processes import REMEM

ROOT = Path(__file__).parent.parent
BARS = 130_708
BACKTRADER = [sys.executable, Path(__file__).with_name("backtrader_sma.py")]
SMA = ["--strategy", "sma", "--quantity", 0.1, "--cash", 100_000]
PEERS_COSTS = ["--slippage-bps", 0, "--set", "broker.spread_ticks=0", "--set", "broker.fee_asset=quote"]
INDICATOR_SMA = ["--strategy", ROOT / "benchmarks" / "indicator_sma.py", *PEERS_COSTS]
HUNDRED = [
    *("--grid", "risk.target_volatility=0.1,0.2,0.3,0.4,0.5,0.6,0.7,0.8,0.9,1"),
    *("--grid", "gate.band=0.05,0.1,0.15,0.2,0.25,0.3,0.35,0.4,0.45,0.5"),
]


def measure(command):
    """CPU seconds, its worker processes' included, and the peak megabytes of the largest."""
    with tempfile.TemporaryDirectory() as empty, tempfile.TemporaryFile("w+") as errors:
        fresh = os.environ | {"REMEM_HOME": empty, "XDG_CACHE_HOME": empty}
        child = subprocess.Popen(
            [*map(str, command)], stdout=subprocess.DEVNULL, stderr=errors, env=fresh, cwd=empty
        )
        _, status, usage = os.wait4(child.pid, 0)
        errors.seek(0)
        assert status == 0, errors.read()
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


class Cases:
    """Each public method gives a command."""

    def __init__(self, data, folder):
        self._data, self._folder = data, folder
        self._minutes = data / "spot_1m" / "BTCUSDT-1m-2025-05-20_2025-08-18.csv.gz"

    def backtrader(self):
        return [*BACKTRADER, self._minutes]

    def sma(self):
        return _backtest([self._minutes], *SMA, *PEERS_COSTS)

    def backtesting_py(self):
        return [sys.executable, ROOT / "benchmarks" / "backtesting_py_sma.py", self._minutes]

    def own_sma(self):
        return _backtest([self._minutes], "--strategy", ROOT / "benchmarks" / "own_sma.py", *PEERS_COSTS)

    def indicator_sma(self):
        return _backtest([self._minutes], *INDICATOR_SMA)

    def indicator_sma_tenfold(self):
        return _backtest([self._tenfold], *INDICATOR_SMA)

    def hybrid(self):
        return _backtest([self._minutes], "--model", self._model)

    def four_coins(self):
        files = [self._data / "history_1h" / f"{coin}USDT-1h.csv.gz" for coin in ("BTC", "ETH", "BNB", "SOL")]
        return _backtest(files, "--from", "2022-01-01")

    def twelve_coins(self):
        return _backtest([self._data / "history_1h"], "--from", "2022-01-01")

    def universe(self):
        return _backtest([self._data / "universe_1d"], "--strategy", ROOT / "examples" / "rotation.py")

    def sweep(self):
        files = [path for path in sorted((self._data / "history_1d").iterdir()) if "PEPE" not in path.name]
        return [*REMEM, "sweep", *_data_flags(files), "--strategy", "slow_trend", *HUNDRED, "--json"]

    def symbols_30(self):
        return _backtest([_apart(_write_basket, self._folder / "30", 30)])

    def symbols_300(self):
        return _backtest([_apart(_write_basket, self._folder / "300", 300)])

    def backtrader_tenfold(self):
        return [*BACKTRADER, self._tenfold]

    def hybrid_tenfold(self):
        return _backtest([self._tenfold], "--model", self._model)

    @cached_property
    def _model(self):
        march, path = (
            self._data / "spot_1m" / "BTCUSDT-1m-2025-03-01_2025-04-01.csv.gz",
            self._folder / "model",
        )
        measure([*REMEM, "train", "--data", march, "--out", path])
        return path

    @cached_property
    def _tenfold(self):
        """Synthetic, as no real file is so long."""
        return _apart(_write_tenfold, self._folder / "BTCUSDT-1m.csv.gz")


def _apart(write, *arguments):
    """In another process, since a child's peak memory is never below its parent's."""
    with ProcessPoolExecutor(1) as apart:
        return apart.submit(write, *arguments).result()


def _write_basket(folder, symbols):
    """1,500 daily bars of each."""
    from remem.times import DAY, parse_time
    from remem_simulator.synthetic import symbol_names, synthetic_market
    from tests.support.markets import write_market

    market = synthetic_market(1, 1_500, symbol_names(symbols), interval=DAY, start=parse_time("2020-01-01"))
    return write_market(folder, market)


def _write_tenfold(path):
    from remem_simulator.synthetic import synthetic_market
    from tests.support.markets import frame_of

    (candles,) = synthetic_market(1, 10 * BARS / 1440 + 1, ["BTCUSDT"])
    frame_of(candles[: 10 * BARS]).write_csv(path, compression="gzip")
    return path


def _data_flags(paths):
    return [part for path in paths for part in ("--data", path)]


def _backtest(paths, *flags):
    return [*REMEM, "backtest", *_data_flags(paths), *flags, "--json"]


def main():
    known = [name for name in vars(Cases) if not name.startswith("_")]
    parser = argparse.ArgumentParser()
    parser.add_argument("data", type=Path)
    parser.add_argument("cases", nargs="*", help=f"Of {', '.join(known)}. Without any, all.")
    parser.add_argument("--rounds", type=int, default=1, help="The median of so many is given.")
    asked = parser.parse_args()
    for source in ("shared", "services"):  # as an install does
        compileall.compile_dir(ROOT / source, quiet=1)
    with tempfile.TemporaryDirectory() as folder:
        cases = Cases(asked.data.resolve(), Path(folder))
        commands = {name: getattr(cases, name)() for name in ["backtrader", *(asked.cases or known)]}
        rounds = [_round(commands) for _ in range(asked.rounds)]
    for name in commands if asked.rounds > 1 else ():
        _show(
            f"median of {name}",
            *(median(each) for each in zip(*(each[name] for each in rounds), strict=True)),
        )


def _round(commands):
    """A shared machine's speed drifts, so each round has its own B."""
    figures, b = {}, None
    for name, command in commands.items():
        seconds, megabytes = measure(command)
        b = b or seconds
        figures[name] = seconds, seconds / b, megabytes
        _show(name, *figures[name])
    return figures


def _show(name, seconds, in_b, megabytes):
    print(f"{name}: {seconds:.1f} s, {in_b:.2f} B or B/{1 / in_b:.1f}, {megabytes:.0f} MB", flush=True)


if __name__ == "__main__":
    main()
