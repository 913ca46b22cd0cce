"""The three-stream actor-critic.

Months of candles hold only about a thousand independent outcomes, which a deep network alone would
learn by heart. So each head is a linear path from the inputs, plus what the deep path can add to it.
"""

import numpy as np
import torch
from torch import Tensor, nn

from remem.market.candles import Floats
from remem.policy.inputs import INPUTS, STREAMS

ACTIONS = 5
RETURN, RISK = ACTIONS, ACTIONS + 1
OUTPUTS = ACTIONS + 2
"""The actor's logits, then the critic's return in trailing volatilities and its log volatility ratio."""

_WIDTHS = [len(names) for names in STREAMS.values()]
_ENCODED, _FUSED = 16, 32
_INPUT_LIMIT = 4.0

MEMBERSHIP = np.repeat(np.eye(len(STREAMS)), _WIDTHS, axis=0)
"""By input and stream: 1 where the input belongs to the stream."""
PATTERNS = np.array([[code >> bit & 1 for bit in range(len(STREAMS))] for code in range(2 ** len(STREAMS))])
"""Every combination of streams that can be present. Each has a linear path of its own."""


class ActorCritic(nn.Module):
    """Takes rows of `INPUTS`, in which NaN is a missing value."""

    mean: Tensor
    scale: Tensor
    linear: Tensor
    offset: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.encoders = nn.ModuleList(nn.Linear(width, _ENCODED) for width in _WIDTHS)
        self.fusion = nn.Linear(_ENCODED * len(_WIDTHS), _FUSED)
        self.actor = nn.Linear(_FUSED, ACTIONS)
        self.critic = nn.Linear(_FUSED, OUTPUTS - ACTIONS)
        for parameter in (*self.actor.parameters(), *self.critic.parameters()):
            nn.init.zeros_(parameter)
        # An input that training never saw has a NaN mean, so it counts as missing ever after.
        self.register_buffer("mean", torch.zeros(len(INPUTS)))
        self.register_buffer("scale", torch.ones(len(INPUTS)))
        self.register_buffer("linear", torch.zeros(len(INPUTS), len(PATTERNS), OUTPUTS))
        self.register_buffer("offset", torch.zeros(OUTPUTS))
        self.double()

    def standardise(self, rows: Floats) -> tuple[Floats, Floats]:
        """The inputs with zeros where they are missing, and by row and stream whether any is present."""
        scaled = ((rows - self.mean.numpy()) / self.scale.numpy()).clip(-_INPUT_LIMIT, _INPUT_LIMIT)
        known = ~np.isnan(scaled)
        return np.where(known, scaled, 0), np.minimum(known @ MEMBERSHIP, 1)

    def linear_path(self, inputs: Tensor, present: Tensor) -> Tensor:
        pattern = (present[:, 0] + 2 * present[:, 1] + 4 * present[:, 2]).long()
        every = (inputs @ self.linear.flatten(1)).view(-1, len(PATTERNS), OUTPUTS)
        return every[torch.arange(len(inputs)), pattern] + self.offset

    def deep_path(self, inputs: Tensor, present: Tensor) -> Tensor:
        streams = zip(self.encoders, inputs.split_with_sizes(_WIDTHS, 1), present.T, strict=True)
        encoded = [encoder(stream).relu() * there[:, None] for encoder, stream, there in streams]
        fused = self.fusion(torch.cat(encoded, 1)).relu()
        return torch.cat([self.actor(fused), self.critic(fused)], 1)

    def forward(self, inputs: Tensor, present: Tensor) -> Tensor:
        return self.linear_path(inputs, present) + self.deep_path(inputs, present)

    @torch.inference_mode()
    def predict(self, rows: Floats) -> Floats:
        inputs, present = self.standardise(rows)
        return self.forward(torch.from_numpy(inputs), torch.from_numpy(present)).numpy()
