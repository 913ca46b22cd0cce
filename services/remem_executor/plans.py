"""What each portfolio in the settings is to run, and by which rules."""

from dataclasses import dataclass
from typing import Any

from remem.errors import UserError
from remem.portfolio.rebalancing import TradingRules
from remem.settings import Settings
from remem.strategies.base import Strategy
from remem.strategies.catalog import StrategySource
from remem.strategies.rl import Rl
from remem.strategies.signals import SignalStrategy


@dataclass(frozen=True)
class Plan:
    source: StrategySource
    params: dict[str, Any]
    strategy: Strategy
    """For a user's file only a stand-in, since that code never runs in the executor's process."""
    rules: TradingRules

    @property
    def is_users_own(self) -> bool:
        return self.source.path is not None

    @property
    def needs_policy(self) -> bool:
        return isinstance(self.strategy, SignalStrategy) and self.strategy.needs_policy

    @property
    def label(self) -> str:
        return self.source.path.name if self.source.path else self.source.name

    @property
    def version(self) -> str:
        """Changes with the code, an agent's weights and the parameters."""
        digest = self.strategy.agent.name if isinstance(self.strategy, Rl) else self.source.digest
        return f"{self.label} {digest} {sorted(self.params.items())}"


def plan_portfolios(settings: Settings) -> dict[str, Plan]:
    plans = {}
    for name, portfolio in settings.running_portfolios.items():
        try:
            source = StrategySource.find(portfolio.strategy)
            strategy = Strategy() if source.path else source.build(portfolio.params)
            if isinstance(strategy, Rl):
                strategy = strategy.loaded(settings, settings.timescale.interval)
        except UserError as error:
            raise UserError(f"Setting portfolios.{name}: {error}") from None
        rules = strategy._trading_rules(settings.of_portfolio(name), portfolio.risk)
        plans[name] = Plan(source, portfolio.params, strategy, rules)
    return plans
