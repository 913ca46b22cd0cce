"""A run under faults, and what must hold after it."""

import threading
import time
from contextlib import suppress
from itertools import groupby
from typing import NamedTuple

import httpx2

from remem.policy import Policy
from remem.times import MINUTE, iso, parse_time
from remem_lab.backtest.backtesting import Backtest
from tests.support.bots import BUSY
from tests.support.processes import eventually

PATIENCE_BARS = 3
_LOOK_EVERY_S = 0.25
_RECOVERY_S = 600
_NOTIFIED_WITHIN_S = 15
_STRATEGY = """
import time
from pathlib import Path

from remem.strategies import Strategy


class Alternating(Strategy):
    def targets(self, market, portfolio):
        while (trouble := Path({switch!r}).read_text()) == "hang":
            Path({switch!r}).with_name("strategy-waits").touch()
            time.sleep(0.05)
        if trouble == "raise":
            raise ValueError("as asked")
        closes = {{symbol: market.bars(symbol, "1m").close for symbol in market.symbols}}
        return {{symbol: 0.2 for symbol, close in closes.items() if close[-1] > close[-30]}}
"""


def free_run_settings(folder, webhook_url):
    """Green when nothing is wrong. A user's strategy and `sma` replace two default portfolios."""
    (switch := folder / "strategy-trouble").write_text("")
    (folder / "mine.py").write_text(_STRATEGY.format(switch=str(switch)))
    return BUSY | {
        "exchange.lockstep": False,
        "exchange.silence_s": 3,
        "risk.stale_after_s": 120,
        "llm.provider": "rules",
        "embedding.provider": "hashing",
        "training.retrain_days": 0,
        "executor.strategy_timeout_s": 2,
        "portfolios.mine.strategy": folder / "mine.py",
        "portfolios.mine.risk.stop_loss": 0.003,
        "portfolios.no_memory.enabled": False,
        "portfolios.no_strategy.enabled": False,
        "portfolios.averages.strategy": "sma",
        "notify.webhook_url": webhook_url,
        "notify.kinds": "outage",
    }


class Look(NamedTuple):
    wall_time: float
    """When it began."""
    market_time: int
    """By the simulator, just before the status was asked for."""
    is_green: bool
    undecided: frozenset[str]
    said: str
    gateway_started_at: str
    all_answer: bool
    decisions: int | None
    """How many had been made when it ended."""


class Witness:
    """Reads the status all through a run, as a user's monitoring would."""

    def __init__(self, stack):
        self._stack, self._is_over, self.looks = stack, threading.Event(), []
        self._thread = threading.Thread(target=self._watch, daemon=True)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._is_over.set()
        self._thread.join()

    def _watch(self):
        with httpx2.Client(trust_env=False) as http:
            while not self._is_over.wait(_LOOK_EVERY_S):
                with suppress(httpx2.HTTPError):
                    began = time.monotonic()
                    market_time = http.get(f"{self._stack.simulator_url}/simulator").json()["time"]
                    self._note(began, market_time, self._stack.api.get("status"))

    def _note(self, began, market_time, status):
        self.looks.append(
            Look(
                wall_time=began,
                market_time=market_time,
                is_green=status["phase"] == "trading" and not status["degraded"],
                undecided=frozenset(each["symbol"] for each in status["undecided"]),
                said=" ".join(status["degraded"]),
                gateway_started_at=status["services"][-1]["started_at"],
                all_answer=all(each["up"] for each in status["services"]),
                decisions=self._count_decisions(),
            )
        )

    def _count_decisions(self):
        """After the status, which may know of a decision that its own count lacks."""
        with suppress(httpx2.HTTPError):
            return self._stack.api.http.get("portfolio", timeout=1).json().get("decisions")

    def wait_for_recovery(self, what):
        since = time.monotonic()

        def is_working():
            look = self.looks[-1] if self.looks else None
            return (
                look and look.wall_time > since and look.all_answer and look.decisions and not look.undecided
            )

        eventually(is_working, _RECOVERY_S, what)

    def silences(self, decisions):
        """For each look and symbol: the bars since the last timely decision that the ledger then held.

        Where the executor did not answer, its next count stands in.
        """
        decisions = sorted(
            decisions, key=lambda each: each["id"]
        )  # as they were made: missed bars come later
        counts, last_timely, taken = [len(decisions)], {}, 0
        for look in reversed(self.looks):
            counts.append(look.decisions or counts[-1])
        for look, count in zip(self.looks, reversed(counts), strict=False):
            for decision in decisions[taken:count]:
                if decision["reason"] not in ("late", "closed"):
                    last_timely[decision["symbol"]] = parse_time(decision["time"])
            taken = count
            for symbol, decided_at in last_timely.items():
                yield look, symbol, (look.market_time - decided_at) / MINUTE

    def unnamed(self, decisions):
        """The breaches: a symbol's third bar without a decision is over, and the status does not name it."""
        return [
            (iso(look.market_time), symbol, bars, look.said)
            for look, symbol, bars in self.silences(decisions)
            if bars > 1 + PATIENCE_BARS and symbol not in look.said
        ]

    def long_outages(self):
        """Each as its first and last look, while one gateway called some symbol undecided."""
        for (is_outage, _), group in groupby(
            self.looks, lambda look: (bool(look.undecided), look.gateway_started_at)
        ):
            looks = list(group)
            if is_outage and looks[-1].wall_time - looks[0].wall_time > _NOTIFIED_WITHIN_S:
                yield looks[0], looks[-1]

    def unnotified(self, chats):
        """The long outages during which the user's last word was that all is well."""
        arrivals = list(zip(chats.arrivals, chats.texts(), strict=False))

        def was_told(first, last):
            earlier = [text for at, text in arrivals if at < first.wall_time and " timely " in text]
            during = [text for at, text in arrivals if first.wall_time <= at <= last.wall_time]
            return any("No timely decision" in text for text in (*earlier[-1:], *during))

        return [first for first, last in self.long_outages() if not was_told(first, last)]


def compare_with_backtest(api, home, settings, scenario):
    """The bot's decisions and fills up to its last whole bar equal a backtest's. Returns how many of each."""
    end = parse_time(api.get("portfolio")["time"])
    policy = Policy.load(home.checkpoint, settings.timescale, settings.prior)
    result = Backtest(
        settings, policy=policy, start=scenario.live_from, end=end, history=scenario.history
    ).run(scenario.market)
    decisions = [
        (d["time"], d["symbol"], d["action"], d["reason"]) for d in api.all("decisions", end=iso(end + 1000))
    ]
    expected = result.decisions.select("time", "symbol", "action", "reason").rows()
    assert sorted(decisions) == [(iso(round(time.timestamp() * 1000)), *rest) for time, *rest in expected]
    columns = ("symbol", "side", "quantity", "price", "fee")
    fills = [tuple(fill[name] for name in columns) for fill in api.all("fills", end=iso(end))]
    assert fills == result.exact_fills.select(columns).rows()
    return len(decisions), len(fills)
