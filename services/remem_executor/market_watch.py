"""Keeps what strategies know of the market up to date, from the feed and from memory."""

import asyncio
from collections.abc import Mapping
from dataclasses import replace
from functools import partial

import numpy as np

from remem.contracts.feed import Bar, BarBatch, MarketInfo, fetch_candles, fetch_daily, fetch_newer_funding
from remem.contracts.memory import PrecedentSummary
from remem.contracts.peers import Peers
from remem.contracts.reasoning import Advice
from remem.market.candles import Candles
from remem.market.listing import is_delisted, trading_days
from remem.market.timescale import Timescale
from remem.portfolio.steps import Listing
from remem.runtime.service import retry_until_available
from remem.settings import Settings
from remem.strategies.recent import Latest, RecentMarket
from remem.times import DAY
from remem_executor.recall import PrecedentLookup

_BARS_FOR_BUILT_INS = 2_000


class MarketWatch:
    def __init__(self, market: MarketInfo, peers: Peers, settings: Settings, *, whole_history: bool) -> None:
        """A user's strategy may look as far back as the feed keeps bars."""
        self.market, self._peers = market, peers
        scale = Timescale(market.interval)
        days = max(settings.market.keep_days, settings.market.history_days) * scale.stretch
        self.data = RecentMarket(
            scale, int(days * DAY) // scale.interval if whole_history else _BARS_FOR_BUILT_INS
        )
        self._recall = PrecedentLookup(peers, self.data, settings)
        self.precedents: dict[str, PrecedentSummary] = {}
        """By symbol: what memory recalled for the latest bar."""
        self._has_funding, self._funding_revision = settings.exchange.is_futures, -1
        self._last_closes: dict[str, int] = {}
        self._last_watched: dict[str, Bar] = {}
        self._days = np.empty(0, dtype=np.int64)

    async def load(self, market: MarketInfo, decided_at: Mapping[str, int]) -> None:
        """Read history as far as each symbol was decided. Call it again when the market's symbols change."""
        self.market, scale = market, self.data.timescale
        until = max([market.live_from, *decided_at.values()])
        if new := [symbol for symbol in market.instruments if symbol not in self._last_closes]:
            for days in (
                await retry_until_available(lambda: fetch_daily(self._peers.feed, market, until))
            ).values():
                self.data.add_daily(days)
            for symbol in new:
                await self._fetch(symbol, until - self.data.bars_kept * scale.interval, until)
                self._last_closes[symbol] = max(self.data.last_close(symbol), decided_at.get(symbol, 0))
            series = (each for symbol in new for each in (self.data.candles(symbol), self.data.daily(symbol)))
            self._days = np.union1d(
                self._days, trading_days(np.concatenate([each.known_at for each in series]))
            )
        for symbol in market.watched.keys() - self.data.watched:
            await self._load_watched(symbol, until)
        self.data.watched, self._funding_revision = frozenset(market.watched), -1
        self.data.latest = Latest(until, self._listing(until))

    async def _load_watched(self, symbol: str, until: int) -> None:
        days = await retry_until_available(lambda: self._peers.feed.daily(symbol, 0, until - DAY + 1))
        self.data.add_daily(Candles.from_rows(symbol, DAY, days))
        await self._fetch(symbol, until - self.data.bars_kept * self.market.interval, until)

    async def take(
        self, batch: BarBatch, advice: Mapping[str, list[Advice]], sentiment: float | None
    ) -> None:
        for symbol, rows in (batch.daily | batch.watched_daily).items():
            self.data.add_daily(Candles.from_rows(symbol, DAY, rows))
        if self._has_funding and batch.funding_revision != self._funding_revision:
            await self._read_funding()
            self._funding_revision = batch.funding_revision
        for bar in batch.watched:
            await self._add(bar)
            self._last_watched[bar.symbol] = bar
        if batch.bars:
            await self._take_traded(batch, advice, sentiment)
        if states := self._watched_states():
            self.data.latest = replace(self.data.latest, states=self.data.latest.states | states)

    async def _read_funding(self) -> None:
        for symbol in self.market.known:
            newer = partial(fetch_newer_funding, self._peers.feed, self.data.funding(symbol))
            self.data.fundings[symbol] = await retry_until_available(newer)

    def _watched_states(self) -> dict[str, list[float]]:
        """A watched bar may come before the traded ones of its time, with them, or after."""
        opened_at, bars = self.data.latest.time - self.market.interval, self._last_watched.values()
        return {bar.symbol: bar.state for bar in bars if bar.state and bar.open_time == opened_at}

    async def _take_traded(
        self, batch: BarBatch, advice: Mapping[str, list[Advice]], sentiment: float | None
    ) -> None:
        for bar in batch.bars:
            await self._add(bar)
            self._last_closes[bar.symbol] = max(batch.time, self._last_closes.get(bar.symbol, 0))
        self._days = np.union1d(self._days, trading_days(np.array([batch.time])))
        states = {bar.symbol: bar.state for bar in batch.bars if bar.state}
        self.precedents, slow = await asyncio.gather(
            self._recall.fast(batch, states), self._recall.slow(batch)
        )
        recall = {symbol: found.features for symbol, found in self.precedents.items()}
        if batch.time == self.data.latest.time:  # a straggler joins the bars of its own time
            states, recall = self.data.latest.states | states, self.data.latest.recall | recall
        known_advice = {symbol: list(each) for symbol, each in advice.items()}
        self.data.latest = Latest(
            batch.time, self._listing(batch.time), states, recall, known_advice, sentiment, slow
        )

    async def _add(self, bar: Bar) -> None:
        """Add a bar, and first any earlier ones that no batch carried."""
        interval, last_close = self.market.interval, self.data.last_close(bar.symbol)
        if last_close < bar.open_time:
            oldest = bar.open_time - self.data.bars_kept * interval
            await self._fetch(bar.symbol, max(last_close, oldest), bar.open_time)
        row = (bar.open_time, bar.open, bar.high, bar.low, bar.close, bar.volume)
        self.data.add(Candles.from_rows(bar.symbol, interval, [row]))

    async def _fetch(self, symbol: str, start: int, end: int) -> None:
        feed, interval = self._peers.feed, self.market.interval
        self.data.add(await retry_until_available(lambda: fetch_candles(feed, symbol, interval, start, end)))

    def _listing(self, time: int) -> Listing:
        """On the real exchange a silence may be an outage of ours, so it closes no position."""
        seen = {symbol: close for symbol, close in self._last_closes.items() if close}
        rules = self.market.instruments
        delisted = frozenset(s for s, close in seen.items() if rules[s].is_settled and close < time)
        if self.market.source != "exchange":
            names, closes = [*seen], np.array([[*seen.values()]], dtype=np.int64)
            (ended,) = is_delisted(
                closes, np.array([time]), self._days, lambda at: self.data.candles(names[at])
            )
            delisted |= frozenset(symbol for symbol, gone in zip(seen, ended.tolist(), strict=True) if gone)
        symbols = frozenset(self.market.symbols).intersection(seen) - delisted
        listing, before = Listing(self.market.instruments, symbols, delisted), self.data.latest.listing
        return before if listing == before else listing
