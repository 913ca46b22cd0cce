"""One portfolio and its strategy, bar by bar. The executor, backtests and the RL environment all step this.

strategy ─ weights ─▶ limits ─▶ orders ─▶ fills ─▶ ledger
"""

from collections.abc import Sequence

from remem.portfolio.account import Account
from remem.portfolio.state import PortfolioState
from remem.portfolio.steps import Priced, Step
from remem.strategies.base import Strategy
from remem.strategies.context import NO_SUPPLIES, StrategyContext, Supplies, TradingRules
from remem.strategies.data import MarketData


class Engine:
    def __init__(
        self,
        strategy: Strategy,
        data: MarketData,
        state: PortfolioState,
        rules: TradingRules,
        supplies: Supplies = NO_SUPPLIES,
    ) -> None:
        self.strategy, self.data, self.state, self.rules = strategy, data, state, rules
        self.account = self._account_of(state, state.time)
        self.runner = strategy._runner(StrategyContext(data, self.account, rules, supplies))
        self._trial: Account | None = None

    def step(self, time: int, bars: Sequence[Priced], now: int | None = None) -> Step:
        """Take the bars that closed at `time`. `now` is market time, if that has moved on since."""
        account = self.account
        if (listing := self.data.listing(time)) is not account.listing:
            account.follow(listing)
        step = account.settle(time, bars, now)
        account.trade(step, self.runner.answer(step))
        self.runner.observe(step)
        return step

    def preview(self, time: int, bars: Sequence[Priced], now: int | None = None) -> Account:
        """A copy of the account as the strategy will find it in that step. Nothing is changed.

        Bars of the same time that come later are added to the same copy. So a strategy that is asked again
        sees nothing of its first answer, and does not buy twice.
        """
        if self._trial is None or self._trial.state.time != time:
            self._trial = self._account_of(self.state.trial_copy(), time)
        self._trial.follow(self.data.listing(time))
        self._trial.settle(time, bars, now)
        return self._trial

    def _account_of(self, state: PortfolioState, time: int) -> Account:
        account = Account(state, self.rules.broker, self.rules.risk, self.data.timescale, self.data.funding)
        account.follow(self.data.listing(time))
        return account
