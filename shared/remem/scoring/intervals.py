"""How far luck may have moved a figure: the margin on either side of it in a 95% interval."""

from collections.abc import Callable

import numpy as np

from remem.market.candles import Floats

FEWEST_ROWS = 30
"""Fewer days, rounds or debates say too little about how far one can stray."""
_MISSES = 0.05
_ERRORS_IN_95 = 1.96
_DRAWS = 2_000
_PRIOR_ROWS = 45
"""Beside an interval for one look, the sequence is tightest after eight times this: a year of days."""


def bootstrap_margin(rows: Floats, figure: Callable[[Floats], Floats]) -> float:
    """For a finished test: a circular block bootstrap, which keeps runs of luck and volatility together.

    `figure` is worked out from the sums of the columns of `rows`. It is given each as an array, by draw.
    """
    count, length = len(rows), _block_length(len(rows))
    lengths = np.diff(np.append(np.arange(0, count, length), count))
    starts = np.random.default_rng(0).integers(count, size=(_DRAWS, len(lengths)))
    totals = [_circular_totals(column, length) for column in rows.T]
    sums = np.array([(each[starts + lengths] - each[starts]).sum(axis=1) for each in totals])
    return _ERRORS_IN_95 * _allowance(count) * float(figure(sums).std())


def running_margins(values: Floats, entrants: int = 1) -> Floats:
    """Of the sum so far after each of `values`, for a test that is still running: a confidence sequence.

    The chance that the interval of any of the `entrants` ever misses is 5%, however often one looks. The
    bound is Robbins' normal mixture, with the variance of the values so far. At first it is infinite.
    """
    counts = np.arange(1, len(values) + 1)
    lengths = np.maximum(np.minimum(np.rint(2 * counts ** (1 / 3)), counts // 4), 1).astype(np.int64)
    totals, variances = np.cumsum(np.append(0, values - values[:1])), _variances_so_far(values - values[:1])
    # Blocks see luck that lasts, but there are few of them at first. So the greater estimate counts.
    for length in np.unique(lengths[lengths > 1]).tolist():
        rows = np.flatnonzero(lengths == length)
        blocks = totals[length : rows[-1] + 2] - totals[: rows[-1] + 2 - length]
        variances[rows] = np.maximum(variances[rows], _variances_so_far(blocks)[rows + 1 - length] / length)
    spread = counts + _PRIOR_ROWS
    margins = np.sqrt(variances * spread * np.log(spread / _PRIOR_ROWS * (entrants / _MISSES) ** 2))
    return np.where(counts < FEWEST_ROWS, np.inf, margins)


def _variances_so_far(values: Floats) -> Floats:
    counts = np.arange(1, len(values) + 1)
    return np.asarray(
        np.maximum(np.cumsum(values**2) - np.cumsum(values) ** 2 / counts, 0) / np.maximum(counts - 1, 1)
    )


def _block_length(count: int) -> int:
    return max(1, min(round(2 * count ** (1 / 3)), count // 4))


def _circular_totals(values: Floats, length: int) -> Floats:
    """Running totals from 0, which go on into a second round, so that a block's sum is one difference."""
    return np.cumsum(np.concatenate([[0], values, values[:length]]))


def _allowance(count: int) -> float:
    """Few blocks give a variance that is low and unsure. Without this, one short test in ten would miss."""
    return 1 + 1.5 * _block_length(count) / count
