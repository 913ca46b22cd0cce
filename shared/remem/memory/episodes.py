"""Episodes, made from candles alone: one for each symbol and step, once its horizon has passed."""

import zlib
from dataclasses import dataclass
from itertools import repeat

import numpy as np

from remem.contracts.memory import Layer
from remem.market.candles import Floats, Ints
from remem.market.feature_sets import FAST_SET
from remem.market.frame import FeatureFrame
from remem.memory.layers import FULL_IMPORTANCE, RULES, Layers
from remem.memory.records import EpisodeOutcome, Record

_ORDINARY_Z = 1.5
_IMPORTANCE_PER_Z = 20.0
# One episode in so many stays in the sample for so many days. The strides share no factor with 24 or 7,
# so every hour of the week is kept equally often.
_THINNING = ((25, 365), (5, 210), (1, 120))
_RETURN_Z = EpisodeOutcome._fields.index("return_z")


@dataclass(slots=True)
class EpisodeDraft:
    """Far cheaper than its `Record`."""

    symbol: str
    time: int
    known_at: int
    sampled_until: int
    state: Floats
    result: list[float]
    """The fields of an `EpisodeOutcome`."""

    def record(self) -> Record:
        result = EpisodeOutcome._make(self.result)
        return Record(
            kind="episode",
            layer="short",
            time=self.time,
            known_at=self.known_at,
            symbols=(self.symbol,),
            feature_set=FAST_SET,
            state=self.state.copy(),
            result=result,
            since=self.known_at,
            importance=importance_of(result.return_z, "short"),
            sampled_until=self.sampled_until,
        )

    @property
    def is_ordinary(self) -> bool:
        """Whether it will begin in the short layer."""
        return importance_of(self.result[_RETURN_Z], "short") < RULES["middle"].start


class EpisodeMaker:
    """Takes each symbol's frame whole or in pieces, and makes the same episodes either way."""

    def __init__(self, layers: Layers) -> None:
        self._layers = layers
        self._tails: dict[str, FeatureFrame] = {}

    def make(self, frame: FeatureFrame) -> list[EpisodeDraft]:
        """The episodes that these bars complete. Bars that were given before are skipped."""
        scale = self._layers.timescale
        if tail := self._tails.get(frame.symbol):
            seen = int(tail.known_at[-1])
            frame = FeatureFrame.join(tail, frame[int(np.searchsorted(frame.known_at, seen, "right")) :])
        if not len(frame):
            return []
        times = frame.known_at
        # The bar before the first open horizon stays too: it tells whether the next one starts a step.
        first_open = int(np.searchsorted(times, times[-1] - scale.horizon, "right"))
        kept = frame[max(0, first_open - 1) :]
        self._tails[frame.symbol] = FeatureFrame(kept.candles[np.arange(len(kept))], kept.states.copy())

        first_bars_of_steps = np.flatnonzero(np.diff(times // scale.step)) + 1
        outcomes = frame.outcomes(first_bars_of_steps)
        starts = times[outcomes.index]
        # Over a weekend, only the next bar shows that the horizon has passed.
        known = times[np.searchsorted(times, starts + scale.horizon)]
        results = np.column_stack([getattr(outcomes, name) for name in EpisodeOutcome._fields])
        leaves = known + self._times_in_sample(frame.symbol, starts)
        moments, states = (each.tolist() for each in (starts, known, leaves)), frame.states[outcomes.index]
        return [*map(EpisodeDraft, repeat(frame.symbol), *moments, states, results.tolist())]

    def _times_in_sample(self, symbol: str, times: Ints) -> Ints:
        """Settled by the clock and never by the outcome. Symbols take turns, as they move together."""
        turns = times // self._layers.timescale.step + zlib.crc32(symbol.encode())
        kept = [turns % stride == 0 for stride, _ in _THINNING]
        return np.select(kept, [self._layers.days(days) for _, days in _THINNING])


def importance_of(return_z: float, layer: Layer) -> float:
    """A loss counts as much as a gain."""
    surprise = max(0.0, abs(return_z) - _ORDINARY_Z)
    return min(RULES[layer].start + _IMPORTANCE_PER_Z * surprise, FULL_IMPORTANCE)
