"""A perpetual's funding: at each settlement, longs pay shorts a rate on their positions, or the reverse."""

from bisect import bisect_right
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from remem.market.candles import Candles, Floats, Ints
from remem.times import DAY, HOUR, MINUTE, NEVER

BASE_RATE, BASE_INTERVAL = 0.0001, 8 * HOUR
"""What Binance charges while a perpetual trades at its index."""

Settlement = tuple[int, float, float]
"""The time, the rate as a fraction, and the mark price or 0."""


@dataclass(frozen=True, eq=False)
class Funding:
    """One symbol's settlements, in order of time. They need keep to no grid."""

    symbol: str
    times: Ints
    rates: Floats
    marks: Floats
    """0 where the mark price is not known."""

    @classmethod
    def from_rows(cls, symbol: str, rows: Iterable[Settlement] = ()) -> Self:
        """The exchange stamps a settlement some milliseconds late. Of two in one minute, the first counts."""
        table = np.array(list(rows), dtype=np.float64).reshape(-1, 3)
        times, firsts = np.unique(table[:, 0].astype(np.int64) // MINUTE * MINUTE, return_index=True)
        return cls(symbol, times, table[firsts, 1], table[firsts, 2])

    def __len__(self) -> int:
        return len(self.times)

    @cached_property
    def rows(self) -> list[Settlement]:
        return list(zip(self._times, self.rates.tolist(), self.marks.tolist(), strict=True))

    @cached_property
    def _times(self) -> list[int]:
        return list(self.times.tolist())

    def between(self, after: int, until: int) -> Sequence[Settlement]:
        """Those later than `after`, up to and including `until`."""
        return self.rows[bisect_right(self._times, after) : bisect_right(self._times, until)]

    def next_after(self, time: int) -> int:
        index = bisect_right(self._times, time)
        return self._times[index] if index < len(self) else NEVER

    def with_rows(self, rows: Iterable[Settlement]) -> Self:
        """Where both have a settlement, its own stays."""
        return self.from_rows(self.symbol, [*self.rows, *rows])

    def unrecorded(self, candles: Candles) -> Ints:
        """The usual settlements of the UTC days that have none, within those bars. Midnight ends its day."""
        if not len(candles):
            return self.times[:0]
        first = (int(candles.open_time[0]) // BASE_INTERVAL + 1) * BASE_INTERVAL
        usual = np.arange(first, int(candles.known_at[-1]) + 1, BASE_INTERVAL)
        return np.compress(~np.isin((usual - 1) // DAY, (self.times - 1) // DAY), usual)

    def completed_by(self, candles: Candles) -> Self:
        """What is charged over those bars: the base rate on days without a record, and each with a mark.

        A mark that is not known is the last price that was: a bar's close, or the open of one under way.
        """
        if not len(candles):
            return self.from_rows(self.symbol)
        recorded = self.between(int(candles.open_time[0]), int(candles.known_at[-1]))
        assumed = [(time, BASE_RATE, 0.0) for time in self.unrecorded(candles).tolist()]
        whole = self.from_rows(self.symbol, [*recorded, *assumed])
        begun = candles.open_time.searchsorted(whole.times) - 1
        prices = np.where(candles.known_at[begun] <= whole.times, candles.close[begun], candles.open[begun])
        return type(self)(
            self.symbol, whole.times, whole.rates, np.where(whole.marks > 0, whole.marks, prices)
        )
