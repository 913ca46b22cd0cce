"""What a strategy is given to work with in one portfolio."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from remem.contracts.reasoning import Advice
from remem.policy.rl.agent import Agent
from remem.portfolio.account import Account
from remem.settings.trading import BrokerSettings, GateSettings, RiskSettings
from remem.strategies.data import MarketData


@dataclass(frozen=True)
class TradingRules:
    """The settings in effect for one portfolio. A limit or a band that does not apply to it is off."""

    broker: BrokerSettings
    gate: GateSettings
    risk: RiskSettings


@dataclass(frozen=True)
class Supplies:
    """What some built-in strategies need beside the market."""

    agent: Agent | None = None
    seed: int = 0
    """Seeds the agent's sampling of actions."""
    advice: Mapping[str, Sequence[Advice]] = field(default_factory=dict)
    """From the portfolio's own debate: by symbol, oldest first. The caller goes on adding to it."""


NO_SUPPLIES = Supplies()


@dataclass(frozen=True)
class StrategyContext:
    data: MarketData
    account: Account
    rules: TradingRules
    supplies: Supplies

    def kept(self, name: str) -> dict[str, float]:
        """Numbers by symbol that are stored with the books, and so survive a restart."""
        return self.account.state.strategy_state.setdefault(name, {})
