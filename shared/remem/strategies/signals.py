"""Strategies that judge each symbol by itself, and can do so for a whole block of bars at once."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from remem.contracts.executor import Forecast, SlowView
from remem.contracts.memory import SLOW_RECALL_FEATURES
from remem.market.candles import Floats
from remem.market.slow import SLOW_FEATURES, SlowFrame
from remem.portfolio.gate import Signal
from remem.portfolio.rebalancing import TradingRules
from remem.settings import Settings
from remem.settings.trading import RiskSettings
from remem.strategies.base import Strategy
from remem.strategies.data import MarketData

_NO_LIMITS = dict.fromkeys(
    ("stop_loss", "min_hold_minutes", "cooldown_minutes", "daily_loss", "max_drawdown"), 0
)


@dataclass(frozen=True)
class Explanation:
    """What a stored decision keeps of how its signal came about."""

    missing: list[str] = field(default_factory=list)
    debate_id: int | None = None
    checkpoint: str | None = None
    numbers: dict[str, float] = field(default_factory=dict)
    forecast: Forecast | None = None
    without: dict[str, Forecast] = field(default_factory=dict)
    parts: dict[str, float] = field(default_factory=dict)
    """Of the holding that the slow side asks for."""
    slow: SlowView | None = None
    note: str = ""


class SignalStrategy(Strategy, ABC):
    """A backtest asks it for thousands of bars at once, and the executor for one."""

    needs_policy: ClassVar[bool] = False

    @abstractmethod
    def signals(self, data: MarketData, symbol: str, rows: slice) -> Floats:
        """`signal_rows` for those of the symbol's candles. Each may use only what was known at its close."""

    def explain(self, data: MarketData, symbol: str, row: slice) -> Explanation:
        return Explanation()

    def _trading_rules(self, settings: Settings, own_limits: Mapping[str, object]) -> TradingRules:
        return TradingRules(settings.broker, settings.gate, settings.risk)


class SizedStrategy(SignalStrategy):
    """Its positions follow `risk.target_volatility`."""

    _target_volatility = RiskSettings().target_volatility

    def _sized_for(self, risk: RiskSettings) -> Self:
        sized = copy.copy(self)
        sized._target_volatility = risk.target_volatility
        return sized


class BuyAndHoldStrategy(SignalStrategy):
    """Trades only when its target changes. Of the shared limits it obeys only caps that the user has set."""

    def _trading_rules(self, settings: Settings, own_limits: Mapping[str, object]) -> TradingRules:
        risk = settings.risk
        lifted = _NO_LIMITS | ({} if risk.has_own_symbol_cap else {"max_symbol_exposure": 1})
        limits = risk.model_copy(
            update={key: value for key, value in lifted.items() if key not in own_limits}
        )
        return TradingRules(settings.broker, settings.gate, limits, changes_in_full=True, rebalances=False)


def slow_view(frame: SlowFrame, day: int, recall: Floats) -> SlowView:
    """`recall` is that day's, and may be empty or NaN."""
    state = dict(zip(SLOW_FEATURES, frame.states[day].tolist(), strict=True))
    followed = dict(zip(SLOW_RECALL_FEATURES, recall[~np.isnan(recall)].tolist(), strict=False))
    return SlowView(day=int(frame.known_at[day]), state=state, recall=followed)


def signal_rows(base_exposure: Floats, **other_fields: ArrayLike) -> Floats:
    """A row for each bar, with the fields of a `Signal`. A NaN base exposure is no view."""
    rows = np.zeros((len(base_exposure), len(Signal._fields)))
    for name, values in {"base_exposure": base_exposure, **other_fields}.items():
        rows[:, Signal._fields.index(name)] = values
    return rows
