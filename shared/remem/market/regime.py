"""A coarse name for a market state, used to call debates and to word lessons."""

import numpy as np

from remem.market.candles import Floats, Ints
from remem.market.state import COLUMN

REGIMES = tuple(
    f"{mood} and {trend}" for mood in ("calm", "turbulent") for trend in ("falling", "sideways", "rising")
)

_TREND_DEVIATIONS = 1.0
_TURBULENT_LOG_RATIO = 0.3


def regime_of(states: Floats) -> Ints:
    """Indexes into `REGIMES`, from the day's return and four hours' volatility against the week's."""
    day = states[..., COLUMN["return_1d"]]
    trend = 1 + (day > _TREND_DEVIATIONS).astype(np.int64) - (day < -_TREND_DEVIATIONS)
    turbulent = states[..., COLUMN["vol_4h"]] - states[..., COLUMN["vol_7d"]] > _TURBULENT_LOG_RATIO
    return np.asarray(3 * turbulent + trend, dtype=np.int64)
