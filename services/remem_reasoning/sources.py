"""What live debates ask of the other services."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from typing import TypeVar

from remem.contracts.executor import Holdings
from remem.contracts.feed import BarBatch, MarketInfo, fetch_candles, fetch_daily
from remem.contracts.memory import Briefing, BriefingRequest
from remem.contracts.peers import Peers
from remem.errors import Unavailable
from remem.market.candles import Candles
from remem.market.slow import SlowFrame
from remem.market.slow_frames import SlowFrames
from remem.runtime.service import retry_until_available
from remem.settings import Settings

T = TypeVar("T")

_PATIENCE_S = 5.0


class TradedDays:
    """The daily bars of the traded symbols."""

    def __init__(self) -> None:
        self._frames, self._traded = SlowFrames(), set[str]()

    @property
    def frames(self) -> dict[str, SlowFrame]:
        return {symbol: frame for symbol, frame in self._frames.items() if symbol in self._traded}

    async def load(self, peers: Peers, market: MarketInfo) -> None:
        daily = await retry_until_available(lambda: fetch_daily(peers.feed, market, market.watermark))
        self._frames, self._traded = await asyncio.to_thread(SlowFrames.of, daily), set(market.symbols)

    async def take(self, batch: BarBatch) -> None:
        self._traded.update(bar.symbol for bar in batch.bars)
        if batch.daily:
            extended = SlowFrames(self._frames)  # a copy, since a model's debate may read it meanwhile
            await asyncio.to_thread(extended.extend, batch.daily)
            self._frames = extended


@dataclass(frozen=True)
class LiveSources:
    """A live debate goes on without a peer that is slow. A replay waits for it, and so equals a backtest."""

    peers: Peers
    settings: Settings
    days: TradedDays
    portfolio: str

    async def brief(self, boundary: int, requests: list[BriefingRequest]) -> list[Briefing]:
        return await self._ask(lambda: self.peers.memory.brief(boundary, requests))

    async def candles(self, symbol: str, start: int, end: int) -> Candles:
        interval = self.settings.timescale.interval
        return await self._ask(lambda: fetch_candles(self.peers.feed, symbol, interval, start, end))

    async def slow_frames(self, time: int) -> Mapping[str, SlowFrame]:
        return self.days.frames

    async def holdings(self, time: int) -> Holdings:
        async def once_traded() -> Holdings:
            if (holdings := await self.peers.executor.holdings(self.portfolio)).time < time:
                raise Unavailable("The executor has not traded that bar yet.")
            return holdings

        return await self._ask(lambda: retry_until_available(once_traded))

    async def _ask(self, call: Callable[[], Awaitable[T]]) -> T:
        if self.settings.exchange.lockstep:
            return await retry_until_available(call)
        try:
            async with asyncio.timeout(_PATIENCE_S):
                return await call()
        except TimeoutError:
            raise Unavailable("It is slow.") from None
