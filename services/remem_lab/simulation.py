"""Steps the engine through past bars, and skips those on which the portfolio would do nothing."""

import time as clock
from bisect import bisect_left
from typing import NamedTuple

import numpy as np

from remem.engine import Engine, next_due
from remem.market.candles import Floats
from remem.portfolio.gate import Signal
from remem.portfolio.rebalancing import TradingRules
from remem.portfolio.skipping import Stretch, skip_quiet
from remem.portfolio.state import PortfolioState
from remem.portfolio.steps import Prices, Step
from remem.progress import Report, silent
from remem.strategies import Strategy
from remem.strategies.answers import StrategyError
from remem.strategies.signals import SignalStrategy
from remem.times import iso
from remem_lab.bar_grid import BarBlock
from remem_lab.past_market import PastMarket
from remem_lab.run import Run
from remem_lab.time_limit import Stuck, must_advance

_BLOCK_ROWS, _BLOCK_CELLS = 20_000, 400_000
_FIRST_WINDOW = 256
_STEPS_A_SEARCH = 12
"""Looking for quiet bars costs about as much as deciding this many."""
_LONGEST_PAUSE = 16
_BASE, _EDGE = Signal._fields.index("base_exposure"), Signal._fields.index("edge_bps")
_NO_VIEW = Signal(np.nan)


class _Block(NamedTuple):
    rows: range
    bars: BarBlock
    signals: Floats | None
    """By row, symbol and field, from a strategy that answers for a block."""


class Simulation:
    def __init__(
        self, strategy: Strategy, data: PastMarket, rules: TradingRules, *, skips: bool = True
    ) -> None:
        """Without `skips` every bar is stepped, which gives the same run more slowly."""
        self._data, self._grid, self._skips = data, data.grid, skips
        currency = next(iter(data.listing(0).instruments.values())).quote
        self.engine = Engine(strategy, data, PortfolioState.opened(currency, rules.broker.cash), rules)
        self.run = Run(data.grid, data.listings, rules)
        self._columns = {symbol: column for column, symbol in enumerate(data.grid.symbols)}
        self._must_step = sorted({*data.listings.rows.tolist(), *data.grid.rows_after_holes().tolist()})
        self._must_step.append(len(data.grid.times))
        self._row = self._search_from = self._pause = 0

    def finish(self, report: Report = silent, timeout_s: float | None = None) -> Run:
        """`timeout_s` is how long the strategy may take over one answer."""
        if timeout_s is None:
            self.advance(int(self._grid.times[-1]), report)
            return self.run
        try:
            with must_advance(lambda: clock.monotonic() if self._data.is_replaying else self._row, timeout_s):
                return self.finish(report)
        except Stuck:
            name, time = type(self.engine.strategy).__name__, iso(self._grid.times[self._row])
            raise StrategyError(
                f"{name}, at {time}, gave no answer within {timeout_s:g} s. "
                "If it does need longer, raise executor.strategy_timeout_s."
            ) from None

    def advance(self, until: int, report: Report = silent) -> None:
        """Through the bars that close at or before `until`. The strategy is not asked about later ones."""
        end = int(self._grid.times.searchsorted(until, "right"))
        size = min(_BLOCK_ROWS, _BLOCK_CELLS // len(self._columns))
        while self._row < end:
            report("Trading", self._row, len(self._grid.times))
            block = self._block(range(self._row, min(self._row + size, end)))
            while self._row < block.rows.stop:
                if self._skips and self._row >= self._search_from:
                    self._skip(block)
                if self._row < block.rows.stop:
                    self._step(block)
        self.run.halted = self.engine.state.halted

    def _block(self, rows: range) -> _Block:
        grid, strategy, part = self._grid, self.engine.strategy, slice(rows.start, rows.stop)
        if not isinstance(strategy, SignalStrategy):
            return _Block(rows, grid.block(part), None)
        signals = np.tile(np.array(_NO_VIEW), (len(rows), len(self._columns), 1))
        for symbol, column in self._columns.items():
            bars = np.flatnonzero(grid.has_bar[part, column])
            # A signal that stands for one bar is of no use while its symbol is outside the universe.
            wanted = self._data.listings.traded[part, column][bars] | bool(self.engine.period)
            for first, end in np.flatnonzero(np.diff(wanted, prepend=False, append=False)).reshape(-1, 2):
                own = int(grid.latest[rows.start + bars[first], column])
                stretch = slice(own, own + int(end - first))
                signals[bars[first:end], column] = strategy.signals(self._data, symbol, stretch)
        return _Block(rows, grid.block(part), signals)

    def _step(self, block: _Block) -> None:
        grid, row, offset = self._grid, self._row, self._row - block.rows.start
        prices = block.bars.opens[offset], block.bars.lows[offset], grid.closes[row]
        cells = zip(grid.symbols, *(each.tolist() for each in prices), strict=True)
        bars = [
            Prices(*cell) for cell, has_bar in zip(cells, grid.has_bar[row].tolist(), strict=True) if has_bar
        ]
        signals = None if block.signals is None else block.signals[offset, grid.has_bar[row]].tolist()
        self._record(self.engine.step(int(grid.times[row]), bars, signals=signals))
        self._row += 1

    def _record(self, step: Step) -> None:
        run, share = self.run, self.engine.portfolio.listing.share
        run.executions += step.executions
        for decision in step.decisions:
            if decision.order:
                run.orders.append(decision)
            if decision.time != step.time:  # a position closed at its last price, where there is no bar
                continue
            cell = self._row, self._columns[decision.symbol]
            run.reasons[cell] = run.code_of(decision.reason)
            if decision.aim or decision.order:
                run.targets[cell] = decision.target * share
            if decision.aim and decision.signal:
                run.wanted[cell] = decision.aim.target * share
                run.base_exposures[cell] = decision.signal.base_exposure
                run.edges_bps[cell] = decision.signal.edge_bps

    def _skip(self, block: _Block) -> None:
        """Searches ever longer windows. Where that does not pay, it is tried ever more seldom."""
        first, window, end = self._row, _FIRST_WINDOW, self._quiet_until(block)
        if end == first or self.engine.state.pending_orders:
            return
        while self._row < end and self._skip_within(block, min(self._row + window, end)):
            window *= 4
        paid = (self._row - first) * len(self._columns) >= _STEPS_A_SEARCH
        self._pause = 0 if paid else min(2 * self._pause + 1, _LONGEST_PAUSE)
        self._search_from = self._row + self._pause

    def _quiet_until(self, block: _Block) -> int:
        """The next row that must be stepped, whatever its prices."""
        engine, end = (
            self.engine,
            min(self._must_step[bisect_left(self._must_step, self._row)], block.rows.stop),
        )
        if block.signals is not None and not engine.period:
            return end
        due = int(self._grid.times.searchsorted(next_due(engine.state.asked_at, engine.period)))
        return min(end, max(due, self._row))

    def _skip_within(self, block: _Block, end: int) -> bool:
        """Whether all the bars up to `end` were quiet."""
        grid, rows = self._grid, slice(self._row, end)
        own = slice(self._row - block.rows.start, end - block.rows.start)
        if block.signals is None or self.engine.period:
            standing = np.array([self.engine.standing_signal(symbol) or _NO_VIEW for symbol in grid.symbols])
            signals = np.tile(standing, (end - self._row, 1, 1))
        else:
            signals = block.signals[own].copy()
        signals[~(grid.has_bar[rows] & self._data.listings.traded[rows])] = _NO_VIEW
        fields, bars = signals.transpose(2, 0, 1), block.bars
        stretch = Stretch(
            grid.symbols, grid.times[rows], bars.closed_at[own], grid.closes[rows], bars.lows[own], fields
        )
        wanted = skip_quiet(self.engine.portfolio, stretch)
        self._record_quiet(wanted, fields[:, : len(wanted)])
        self._row += len(wanted)
        return self._row == end

    def _record_quiet(self, wanted: Floats, fields: Floats) -> None:
        run, rows, share = (
            self.run,
            slice(self._row, self._row + len(wanted)),
            self.engine.portfolio.listing.share,
        )
        no_view = np.isnan(wanted)
        run.base_exposures[rows], run.edges_bps[rows] = (
            fields[_BASE],
            np.where(no_view, np.nan, fields[_EDGE]),
        )
        run.wanted[rows], run.targets[rows] = wanted * share, np.minimum(wanted, run.rules.cap(share)) * share
        reasons = np.where(no_view, run.code_of("warming_up"), run.code_of("in_band"))
        reasons = np.where(self._data.listings.traded[rows], reasons, run.code_of("not_traded"))
        run.reasons[rows] = reasons * self._grid.has_bar[rows]
