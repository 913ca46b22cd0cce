"""The cost gate: turns a policy's signal into a target, and says whether reaching it is worth a trade.

Exposures are fractions of the symbol's share of equity.
"""

import math
from typing import NamedTuple

from remem.settings.trading import GateSettings

KEEP = -1.0
"""As a base exposure: the last target stands. Only for strategies whose changes are traded in full."""


class Signal(NamedTuple):
    """What a strategy wants for one symbol. A plain target exposure is `Signal(target)`."""

    base_exposure: float
    level: float = 0.0
    """The actor's choice of exposure."""
    edge_bps: float = 0.0
    """The return that the critic expects over the horizon."""
    trust: float = 0.0
    llm_stance: float = 0.0
    """A language model's recent stance, times its credibility."""


class Aim(NamedTuple):
    target: float
    level: float | None
    """The actor's level to hold from now on."""
    tilted: bool
    """Whether that level passed the gate on this bar."""
    llm_tilt: float
    gain_bps: float
    hurdle_bps: float


def aim(signal: Signal, level: float | None, cost_bps: float, settings: GateSettings) -> Aim:
    """`level` is the one held so far. It gives way only to a change that should earn more than it costs."""
    llm_tilt = settings.llm_say * signal.llm_stance
    anchor = signal.base_exposure
    if llm_tilt:
        anchor = min(max(anchor + llm_tilt, 0.0), 1.0)
    hurdle_bps = settings.hurdle * cost_bps
    change = signal.level - (anchor if level is None else level)
    gain_bps = math.copysign(1, change) * signal.edge_bps if change else 0.0
    if not signal.trust:
        return Aim(anchor, None, False, llm_tilt, gain_bps, hurdle_bps)
    tilted = gain_bps > hurdle_bps
    if tilted:
        level = signal.level
    target = anchor if level is None else anchor + signal.trust * (level - anchor)
    return Aim(target, level, tilted, llm_tilt, gain_bps, hurdle_bps)


def band_around(target: float, cap: float, settings: GateSettings) -> float:
    """Half the width of the no-trade band. It narrows under a small cap, or nothing would be bought."""
    return min(max(settings.band * target, settings.min_band), cap / 2)


def approach(target: float, exposure: float, band: float, tilted: bool) -> float | None:
    """The exposure to trade to, or None to leave it alone.

    A rebalance stops halfway into the band, as the target is as likely to come back as to go on.
    """
    gap = target - exposure
    if tilted or target == 0:
        return target if gap else None
    if abs(gap) <= band:
        return None
    if exposure < band / 2:
        return target
    return target - band / 2 if gap > 0 else target + band / 2
