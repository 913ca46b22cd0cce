"""Finds the exchange's most traded pairs: to trade when `market.universe` is set, and to fill the panel."""

import asyncio
from collections.abc import Collection

import structlog

from remem.errors import UserError
from remem.market.universe import LOOKBACK, is_derived, most_traded
from remem.settings.feed import MarketSettings
from remem.times import DAY
from remem_feed.binance.rest import SETTLE_MS, BinanceRest

log = structlog.get_logger()

_SHORTLISTED_A_PLACE = 3
_SHORTEST_SHORTLIST = 50
_SPARE = 5 * DAY


async def symbols_to_trade(rest: BinanceRest, settings: MarketSettings) -> list[str]:
    """Those that a start would trade now. Only a universe needs the exchange."""
    if not settings.universe:
        return settings.without_watched(settings.symbols)
    return await choose_universe(rest, settings, await rest.server_time() - SETTLE_MS)


async def choose_universe(rest: BinanceRest, settings: MarketSettings, now: int) -> list[str]:
    if not (chosen := await most_traded_pairs(rest, settings.quote, settings.universe, now, settings.watch)):
        raise UserError(
            f"The exchange has no {settings.quote} pair with {LOOKBACK // DAY} days of bars. "
            "Check market.quote, or set market.universe = 0 and list market.symbols."
        )
    log.info("Chose the most traded pairs", symbols=chosen)
    return sorted(chosen)


async def most_traded_pairs(
    rest: BinanceRest, quote: str, size: int, now: int, without: Collection[str] = ()
) -> list[str]:
    """Up to `size` that are trading, the most traded first. None is pegged, or a copy of another."""
    daily = {}
    for symbol in await _shortlist(rest, quote, size, without):
        await rest.give_way()
        daily[symbol] = await rest.days(symbol, now - LOOKBACK - _SPARE, now)
    return await asyncio.to_thread(most_traded, daily, size, now)


async def _shortlist(rest: BinanceRest, quote: str, size: int, without: Collection[str]) -> list[str]:
    """The coins most traded in the last 24 hours, so that daily bars are not fetched for every pair."""
    turnovers = await rest.turnovers()
    named = [name for name in turnovers if name.endswith(quote) and not is_derived(name, turnovers)]
    ranked = sorted((name for name in named if name not in without), key=lambda name: -turnovers[name])
    length = max(_SHORTLISTED_A_PLACE * size, _SHORTEST_SHORTLIST)
    shortlist: list[str] = []
    for first in range(0, len(ranked), length):
        info = await rest.exchange_info(batch := ranked[first : first + length])
        coins = info.instruments.keys() - info.shares - info.misfits.keys()
        listed = (info.instruments[name] for name in batch if name in coins)
        shortlist += [rules.symbol for rules in listed if rules.status == "TRADING" and rules.quote == quote]
        if len(shortlist) >= length:
            break
    return shortlist[:length]
