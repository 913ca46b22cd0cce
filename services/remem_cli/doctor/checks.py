"""Checks what the bot needs, and says how to mend what is wrong. It spends nothing unasked."""

import asyncio
import os
import shutil
from contextlib import closing
from pathlib import Path

from remem.errors import Unavailable, UserError
from remem.home import Home
from remem.memory.index.base import IndexLost
from remem.policy import Policy
from remem.runtime.http import host_of
from remem.runtime.service import together
from remem.settings import Settings
from remem.times import DAY, wall_ms
from remem_cli.doctor.findings import Diagnosis, Finding, finding_of
from remem_cli.doctor.models import examine_models
from remem_cli.home.damage import advice, home_faults
from remem_cli.options.common import open_settings
from remem_feed.binance.futures import FuturesRest, rest_of
from remem_feed.binance.stream import StreamRoute, open_stream
from remem_feed.listing import choose_instruments, watched_instruments
from remem_feed.universe import symbols_to_trade
from remem_gateway.notifications.channels import Undelivered, open_channels
from remem_gateway.notifications.notices import Notice

_LEAST_FREE_BYTES = 10**9
_LARGEST_DRIFT_S = 2
_LONGEST_SILENCE_S = 8
"""A mark price comes every three seconds."""


async def examine(home: Home, config: Path | None, *, debate: bool, notify: bool) -> list[Finding]:
    try:
        settings = open_settings(config, home)
    except UserError as error:
        return [Finding("Settings", "FAULT", str(error))]
    checks = {
        "Home": _home,
        "Stores": _stores,
        "Exchange": _exchange,
        "Clock": _clock,
    }
    checks |= {"Redis": _redis} if settings.redis.url else {}
    checks |= {"Qdrant": _qdrant} if settings.qdrant.url else {}
    checks["Notifications"] = _send_a_notification if notify else _notifications
    found = [await finding_of(subject, check(settings, home)) for subject, check in checks.items()]
    found += await examine_models(settings, debate=debate)
    return [Finding("Settings", "ok", "They are valid. `remem config` shows them."), *found]


async def _home(settings: Settings, home: Home) -> Diagnosis:
    folder = next(path for path in (home.root, *home.root.parents) if path.exists())
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        return "FAULT", f"Cannot write in {folder}. Choose another folder with --home."
    free = shutil.disk_usage(folder).free
    if free < _LEAST_FREE_BYTES:
        return (
            "FAULT",
            f"Only {free / 1e6:,.0f} MB are free in {folder}. Free some: a full disk halts trading.",
        )
    return "ok", f"{home.root} can be written, with {free / 1e9:,.0f} GB free."


async def _stores(settings: Settings, home: Home) -> Diagnosis:
    if faults := home_faults(home):
        return "FAULT", " ".join([*map(str, faults), advice(faults)])
    if not home.checkpoint.exists():
        return "ok", "Nothing is damaged. There is no checkpoint yet; the first start trains one."
    policy = Policy.load(home.checkpoint, settings.timescale, settings.prior)
    return "ok", f"They are sound, and checkpoint {policy.name} fits. `remem verify` audits the ledger."


async def _exchange(settings: Settings, home: Home) -> Diagnosis:
    exchange = settings.exchange
    try:
        async with rest_of(exchange) as rest:
            symbols = await symbols_to_trade(rest, settings.market)
            info = await rest.exchange_info([*symbols, *settings.market.watch])
            instruments = choose_instruments(symbols, info, {})
            watched_instruments(settings.market.watch, info, {})
            trading = [symbol for symbol in symbols if instruments[symbol].status == "TRADING"]
            if isinstance(rest, FuturesRest) and trading:
                now = await rest.server_time()
                await anext(rest.settlements(trading[0], now - DAY, now), None)
        routes: list[StreamRoute] = ["/market", "/public"] if exchange.is_futures else [""]
        must_send = exchange.is_futures and bool(trading) and not exchange.lockstep
        await together(*(_try_stream(settings, trading or symbols, route, must_send) for route in routes))
    except Unavailable as error:
        return "FAULT", f"{error} Check the network and the exchange settings. `remem demo` needs neither."
    if idle := [symbol for symbol in symbols if instruments[symbol].status != "TRADING"]:
        return "note", f"{', '.join(idle)} cannot be traded now. Wait, or change market.symbols."
    parts = ", its funding and both routes of its stream" if exchange.is_futures else " and its stream"
    return "ok", f"{host_of(exchange.rest_url)}{parts} answer, and every symbol is trading."


async def _try_stream(settings: Settings, symbols: list[str], route: StreamRoute, must_send: bool) -> None:
    """A route that lacks a stream accepts its name all the same, so only a message shows that it works."""
    exchange = settings.exchange
    async with open_stream(exchange.stream_url, symbols[:5], settings.timescale.interval, route) as stream:
        if must_send:
            await stream.take_next(wall_ms, min(_LONGEST_SILENCE_S, exchange.silence_s))


async def _clock(settings: Settings, home: Home) -> Diagnosis:
    try:
        async with rest_of(settings.exchange) as rest:
            if (await rest.exchange_info(settings.market.symbols[:1])).simulation:
                return "ok", "The simulator keeps a clock of its own."
            before = wall_ms()
            drift_s = ((before - 2 * await rest.server_time()) + wall_ms()) / 2000
    except (Unavailable, UserError):
        return "note", "Not checked, since the exchange does not answer."
    if abs(drift_s) > _LARGEST_DRIFT_S:
        way = "ahead of" if drift_s > 0 else "behind"
        return (
            "note",
            f"It is {abs(drift_s):,.0f} s {way} the exchange's. Turn on time synchronisation (NTP).",
        )
    return "ok", "It agrees with the exchange's."


async def _notifications(settings: Settings, home: Home) -> Diagnosis:
    if names := [channel.name for channel in open_channels(settings.notify)]:
        return "ok", f"They go to {', '.join(names)}. `remem doctor --notify` sends one."
    return "note", "None are set up, so a fault shows only in the status. See notify.urls in `remem config`."


async def _send_a_notification(settings: Settings, home: Home) -> Diagnosis:
    notice = Notice("outage", wall_ms(), "ReMem Trader: this is a test from `remem doctor`.")
    if not (channels := open_channels(settings.notify)):
        return "FAULT", "There is nowhere to send one. Set notify.urls."
    failures = []
    for channel in channels:
        try:
            await channel.send(notice, notice.text)
        except Undelivered as failure:
            failures.append(f"{channel.name} did not take it ({failure}).")
    if failures:
        return "FAULT", f"{' '.join(failures)} Check the address in [notify], and the network."
    return "ok", f"One was sent to {', '.join(channel.name for channel in channels)}."


async def _redis(settings: Settings, home: Home) -> Diagnosis:
    from redis import RedisError

    from remem.runtime.redis_bus import client_of, trouble_of

    url = settings.redis.url.get_secret_value() if settings.redis.url else ""
    try:
        async with client_of(url) as client:
            await client.ping()
    except RedisError as error:
        if isinstance(error.__context__, OSError):
            return "FAULT", f"It does not answer. Start it, or correct redis.url. {trouble_of(error, url)}."
        return "FAULT", f"It refuses. Check redis.url and the server's settings. {trouble_of(error, url)}."
    return "ok", "It answers."


async def _qdrant(settings: Settings, home: Home) -> Diagnosis:
    """It uses the memory service's client, so that both reach the same address."""
    from remem_memory.index.server import ServerIndex

    try:
        with closing(ServerIndex.at(settings.qdrant)) as index:
            await asyncio.to_thread(index.ping)
    except Unavailable as error:
        return "FAULT", str(error)
    except IndexLost:
        return (
            "FAULT",
            "It does not answer. Start it, or correct qdrant.url. Without a port, that means 6333.",
        )
    return "ok", "It answers."
