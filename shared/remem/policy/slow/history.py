"""Years of days as arrays: every symbol's slow states, and what recall would have answered on each day."""

from collections.abc import Sequence
from functools import cached_property
from itertools import accumulate

import numpy as np

from remem.contracts.memory import SLOW_RECALL_FEATURES
from remem.market.candles import Bools, Candles, Floats, Ints
from remem.market.daily import daily_bars
from remem.market.slow import SLOW_FEATURES
from remem.market.slow_frames import SlowFrames
from remem.memory.index.arrays import ArrayIndex
from remem.memory.slow.memory import SlowMemory
from remem.settings.slow import SlowSettings


class SlowHistory:
    """The symbols' days lie end to end, in order of symbol. A row is one symbol's day.

    Nothing is worked out until it is asked for.
    """

    def __init__(
        self, settings: SlowSettings, market: Sequence[Candles], history: Sequence[Candles] = ()
    ) -> None:
        """The days are those of `history`, and the others that can be made from `market`."""
        self._neighbours, self._market, self._history = settings.neighbours, market, history

    @cached_property
    def daily(self) -> dict[str, Candles]:
        return daily_bars(self._market, self._history)

    @cached_property
    def frames(self) -> SlowFrames:
        return SlowFrames.of(self.daily)

    @cached_property
    def first_rows(self) -> dict[str, int]:
        return dict(zip(self.frames, accumulate(map(len, self.frames.values()), initial=0), strict=False))

    @cached_property
    def states(self) -> Floats:
        return np.concatenate([np.empty((0, len(SLOW_FEATURES))), *(f.states for f in self.frames.values())])

    @cached_property
    def known_at(self) -> Ints:
        return np.concatenate([np.empty(0, dtype=np.int64), *(f.known_at for f in self.frames.values())])

    def recall(self, rows: Ints) -> Floats:
        """Each day as of its own close. A day is searched for once, when it is first asked about."""
        features, searched = self._searches
        if len(new := np.unique(rows[~searched[rows]])):
            features[new] = self._memory.recall_block(self.states[new], self.known_at[new])
            searched[new] = True
        return features[rows]

    @cached_property
    def _searches(self) -> tuple[Floats, Bools]:
        return np.empty((len(self.states), len(SLOW_RECALL_FEATURES))), np.zeros(len(self.states), dtype=bool)

    @cached_property
    def _memory(self) -> SlowMemory:
        memory = SlowMemory(ArrayIndex(), self._neighbours)
        memory.observe(self.frames.values())
        return memory
