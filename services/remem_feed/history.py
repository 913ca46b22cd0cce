"""The candles that no batch carries: fetching them, and forgetting them when they are old."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import suppress

import structlog

from remem.contracts.common import Progress
from remem.contracts.feed import MarketInfo
from remem.errors import UserError
from remem.runtime.database import Database
from remem.settings import Settings
from remem.times import DAY
from remem_feed.binance.rest import BinanceRest, UnknownSymbol
from remem_feed.download import Download, Tally
from remem_feed.listing import history_start, stored_market
from remem_feed.news.store import NewsStore
from remem_feed.store import CandleStore

log = structlog.get_logger()


class CandleHistory:
    def __init__(self, database: Database, settings: Settings) -> None:
        self._database, self._settings, self._candles = database, settings, CandleStore(database)

    async def fetch(
        self,
        rest: BinanceRest,
        market: MarketInfo,
        symbols: Sequence[str],
        now: int | None,
        show: Callable[[Progress], None],
    ) -> None:
        """Fetch missing history: at the first start, for a new symbol, and after a long stop.

        `now` is None where the market waits for the bot.
        """

        def report(tally: Tally) -> None:
            done = symbols.index(tally.symbol) * tally.wanted + tally.done
            show(Progress(label="Fetching history", done=done, total=len(symbols) * tally.wanted))

        archive = self._settings.exchange.archive_root
        self._database.put("fetched_from", self._database.get("fetched_from", market.history_start))
        for symbol in symbols:
            start, end = self._lacking(market, symbol, now)
            rules = market.known[symbol]
            if start >= (end := min(end, rules.last_close(market.interval))):
                continue
            download = Download(rest, archive, self._candles, market.interval, start, end, report)
            with suppress(*([UnknownSymbol] if rules.is_settled else [])):
                tally = await download.fetch(symbol)
                log.info(
                    "Fetched history", symbol=symbol, bars=tally.done, of=tally.wanted, notes=tally.notes
                )
        if not any(map(self._candles.span, market.symbols)):
            raise UserError("The exchange has no past candles of these symbols. Check market.symbols.")

    def _lacking(self, market: MarketInfo, symbol: str, now: int | None) -> tuple[int, int]:
        """The period to fetch. A gap shorter than a day is left for the live feed to publish late."""
        watermark = self._database.get("watermark", market.live_from)
        before, span = stored_market(self._database), self._candles.span(symbol)
        if before is None or symbol not in before.known or span is None:
            start, end = max(history_start(self._settings, watermark), market.history_start), watermark
        else:
            start = end = span[1] + market.interval
        now = watermark if now is None else now
        return start, now - market.interval if now - end > max(DAY, 10 * market.interval) else end

    def start_of(self, market: MarketInfo) -> int:
        """Imported candles may reach further back than those that were fetched."""
        return min(
            market.history_start, *(span[0] for span in map(self._candles.span, market.symbols) if span)
        )

    async def tidy(self, market: MarketInfo, now: int) -> None:
        """Pack the rows of past days, and forget what is past keeping. Imports are kept."""
        length = self._settings.market.keep_days * DAY * self._settings.timescale.stretch
        kept_from = min(now - int(length), history_start(self._settings, now))
        NewsStore(self._database).forget(kept_from)
        for symbol in market.known:
            self._candles.compact(symbol, now, (self._database.get("fetched_from"), kept_from))
            await asyncio.sleep(0)
