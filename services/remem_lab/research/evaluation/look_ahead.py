"""Checks, on the user's own data, that a different future changes no past decision."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from remem.market.candles import Candles
from remem.market.timescale import Timescale
from remem.symbols import split_symbol
from remem.times import to_datetime
from remem_lab.backtest import periods
from remem_lab.backtest.backtesting import TRAINING_SHARE, Backtest

_LOOKBACKS = 3


def other_future(candles: Candles, time: int, seed: int) -> Candles:
    """The same bars up to those that close at `time`, and other prices and volumes after."""
    later, random = candles.known_at > time, np.random.default_rng(seed)
    factor = np.where(later, 0.9 * np.exp(np.cumsum(random.normal(0, 0.003, len(candles)) * later)), 1)
    prices = {name: getattr(candles, name) * factor for name in ("open", "high", "low", "close")}
    return replace(candles, **prices, volume=candles.volume * np.where(later, 3, 1))


def other_symbols(market: Sequence[Candles], time: int) -> list[Candles]:
    """The same bars up to `time`. Then those yet to list never do, one ends, and a new one lists."""
    listed = [candles for candles in market if candles.known_at[0] <= time]
    model = max(listed, key=lambda candles: int(candles.open_time[-1]))
    later = model[model.known_at > time]
    newcomer = replace(later, symbol=f"LATER{split_symbol(model.symbol)[1]}")
    ended = [each[each.known_at <= time] if each is model else each for each in listed]
    return [*ended, newcomer] if len(later) else listed


def same_past(backtest: Backtest, market: Sequence[Candles], time: int, seed: int = 0) -> bool:
    """Whether the decisions up to `time` stay the same when later prices, or later listings, change."""
    repriced, other_days = (
        [other_future(c, time, seed) for c in each] for each in (market, backtest.history)
    )
    futures = [
        (backtest, market),
        (replace(backtest, history=other_days), repriced),
        (
            replace(backtest, history=[c[c.known_at <= time] for c in backtest.history]),
            other_symbols(market, time),
        ),
    ]
    first, *others = (
        plan.run(bars).decisions.filter(pl.col("time") <= to_datetime(time)) for plan, bars in futures
    )
    return len(first) > 0 and all(map(first.equals, others))


def check(market: Sequence[Candles], backtest: Backtest) -> bool:
    """Trades three times on the last weeks of the data, and trains each time if the strategy does."""
    scale, times = Timescale(market[0].interval), periods.open_times(market)
    start = int(times[max(0, len(times) - _LOOKBACKS * scale.lookback // scale.interval)])
    recent = periods.between(market, start)
    plan = replace(backtest, start=periods.cut_at(recent, TRAINING_SHARE), end=None)
    return same_past(plan, recent if backtest.takes_a_model else market, periods.cut_at(recent, 0.8))
