"""The feed service: fetches history, then stores and publishes each closed candle."""

import asyncio
import time
from contextlib import suppress
from typing import NoReturn

import structlog
from tenacity import AsyncRetrying, retry_if_exception_type

from remem.contracts.common import Progress
from remem.contracts.feed import BAR_BATCHES, CANDLE_PAGE, MarketInfo
from remem.contracts.trial import PanelInfo, PanelRound
from remem.errors import Unavailable, UserError
from remem.market.candles import Row
from remem.market.funding import Settlement
from remem.runtime.lockstep import Barrier
from remem.runtime.outbox import Outbox
from remem.runtime.service import Context, Service, together
from remem.settings.feed import MarketSettings
from remem.times import DAY
from remem_feed import metrics
from remem_feed.binance.futures import rest_of
from remem_feed.binance.rest import RegionBlock, UnknownSymbol
from remem_feed.binance.stream import Stream, StreamRoute, open_stream, pause_before_reconnecting
from remem_feed.closes import closes_by
from remem_feed.daily.store import DailyStore
from remem_feed.funding.store import FundingStore
from remem_feed.history import CandleHistory
from remem_feed.listing import stored_market
from remem_feed.live import LiveMarket, keep_time
from remem_feed.network import until_rest_answers
from remem_feed.news.sources import NewsPoller
from remem_feed.news.store import NewsStore
from remem_feed.panel.keeper import PanelKeeper
from remem_feed.panel.stored import StoredPanel
from remem_feed.publisher import BarPublisher
from remem_feed.quotes import QuoteStream
from remem_feed.replay import replay
from remem_feed.session import ExchangeSession
from remem_feed.staleness import halted_symbols, stale_symbols
from remem_feed.store import MIGRATIONS, CandleStore

log = structlog.get_logger()

_OUTAGES = (Unavailable, RegionBlock, UnknownSymbol)
_REFRESH_S = 300.0
_MOST_ROUNDS = 10_000
_TO_THE_DEMO = "Check the network and exchange.rest_url, or try `remem demo`, which needs neither."


class FeedService(Service):
    name = "feed"

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._store = store = self.open_store(MIGRATIONS)
        self._candles, self._news = CandleStore(store), NewsStore(store)
        self._outbox, self._barrier = Outbox(store, BAR_BATCHES, self.bus), Barrier(self.bus)
        self._history = CandleHistory(store, self.settings)
        self._candles.require_interval(self.settings.timescale.interval)
        self._candles.require_kind_of(self.settings.exchange)
        self._quotes = QuoteStream(self.settings, self.count_error)
        self._panel = StoredPanel(store, self.settings.timescale.interval)
        self._publisher: BarPublisher | None = None
        self._poller: NewsPoller | None = None
        self._session: ExchangeSession | None = None
        self._live: LiveMarket | None = None
        self._followed: list[str] = []
        """Empty until this start has opened the market."""
        self._trouble = ""

    async def run(self) -> None:
        self._publisher, self._followed = None, []
        if (market := stored_market(self._store)) and _is_as_wanted(market, self.settings.market):
            self._publisher = self._publisher_of(market)
        async with rest_of(self.settings.exchange, self.count_error) as rest:
            self._session = session = ExchangeSession(self._store, self.settings, rest)
            await together(
                self._stay_connected(session), self._follow_quotes(session), self._poll_news(), self._tidy()
            )

    def _publisher_of(self, market: MarketInfo) -> BarPublisher:
        return BarPublisher(self._store, self._outbox, self._news, market, self.settings.risk)

    async def _stay_connected(self, session: ExchangeSession) -> None:
        reconnecting = AsyncRetrying(
            retry=retry_if_exception_type(_OUTAGES), wait=pause_before_reconnecting, sleep=self._sit_out
        )
        while self.phase != "finished":
            await reconnecting(self._attempt, session)

    async def _attempt(self, session: ExchangeSession) -> None:
        """A connection that has lasted ends without an error, so that the pauses start from nothing."""
        started = time.monotonic()
        try:
            await self._connect(session)
        except _OUTAGES as error:
            if str(error) != session.rest.trouble:  # REST counts its own
                self.count_error()
            self._note_outage(error)
            if time.monotonic() - started < self.settings.exchange.silence_s:
                raise

    def _note_outage(self, error: Exception) -> None:
        """Log it and go on. Only a first `remem run` fails at once, since its user is watching."""
        new = not self._outbox.head
        text = f"{error} {_TO_THE_DEMO}" if new and isinstance(error, Unavailable) else str(error)
        unanswered = self.phase == "starting" or isinstance(error, RegionBlock)
        if new and unanswered and not self.settings.redis.url:
            raise UserError(text) from None
        metrics.RECONNECTS.inc()
        if text != self._trouble:
            log.warning(text, service=self.name)
        self._trouble = text

    def _clear_trouble(self) -> None:
        if self._trouble:
            log.warning("The exchange is back", service=self.name)
        self._trouble = ""

    async def _sit_out(self, seconds: float) -> None:
        until = time.monotonic() + seconds
        while (left := until - time.monotonic()) > 0:
            if self._publisher and self.phase == "trading" and not self.settings.exchange.lockstep:
                await keep_time(self._publisher, self._now(self._publisher))
            await asyncio.sleep(min(left, 1))

    async def _connect(self, session: ExchangeSession) -> None:
        publisher, exchange = await self._open_market_if_needed(session), self.settings.exchange
        route: StreamRoute = "/market" if exchange.is_futures else ""
        books, interval = self._quotes.books if route else None, publisher.market.interval
        async with open_stream(exchange.stream_url, self._followed, interval, route, books) as stream:
            self.phase = "trading"
            with metrics.CONNECTED.track_inprogress():
                await (self._replay if exchange.lockstep else self._follow)(session, stream, publisher)

    async def _follow_quotes(self, session: ExchangeSession) -> None:
        """On spot, and in lockstep, they come with the klines."""
        if self.settings.exchange.is_futures and not self.settings.exchange.lockstep:
            while not self._followed:
                await asyncio.sleep(0.1)
            await self._quotes.follow(lambda: self._followed, session.clock)

    async def _replay(self, session: ExchangeSession, stream: Stream, publisher: BarPublisher) -> None:
        self._clear_trouble()
        speed = session.simulation.speed if session.simulation else None
        bar_s = publisher.market.interval / 1000 / speed if speed else 0
        patience_s = self.settings.exchange.silence_s + bar_s
        panel = PanelKeeper(self._panel, session, publisher, self.settings.market)
        await together(
            panel.beside_replay(),
            replay(stream, publisher, session, panel, self._outbox, self._barrier, patience_s),
        )
        self.phase = "finished"

    async def _follow(self, session: ExchangeSession, stream: Stream, publisher: BarPublisher) -> None:
        self._live = LiveMarket(session.rest, stream, publisher, session.clock, self._followed)
        try:
            await together(
                self._live.follow(self.settings.exchange.silence_s, self._clear_trouble),
                self._refresh(session, publisher),
                session.daily.keep_up(publisher, session.clock),
                PanelKeeper(self._panel, session, publisher, self.settings.market).beside_live_market(),
                self._follow_funding(session, stream, publisher.market),
            )
        finally:
            self._live = None

    async def _follow_funding(self, session: ExchangeSession, stream: Stream, market: MarketInfo) -> None:
        if session.funding:
            await session.funding.keep_up(market, self._followed, stream.funding_times, session.clock)

    async def _open_market_if_needed(self, session: ExchangeSession) -> BarPublisher:
        """A feed that knows the market and the time goes back to the stream even while REST is down."""
        try:
            return await self._open_market(session)
        except (Unavailable, RegionBlock):
            can_do_without = self._followed and not (self.settings.exchange.lockstep or session.clock.slept)
            if self._publisher and can_do_without and self.phase == "trading":
                return self._publisher
            raise

    async def _open_market(self, session: ExchangeSession) -> BarPublisher:
        market = await session.ask_market()
        traded = await self._symbols_to_trade(market)
        watched = [symbol for symbol, rules in market.watched.items() if rules.status != "DELISTED"]
        followed = list(dict.fromkeys([*traded, *watched]))
        market = await session.fetch_history(market, followed, self._show_backfill)
        self.progress, self._followed = None, followed
        if self._publisher is None:
            market = market.model_copy(update={"history_start": self._history.start_of(market)})
            self._publisher = self._publisher_of(market)
        self._publisher.adopt(market)
        self._publisher.reload()
        self._publisher.only_watched = market.watched.keys() - traded
        return self._publisher

    async def _symbols_to_trade(self, market: MarketInfo) -> list[str]:
        """A symbol that the user has removed, or now only watches, is traded until its position is sold."""
        removed = {symbol for symbol in market.instruments if symbol not in market.symbols}
        if removed:
            with suppress(Unavailable):
                portfolios = await self.peers.executor.portfolios()
                removed &= {held.symbol for each in portfolios for held in each.positions if not held.dust}
        wanted = [*market.symbols, *sorted(removed)]
        if not (listed := [symbol for symbol in wanted if market.instruments[symbol].status != "DELISTED"]):
            raise UserError("The exchange no longer lists any of these symbols. Change market.symbols.")
        return listed

    async def _refresh(self, session: ExchangeSession, publisher: BarPublisher) -> NoReturn:
        """The exchange changes its rules and halts symbols, and this machine's clock drifts.

        After a failure of REST it asks at once, which also shows when REST is back.
        """
        while True:
            due = time.monotonic() + _REFRESH_S / session.clock.speed
            await asyncio.sleep(1)
            while time.monotonic() < due and not session.rest.trouble:
                await asyncio.sleep(1)
            publisher.adopt(await until_rest_answers()(session.ask_market))
            wanted = [*publisher.market.symbols, *publisher.market.watched]
            if back := set(publisher.trading(wanted)) - set(self._followed):
                raise Unavailable(f"Connecting anew, since the exchange lists {', '.join(back)} again.")

    async def _poll_news(self) -> NoReturn:
        while self._publisher is None or not self._followed:  # the symbols are not settled yet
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

    def _now(self, publisher: BarPublisher) -> int:
        if self._session and not self.settings.exchange.lockstep:
            return self._session.clock.now()
        return publisher.watermark

    def degraded(self) -> list[str]:
        sentences = [self._trouble] if self._trouble else []
        if self._session and self._live:
            rest, daily = self._session.rest.trouble, self._session.daily.trouble
            sentences += filter(None, [rest and f"{rest} The stream goes on without REST.", daily])
            sentences += filter(None, [self._panel.failure, *self._panel.upkeep.faults, self._quotes.trouble])
            sentences += (
                self._session.funding.degraded(self._session.clock.now()) if self._session.funding else []
            )
        if (publisher := self._publisher) and self.phase == "trading":
            now = self._now(publisher)
            sentences += stale_symbols(publisher, self._followed, now, self._live, not self._trouble)
            wanted = {*publisher.market.symbols, *publisher.market.watched, *self._followed}
            sentences += halted_symbols(publisher, sorted(wanted))
        return sentences + (self._poller.degraded() if self._poller else [])

    def notes(self) -> list[str]:
        return self._panel.notes()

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

    async def funding(self, symbol: str, start: int, end: int) -> list[Settlement]:
        return FundingStore(self._store).read(symbol, start, end)

    async def panel(self) -> PanelInfo:
        return self._panel.info(await self.market() if self._publisher else None)

    async def rounds(self, start: int, end: int, limit: int) -> list[PanelRound]:
        return self._panel.rounds.read(start, end, min(limit, _MOST_ROUNDS))

    async def panel_candles(self, symbol: str, start: int, end: int, limit: int) -> list[Row]:
        return self._panel.bars.read(symbol, start, end, min(limit, CANDLE_PAGE)).rows()

    async def closes(self, symbol: str, times: list[int]) -> list[tuple[int, float]]:
        return closes_by(self._candles, DailyStore(self._store), symbol, times)


def _is_as_wanted(market: MarketInfo, wanted: MarketSettings) -> bool:
    trades_them = bool(wanted.universe) or market.symbols == wanted.without_watched(wanted.symbols)
    return trades_them and list(market.watched) == wanted.watch
