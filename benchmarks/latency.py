"""From a candle's close at the exchange to its committed decision, one process for each service.

The simulator runs free, the stores sync to disk, the bus is Redis and the index is Qdrant Edge. The clock
stops when the executor's last message for the bar reaches Redis, which is after its commit. `five` runs ten
portfolios. One is a user's file that trades on every bar, so that message comes when all have decided.
`arena` runs 100 portfolios on 20 coins, and then times the overview: see `benchmarks.crowd`.
Run: python -m benchmarks.latency five|many|arena|index
"""

import json
import sys
import tempfile
import time
from contextlib import ExitStack, nullcontext
from pathlib import Path

import httpx2
import numpy as np
import redis

from benchmarks.crowd import crowd_on
from benchmarks.rig import TWO_MORE, folder_and_redis, megabytes, stack_on
from remem.home import Home
from remem.memory.recall import WEIGHTS
from remem.times import DAY, MINUTE, iso
from remem_cli.bot.wiring import SERVICES
from remem_feed.destinations import home_store
from remem_lab.backtest.backtesting import train
from remem_lab.backtest.replay import HistoricalReplay
from remem_memory.index.edge import EdgeIndex
from remem_simulator.synthetic import START, symbol_names, synthetic_market
from tests.support.bots import make_settings
from tests.support.processes import eventually

SETTLING_S = 20
"""For memory to take in the panel's history, and the network to be fitted."""
RESTLESS = {
    "portfolios.breakout.strategy": Path(__file__).with_name("restless.py"),
    "portfolios.breakout.risk.min_hold_minutes": 0,
    "portfolios.breakout.risk.cooldown_minutes": 0,
    "portfolios.breakout.risk.max_drawdown": 0,
    "portfolios.breakout.risk.daily_loss": 0,
}


def wall_time_of(stack, speed):
    """A function from market time to wall time, from the quickest of some readings of the simulator."""
    readings = []
    with httpx2.Client(trust_env=False) as http:
        for _ in range(20):
            before, market = time.time(), http.get(f"{stack.simulator_url}/simulator").json()["time"]
            readings.append((time.time() - before, before * 1000, market))
    _, wall, market = min(readings)
    return lambda at: wall + (at - market) / speed


def running(symbols, history_days, speed, bars, portfolios, beside=nullcontext):
    live_from, days = START + history_days * DAY, history_days + 3
    with folder_and_redis() as (folder, bus):
        market, home = synthetic_market(0, days, symbol_names(symbols)), Home(folder / "home")
        train([each.between(end=live_from) for each in market[:2]], HistoricalReplay(make_settings())).save(
            home.checkpoint
        )
        with home_store(home, MINUTE) as store:
            for candles in market:
                store.add(candles.between(end=live_from))
        del market
        simulate = ["--days", days, "--live-from", iso(live_from), "--speed", speed, "--no-lockstep"]
        settings = {"exchange.lockstep": False, "risk.stale_after_s": 45 * speed} | portfolios
        with stack_on(folder, bus, symbols, simulate, settings) as stack, ExitStack() as crowd:
            stack.api.wait(lambda status: status["phase"] == "trading", "the start", 1200)
            stack.api.wait(
                lambda status: all(
                    0 < (s["lag_ms"] or 0) < 3000 or s["service"] in ("feed", "lab", "gateway")
                    for s in status["services"]
                ),
                "no backlog",
                600,
            )
            if symbols <= 20:
                eventually(lambda: stack.api.get("skill")["panel"]["last_round"], 600, "the panel's history")
                time.sleep(SETTLING_S)
            crowd.enter_context(beside(stack.api))
            wall_of, client = wall_time_of(stack, speed), redis.Redis.from_url(bus.url, protocol=2)
            started = time.time() * 1000
            time.sleep(bars * 60 / speed)
            delays, masked = {}, 0
            for key, fields in client.xrange(next(client.scan_iter("*:trades"))):
                activities = json.loads(fields[b"body"])["activities"].values()
                for decision in (each for activity in activities for each in activity["decisions"]):
                    if (closed := wall_of(at := decision["time"])) > started and at % MINUTE == 0:
                        delays[at] = int(key.partition(b"-")[0]) - closed
                        masked += "memory" in decision["missing"] or decision["reason"] == "late"
            median, high, worst = np.percentile(list(delays.values()), (50, 99, 100))
            print(
                f"{symbols} symbols, {len(stack.api.get('portfolios')['items'])} portfolios, "
                f"{stack.api.get('status')['counts']['memories']:,} memories, "
                f"{len(delays)} bars:"
            )
            print(f"  median {median:.0f} ms, 99th percentile {high:.0f} ms, worst {worst:.0f} ms")
            slowest = sorted(delays, key=delays.get)[:-16:-1]
            print("  slowest:", ", ".join(f"{iso(at)[11:16]} {delays[at]:.0f}" for at in slowest))
            trial = stack.api.get("skill")
            scored = {each["name"]: each["rounds"] for each in trial["items"]}
            print(f"  {len(trial['panel']['symbols'])} coins in the panel; rounds scored: {scored}")
            print(f"  decisions made late or without memory: {masked}")
            processes = [stack.children[name].process for name in SERVICES]
            print(
                "  resident memory of the six services and Redis: "
                f"{megabytes(*processes, bus.process):,.0f} MB"
            )


def index_alone(count=1_000_000):
    random = np.random.default_rng(0)
    vectors = random.normal(0, 30, (count, len(WEIGHTS))).round().astype(np.float32)
    with tempfile.TemporaryDirectory() as folder:
        index = EdgeIndex(Path(folder))
        index.reset("sample", len(WEIGHTS))
        for first in range(0, count, 10_000):
            ids = list(range(first + 1, first + 10_001))
            index.add("sample", ids, vectors[first : first + 10_000], ids)
        for name, as_of in (
            ("as of now", None),
            ("when half were known", count // 2),
            ("when all but 200 were", count - 200),
        ):
            times = []
            for query in vectors[:50]:
                started = time.perf_counter()
                index.nearest("sample", query[None] + 1, 32, as_of)
                times.append(1000 * (time.perf_counter() - started))
            print(
                f"32 nearest of {count:,}, {name}: median {np.median(times):.0f} ms, "
                f"worst {max(times):.0f} ms"
            )
        index.close()


if __name__ == "__main__":
    {
        "five": lambda: running(5, 90, 240, 750, TWO_MORE | RESTLESS),
        "many": lambda: running(200, 23, 15, 62, {}),
        "arena": lambda: running(20, 32, 90, 500, {}, crowd_on),
        "index": index_alone,
    }[sys.argv[1]]()
