"""The three-stream network. The same code trains on tensors and trades on arrays, without PyTorch."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any, Generic, Literal, TypeVar, cast

import numpy as np

from remem.market.candles import Floats

if TYPE_CHECKING:
    from torch import Tensor

Array = TypeVar("Array", Floats, "Tensor")
Weights = dict[str, Floats]

ENCODERS, FUSION = ("state_encoder", "memory_encoder", "llm_encoder"), "fusion_layer"
_NUMPY = SimpleNamespace(relu=lambda values: np.maximum(values, 0), tanh=np.tanh, concatenate=np.concatenate)
"""What a network needs of `torch`."""


@dataclass(frozen=True, eq=False)
class Network(Generic[Array]):
    """An encoder for each stream, a layer that fuses them, and any number of linear heads.

    Streams and heads have a row for each sample. Hidden layers have a column for each, which trains faster.
    """

    weights: dict[str, Array]
    """`LAYER.weight`, by output and input, and perhaps `LAYER.bias`. An ensemble adds a first axis."""
    activation: Literal["relu", "tanh"]
    library: Any = field(default_factory=lambda: _NUMPY)
    """`torch`, if the weights are tensors."""

    def encode(self, streams: Sequence[Array]) -> list[Array]:
        layers = zip(ENCODERS, streams, strict=True)
        return [self.activate(self._linear(name, stream.mT)) for name, stream in layers]

    def fuse(self, encodings: Sequence[Array]) -> Array:
        return self.activate(self._linear(FUSION, self._stack(encodings)))

    def heads(self, names: Iterable[str], fused: Array) -> Array:
        """The outputs of these heads, side by side."""
        return self._stack([self._linear(name, fused) for name in names]).mT

    def activate(self, values: Array) -> Array:
        return cast(Array, getattr(self.library, self.activation)(values))

    def _linear(self, layer: str, inputs: Array) -> Array:
        outputs, bias = self.weights[f"{layer}.weight"] @ inputs, self.weights.get(f"{layer}.bias")
        return outputs if bias is None else outputs + bias[..., None]

    def _stack(self, parts: Sequence[Array]) -> Array:
        return cast(Array, self.library.concatenate(parts, axis=-2))


def layer_sizes(widths: Sequence[int], encoded: int, fused: int, **heads: int) -> dict[str, tuple[int, int]]:
    """Each layer's inputs and outputs, for streams of these widths."""
    encoders = {name: (width, encoded) for name, width in zip(ENCODERS, widths, strict=True)}
    fusion = {FUSION: (encoded * len(ENCODERS), fused)}
    return encoders | fusion | {name: (fused, outputs) for name, outputs in heads.items()}


def softmax(logits: Floats) -> Floats:
    odds = np.exp(logits - logits.max(axis=1, keepdims=True))
    return np.asarray(odds / odds.sum(axis=1, keepdims=True))
