"""The rounds on disk. Each is worked out once, later gains its returns, and is kept for good."""

import asyncio
from collections.abc import Callable, Sequence

import numpy as np

from remem.contracts.trial import PanelRound
from remem.market.candles import Bools, Ints
from remem.market.panel import OF_THE_END, REMEMBERED, PanelScale, Rounds, rounds_of
from remem.runtime.database import Database
from remem.times import NEVER
from remem_feed.panel.bars import PanelBars

Allowed = Callable[[str, Ints], Bools]
"""At which of those times a coin may be in the panel."""

_ROUNDS_A_COMMIT, _ROUNDS_A_STEP = 180, 5


class RoundStore:
    def __init__(self, database: Database, bars: PanelBars, scale: PanelScale) -> None:
        self._database, self._bars, self._scale = database, bars, scale

    def read(self, start: int, end: int, limit: int) -> list[PanelRound]:
        query = "SELECT body FROM rounds WHERE time >= ? AND time < ? ORDER BY time LIMIT ?"
        rows = self._database.execute(query, (max(start, -NEVER), min(end, NEVER), max(limit, 0)))
        return [PanelRound.model_validate_json(body) for (body,) in rows]

    def latest(self, until: int) -> int:
        """When the last one began that had by then. Zero if there is none."""
        return int(self._database.scalar("SELECT max(time) FROM rounds WHERE time <= ?", (until,)) or 0)

    def done_until(self, live_from: int) -> int:
        """The last round's time that has been dealt with, whether or not there were coins enough for one."""
        return int(self._database.get("rounds_until", self._scale.round_at(live_from - REMEMBERED - 1)))

    def coins_at(self, time: int) -> list[str]:
        """Those of the round that began then, if one did."""
        return [symbol for each in self.read(time, time + 1, 1) for symbol in each.symbols]

    async def extend(self, symbols: Sequence[str], allowed: Allowed | None, done: int, until: int) -> None:
        """Store the rounds that follow `done`, up to `until`. The bars must be stored."""
        while done < until:
            end = min(done + _ROUNDS_A_COMMIT * self._scale.round, until)
            rows = await self._as_rows(await self._work_out(symbols, allowed, done, end), done)
            with self._database.transaction():
                self._database.executemany("INSERT OR REPLACE INTO rounds VALUES (?, ?)", rows)
                self._database.put("rounds_until", done := end)

    async def _work_out(self, symbols: Sequence[str], allowed: Allowed | None, done: int, end: int) -> Rounds:
        """The round at `done` is among them for its returns, with the coins that it was stored with."""
        under_way, panel = self.coins_at(done), []
        for symbol in {*symbols, *under_way}:
            panel.append(self._bars.read(symbol, done - self._scale.warm_up - 2 * self._scale.bar, end))
            await asyncio.sleep(0)

        def takes_part(symbol: str, times: Ints) -> Bools:
            is_in = (symbol in symbols) & (allowed(symbol, times) if allowed else True)
            return np.where(times == done, symbol in under_way, is_in)

        return await asyncio.to_thread(rounds_of, panel, self._scale, done, end, takes_part)

    async def _as_rows(self, rounds: Rounds, done: int) -> list[tuple[int, str]]:
        rows = []
        for row in range(len(rounds)):
            if (message := rounds.message(row)).time == done:
                message = _with_returns(self.read(done, done + 1, 1)[0], message)
            rows.append((message.time, message.model_dump_json()))
            if len(rows) % _ROUNDS_A_STEP == 0:
                await asyncio.sleep(0)
        return rows


def _with_returns(stored: PanelRound, ended: PanelRound) -> PanelRound:
    def of_its_coins(values: list[float | None] | None) -> list[float | None] | None:
        return values and [*map(dict(zip(ended.symbols, values, strict=True)).get, stored.symbols)]

    return stored.model_copy(update={name: of_its_coins(getattr(ended, name)) for name in OF_THE_END})
