"""A user's own series of numbers, such as a funding rate or a model's scores."""

from bisect import bisect_right
from typing import Self

import numpy as np

from remem.market.candles import Floats, Ints


class Series:
    """Read-only, and in the order in which the values became known."""

    def __init__(self, known_at: Ints, values: Floats) -> None:
        self.known_at: Ints = np.frombuffer(known_at.astype(np.int64).tobytes(), np.int64)
        self.values: Floats = np.frombuffer(values.astype(np.float64).tobytes(), np.float64)
        self._times = self.known_at.data  # `bisect` on this is quicker than `searchsorted`

    def __len__(self) -> int:
        return len(self.values)

    def __reduce__(self) -> tuple[type[Self], tuple[Ints, Floats]]:
        return type(self), (self.known_at, self.values)

    def values_at(self, time: int) -> Floats:
        """Those that were known by then."""
        return self.values[: bisect_right(self._times, time)]

    def until(self, time: int) -> Self:
        known = self.values_at(time)
        return type(self)(self.known_at[: len(known)], known)
