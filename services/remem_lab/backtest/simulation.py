"""Steps the engine through past bars, and skips those on which the portfolio would do nothing."""

import time as clock
from bisect import bisect_left

import numpy as np

from remem.engine import Engine
from remem.portfolio.skipping import is_at_rest, skip
from remem.portfolio.state import PortfolioState
from remem.progress import Report, silent
from remem.strategies import Strategy
from remem.strategies.aims import Block
from remem.strategies.answers import StrategyError
from remem.strategies.context import NO_SUPPLIES, Supplies, TradingRules
from remem.times import iso
from remem_lab.backtest.bar_grid import BarRows
from remem_lab.backtest.past_market import PastMarket
from remem_lab.backtest.run import Run
from remem_lab.backtest.time_limit import Stuck, must_advance

_BLOCK_ROWS, _BLOCK_CELLS = 20_000, 200_000
_FIRST_WINDOW_ROWS, _FIRST_WINDOW_CELLS = 32, 128
_STEPS_A_SEARCH = 8
"""Looking for quiet bars costs about as much as stepping this many."""
_LONGEST_PAUSE = 128


class Simulation:
    def __init__(
        self,
        strategy: Strategy,
        data: PastMarket,
        rules: TradingRules,
        supplies: Supplies = NO_SUPPLIES,
        *,
        skips: bool = True,
    ) -> None:
        """Without `skips` every bar is stepped, which gives the same run more slowly."""
        self._data, self._grid = data, data.grid
        currency = next(iter(data.listing(0).instruments.values())).quote
        state = PortfolioState.opened(currency, rules.broker.cash, is_margin=rules.broker.is_margin)
        self.engine = Engine(strategy, data, state, rules, supplies)
        self.run = Run(data.grid, data.listings, rules, data.funding, data.recorded_funding or {})
        self._must_step = sorted({*data.listings.rows.tolist(), *data.grid.rows_after_holes.tolist()})
        self._must_step.append(len(data.grid.times))
        self._row = self._pause = 0
        self._search_from = 0 if skips else len(data.grid.times)

    def finish(self, report: Report = silent, timeout_s: float | None = None) -> Run:
        """`timeout_s` is how long the strategy may take over one answer."""
        if timeout_s is None:
            self.advance(int(self._grid.times[-1]), report)
            return self.run
        try:
            with must_advance(self._position, timeout_s):
                return self.finish(report)
        except Stuck:
            name, time = type(self.engine.strategy).__name__, iso(self._bar_in_hand())
            raise StrategyError(
                f"{name}, at {time}, gave no answer within {timeout_s:g} s. "
                "If it does need longer, raise executor.strategy_timeout_s."
            ) from None

    def advance(self, until: int, report: Report = silent) -> None:
        """Through the bars that close at or before `until`. The strategy is not asked about later ones."""
        end = int(self._grid.times.searchsorted(until, "right"))
        size = min(_BLOCK_ROWS, _BLOCK_CELLS // len(self._grid.symbols))
        while self._row < end:
            report("Trading", self._row, len(self._grid.times))
            self._trade(slice(self._row, min(self._row + size, end)))
        self.run.halted, self.run.halted_at = self.engine.state.halted, self.engine.state.halted_at
        self.run.forecasts = self.engine.runner.forecasts()
        self.run.open_trips = self.engine.state.open_trips()

    def _position(self) -> float:
        return clock.monotonic() if self._data.is_preparing else self._bar_in_hand()

    def _bar_in_hand(self) -> int:
        """A strategy is asked about quiet bars before the simulation has moved to them."""
        return max(
            int(self._grid.times[min(self._row, len(self._grid.times) - 1)]), self.engine.state.asked_at
        )

    def _trade(self, rows: slice) -> None:
        engine, block, bars = self.engine, self._block(rows), self._grid.bars(rows)
        times, decisions = block.times.tolist(), []
        engine.runner.foresee(block)
        while self._row < rows.stop:
            if self._row >= self._search_from and self._skip(bars, rows):
                continue
            step = engine.step(times[self._row - rows.start], bars.at(self._row - rows.start))
            decisions += step.decisions
            if step.expired or step.cancelled:
                self.run.note_unfilled(step)
            if step.executions or step.transfers or step.round_trips:
                self.run.book(step, self._row, engine.state.cash)
            self._row += 1
        self.run.record(rows, engine.runner.aims(block), decisions)

    def _block(self, rows: slice) -> Block:
        grid, traded = self._grid, self._data.listings.traded[rows]
        candles = np.where(grid.has_bar[rows] & traded, grid.latest[rows], -1)
        return Block(grid.times[rows], grid.symbols, candles, 1 / traded.sum(axis=1, keepdims=True).clip(1))

    def _skip(self, bars: BarRows, block: slice) -> bool:
        """Searches ever longer windows. Where that does not pay, it is tried ever more seldom."""
        account, runner, first = self.engine.account, self.engine.runner, self._row
        if not is_at_rest(account):
            return False
        window = max(_FIRST_WINDOW_ROWS, _FIRST_WINDOW_CELLS // len(self._grid.symbols))
        due = int(self._grid.times.searchsorted(runner.quiet_until()))
        end = min(self._must_step[bisect_left(self._must_step, first)], block.stop, due)
        while self._row < end:
            rows = slice(self._row - block.start, min(self._row + window, end) - block.start)
            self._row += skip(account, bars.ahead(rows), runner.leeway(rows), runner.sit_out)
            if self._row - block.start < rows.stop:
                break
            window *= 4
        self._pause = 0 if self._row - first >= _STEPS_A_SEARCH else min(2 * self._pause + 1, _LONGEST_PAUSE)
        self._search_from = self._row + max(self._pause, 1)
        return self._row > first
