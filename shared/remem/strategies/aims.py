"""What a strategy was aiming for, and why. The portfolio never sees this: it is for the record."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from remem.contracts.executor import Forecast, SlowView
from remem.contracts.memory import SLOW_RECALL_FEATURES
from remem.market.candles import Bools, Floats, Ints
from remem.market.slow import SLOW_FEATURES, SlowFrame


class Block(NamedTuple):
    """The bars of some times: thousands in a backtest, and live just one."""

    times: Ints
    symbols: Sequence[str]
    rows: Ints
    """By time and symbol: which of its candles closed then. -1 where none did, or it is not traded."""
    shares: Floats
    """A column: at each time, a traded symbol's equal part of equity."""


class Aims(NamedTuple):
    """Matrices over a `Block`. The first three are fractions of equity, and NaN where it asks for nothing."""

    wanted: Floats
    targets: Floats
    """`wanted`, cut to the exposure caps."""
    bands: Floats
    """How far a position may stray from its target before it is traded back."""
    caps: Floats
    """A column: the most that it would hold of one symbol."""
    has_view: Bools
    priors: Floats
    """The base holding, as a fraction of the symbol's share."""
    edges_bps: Floats | None = None
    """The return that it forecasts."""
    tilted: Bools | None = None
    """Where the actor's level passed the cost gate."""
    unaffordable: Bools | None = None
    """Where it asked for a position that the cash could not buy, on a bar that was not stepped."""


class Aim(NamedTuple):
    """One cell of `Aims`."""

    wanted: float
    target: float
    band: float
    """0 where there is none."""
    prior: float
    tilted: bool = False


class CostGate(NamedTuple):
    """The hybrid's arithmetic on one bar. `remem.contracts.executor.Gate` describes the fields."""

    level: float | None = None
    say: float = 0.0
    trust: float = 0.0
    gain_bps: float = 0.0
    hurdle_bps: float = 0.0
    lean: float = 0.0
    """What the forecast trial's network added."""


@dataclass(frozen=True)
class Explanation:
    """What a stored decision keeps of how its target came about."""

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
    gate: CostGate = field(default_factory=CostGate)


def slow_view(frame: SlowFrame, day: int, recall: Floats) -> SlowView:
    """`recall` is that day's, and may be empty or NaN."""
    state = dict(zip(SLOW_FEATURES, frame.states[day].tolist(), strict=True))
    followed = dict(zip(SLOW_RECALL_FEATURES, recall[~np.isnan(recall)].tolist(), strict=False))
    return SlowView(day=int(frame.known_at[day]), state=state, recall=followed)
