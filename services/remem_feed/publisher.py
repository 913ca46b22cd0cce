"""Stores closed candles and publishes them with their states, in one transaction."""

from collections.abc import Callable, Mapping

import numpy as np
import structlog

from remem.contracts.feed import Bar, BarBatch, MarketInfo, Quote
from remem.market.candles import Candles, Row
from remem.market.state import StateTracker
from remem.market.timescale import Timescale
from remem.runtime.database import Database
from remem.runtime.outbox import Outbox
from remem.times import iso, wall_ms
from remem_feed import metrics
from remem_feed.news.store import NewsStore
from remem_feed.store import CandleStore

log = structlog.get_logger()


class BarPublisher:
    def __init__(self, database: Database, outbox: Outbox, news: NewsStore, market: MarketInfo) -> None:
        self._database, self._outbox, self._news = database, outbox, news
        self._store, self._scale = CandleStore(database), Timescale(market.interval)
        self.market = market
        self.watermark: int = database.get("watermark", market.watermark)
        self._trackers: dict[str, StateTracker] = {}

    def next_open(self, symbol: str) -> int:
        """When the first candle that may still be published opens."""
        last = self._tracker(symbol).last_open_time
        return max(self.market.live_from, 0 if last is None else last + self._scale.interval)

    def reload(self) -> None:
        """Call after history may have been added to the store."""
        self._trackers.clear()

    async def publish(
        self,
        time: int,
        now: int,
        rows: Mapping[str, Row],
        quote: Callable[[str], Quote | None] = lambda _: None,
        debate_seq: int | None = None,
    ) -> None:
        """`rows` closed at `time`; repeated and impossible ones are dropped. Lockstep gives `debate_seq`."""
        watermark = max(self.watermark, now, time)
        fresh = [
            (symbol, row)
            for symbol, row in sorted(rows.items())
            if row[0] >= self.next_open(symbol) and metrics.admit(symbol, row)
        ]
        bars = [self._bar(symbol, row, quote(symbol)) for symbol, row in fresh]
        with self._database.transaction():
            self._store.append(fresh)
            self._database.put("watermark", watermark)
            batch = BarBatch(
                time=time,
                watermark=watermark,
                sent_at=wall_ms(),
                bars=bars,
                news=self._news.release(watermark),
                lockstep=debate_seq is not None,
                debate_seq=debate_seq or 0,
                market_revision=self.market.revision,
            )
            self._outbox.append(batch)
        self.watermark = watermark
        metrics.BARS.inc(len(bars))
        log.debug("Published", bars=len(bars), trace_id=batch.trace_id)
        await self._outbox.flush()

    def _bar(self, symbol: str, row: Row, quote: Quote | None) -> Bar:
        if row[0] - self.next_open(symbol) >= self._scale.longest_gap:
            metrics.HOLES.inc()
            log.warning("No candles", symbol=symbol, start=iso(self.next_open(symbol)), end=iso(row[0]))
        state = self._tracker(symbol).extend(Candles.from_rows(symbol, self._scale.interval, [row]))[0]
        open_time, open_, high, low, close, volume = row
        return Bar(
            symbol=symbol,
            open_time=open_time,
            open=open_,
            high=high,
            low=low,
            close=close,
            volume=volume,
            state=state.tolist() if not np.isnan(state[0]) else None,
            quote=quote,
        )

    def _tracker(self, symbol: str) -> StateTracker:
        if symbol not in self._trackers:
            self._trackers[symbol] = StateTracker(self._scale)
            if span := self._store.span(symbol):
                self._trackers[symbol].extend(self._store.read(symbol, span[1] - self._scale.warm_up))
        return self._trackers[symbol]
