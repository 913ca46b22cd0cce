"""What an agent's checkpoint records about itself."""

from decimal import Decimal

from remem.contracts.common import Message
from remem.contracts.reasoning import SpeakerKind
from remem.policy.checkpoint import AGENT
from remem.policy.rl.observations import EmbeddingSpace


class Update(Message):
    """One round of PPO. `docs/rl.md` says how to read these."""

    steps: int
    reward_bps: float
    policy_loss: float
    value_loss: float
    entropy: float
    approx_kl: float
    clip_fraction: float
    explained_variance: float


class AgentCard(Message):
    format: int = AGENT.format
    state_features: list[str]
    memory_features: list[str]
    embedder: EmbeddingSpace
    speakers: list[SpeakerKind]
    """Whose verdicts it was trained on."""
    interval: int
    symbols: list[str]
    start: int
    end: int
    """The close of the last bar that training saw."""
    bars: int
    fee_bps: Decimal
    seed: int
    updates: list[Update]
