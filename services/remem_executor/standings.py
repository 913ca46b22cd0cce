"""Opens books and ends standings. Each standing has books of its own, which begin in cash."""

from remem.errors import UserError
from remem.portfolio.state import Holding, PortfolioState
from remem.portfolio.steps import Step
from remem.settings.feed import FUTURES
from remem_executor.advice import AdviceStore
from remem_executor.decision_log import DecisionLog
from remem_executor.ledger import Ledger
from remem_executor.plans import Plan
from remem_executor.step_record import write_step


class Standings:
    """Callers hold the transaction."""

    def __init__(self, ledger: Ledger, log: DecisionLog, advice: AdviceStore, currency: str) -> None:
        self._ledger, self._log, self._advice, self._currency = ledger, log, advice, currency

    def books_for(self, name: str, plan: Plan) -> PortfolioState:
        """The stored ones, unless they are another strategy's, or of other code or parameters."""
        if (state := self._ledger.state(name)) is None:
            return self._open(name, plan)
        if state.is_margin != plan.rules.broker.is_margin:
            kept_on = f'exchange.venue = "{FUTURES}"' if state.is_margin else "a spot venue"
            raise UserError(
                f"This home's books were kept on {kept_on}. Go back to that, or use a new --home."
            )
        is_same_version = not state.strategy_version or plan.has_version(state.strategy_version)
        if state.strategy == plan.label and is_same_version:
            return self._label(name, plan, state)
        if state.time:
            return self.begin_anew(name, plan, state, f"{plan.label} has been changed or put in charge")
        self._ledger.discard(name)
        return self._open(name, plan)

    def begin_anew(self, name: str, plan: Plan, state: PortfolioState, cause: str) -> PortfolioState:
        """The earlier standing keeps its positions at their last prices. A pause is the user's, and stays."""
        self._cancel_orders(name, state)
        earlier, ledger = self._ledger.set_aside(name), self._ledger
        ledger.add_event(earlier, state.time, "strategy", f"This standing has ended: {cause}.")
        text = f"A new standing starts from fresh cash: {cause}. The one before is kept as {earlier}."
        ledger.add_event(name, state.time, "strategy", text)
        self._advice.forget(name)
        fresh = self._open(name, plan)
        if not plan.stamp or state.strategy_version.endswith(plan.stamp):
            fresh.paused = state.paused
            fresh.holdings = {symbol: Holding(paused=each.paused) for symbol, each in state.holdings.items()}
        ledger.save_state(name, fresh)
        return fresh

    def retire(self, name: str, state: PortfolioState) -> None:
        if state.time:
            self._cancel_orders(name, state)
        else:
            self._ledger.discard(name)

    def _cancel_orders(self, name: str, state: PortfolioState) -> None:
        step = Step(state.time)
        for holding in state.holdings.values():
            step.cancel(holding)
        state.posted.clear()
        write_step(name, state, step, [], [], self._ledger, self._log)

    def _open(self, name: str, plan: Plan) -> PortfolioState:
        broker = plan.rules.broker
        state = PortfolioState.opened(self._currency, broker.cash, is_margin=broker.is_margin)
        self._ledger.open_state(name, state)
        return self._label(name, plan, state)

    def _label(self, name: str, plan: Plan, state: PortfolioState) -> PortfolioState:
        state.strategy, state.strategy_version = plan.label, plan.version
        self._ledger.save_state(name, state)
        self._ledger.save_params(name, plan.shown_params)
        return state
