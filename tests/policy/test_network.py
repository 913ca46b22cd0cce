"""The network and the training loop that both timescales share."""

import numpy as np
import pytest
import torch

from remem.policy.network import Network, layer_sizes
from remem.policy.training.loop import Epoch, train

WIDTHS = (5, 3, 2)
STREAMS = [np.random.default_rng(width).normal(size=(6, width)) for width in WIDTHS]


def random_weights(*members):
    random, weights = np.random.default_rng(0), {}
    for name, (inputs, outputs) in layer_sizes(WIDTHS, 4, 8, first=2, second=1).items():
        weights[f"{name}.weight"] = random.normal(size=(*members, outputs, inputs))
        weights[f"{name}.bias"] = random.normal(size=(*members, outputs))
    return weights


def outputs_of(network, streams=STREAMS):
    return network.heads(["first", "second"], network.fuse(network.encode(streams)))


@pytest.mark.parametrize("activation", ["relu", "tanh"])
def test_numpy_trades_the_network_that_pytorch_trains(activation):
    weights = random_weights()
    tensors = {name: torch.from_numpy(each) for name, each in weights.items()}
    expected = outputs_of(Network(tensors, activation, torch), [*map(torch.from_numpy, STREAMS)]).numpy()
    assert expected.shape == (6, 3)
    assert outputs_of(Network(weights, activation)) == pytest.approx(expected, abs=1e-12)


def test_each_member_of_an_ensemble_answers_as_it_would_alone():
    weights = random_weights(2)
    first, second = outputs_of(Network(weights, "tanh"))
    for member, outputs in enumerate((first, second)):
        alone = Network({name: each[member] for name, each in weights.items()}, "tanh")
        assert outputs == pytest.approx(outputs_of(alone), abs=1e-12)


def descend(best_at, **limits):
    """Each step of AdamW on this loss adds the learning rate, 1, to the one weight."""
    weight = torch.zeros(1, dtype=torch.float64, requires_grad=True)

    def loss():
        distance = abs(weight.item() - best_at)
        return Epoch(-weight.item(), distance, [-weight.sum()], score=-distance)

    weights, epoch, losses = train(
        Network({"weight": weight}, "relu", torch), loss, rate=1, decay=0, **limits
    )
    return round(weights["weight"].item(), 6), epoch, losses.validation


def test_with_patience_training_stops_after_the_best_epoch_and_keeps_its_weights():
    assert descend(best_at=3, epochs=20, patience=2) == (3, 3, [3, 2, 1, 0, 1, 2])


def test_training_that_never_improves_keeps_the_untrained_weights():
    assert descend(best_at=0, epochs=20, patience=2) == (0, 0, [0, 1, 2])


def test_without_patience_training_keeps_the_last_weights():
    assert descend(best_at=1, epochs=4) == (4, 4, [1, 0, 1, 2, 3])
