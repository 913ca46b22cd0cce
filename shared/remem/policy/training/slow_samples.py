"""What the slow network is trained on: each day's most traded coins, and their next day's return."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from remem.market.candles import Bools, Floats, Ints
from remem.market.slow import (
    SLOW_COLUMN,
    STALE_AFTER,
    SlowFrame,
    slow_volatility,
    trailing_sum,
    volatility_size,
)
from remem.market.state import REFERENCE_VOL
from remem.memory.slow.episodes import PEGGED_BELOW
from remem.policy.slow.history import SlowHistory
from remem.policy.slow.network import slow_inputs
from remem.times import DAY

POOL_SIZE = 20
_TURNOVER_BARS = 30


@dataclass(frozen=True, eq=False)
class SlowSamples:
    """In order of symbol, then of day."""

    symbols: list[str]
    day: Ints
    """Numbered from 0, counting only days that have a sample."""
    follows: Bools
    """Whether the sample before is the same coin's last bar, so that a change between them is a trade."""
    inputs: Floats
    trend: Floats
    full_weight: Floats
    """The fraction of the pooled portfolio that the coin is in a full trend."""
    next_return: Floats

    @classmethod
    def until(cls, cut: int, history: SlowHistory) -> Self:
        """Of the days whose next bar had closed by `cut`."""
        rows = _with_next_bar(_pool(history, cut), history, cut)
        states = history.states[rows]
        close = np.concatenate([[], *(frame.candles.close for frame in history.frames.values())])
        _, day, coins = np.unique(history.known_at[rows] // DAY, return_inverse=True, return_counts=True)
        names, first_rows = list(history.first_rows), list(history.first_rows.values())
        return cls(
            symbols=[names[number] for number in np.unique(np.searchsorted(first_rows, rows, "right") - 1)],
            day=day,
            follows=np.diff(rows, prepend=-2) == 1,
            inputs=slow_inputs(states, history.recall(rows)),
            trend=states[:, SLOW_COLUMN["trend"]],
            full_weight=volatility_size(states, REFERENCE_VOL) / coins[day],
            next_return=close[rows + 1] / close[rows] - 1,
        )

    @property
    def days(self) -> int:
        return int(self.day.max(initial=-1)) + 1


def _pool(history: SlowHistory, cut: int) -> Ints:
    """The rows of each day's most traded coins, by what was known that day."""
    rows = np.flatnonzero((history.known_at <= cut) & (slow_volatility(history.states) >= PEGGED_BELOW))
    turnover = np.concatenate([[], *map(_recent_turnover, history.frames.values())])[rows]
    days = history.known_at[rows] // DAY
    order = np.lexsort((-turnover, days))
    rank_in_day = np.arange(len(order)) - days[order].searchsorted(days[order])
    return np.sort(rows[order[rank_in_day < POOL_SIZE]])


def _recent_turnover(frame: SlowFrame) -> Floats:
    return trailing_sum(frame.candles.volume * frame.candles.close, _TURNOVER_BARS)


def _with_next_bar(rows: Ints, history: SlowHistory, cut: int) -> Ints:
    """A next row without a state is another symbol's first, or the first after a redenomination."""
    rows = rows[rows + 1 < len(history.states)]
    same_coin = ~np.isnan(history.states[rows + 1, 0])
    next_close = history.known_at[rows + 1]
    prompt = next_close - history.known_at[rows] < STALE_AFTER
    return np.compress(same_coin & prompt & (next_close <= cut), rows)
