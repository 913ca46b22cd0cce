"""Keeps what users' strategies know of the forecast trial's panel up to date."""

import asyncio
from contextlib import suppress

from remem.contracts.feed import CANDLE_PAGE, FeedApi
from remem.errors import Unavailable
from remem.market.candles import Candles
from remem.market.panel import REMEMBERED, PanelScale
from remem.runtime.service import retry_until_available
from remem.strategies.recent import RecentMarket

_PAGE = CANDLE_PAGE // 5
"""Smaller than the feed's limit, so that reading one keeps no bar waiting."""


class PanelWatch:
    def __init__(self, feed: FeedApi, data: RecentMarket) -> None:
        self._feed, self._data, self._bar = feed, data, PanelScale(data.timescale.interval).bar

    async def load(self) -> None:
        """After a restart, the coins of the round that the trial had reached."""
        with suppress(Unavailable):
            info = await self._feed.panel()
            if info.first_round and info.last_round and info.last_round >= info.first_round:
                await self.follow(info.last_round)

    async def follow(self, time: int) -> None:
        """Take the coins of the round that begins then."""
        for found in await retry_until_available(lambda: self._feed.rounds(time, time + 1, 1)):
            self._data.coins = found.symbols

    async def read_bars(self, time: int) -> None:
        """Those of its coins that have closed by then, and that it lacks."""
        for symbol in self._data.coins:
            known = self._data.panel_bars(symbol, self._bar)
            start = int(known.known_at[-1]) if len(known) else time - REMEMBERED
            while start < time and (rows := await self._feed.panel_candles(symbol, start, time, _PAGE)):
                self._data.add_panel_bars(Candles.from_rows(symbol, self._bar, rows))
                start = rows[-1][0] + self._bar
                await asyncio.sleep(0)
