"""A portfolio that is run by its own debate: the verdicts so far add up to its targets."""

from bisect import bisect_right
from collections.abc import Sequence
from operator import attrgetter

import numpy as np

from remem.contracts.reasoning import Advice
from remem.strategies.aims import Explanation
from remem.strategies.context import StrategyContext
from remem.strategies.signals import Signals, SignalStrategy
from remem.strategies.traits import Traits

_EFFECTIVE_AT = attrgetter("effective_at")


class DebateStrategy(SignalStrategy):
    """A target stands until the next verdict, however long the model is silent. `every` paces the debates."""

    _traits = Traits(band="by default", holds_own_debate=True, may_read_memory=True)
    _changes_in_full = True

    def signals(self, context: StrategyContext, symbol: str, rows: slice) -> Signals:
        times = context.data.close_times(symbol, rows)
        advice = _in_force(context.supplies.advice.get(symbol, ()), int(times[0]), int(times[-1]))
        targets = np.array([np.nan, *(each.target for each in advice)])
        return Signals(targets[np.searchsorted([each.effective_at for each in advice], times, "right")])

    def explain(self, context: StrategyContext, symbol: str, row: slice) -> Explanation:
        time = int(context.data.close_times(symbol, row)[0])
        if not (advice := _in_force(context.supplies.advice.get(symbol, ()), time, time)):
            return Explanation()
        latest = advice[-1]
        note = f"{latest.speaker} gave the signal to {latest.verdict.action.replace('_', ' ')}"
        return Explanation(debate_id=latest.debate_id, note=note)

    def _period(self) -> int:
        """A verdict applies from the bar after its debate, so every bar must look for one."""
        return 0


def _in_force(advice: Sequence[Advice], start: int, end: int) -> Sequence[Advice]:
    first = max(bisect_right(advice, start, key=_EFFECTIVE_AT) - 1, 0)
    return advice[first : bisect_right(advice, end, key=_EFFECTIVE_AT)]
