"""The prior holding: what to hold with no view on direction, sized by the critic's forecast of risk."""

import numpy as np

from remem.market.candles import Floats
from remem.market.state import COLUMN, REFERENCE_VOL, annual_vol
from remem.settings.lab import PriorSettings

_SMALLEST, _LARGEST = 0.55, 1.25


def base_exposure(states: Floats, forecast_vol: Floats, settings: PriorSettings) -> Floats:
    """Less of a wilder symbol, and less of any symbol when the coming hours look wilder than its week.

    Both effects are square roots, and are bounded. Sizing by the full ratio would trade each day's
    cycle of volatility, and would hold the most just before calm markets break.
    """
    week_vol = annual_vol(states) * np.exp(states[:, COLUMN["vol_7d"]])
    for_symbol = np.sqrt(REFERENCE_VOL / week_vol).clip(0.7, 1.1)
    for_moment = np.sqrt(week_vol / forecast_vol)
    size = (for_symbol * for_moment).clip(_SMALLEST, _LARGEST)
    return np.asarray(np.minimum(settings.exposure * size, 1))
