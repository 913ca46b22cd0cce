"""Passes published bars to the bank, and reads from the feed whatever no batch carried."""

from collections import defaultdict
from functools import partial

import numpy as np

from remem.contracts.feed import Bar, MarketInfo, fetch_frame
from remem.contracts.peers import Peers
from remem.market.candles import Candles
from remem.market.frame import FeatureFrame
from remem.market.state import FEATURES
from remem.memory.bank import MemoryBank
from remem.runtime.service import retry_until_available

_NO_STATE = [np.nan] * len(FEATURES)


class Intake:
    """It stores nothing: after a restart, each symbol's first bar looks like the end of a gap."""

    def __init__(self, bank: MemoryBank, peers: Peers, market: MarketInfo) -> None:
        self._bank, self._peers, self._market = bank, peers, market
        self._next_open: dict[str, int] = {}
        self._bars: dict[str, list[Bar]] = defaultdict(list)

    async def take(self, bars: list[Bar]) -> None:
        for bar in bars:
            expected = self._next_open.get(bar.symbol)
            if expected is None or bar.open_time - expected >= self._bank.timescale.longest_gap:
                await self.catch_up(bar.symbol, bar.open_time)
            if bar.open_time >= self._next_open[bar.symbol]:
                self._bars[bar.symbol].append(bar)
                self._next_open[bar.symbol] = bar.open_time + self._market.interval

    async def catch_up(self, symbol: str, end: int) -> None:
        scale, newest = self._bank.timescale, self._bank.last_episodes.get(symbol)
        since = self._market.history_start if newest is None else newest - scale.longest_gap - scale.interval
        start = self._next_open.get(symbol, since)
        frame = await retry_until_available(
            partial(fetch_frame, self._peers.feed, symbol, scale.interval, start, end)
        )
        self._hand_over(symbol)
        self._bank.observe(frame)
        self._next_open[symbol] = end

    def hand_over(self) -> None:
        """Call before the bank crosses a boundary."""
        for symbol in list(self._bars):
            self._hand_over(symbol)

    def _hand_over(self, symbol: str) -> None:
        if bars := self._bars.pop(symbol, None):
            rows = [(bar.open_time, bar.open, bar.high, bar.low, bar.close, bar.volume) for bar in bars]
            states = np.array([bar.state or _NO_STATE for bar in bars])
            self._bank.observe(FeatureFrame(Candles.from_rows(symbol, self._market.interval, rows), states))
