"""Fits the slow network on the Sharpe ratio, after costs, of a portfolio of the pooled coins.

The loss is that of deep momentum networks (Lim, Zohren and Roberts, arXiv:1904.04912). Here the network only
moves the trend rule, within bounds. It starts at no change, and weight decay keeps pulling it back there.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn

from remem.policy.card import LearningCurve, SlowCard
from remem.policy.scaling import STREAM_NAMES, Scaling
from remem.policy.slow.history import SlowHistory
from remem.policy.slow.network import SLOW_INPUTS, SlowNetwork
from remem.policy.slow.policy import SlowFit
from remem.policy.training.optimiser import AdamW
from remem.policy.training.slow_samples import SlowSamples
from remem.settings import Settings

torch.set_num_threads(1)  # more could change the order of sums

_FEWEST_DAYS = 300
_MEMBERS = 2
_ENCODED, _FUSED = 4, 8
_VALIDATION_SHARE = 0.2
_DAYS_A_YEAR = 365


@dataclass(frozen=True)
class Recipe:
    """Chosen on data before 2022, by `benchmarks/slow_settings.py`."""

    steps: int = 40
    learning_rate: float = 0.02
    weight_decay: float = 3.0
    bound: float = 0.25
    """The most that the network may add to the trend, or take from it, in training."""
    shrinkage: float = 0.5
    """The part of that change that is traded. What it learnt in sample will hold only in part."""


CHOSEN = Recipe()


class SlowModule(nn.Module):
    """`SlowNetwork`, in PyTorch. Members share no weight, so training them together only saves time."""

    def __init__(self, widths: list[int], members: int, seed: int) -> None:
        super().__init__()
        generator = torch.Generator().manual_seed(seed)

        def layer(inputs: int, outputs: int) -> nn.Parameter:
            return nn.Parameter(
                torch.randn(members, inputs, outputs, generator=generator) / (3 * inputs) ** 0.5
            )

        encoders = {name: layer(width, _ENCODED) for name, width in zip(STREAM_NAMES, widths, strict=True)}
        fusion, head = layer(_ENCODED * len(widths), _FUSED), nn.Parameter(torch.zeros(members, _FUSED, 1))
        self.layers = nn.ParameterDict({**encoders, "fusion": fusion, "head": head})

    def forward(self, streams: list[Tensor]) -> Tensor:
        """By member and sample. Each stream comes by feature and sample, which is the quicker way round."""
        members = len(self.layers["head"])
        encodings = [
            self.layers[name].mT @ stream.expand(members, -1, -1)
            for name, stream in zip(STREAM_NAMES, streams, strict=True)
        ]
        encoded = torch.cat(encodings, dim=1).tanh()
        fused = (self.layers["fusion"].mT @ encoded).tanh()
        return (self.layers["head"].mT @ fused)[:, 0].tanh()  # type: ignore[no-any-return]

    def to_numpy(self, scaling: Scaling, members: int) -> SlowNetwork:
        weights = {name: layer[:members].detach().double().numpy() for name, layer in self.layers.items()}
        return SlowNetwork(scaling.names, weights | {"mean": scaling.mean, "scale": scaling.scale})


@dataclass(frozen=True)
class _Market:
    """`SlowSamples` as tensors."""

    streams: list[Tensor]
    day: Tensor
    follows: Tensor
    trend: Tensor
    full_weight: Tensor
    next_return: Tensor
    days: int
    cost: float

    @classmethod
    def of(cls, samples: SlowSamples, scaling: Scaling, cost: float) -> Self:
        inputs, _ = scaling.standardise(samples.inputs)
        streams = [
            torch.tensor(stream.T, dtype=torch.float32).contiguous() for stream in scaling.streams(inputs)
        ]
        columns = samples.follows, samples.trend, samples.full_weight, samples.next_return
        tensors = (torch.tensor(column, dtype=torch.float32) for column in columns)
        follows, trend, full_weight, next_return = tensors
        return cls(
            streams, torch.tensor(samples.day), follows, trend, full_weight, next_return, samples.days, cost
        )

    def net_returns(self, tilts: Tensor) -> Tensor:
        """By member and day."""
        weights = (self.trend + tilts).clamp(0, 1) * self.full_weight
        traded = (weights - weights.roll(1, dims=1)).abs() * self.follows
        earned = weights * self.next_return - self.cost * traded
        return torch.zeros(len(tilts), self.days).index_add(1, self.day, earned)


def fit_slow(history: SlowHistory, cut: int, settings: Settings, recipe: Recipe = CHOSEN) -> SlowFit:
    """From the days known at `cut`. The same days and seed give the same fit, whatever came after."""
    samples = SlowSamples.until(cut, history)
    card = SlowCard(cut=cut, symbols=samples.symbols, days=samples.days, samples=len(samples.day))
    if samples.days < _FEWEST_DAYS:
        return SlowFit(card, None)
    scaling = Scaling.of(SLOW_INPUTS, samples.inputs)
    cost = float(settings.broker.fee_bps + settings.broker.slippage_bps) / 1e4
    module = SlowModule(scaling.widths, _MEMBERS + 1, settings.training.seed)
    losses = _train(module, _Market.of(samples, scaling, cost), recipe)
    results = {"features": list(SLOW_INPUTS), "reach": recipe.bound * recipe.shrinkage, "losses": losses}
    return SlowFit(card.model_copy(update=results), module.to_numpy(scaling, _MEMBERS))


def _train(module: SlowModule, market: _Market, recipe: Recipe) -> LearningCurve:
    """The last member never sees the last fifth of the days. It serves only for the validation loss."""
    held_out_from = round(market.days * (1 - _VALIDATION_SHARE))
    optimiser = AdamW(module.parameters(), recipe.learning_rate, recipe.weight_decay)
    training, validation = [], []
    for step in range(recipe.steps + 1):
        returns = market.net_returns(recipe.bound * module(market.streams))
        losses, checker = _sharpe_loss(returns[:_MEMBERS]), returns[_MEMBERS]
        training.append(losses.mean().item())
        validation.append(_sharpe_loss(checker[held_out_from:]).item())
        if step < recipe.steps:
            optimiser.descend(losses.sum() + _sharpe_loss(checker[:held_out_from]))
    return LearningCurve(training=np.round(training, 4).tolist(), validation=np.round(validation, 4).tolist())


def _sharpe_loss(returns: Tensor) -> Tensor:
    """Minus the annual Sharpe ratio of each row of daily returns."""
    deviation = (returns.var(dim=-1) + 1e-12).sqrt()
    return -returns.mean(dim=-1) / deviation * float(np.sqrt(_DAYS_A_YEAR))
