"""Years of made-up daily bars, with or without something planted in them."""

import numpy as np

from remem.settings import Settings
from remem.settings.loading import with_overrides
from remem.times import DAY, parse_time
from tests.support.markets import from_closes

FIRST_DAY = parse_time("2016-01-01")
SLOW_SETTINGS = with_overrides(Settings(), {"embedding.provider": "hashing", "risk.max_drawdown": 0})
"""With no halt, which nobody would clear."""
DAILY_VOL = 0.03
SYMBOLS = ("AAAUSDT", "BBBUSDT", "CCCUSDT", "DDDUSDT", "EEEUSDT", "FFFUSDT")
_TREND_DAYS, _TREND = 40, 0.2
_PATTERN_DAYS, _PATTERN = 7, 0.5


def spells(rng, days, mean_days, levels):
    """For each day one of `levels`, drawn anew every `mean_days` on average."""
    spell = np.cumsum(rng.random(days) < 1 / mean_days)
    return rng.choice(levels, spell[-1] + 1)[spell]


def daily_coin(kind, days, seed, symbol=SYMBOLS[0], start=FIRST_DAY):
    """A coin whose expected return is zero ("noise"), or follows something that can be seen.

    "trend": a drift, up or down, that lasts about six weeks.
    "pattern": the price rises after a day that ends an unusual week of volume, whether high or low, and falls
    after an ordinary one. Each such push is undone a week later, so it leaves no trend.
    """
    rng = np.random.default_rng([seed, *symbol.encode()])
    moves, activity = rng.normal(size=days), np.zeros(days)
    if kind == "trend":
        moves += spells(rng, days, _TREND_DAYS, (-_TREND, _TREND))
    if kind == "pattern":
        activity = spells(rng, days, _PATTERN_DAYS, (-1.5, 0.0, 0.0, 1.5))
        pushes = _PATTERN * _unusual_volume(np.exp(activity))
        moves[1:] += pushes[:-1]
        moves[1 + _PATTERN_DAYS :] -= pushes[: -1 - _PATTERN_DAYS]
    closes = 1_000 * np.cumprod(1 + DAILY_VOL * moves)
    turnover = 1e8 * np.exp(activity + rng.normal(0, 0.1, days))
    return from_closes(closes.round(4), symbol, DAY, start, (turnover / closes).round(3))


def _unusual_volume(turnover):
    """1 where a week's turnover is far from 60 days', and -1 where it is near. Each is as common."""
    week, usual = (np.convolve(turnover, np.ones(days) / days)[: len(turnover)] for days in (7, 60))
    distance = np.abs(np.log(week / usual))
    return np.where(distance > np.median(distance), 1.0, -1.0)


def daily_market(kind, days, seed=0, coins=4, start=FIRST_DAY):
    return [daily_coin(kind, days, seed, symbol, start) for symbol in SYMBOLS[:coins]]


def lead(result):
    """In Sharpe ratio, over a constant holding of the same size."""
    return result.curves.own.figures()["sharpe"] - result.curves.constant.figures()["sharpe"]
