"""The lengths of time that follow from the bar interval."""

from dataclasses import dataclass
from functools import cached_property

from remem.times import DAY, HOUR

BASE_HORIZON = 4 * HOUR


@dataclass(frozen=True)
class Timescale:
    """Every length is in milliseconds."""

    interval: int

    @cached_property
    def horizon(self) -> int:
        """How far ahead outcomes are judged: four hours, or eight bars where that is longer."""
        return 4 * self.interval * max(2, round(BASE_HORIZON / (4 * self.interval)))

    @cached_property
    def horizon_bars(self) -> int:
        return self.horizon // self.interval

    @cached_property
    def step(self) -> int:
        """The time between memory's boundaries, and between a symbol's episodes."""
        return self.horizon // 4

    @property
    def lookback(self) -> int:
        """The longest window of the market state: seven days at the base horizon."""
        return 42 * self.horizon

    @property
    def warm_up(self) -> int:
        """Candles from this far back give the same state as all that came before."""
        return self.lookback + self.longest_gap + self.interval

    @property
    def stretch(self) -> float:
        """How much slower than at the base horizon memories age."""
        return self.horizon / BASE_HORIZON

    @cached_property
    def longest_gap(self) -> int:
        """Bars further apart than this have a hole between them. Daily bars may skip a long weekend."""
        return max(self.interval, 5 * DAY) if self.interval >= DAY else self.interval

    def boundary(self, time: int) -> int:
        """The last memory boundary at or before `time`."""
        return time // self.step * self.step
