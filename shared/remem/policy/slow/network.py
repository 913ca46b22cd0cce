"""The slow network, and its inputs."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from remem.contracts.memory import SLOW_RECALL_FEATURES
from remem.debate.rules import VERDICT_FEATURES, slow_verdicts
from remem.market.candles import Floats
from remem.market.feature_sets import rearranged
from remem.market.slow import SLOW_FEATURES
from remem.policy.network import Array, Network, Weights
from remem.policy.scaling import STREAM_NAMES, Scaling

_STREAMS = zip(STREAM_NAMES, (SLOW_FEATURES, SLOW_RECALL_FEATURES, VERDICT_FEATURES), strict=True)
SLOW_INPUTS = tuple(f"{stream}.{name}" for stream, names in _STREAMS for name in names)


def slow_inputs(states: Floats, recall: Floats, *, debate: bool = True) -> Floats:
    """Rows of `SLOW_INPUTS`. The verdict is that of the rule-based characters, on this state and recall."""
    verdicts = slow_verdicts(states, recall)
    return np.concatenate([states, recall, verdicts if debate else verdicts * np.nan], axis=1)


def without_streams(inputs: Floats, *streams: str) -> Floats:
    return np.where([name.startswith(streams) for name in SLOW_INPUTS], np.nan, inputs)


@dataclass(frozen=True, eq=False)
class SlowNetwork:
    """A few small members, trained from different seeds. Each weight has the member as its first axis.

    No layer has a bias. So a missing stream adds nothing, and on an ordinary day the rule stands as it is.
    """

    scaling: Scaling
    weights: Weights

    def predict(self, rows: Floats) -> Floats:
        """For each row of `SLOW_INPUTS`, the members' mean view: from -1 for less to 1 for more."""
        inputs, _ = self.scaling.standardise(rearranged(rows, SLOW_INPUTS, self.scaling.names))
        return np.asarray(views(Network(self.weights, "tanh"), self.scaling.streams(inputs)).mean(axis=0))


def views(network: Network[Array], streams: Sequence[Array]) -> Array:
    """By member and sample."""
    return network.activate(network.heads(["head"], network.fuse(network.encode(streams)))[..., 0])
