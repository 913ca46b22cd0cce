"""Notices a symbol that gets no timely decision, whatever the cause.

It counts bars by its own clock and goes by the decisions that it hears of, so it does not depend on the
feed's clock, nor on any service knowing that it is in trouble.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from remem.contracts.common import Message, Progress
from remem.contracts.executor import DecisionSummary
from remem.portfolio.steps import CLOSED_WITHOUT_A_BAR
from remem.times import MINUTE, SECOND

_LATE = "late"
_LONGEST_STALL_MS = 10 * MINUTE
_LONGEST_GRACE_BARS = 1.5


class Heard(Message):
    """What is known of one symbol. `wall_time` is by the watchdog's clock, the others are market times."""

    wall_time: int
    """When its last timely decision was heard of, or else when the watch began."""
    timely: int | None = None
    latest: int | None = None
    """Of any decision, timely or not."""


class WatchState(Message):
    """Kept across restarts, so that a restart does not turn the status green."""

    symbols: dict[str, Heard] = {}
    speed: float = 1.0
    """Market seconds per wall second."""
    first_bar: int | None = None
    market_seen: tuple[int, int] | None = None
    """The market time that the feed last gave, and the wall time when it first gave it."""


@dataclass(frozen=True)
class Pace:
    interval: int
    stale_after_ms: float
    lockstep: bool

    @property
    def patience_ms(self) -> float:
        """From one bar's close until the next one's decision is overdue: at most two and a half bars."""
        return self.interval + min(_LONGEST_GRACE_BARS * self.interval, 2 * self.stale_after_ms)


def _is_at_a_close(decision: DecisionSummary) -> bool:
    """A resting order's sale is dated 1 ms before one. It may be from a bar that was missed long ago."""
    is_within_a_bar = decision.action == "SELL" and (decision.time + 1) % SECOND == 0
    return not is_within_a_bar and decision.reason not in CLOSED_WITHOUT_A_BAR


class Watchdog:
    def __init__(self, pace: Pace, state: WatchState) -> None:
        self._pace = pace
        self._symbols, self._first_bar = dict(state.symbols), state.first_bar
        self.speed, self._market_seen = state.speed, state.market_seen
        self._progress: Progress | None = None
        self._progressed_at = 0

    @property
    def state(self) -> WatchState:
        return WatchState(
            symbols=self._symbols, speed=self.speed, first_bar=self._first_bar, market_seen=self._market_seen
        )

    def hear(self, decisions: Iterable[DecisionSummary], wall_time: int) -> None:
        for decision in filter(_is_at_a_close, decisions):
            self._first_bar = self._first_bar or decision.time
            heard = self._symbols.get(decision.symbol, Heard(wall_time=wall_time))
            if decision.reason != _LATE:
                heard = Heard(wall_time=wall_time, timely=decision.time)
            self._symbols[decision.symbol] = heard.model_copy(update={"latest": decision.time})

    def excuse_first_start(self, progress: Progress, wall_time: int) -> None:
        """While history is fetched and learnt from, a symbol that has never been traded is not overdue."""
        if progress != self._progress:
            self._progress, self._progressed_at = progress, wall_time
        if wall_time - self._progressed_at > _LONGEST_STALL_MS:
            return
        for symbol, heard in self._symbols.items():
            if heard.latest is None:
                self._symbols[symbol] = Heard(wall_time=wall_time)

    def overdue(self, symbols: Sequence[str], wall_time: int, market_time: int | None) -> dict[str, Heard]:
        """`market_time` is a second opinion: it can only make a symbol overdue sooner."""
        market_time = self._reckon(market_time, wall_time)
        for symbol in symbols:
            heard = self._symbols.get(symbol, Heard(wall_time=wall_time))
            if heard.wall_time > wall_time:  # the machine's clock was set back between runs
                heard = heard.model_copy(update={"wall_time": wall_time})
            self._symbols[symbol] = heard
        return {
            symbol: self._symbols[symbol]
            for symbol in symbols
            if self._silence_ms(self._symbols[symbol], wall_time, market_time) > self._pace.patience_ms
        }

    def _reckon(self, market_time: int | None, wall_time: int) -> int | None:
        """While the feed is silent or stuck the market goes on, and an executor may be deciding old bars."""
        if market_time is not None and (self._market_seen is None or market_time != self._market_seen[0]):
            self._market_seen = market_time, wall_time
        if self._market_seen is None:
            return None
        seen, seen_at = self._market_seen
        return seen + int((wall_time - seen_at) * self.speed)

    def _silence_ms(self, heard: Heard, wall_time: int, market_time: int | None) -> float:
        if self._pace.lockstep:  # the market waits for the bot, so only the other symbols' bars count
            newest_bar = max(each.latest or 0 for each in self._symbols.values())
            return newest_bar - (heard.timely or self._first_bar or 0)
        by_own_clock = (wall_time - heard.wall_time) * self.speed
        by_market_time = market_time - heard.timely if market_time and heard.timely else 0
        return max(by_own_clock, by_market_time)
