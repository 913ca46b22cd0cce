"""What the benchmarks of a running bot share."""

import tempfile
from contextlib import contextmanager
from pathlib import Path

import psutil

from remem_simulator.synthetic import symbol_names
from tests.support.bots import ROOT, Stack
from tests.support.processes import RedisServer

TWO_MORE = {f"portfolios.{name}.strategy": ROOT / f"examples/{name}.py" for name in ("rotation", "breakout")}
"""With the default portfolios, these make ten."""


@contextmanager
def folder_and_redis():
    with tempfile.TemporaryDirectory() as folder:
        (server := RedisServer("redis-server", folder)).start()
        try:
            yield Path(folder), server
        finally:
            server.stop()


def stack_on(folder, redis_server, symbols, simulate, settings, qdrant_url=""):
    names = {"market.symbols": ",".join(symbol_names(symbols)), "training.retrain_days": 0}
    return Stack(folder, redis_server.url, qdrant_url, ["--symbols", symbols, *simulate], names | settings)


def megabytes(*processes):
    return sum(psutil.Process(each.pid).memory_info().rss for each in processes) / 1e6
