"""Candles with their states, and what followed each of them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from remem.market.candles import Bools, Candles, Floats, Ints
from remem.market.state import VOL_FLOOR, StateTracker, horizon_vol
from remem.market.timescale import Timescale
from remem.times import YEAR


@dataclass(frozen=True, eq=False)
class Outcomes:
    """What the horizon after a bar brought. Each is known one horizon after that bar closed."""

    index: Ints
    """The bars, among those asked about, whose horizon is complete and has no hole."""
    log_return: Floats
    return_z: Floats
    """The return, in trailing volatilities."""
    log_vol_ratio: Floats
    """The log of realised volatility over trailing volatility."""
    drawdown_z: Floats
    """The deepest fall below the starting close, in trailing volatilities. Never negative."""

    @classmethod
    def of(cls, index: Ints, log_return: Floats, realised: Floats, dip: Floats, trailing: Floats) -> Self:
        """`realised` and `trailing` are volatilities over one horizon, and `dip` is a fall in logs."""
        return cls(
            index=index,
            log_return=log_return.round(8),
            return_z=(log_return / trailing).round(4),
            log_vol_ratio=np.log(realised / trailing).round(4),
            drawdown_z=(dip / trailing).round(4),
        )

    def as_rows(self) -> Floats:
        """A row for each bar, with the four measures in the order above."""
        return np.column_stack([self.log_return, self.return_z, self.log_vol_ratio, self.drawdown_z])


@dataclass(frozen=True, eq=False)
class StateFrame:
    """One symbol's candles, and the state after each. A bar without a state has a row of NaN."""

    candles: Candles
    states: Floats

    def __len__(self) -> int:
        return len(self.candles)

    @property
    def symbol(self) -> str:
        return self.candles.symbol

    @cached_property
    def known_at(self) -> Ints:
        return self.candles.known_at

    @cached_property
    def ready(self) -> Bools:
        """Which bars have a state."""
        return ~np.isnan(self.states[:, 0])


class FeatureFrame(StateFrame):
    """At the trading interval, with a row of `FEATURES` for each bar."""

    @classmethod
    def of(cls, candles: Candles) -> Self:
        return cls(candles, StateTracker(Timescale(candles.interval)).extend(candles))

    @classmethod
    def join(cls, first: Self, second: Self) -> Self:
        return cls(
            Candles.join([first.candles, second.candles]), np.concatenate([first.states, second.states])
        )

    def __getitem__(self, which: slice) -> Self:
        return type(self)(self.candles[which], self.states[which])

    @cached_property
    def timescale(self) -> Timescale:
        return Timescale(self.candles.interval)

    def outcomes(self, index: Ints) -> Outcomes:
        """Look one horizon past each bar in `index`. Bars without a state are left out."""
        scale, times, close = self.timescale, self.known_at, self.candles.close
        index = index[self.ready[index]]
        due = times[index] + scale.horizon
        last = np.searchsorted(times, due, "right") - 1
        holes = np.concatenate(([0], np.cumsum(np.diff(times) > scale.longest_gap)))
        whole = (last > index) & (holes[last] == holes[index]) & (due - times[last] < scale.longest_gap)
        last_close = times[-1] if len(times) else 0
        whole &= due <= last_close
        index, last = index[whole], last[whole]

        # Integer totals keep an outcome independent of where the frame starts.
        squares = np.rint(np.diff(np.log(close)).clip(-1, 1) ** 2 * 1e14).astype(np.int64)
        totals = np.concatenate(([0], np.cumsum(squares)))
        variance = (totals[last] - totals[index]) / 1e14 / (last - index) * scale.horizon_bars
        realised = np.sqrt(variance + VOL_FLOOR**2 * scale.horizon / YEAR)
        spans = np.column_stack([index + 1, last + 1]).ravel()
        lowest = np.minimum.reduceat(np.append(self.candles.low, np.inf), spans)[::2]
        log_return, dip = np.log(close[last] / close[index]), np.maximum(np.log(close[index] / lowest), 0)
        return Outcomes.of(index, log_return, realised, dip, horizon_vol(self.states[index], scale))
