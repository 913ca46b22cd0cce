"""The tested bars of all symbols, laid out by time."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from remem.market.candles import Bools, Candles, Floats, Ints
from remem.market.timescale import Timescale


class BarBlock(NamedTuple):
    """Some rows of a `BarGrid`, with all that a portfolio reads."""

    closed_at: Ints
    opens: Floats
    lows: Floats
    """Infinite where there is no bar."""


class BarGrid:
    """Each matrix has a row for each time at which a bar closes, and a column for each symbol."""

    def __init__(self, market: Sequence[Candles], start: int) -> None:
        """Of the bars that open at or after `start`."""
        self.market, self.symbols = market, [candles.symbol for candles in market]
        self.interval = market[0].interval
        self.tested = [candles.between(start) for candles in market]
        closing_times = np.sort(np.concatenate([candles.known_at for candles in self.tested]), kind="stable")
        self.times: Ints = closing_times[np.diff(closing_times, prepend=-1) != 0]
        self.latest: Ints = np.column_stack(
            [c.known_at.searchsorted(self.times, "right") - 1 for c in market]
        )
        """Which of the symbol's candles closed last, or -1 before its first."""
        self.closes: Floats = self.gather([candles.close for candles in market])
        self.has_bar: Bools = self.closed_at() == self.times[:, None]

    def gather(self, by_symbol: Sequence[Floats], rows: slice = slice(None)) -> Floats:
        """From a value for each candle to that of the latest candle in each cell. 0 before the first."""
        latest = self.latest[rows]
        columns = [values[latest[:, column]] for column, values in enumerate(by_symbol)]
        return np.where(latest >= 0, np.column_stack(columns), 0)

    def closed_at(self, rows: slice = slice(None)) -> Ints:
        """When each symbol's latest bar closed. 0 before its first."""
        opened_at = self.gather([candles.open_time for candles in self.market], rows)  # type: ignore[misc]
        return np.where(self.latest[rows] >= 0, opened_at + self.interval, 0)

    def block(self, rows: slice) -> BarBlock:
        lows = self.gather([candles.low for candles in self.market], rows)
        opens = self.gather([candles.open for candles in self.market], rows)
        return BarBlock(self.closed_at(rows), opens, np.where(self.has_bar[rows], lows, np.inf))

    @cached_property
    def rows_after_holes(self) -> Ints:
        longest_gap = Timescale(self.interval).longest_gap
        ends = [c.known_at[1:][np.diff(c.open_time) > longest_gap] for c in self.market]
        return self.times.searchsorted(np.concatenate(ends))
