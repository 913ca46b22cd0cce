"""Asks memory for the precedents of the latest bars, and of their days."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping

import numpy as np

from remem.contracts.feed import BarBatch
from remem.contracts.memory import PrecedentSummary
from remem.contracts.peers import Peers
from remem.errors import described
from remem.runtime.outage import Outage
from remem.runtime.service import retry_until_available
from remem.settings import Settings
from remem.strategies.recent import RecentMarket, SlowPrecedents

Question = Callable[[], Awaitable[list[PrecedentSummary | None]]]


class PrecedentLookup:
    """Lockstep waits for memory. Live, a decision goes on without it."""

    def __init__(self, peers: Peers, data: RecentMarket, settings: Settings) -> None:
        self._peers, self._data, self._settings = peers, data, settings
        self._outage = Outage("Deciding without memory", "Deciding with memory again")

    async def fast(self, batch: BarBatch, states: Mapping[str, list[float]]) -> dict[str, PrecedentSummary]:
        boundary = self._data.timescale.boundary(batch.time)
        return await self._ask(
            batch, list(states), lambda: self._peers.memory.recall(boundary, [*states.values()])
        )

    async def slow(self, batch: BarBatch) -> dict[str, SlowPrecedents]:
        """Each symbol's slow precedents. Memory is asked about a new day on each bar until it answers."""
        known = self._data.latest.slow_precedents
        if batch.time < self._data.slow_since:
            return known
        days, states = {}, []
        for bar in batch.bars:
            frame = self._data.slow_frame(bar.symbol)
            row = int(frame.rows_at(np.array([batch.time]))[0])
            if row >= 0 and not (bar.symbol in known and known[bar.symbol].day == frame.known_at[row]):
                days[bar.symbol] = int(frame.known_at[row])
                states.append(frame.states[row].tolist())
        found = await self._ask(
            batch, list(days), lambda: self._peers.memory.recall_slow([*days.values()], states)
        )
        return known | {symbol: SlowPrecedents(days[symbol], each) for symbol, each in found.items()}

    async def _ask(
        self, batch: BarBatch, symbols: list[str], question: Question
    ) -> dict[str, PrecedentSummary]:
        if not symbols or self._settings.risk.is_late(batch.time, batch.now()):
            return {}
        if batch.lockstep:
            found = await retry_until_available(question)
        else:
            try:
                async with asyncio.timeout(self._settings.executor.recall_timeout_s):
                    found = await question()
            except Exception as error:  # whatever is wrong with memory, the decision is still due
                self._outage.begin(described(error))
                return {}
            self._outage.end()
        return {symbol: each for symbol, each in zip(symbols, found, strict=True) if each}
