"""The slow network's fits, and when each is in force."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from remem.market.candles import Floats, Ints
from remem.policy.card import SlowCard
from remem.policy.slow.network import SlowNetwork
from remem.settings.slow import SlowSettings
from remem.times import DAY

REFIT_DELAY = DAY
"""The delay from the last day that a fit saw until it applies. It leaves time to train it live."""
_USUAL_PERIOD = SlowSettings().refit_days


def refit_cut(time: int, settings: SlowSettings) -> int:
    """The last point of the grid at or before `time`. The grid starts at 1970-01-01 UTC."""
    period = (settings.refit_days or _USUAL_PERIOD) * DAY
    return time // period * period


def cut_in_force(time: int, settings: SlowSettings) -> int:
    """The cut of the fit that a decision at `time` is due to use."""
    return refit_cut(time - REFIT_DELAY, settings)


class SlowFit(NamedTuple):
    card: SlowCard
    network: SlowNetwork | None
    """None if there were too few days to learn from. The rule then stands alone."""


@dataclass(frozen=True, eq=False)
class SlowPolicy:
    fits: list[SlowFit]
    """Oldest first, and at least one."""

    @classmethod
    def unfitted(cls, cut: int) -> Self:
        """One fit that saw no days, so the trend rule stands alone until the next refit after `cut`."""
        return cls([SlowFit(SlowCard(cut=cut, symbols=[], days=0, samples=0), None)])

    @property
    def newest_cut(self) -> int:
        return self.fits[-1].card.cut

    def in_force(self, times: Ints) -> Ints:
        """For each time, an index into `fits`. Before the first applies, it stands in."""
        starts = np.array([fit.card.cut + REFIT_DELAY for fit in self.fits])
        return np.maximum(starts.searchsorted(times, "right") - 1, 0)

    def from_time(self, time: int) -> Self:
        """Without the fits that are no longer in force at `time`."""
        return type(self)(self.fits[self.in_force(np.array([time]))[0] :])

    def tilts(self, times: Ints, inputs: Floats) -> Floats:
        """What the network adds to the rule's trend, at each time and for its row of `SLOW_INPUTS`."""
        tilts, which = np.zeros(len(times)), self.in_force(times)
        for index in set(which.tolist()):
            card, network = self.fits[index]
            if network:
                tilts[which == index] = card.reach * network.predict(inputs[which == index])
        return tilts.round(4)
