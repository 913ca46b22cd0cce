"""The built-in strategies' common part. Each judges one symbol at a time, for a whole block of bars at once.

An exposure is a fraction of the symbol's equal share of equity.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import ClassVar, NamedTuple

import numpy as np

from remem.market.candles import Bools, Floats, Ints, period_start
from remem.portfolio.state import PortfolioState
from remem.portfolio.steps import Step
from remem.strategies.aims import Aims, Block, CostGate, Explanation
from remem.strategies.band import NoTradeBand
from remem.strategies.base import Strategy
from remem.strategies.context import StrategyContext
from remem.strategies.runner import Runner, Weights
from remem.strategies.traits import Traits


class Signals(NamedTuple):
    """Each array has a value for each of one symbol's bars."""

    exposure: Floats
    """NaN where the strategy has no view."""
    acts: Bools | None = None
    """False where it has a view, but asks for no change."""
    prior: Floats | None = None
    """The base holding, if that differs from the exposure."""
    edge_bps: Floats | None = None
    tilted: Bools | None = None
    """Where the exposure is to be reached in full, whatever the band."""
    last_gate: CostGate | None = None


class SignalStrategy(Strategy, ABC):
    """A backtest asks it for thousands of bars at once, and the executor for one."""

    _traits: ClassVar[Traits] = Traits()
    _changes_in_full: ClassVar[bool] = False
    """Whether it trades when its target changes, rather than when a position leaves its band."""

    @abstractmethod
    def signals(self, context: StrategyContext, symbol: str, rows: slice) -> Signals:
        """For those of the symbol's candles, in order. Each may use only what was known at its close."""

    def explain(self, context: StrategyContext, symbol: str, row: slice) -> Explanation:
        return Explanation()

    def sized(self, weights: Weights, state: PortfolioState) -> Weights:
        """Adjust the weights after the band, just before they are traded."""
        return weights

    def _runner(self, context: StrategyContext) -> Runner:
        return _BlockRunner(context, self)


class _BlockRunner(Runner):
    def __init__(self, context: StrategyContext, strategy: SignalStrategy) -> None:
        super().__init__(context)
        self._period = strategy._period()
        self._strategy, self._band = strategy, NoTradeBand(context, changes_in_full=strategy._changes_in_full)
        self._foreseen: dict[int, int] = {}
        """The block's rows, by time."""
        self._last_gates: dict[str, CostGate | None] = {}

    def answer(self, step: Step) -> Weights | None:
        if step.late:
            return None
        if (row := self._foreseen.get(step.time)) is None:
            self._plan(self._block_of(step))
        if self._state.is_wiped_out:
            return None
        weights = self._band.answer(step.weights, self._symbols, self._aims, row or 0)
        return weights and self._strategy.sized(weights, self._state)

    def foresee(self, block: Block) -> None:
        self._foreseen = {time: row for row, time in enumerate(block.times.tolist())}
        self._plan(block)

    def aims(self, block: Block) -> Aims:
        return self._aims

    def explain(self, symbol: str, time: int) -> Explanation:
        if (row := self._context.data.row_of(symbol, time)) is None:
            return Explanation()
        explanation, gate = self._strategy.explain(self._context, symbol, row), self._last_gates[symbol]
        return replace(explanation, gate=gate) if gate else explanation

    def leeway(self, rows: slice) -> tuple[Floats, Floats]:
        return self._band.leeway(self._symbols, self._aims, rows)

    def _plan(self, block: Block) -> None:
        parts = [*self._signals(block)]
        self._last_gates = {block.symbols[column]: signals.last_gate for (_, column), signals in parts}

        def gathered(pick: Callable[[Signals], Floats | Bools | None], elsewhere: Floats | float) -> Floats:
            matrix = np.full(block.rows.shape, elsewhere)
            for cells, signals in parts:
                if (values := pick(signals)) is not None:
                    matrix[cells] = values
            return matrix

        exposures, tilted = gathered(lambda s: s.exposure, np.nan), gathered(lambda s: s.tilted, 0.0) > 0
        acts = (gathered(lambda s: s.acts, 1.0) > 0) & self._due(block.times)[:, None]
        wanted = np.where(acts, exposures * block.shares, np.nan)
        caps = self._caps(block.shares)
        targets = self._context.account.caps.cut(np.minimum(wanted, caps))
        bands = np.where(tilted, 0.0, self._band.widths(targets, block.shares, caps))
        has_view = ~np.isnan(exposures)
        priors = np.where(acts, gathered(lambda s: s.prior, exposures), np.nan)
        edges_bps = np.where(has_view, gathered(lambda s: s.edge_bps, 0.0), np.nan)
        self._symbols = block.symbols
        self._aims = Aims(wanted, targets, bands, caps, has_view, priors, edges_bps, tilted)

    def _signals(self, block: Block) -> Iterator[tuple[tuple[Ints, int], Signals]]:
        """For each unbroken run of a symbol's candles: its cells in the block, and its signals."""
        for column, symbol in enumerate(block.symbols):
            times = np.flatnonzero(block.rows[:, column] >= 0)
            candles = block.rows[times, column]
            firsts = np.flatnonzero(np.diff(candles, prepend=-2) != 1).tolist()
            for first, end in zip(firsts, [*firsts[1:], len(candles)], strict=False):
                rows = slice(candles.item(first), candles.item(end - 1) + 1)
                yield (times[first:end], column), self._strategy.signals(self._context, symbol, rows)

    def _due(self, times: Ints) -> Bools:
        """The bars of one time may come in several batches, and each is due if the first was."""
        asked_at, due = self._state.asked_at, np.ones(len(times), dtype=bool)
        if self._period:
            due = (np.diff(period_start(np.append(asked_at, times), self._period)) > 0) | (times == asked_at)
        self._state.asked_at = int(times[due].max(initial=asked_at))
        return due

    def _caps(self, shares: Floats) -> Floats:
        """With no band, each symbol keeps to its share of the total cap, so that none moves the others."""
        limits = self._context.rules.risk
        of_total = min(limits.max_total_exposure, 1) if self._strategy._traits.band == "never" else 1
        return np.minimum(shares * of_total, limits.max_symbol_exposure)
