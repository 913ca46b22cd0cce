"""Steps the engine through past bars, and skips those on which the portfolio would do nothing."""

import time as clock
from bisect import bisect_left

import numpy as np

from remem.engine import Engine, next_due
from remem.market.candles import Floats
from remem.portfolio.gate import Signal
from remem.portfolio.rebalancing import TradingRules
from remem.portfolio.skipping import Skipper
from remem.portfolio.state import PortfolioState
from remem.portfolio.steps import Step
from remem.progress import Report, silent
from remem.strategies import Strategy
from remem.strategies.answers import StrategyError
from remem.strategies.signals import SignalStrategy
from remem.times import iso
from remem_lab.backtest.block import NO_VIEW, Block
from remem_lab.backtest.past_market import PastMarket
from remem_lab.backtest.run import Run
from remem_lab.backtest.time_limit import Stuck, must_advance

_BLOCK_ROWS, _BLOCK_CELLS = 20_000, 200_000
_FIRST_WINDOW_CELLS = 192
_STEPS_A_SEARCH = 4
"""Looking for quiet bars costs about as much as stepping this many."""
_LONGEST_PAUSE = 32
_FEWEST_TO_SIFT = 4
"""With fewer symbols, deciding them all is quicker than laying out a new answer to find the quiet ones."""


class Simulation:
    def __init__(
        self, strategy: Strategy, data: PastMarket, rules: TradingRules, *, skips: bool = True
    ) -> None:
        """Without `skips` every symbol is decided on every bar, which gives the same run more slowly."""
        self._data, self._grid, self._skips = data, data.grid, skips
        currency = next(iter(data.listing(0).instruments.values())).quote
        self.engine = Engine(strategy, data, PortfolioState.opened(currency, rules.broker.cash), rules)
        self.run = Run(data.grid, data.listings, rules)
        self._skipper = Skipper(self.engine.portfolio, data.grid.symbols)
        self._columns = {symbol: column for column, symbol in enumerate(data.grid.symbols)}
        self._must_step = sorted({*data.listings.rows.tolist(), *data.grid.rows_after_holes.tolist()})
        self._must_step.append(len(data.grid.times))
        self._row = self._search_from = self._pause = self._last_skip = 0
        self._is_ahead = isinstance(strategy, SignalStrategy) and not self.engine.period
        """Whether what the strategy wants on each bar is known for a whole block."""
        self._sifts = skips and (self._is_ahead or len(self._columns) >= _FEWEST_TO_SIFT)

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
            block = Block(self.run, slice(self._row, min(self._row + size, end)))
            self._through(block, self._signals(block))
            block.record()
        self.run.halted, self.run.halted_at = self.engine.state.halted, self.engine.state.halted_at

    def _through(self, block: Block, signals: Floats | None) -> None:
        if signals is not None and self._is_ahead:
            block.signals = signals
            block.take_signals(slice(None))
        while self._row < block.rows.stop:
            if self._skips and self._row >= self._search_from:
                self._skip(block)
            if self._row < block.rows.stop:
                self._step(block, signals)

    def _signals(self, block: Block) -> Floats | None:
        """By row, column and field, from a strategy that answers for a block."""
        if not isinstance(strategy := self.engine.strategy, SignalStrategy):
            return None
        signals = block.signals.copy()
        for symbol, column in self._columns.items():
            bars = np.flatnonzero(block.has_bar[:, column])
            # A signal that stands for one bar is of no use while its symbol is outside the universe.
            wanted = block.traded[bars, column] | bool(self.engine.period)
            for first, end in np.flatnonzero(np.diff(wanted, prepend=False, append=False)).reshape(-1, 2):
                own = int(self._grid.latest[block.rows.start + bars[first], column])
                stretch = slice(own, own + int(end - first))
                signals[bars[first:end], column] = strategy.signals(self._data, symbol, stretch)
        return signals

    def _step(self, block: Block, signals: Floats | None) -> None:
        engine, row = self.engine, self._row - block.rows.start
        columns, bars = block.bars(row)
        step = engine.settle(block.times.item(row), bars)
        if not self._is_ahead:
            engine.consult(step, None if signals is None else signals[row, columns].tolist())
        if self._sifts:
            if not self._is_ahead:
                self._note_standing(block, slice(row, row + 1))
            chosen = self._skipper.restless(columns, block.known_targets(row))
            if len(chosen) < len(columns):
                columns, step.bars = chosen, [bars[columns.index(column)] for column in chosen]
        if columns:
            if self._is_ahead:
                engine.consult(step, block.signals[row].take(columns, axis=0).tolist())
            engine.decide(step)
        self._record(block, step)
        self._row += 1

    def _note_standing(self, block: Block, rows: slice) -> None:
        """What the strategy last wanted stands on those rows."""
        engine, signals = self.engine, block.signals[rows]
        if targets := engine.state.targets:  # most symbols of a large market are left out, and so are at zero
            signals[:] = Signal(0.0)
        for symbol in targets.weights if targets else self._columns:
            signals[:, self._columns[symbol]] = engine.standing_signal(symbol) or NO_VIEW
        block.take_signals(rows)

    def _record(self, block: Block, step: Step) -> None:
        self.run.executions += step.executions
        for decision in step.decisions:
            if decision.order:
                self.run.orders.append(decision)
            if decision.time == step.time:  # and no position closed at its last price, where there is no bar
                block.note_decision(self._row - block.rows.start, self._columns[decision.symbol], decision)

    def _skip(self, block: Block) -> None:
        """Searches ever longer windows. Where that does not pay, it is tried ever more seldom."""
        first = self._row
        if self.engine.state.pending_orders or (end := self._quiet_until(block)) == first:
            return
        window = max(_FIRST_WINDOW_CELLS // len(self._columns), 4 * _STEPS_A_SEARCH, self._last_skip)
        while self._row < end and self._skip_within(block, min(self._row + window, end)):
            window *= 4
        self._last_skip = self._row - first
        self._pause = 0 if self._last_skip >= _STEPS_A_SEARCH else min(2 * self._pause + 1, _LONGEST_PAUSE)
        self._search_from = self._row + max(self._pause, 1)

    def _quiet_until(self, block: Block) -> int:
        """The next row that must be stepped, whatever its prices."""
        end: int = min(self._must_step[bisect_left(self._must_step, self._row)], block.rows.stop)
        if self._is_ahead:
            return end
        if not self.engine.period:
            return self._row
        due = int(self._grid.times.searchsorted(next_due(self.engine.state.asked_at, self.engine.period)))
        return min(end, max(due, self._row))

    def _skip_within(self, block: Block, end: int) -> bool:
        """Whether all the bars up to `end` were quiet."""
        rows = slice(self._row - block.rows.start, end - block.rows.start)
        if not self._is_ahead:
            self._note_standing(block, rows)
        wanted = self._skipper.skip(block.stretch(rows))
        block.note_skipped(rows.start, wanted)
        self._row += len(wanted)
        return self._row == end
