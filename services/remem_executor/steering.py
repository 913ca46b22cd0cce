"""Carries out a user's command on the stored books. Callers hold the transaction."""

from collections.abc import Mapping
from dataclasses import dataclass

from remem.contracts.executor import MAIN, Activity, Command
from remem.contracts.feed import BarBatch, MarketInfo
from remem.market.timescale import Timescale
from remem.portfolio import controls
from remem.portfolio.account import Account
from remem.portfolio.state import PortfolioState
from remem.portfolio.steps import Listing, Step
from remem.settings import Settings
from remem.strategies.data import share_of
from remem_executor.decision_log import DecisionLog, Grounds
from remem_executor.ledger import Ledger
from remem_executor.plans import Plan
from remem_executor.step_record import write_step

_SILENT_BARS = 3


@dataclass(frozen=True)
class Steering:
    settings: Settings
    plans: Mapping[str, Plan]
    ledger: Ledger
    log: DecisionLog
    market: MarketInfo
    has_ended: bool
    """No bar will come any more, as at the end of a replay."""
    batch: BarBatch | None
    """The one that the executor is at work on. The orders that its bars have filled cannot be cancelled."""

    def obey(self, command: Command, name: str, symbol: str | None) -> tuple[str, dict[str, Activity]]:
        """What to tell the user, and what happened in each portfolio."""
        states = self.ledger.states()
        message, activity = self._apply(command, name, states[name], symbol)
        activities = {name: activity}
        if command == "clear-halt" and name == MAIN:
            halted = [other for other, state in states.items() if state.halted and other in self.plans]
            # The default portfolios are there to be compared with main, which frozen cash cannot be.
            if freed := [other for other in halted if other not in self.settings.portfolios]:
                activities |= {other: self._apply(command, other, states[other], None)[1] for other in freed}
                message += f" Among the default portfolios, the halt of {', '.join(freed)} is cleared."
            if left := [other for other in halted if other not in freed]:
                message += f" Still halted, until you name them with --portfolio: {', '.join(left)}."
        return message, activities

    def _apply(
        self, command: Command, name: str, state: PortfolioState, symbol: str | None
    ) -> tuple[str, Activity]:
        plan, listing = self.plans[name], Listing(self.market.instruments, frozenset(self.market.symbols))
        account = Account(state, plan.rules.broker, plan.rules.risk, Timescale(self.market.interval))
        account.follow(listing)
        batch = self.batch
        step = account.fill_early(batch.time, batch.bars, batch.now()) if batch else Step(0)
        step.time = state.time or self.market.watermark
        message = controls.obey(account, command, symbol, self._unsellable(state), step)
        state.update_standing(is_new_bar=False)
        grounds = [Grounds(plan.label, share_of(listing))] * len(step.decisions)
        return message, write_step(name, state, step, grounds, [("control", message)], self.ledger, self.log)

    def _unsellable(self, state: PortfolioState) -> set[str]:
        silent_since = (
            max(state.time, self.market.watermark)
            - _SILENT_BARS * Timescale(self.market.interval).longest_gap
        )
        last_bars = {symbol: holding.decided_at for symbol, holding in state.holdings.items()}
        return {
            symbol
            for symbol, rules in self.market.instruments.items()
            if self.has_ended or rules.status != "TRADING" or last_bars.get(symbol, 0) < silent_since
        }
