"""The fast network: an actor-critic.

Months of candles hold only about a thousand independent outcomes, which a deep network alone would
learn by heart. So each head is a linear path from the inputs, plus what the deep path can add to it.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from remem.market.candles import Floats
from remem.market.feature_sets import rearranged
from remem.policy.inputs import INPUTS
from remem.policy.network import Array, Network, Weights
from remem.policy.scaling import STREAM_NAMES, Scaling

ACTIONS = 5
HEADS = {"actor": ACTIONS, "critic": 2}
"""The actor's logits, then the critic's return in trailing volatilities and its log volatility ratio."""
RETURN, RISK = ACTIONS, ACTIONS + 1
OUTPUTS = sum(HEADS.values())

_STREAM_BITS = 2 ** np.arange(len(STREAM_NAMES))
PATTERNS = np.array([(code & _STREAM_BITS) > 0 for code in range(2 ** len(STREAM_NAMES))], dtype=np.int64)
"""Every combination of streams that can be present. Each has a linear path of its own."""


@dataclass(frozen=True, eq=False)
class FastNetwork:
    scaling: Scaling
    weights: Weights

    def predict(self, rows: Floats) -> Floats:
        """Takes rows of `INPUTS`, in which NaN is a missing value."""
        inputs, present = self.scaling.standardise(rearranged(rows, INPUTS, self.scaling.names))
        outputs = linear_path(self.weights, inputs, present)
        if len(rows) > 1 and self._deep_path_is_silent:  # one row runs it all, which checks a checkpoint
            return outputs
        return outputs + deep_path(Network(self.weights, "relu"), self.scaling.streams(inputs), present)

    @cached_property
    def _deep_path_is_silent(self) -> bool:
        """Training zeroes each head that did not earn its place."""
        return not any(each.any() for name, each in self.weights.items() if name.startswith(tuple(HEADS)))


def linear_path(weights: dict[str, Array], inputs: Array, present: Floats) -> Array:
    """Each row takes the path for its own pattern of streams."""
    patterns, own = np.unique((present @ _STREAM_BITS).astype(np.int64), return_inverse=True)
    by_pattern = inputs @ weights["linear"][:, patterns].reshape(inputs.shape[1], -1)
    outputs = by_pattern.reshape(len(inputs), len(patterns), OUTPUTS)[np.arange(len(inputs)), own]
    return outputs + weights["offset"]


def deep_path(network: Network[Array], streams: Sequence[Array], present: Array) -> Array:
    """A missing stream adds nothing, not even its encoder's bias."""
    encodings = [each * there for each, there in zip(network.encode(streams), present.mT, strict=True)]
    return network.heads(HEADS, network.fuse(encodings))
