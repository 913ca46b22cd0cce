"""Keeps the panel and its rounds up to date, behind the trading, and has each new round announced."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from typing import NoReturn

import numpy as np
import structlog

from remem.market.panel import FEWEST_COINS, REMEMBERED
from remem.settings.feed import MarketSettings
from remem.times import DAY, MINUTE, NEVER
from remem_feed.binance.rest import SETTLE_MS
from remem_feed.network import REST_FAILURES, until_rest_answers
from remem_feed.panel.choice import MonthlyMembers, choose_panel
from remem_feed.panel.stored import StoredPanel
from remem_feed.publisher import BarPublisher
from remem_feed.session import ExchangeSession

log = structlog.get_logger()

_CHOSEN_AHEAD = 10 * MINUTE
"""Of each round, so that a newcomer's history is there in time."""
_LATE_BAR_PAUSES_S = (1, 2, 4)
_POLL_S = 0.2
_RETRIED_AFTER = MINUTE


class PanelKeeper:
    """A new one is made for each connection to the stream."""

    def __init__(
        self, panel: StoredPanel, session: ExchangeSession, publisher: BarPublisher, wanted: MarketSettings
    ) -> None:
        self._panel, self._scale, self._publisher, self._wanted = panel, panel.scale, publisher, wanted
        self._session, self._rest, self._clock = session, session.rest, session.clock
        self._members: MonthlyMembers | None = None
        if wanted.universe and session.simulation and session.simulation.source == "replay":
            self._members = MonthlyMembers(session.simulation.panel, wanted.watch, wanted.universe)
        self._turn = asyncio.Lock()
        self._reached = 0
        self.trading_has_begun = asyncio.Event()

    async def beside_live_market(self) -> NoReturn:
        """No failure ends it, and no bar waits for it."""
        while True:
            with self._panel.upkeep.attempt():
                await self._hold_a_round()
            if self._panel.upkeep.faults:
                await self._sleep_until(self._clock.now() + _RETRIED_AFTER)
                continue
            await self._sleep_until(self._reached + self._scale.round - _CHOSEN_AHEAD)
            with self._panel.upkeep.attempt(), suppress(*REST_FAILURES):  # the coins that it has will do
                await self._choose()
                await self._advance(self._reached)
            await self._sleep_until(self._reached + self._scale.round + SETTLE_MS)

    async def _hold_a_round(self) -> None:
        if not self._reached and len(self._panel.choice.symbols) < FEWEST_COINS:
            await self._until_it_works(self._choose)
        elif not self._reached:
            with suppress(*REST_FAILURES):
                await self._choose()
        await self._until_it_works(self._catch_up)
        if new_round := self._new_round(self._publisher.announced_round, self._reached):
            await self._publisher.publish(self._clock.now(), self._clock.now(), {}, new_round=new_round)

    async def beside_replay(self) -> None:
        """Load the history. What fails is left to `round_for_batch`.

        The first decision comes first, unless the trial has a head start to work out meanwhile.
        """
        with suppress(*REST_FAILURES):
            async with self._turn:
                await self._choose()
            if self._panel.head_start_at is None:
                await self.trading_has_begun.wait()
            async with self._turn:
                await self._advance(self._scale.round_at(self._publisher.watermark))

    async def round_for_batch(self, time: int) -> int:
        """In lockstep: store the rounds that have begun since the last batch, and return the latest or 0."""
        if (begun := self._scale.round_at(time)) <= (before := self._publisher.watermark):
            return 0
        async with self._turn:
            await self._choose()
            await self._advance(begun)
        return self._new_round(before, begun)

    def _new_round(self, after: int, until: int) -> int:
        """Rounds of history are not announced."""
        latest = self._panel.rounds.latest(until)
        return latest if latest > after and latest >= (self._panel.first_round or NEVER) else 0

    async def _choose(self) -> None:
        market, before = self._publisher.market, self._panel.choice
        now = self._publisher.watermark if self._is_lockstep else self._clock.now() - SETTLE_MS
        simulation = self._session.simulation
        choice = await choose_panel(self._rest, market, simulation, self._wanted.panel, before, now)
        self._panel.adopt(choice, market, now, simulation.trial_head_start if simulation else 0)
        if choice.symbols != before.symbols and len(choice.symbols) >= FEWEST_COINS:
            log.info("Chose the panel", symbols=choice.symbols)

    async def _catch_up(self) -> None:
        """Loading may take until another round has begun."""
        while (begun := self._scale.round_at(self._clock.now() - SETTLE_MS)) > self._reached:
            await self._advance(begun)

    async def _advance(self, until: int) -> None:
        """Fetch the bars that are lacking, and store the rounds up to the one that began at `until`."""
        if len(symbols := self._panel.choice.symbols) >= FEWEST_COINS:
            await self._store_rounds(symbols, until)
        self._reached = until

    async def _store_rounds(self, symbols: Sequence[str], until: int) -> None:
        bars, rounds, scale = self._panel.bars, self._panel.rounds, self._scale
        done = rounds.done_until(self._publisher.market.live_from)
        needed = sorted({*symbols, *rounds.coins_at(done)})
        since = min(done, until - REMEMBERED) - scale.warm_up - 2 * scale.bar
        await bars.fetch(self._rest, needed, since, until)
        if done < until and not self._is_lockstep:
            await self._wait_for_late_bars(symbols, until)
            until = min(until, self._last_with_bars(symbols))
        if self._members:
            await self._members.choose(self._rest, np.arange(done, until + 1, scale.round))
        await rounds.extend(symbols, self._members.allowed if self._members else None, done, until)
        if done // DAY < until // DAY:
            await bars.trim(needed, since)

    async def _wait_for_late_bars(self, symbols: Sequence[str], close: int) -> None:
        """A coin that has been silent for a whole round is not waited for."""
        bars, silent_since = self._panel.bars, close - self._scale.round
        for pause_s in _LATE_BAR_PAUSES_S:
            if late := [symbol for symbol in symbols if silent_since <= bars.last_close(symbol) < close]:
                await asyncio.sleep(pause_s / self._clock.speed)
                await bars.fetch(self._rest, late, silent_since, close)

    def _last_with_bars(self, symbols: Sequence[str]) -> int:
        """A round that too few coins have reached is left for later, since it is the exchange that lags."""
        reached = sorted(map(self._panel.bars.last_close, symbols))[-FEWEST_COINS]
        return self._scale.round_at(max(reached, self._publisher.market.live_from))

    async def _until_it_works(self, work: Callable[[], Awaitable[None]]) -> None:
        async for attempt in until_rest_answers():
            with attempt:
                try:
                    await work()
                except REST_FAILURES as error:
                    self._panel.failure = f"The forecast trial's rounds wait for REST. {error}"
                    raise
        self._panel.failure = ""

    async def _sleep_until(self, time: int) -> None:
        """In short naps, since the clock may be set meanwhile."""
        while (left := time - self._clock.now()) > 0:
            await asyncio.sleep(min(left / 1000 / self._clock.speed, _POLL_S))

    @property
    def _is_lockstep(self) -> bool:
        return bool(self._session.simulation and self._session.simulation.lockstep)
