"""The caps on exposure. Weights are fractions of equity, and a short counts by its size."""

import math
from collections.abc import Mapping
from typing import NamedTuple, Self

import numpy as np

from remem.market.candles import Floats
from remem.settings.trading import MOST_LEVERAGE, BrokerSettings, RiskSettings

DRIFT_ALLOWED = 0.02
"""How far prices may carry a position past its cap before it is trimmed."""


def no_cap(broker: BrokerSettings) -> float:
    """The value at which a cap binds nothing. On margin, prices can carry positions past any leverage."""
    return float(MOST_LEVERAGE if broker.is_margin else 1)


class Caps(NamedTuple):
    """Infinite where there is none: there, cash or margin is the limit."""

    symbol: float
    total: float

    @classmethod
    def of(cls, limits: RiskSettings, broker: BrokerSettings) -> Self:
        caps = limits.max_symbol_exposure, limits.max_total_exposure
        return cls(*(cap if cap < no_cap(broker) else math.inf for cap in caps))

    @property
    def bind(self) -> bool:
        return min(self) < math.inf

    def cut(self, weights: Floats) -> Floats:
        """What `allowed` makes of each row of weights if no other position is held. NaN stays NaN."""
        allowed = np.clip(weights, -self.symbol, self.symbol)
        if self.total < math.inf:
            totals = np.nansum(np.abs(allowed), axis=-1, keepdims=True)
            allowed *= np.divide(self.total, totals, out=np.ones_like(totals), where=totals > self.total)
        return allowed

    def allowed(self, answers: Mapping[str, float], present: Mapping[str, float]) -> dict[str, float]:
        """What is allowed of these weights, beside the present positions that are to stay as they are."""
        targets = {symbol: max(min(each, self.symbol), -self.symbol) for symbol, each in answers.items()}
        if (room := self.total) == math.inf:
            return targets
        if staying := sum(abs(weight) for symbol, weight in present.items() if symbol not in answers):
            room = max(room, gross_of(present)) - staying  # drift past the cap is for `trims` to judge
        total = gross_of(targets)
        return {symbol: each * room / total for symbol, each in targets.items()} if total > room else targets

    def trims(self, present: Mapping[str, float]) -> dict[str, float]:
        """The positions that prices have carried too far past a cap, with the weights that they may keep."""
        if gross_of(present) > self.total + DRIFT_ALLOWED:
            return {s: each for s, each in self.allowed(present, {}).items() if abs(each) < abs(present[s])}
        return {
            symbol: math.copysign(self.symbol, weight)
            for symbol, weight in present.items()
            if abs(weight) > self.symbol + DRIFT_ALLOWED
        }


def gross_of(weights: Mapping[str, float]) -> float:
    """The sizes of the longs and the shorts, added."""
    return sum(map(abs, weights.values()))
