"""The training loop of both timescales. Each gives it a loss."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.optim.adamw import adamw  # the class imports the compiler, which takes as long as a training

from remem.policy.card import LearningCurve
from remem.policy.network import Network, Weights

torch.set_num_threads(1)  # the matrices are tiny: more threads cost time, and could change the order of sums

_adamw = partial(adamw, beta1=0.9, beta2=0.999, eps=1e-8, amsgrad=False, maximize=False, fused=True)


class Epoch(NamedTuple):
    """What a loss says of the present weights."""

    training: float
    validation: float
    batches: Iterable[Tensor]
    """The losses to descend next, one step on each."""
    score: float = 0.0
    """The highest marks the best epoch."""


def train(
    network: Network[Tensor],
    loss: Callable[[], Epoch],
    epochs: int,
    rate: float,
    decay: float,
    patience: int = 0,
) -> tuple[Weights, int, LearningCurve]:
    """Train by AdamW, with `decay` as weight decay. Returns the weights, their epoch and the losses.

    With `patience`, it stops so many epochs after the best one, and keeps that. Otherwise it keeps the last.
    """
    parameters = list(network.weights.values())
    means, squares = ([torch.zeros_like(each) for each in parameters] for _ in range(2))
    steps = [torch.zeros(()) for _ in parameters]
    losses, kept, kept_epoch, best_score = [], {}, 0, -np.inf
    for number in range(epochs + 1):
        epoch = loss()
        losses.append((epoch.training, epoch.validation))
        if not patience or epoch.score > best_score:
            kept = {name: each.detach().numpy().astype(float) for name, each in network.weights.items()}
            kept_epoch, best_score = number, epoch.score
        if number == epochs or (patience and number - kept_epoch >= patience):
            break
        for batch in epoch.batches:
            gradients = [each.contiguous() for each in torch.autograd.grad(batch, parameters)]
            with torch.no_grad():
                _adamw(parameters, gradients, means, squares, [], steps, lr=rate, weight_decay=decay)
    training, validation = np.round(losses, 4).T.tolist()
    return kept, kept_epoch, LearningCurve(training=training, validation=validation)
