"""Slow episodes, as columns. There are tens of thousands, and none ever changes, so they need no records."""

from collections.abc import Iterable, Sequence
from typing import Self

import numpy as np

from remem.market.feature_sets import SLOW_SET
from remem.market.slow import SLOW_FEATURES, SlowFrame, slow_volatility
from remem.memory.episodes import EpisodeColumns
from remem.memory.records import EpisodeOutcome, Record

PEGGED_BELOW = 0.05
"""A coin with less yearly volatility than this is held to a price, and teaches nothing about trends."""


class SlowEpisodes(EpisodeColumns):
    @classmethod
    def of_frames(cls, frames: Iterable[SlowFrame]) -> Self:
        """One for each day whose next week is complete."""
        return cls.join([cls._of_frame(frame) for frame in frames])

    @classmethod
    def _of_frame(cls, frame: SlowFrame) -> Self:
        outcomes, known_at = frame.outcomes()
        states, times = frame.states[outcomes.index], frame.known_at[outcomes.index]
        episodes = cls(np.full(len(states), frame.symbol), times, known_at, states, outcomes.as_rows())
        return episodes[slow_volatility(states) >= PEGGED_BELOW]

    @classmethod
    def of_records(cls, records: Sequence[Record]) -> Self:
        return cls(
            np.array([record.symbols[0] for record in records], dtype=np.str_),
            np.array([record.time for record in records], dtype=np.int64),
            np.array([record.known_at for record in records], dtype=np.int64),
            np.array([record.state for record in records]).reshape(-1, len(SLOW_FEATURES)),
            np.array([record.result for record in records]).reshape(-1, len(EpisodeOutcome._fields)),
        )

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        return super().join(parts) if parts else cls.of_records([])

    def record(self, row: int, memory_id: int) -> Record:
        record = self._record(row, "long", SLOW_SET)
        record.id = memory_id
        return record
