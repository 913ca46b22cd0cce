"""Some rows of a simulation: their bars, what the strategy wanted on them, and what was decided."""

import math
from collections.abc import Sequence
from functools import partial
from itertools import repeat

import numpy as np

from remem.market.candles import Floats
from remem.portfolio.gate import Signal
from remem.portfolio.skipping import Stretch, anchors_of
from remem.portfolio.steps import Prices, TradeDecision
from remem_lab.backtest.run import Run

NO_VIEW = Signal(math.nan)
_NO_QUOTES = repeat(None)
_as_prices = partial(tuple.__new__, Prices)
"""Three times as quick as calling `Prices`, which is done for every symbol of every bar that is stepped."""
_BASE, _EDGE, _TRUST = map(Signal._fields.index, ("base_exposure", "edge_bps", "trust"))


class Block:
    """Rows count from its own first. A cell that is given no decision is a plain hold."""

    def __init__(self, run: Run, rows: slice) -> None:
        grid = run.grid
        self._run, self.rows = run, rows
        self.times, self._closes, self.has_bar = grid.times[rows], grid.closes[rows], grid.has_bar[rows]
        self._closed_at, self._opens, self._lows = grid.block(rows)
        self.traded = run.listings.traded[rows]
        self._has_say = self.has_bar & self.traded
        self._all_columns = range(len(grid.symbols))
        self._is_whole: list[bool] = np.asarray(self.has_bar.all(axis=1)).tolist()
        self.signals = np.tile(np.array(NO_VIEW), (*self.has_bar.shape, 1))
        """By row, column and field."""
        self.anchors = np.full(self.has_bar.shape, np.nan)
        self._has_trust = False
        self._tilted: list[tuple[slice, Floats]] = []
        self._decided: list[tuple[float, ...]] = []

    def __len__(self) -> int:
        return len(self.times)

    def take_signals(self, rows: slice) -> None:
        """Call once those rows of `signals` are filled."""
        fields = self.signals[rows].transpose(2, 0, 1)
        self.anchors[rows] = np.where(self._has_say[rows], anchors_of(fields, self._run.rules.gate), np.nan)
        self._has_trust |= bool(fields[_TRUST].any())

    def bars(self, row: int) -> tuple[Sequence[int], list[Prices]]:
        """The columns that have a bar, and those bars."""
        prices = self._opens[row].tolist(), self._lows[row].tolist(), self._closes[row].tolist()
        bars = [*map(_as_prices, zip(self._run.grid.symbols, *prices, _NO_QUOTES, strict=False))]
        if self._is_whole[row]:
            return self._all_columns, bars
        columns = self.has_bar[row].nonzero()[0].tolist()
        return columns, [bars[column] for column in columns]

    def known_targets(self, row: int) -> list[float]:
        """As `Skipper.restless` takes them."""
        anchors = self.anchors[row]
        known = np.where(self.signals[row, :, _TRUST], np.inf, anchors) if self._has_trust else anchors
        return known.tolist()  # type: ignore[no-any-return]

    def stretch(self, rows: slice) -> Stretch:
        fields = self.signals[rows].transpose(2, 0, 1) if self._has_trust else None
        prices = self._closes[rows], self._lows[rows]
        return Stretch(self.times[rows], self._closed_at[rows], *prices, self.anchors[rows], fields)

    def note_skipped(self, row: int, wanted: Floats) -> None:
        if self._has_trust:
            self._tilted.append((slice(row, row + len(wanted)), wanted))

    def note_decision(self, row: int, column: int, decision: TradeDecision) -> None:
        aim, signal, nan = decision.aim, decision.signal, math.nan
        target = decision.target if aim or decision.order else nan
        view = (aim.target, signal.base_exposure, signal.edge_bps) if aim and signal else (nan, nan, nan)
        self._decided.append((row, column, self._run.code_of(decision.reason), target, *view))

    def record(self) -> None:
        """Write all the rows into the run."""
        run, rows, wanted = self._run, self.rows, self.anchors.copy()
        for part, tilted in self._tilted:
            wanted[part] = tilted
        counts, which = np.unique(self.traded.sum(axis=1).clip(min=1), return_inverse=True)
        shares, caps = (
            (1 / counts)[which, None],
            np.array([run.rules.cap(1 / n) for n in counts])[which, None],
        )
        no_view = np.isnan(wanted)
        reasons = np.where(no_view, run.code_of("warming_up"), run.code_of("in_band"))
        reasons = np.where(self.traded, reasons, run.code_of("not_traded")) * self.has_bar
        bases, edges = (np.where(no_view, np.nan, self.signals[..., field]) for field in (_BASE, _EDGE))
        targets = np.minimum(wanted, caps)
        if self._decided:
            places, values = np.split(np.array(self._decided).T, [2])
            for matrix, decided in zip((reasons, targets, wanted, bases, edges), values, strict=True):
                matrix[tuple(places.astype(np.int64))] = decided
        run.reasons[rows], run.base_exposures[rows], run.edges_bps[rows] = reasons, bases, edges
        run.wanted[rows], run.targets[rows] = wanted * shares, targets * shares
