"""The tested bars of all symbols, laid out by time."""

from collections.abc import Sequence
from functools import cached_property
from itertools import compress

import numpy as np

from remem.market.candles import Bools, Candles, Floats, Ints
from remem.market.timescale import Timescale
from remem.portfolio.skipping import PricesAhead
from remem.portfolio.steps import Prices


class BarGrid:
    """Each matrix has a row for each time at which a bar closes, and a column for each symbol."""

    def __init__(self, market: Sequence[Candles], start: int) -> None:
        """The grid covers the bars that open at or after `start`."""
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
        self._kept: tuple[slice, BarRows] | None = None

    def bars(self, rows: slice) -> "BarRows":
        """The last answer is cached, since each configuration of a sweep asks for the same rows."""
        if self._kept is None or self._kept[0] != rows:
            self._kept = rows, BarRows(self, rows)
        return self._kept[1]

    def gather(self, by_symbol: Sequence[Floats], rows: slice = slice(None)) -> Floats:
        """From a value for each candle to that of the latest candle in each cell. 0 before the first."""
        latest = self.latest[rows]
        columns = [values[latest[:, column]] for column, values in enumerate(by_symbol)]
        return np.where(latest >= 0, np.column_stack(columns), 0)

    def closed_at(self, rows: slice = slice(None)) -> Ints:
        """When each symbol's latest bar closed. 0 before its first."""
        opened_at = self.gather([candles.open_time for candles in self.market], rows)  # type: ignore[misc]
        return np.where(self.latest[rows] >= 0, opened_at + self.interval, 0)

    @cached_property
    def rows_after_holes(self) -> Ints:
        longest_gap = Timescale(self.interval).longest_gap
        ends = [c.known_at[1:][np.diff(c.open_time) > longest_gap] for c in self.market]
        return self.times.searchsorted(np.concatenate(ends))


class BarRows:
    """Some rows of a grid, as a portfolio reads them. They count from their own first."""

    def __init__(self, grid: BarGrid, rows: slice) -> None:
        self._symbols, self._times, self._closed_at = grid.symbols, grid.times[rows], grid.closed_at(rows)
        self._has_bar, self._closes = grid.has_bar[rows], grid.closes[rows]
        opens = grid.gather([candles.open for candles in grid.market], rows)
        self._lows = np.where(self._has_bar, grid.gather([each.low for each in grid.market], rows), np.inf)
        self._highs = grid.gather([each.high for each in grid.market], rows) * self._has_bar
        self._prices = np.stack([opens, self._highs, self._lows, self._closes], axis=1)
        self._is_whole: list[bool] = np.asarray(self._has_bar.all(axis=1)).tolist()
        self._made: dict[int, list[Prices]] = {}

    def at(self, row: int) -> list[Prices]:
        """The prices of the symbols that have a bar in that row."""
        if (bars := self._made.get(row)) is None:
            every = map(Prices, self._symbols, *self._prices[row].tolist())
            bars = [*(every if self._is_whole[row] else compress(every, self._has_bar[row].tolist()))]
            self._made[row] = bars
        return bars

    def ahead(self, rows: slice) -> PricesAhead:
        prices = self._closes[rows], self._highs[rows], self._lows[rows]
        return PricesAhead(self._times[rows], self._symbols, self._closed_at[rows], *prices)
