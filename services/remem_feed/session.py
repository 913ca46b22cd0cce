"""What the feed settles with the exchange by REST: the time, the market, and its history."""

from collections.abc import Callable, Sequence
from contextlib import suppress

import structlog

from remem.contracts.common import Progress
from remem.contracts.feed import MarketInfo
from remem.runtime.database import Database
from remem.settings import Settings
from remem.times import DAY, iso
from remem_feed.binance.futures import FuturesRest
from remem_feed.binance.payloads import ExchangeInfo, SimulatorInfo
from remem_feed.binance.rest import SETTLE_MS, BinanceRest
from remem_feed.clock import MarketClock
from remem_feed.daily.fetching import DailyFetcher
from remem_feed.daily.store import DailyStore
from remem_feed.funding.fetching import FundingFetcher
from remem_feed.history import CandleHistory
from remem_feed.listing import settle_market, stored_market
from remem_feed.network import REST_FAILURES
from remem_feed.store import CandleStore
from remem_feed.universe import choose_universe

log = structlog.get_logger()


class ExchangeSession:
    """Lasts for one start of the feed, through any number of connections."""

    def __init__(self, database: Database, settings: Settings, rest: BinanceRest) -> None:
        self._database, self._settings, self.rest = database, settings, rest
        self.clock, self.daily = MarketClock(), DailyFetcher(database, rest)
        self.funding = FundingFetcher(database, rest) if isinstance(rest, FuturesRest) else None
        self._history, self._lockstep = CandleHistory(database, settings), settings.exchange.lockstep
        wanted = settings.market
        self._symbols = None if wanted.universe else wanted.without_watched(wanted.symbols)
        self.simulation: SimulatorInfo | None = None

    async def ask_market(self) -> MarketInfo:
        """The market as it is now, not yet stored. This also sets the clock."""
        before = stored_market(self._database)
        info = await self._exchange_info(before)
        self.simulation = simulation = info.simulation
        if simulation and await self._resume_simulator(simulation, before):
            info = await self._exchange_info(before)
        self.clock.speed = simulation.free_speed if simulation else 1
        await self.clock.sync(self.rest.server_time)
        if self._symbols is None:
            self._symbols = await choose_universe(self.rest, self._settings.market, self._settled_time())
            info = await self._exchange_info(before)
        reference = self.daily.on_offer(
            simulation.reference if simulation else self._settings.market.reference
        )
        now = self._settled_time()
        market = settle_market(self._database, self._settings, info, now, self._symbols, reference)
        self._mend_watermark()
        return market

    async def fetch_history(
        self, market: MarketInfo, symbols: Sequence[str], show: Callable[[Progress], None]
    ) -> MarketInfo:
        """Returns the market as its history shows it. Live, only a first start waits for days and funding."""
        first_start = stored_market(self._database) is None
        now = self._database.get("watermark", market.live_from) if self._lockstep else self._settled_time()
        await self._history.fetch(self.rest, market, symbols, None if self._lockstep else now, show)
        if self._lockstep or first_start:
            with suppress(*(() if self._lockstep else REST_FAILURES)):
                await self.daily.fetch(market, now, show if first_start else lambda _: None)
                if self.funding and first_start:
                    await self.funding.fetch(market, symbols, now, show)
        if self.funding:
            self.funding.start_over()
        if first_start:
            # Nobody has seen the market yet, so every reader will get these days from `fetch_daily`.
            DailyStore(self._database).release(market.live_from)
            return market.model_copy(update={"reference": self.daily.on_offer(market.reference)})
        return market

    def _settled_time(self) -> int:
        return self.clock.now() if self._lockstep else self.clock.now() - SETTLE_MS

    async def _exchange_info(self, before: MarketInfo | None) -> ExchangeInfo:
        known = {
            *(self._symbols or ()),
            *self._settings.market.watch,
            *(before.instruments if before else ()),
        }
        return await self.rest.exchange_info(sorted(known))

    async def _resume_simulator(self, simulation: SimulatorInfo, before: MarketInfo | None) -> bool:
        """Tell it how far this home has got. Returns whether its rules may have changed with its clock."""
        time = self._database.get("watermark", 0)
        if time and before and not simulation.lockstep:
            # A watermark far past the last bar may be a false one, which must not become the truth.
            spans = filter(None, map(CandleStore(self._database).span, before.instruments))
            last_close = max((last + before.interval for _, last in spans), default=time)
            time = last_close if time - last_close > max(DAY // 2, 2 * before.interval) else time
        if time or simulation.lockstep:
            await self.rest.resume_simulator(time)
        return simulation.lockstep

    def _mend_watermark(self) -> None:
        """Market time ahead of the exchange's would make every bar late until the exchange caught up."""
        watermark = self._database.get("watermark", 0)
        if not self._lockstep and self.clock.is_future(watermark):
            log.warning("Market time was ahead of the exchange's, and is set back", was=iso(watermark))
            self._database.put("watermark", self.clock.now())
