"""Names for the lists of features that stored states were written in.

A release that adds a feature gives its list a new name here, and migrates the stored states and
those that are imported.
"""

from collections.abc import Sequence

import numpy as np

from remem.market.candles import Floats
from remem.market.slow import SLOW_FEATURES
from remem.market.state import FEATURES

FAST_SET, SLOW_SET = "fast-1", "slow-1"
FEATURE_SETS: dict[str, tuple[str, ...]] = {FAST_SET: FEATURES, SLOW_SET: SLOW_FEATURES}


def rearranged(values: Floats, names: Sequence[str], wanted: Sequence[str]) -> Floats:
    """Rows whose columns are `names`, as rows of `wanted`. A feature that they lack is 0."""
    if tuple(names) == tuple(wanted):
        return values
    padded = np.concatenate([values, np.zeros((*values.shape[:-1], 1))], axis=-1)
    return padded[..., [names.index(name) if name in names else -1 for name in wanted]]
