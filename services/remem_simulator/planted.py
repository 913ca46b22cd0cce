"""Made-up coins that fill the synthetic market's panel. They have hourly bars alone, and cannot be traded.

An effect is planted in them, so skill on them says nothing of a real market: a coin's own move partly
reverses within hours, and then drifts on for a day. It is too weak to pay for the trades that it takes.
"""

import numpy as np

from remem.market.candles import Candles, Floats, Ints
from remem.times import DAY, HOUR
from remem_simulator.synthetic import MARKET_SHARE, Coin, common_moves, fat_tailed, price_columns

_HEAD_START = 90 * DAY
"""They begin this long before the traded symbols, so that memory and the network have rounds to learn."""
_ECHO = np.repeat([1, -0.085, 0.012], [1, 4, 20])
"""How much of a coin's own shock shows in its hour, and in each hour after."""
_ANNUAL_VOLS = 0.35, 0.55
"""Calm, since the same skill would earn more on wilder coins."""


def planted_coins(seed: int, beside: Candles, count: int) -> list[Candles]:
    """They move with the synthetic market of that seed, of which `beside` is one symbol."""
    times, shocks, activity = _common_hours(seed, beside)
    coins = []
    for number in range(1, count + 1):
        own = np.random.default_rng([seed, 5, number])
        coin = Coin(100, 4, own.uniform(*_ANNUAL_VOLS), 1e7)
        echoed = np.convolve(fat_tailed(own, len(times)), _ECHO)[: len(times)]
        mixed = np.sqrt(MARKET_SHARE) * shocks + np.sqrt(1 - MARKET_SHARE) * echoed
        columns = price_columns(own, coin, HOUR, activity, mixed)
        coins.append(Candles(f"FAKE{number:02}USDT", HOUR, times, *columns))
    return coins


def _common_hours(seed: int, beside: Candles) -> tuple[Ints, Floats, Floats]:
    """The open times, and `common_moves` by the hour: their own in the head start, then the market's."""
    start, an_hour = int(beside.open_time[0]), HOUR // beside.interval
    hours = len(beside) // an_hour
    times = np.arange(start - _HEAD_START, start + hours * HOUR, HOUR)
    early_shocks, early_activity = common_moves(seed, times[times < start], HOUR, stream=4)
    shocks, activity = (
        each[: hours * an_hour].reshape(hours, an_hour)
        for each in common_moves(seed, beside.open_time, beside.interval)
    )
    return (
        times,
        np.append(early_shocks, shocks.sum(axis=1) / np.sqrt(an_hour)),
        np.append(early_activity, activity.mean(axis=1)),
    )
