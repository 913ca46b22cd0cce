"""Years of days as arrays: every symbol's slow states, and what recall would have answered on each day."""

from collections.abc import Mapping
from functools import cached_property
from itertools import accumulate

import numpy as np

from remem.contracts.memory import SLOW_RECALL_FEATURES
from remem.market.candles import Candles, Floats, Ints
from remem.market.slow import SLOW_FEATURES
from remem.market.slow_frames import SlowFrames
from remem.memory.index.arrays import ArrayIndex
from remem.memory.slow.memory import SlowMemory
from remem.settings.slow import SlowSettings


class SlowHistory:
    """The symbols' days lie end to end, in order of symbol. A row is one symbol's day."""

    def __init__(self, daily: Mapping[str, Candles], settings: SlowSettings) -> None:
        self.frames = SlowFrames.of(daily)
        frames = self.frames.values()
        self.first_rows = dict(zip(self.frames, accumulate(map(len, frames), initial=0), strict=False))
        self.states = np.concatenate([np.empty((0, len(SLOW_FEATURES))), *(each.states for each in frames)])
        self.known_at = np.concatenate([np.empty(0, dtype=np.int64), *(each.known_at for each in frames)])
        self._neighbours = settings.neighbours
        self._recall = np.empty((len(self.states), len(SLOW_RECALL_FEATURES)))
        self._recalled = np.zeros(len(self.states), dtype=bool)

    @cached_property
    def memory(self) -> SlowMemory:
        memory = SlowMemory(ArrayIndex(), self._neighbours)
        memory.observe(self.frames.values())
        return memory

    def rows_at(self, symbol: str, times: Ints) -> Ints:
        """For each time, the row of the symbol's day that is in force, or -1."""
        if symbol not in self.frames:
            return np.full(len(times), -1)
        days = self.frames[symbol].rows_at(times)
        return np.where(days >= 0, self.first_rows[symbol] + days, -1)

    def recall(self, rows: Ints) -> Floats:
        """Each day as of its own close. A day is searched for once, when it is first asked about."""
        if len(new := np.unique(rows[~self._recalled[rows]])):
            self._recall[new] = self.memory.recall_block(self.states[new], self.known_at[new])
            self._recalled[new] = True
        return self._recall[rows]
