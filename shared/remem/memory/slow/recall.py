"""What makes two days alike, and what is made of the weeks that followed the nearest ones."""

import numpy as np

from remem.contracts.memory import SLOW_RECALL_FEATURES
from remem.market.candles import Floats, Ints
from remem.market.slow import SLOW_COLUMN
from remem.memory.index.base import Neighbours, Vectors
from remem.memory.recall import OUTCOME_STEPS, STEPS, whole_vectors

# Each weight brings its feature to about one deviation. None was tuned.
WEIGHTS = {
    **dict.fromkeys(("return_3d", "return_7d", "return_14d", "return_30d", "return_60d", "return_120d"), 1.0),
    "trend": 3.0,
    "vol_14d": 2.0,
    "volume_7d": 1.0,
}
_COLUMNS = [SLOW_COLUMN[name] for name in WEIGHTS]
_SCALES = np.array(list(WEIGHTS.values())) * STEPS
_LARGEST_OUTCOME = 4.0
"""In deviations. One coin that went up tenfold should not speak for all its neighbours."""


def slow_vectors(states: Floats) -> Vectors:
    return whole_vectors(states[:, _COLUMNS] * _SCALES)


def outcome_terms(outcomes: Floats) -> Ints:
    """What is averaged over the neighbours, as whole numbers: their sums do not depend on the order."""
    _, return_z, log_vol_ratio, drawdown_z = outcomes.clip(-_LARGEST_OUTCOME, _LARGEST_OUTCOME).T
    terms = np.array([return_z, return_z > 0, log_vol_ratio, drawdown_z])
    return np.asarray(np.rint(terms * OUTCOME_STEPS), dtype=np.int64)


def summarise(terms: Ints, found: Neighbours) -> Floats:
    """Rows of `SLOW_RECALL_FEATURES`. The ids of `found` are columns of `terms`."""
    means = [term.take(found.ids).mean(axis=1) / OUTCOME_STEPS for term in terms]
    distance = np.sqrt(found.squared_distances.sum(axis=1) / found.ids.shape[1]) / STEPS
    return np.column_stack([*means, distance]).round(4)


def no_recall(count: int) -> Floats:
    return np.full((count, len(SLOW_RECALL_FEATURES)), np.nan)
