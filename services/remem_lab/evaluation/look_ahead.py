"""Checks, on the user's own data, that a different future changes no past decision."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from remem.market.candles import Candles
from remem.market.timescale import Timescale
from remem.settings import Settings
from remem.times import to_datetime
from remem_lab import periods
from remem_lab.backtesting import Backtest

_LOOKBACKS = 3


def other_future(candles: Candles, time: int, seed: int) -> Candles:
    """The same bars up to those that close at `time`, and other prices and volumes after."""
    later, random = candles.known_at > time, np.random.default_rng(seed)
    factor = np.where(later, 0.9 * np.exp(np.cumsum(random.normal(0, 0.003, len(candles)) * later)), 1)
    prices = {name: getattr(candles, name) * factor for name in ("open", "high", "low", "close")}
    return replace(candles, **prices, volume=candles.volume * np.where(later, 3, 1))


def same_past(backtest: Backtest, market: Sequence[Candles], time: int, seed: int = 0) -> bool:
    futures = market, [other_future(candles, time, seed) for candles in market]
    first, second = (
        backtest.run(each).decisions.filter(pl.col("time") <= to_datetime(time)) for each in futures
    )
    return len(first) > 0 and first.equals(second)


def check(market: Sequence[Candles], settings: Settings) -> bool:
    """Trains and trades twice on the last weeks of the data."""
    scale, times = Timescale(market[0].interval), periods.open_times(market)
    start = int(times[max(0, len(times) - _LOOKBACKS * scale.lookback // scale.interval)])
    recent = periods.between(market, start)
    return same_past(Backtest(settings), recent, periods.cut_at(recent, 0.8))
