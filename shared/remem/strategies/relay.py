"""Stands in for a strategy that answers from elsewhere: another process, or an agent in training."""

from dataclasses import replace
from typing import NamedTuple

from remem.portfolio.state import NOTHING_KEPT, Kept
from remem.portfolio.steps import Step
from remem.portfolio.targets import Allocation
from remem.strategies.asking import TargetsRunner
from remem.strategies.base import Strategy
from remem.strategies.context import StrategyContext
from remem.strategies.runner import Runner, Weights


class RelayedAnswer(NamedTuple):
    asked_at: int
    targets: Allocation | None
    untouched: frozenset[str] = frozenset()
    """The symbols for which it answered the weight that it was shown. They stay so if it comes late."""
    kept: Kept = NOTHING_KEPT

    def targets_at(self, present: Weights) -> Allocation | None:
        if not (self.targets and self.untouched):
            return self.targets
        untouched = {symbol: present[symbol] for symbol in self.untouched}
        return replace(self.targets, weights=self.targets.weights | untouched)


class Relay(Strategy):
    """Give it an answer, and then step the engine."""

    def __init__(self) -> None:
        self.answer: RelayedAnswer | None = None
        self.is_failing = False
        """While it is, only what it asked for earlier and the limits trade."""

    def _runner(self, context: StrategyContext) -> Runner:
        return _RelayRunner(context, self)


class _RelayRunner(TargetsRunner):
    def __init__(self, context: StrategyContext, relay: Relay) -> None:
        super().__init__(context)
        self._relay = relay

    def answer(self, step: Step) -> Weights | None:
        return None if self._relay.is_failing and not self._relay.answer else super().answer(step)

    def _fresh_targets(self, step: Step) -> Allocation | None:
        answer, self._relay.answer = self._relay.answer, None
        if answer is None:
            return None
        self._state.asked_at, self._state.kept = answer.asked_at, answer.kept
        return answer.targets_at(step.weights)
