"""Three long-only trend signals on daily closes, each from 0 to 1. A day's value reads no later day."""

from itertools import accumulate

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from remem.market.candles import Floats

_CHANNEL_DAYS = (5, 10, 20, 30, 60, 90, 150, 250, 360)
_MOMENTUM_DAYS = (7, 14, 30, 60, 90, 180)
_CROSSOVER_SCALES = {4: 8.53, 8: 5.95, 16: 4.1, 32: 2.79}
"""By the faster average's span: Carver's factor, which makes a typical forecast 10."""
_SLOWER_BY, _CHANGE_SPAN = 4, 35
_STRONGEST_FORECAST, _FULL_FORECAST = 20.0, 15.0


def breakout(close: Floats) -> Floats:
    """The share of Donchian channels that are long, after Zarattini, Pagani and Barbon (2025)."""
    return np.asarray(np.mean([_in_channel(close, days) for days in _CHANNEL_DAYS], axis=0))


def momentum(close: Floats) -> Floats:
    """The share of lookbacks over which the price rose."""
    rises = np.zeros(len(close))
    for days in _MOMENTUM_DAYS:
        rises[days:] += close[days:] > close[:-days]
    return rises / len(_MOMENTUM_DAYS)


def crossover(close: Floats) -> Floats:
    """How far fast moving averages stand above slow ones, in units of a typical day's change."""
    changes = np.diff(close, prepend=close[0])
    variance = _moving_average(changes**2, _CHANGE_SPAN) - _moving_average(changes, _CHANGE_SPAN) ** 2
    typical_change = np.sqrt(np.maximum(variance, (1e-6 * close) ** 2))
    forecasts = []
    for span, scale in _CROSSOVER_SCALES.items():
        gap = _moving_average(close, span) - _moving_average(close, _SLOWER_BY * span)
        forecasts.append((scale * gap / typical_change).clip(-_STRONGEST_FORECAST, _STRONGEST_FORECAST))
    return np.asarray((np.mean(forecasts, axis=0) / _FULL_FORECAST).clip(0, 1))


def _in_channel(close: Floats, days: int) -> list[bool]:
    """In on a closing high of the last `days`, and out on a stop that trails the channel's middle."""
    if len(close) < days:
        return [False] * len(close)
    windows = sliding_window_view(close, days)
    highs, lows, prices = windows.max(axis=1), windows.min(axis=1), close[days - 1 :]
    at_high = (prices >= highs) & (highs > lows)
    middles = (highs + lows) / 2
    positions, inside, stop = [False] * (days - 1), False, 0.0
    for price, enters, middle in zip(prices.tolist(), at_high.tolist(), middles.tolist(), strict=True):
        if not inside or price <= stop:
            inside, stop = enters, middle
        elif middle > stop:
            stop = middle
        positions.append(inside)
    return positions


def _moving_average(values: Floats, span: int) -> Floats:
    """Exponential, and from the first day a true average of the days so far."""
    keep = 1 - 2 / (span + 1)
    totals = np.array(list(accumulate(values.tolist(), lambda total, value: keep * total + value)))
    weights = (1 - keep ** np.arange(1, len(values) + 1)) / (1 - keep)
    return np.asarray(totals / weights)
