"""Small made-up markets."""

import numpy as np

from remem.market.candles import Candles
from remem.times import MINUTE, parse_time

START = parse_time("2024-01-01")


def from_closes(closes, symbol="BTCUSDT", interval=MINUTE, start=START, volume=None):
    closes = np.asarray(closes, dtype=float)
    opens = np.concatenate([closes[:1], closes[:-1]])
    times = start + interval * np.arange(len(closes))
    volume = np.ones(len(closes)) if volume is None else volume
    return Candles(
        symbol, interval, times, opens, np.maximum(opens, closes), np.minimum(opens, closes), closes, volume
    )


def random_walk(bars, seed=0, symbol="BTCUSDT", interval=MINUTE, start=START, price=40_000.0):
    rng = np.random.default_rng(seed)
    returns = rng.normal(0, 6e-4 * np.sqrt(interval / MINUTE), bars)
    closes = (price * np.exp(np.cumsum(returns))).round(2)
    return from_closes(closes, symbol, interval, start, rng.gamma(2, 10, bars).round(3))
