"""Years of daily bars that lead up to a synthetic market.

Unlike its minute bars they have trends planted in them, so a result on them says nothing of a real market.
"""

from collections.abc import Sequence

import numpy as np

from remem.market.candles import Candles, Floats
from remem.times import DAY, YEAR
from remem_simulator.synthetic import MARKET_SHARE, coin_of, fat_tailed, price_columns

_TREND_DAYS = 60
_TRENDS = (-0.16, 0.0, 0.16)
"""A day's drift, in standard deviations of a day's return."""
_MOOD_DAYS = 45
_MOODS = (0.6, 1.0, 1.6)
"""Multiples of a coin's usual volatility."""
_LAST_TREND_DAYS, _LAST_TREND = 150, 0.25
_FALLS_AT_THE_END = "SOLUSDT"
"""The others rise, so that a trend rule starts with something to buy and something to leave."""


def synthetic_history(seed: int, market: Sequence[Candles], years: float) -> list[Candles]:
    """For each symbol, the days before its first bar. The last closes where that bar opens."""
    days = round(years * YEAR / DAY)
    common = np.random.default_rng([seed, 2])
    trend, mood = _spells(common, days, _TREND_DAYS, _TRENDS), _spells(common, days, _MOOD_DAYS, _MOODS)
    shocks = fat_tailed(common, days)
    return [_days_before(candles, seed, trend, mood, shocks) for candles in market]


def _days_before(candles: Candles, seed: int, trend: Floats, mood: Floats, shocks: Floats) -> Candles:
    own, days = np.random.default_rng([seed, 3, *candles.symbol.encode()]), len(shocks)
    drift = _mixed(trend, _spells(own, days, _TREND_DAYS, _TRENDS))
    drift -= drift.mean()
    drift[-_LAST_TREND_DAYS:] = -_LAST_TREND if candles.symbol == _FALLS_AT_THE_END else _LAST_TREND
    moves = drift + _mixed(shocks, fat_tailed(own, days))
    coin = coin_of(candles.symbol, own)
    whole_return = coin.annual_vol * np.sqrt(DAY / YEAR) * (mood @ moves)
    # Finer ticks, since the price may once have been far lower.
    coin = coin._replace(price=candles.open[0] * np.exp(-whole_return), decimals=coin.decimals + 3)
    times = candles.open_time[0] // DAY * DAY + DAY * np.arange(-days, 0)
    return Candles(candles.symbol, DAY, times, *price_columns(own, coin, DAY, mood, moves))


def _mixed(common: Floats, own: Floats) -> Floats:
    return np.asarray(np.sqrt(MARKET_SHARE) * common + np.sqrt(1 - MARKET_SHARE) * own)


def _spells(random: np.random.Generator, days: int, mean_days: int, levels: Sequence[float]) -> Floats:
    """For each day one of `levels`, drawn anew every `mean_days` on average."""
    spell = np.cumsum(random.random(days) < 1 / mean_days)
    return np.asarray(random.choice(levels, spell[-1] + 1)[spell])
