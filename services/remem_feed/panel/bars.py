"""The panel's bars: fetched by REST, and kept apart from the traded ones, whose interval may be shorter."""

import asyncio
from collections.abc import AsyncIterator, Collection, Sequence
from contextlib import suppress

from remem.market.candles import Candles
from remem.runtime.database import Database
from remem.runtime.service import together
from remem.times import NEVER
from remem_feed.binance.rest import PAGE, BinanceRest, UnknownSymbol
from remem_feed.store import CandleStore

_REQUESTS_AT_ONCE = 4
_FEW_BARS = 100


class PanelBars(CandleStore):
    _BLOCKS, _RECENT, _INTERVAL = "panel_blocks", "panel_recent", "panel_interval"

    def __init__(self, database: Database, interval: int) -> None:
        super().__init__(database)
        self._interval = interval
        self.loaded: float | None = None
        """The share of the coins that is done, while long histories are being fetched."""

    @property
    def interval(self) -> int:
        return self._interval

    def last_close(self, symbol: str) -> int:
        """Zero if it has no bar."""
        span = self.span(symbol)
        return span[1] + self.interval if span else 0

    async def fetch(self, rest: BinanceRest, symbols: Sequence[str], since: int, until: int) -> None:
        """Store the bars that follow each coin's last, or open from `since`, and have closed by `until`.

        Long histories come one page at a time, and give way to every other request.
        """
        starts = {symbol: span[1] + 1 if (span := self.span(symbol)) else since for symbol in symbols}
        long = [symbol for symbol in symbols if until - starts[symbol] > PAGE * self.interval]
        try:
            for done, symbol in enumerate(long):
                async for _ in self._stored_pages(rest, symbol, starts.pop(symbol), until):
                    self.loaded = done / len(long)
                    await rest.give_way()
        finally:
            self.loaded = None

        async def fetch_the_next() -> None:
            while starts:
                async for _ in self._stored_pages(rest, *starts.popitem(), until):
                    pass

        await together(*(fetch_the_next() for _ in range(_REQUESTS_AT_ONCE)))

    async def trim(self, kept: Collection[str], since: int) -> None:
        """Pack the newest bars. Forget those from before `since`, and all of the coins that are not kept."""
        query = f"SELECT symbol FROM {self._BLOCKS} UNION SELECT symbol FROM {self._RECENT}"
        for (symbol,) in self._database.execute(query).fetchall():
            self.compact(symbol, NEVER, (-NEVER, since if symbol in kept else NEVER))
            await asyncio.sleep(0)

    async def _stored_pages(
        self, rest: BinanceRest, symbol: str, start: int, end: int
    ) -> AsyncIterator[Candles]:
        with suppress(UnknownSymbol):  # it is delisted, and will be replaced
            async for page in rest.candles(symbol, self.interval, start, end, "panel"):
                await asyncio.sleep(0)
                self._keep(page)
                yield page

    def _keep(self, page: Candles) -> None:
        """A round's few bars wait as rows until `trim`, since packing rewrites a whole block."""
        if len(page) > _FEW_BARS:
            self.add(page)
            return
        with self._database.transaction():
            self.append([(page.symbol, row) for row in page.rows()])
