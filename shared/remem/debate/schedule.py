"""When each symbol is due for a debate."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from remem.market.candles import Floats, Ints
from remem.market.regime import regime_of
from remem.market.state import annual_vol
from remem.times import FIRST_MONDAY, WEEK

SCHEDULE, REGIME_CHANGE = "schedule", "regime change"
UNCLEAR = -1

# A regime counts only when it would survive a nudge either way, so hovering at a threshold calls no debate.
_DAY_NUDGE, _VOL_NUDGE = 0.15, 0.05
_QUIET_SHARE = 5
"""A change of regime within this part of a period after a debate waits for the next regular one."""


def clear_regimes(states: Floats) -> Ints:
    """Each row's regime, or `UNCLEAR` near a threshold."""
    below, above = (regime_of(states, way * _DAY_NUDGE, way * _VOL_NUDGE) for way in (-1, 1))
    return np.where(below == above, below, UNCLEAR)


class Moment(NamedTuple):
    """One symbol at the close of a bar that has a state."""

    symbol: str
    close: float
    state: list[float]
    clear_regime: int
    regime: int
    annual_vol: float


def moments_of(symbols: Sequence[str], closes: Sequence[float], states: Floats) -> list[Moment]:
    clear = clear_regimes(states)
    columns = states, clear, np.where(clear == UNCLEAR, regime_of(states), clear), annual_vol(states)
    return [*map(Moment, symbols, closes, *(column.tolist() for column in columns))]


@dataclass(frozen=True, slots=True)
class Cadence:
    period: int
    origin: int = 0
    """A time at which a period starts."""
    on_regime_change: bool = True

    @classmethod
    def on_utc_boundaries(cls, period: int) -> Self:
        """Debate only when a UTC period starts, and not on a change of regime. Weeks start on Monday."""
        return cls(period, FIRST_MONDAY if period % WEEK == 0 else 0, on_regime_change=False)


@dataclass(slots=True)
class DebateSchedule:
    """Where one symbol stands in the schedule. Regular debates share a grid, so symbols fall due together."""

    slot: int = -1
    regime: int = UNCLEAR
    debated_at: int = 0

    def advance(
        self, time: int, clear_regime: int, cadence: Cadence, *, postpone: bool = False
    ) -> str | None:
        """Take in a bar that has a state. Returns why a debate is due, if one is."""
        changed = UNCLEAR not in (clear_regime, self.regime) and clear_regime != self.regime
        if clear_regime != UNCLEAR:
            self.regime = clear_regime
        rested = time - self.debated_at >= cadence.period // _QUIET_SHARE
        changed = changed and rested and cadence.on_regime_change
        slot = (time - cadence.origin) // cadence.period
        if postpone or not (changed or slot != self.slot):
            return None
        self.slot, self.debated_at = slot, time
        return REGIME_CHANGE if changed else SCHEDULE

    def reopen(self) -> None:
        self.slot = -1

    def turning_points(self, times: Ints, states: Floats, cadence: Cadence) -> Ints:
        """The rows, among those of the coming bars, at which `advance` would do anything."""
        regimes = clear_regimes(states)
        clear = np.flatnonzero((regimes != UNCLEAR) & cadence.on_regime_change)
        new_slots = _differs((times - cadence.origin) // cadence.period, self.slot)
        return np.union1d(new_slots, clear[_differs(regimes[clear], self.regime)])


def _differs(values: Ints, before: int) -> Ints:
    return np.nonzero(values != np.concatenate(((before,), values[:-1])))[0]
