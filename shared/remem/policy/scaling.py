"""Brings a network's inputs to unit size, and tells which of its three streams are there."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from remem.market.candles import Floats

STREAM_NAMES = ("state", "memory", "strategy")
_INPUT_LIMIT = 4.0
_SMALLEST_SCALE = 0.05
_FEWEST_VALUES = 50


@dataclass(frozen=True, eq=False)
class Scaling:
    names: tuple[str, ...]
    """Each is `stream.feature`, and a stream's are together."""
    mean: Floats
    """NaN for an input that training hardly saw, which then counts as missing ever after."""
    scale: Floats

    @classmethod
    def of(cls, names: tuple[str, ...], rows: Floats) -> Self:
        mean, scale = np.full(len(names), np.nan), np.ones(len(names))
        for place in range(len(names)):  # one at a time, since a copy of all the rows can be large
            if np.count_nonzero(~np.isnan(column := rows[:, place].copy())) >= min(_FEWEST_VALUES, len(rows)):
                mean[place], scale[place] = np.nanmean(column), max(float(np.nanstd(column)), _SMALLEST_SCALE)
        return cls(names, mean, scale)

    @cached_property
    def membership(self) -> Floats:
        """By input and stream: 1 where the input belongs to the stream."""
        streams = np.array([name.partition(".")[0] for name in self.names])
        return np.asarray(streams[:, None] == STREAM_NAMES, dtype=np.float64)

    @cached_property
    def widths(self) -> list[int]:
        return [int(width) for width in self.membership.sum(axis=0)]

    def standardise(self, rows: Floats) -> tuple[Floats, Floats]:
        """The inputs with zeros where they are missing, and by row and stream whether any is present."""
        scaled = rows - self.mean
        scaled /= self.scale
        missing = np.isnan(scaled.clip(-_INPUT_LIMIT, _INPUT_LIMIT, out=scaled))
        np.copyto(scaled, 0, where=missing)
        absent = [stream.all(axis=-1) for stream in np.split(missing, np.cumsum(self.widths)[:-1], axis=-1)]
        return scaled, np.where(np.stack(absent, axis=-1), 0.0, 1.0)

    def streams(self, inputs: Floats) -> list[Floats]:
        return np.split(inputs, np.cumsum(self.widths)[:-1], axis=1)
