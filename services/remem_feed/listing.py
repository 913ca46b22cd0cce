"""Settles what a home trades: the venue, the symbols and their rules, and where history ends."""

import difflib

from remem.contracts.feed import Instrument, MarketInfo
from remem.errors import UserError
from remem.market.instruments import require_one_quote
from remem.runtime.database import Database
from remem.settings import Settings
from remem.times import DAY, interval_name
from remem_feed.binance.payloads import ExchangeInfo, SimulatorInfo
from remem_feed.store import CandleStore

SIMULATOR = "a simulator"


def stored_market(database: Database) -> MarketInfo | None:
    stored = database.get("market")
    return stored and MarketInfo.model_validate(stored)


def venue_of(settings: Settings, info: ExchangeInfo) -> str:
    return SIMULATOR if info.simulation else settings.exchange.identity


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
    instruments = choose_instruments(symbols, info, before.instruments if before else {})
    watched = watched_instruments(settings.market.watch, info, before.known if before else {})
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
    symbols: list[str], info: ExchangeInfo, before: dict[str, Instrument]
) -> dict[str, Instrument]:
    instruments = {name: _rules_of(name, info, before, "market.symbols") for name in [*before, *symbols]}
    require_one_quote(instruments.values(), "Keep market.symbols to one quote asset, or use another --home.")
    return instruments


def watched_instruments(
    symbols: list[str], info: ExchangeInfo, before: dict[str, Instrument]
) -> dict[str, Instrument]:
    return {symbol: _rules_of(symbol, info, before, "market.watch") for symbol in symbols}


def _rules_of(symbol: str, info: ExchangeInfo, before: dict[str, Instrument], setting: str) -> Instrument:
    """A symbol that has left the exchange keeps its last rules, since a position in it may remain."""
    if symbol in info.instruments:
        return info.instruments[symbol]
    if symbol in before:
        return before[symbol].model_copy(update={"status": "DELISTED"})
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
    offered = simulation.digests | {
        f"{name} daily": digest for name, digest in simulation.daily_digests.items()
    }
    if any(held.get(series, digest) != digest for series, digest in offered.items()):
        raise UserError(
            "This home has traded another simulated market. Go back to its --data, --history and --seed, "
            "or use another folder with --home."
        )
    database.put("digests", held | offered)
