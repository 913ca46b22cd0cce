"""What live debates ask of the other services."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

import numpy as np

from remem.contracts.executor import Holdings
from remem.contracts.feed import BarBatch, MarketInfo, fetch_candles, fetch_daily
from remem.contracts.memory import Briefing, BriefingRequest
from remem.contracts.peers import Peers
from remem.contracts.reasoning import SHARED
from remem.contracts.trial import PanelRound
from remem.errors import Unavailable
from remem.market.candles import Candles, Floats
from remem.market.panel import PanelScale, Rounds
from remem.market.slow import SlowFrame
from remem.market.slow_frames import SlowFrames
from remem.runtime.service import retry_until_available
from remem.settings import Settings
from remem.turns.scenes import BeginningRound

T = TypeVar("T")

_PATIENCE_S, _ROUND_PATIENCE_S, _ROUND_POLL_S = 5.0, 45.0, 0.2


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
    portfolio: str = SHARED
    speaker: str = ""

    async def brief(self, boundary: int, requests: list[BriefingRequest]) -> list[Briefing]:
        return await self._ask(lambda: self.peers.memory.brief(boundary, requests))

    async def candles(self, symbol: str, start: int, end: int) -> Candles:
        interval = self.settings.timescale.interval
        return await self._ask(lambda: fetch_candles(self.peers.feed, symbol, interval, start, end))

    async def slow_frames(self, time: int) -> Mapping[str, SlowFrame]:
        return self.days.frames

    async def holdings(self, time: int) -> Holdings | None:
        ask = partial(self.peers.executor.holdings, self.portfolio, time, self.speaker)
        return await self._ask(lambda: retry_until_available(ask))

    async def round(self, time: int) -> BeginningRound | None:
        """Live, the feed stores a round some seconds after the bars that it begins with."""
        if PanelScale(self.settings.timescale.interval).round_at(time) != time:
            return None
        try:
            panel = await self._ask(self.peers.feed.panel)
            if panel.last_round is None or panel.first_round is None or time < panel.first_round:
                return None
            found = await self._ask(lambda: self._stored_round(time), _ROUND_PATIENCE_S)
        except Unavailable:
            return None
        return BeginningRound(Rounds.of_messages([found]), await self._recalled(found)) if found else None

    async def _stored_round(self, time: int) -> PanelRound | None:
        while not (found := await self.peers.feed.rounds(time, time + 1, 1)):
            if self.settings.exchange.lockstep:
                return None
            await asyncio.sleep(_ROUND_POLL_S)
        return found[0]

    async def _recalled(self, round: PanelRound) -> Floats:
        with suppress(Unavailable):
            if found := await self._ask(lambda: self.peers.memory.recall_relative(round.time, round.states)):
                return np.array([[each.features[0] for each in found]])
        return np.full((1, len(round.symbols)), np.nan)

    async def _ask(self, call: Callable[[], Awaitable[T]], patience_s: float = _PATIENCE_S) -> T:
        if self.settings.exchange.lockstep:
            return await retry_until_available(call)
        try:
            async with asyncio.timeout(patience_s):
                return await call()
        except TimeoutError:
            raise Unavailable("It is slow.") from None
