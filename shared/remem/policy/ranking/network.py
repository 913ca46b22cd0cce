"""The ranking head: a linear path from the three streams, plus what the deep path can add to it."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import safetensors.numpy

from remem.contracts.common import Message
from remem.market.candles import Floats
from remem.policy.network import Array, Network, Weights
from remem.policy.ranking.inputs import MEMORY, STATE, STRATEGY

HEAD = "ranking"
STREAM_WIDTHS = [each.stop - each.start for each in (STATE, MEMORY, STRATEGY)]


class RankingCard(Message):
    cut: int
    """It forecasts from then on, and has learnt only from rounds that had ended before."""
    rounds: int
    source: str = ""
    """Of the words that it was shown."""
    embedding_helps: bool = False
    deep_path_helps: bool = False
    """Each is used only if it forecast better on rounds that it had not seen."""


@dataclass(frozen=True, eq=False)
class RankingNetwork:
    card: RankingCard
    weights: Weights
    """`scale` and `linear`, and the layers of a `Network` if the deep path helps."""

    def predict(self, inputs: Floats) -> Floats:
        """Each row's expected rank. Rounded, so that a round is the same alone as in a block."""
        scaled = inputs * self.weights["scale"]
        expected = scaled @ self.weights["linear"]
        if self.card.deep_path_helps:
            expected = expected + deep_path(Network(self.weights, "tanh"), scaled)
        return np.asarray(expected.round(6))

    def encoded(self) -> bytes:
        return safetensors.numpy.save(
            {name: np.ascontiguousarray(each) for name, each in self.weights.items()}
        )

    @classmethod
    def decoded(cls, card: RankingCard, content: bytes) -> Self:
        return cls(card, safetensors.numpy.load(content))


def deep_path(network: Network[Array], scaled: Array) -> Array:
    streams = [scaled[:, columns] for columns in (STATE, MEMORY, STRATEGY)]
    return network.heads([HEAD], network.fuse(network.encode(streams)))[:, 0]
