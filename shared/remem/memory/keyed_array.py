"""Numbers kept by id in one dense array, for arithmetic on all of them at once."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from remem.market.candles import Ints


class KeyedArray:
    """One column for each id, in no particular order."""

    def __init__(self, height: int, dtype: DTypeLike) -> None:
        self._places: dict[int, int] = {}
        self._ids = np.empty(64, dtype=np.int64)
        self._values = np.empty((height, 64), dtype=dtype)

    def __len__(self) -> int:
        return len(self._places)

    @property
    def ids(self) -> Ints:
        return self._ids[: len(self)]

    @property
    def values(self) -> NDArray[Any]:
        return self._values[:, : len(self)]

    def put(self, ids: list[int], columns: ArrayLike) -> None:
        """`columns` holds one sequence of numbers for each id."""
        places = [self._places.setdefault(key, len(self._places)) for key in ids]
        if (missing := len(self) - len(self._ids)) > 0:
            more = missing + len(self._ids) // 2
            self._ids = np.pad(self._ids, (0, more))
            self._values = np.pad(self._values, ((0, 0), (0, more)))
        self._ids[places] = ids
        self._values.T[places] = columns

    def discard(self, key: int) -> None:
        place = self._places.pop(key, None)
        last = len(self)
        if place is not None and place != last:
            self._ids[place] = self._ids[last]
            self._values[:, place] = self._values[:, last]
            self._places[int(self._ids[place])] = place
