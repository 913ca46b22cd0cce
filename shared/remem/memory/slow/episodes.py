"""Slow episodes, as columns. There are tens of thousands, and none ever changes, so they need no records."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields
from typing import Self

import numpy as np
from numpy.typing import NDArray

from remem.market.candles import Bools, Floats, Ints
from remem.market.feature_sets import SLOW_SET
from remem.market.slow import SLOW_FEATURES, SlowFrame, slow_volatility
from remem.memory.episodes import importance_of
from remem.memory.records import EpisodeOutcome, Record

PEGGED_BELOW = 0.05
"""A coin with less yearly volatility than this is held to a price, and teaches nothing about trends."""


@dataclass(frozen=True, eq=False)
class SlowEpisodes:
    symbol: NDArray[np.str_]
    time: Ints
    known_at: Ints
    states: Floats
    outcomes: Floats
    """A row of `EpisodeOutcome` for each."""

    @classmethod
    def of_frames(cls, frames: Iterable[SlowFrame]) -> Self:
        """One for each day whose next week is complete."""
        return cls.join([cls._of_frame(frame) for frame in frames])

    @classmethod
    def _of_frame(cls, frame: SlowFrame) -> Self:
        outcomes, known_at = frame.outcomes()
        states = frame.states[outcomes.index]
        results = np.column_stack([getattr(outcomes, name) for name in EpisodeOutcome._fields])
        episodes = cls(
            np.full(len(states), frame.symbol), frame.known_at[outcomes.index], known_at, states, results
        )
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
        if not parts:
            return cls.of_records([])
        return cls(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(cls)))

    def __len__(self) -> int:
        return len(self.time)

    def __getitem__(self, which: Ints | Bools) -> Self:
        return type(self)(*(getattr(self, field.name)[which] for field in fields(self)))

    def record(self, row: int, memory_id: int) -> Record:
        result, known_at = EpisodeOutcome(*self.outcomes[row].tolist()), int(self.known_at[row])
        return Record(
            id=memory_id,
            kind="episode",
            layer="long",
            time=int(self.time[row]),
            known_at=known_at,
            symbols=(str(self.symbol[row]),),
            feature_set=SLOW_SET,
            state=self.states[row],
            result=result,
            since=known_at,
            importance=importance_of(result.return_z, "long"),
        )
