"""Strategies whose answers are posted to the books between bars: `model` and `external`."""

from collections.abc import Iterable

from remem.contracts.answers import Overruled, PostedAnswer, PostedTarget
from remem.portfolio.account import Account
from remem.portfolio.rebalancing import has_passed_an_exit
from remem.portfolio.steps import Step, TradeDecision, is_opening
from remem.portfolio.targets import Allocation, Target
from remem.strategies.aims import Explanation
from remem.strategies.asking import TargetsRunner
from remem.strategies.base import Strategy
from remem.strategies.context import StrategyContext
from remem.strategies.order_checks import ORDER_FIELDS
from remem.strategies.portfolio_view import Portfolio
from remem.strategies.runner import Runner
from remem.strategies.traits import Traits
from remem.times import NEVER

_STRATEGYS_EXITS = ("stop", "trail", "take_profit")


class PostedStrategy(Strategy):
    """Between two answers it starts no new trade."""

    def _runner(self, context: StrategyContext) -> Runner:
        return _PostedRunner(context)


class External(PostedStrategy):
    """Is run by whatever holds the portfolio's token."""

    _traits = Traits(is_external=True)


def post(account: Account, answer: PostedAnswer) -> None:
    """An agent's answer for the same bar as its last is laid over that, so that few ever wait."""
    waiting = account.state.posted
    if waiting and (waiting[-1].effective_at, waiting[-1].debate_id) == (
        answer.effective_at,
        answer.debate_id,
    ):
        earlier = waiting.pop()
        if answer.keep_others:
            targets = _with_reasons(earlier) | _with_reasons(answer)
            answer = earlier.model_copy(update={"targets": targets})
    waiting.append(answer)


def target_of(posted: PostedTarget) -> Target:
    return Target(posted.weight, **{name: getattr(posted, name) for name in ORDER_FIELDS})


def allocation_after(account: Account, answers: Iterable[PostedAnswer]) -> Allocation:
    """What the portfolio is to hold once it has taken these answers, in their order."""
    state, view = account.state, Portfolio.of(account)
    targets = {symbol: Target(weight) for symbol, weight in (view.weights | state.unfilled()).items()}
    targets |= view.orders
    reasons = dict(state.targets.reasons) if state.targets else {}
    for answer in answers:
        if not answer.keep_others:
            targets = dict.fromkeys(targets, Target(0.0))
            reasons = dict.fromkeys(targets, (answer.reason, answer.debate_id))
        for symbol, posted in _with_reasons(answer).items():
            targets[symbol], reasons[symbol] = target_of(posted), (posted.reason, answer.debate_id)
    listed = {symbol: each for symbol, each in targets.items() if symbol in account.listing.symbols}
    return Allocation(
        weights={symbol: each.weight for symbol, each in listed.items() if each.weight},
        orders={symbol: each for symbol, each in listed.items() if each != Target(each.weight)},
        reasons=reasons,
    )


def _with_reasons(answer: PostedAnswer) -> dict[str, PostedTarget]:
    return {
        symbol: each.model_copy(update={"reason": each.reason or answer.reason})
        for symbol, each in answer.targets.items()
    }


class _PostedRunner(TargetsRunner):
    def __init__(self, context: StrategyContext) -> None:
        super().__init__(context)
        self._replaced: Allocation | None = None
        """What the last answer took the place of."""

    def quiet_until(self) -> int:
        waiting = self._state.posted
        return 0 if self._keeps_targets else waiting[0].effective_at if waiting else NEVER

    def explain(self, symbol: str, time: int) -> Explanation:
        """A sale within a bar is dated before its close, and so before an answer that was taken then."""
        targets = self._replaced if time < self._state.asked_at else self._state.targets
        note, debate_id = targets.reasons.get(symbol, ("", None)) if targets else ("", None)
        return Explanation(note=note, debate_id=debate_id)

    def explain_without_a_view(self, decision: TradeDecision) -> Explanation:
        """A stop or a take-profit is the doing of the answer that placed it."""
        is_its_own = decision.reason in _STRATEGYS_EXITS or decision.answer is not None
        return self.explain(decision.symbol, decision.time) if is_its_own else Explanation()

    def observe(self, step: Step) -> None:
        state = self._state
        for symbol, target in (
            state.targets.orders.items() if state.targets and state.asked_at == step.time else ()
        ):
            holding, weight = state.holdings[symbol], step.weights[symbol]
            if is_opening(weight, target.weight) and has_passed_an_exit(holding, target.weight):
                state.overruled[symbol] = Overruled(reason="exit_passed", asked=target.weight, allowed=weight)
        for decision in step.decisions:
            if overruled := _overruled(decision):
                state.overruled[decision.symbol] = overruled
            elif decision.answer is not None:  # it only had to wait
                state.overruled.pop(decision.symbol, None)

    def _fresh_targets(self, step: Step) -> Allocation | None:
        state = self._state
        if step.late or not state.posted or state.posted[0].effective_at > step.time:
            return None
        due = [each for each in state.posted if each.effective_at <= step.time]
        state.posted = [each for each in state.posted if each.effective_at > step.time]
        state.overruled = {
            symbol: Overruled(reason="expired", asked=target.weight, allowed=step.weights.get(symbol, 0.0))
            for each in due
            if each.expires_at <= step.time
            for symbol, target in each.targets.items()
        }
        if not (fresh := [each for each in due if each.expires_at > step.time]):
            return None
        state.asked_at, self._replaced = step.time, state.targets
        return allocation_after(self._context.account, fresh)


def _overruled(decision: TradeDecision) -> Overruled | None:
    if decision.reason in _STRATEGYS_EXITS:
        return None
    if decision.override or decision.reason == "close_only":
        return Overruled(reason=decision.override or decision.reason, asked=None, allowed=decision.target)
    if decision.is_cut and decision.order:
        return Overruled(reason="exposure_limit", asked=decision.answer, allowed=decision.target)
    if not decision.order:
        return Overruled(reason=decision.reason, asked=decision.answer, allowed=decision.weight)
    return None
