"""The demo: the real bot, pointed at a simulator in the same process."""

import hashlib
from pathlib import Path

from remem.home import Home
from remem.runtime.web import listen, local_url, serve
from remem.settings import load_settings
from remem.settings.feed import FUTURES
from remem.times import DAY, interval_name
from remem_cli.bot.running import run_bot
from remem_simulator import Scenario, Simulator
from remem_simulator.scenario import SYNTHETIC_LIVE_FROM

_OF_THE_SIMULATOR = [f"exchange.{key}" for key in ("rest_url", "stream_url", "archive_url", "lockstep")]
_TRIAL_HEAD_START = 28 * DAY
"""On the made-up coins a verdict takes about half of this."""


def run_demo(
    scenario: Scenario,
    speed: float | None,
    seed: int,
    folder: Path | None,
    port: int | None,
    config: Path | None,
    own_history: bool,
    venue: str = "binance",
) -> None:
    if scenario.planted:
        scenario = scenario._replace(trial_head_start=_TRIAL_HEAD_START)
    simulator = Simulator(scenario, speed, lockstep=True)
    home = Home.at(folder, _home_name(scenario, simulator, seed, own_history))
    with listen("127.0.0.1", 0) as listener:
        url = local_url(listener)
        history = scenario.live_from - min(int(candles.open_time[0]) for candles in scenario.market)
        fixed = {
            "exchange.venue": venue,
            "exchange.rest_url": url,
            "exchange.stream_url": url.replace("http", "ws", 1),
            "exchange.archive_url": "",  # on loopback, REST takes a third of the time of a zip for each day
            "exchange.lockstep": True,
            "market.symbols": scenario.symbols,
            "market.interval": interval_name(scenario.interval),
            "gateway.port": port,
        }
        defaults: dict[str, object] = {"training.seed": seed, "market.history_days": min(history / DAY, 7300)}
        if venue == FUTURES and scenario.source == "synthetic":  # it has the years of daily bars to rank by
            defaults["portfolios.neutral.strategy"] = "neutral"
        settings = load_settings(config, fixed, defaults=defaults, home=home.root)
        # Settings with leverage are valid only together with their venue, so a backup needs that.
        passing = _OF_THE_SIMULATOR if venue == FUTURES else ["exchange"]
        # Every demo without --home shares one, so the portfolios that an earlier one tried may rest.
        run_bot(settings, home, config, lambda: serve(simulator, listener), passing, may_stop=not folder)


def _home_name(scenario: Scenario, simulator: Simulator, seed: int, own_history: bool) -> str:
    """Each market has a home of its own, so that trying another one needs no flag."""
    if scenario.source == "synthetic" and not seed and scenario.live_from == SYNTHETIC_LIVE_FROM:
        return "demo-futures" if simulator.funding_digests else "demo"
    others = [simulator.daily_digests if own_history else None, simulator.funding_digests or None]
    identity = (simulator.digests, seed, *(each for each in others if each is not None))
    return f"demo-{hashlib.sha256(repr(identity).encode()).hexdigest()[:8]}"
