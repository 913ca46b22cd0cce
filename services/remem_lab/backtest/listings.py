"""Which symbols a backtest may trade at each time, and by which rules. Each follows from the bars so far."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Sequence
from itertools import compress

import numpy as np

from remem.contracts.feed import Instrument
from remem.market.candles import Bools, Ints
from remem.market.instruments import InstrumentHistory, require_one_quote
from remem.market.listing import is_delisted, trading_days
from remem.portfolio.steps import Listing
from remem_lab.backtest.bar_grid import BarGrid

Universe = Sequence[tuple[int, frozenset[str]]]
"""From each time on, the symbols that may be traded."""


class ListingHistory:
    def __init__(self, grid: BarGrid, universe: Universe | None = None) -> None:
        self._grid, self.universe = grid, universe
        self.instruments = [InstrumentHistory(candles) for candles in grid.market]
        days = trading_days(np.concatenate([candles.known_at for candles in grid.market]))
        self.delisted: Bools = is_delisted(grid.closed_at(), grid.times, days, grid.market.__getitem__)
        self.traded: Bools = (grid.latest >= 0) & ~self.delisted
        if universe is not None:
            self.traded &= _members(universe, grid)
        self._listings = self._changes()
        self.rows: Ints = np.array(list(self._listings))
        """Where in the grid a listing begins."""
        self._later_starts = grid.times[self.rows[1:]].tolist()
        self._in_order = list(self._listings.values())
        require_one_quote(self._in_order[0].instruments.values(), "Backtest them apart.")

    def at(self, time: int) -> Listing:
        return self._in_order[bisect_right(self._later_starts, time)]

    def _changes(self) -> dict[int, Listing]:
        grid, new_rules = self._grid, self._new_rules()
        differs = (self.traded[1:] != self.traded[:-1]) | (self.delisted[1:] != self.delisted[:-1])
        listings, instruments = {}, dict[str, Instrument]()
        for row in sorted({*new_rules, *(np.flatnonzero(differs.any(axis=1)) + 1).tolist()}):
            instruments = instruments | new_rules.get(row, {})
            traded, delisted = (
                frozenset(compress(grid.symbols, marks[row].tolist()))
                for marks in (self.traded, self.delisted)
            )
            listings[row] = Listing(instruments, traded, delisted)
        return listings

    def _new_rules(self) -> dict[int, dict[str, Instrument]]:
        """By row of the grid. The first has every symbol's."""
        grid, found = self._grid, defaultdict[int, dict[str, Instrument]](dict)
        opens = grid.times - grid.interval
        for symbol, history in zip(grid.symbols, self.instruments, strict=True):
            later = history.changes[1:]
            for row in (0, *opens.searchsorted(later[later > opens[0]]).tolist()):
                found[row][symbol] = history.at(int(opens[row]))
        return found


def _members(universe: Universe, grid: BarGrid) -> Bools:
    choices = [frozenset[str](), *(symbols for _, symbols in universe)]
    marks = np.array([[symbol in chosen for symbol in grid.symbols] for chosen in choices])
    return np.asarray(marks[np.searchsorted([time for time, _ in universe], grid.times, "right")])
