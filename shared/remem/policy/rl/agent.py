"""The agent's network and checkpoint, and its choice of an action."""

import hashlib
from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path
from typing import Any, Self

import numpy as np

from remem.contracts.memory import RECALL_FEATURES
from remem.market.candles import Floats, Ints
from remem.market.feature_sets import rearranged
from remem.policy.checkpoint import AGENT, Checkpoint, require_known
from remem.policy.network import Network, Weights
from remem.policy.rl.card import AgentCard
from remem.policy.rl.observations import STATE_FEATURES, Observations


class Action(IntEnum):
    HOLD = 0
    BUY = 1
    SELL = 2


@dataclass(frozen=True, eq=False)
class Agent(Checkpoint):
    _kind = AGENT

    weights: Weights
    card: AgentCard

    @classmethod
    def load(cls, path: Path, interval: int) -> Self:
        return cls._load(path, interval, cls._build)

    def logits(self, seen: Observations) -> Floats:
        """By bar and `Action`. Rounded, so that a row is the same alone as in a block."""
        network = Network(self.weights, "relu")
        state = rearranged(seen.state, STATE_FEATURES, self.card.state_features)
        memory = rearranged(seen.memory, RECALL_FEATURES, self.card.memory_features)
        *of_bars, of_verdicts = network.encode([state, memory, seen.embeddings])
        return network.heads(["actor"], network.fuse([*of_bars, of_verdicts[:, seen.verdict]])).round(6)

    def _contents(self) -> tuple[AgentCard, Weights]:
        return self.card, {name: each.astype(np.float32) for name, each in self.weights.items()}

    @classmethod
    def _build(cls, fields: dict[str, Any], weights: Weights) -> Self:
        card = AgentCard.model_validate(fields)
        require_known(card.state_features, STATE_FEATURES)
        require_known(card.memory_features, RECALL_FEATURES)
        widths = len(STATE_FEATURES), len(RECALL_FEATURES), card.embedder.width
        state, memory, embeddings = (np.zeros((1, width)) for width in widths)
        nothing = Observations(np.array([True]), state, memory, embeddings, np.array([0]))
        agent = cls(weights, card)
        agent.logits(nothing).reshape(len(Action))
        return agent


def sample(probabilities: Floats, seed: int, symbol: str, times: Ints) -> Ints:
    """An action for each bar.

    A draw is a hash of the seed, the symbol and the bar's time. A generator would have a state, and
    a block of bars, one live bar and a restart would then each give another action.
    """
    digests = b"".join(
        hashlib.sha256(f"{seed} {symbol} {time}".encode()).digest()[:4] for time in times.tolist()
    )
    draws = np.frombuffer(digests, "<u4") / 2**32
    return np.asarray((draws[:, None] >= probabilities.cumsum(axis=1)[:, :-1]).sum(axis=1))
