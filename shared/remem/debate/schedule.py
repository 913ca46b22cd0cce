"""When each symbol is due for a debate."""

from dataclasses import dataclass

import numpy as np

from remem.market.candles import Floats, Ints
from remem.market.regime import regime_of
from remem.market.state import COLUMN, FEATURES

SCHEDULE, REGIME_CHANGE = "schedule", "regime change"
UNCLEAR = -1

# A regime counts only when it would survive a nudge either way, so hovering at a threshold calls no debate.
_NUDGES = np.zeros((2, 1, len(FEATURES)))
_NUDGES[:, 0, COLUMN["return_1d"]] = (-0.15, 0.15)
_NUDGES[:, 0, COLUMN["vol_4h"]] = (-0.05, 0.05)
_QUIET_SHARE = 5
"""A change of regime within this part of a period after a debate waits for the next regular one."""


def clear_regimes(states: Floats) -> Ints:
    """Each row's regime, or `UNCLEAR` near a threshold."""
    below, above = regime_of(states + _NUDGES)
    return np.where(below == above, below, UNCLEAR)


@dataclass(frozen=True, slots=True)
class Moment:
    """One symbol at the close of one bar."""

    symbol: str
    close: float
    state: list[float] | None
    clear_regime: int = UNCLEAR


@dataclass(slots=True)
class DebateSchedule:
    """Where one symbol stands in the schedule. Regular debates share a grid, so symbols fall due together."""

    slot: int = -1
    regime: int = UNCLEAR
    debated_at: int = 0

    def advance(self, time: int, clear_regime: int, period: int, *, late: bool) -> str | None:
        """Take in a bar that has a state. Answers why a debate is due, if one is."""
        changed = UNCLEAR not in (clear_regime, self.regime) and clear_regime != self.regime
        if clear_regime != UNCLEAR:
            self.regime = clear_regime
        changed = changed and time - self.debated_at >= period // _QUIET_SHARE
        if late or not (changed or time // period != self.slot):
            return None
        self.slot, self.debated_at = time // period, time
        return REGIME_CHANGE if changed else SCHEDULE

    def turning_points(self, times: Ints, regimes: Ints, period: int) -> list[int]:
        """The times, among those of the coming bars, at which `advance` would do anything."""
        clear = regimes != UNCLEAR
        new_slots = times[_differs(times // period, self.slot)]
        new_regimes = times[clear][_differs(regimes[clear], self.regime)]
        return [*new_slots.tolist(), *new_regimes.tolist()]


def _differs(values: Ints, before: int) -> Ints:
    return np.nonzero(values != np.concatenate(((before,), values[:-1])))[0]
