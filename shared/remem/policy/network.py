"""The fast network as it trades: trained weights, run by numpy. `training.actor_critic` is its twin."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from remem.market.candles import Floats
from remem.market.feature_sets import rearranged
from remem.policy.inputs import INPUTS
from remem.policy.scaling import STREAM_NAMES, Scaling

ACTIONS = 5
RETURN, RISK = ACTIONS, ACTIONS + 1
OUTPUTS = ACTIONS + 2
"""The actor's logits, then the critic's return in trailing volatilities and its log volatility ratio."""

STREAM_BITS = 2 ** np.arange(len(STREAM_NAMES))
PATTERNS = np.array([(code & STREAM_BITS) > 0 for code in range(2 ** len(STREAM_NAMES))], dtype=np.int64)
"""Every combination of streams that can be present. Each has a linear path of its own."""


@dataclass(frozen=True, eq=False)
class FastNetwork:
    features: tuple[str, ...]
    """Those of `INPUTS` that it was trained on."""
    weights: dict[str, Floats]

    @property
    def offset(self) -> Floats:
        """Its outputs when nothing is known."""
        return self.weights["offset"]

    def predict(self, rows: Floats) -> Floats:
        """Takes rows of `INPUTS`, in which NaN is a missing value."""
        inputs, present = self._scaling.standardise(rearranged(rows, INPUTS, self.features))
        outputs = self._linear_path(inputs, present)
        if len(rows) > 1 and self._deep_path_is_silent:  # one row runs it all, which checks a checkpoint
            return outputs
        return outputs + self._deep_path(inputs, present)

    @cached_property
    def _deep_path_is_silent(self) -> bool:
        """Training zeroes each head that did not earn its place."""
        return not any(
            each.any() for name, each in self.weights.items() if name.startswith(("actor.", "critic."))
        )

    @cached_property
    def _scaling(self) -> Scaling:
        return Scaling(self.features, self.weights["mean"], self.weights["scale"])

    def _linear_path(self, inputs: Floats, present: Floats) -> Floats:
        patterns = (present @ STREAM_BITS).astype(np.int64)
        outputs = np.empty((len(inputs), OUTPUTS))
        for pattern in set(patterns.tolist()):
            rows = patterns == pattern
            outputs[rows] = inputs[rows] @ self.weights["linear"][:, pattern]
        return outputs + self.offset

    def _deep_path(self, inputs: Floats, present: Floats) -> Floats:
        encoded = [
            np.maximum(self._layer(f"encoders.{number}", stream), 0) * present[:, number, None]
            for number, stream in enumerate(self._scaling.streams(inputs))
        ]
        fused = np.maximum(self._layer("fusion", np.concatenate(encoded, axis=1)), 0)
        return np.concatenate([self._layer("actor", fused), self._layer("critic", fused)], axis=1)

    def _layer(self, name: str, inputs: Floats) -> Floats:
        return inputs @ self.weights[f"{name}.weight"].T + self.weights[f"{name}.bias"]


def softmax(logits: Floats) -> Floats:
    odds = np.exp(logits - logits.max(axis=1, keepdims=True))
    return np.asarray(odds / odds.sum(axis=1, keepdims=True))
