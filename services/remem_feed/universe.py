"""Chooses the symbols to trade when `market.universe` is set."""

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
    shortlist = await _shortlist(rest, settings)
    daily = {symbol: await rest.days(symbol, now - LOOKBACK - _SPARE, now) for symbol in shortlist}
    if not (chosen := most_traded(daily, settings.universe, now)):
        raise UserError(
            f"The exchange has no {settings.quote} pair with {LOOKBACK // DAY} days of bars. "
            "Check market.quote, or set market.universe = 0 and list market.symbols."
        )
    log.info("Chose the most traded pairs", symbols=chosen)
    return sorted(chosen)


async def _shortlist(rest: BinanceRest, settings: MarketSettings) -> list[str]:
    """The coins most traded in the last 24 hours, so that daily bars are not fetched for every pair."""
    turnovers = await rest.turnovers()
    named = [name for name in turnovers if name.endswith(settings.quote) and not is_derived(name, turnovers)]
    ranked = sorted((name for name in named if name not in settings.watch), key=lambda name: -turnovers[name])
    length = max(_SHORTLISTED_A_PLACE * settings.universe, _SHORTEST_SHORTLIST)
    shortlist: list[str] = []
    for first in range(0, len(ranked), length):
        info = await rest.exchange_info(batch := ranked[first : first + length])
        listed = (info.instruments[name] for name in batch if name in info.instruments)
        shortlist += [
            rules.symbol
            for rules in listed
            if rules.status == "TRADING" and rules.quote == settings.quote and rules.symbol not in info.shares
        ]
        if len(shortlist) >= length:
            break
    return shortlist[:length]
