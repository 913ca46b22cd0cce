"""Fits the slow network on the Sharpe ratio, after costs, of a portfolio of the pooled coins.

The loss is that of deep momentum networks (Lim, Zohren and Roberts, arXiv:1904.04912). Here the network only
moves the trend rule, within bounds. It starts at no change, and weight decay keeps pulling it back there.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from remem.policy.card import SlowCard
from remem.policy.network import Network, layer_sizes
from remem.policy.scaling import Scaling
from remem.policy.slow.history import SlowHistory
from remem.policy.slow.network import SLOW_INPUTS, SlowNetwork, views
from remem.policy.slow.policy import SlowFit
from remem.policy.training.loop import Epoch, train
from remem.policy.training.slow_samples import SlowSamples
from remem.settings import Settings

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


def fit_slow(history: SlowHistory, cut: int, settings: Settings, recipe: Recipe = CHOSEN) -> SlowFit:
    """From the days known at `cut`. The same days and seed give the same fit, whatever came after."""
    samples = SlowSamples.until(cut, history)
    card = SlowCard(cut=cut, symbols=samples.symbols, days=samples.days, samples=len(samples.day))
    if samples.days < _FEWEST_DAYS:
        return SlowFit(card, None)
    scaling = Scaling.of(SLOW_INPUTS, samples.inputs)
    cost = settings.broker.fee_and_slippage_bps / 1e4
    network = _untrained(scaling, settings.training.seed)
    loss = _sharpe_loss(network, samples, scaling, cost, recipe.bound)
    weights, _, losses = train(network, loss, recipe.steps, recipe.learning_rate, recipe.weight_decay)
    traded = {name: each[:_MEMBERS] for name, each in weights.items()}
    results = {"features": list(SLOW_INPUTS), "reach": recipe.bound * recipe.shrinkage, "losses": losses}
    return SlowFit(card.model_copy(update=results), SlowNetwork(scaling, traded))


def _untrained(scaling: Scaling, seed: int) -> Network[Tensor]:
    """One more member than is traded. They share no weight, so training them together only saves time."""
    generator, weights = torch.Generator().manual_seed(seed), {}
    for name, (inputs, outputs) in layer_sizes(scaling.widths, _ENCODED, _FUSED, head=1).items():
        drawn = torch.randn(_MEMBERS + 1, inputs, outputs, generator=generator) / (3 * inputs) ** 0.5
        weights[f"{name}.weight"] = drawn.mT.contiguous()
    weights["head.weight"].zero_()
    return Network({name: each.requires_grad_() for name, each in weights.items()}, "tanh", torch)


def _sharpe_loss(
    network: Network[Tensor], samples: SlowSamples, scaling: Scaling, cost: float, bound: float
) -> Callable[[], Epoch]:
    """The last member never sees the last fifth of the days. It serves only for the validation loss."""
    inputs = np.asfortranarray(scaling.standardise(samples.inputs)[0])  # by column, as the network reads them
    streams = [torch.from_numpy(stream).float() for stream in scaling.streams(inputs)]
    columns = samples.follows, samples.trend, samples.full_weight, samples.next_return
    follows, trend, full_weight, next_return = (torch.from_numpy(column).float() for column in columns)
    day, days = torch.from_numpy(samples.day), samples.days
    held_out_from = round(days * (1 - _VALIDATION_SHARE))

    def loss() -> Epoch:
        positions = (trend + bound * views(network, streams)).clamp(0, 1) * full_weight
        traded = (positions - positions.roll(1, dims=1)).abs() * follows
        earned = positions * next_return - cost * traded
        returns = torch.zeros(len(earned), days).index_add(1, day, earned)
        losses, checker = _minus_sharpe(returns[:_MEMBERS]), returns[_MEMBERS]
        total = losses.sum() + _minus_sharpe(checker[:held_out_from])
        return Epoch(losses.mean().item(), _minus_sharpe(checker[held_out_from:]).item(), [total])

    return loss


def _minus_sharpe(returns: Tensor) -> Tensor:
    """Minus the annual Sharpe ratio of each row of daily returns."""
    deviation = (returns.var(dim=-1) + 1e-12).sqrt()
    return -returns.mean(dim=-1) / deviation * float(np.sqrt(_DAYS_A_YEAR))
