"""What each strategy wants on each bar, as rows of the gate's `Signal`. A NaN row is no view."""

import math
from collections.abc import Callable

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from remem.errors import UserError
from remem.market.candles import Candles, Floats
from remem.policy import Policy, in_force, llm_stance
from remem.policy.history import PolicyInputs
from remem.portfolio.gate import Signal
from remem.times import iso

OwnStrategy = Callable[[Candles], float | None]

SMA_FAST, SMA_SLOW = 20, 60
_BLOCK = 20_000


def plain(targets: Floats) -> Floats:
    rows = np.zeros((len(targets), len(Signal._fields)))
    rows[:, 0] = targets
    return rows


def hybrid(policy: Policy, streams: PolicyInputs) -> Floats:
    frame, rows = streams.frame, plain(np.zeros(len(streams.frame)))
    leans = np.array([*map(llm_stance, streams.advice), 0.0])
    for first in range(0, len(frame), _BLOCK):
        part = slice(first, first + _BLOCK)
        advice = policy.advice_rows(streams.advice, frame.known_at[part])
        forecasts = policy.forecast(frame.states[part], streams.recall[part], advice)
        rows[part, :3] = np.column_stack([forecasts.prior, forecasts.level, forecasts.edge_bps])
    rows[:, 3], rows[:, 4] = policy.trust, leans[in_force(streams.advice, frame.known_at)]
    rows[~frame.ready] = np.nan
    return rows


def sma_cross(candles: Candles) -> Floats:
    """1 from each bar on which the fast mean rises above the slow one, until it no longer is."""
    targets = np.full(len(candles), np.nan)
    if len(candles) > SMA_SLOW:
        fast, slow = (sliding_window_view(candles.close, bars).mean(axis=1) for bars in (SMA_FAST, SMA_SLOW))
        above = fast[SMA_SLOW - SMA_FAST :] > slow * (1 + 1e-13)  # equal means may differ by rounding
        targets[SMA_SLOW - 1 :] = above & np.logical_or.accumulate(~above)
    return targets


def own(strategy: OwnStrategy, candles: Candles, start: int) -> Floats:
    """The strategy is shown only the bars that have closed, so it cannot look ahead."""
    targets = np.full(len(candles), np.nan)
    for row in range(int(candles.open_time.searchsorted(start)), len(candles)):
        if (target := strategy(candles[: row + 1])) is None or math.isnan(target):
            continue
        if not 0 <= target <= 1:
            raise UserError(
                f"The strategy answered {target} for {candles.symbol} at {iso(candles.known_at[row])}. "
                "Answer an exposure from 0 to 1, or None to leave the position alone."
            )
        targets[row] = target
    return targets
