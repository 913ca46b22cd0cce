"""The slow network as it trades: trained weights, run by numpy. `training.slow_fitting` has its twin."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from remem.contracts.memory import SLOW_RECALL_FEATURES
from remem.debate.slow_rules import VERDICT_FEATURES, slow_verdicts
from remem.market.candles import Floats
from remem.market.feature_sets import rearranged
from remem.market.slow import SLOW_FEATURES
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

    features: tuple[str, ...]
    weights: dict[str, Floats]

    def predict(self, rows: Floats) -> Floats:
        """For each row of `SLOW_INPUTS`, the members' mean view: from -1 for less to 1 for more."""
        inputs, _ = self._scaling.standardise(rearranged(rows, SLOW_INPUTS, self.features))
        streams = zip(STREAM_NAMES, self._scaling.streams(inputs), strict=True)
        encoded = np.concatenate([np.tanh(stream @ self.weights[name]) for name, stream in streams], axis=-1)
        fused = np.tanh(encoded @ self.weights["fusion"])
        return np.asarray(np.tanh(fused @ self.weights["head"]).mean(axis=0)[:, 0])

    @cached_property
    def _scaling(self) -> Scaling:
        return Scaling(self.features, self.weights["mean"], self.weights["scale"])
