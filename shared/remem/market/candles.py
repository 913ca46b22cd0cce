"""One symbol's closed candles, as columns."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from remem.errors import UserError
from remem.times import FIRST_MONDAY, WEEK, interval_name

if TYPE_CHECKING:
    import polars as pl

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]
Row = tuple[int, float, float, float, float, float]
"""Open time, open, high, low, close, volume."""

COLUMNS = ("open_time", "open", "high", "low", "close", "volume")


@dataclass(frozen=True, eq=False)
class Candles:
    """In order of time, without duplicates. Holes stay holes."""

    symbol: str
    interval: int
    open_time: Ints
    open: Floats
    high: Floats
    low: Floats
    close: Floats
    volume: Floats

    @classmethod
    def from_rows(cls, symbol: str, interval: int, rows: Iterable[Row]) -> Self:
        table = np.array(list(rows), dtype=np.float64).reshape(-1, len(COLUMNS))
        return cls(symbol, interval, table[:, 0].astype(np.int64), *np.ascontiguousarray(table.T[1:]))

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        """Put stretches that follow one another end to end."""
        columns = (np.concatenate([getattr(part, name) for part in parts]) for name in COLUMNS)
        return cls(parts[0].symbol, parts[0].interval, *columns)

    def __len__(self) -> int:
        return len(self.open_time)

    def __getitem__(self, which: slice | Ints | Bools) -> Self:
        part = object.__new__(type(self))  # strategies slice on every bar, and a frozen `__init__` is slow
        fields = vars(part)
        fields["symbol"], fields["interval"] = self.symbol, self.interval
        if type(which) is str:  # type: ignore[comparison-overlap]
            raise UserError(f"Bars are no frame. Write bars.{which}, or make one with bars.to_pandas().")
        fields["open_time"], fields["volume"] = self.open_time[which], self.volume[which]
        fields["open"], fields["close"] = self.open[which], self.close[which]
        fields["high"], fields["low"] = self.high[which], self.low[which]
        return part

    @property
    def known_at(self) -> Ints:
        """When each candle closed. A decision on a candle carries this time."""
        return self.open_time + self.interval

    def between(self, start: int | None = None, end: int | None = None) -> Self:
        """The candles that open at or after `start` and before `end`."""
        first = 0 if start is None else int(np.searchsorted(self.open_time, start))
        last = len(self) if end is None else int(np.searchsorted(self.open_time, end))
        return self[first:last]

    def filled_from(self, other: Self) -> Self:
        """These candles, and those of `other` at the times that these lack."""
        both = self.join([self, other])
        return both[np.unique(both.open_time, return_index=True)[1]]

    def resampled(self, interval: int) -> Self:
        """Longer bars, whose length is a multiple of these. The first and the last may be incomplete.

        A bar that straddles a boundary, such as an hour from 03:30, goes to the period in which it closes.
        So a longer bar holds nothing from after its end.
        """
        if interval == self.interval or not len(self):
            return replace(self, interval=interval)
        opens, firsts = np.unique(period_start(self.known_at - 1, interval), return_index=True)
        lasts = np.append(firsts[1:], len(self)) - 1
        high, low = np.maximum.reduceat(self.high, firsts), np.minimum.reduceat(self.low, firsts)
        volume = np.add.reduceat(self.volume, firsts).round(8)
        return type(self)(
            self.symbol, interval, opens, self.open[firsts], high, low, self.close[lasts], volume
        )

    def to_polars(self) -> "pl.DataFrame":
        """A frame with these columns. `open_time` is a time in UTC."""
        import polars as pl  # slow to import, and a live strategy may never need it

        frame = pl.DataFrame({name: getattr(self, name) for name in COLUMNS})
        return frame.with_columns(pl.col("open_time").cast(pl.Datetime("ms", "UTC")))

    def to_pandas(self) -> Any:
        """A frame of the prices and the volume, indexed by `open_time` in UTC."""
        try:
            import pandas as pd
        except ModuleNotFoundError:
            raise UserError("This needs `pip install pandas`. Or use to_polars().") from None
        index = pd.DatetimeIndex(self.open_time.astype("datetime64[ms]"), tz="UTC", name="open_time")
        return pd.DataFrame({name: getattr(self, name) for name in COLUMNS[1:]}, index)

    def rows(self) -> list[Row]:
        return list(zip(*(getattr(self, name).tolist() for name in COLUMNS), strict=True))


def period_start(times: Ints, length: int) -> Ints:
    """The UTC boundary at or before each time. Weeks start on Monday, as the exchange's do."""
    origin = FIRST_MONDAY if length % WEEK == 0 else 0
    return (times - origin) // length * length + origin


def require_one_interval(market: Sequence[Candles]) -> None:
    if len({candles.interval for candles in market}) > 1:
        found = ", ".join(f"{candles.symbol} {interval_name(candles.interval)}" for candles in market)
        raise UserError(f"The data has different bar intervals ({found}). Pick one with --interval.")
