"""Checks, on the user's own data, that a different future changes no past decision."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np
import polars as pl

from remem.market.candles import Candles
from remem.market.series import Series
from remem.market.timescale import Timescale
from remem.strategies.answers import StrategyError
from remem.symbols import split_symbol
from remem.text import first_few
from remem.times import to_datetime
from remem_lab.backtest import periods
from remem_lab.backtest.backtesting import TRAINING_SHARE, Backtest
from remem_lab.research.evaluation.own_reads import OwnReads

_LOOKBACKS = 3
_PASSED = (
    "Other later prices, listings, watched bars and series changed no earlier decision. It takes the "
    "times in your files on trust, and cannot see hindsight in the strategy's code or parameters."
)
_FAILED = "The look-ahead check failed: a decision changed with later data. Trust none of these figures."


class LookAhead(NamedTuple):
    outcome: Literal["passed", "failed", "incomplete"]
    note: str
    """What it covers, or else what is wrong."""


def other_future(candles: Candles, time: int, seed: int) -> Candles:
    """The same bars up to those that close at `time`, and other prices and volumes after."""
    later, random = candles.known_at > time, np.random.default_rng(seed)
    factor = np.where(later, 0.9 * np.exp(np.cumsum(random.normal(0, 0.003, len(candles)) * later)), 1)
    prices = {name: getattr(candles, name) * factor for name in ("open", "high", "low", "close")}
    return replace(candles, **prices, volume=candles.volume * np.where(later, 3, 1))


def other_values(series: Series, time: int, seed: int) -> Series:
    """The same values up to those known at `time`, and after that its own values at random, with noise."""
    random, known = np.random.default_rng(seed), series.values_at(time)
    later = random.choice(series.values, len(series) - len(known))
    later += random.normal(0, series.values.std() or 1, len(later))
    return Series(series.known_at, np.concatenate([known, later]))


def other_symbols(market: Sequence[Candles], time: int) -> list[Candles]:
    """The same bars up to `time`. Then those yet to list never do, one ends, and a new one lists."""
    listed = [candles for candles in market if candles.known_at[0] <= time]
    model = max(listed, key=lambda candles: int(candles.open_time[-1]))
    later = model[model.known_at > time]
    newcomer = replace(later, symbol=f"LATER{split_symbol(model.symbol)[1]}")
    ended = [each[each.known_at <= time] if each is model else each for each in listed]
    return [*ended, newcomer] if len(later) else listed


def same_past(backtest: Backtest, market: Sequence[Candles], time: int, seed: int = 0) -> bool:
    """Whether the decisions up to `time` stay the same when later data changes, and when it is cut off."""
    market, backtest = backtest.traded(market), backtest.watching(market)
    repriced, days, watched = (
        [other_future(c, time, seed) for c in each] for each in (market, backtest.history, backtest.watched)
    )
    series = {name: other_values(each, time, seed) for name, each in backtest.series.items()}
    altered = replace(backtest, history=days, watched=watched, series=series)
    days, watched = ([c[c.known_at <= time] for c in each] for each in (backtest.history, backtest.watched))
    series = {name: each.until(time) for name, each in backtest.series.items()}
    cut_off = replace(backtest, history=days, watched=watched, series=series)

    first = _decisions(backtest, market, time)
    try:
        others = [_decisions(altered, repriced, time), _decisions(cut_off, other_symbols(market, time), time)]
    except StrategyError:  # before `time`, where it had not failed with the true future
        return False
    return len(first) > 0 and all(map(first.equals, others))


def _decisions(plan: Backtest, market: Sequence[Candles], time: int) -> pl.DataFrame:
    """Up to `time`. A strategy may fail after it, as when it names the symbol that was made to end."""
    data = plan.prepare(market)
    try:
        result = plan.run_on(data)
    except StrategyError:
        interval = data.grid.interval
        result = replace(plan).run_on(data.window(int(data.grid.times[0]) - interval, time - interval + 1))
    return result.decisions.filter(pl.col("time") <= to_datetime(time))


def check(market: Sequence[Candles], backtest: Backtest) -> LookAhead:
    if not (backtest.source and backtest.source.path):
        is_causal, own_reads = _is_causal(market, backtest), []
    else:
        source = replace(backtest.source)  # a copy imports the modules beside it afresh
        with (reads := OwnReads(source)).watched():
            is_causal = _is_causal(market, replace(backtest, strategy=source))
        own_reads = reads.found
    if not is_causal:
        return LookAhead("failed", _FAILED)
    if not own_reads:
        return LookAhead("passed", _PASSED)
    return LookAhead(
        "incomplete",
        f"Look-ahead could not be checked: the strategy {first_few(own_reads, 3)}, and what it fetches by "
        "itself may hold the future. To have it checked, give that data with --series NAME=PATH, and read it "
        "with market.series(NAME).",
    )


def _is_causal(market: Sequence[Candles], backtest: Backtest) -> bool:
    """Trades three times on the last weeks of the data, and trains each time if the strategy does."""
    scale, times = Timescale(market[0].interval), periods.open_times(market)
    start = int(times[max(0, len(times) - _LOOKBACKS * scale.lookback // scale.interval)])
    recent = periods.between(market, start)
    plan = replace(backtest, start=periods.cut_at(recent, TRAINING_SHARE), end=None)
    return same_past(plan, recent if backtest.takes_a_model else market, periods.cut_at(recent, 0.8))
