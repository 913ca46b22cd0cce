"""Agents with random weights, which trade a lot and need no training."""

import numpy as np

from remem.contracts.memory import RECALL_FEATURES
from remem.policy.rl.agent import Agent
from remem.policy.rl.card import AgentCard, Update
from remem.policy.rl.observations import STATE_FEATURES, EmbeddingSpace
from remem.times import MINUTE

NO_COSTS = {"broker.fee_bps": 0, "broker.slippage_bps": 0, "broker.spread_ticks": 0}
HASHED = EmbeddingSpace("hashing@256", 256)


def random_agent(interval=MINUTE, embedder=HASHED, **weights):
    """`weights` replace the random ones, with "__" for the dot in a name."""
    rng = np.random.default_rng(0)
    shapes = {
        "state_encoder": (8, len(STATE_FEATURES)),
        "memory_encoder": (8, len(RECALL_FEATURES)),
        "llm_encoder": (8, embedder.width),
        "fusion_layer": (8, 24),
        "actor": (3, 8),
    }
    drawn = {f"{name}.weight": rng.normal(0, 0.25, shape) for name, shape in shapes.items()}
    drawn |= {f"{name}.bias": np.zeros(shape[0]) for name, shape in shapes.items()}
    drawn |= {name.replace("__", "."): np.array(each, dtype=float) for name, each in weights.items()}
    card = AgentCard(
        state_features=STATE_FEATURES,
        memory_features=RECALL_FEATURES,
        embedder=embedder,
        speakers=["rules"],
        interval=interval,
        symbols=["BTCUSDT"],
        start=0,
        end=interval,
        bars=1,
        fee_bps=0,
        seed=0,
        updates=[Update(**dict.fromkeys(Update.model_fields, 0))],
    )
    return Agent(drawn, card)


def saved(agent, path):
    agent.save(path)
    return path
