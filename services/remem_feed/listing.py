"""Settles what a home trades: the venue, the symbols and their rules, and where history ends."""

import difflib
from collections.abc import Iterable

from remem.contracts.feed import Instrument, MarketInfo
from remem.errors import UserError
from remem.market.instruments import require_one_quote
from remem.runtime.database import Database
from remem.settings import Settings
from remem.settings.feed import FUTURES
from remem.times import DAY, interval_name
from remem_feed.binance.payloads import ExchangeInfo, SimulatorInfo
from remem_feed.store import CandleStore

SIMULATOR = "a simulator"


def stored_market(database: Database) -> MarketInfo | None:
    stored = database.get("market")
    return stored and MarketInfo.model_validate(stored)


def venue_of(settings: Settings, info: ExchangeInfo) -> str:
    if not info.simulation:
        return settings.exchange.identity
    return f"{SIMULATOR} of {FUTURES}" if settings.exchange.is_futures else SIMULATOR


def settle_market(
    database: Database,
    settings: Settings,
    info: ExchangeInfo,
    now: int,
    symbols: list[str],
    reference: list[str],
) -> MarketInfo:
    """The market as of `now`, not yet stored. Raises `UserError` if it does not fit the home."""
    store, before, simulation = CandleStore(database), stored_market(database), info.simulation
    interval = settings.timescale.interval
    _check_mode(settings, simulation)
    instruments = choose_instruments(symbols, info, before.instruments if before else {}, now)
    watched = watched_instruments(settings.market.watch, info, before.known if before else {}, now)
    reference = [symbol for symbol in reference if symbol not in symbols]
    speed = simulation.free_speed if simulation else 1.0
    store.claim_venue(venue_of(settings, info))
    if simulation:
        _claim_simulation(database, simulation)
    if before:
        market = revised(
            before, instruments=instruments, symbols=symbols, reference=reference, watched=watched
        )
        return market.model_copy(update={"speed": speed})
    live_from = simulation.live_from if simulation else now // interval * interval
    return MarketInfo(
        source=simulation.source if simulation else "exchange",
        interval=interval,
        instruments=instruments,
        symbols=symbols,
        reference=reference,
        watched=watched,
        history_start=max(history_start(settings, live_from), simulation.start if simulation else 0),
        live_from=live_from,
        watermark=live_from,
        speed=speed,
    )


def revised(market: MarketInfo, **changes: object) -> MarketInfo:
    """With a new revision if anything differs, so that readers ask for it again."""
    changed = market.model_copy(update=changes)
    return market if changed == market else changed.model_copy(update={"revision": market.revision + 1})


def history_start(settings: Settings, end: int) -> int:
    """Slower bars need a longer history for as many episodes."""
    length = settings.market.history_days * DAY * settings.timescale.stretch
    return max(0, int(end - length) // DAY * DAY)


def choose_instruments(
    symbols: list[str], info: ExchangeInfo, before: dict[str, Instrument], now: int = 0
) -> dict[str, Instrument]:
    instruments = {name: _rules_of(name, info, before, now, "market.symbols") for name in [*before, *symbols]}
    require_one_quote(instruments.values(), "Keep market.symbols to one quote asset, or use another --home.")
    return instruments


def watched_instruments(
    symbols: list[str], info: ExchangeInfo, before: dict[str, Instrument], now: int = 0
) -> dict[str, Instrument]:
    return {symbol: _rules_of(symbol, info, before, now, "market.watch") for symbol in symbols}


def refuse_misfits(symbols: Iterable[str], info: ExchangeInfo, setting: str) -> None:
    for symbol in symbols:
        if symbol in info.misfits:
            raise UserError(f"{symbol} (in {setting}) {info.misfits[symbol]}")


def _rules_of(
    symbol: str, info: ExchangeInfo, before: dict[str, Instrument], now: int, setting: str
) -> Instrument:
    """A symbol that has left the exchange keeps its last rules, since a position in it may remain."""
    refuse_misfits({symbol} - before.keys(), info, setting)
    if symbol in info.instruments:
        return info.instruments[symbol]
    if last := before.get(symbol):
        is_settled = last.is_settled or 0 < last.delists_at <= now
        return last.model_copy(update={"status": "DELISTED", "is_settled": is_settled})
    near = difflib.get_close_matches(symbol, info.instruments, n=1)
    hint = f"Did you mean {near[0]}?" if near else "Write it as BTCUSDT is."
    raise UserError(f"The exchange has no symbol {symbol} (in {setting}). {hint}")


def _check_mode(settings: Settings, simulation: SimulatorInfo | None) -> None:
    lockstep = bool(simulation and simulation.lockstep)
    if settings.exchange.lockstep != lockstep:
        raise UserError(
            f"This market {'waits' if lockstep else 'does not wait'} for the bot before each bar. "
            f"Set exchange.lockstep = {str(lockstep).lower()} for every service."
        )
    if not simulation and settings.timescale.interval > DAY:
        raise UserError('Live bars may be a day long at most. Set market.interval = "1d" or shorter.')
    if simulation and simulation.interval != settings.timescale.interval:
        name = interval_name(simulation.interval)
        raise UserError(f'The simulator serves {name} bars. Set market.interval = "{name}".')


def _claim_simulation(database: Database, simulation: SimulatorInfo) -> None:
    held = database.get("digests", {})
    offered = dict(simulation.digests)
    for kind, digests in (("daily", simulation.daily_digests), ("funding", simulation.funding_digests)):
        offered |= {f"{name} {kind}": digest for name, digest in digests.items()}
    if any(held.get(series, digest) != digest for series, digest in offered.items()):
        files = "--data, --funding" if simulation.funding_digests else "--data"
        raise UserError(
            f"This home has traded another simulated market. Go back to its {files}, --history and --seed, "
            "or use another folder with --home."
        )
    database.put("digests", held | offered)
