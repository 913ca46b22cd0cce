"""Pulls the panel's rounds from the feed into relative memory, and recalls from it.

The feed keeps its rounds for good, so nothing is stored here. All is done in steps of a few milliseconds,
and none of it takes the bank's turn: a decision's recall never waits for it.
"""

import asyncio
from contextlib import suppress
from functools import partial
from typing import NoReturn

import numpy as np

from remem.contracts.feed import fetch_rounds, round_pages
from remem.contracts.memory import Matches, MemoryDetail, PrecedentSummary, Search
from remem.contracts.peers import Peers
from remem.errors import Unavailable, UserError
from remem.market.candles import Floats
from remem.market.panel import PANEL_FEATURES, REMEMBERED, PanelScale, Rounds
from remem.memory.index.base import Index
from remem.memory.relative.episodes import RelativeColumns, period_of
from remem.memory.relative.memory import LayeredColumns, RelativeMemory
from remem.memory.relative.views import relative_detail
from remem.runtime.side_work import SideWork
from remem.times import iso
from remem_memory.index.keeper import UPKEEP_S, IndexKeeper

_PAUSE_S = 0.01
"""Between two steps. A decision takes many turns of the event loop, and must not meet a step in each."""


class RelativeKeeper:
    def __init__(self, index: Index, peers: Peers, scale: PanelScale, *, lockstep: bool) -> None:
        self.turn = asyncio.Condition()
        """Held during each call to the index."""
        self._peers, self._scale, self._pause_s = peers, scale, 0.0 if lockstep else _PAUSE_S
        self.index = IndexKeeper(index, self.turn, lockstep=lockstep, pause_s=self._pause_s)
        self._window = asyncio.Lock()
        """Held by whoever changes which episodes are held, or relies on that."""
        self.announced = asyncio.Event()
        self.upkeep = SideWork("Remembering the panel's rounds")

    async def keep_in_step(self, memory: RelativeMemory) -> NoReturn:
        """Load the history, take in each new round, and notice an index that was emptied."""
        while True:
            self.announced.clear()
            async with self._window:
                with self.upkeep.attempt(), suppress(Unavailable):
                    if (time := (await self._peers.feed.panel()).last_round) is not None:
                        await self._move_to(memory, time)
                await self.index.tend([memory.collection] if len(memory.collection) else [])
            with suppress(TimeoutError):
                async with asyncio.timeout(UPKEEP_S):
                    await self.announced.wait()

    async def recall(
        self, memory: RelativeMemory, time: int, states: list[list[float | None]]
    ) -> list[PrecedentSummary] | None:
        if any(len(state) != len(PANEL_FEATURES) for state in states):
            raise UserError(
                f"A relative state has {len(PANEL_FEATURES)} numbers: {', '.join(PANEL_FEATURES)}."
            )
        last_round = (await self._peers.feed.panel()).last_round
        if last_round is None or last_round < time:
            raise Unavailable(f"The feed has not yet stored the round of {iso(time)}.")
        async with self._window:
            await self._move_to(memory, time)
            if not memory.has_enough(time):
                return None
            await self.index.fill(memory.collection)
            return [await self._precedents(memory, state, time) for state in np.array(states, dtype=float)]

    async def detail(self, memory: RelativeMemory, memory_id: int, now: int) -> MemoryDetail | None:
        """One that is not held is made again from its round, so an old forecast keeps its precedents."""
        await asyncio.sleep(0)  # hundreds may be looked up at once
        if held := memory.detail(memory_id, now):
            return held
        rounds = Rounds.of_messages(await fetch_rounds(self._peers.feed, *period_of(memory_id)))
        episodes = RelativeColumns.of(rounds)
        row = episodes.row_of(memory_id)
        return None if row is None else relative_detail(episodes, row, memory.layers, now)

    async def search(self, memory: RelativeMemory, search: Search, state: Floats, now: int) -> Matches:
        async with self._window:
            return await asyncio.to_thread(memory.search, search, state, now)

    async def state(self, symbol: str, time: int) -> Floats:
        """As the round began that was under way then."""
        start = self._scale.round_at(time)
        for found in await fetch_rounds(self._peers.feed, start, start + 1):
            if symbol in found.symbols:
                return np.array(found.states[found.symbols.index(symbol)], dtype=float)
        raise UserError(f"{symbol} was in no round of the panel at that time. Try another symbol or time.")

    async def _precedents(self, memory: RelativeMemory, state: Floats, time: int) -> PrecedentSummary:
        def search() -> PrecedentSummary | None:
            """A search would build a lost index again in one piece."""
            return None if memory.collection.stale else memory.precedents(state, time)

        for _ in range(2):
            await asyncio.sleep(self._pause_s)
            if found := await self.index.run(search):
                return found
            await self.index.fill(memory.collection)
        raise Unavailable("The vector index keeps losing the relative episodes.")

    async def _move_to(self, memory: RelativeMemory, time: int) -> None:
        """Hold every episode that is live then, and none older. Later ones stay: a search can skip those."""
        end = time - self._scale.round + 1
        start, held = end - REMEMBERED, memory.period
        if end < held.start or held.stop < start or not held:
            held = range(start, start)
        if start != held.start or end > held.stop:
            read = partial(self._read, memory)
            first, stop = memory.episodes.time.searchsorted([max(start, held.start), held.stop])
            parts = [*await read(start, held.start), memory.episodes[first:stop], *await read(held.stop, end)]
            episodes = await asyncio.to_thread(LayeredColumns.join, parts)
            async with self.turn:
                memory.hold(episodes, range(start, max(end, held.stop)))
        while await self.index.run(memory.enter_some):
            await asyncio.sleep(self._pause_s)

    async def _read(self, memory: RelativeMemory, start: int, end: int) -> list[LayeredColumns]:
        parts = []
        async for page in round_pages(self._peers.feed, start, end):
            await asyncio.sleep(self._pause_s)
            parts.append(LayeredColumns.placed(Rounds.of_messages(page), memory.layers))
        return parts
