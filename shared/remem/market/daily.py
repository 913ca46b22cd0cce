"""Daily bars, and the breaks in a symbol's history across which its prices do not compare."""

from collections.abc import Sequence

import numpy as np

from remem.errors import UserError
from remem.market.calendar import LONGEST_CLOSURE
from remem.market.candles import Candles, Ints
from remem.market.timescale import Timescale
from remem.times import DAY, interval_name

REDENOMINATION_RATIO = 5.0
_LEAST_SPLIT = 1.75
"""Two for one, on a day with news. Only three for two is smaller, and that must be nearly exact."""
_THREE_FOR_TWO = 1.44, 1.56


def daily_bars(market: Sequence[Candles], history: Sequence[Candles] = ()) -> dict[str, Candles]:
    """By symbol: the days of `history`, and the other days made from `market`.

    The last day may not be over yet, so read each bar only from its `known_at`.
    """
    made = {candles.symbol: candles.resampled(DAY) for candles in market if DAY % candles.interval == 0}
    for candles in history:
        made[candles.symbol] = (
            candles.filled_from(made[candles.symbol]) if candles.symbol in made else candles
        )
    return dict(sorted(made.items()))


def as_days(history: Sequence[Candles]) -> list[Candles]:
    """What a user gave as daily history, which may have shorter bars."""
    for candles in history:
        if DAY % candles.interval:
            raise UserError(
                f"--history takes daily or shorter bars, and {candles.symbol} has "
                f"{interval_name(candles.interval)} bars. Give its daily bars."
            )
    return [candles.resampled(DAY) for candles in history]


def redenominations(candles: Candles) -> Ints:
    """The bars that open after a hole at several times, or a small fraction of, the last price.

    No market moves so while it is closed: the coin was swapped for another, or its ticker was reused.
    """
    after_hole = np.flatnonzero(np.diff(candles.open_time) > Timescale(candles.interval).longest_gap) + 1
    jumps = np.abs(np.log(candles.open[after_hole] / candles.close[after_hole - 1]))
    return np.compress(jumps >= np.log(REDENOMINATION_RATIO), after_hole)


def splits(candles: Candles) -> Ints:
    """The bars that open at a multiple or a fraction of the last close and stay there, but redenominations.

    A crash or a rally is traded through, so its bar opens where the last one closed.
    """
    jumps = np.abs(np.log(candles.open[1:] / candles.close[:-1]))
    stays = np.abs(np.log(candles.close[1:] / candles.open[1:])) < jumps / 2
    low, high = np.log(_THREE_FOR_TWO)
    fits = (jumps >= np.log(_LEAST_SPLIT)) | ((low < jumps) & (jumps < high))
    soon = np.diff(candles.open_time) <= max(LONGEST_CLOSURE, candles.interval)
    return np.setdiff1d(np.flatnonzero(fits & stays & soon) + 1, redenominations(candles))
