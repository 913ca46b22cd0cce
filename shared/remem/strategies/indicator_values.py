"""Calls an indicator's function, reads what it gives, and checks that it does not look ahead."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from remem.errors import UserError
from remem.market.candles import Candles
from remem.times import iso

Values: TypeAlias = Any
"""An array with a value for each bar, or a tuple or a dict of such arrays."""

LOOKED_BACK = 2
"""So many of the latest values can always be read."""
_CUTS_OF_A_KIND = 6
_ROUNDING = 1e-9


class _TooFew(np.ndarray[Any, Any]):
    """Reads as having no value before its start, so that a crossing can be tested from the very first bar."""

    def __getitem__(self, which: Any) -> Any:
        if isinstance(which, int) and -LOOKED_BACK <= which < -len(self):
            return np.nan if self.dtype.kind == "f" else self.dtype.type()
        return super().__getitem__(which)


class Lines(NamedTuple):
    """What a function gave, as read-only arrays."""

    arrays: Sequence[NDArray[Any]]
    names: Sequence[object] | None = None
    """The keys of a dict, or the columns of a frame."""
    is_several: bool = True

    @property
    def only(self) -> NDArray[Any] | None:
        return None if self.is_several else self.arrays[0]

    def first(self, count: int) -> Values:
        parts = [each[:count] if count >= LOOKED_BACK else each[:count].view(_TooFew) for each in self.arrays]
        if not self.is_several:
            return parts[0]
        return tuple(parts) if self.names is None else dict(zip(self.names, parts, strict=True))


def lines_of(function: Callable[..., object], bars: Candles, parameters: Mapping[str, object]) -> Lines:
    try:
        given: Any = function(bars, **parameters)
    except TypeError as error:
        if Candles.__name__ not in str(error):
            raise
        raise UserError(
            f"The indicator {_name_of(function)} cannot use the bars as they are ({error}). Give a function "
            "that picks what it needs, such as `lambda bars: talib.RSI(bars.close)` or `bars.to_pandas()`."
        ) from error
    line = partial(_line, function, len(bars))
    if isinstance(given, Mapping) or hasattr(given, "columns"):
        names = list(getattr(given, "columns", given))
        return Lines([line(given[name]) for name in names], names)
    if isinstance(given, tuple | list) and given and np.ndim(given[0]) and len(given[0]) == len(bars):
        return Lines([*map(line, given)])
    return Lines([line(given)], is_several=False)


def _line(function: Callable[..., object], bars: int, given: object) -> NDArray[Any]:
    values = np.asarray(given)
    if not values.ndim or len(values) != bars:
        gave = f"{len(values):,} values" if values.ndim else "None" if given is None else "a single value"
        raise UserError(
            f"The indicator {_name_of(function)} gave {gave} for {bars:,} bars. "
            "It must give one for each bar, with NaN where it has none yet."
        )
    if values.dtype == object:
        try:
            values = values.astype(np.float64)
        except (TypeError, ValueError):
            values = values.astype(str)
    return np.frombuffer(values.tobytes(), values.dtype).reshape(values.shape)


def require_same_past(
    function: Callable[..., object], bars: Candles, parameters: Mapping[str, object], whole: Lines, known: int
) -> None:
    """Refuse a function whose values change when later bars are cut off. `known` bars have closed so far."""
    for count in _cuts(whole, len(bars), known):
        cut = None
        with suppress(Exception), warnings.catch_warnings(action="ignore"):  # it may need more bars than that
            cut = lines_of(function, bars[:count], parameters)
        for with_later, without in zip(whole.arrays, cut.arrays if cut else (), strict=False):
            if len(rows := _differing_rows(with_later[:count], without)):
                row = rows[-1]
                raise UserError(
                    f"The indicator {_name_of(function)} looks ahead. For {bars.symbol}'s bar of "
                    f"{iso(bars.open_time[row])} it gives {with_later[row]}, but {without[row]} when later "
                    "bars are cut off. Use only a bar and those before it: no shift(-1), centred window, "
                    "backfill, or mean of all the bars."
                )


def _cuts(whole: Lines, bars: int, known: int) -> list[int]:
    """A few places to cut, since each costs a call.

    A signal that peeks only now and then, such as a swing high, shows it on the bars where it changes.
    """
    counts = {known, 2, 10, bars // 3, bars - 1}
    for values in whole.arrays:
        if values.dtype.kind in "biuf" and values.size:
            numbers = values.astype(np.float64).reshape(bars, -1)
            steps = np.abs(np.diff(np.nan_to_num(numbers), axis=0)).sum(axis=1)
            changes = np.flatnonzero(steps)
            most = min(_CUTS_OF_A_KIND, len(changes))
            largest = changes[np.argpartition(-steps[changes], most - 1)[:most]] if most else changes
            counts.update((np.append(changes[:_CUTS_OF_A_KIND], largest) + 2).tolist())
    return sorted(count for count in counts if 0 < count < bars)


def _differing_rows(one: NDArray[Any], other: NDArray[Any]) -> NDArray[np.intp]:
    if one.shape != other.shape or one.tobytes() == other.tobytes():
        return np.empty(0, np.intp)
    if one.dtype.kind == "f":
        sizes = np.abs(one[np.isfinite(one)])
        noise = _ROUNDING * sizes.mean() if sizes.size else 0
        same = np.isclose(one, other, rtol=_ROUNDING, atol=noise, equal_nan=True)
    else:
        same = (one == other) | ((one != one) & (other != other))  # a missing time is not equal to itself
    return np.flatnonzero(~same.reshape(len(one), -1).all(axis=1))


def _name_of(function: Callable[..., object]) -> str:
    function = function.func if isinstance(function, partial) else function
    return f"`{getattr(function, '__name__', type(function).__name__)}`"
