"""Fetch the candles that a destination lacks: from the archive first, and the rest by REST."""

from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass, field

import numpy as np

from remem.errors import Unavailable, UserError
from remem.market.candles import Candles
from remem.times import DAY, wall_ms
from remem_feed.archive import archive_candles
from remem_feed.binance.rest import SETTLE_MS, BinanceRest
from remem_feed.destinations import Destination

_BATCH_BARS = 20_000


@dataclass
class Tally:
    symbol: str
    wanted: int
    held: int = 0
    """Before this download."""
    from_archive: int = 0
    from_rest: int = 0
    notes: list[str] = field(default_factory=list)

    @property
    def done(self) -> int:
        return self.held + self.from_archive + self.from_rest


async def market_time(rest: BinanceRest) -> int:
    """Bars that closed by this time are final. Where REST is blocked, the archive may still answer."""
    try:
        return await rest.server_time() - SETTLE_MS
    except (Unavailable, UserError):
        return wall_ms() // DAY * DAY


@dataclass(frozen=True)
class Download:
    """What is stored is the only record of progress, so running it again resumes it."""

    rest: BinanceRest
    archive_root: str
    destination: Destination
    interval: int
    start: int
    end: int
    report: Callable[[Tally], None]

    async def fetch(self, symbol: str) -> Tally:
        held = len(self.destination.read(symbol, self.start, self.end))
        tally = Tally(symbol, max(held, (self.end - self.start) // self.interval), held)
        self.report(tally)
        try:
            await self._from_archive(tally)
        except Unavailable as error:
            tally.notes.append(f"{error} REST was used instead.")
        for start, end in self._gaps(symbol):
            async for candles in _batched(self.rest.candles(symbol, self.interval, start, end)):
                tally.from_rest += self.destination.add(candles)
                self.report(tally)
        return tally

    async def _from_archive(self, tally: Tally) -> None:
        for start, end in self._gaps(tally.symbol):
            # A short gap, such as an outage met again, is one request by REST and a month's zip here.
            if self.archive_root and end - start >= DAY:
                async for candles in archive_candles(
                    self.archive_root, tally.symbol, self.interval, start, end
                ):
                    tally.from_archive += self.destination.add(candles)
                    self.report(tally)

    def _gaps(self, symbol: str) -> list[tuple[int, int]]:
        held = self.destination.read(symbol, self.start, self.end)
        starts, ends = np.append(self.start, held.known_at), np.append(held.open_time, self.end)
        room = ends - starts >= self.interval
        return list(zip(starts[room].tolist(), ends[room].tolist(), strict=True))


async def _batched(pages: AsyncIterator[Candles]) -> AsyncIterator[Candles]:
    """Pages joined, so that a month's file is not rewritten for each. A failure loses none of them."""
    batch: list[Candles] = []
    try:
        async for page in pages:
            batch.append(page)
            if sum(map(len, batch)) >= _BATCH_BARS:
                yield Candles.join(batch)
                batch = []
    except (Unavailable, UserError):
        if batch:
            yield Candles.join(batch)
        raise
    if batch:
        yield Candles.join(batch)
