"""One symbol's debates, which follow from its prices alone, and what the characters first make of them."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from remem.debate import rules
from remem.debate.engine import DebateEngine
from remem.debate.schedule import SCHEDULE, UNCLEAR, Moment, clear_regimes
from remem.debate.slow_rules import slow_signal
from remem.debate.speakers import Topic
from remem.debate.stretches import Stretch
from remem.market.candles import Floats, Ints
from remem.market.frame import FeatureFrame
from remem.market.regime import regime_of
from remem.market.slow import SlowFrame
from remem.market.state import annual_vol
from remem.memory.slow.memory import SlowMemory
from remem.settings.reasoning import Character
from remem.times import DAY, NEVER, YEAR


class SymbolAgenda:
    def __init__(
        self, frame: FeatureFrame, first: int, engine: DebateEngine, cast: Sequence[Character]
    ) -> None:
        """Of the bars that close at or after `first`."""
        self._frame, self._horizon = frame, engine.horizon
        self.characters = [each for each in cast if each.speaks_on(frame.symbol)]
        times = Stretch(frame, first, NEVER).debate_times(engine.cadence) if self.characters else []
        self.times: Ints = np.array(times, dtype=np.int64)
        self.rows: Ints = frame.known_at.searchsorted(self.times)
        reviewed = np.unique(frame.known_at.searchsorted(self.times + engine.horizon))
        self._review_rows = reviewed[reviewed < len(frame)]
        self._slow_signals = np.full((len(self.characters), len(times)), np.nan)

    def add_slow_side(self, days: SlowFrame, memory: SlowMemory, since: int) -> None:
        """To the debates from `since` on."""
        rows = np.where(self.times >= since, days.rows_at(self.times), -1)
        if not (has_state := rows >= 0).any():
            return
        as_of = self.times // self._frame.timescale.step * self._frame.timescale.step // DAY * DAY
        (rows, as_of), which = np.unique([rows[has_state], as_of[has_state]], axis=1, return_inverse=True)
        recall = memory.recall_block(days.states[rows], as_of)
        for signals, character in zip(self._slow_signals, self.characters, strict=True):
            by_day = slow_signal(character.risk_attitude, days.states[rows], recall)
            signals[has_state] = by_day[which.ravel()]

    def between(self, start: int, end: int) -> slice:
        return slice(*self.times.searchsorted((start, end)).tolist())

    def topics(self, debates: slice, recall: Floats) -> Iterator[tuple[int, Topic, list[float]]]:
        """Each of those debates' time, topic and first signals. `recall` has a row for each."""
        frame, rows = self._frame, self.rows[debates]
        states = frame.states[rows]
        clear = clear_regimes(states)
        regimes = np.where(clear == UNCLEAR, regime_of(states), clear)
        volatilities = annual_vol(states) * math.sqrt(self._horizon / YEAR)
        columns, followed = list(states.T), list(np.nan_to_num(recall).T)
        fast = np.array(
            [rules.fast_signal(each.risk_attitude, columns, followed) for each in self.characters]
        )
        slow = self._slow_signals[:, debates]
        signals = np.where(np.isnan(slow), fast, rules.of_both_timescales(fast, slow)).T
        facts = self.times[debates], frame.candles.close[rows], regimes, volatilities, signals
        for time, close, regime, volatility, own in zip(*(each.tolist() for each in facts), strict=True):
            yield time, Topic(frame.symbol, SCHEDULE, close, [], regime, volatility), own

    def reviews(self, start: int, end: int) -> Iterator[tuple[int, Moment]]:
        """The bars on which a call's horizon is complete."""
        frame = self._frame
        first, last = self._review_rows.searchsorted(frame.known_at.searchsorted((start, end)))
        rows = self._review_rows[first:last]
        for time, close in zip(
            frame.known_at[rows].tolist(), frame.candles.close[rows].tolist(), strict=True
        ):
            yield time, Moment(frame.symbol, close, None)
