"""The cost gate: the actor's level moves a position only when that should earn more than it costs.

Each array has a value for each of one symbol's bars. Exposures are fractions of its share of equity.
"""

import math
from typing import NamedTuple

import numpy as np

from remem.market.candles import Bools, Floats


class Tilt(NamedTuple):
    levels: Floats
    """The actor's level that last passed the gate. NaN before the first."""
    changes: Floats
    """From the level held, or else from the anchor, to the one that the actor now proposes."""
    gains_bps: Floats
    """What that change is expected to earn on the amount moved."""
    passed: Bools

    def targets(self, anchors: Floats, trust: Floats | float) -> Floats:
        return np.where(np.isnan(self.levels), anchors, anchors + trust * (self.levels - anchors))


def tilt(
    anchors: Floats, proposed: Floats, edges_bps: Floats, hurdles_bps: Floats, held: float = math.nan
) -> Tilt:
    """`anchors` are the exposures without any tilt. `held` is the level before the first bar."""
    passed, levels = np.zeros(len(anchors), dtype=bool), [held]
    candidates = np.flatnonzero(np.abs(edges_bps) > hurdles_bps)
    rows = np.column_stack([anchors, proposed, edges_bps])[candidates].tolist()
    for row, (anchor, level, edge_bps) in zip(candidates.tolist(), rows, strict=True):
        if (level - (anchor if math.isnan(levels[-1]) else levels[-1])) * edge_bps > 0:
            passed[row] = True
            levels.append(level)
    passes = np.cumsum(passed)
    before, after = np.array(levels)[[passes - passed, passes]]
    changes = proposed - np.where(np.isnan(before), anchors, before)
    return Tilt(after, changes, np.sign(changes) * edges_bps, passed)
