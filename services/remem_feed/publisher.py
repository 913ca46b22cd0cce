"""Stores closed candles and publishes them with their states, in one transaction."""

from collections.abc import Callable, Iterable, Mapping, Sequence

import numpy as np
import structlog

from remem.contracts.feed import Bar, BarBatch, MarketInfo, Quote
from remem.market.candles import Candles, Row
from remem.market.state import StateTracker
from remem.market.timescale import Timescale
from remem.runtime.database import Database
from remem.runtime.outbox import Outbox
from remem.settings.trading import RiskSettings
from remem.times import DAY, iso, wall_ms
from remem_feed import metrics
from remem_feed.daily.store import DailyStore
from remem_feed.funding.store import FundingStore
from remem_feed.news.store import NewsStore
from remem_feed.store import CandleStore

log = structlog.get_logger()


class BarPublisher:
    def __init__(
        self, database: Database, outbox: Outbox, news: NewsStore, market: MarketInfo, risk: RiskSettings
    ) -> None:
        self._database, self._outbox, self._news, self._risk = database, outbox, news, risk
        self._store, self._scale = CandleStore(database), Timescale(market.interval)
        self._daily, self._funding = DailyStore(database), FundingStore(database)
        self._trackers: dict[str, StateTracker] = {}
        self._last_timely: dict[str, int] = {}
        self.impossible: set[str] = set()
        """The symbols whose last bar was refused."""
        self.only_watched: set[str] = set()
        """The watched symbols, but for those that a portfolio has yet to sell."""
        self.adopt(market)

    def adopt(self, market: MarketInfo) -> None:
        """Batches carry its revision from now on."""
        if (stored := market.model_dump(mode="json")) != self._database.get("market"):
            self._database.put("market", stored)
        self.market = market
        self.watermark: int = self._database.get("watermark", market.watermark)

    @property
    def announced_round(self) -> int:
        """When the last round began that a batch has told of."""
        return int(self._database.get("announced_round", 0))

    def trading(self, symbols: Sequence[str]) -> list[str]:
        known = self.market.known
        return [symbol for symbol in symbols if known[symbol].status == "TRADING"]

    def settled(self, symbols: Sequence[str]) -> dict[str, int]:
        """The delisted contracts among them, each with its last close. That is 0 if it is not known."""
        known = self.market.known
        rules = (known[symbol] for symbol in symbols if known[symbol].is_settled)
        return {each.symbol: each.delists_at and each.last_close(self.market.interval) for each in rules}

    def last_timely(self, symbol: str) -> int:
        """When the last bar closed that came in time to be traded on. At a start, the last stored one."""
        return self._last_timely.setdefault(symbol, self.next_open(symbol))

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
        quote: Callable[[str], Quote | None] | None = None,
        debate_seq: int | None = None,
        earlier: Sequence[tuple[str, Row]] = (),
        new_round: int = 0,
    ) -> None:
        """`rows` closed at `time`; repeated and impossible ones are dropped.

        Lockstep gives `debate_seq`, and as `earlier` the watched rows that closed since the last batch.
        """
        watermark = max(self.watermark, now, time)
        fresh = [each for each in (*earlier, *sorted(rows.items())) if self._admit(*each)]
        late = self._risk.is_late(time, watermark)
        self._last_timely |= {symbol: self.last_timely(symbol) if late else time for symbol, _ in fresh}
        bars = [self._bar(symbol, row, quote(symbol) if quote else None) for symbol, row in fresh]
        with self._database.transaction():
            self._store.append(fresh)
            if debate_seq is None and time % DAY == 0:
                self._close_day(time - DAY, (symbol for symbol, _ in fresh))
            self._database.put("watermark", watermark)
            if new_round:
                self._database.put("announced_round", new_round)
            days, watched = self._daily.release(time), self.market.watched
            not_learnt = watched.keys() - self.market.reference
            batch = BarBatch(
                time=time,
                watermark=watermark,
                sent_at=wall_ms(),
                speed=self.market.speed,
                bars=[bar for bar in bars if bar.symbol not in self.only_watched],
                daily={symbol: each for symbol, each in days.items() if symbol not in not_learnt},
                watched=[bar for bar in bars if bar.symbol in watched],
                watched_daily={symbol: each for symbol, each in days.items() if symbol in watched},
                news=self._news.release(watermark),
                round=new_round,
                lockstep=debate_seq is not None,
                debate_seq=debate_seq or 0,
                market_revision=self.market.revision,
                funding_revision=self._funding.revision,
            )
            self._outbox.append(batch)
        self.watermark = watermark
        metrics.BARS.inc(len(bars))
        log.debug("Published", bars=len(bars), trace_id=batch.trace_id)
        await self._outbox.flush()

    def _admit(self, symbol: str, row: Row) -> bool:
        if row[0] < self.next_open(symbol):
            return False
        if metrics.admit(symbol, row):
            self.impossible.discard(symbol)
            return True
        self.impossible.add(symbol)
        return False

    def _close_day(self, day: int, symbols: Iterable[str]) -> None:
        """A day whose bars are all here need not wait for REST, so midnight's decision already sees it."""
        for symbol in symbols:
            if self._daily.next_open(symbol) == day:
                bars = self._store.read(symbol, day, day + DAY)
                if len(bars) * bars.interval == DAY:
                    self._daily.add(bars.resampled(DAY))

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
