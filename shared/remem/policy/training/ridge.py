"""Ridge regression that finds its own penalties, one for each group of inputs.

The penalties maximise the evidence (MacKay's updates), so a group that explains nothing is shrunk
to nothing without spending any data on validation.
"""

import numpy as np

from remem.market.candles import Floats, Ints

_ROUNDS = 40
_LOOSEST, _TIGHTEST = 1.0, 1e7


def redundancy(target: Floats, blocks: Ints) -> float:
    """How many samples make one independent one, given overlapping horizons and correlated symbols."""
    sums = np.bincount(np.unique(blocks, return_inverse=True)[1], target)
    return max(1.0, float(sums @ sums) / max(float(target @ target), 1e-12))


def solve(gram: Floats, moments: Floats, groups: Ints) -> Floats:
    """Weights from X'X and X'y, both divided by the noise's variance and the samples' redundancy."""
    groups = np.unique(groups, return_inverse=True)[1]
    penalties = np.full(groups.max() + 1, 100.0)
    for _ in range(_ROUNDS):
        covariance = np.linalg.inv(gram + np.diag(penalties[groups]))
        weights = covariance @ moments
        determined = np.bincount(groups, 1 - penalties[groups] * covariance.diagonal())
        squared_length = np.bincount(groups, weights**2) + 1e-30
        penalties = (determined / squared_length).clip(_LOOSEST, _TIGHTEST)
    return np.asarray(weights, dtype=np.float64)
