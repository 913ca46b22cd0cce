"""Whether a portfolio traded too little for its figures to mean anything."""

from typing import Literal

import numpy as np

from remem.scoring.curves import Curve

Idleness = Literal["never traded", "hardly traded"]

_FEWEST_ACTIVE_DAYS, _LEAST_ACTIVE_SHARE = 20, 0.1
_SMALLEST_MOVE = 1e-5
"""Of equity, in a day. A remainder that is too small to sell moves it by less."""
HARDLY_MEANS = (
    f"Hardly means that its equity moved on under {_FEWEST_ACTIVE_DAYS} days, "
    f"and on under {_LEAST_ACTIVE_SHARE:.0%} of those tested."
)


def idleness(curve: Curve, fills: float) -> Idleness | None:
    """By days and not by fills, since buying once and holding is not idle. Nor is a quick ruin."""
    if not fills:
        return "never traded"
    returns = curve.traded_returns
    active_days = np.count_nonzero(np.abs(returns) > _SMALLEST_MOVE)
    is_rare = active_days < min(_FEWEST_ACTIVE_DAYS, _LEAST_ACTIVE_SHARE * len(returns))
    return "hardly traded" if is_rare and not curve.is_wiped_out else None
