"""A coarse name for a market state, used to call debates and to word lessons."""

import numpy as np

from remem.market.candles import Floats, Ints
from remem.market.slow import SLOW_COLUMN
from remem.market.state import COLUMN

REGIMES = tuple(
    f"{mood} and {trend}" for mood in ("calm", "turbulent") for trend in ("falling", "sideways", "rising")
)

_TREND_DEVIATIONS, _SLOW_TREND_DEVIATIONS = 1.0, 0.5
_TURBULENT_LOG_RATIO = 0.3


def regime_of(states: Floats, day_nudge: float = 0.0, vol_nudge: float = 0.0) -> Ints:
    """Indexes into `REGIMES`, from the day's return and four hours' volatility against the week's."""
    day, vol = states[..., COLUMN["return_1d"]] + day_nudge, states[..., COLUMN["vol_4h"]] + vol_nudge
    trend = 1 + (day > _TREND_DEVIATIONS).astype(np.int64) - (day < -_TREND_DEVIATIONS)
    turbulent = vol - states[..., COLUMN["vol_7d"]] > _TURBULENT_LOG_RATIO
    return np.asarray(3 * turbulent + trend, dtype=np.int64)


def slow_regime(state: Floats) -> str:
    """One of `REGIMES`, from 30 days' return and two weeks' volatility against the quarter's."""
    month = state[SLOW_COLUMN["return_30d"]]
    trend = 1 + int(month > _SLOW_TREND_DEVIATIONS) - int(month < -_SLOW_TREND_DEVIATIONS)
    turbulent = int(state[SLOW_COLUMN["vol_14d"]] > _TURBULENT_LOG_RATIO)
    return REGIMES[3 * turbulent + trend]
