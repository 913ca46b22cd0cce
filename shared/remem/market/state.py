"""The market state: a short, scale-free description of a symbol after each bar.

Window sums are differences of running integer totals. They are exact, so a state is the same to
the last digit whether its bars came all at once, one by one, or after a restart.
"""

import numpy as np

from remem.market.candles import Candles, Floats, Ints
from remem.market.timescale import Timescale
from remem.times import DAY, FIRST_MONDAY, WEEK, YEAR, interval_name

# The values are in horizons. The keys identify features in stored data, and are true lengths only at the
# four-hour horizon: show users `feature_names`.
WINDOWS = {"15m": 1 / 16, "1h": 1 / 4, "2h": 1 / 2, "4h": 1, "8h": 2, "1d": 6, "3d": 18, "7d": 42}
_VOL_WINDOWS = ("15m", "1h", "4h", "7d")
_VOLUME_WINDOWS = ("1h", "4h")
FEATURES = (
    *(f"return_{name}" for name in WINDOWS),
    *(f"vol_{name}" for name in _VOL_WINDOWS),
    "vol_level",
    "range_1h",
    *(f"volume_{name}" for name in _VOLUME_WINDOWS),
    *("day_sin", "day_cos", "week_sin", "week_cos", "weekend"),
)
COLUMN = {name: index for index, name in enumerate(FEATURES)}

REFERENCE_VOL = 0.5
"""The annual volatility at which `vol_level` is zero."""
VOL_FLOOR = 0.02
"""Annual. Keeps every ratio finite in a market that does not move."""
LIMIT = 6.0

_AT = {name: index for index, name in enumerate(WINDOWS)}
_RETURN_UNIT, _SQUARE_UNIT, _VOLUME_UNIT = 1e10, 1e14, 1e4


def _window_spans(timescale: Timescale) -> dict[str, int]:
    return {
        name: max(1, round(timescale.horizon_bars * horizons)) * timescale.interval
        for name, horizons in WINDOWS.items()
    }


def window_names(timescale: Timescale) -> dict[str, str]:
    """The true length of each of `WINDOWS`. On daily bars "7d" is "336d"."""
    return {
        name: interval_name(span) if span % DAY else f"{span // DAY}d"
        for name, span in _window_spans(timescale).items()
    }


def feature_names(timescale: Timescale) -> tuple[str, ...]:
    """`FEATURES`, with each window named for its true length."""
    lengths = window_names(timescale)
    parts = (name.partition("_") for name in FEATURES)
    return tuple(kind + joint + lengths.get(window, window) for kind, joint, window in parts)


class StateTracker:
    """Turns one symbol's candles, given in order, into states. Holds one lookback of totals."""

    def __init__(self, timescale: Timescale) -> None:
        self._scale = timescale
        self._spans = np.array(list(_window_spans(timescale).values()), dtype=np.int64)
        self._times: Ints = np.empty(0, dtype=np.int64)
        self._totals: Ints = np.zeros((1, 5), dtype=np.int64)
        self._size = 0
        self._last_close = np.nan

    @property
    def last_open_time(self) -> int | None:
        return int(self._times[self._size - 1]) if self._size else None

    def extend(self, candles: Candles) -> Floats:
        """One row per candle. A row is all NaN until the lookback holds a day's worth of bars."""
        block = 4_096  # so that the temporary arrays stay in the cache
        states = np.empty((len(candles), len(FEATURES)))
        for start in range(0, len(candles), block):
            part = candles if len(candles) <= block else candles[start : start + block]
            states[start : start + block] = self._describe(part.known_at, self._window_sums(part))
        return states

    def _window_sums(self, candles: Candles) -> Floats:
        """By candle and window: the count and the sums of returns, squares, ranges and volume."""
        last = self.last_open_time
        if last is not None and candles.open_time[0] <= last:
            raise ValueError(f"{candles.symbol}: candles must arrive once each, in order")
        terms = self._terms(candles, last)
        self._make_room(len(candles), int(candles.open_time[0]))
        first, self._size = self._size, self._size + len(candles)
        self._times[first : self._size] = candles.open_time
        totals = self._totals[first] + np.cumsum(terms, axis=0)
        self._totals[first + 1 : self._size + 1] = totals
        self._last_close = candles.close[-1]
        starts = self._times[: self._size].searchsorted(candles.open_time - self._spans[:, None], "right")
        return np.asarray(totals[:, None, :] - self._totals.take(starts.T, axis=0), dtype=np.float64)

    def _terms(self, candles: Candles, last_open_time: int | None) -> Ints:
        before = np.concatenate(([last_open_time or 0], candles.open_time[:-1]))
        previous = np.concatenate(([self._last_close], candles.close[:-1]))
        # After a hole a bar's return runs from its own open, so none is taken across the hole.
        joined = (candles.open_time - before <= self._scale.longest_gap) & ~np.isnan(previous)
        returns = np.log(candles.close / np.where(joined, previous, candles.open)).clip(-1, 1)
        ranges = np.minimum(np.log(candles.high / candles.low), 1)
        terms = np.empty((len(candles), 5))
        terms[:, 0] = 1
        terms[:, 1] = returns * _RETURN_UNIT
        terms[:, 2] = returns**2 * _SQUARE_UNIT
        terms[:, 3] = ranges**2 * (_SQUARE_UNIT / (4 * np.log(2)))  # Parkinson's variance
        terms[:, 4] = np.sqrt(candles.volume) * _VOLUME_UNIT
        return np.rint(terms).astype(np.int64)

    def _make_room(self, count: int, next_open_time: int) -> None:
        if self._size + count <= len(self._times):
            return
        keep_from = int(np.searchsorted(self._times[: self._size], next_open_time - self._spans[-1]))
        kept = self._size - keep_from
        times = np.empty(kept + count + 512, dtype=np.int64)
        totals = np.empty((len(times) + 1, 5), dtype=np.int64)
        times[:kept] = self._times[keep_from : self._size]
        totals[: kept + 1] = self._totals[keep_from : self._size + 1]
        self._times, self._totals, self._size = times, totals, kept

    def _describe(self, known_at: Ints, sums: Floats) -> Floats:
        counts = sums[:, :, 0]
        bars_a_year = YEAR / self._scale.interval
        floor = VOL_FLOOR**2 / bars_a_year
        variance = sums[:, :, 2] / counts / _SQUARE_UNIT + floor
        trailing = variance[:, _AT["1d"], None]
        ranged = sums[:, _AT["1h"], 3, None] / counts[:, _AT["1h"], None] / _SQUARE_UNIT + floor
        volume = sums[:, :, 4] / counts + 1
        states = np.concatenate(
            [
                sums[:, :, 1] / _RETURN_UNIT / np.sqrt(trailing * counts),
                0.5 * np.log(variance[:, [_AT[name] for name in _VOL_WINDOWS]] / trailing),
                0.5 * np.log(trailing * (bars_a_year / REFERENCE_VOL**2)),
                0.5 * np.log(ranged / trailing),
                2 * np.log(volume[:, [_AT[name] for name in _VOLUME_WINDOWS]] / volume[:, _AT["7d"], None]),
                self._calendar(known_at),
            ],
            axis=1,
        )
        states = states.clip(-LIMIT, LIMIT).round(4)
        states[counts[:, _AT["7d"]] < self._spans[_AT["1d"]] // self._scale.interval] = np.nan
        return states

    def _calendar(self, known_at: Ints) -> Floats:
        columns = np.zeros((len(known_at), 5))
        if self._scale.horizon < DAY:  # a longer horizon spans the cycles, so they say nothing
            day = known_at % DAY * (2 * np.pi / DAY)
            week = (known_at - FIRST_MONDAY) % WEEK * (2 * np.pi / WEEK)
            columns[:, 0], columns[:, 1] = np.sin(day), np.cos(day)
            columns[:, 2], columns[:, 3] = np.sin(week), np.cos(week)
            columns[:, 4] = (known_at + self._scale.horizon // 2 - FIRST_MONDAY) % WEEK >= 5 * DAY
        return columns


def annual_vol(states: Floats) -> Floats:
    """The trailing day's volatility, annualised. Takes one state or many."""
    return REFERENCE_VOL * np.exp(states[..., COLUMN["vol_level"]])


def horizon_vol(states: Floats, timescale: Timescale) -> Floats:
    """The trailing day's volatility over one horizon: the unit that outcomes are measured in."""
    return annual_vol(states) * float(np.sqrt(timescale.horizon / YEAR))
