"""The base holding: from the slow side, or a constant one without it, sized by the forecast of risk."""

import numpy as np

from remem.market.candles import Floats
from remem.market.slow import SLOW_COLUMN, volatility_size
from remem.market.state import COLUMN, REFERENCE_VOL, annual_vol
from remem.settings.lab import ORDINARY_EXPOSURE, PriorSettings

_SMALLEST, _LARGEST = 0.55, 1.25


def slow_holding(states: Floats, tilts: Floats, target_volatility: float, settings: PriorSettings) -> Floats:
    """The part of a symbol's share to hold. With no tilt and `prior.exposure` unchanged, it is the rule."""
    conviction = (states[:, SLOW_COLUMN["trend"]] + tilts).clip(0, 1)
    size = volatility_size(states, target_volatility) * (settings.exposure / ORDINARY_EXPOSURE)
    return np.asarray(np.minimum(conviction * size, 1).round(4))


def with_risk_forecast(holdings: Floats, states: Floats, forecast_vol: Floats) -> Floats:
    """`states` are the fast ones. Without one, the holding stays as it is."""
    size = np.nan_to_num(_for_the_moment(states, forecast_vol), nan=1).clip(_SMALLEST, _LARGEST)
    return np.asarray(np.minimum(holdings * size, 1).round(4))


def base_exposure(states: Floats, forecast_vol: Floats, settings: PriorSettings) -> Floats:
    """The constant holding: less of a wilder symbol, and less of any in a wild moment."""
    for_symbol = np.sqrt(REFERENCE_VOL / _week_vol(states)).clip(0.7, 1.1)
    size = (for_symbol * _for_the_moment(states, forecast_vol)).clip(_SMALLEST, _LARGEST)
    return np.asarray(np.minimum(settings.exposure * size, 1))


def _for_the_moment(states: Floats, forecast_vol: Floats) -> Floats:
    """Under 1 when the coming hours look wilder than the last week.

    It is a square root, and its callers bound it. Sizing by the full ratio would trade each day's cycle of
    volatility, and would hold the most just before calm markets break.
    """
    return np.sqrt(_week_vol(states) / forecast_vol)


def _week_vol(states: Floats) -> Floats:
    return annual_vol(states) * np.exp(states[:, COLUMN["vol_7d"]])
