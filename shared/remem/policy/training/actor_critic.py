"""The fast network as it is trained: a three-stream actor-critic.

Months of candles hold only about a thousand independent outcomes, which a deep network alone would
learn by heart. So each head is a linear path from the inputs, plus what the deep path can add to it.
"""

import torch
from torch import Tensor, nn

from remem.policy.inputs import INPUTS, STREAMS
from remem.policy.network import ACTIONS, OUTPUTS, PATTERNS, STREAM_BITS, FastNetwork
from remem.policy.scaling import Scaling

_WIDTHS = [len(names) for names in STREAMS.values()]
_ENCODED, _FUSED = 16, 32
_STREAM_BITS = torch.tensor(STREAM_BITS, dtype=torch.float64)


class ActorCritic(nn.Module):
    """Takes what its `scaling` makes of rows of `INPUTS`."""

    linear: Tensor
    offset: Tensor

    def __init__(self, scaling: Scaling) -> None:
        super().__init__()
        self.scaling = scaling
        self.encoders = nn.ModuleList(nn.Linear(width, _ENCODED) for width in _WIDTHS)
        self.fusion = nn.Linear(_ENCODED * len(_WIDTHS), _FUSED)
        self.actor = nn.Linear(_FUSED, ACTIONS)
        self.critic = nn.Linear(_FUSED, OUTPUTS - ACTIONS)
        for parameter in (*self.actor.parameters(), *self.critic.parameters()):
            nn.init.zeros_(parameter)
        self.register_buffer("linear", torch.zeros(len(INPUTS), len(PATTERNS), OUTPUTS))
        self.register_buffer("offset", torch.zeros(OUTPUTS))
        self.double()

    def linear_path(self, inputs: Tensor, present: Tensor) -> Tensor:
        pattern = (present @ _STREAM_BITS).long()
        every = (inputs @ self.linear.flatten(1)).view(-1, len(PATTERNS), OUTPUTS)
        return every[torch.arange(len(inputs)), pattern] + self.offset

    def deep_path(self, inputs: Tensor, present: Tensor) -> Tensor:
        streams = zip(self.encoders, inputs.split_with_sizes(_WIDTHS, 1), present.T, strict=True)
        encoded = [encoder(stream).relu() * there[:, None] for encoder, stream, there in streams]
        fused = self.fusion(torch.cat(encoded, 1)).relu()
        return torch.cat([self.actor(fused), self.critic(fused)], 1)

    def forward(self, inputs: Tensor, present: Tensor) -> Tensor:
        return self.linear_path(inputs, present) + self.deep_path(inputs, present)

    def to_numpy(self) -> FastNetwork:
        weights = {name: tensor.numpy().copy() for name, tensor in self.state_dict().items()}
        return FastNetwork(INPUTS, weights | {"mean": self.scaling.mean, "scale": self.scaling.scale})
