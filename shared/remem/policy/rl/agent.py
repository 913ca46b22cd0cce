"""Three encoders, a fusion layer and an actor, and the safetensors file that holds them."""

import hashlib
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
import safetensors.numpy

from remem.contracts.memory import RECALL_FEATURES
from remem.errors import UserError
from remem.home import write_atomically
from remem.market.candles import Floats, Ints
from remem.market.feature_sets import rearranged
from remem.policy import checkpoint
from remem.policy.rl.card import FORMAT, AgentCard
from remem.policy.rl.observations import STATE_FEATURES, Observations
from remem.times import interval_name

_TRAIN = "Train one with `remem train --strategy rl`."


class Action(IntEnum):
    HOLD = 0
    BUY = 1
    SELL = 2


@dataclass(frozen=True, eq=False)
class Agent:
    weights: dict[str, Floats]
    card: AgentCard

    @classmethod
    def load(cls, path: Path, interval: int) -> Self:
        """Raises `UserError`, with the reason, if the file is no agent for bars of that interval."""
        if not path.is_file():
            raise UserError(f"There is no agent at {path}. {_TRAIN}")
        try:
            content = path.read_bytes()
            weights = {name: each.astype(float) for name, each in safetensors.numpy.load(content).items()}
            agent = cls(weights, _read_card(path, content, interval))
            if not np.isfinite(agent.logits(_nothing_seen(agent.card)).reshape(len(Action))).all():
                raise UserError(f"{path} holds weights that are not finite. {_TRAIN}")
        except OSError as error:
            raise UserError(f"Cannot read the agent {path}: {error.strerror}.") from None
        except (safetensors.SafetensorError, LookupError, TypeError, ValueError):
            raise UserError(
                f"{path} is damaged, or is not an rl agent. Only safetensors files are read. {_TRAIN}"
            ) from None
        vars(agent)["encoded"] = content  # so that it keeps its name, whichever release wrote it
        return agent

    def save(self, path: Path) -> None:
        write_atomically(path, self.encoded)

    @cached_property
    def name(self) -> str:
        """The start of the checkpoint file's SHA-256."""
        return hashlib.sha256(self.encoded).hexdigest()[:12]

    def logits(self, seen: Observations) -> Floats:
        """By bar and `Action`. Rounded, so that a row is the same alone as in a block."""
        encoded = [
            self._relu(
                "state_encoder", rearranged(seen.state, STATE_FEATURES, tuple(self.card.state_features))
            ),
            self._relu(
                "memory_encoder", rearranged(seen.memory, RECALL_FEATURES, tuple(self.card.memory_features))
            ),
            self._relu("llm_encoder", seen.embeddings)[seen.verdict],
        ]
        return self._linear("actor", self._relu("fusion_layer", np.hstack(encoded))).round(6)

    def _relu(self, layer: str, inputs: Floats) -> Floats:
        return np.maximum(self._linear(layer, inputs), 0)

    def _linear(self, layer: str, inputs: Floats) -> Floats:
        return inputs @ self.weights[f"{layer}.weight"].T + self.weights[f"{layer}.bias"]

    @cached_property
    def encoded(self) -> bytes:
        tensors = {name: np.ascontiguousarray(each, np.float32) for name, each in self.weights.items()}
        return safetensors.numpy.save(tensors, {checkpoint.AGENT_KEY: self.card.model_dump_json()})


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


def _read_card(path: Path, content: bytes, interval: int) -> AgentCard:
    cards = checkpoint.cards_in(content)
    if checkpoint.HYBRID_KEY in cards:
        raise UserError(f"{path} is a model for the strategy hybrid, and rl needs an agent. {_TRAIN}")
    if (found := cards[checkpoint.AGENT_KEY]["format"]) != FORMAT:
        raise UserError(f"{path} has format {found}, and this release reads {FORMAT}. {_TRAIN}")
    card = AgentCard.model_validate(cards[checkpoint.AGENT_KEY])
    unknown = {*card.state_features} - {*STATE_FEATURES} | {*card.memory_features} - {*RECALL_FEATURES}
    if unknown:
        raise UserError(f"{path} was trained on other features ({', '.join(sorted(unknown)[:5])}). {_TRAIN}")
    if card.interval != interval:
        raise UserError(
            f"{path} was trained on {interval_name(card.interval)} bars, and these are "
            f"{interval_name(interval)} bars. {_TRAIN}"
        )
    return card


def _nothing_seen(card: AgentCard) -> Observations:
    """One bar to try the weights on, so that bad ones fail at loading and not while trading."""
    state, memory, embeddings = (
        np.zeros((1, width)) for width in (len(STATE_FEATURES), len(RECALL_FEATURES), card.embedder.width)
    )
    return Observations(np.array([True]), state, memory, embeddings, np.array([0]))
