"""Chooses the panel's coins."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from remem.contracts.feed import MarketInfo
from remem.market.candles import Bools, Candles, Ints
from remem.market.panel import FEWEST_COINS, may_be_in_panel
from remem.market.universe import most_traded
from remem.symbols import split_symbol
from remem_feed.binance.payloads import SimulatorInfo
from remem_feed.binance.rest import BinanceRest, UnknownSymbol
from remem_feed.universe import most_traded_pairs


class PanelChoice(NamedTuple):
    own: list[str]
    """The traded and watched coins, or those of a replay's files."""
    added: list[str]
    """The first of these is the last to give up its place."""
    planted: list[str]

    @property
    def symbols(self) -> list[str]:
        return sorted({*self.own, *self.added})


async def choose_panel(
    rest: BinanceRest,
    market: MarketInfo,
    simulation: SimulatorInfo | None,
    size: int,
    before: PanelChoice,
    now: int,
) -> PanelChoice:
    """A coin that was added keeps its place for as long as it trades and there is room."""
    quote = split_symbol(min(market.symbols))[1]
    if simulation and simulation.source == "replay":
        return PanelChoice(_eligible(simulation.panel, quote), [], [])
    named = _eligible([*market.symbols, *market.watched], quote)
    own = [symbol for symbol in named if market.known[symbol].status == "TRADING"]
    room, planted = size - len(own), simulation.planted if simulation else []
    if room <= 0 or size < FEWEST_COINS or (simulation and len(simulation.panel) < FEWEST_COINS):
        return PanelChoice(own, [], [])
    added = [symbol for symbol in _eligible(before.added, quote) if symbol not in named]
    trading = {*planted, *await _trading(rest, [name for name in added if name not in before.planted])}
    added = [symbol for symbol in added if symbol in trading]
    if len(added) < room:
        ranked = [*await most_traded_pairs(rest, quote, size, now), *_eligible(planted, quote)]
        added += [symbol for symbol in ranked if symbol not in (*named, *added)]
    return PanelChoice(own, added[:room], [symbol for symbol in added[:room] if symbol in planted])


def _eligible(symbols: Sequence[str], quote: str) -> list[str]:
    return [symbol for symbol in dict.fromkeys(symbols) if may_be_in_panel(symbol, quote, symbols)]


async def _trading(rest: BinanceRest, symbols: Sequence[str]) -> list[str]:
    listed = (await rest.exchange_info(symbols)).instruments if symbols else {}
    return [symbol for symbol, rules in listed.items() if rules.status == "TRADING"]


class MonthlyMembers:
    """With `market.universe`, a replay's panel is each month's most traded files, as a backtest's is."""

    def __init__(self, files: Sequence[str], watched: Sequence[str], size: int) -> None:
        self._traded = [symbol for symbol in files if symbol not in watched]
        self._watched, self._size = watched, size
        self._chosen: dict[int, list[str]] = {}

    async def choose(self, rest: BinanceRest, times: Ints) -> None:
        """For the months of those times, which must have begun."""
        if not (months := sorted({*_month_starts(times).tolist()} - self._chosen.keys())):
            return
        daily: dict[str, Candles] = {}
        for symbol in self._traded:
            with suppress(UnknownSymbol):
                daily[symbol] = await rest.days(symbol, 0, months[-1])
        for month in months:
            self._chosen[month] = await asyncio.to_thread(most_traded, daily, self._size, month)

    def allowed(self, symbol: str, times: Ints) -> Bools:
        months = [month for month, chosen in self._chosen.items() if symbol in chosen]
        return np.isin(_month_starts(times), months) | (symbol in self._watched)


def _month_starts(times: Ints) -> Ints:
    return times.astype("datetime64[ms]").astype("datetime64[M]").astype("datetime64[ms]").astype(np.int64)
