"""The feed service: fetches history, then stores and publishes each closed candle."""

import asyncio
import time
from contextlib import suppress
from typing import NoReturn

import structlog

from remem.contracts.common import Progress
from remem.contracts.feed import BAR_BATCHES, CANDLE_PAGE, MarketInfo
from remem.errors import Unavailable, UserError
from remem.market.candles import Row
from remem.runtime.lockstep import Barrier
from remem.runtime.outbox import Outbox
from remem.runtime.service import Context, Service, together
from remem.times import DAY, MINUTE, iso
from remem_feed import metrics
from remem_feed.binance.payloads import Simulation
from remem_feed.binance.rest import SETTLE_MS, BinanceRest, RegionBlock, UnknownSymbol
from remem_feed.binance.stream import open_stream
from remem_feed.clock import MarketClock
from remem_feed.daily.store import DailyStore
from remem_feed.history import History
from remem_feed.listing import settle_market, stored_market
from remem_feed.live import LiveMarket, keep_time
from remem_feed.news.sources import NewsPoller
from remem_feed.news.store import NewsStore
from remem_feed.publisher import BarPublisher
from remem_feed.replay import replay
from remem_feed.store import MIGRATIONS, CandleStore

log = structlog.get_logger()

_FIRST_PAUSE_S, _LONGEST_PAUSE_S, _BLOCKED_PAUSE_S = 0.25, 30.0, 300.0
_REFRESH_S = 300.0
_TO_THE_DEMO = "Check the network and exchange.rest_url, or try `remem demo`, which needs neither."


class FeedService(Service):
    name = "feed"

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._store = store = self.open_store(MIGRATIONS)
        self._candles, self._news = CandleStore(store), NewsStore(store)
        self._outbox, self._barrier = Outbox(store, BAR_BATCHES, self.bus), Barrier(self.bus)
        self._clock, self._history = MarketClock(), History(store, self.settings)
        self._candles.require_interval(self.settings.timescale.interval)
        self._publisher: BarPublisher | None = None
        self._poller: NewsPoller | None = None
        self._followed: list[str] = []
        self._trouble = ""

    async def run(self) -> None:
        self._publisher = None
        market = stored_market(self._store)
        if market and market.symbols == self.settings.market.symbols:
            self._publisher = BarPublisher(self._store, self._outbox, self._news, market)
        async with BinanceRest(self.settings.exchange.rest_url) as rest:
            await together(self._stay_connected(rest), self._poll_news(), self._tidy())

    async def _stay_connected(self, rest: BinanceRest) -> None:
        pause_s = _FIRST_PAUSE_S
        while self.phase != "finished":
            started = time.monotonic()
            try:
                await self._connect(rest)
            except (Unavailable, RegionBlock, UnknownSymbol) as error:
                self._note_outage(error)
                steady = time.monotonic() - started > self.settings.exchange.silence_s
                pause_s = _FIRST_PAUSE_S if steady else min(2 * pause_s, _LONGEST_PAUSE_S)
                await self._sit_out(_BLOCKED_PAUSE_S if isinstance(error, RegionBlock) else pause_s)

    def _note_outage(self, error: Exception) -> None:
        """A user who has just started one process is watching. Everyone else is best served by waiting."""
        new = not self._outbox.head
        text = f"{error} {_TO_THE_DEMO}" if new and isinstance(error, Unavailable) else str(error)
        unanswered = self.phase == "starting" or isinstance(error, RegionBlock)
        if new and unanswered and not self.settings.redis.url:
            raise UserError(text) from None
        metrics.RECONNECTS.inc()
        if text != self._trouble:
            log.warning(text, service=self.name)
        self._trouble = text

    def _all_is_well(self) -> None:
        self._trouble = ""

    async def _sit_out(self, seconds: float) -> None:
        until = time.monotonic() + seconds
        while (left := until - time.monotonic()) > 0:
            if self._publisher and self.phase == "trading" and not self.settings.exchange.lockstep:
                await keep_time(self._publisher, self._clock.now())
            await asyncio.sleep(min(left, 1))

    async def _connect(self, rest: BinanceRest) -> None:
        publisher, simulation = await self._open_market(rest)
        exchange, interval = self.settings.exchange, publisher.market.interval
        async with open_stream(exchange.stream_url, self._followed, interval) as stream:
            self.phase = "trading"
            if exchange.lockstep:
                self._all_is_well()
                bar_s = interval / 1000 / simulation.speed if simulation and simulation.speed else 0
                await replay(stream, publisher, self._outbox, self._barrier, exchange.silence_s + bar_s)
                self.phase = "finished"
            else:
                live = LiveMarket(rest, publisher, self._clock, self._followed, exchange.silence_s)
                await together(live.follow(stream, self._all_is_well), self._refresh(rest, publisher))

    async def _open_market(self, rest: BinanceRest) -> tuple[BarPublisher, Simulation | None]:
        market, simulation = await self._ask_market(rest)
        self._followed = await self._symbols_to_follow(market)
        self._clock.speed = simulation.speed or 1 if simulation else 1
        now = None if self.settings.exchange.lockstep else self._clock.now() - SETTLE_MS
        await self._history.fetch(rest, market, self._followed, now, self._show_backfill)
        self.progress = None
        if self._publisher is None:
            market = market.model_copy(update={"history_start": self._history.start_of(market)})
        self._store.put("market", market.model_dump(mode="json"))
        self._publisher = self._publisher or BarPublisher(self._store, self._outbox, self._news, market)
        self._publisher.market = market
        self._publisher.reload()
        return self._publisher, simulation

    async def _ask_market(self, rest: BinanceRest) -> tuple[MarketInfo, Simulation | None]:
        before = stored_market(self._store)
        known = {*self.settings.market.symbols, *(before.instruments if before else ())}
        info = await rest.exchange_info(sorted(known))
        if info.simulation and (watermark := self._store.get("watermark")):
            await rest.resume_simulator(watermark)
        self._clock.set(await rest.server_time())
        now = self._clock.now() - SETTLE_MS
        return settle_market(self._store, self.settings, info, now), info.simulation

    async def _symbols_to_follow(self, market: MarketInfo) -> list[str]:
        """A symbol that the user has removed is followed until its position is sold."""
        removed = {symbol for symbol in market.instruments if symbol not in market.symbols}
        if removed:
            with suppress(Unavailable):
                positions = (await self.peers.executor.portfolio()).positions
                removed &= {position.symbol for position in positions if not position.dust}
        wanted = [*market.symbols, *sorted(removed)]
        if not (listed := [symbol for symbol in wanted if market.instruments[symbol].status != "DELISTED"]):
            raise UserError("The exchange no longer lists any of these symbols. Change market.symbols.")
        return listed

    async def _refresh(self, rest: BinanceRest, publisher: BarPublisher) -> NoReturn:
        """The exchange changes its rules and halts symbols, and this machine's clock drifts."""
        while True:
            await asyncio.sleep(max(_REFRESH_S / self._clock.speed, 1))
            with suppress(Unavailable):
                publisher.market, _ = await self._ask_market(rest)
                self._store.put("market", publisher.market.model_dump(mode="json"))

    async def _poll_news(self) -> NoReturn:
        while self._publisher is None:
            await asyncio.sleep(0.1)
        market = self._publisher.market
        self._poller = NewsPoller(self.settings.news, market.symbols, self._news, market.source != "exchange")
        await self._poller.run()

    async def _tidy(self) -> NoReturn:
        day = 0
        while True:
            await asyncio.sleep(1)
            if self._publisher and (now := self._publisher.watermark) // DAY != day:
                day = now // DAY
                await self._history.tidy(self._publisher.market, now)

    def _show_backfill(self, progress: Progress) -> None:
        self.phase, self.progress = "backfilling", progress

    def degraded(self) -> list[str]:
        sentences = [self._trouble] if self._trouble else []
        if self._publisher and self.phase == "trading":
            interval, market = self._publisher.market.interval, self._publisher.market
            newest = max(map(self._publisher.next_open, market.symbols))
            age = 0 if self.settings.exchange.lockstep else max(0, self._clock.now() - newest)
            metrics.BAR_AGE.set(age / 1000)
            metrics.INTERVAL.set(interval / 1000)
            if age > interval + MINUTE * max(1, self._clock.speed / 60):
                sentences.append(f"The feed is stale: the newest bar closed at {iso(newest)}.")
            sentences += [
                f"The exchange lists {symbol} as {status}, so it is not traded."
                for symbol in market.symbols
                if (status := market.instruments[symbol].status) != "TRADING"
            ]
        return sentences + (self._poller.degraded() if self._poller else [])

    async def outbox(self, after: int, limit: int) -> list[tuple[int, str]]:
        return self._outbox.page(after, limit)

    async def market(self) -> MarketInfo:
        if self._publisher is None:
            raise Unavailable("The feed is still fetching history.")
        return self._publisher.market.model_copy(update={"watermark": self._publisher.watermark})

    async def candles(self, symbol: str, start: int, end: int, limit: int) -> list[Row]:
        if not self._candles.interval:
            return []
        return self._candles.read(symbol, start, end, min(limit, CANDLE_PAGE)).rows()

    async def daily(self, symbol: str, start: int, end: int) -> list[Row]:
        return DailyStore(self._store).read(symbol, start, end)
