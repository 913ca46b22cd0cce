"""Seeded faults against one process for each service, over a real Redis."""

import random
import signal
import time
from collections import Counter
from contextlib import suppress

import httpx
import redis

from remem.policy import Policy
from remem.times import iso, parse_time
from remem_cli.wiring import SERVICES
from remem_lab.backtesting import Backtest


class Saboteur:
    """It touches only the processes and servers that it is given."""

    def __init__(self, stack, redis_server, qdrant, seed):
        self._stack, self._redis, self._qdrant, self._random = (
            stack,
            redis_server,
            qdrant,
            random.Random(seed),
        )
        self.done = Counter()

    def strike(self, fault):
        """Then waits until the bot has decided again, so that each fault meets a working system."""
        before = self._stack.api.wait(lambda status: status["counts"]["decisions"], "the executor")
        time.sleep(self._random.uniform(0, 0.1))
        getattr(self, fault)()
        self.done[fault] += 1
        self._stack.api.wait_for_decisions(before + 10)

    def plan(self, kills, others):
        rest = ["freeze", "lose_redis", "empty_redis", "duplicate", "empty_index", "cut_stream"]
        faults = ["kill"] * kills + [rest[number % len(rest)] for number in range(others)]
        self._random.shuffle(faults)
        return faults

    def kill(self):
        names = [*SERVICES, "simulator", "executor"]
        child = self._stack.children[names[self.done["kill"] % len(names)]]
        child.stop()
        child.start()

    def freeze(self):
        process = self._stack.children[self._random.choice(SERVICES)].process
        process.send_signal(signal.SIGSTOP)
        time.sleep(self._random.uniform(0.5, 4))
        process.send_signal(signal.SIGCONT)

    def lose_redis(self):
        self._redis.stop()
        time.sleep(self._random.uniform(0, 2))
        self._redis.start()

    def empty_redis(self):
        redis.Redis.from_url(self._redis.url).flushall()

    def duplicate(self):
        client = redis.Redis.from_url(self._redis.url, protocol=2)
        for stream in client.scan_iter():
            for _, fields in client.xrevrange(stream, count=20):
                client.xadd(stream, fields)
            client.xadd(stream, {"seq": "nonsense", "body": "{"})

    def empty_index(self):
        self._qdrant.collections = {}

    def cut_stream(self):
        with suppress(httpx.HTTPError):
            httpx.post(
                f"{self._stack.simulator_url}/simulator/disconnect", json={"manner": "drop"}, trust_env=False
            )


def compare_with_backtest(api, home, settings, scenario):
    """The bot's decisions and fills up to its last whole bar equal a backtest's. Returns how many of each."""
    end = parse_time(api.get("portfolio")["time"])
    policy = Policy.load(home.checkpoint, settings.timescale, settings.prior)
    result = Backtest(settings, policy=policy, start=scenario.live_from, end=end).run(scenario.market)
    decisions = [
        (d["time"], d["symbol"], d["action"], d["reason"]) for d in api.all("decisions", end=iso(end + 1000))
    ]
    expected = result.decisions.select("time", "symbol", "action", "reason").rows()
    assert sorted(decisions) == [(iso(round(time.timestamp() * 1000)), *rest) for time, *rest in expected]
    columns = ("symbol", "side", "quantity", "price", "fee")
    fills = [tuple(fill[name] for name in columns) for fill in api.all("fills", end=iso(end))]
    assert fills == result.fills.select(columns).rows()
    return len(decisions), len(fills)
