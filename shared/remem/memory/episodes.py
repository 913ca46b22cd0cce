"""Episodes, made from candles alone: one for each symbol and step, once its horizon has passed."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Self

import numpy as np
from numpy.typing import NDArray

from remem.contracts.memory import Layer
from remem.market.candles import Bools, Floats, Ints
from remem.market.feature_sets import FAST_SET
from remem.market.frame import FeatureFrame
from remem.memory.layers import FULL_IMPORTANCE, RULES, Layers
from remem.memory.records import EpisodeOutcome, Record

_ORDINARY_Z = 1.5
_IMPORTANCE_PER_Z = 20.0
# Each pair (n, days) keeps every nth episode in the sample that long. No n shares a factor with 24 or 7,
# so every hour of the week is kept equally often.
_THINNING = ((25, 365), (5, 210), (1, 120))
_RETURN_Z = EpisodeOutcome._fields.index("return_z")


@dataclass(frozen=True, eq=False)
class EpisodeColumns:
    """Episodes in arrays, which are far cheaper than their records."""

    symbol: NDArray[np.str_]
    time: Ints
    known_at: Ints
    states: Floats
    outcomes: Floats
    """A row of `EpisodeOutcome` for each."""

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        return cls(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(cls)))

    def __len__(self) -> int:
        return len(self.time)

    def __getitem__(self, which: slice | Ints | Bools) -> Self:
        return type(self)(*(getattr(self, field.name)[which] for field in fields(self)))

    def _record(self, row: int, layer: Layer, feature_set: str) -> Record:
        result, known_at = EpisodeOutcome(*self.outcomes[row].tolist()), self.known_at.item(row)
        return Record(
            kind="episode",
            layer=layer,
            time=self.time.item(row),
            known_at=known_at,
            symbols=(self.symbol.item(row),),
            feature_set=feature_set,
            state=self.states[row].copy(),
            result=result,
            since=known_at,
            importance=importance_of(result.return_z, layer),
        )


@dataclass(frozen=True, eq=False)
class FastEpisodes(EpisodeColumns):
    sampled_until: Ints

    def record(self, row: int) -> Record:
        record = self._record(row, "short", FAST_SET)
        record.sampled_until = self.sampled_until.item(row)
        return record

    def notable(self) -> list[bool]:
        """For each, whether it is important enough to be promoted as it arrives."""
        moves = self.outcomes[:, _RETURN_Z].tolist()
        return [importance_of(move, "short") >= RULES["middle"].start for move in moves]


class EpisodeMaker:
    """Takes each symbol's frame whole or in pieces, and makes the same episodes either way."""

    def __init__(self, layers: Layers) -> None:
        self._layers = layers
        self._tails: dict[str, FeatureFrame] = {}

    def make(self, frame: FeatureFrame) -> FastEpisodes:
        """The episodes that these bars complete. Bars that were given before are skipped."""
        scale = self._layers.timescale
        if tail := self._tails.get(frame.symbol):
            seen = int(tail.known_at[-1])
            frame = FeatureFrame.join(tail, frame[int(np.searchsorted(frame.known_at, seen, "right")) :])
        times = frame.known_at
        if len(frame):
            # The bar before the first open horizon stays too: it tells whether the next one starts a step.
            first_open = int(np.searchsorted(times, times[-1] - scale.horizon, "right"))
            kept = frame[max(0, first_open - 1) :]
            self._tails[frame.symbol] = FeatureFrame(kept.candles[np.arange(len(kept))], kept.states.copy())

        first_bars_of_steps = np.flatnonzero(np.diff(times // scale.step)) + 1
        outcomes = frame.outcomes(first_bars_of_steps)
        starts = times[outcomes.index]
        # Over a weekend, only the next bar shows that the horizon has passed.
        known = times[np.searchsorted(times, starts + scale.horizon)]
        leaves = known + self._times_in_sample(frame.symbol, starts)
        symbols = np.full(len(starts), frame.symbol)
        return FastEpisodes(symbols, starts, known, frame.states[outcomes.index], outcomes.as_rows(), leaves)

    def _times_in_sample(self, symbol: str, times: Ints) -> Ints:
        """How long each episode stays in the sample. It depends on time and symbol, never on the outcome."""
        turns = times // self._layers.timescale.step + zlib.crc32(symbol.encode())
        kept = [turns % stride == 0 for stride, _ in _THINNING]
        return np.select(kept, [self._layers.days(days) for _, days in _THINNING])


def importance_of(return_z: float, layer: Layer) -> float:
    """A loss counts as much as a gain."""
    surprise = max(0.0, abs(return_z) - _ORDINARY_Z)
    return min(RULES[layer].start + _IMPORTANCE_PER_Z * surprise, FULL_IMPORTANCE)
