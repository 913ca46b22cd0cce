"""Fits the ranking head to the rank that each coin went on to have.

A round holds very little signal, so the head is built in three steps, each on what the last left over: the
numbers, the embedding, and the deep path. The last two must earn their place on rounds they have not seen.
"""

import numpy as np
import torch

from remem.market.candles import Bools, Floats, Ints
from remem.policy.network import Network, Weights, layer_sizes
from remem.policy.ranking.inputs import EMBEDDING, VERDICTS, WIDTH
from remem.policy.ranking.network import HEAD, STREAM_WIDTHS, RankingCard, RankingNetwork, deep_path
from remem.policy.training.loop import Epoch, train

_RIDGE = 1_000.0
"""For inputs of unit size. It amounts to expecting each to correlate with the outcome by about 0.03."""
_EMBEDDING_RIDGES = (1e2, 1e3, 1e4, 1e5)
_FOLDS, _FEWEST_ROUNDS = 4, 24
_CONVINCING_T = 2.5
_VALIDATION_SHARE = 0.25
_ENCODED, _FUSED = 8, 16
_EPOCHS, _PATIENCE, _RATE, _DECAY = 40, 8, 0.02, 0.1


def fit_ranking(card: RankingCard, inputs: Floats, ranks: Floats, rounds: Ints, seed: int) -> RankingNetwork:
    """Each of the arrays has a row for each sample. `rounds` says which round it is from, in order."""
    scale = _scale_of(inputs)
    scaled, linear, numbers = inputs * scale, np.zeros(WIDTH), slice(VERDICTS.stop)
    linear[numbers] = _ridge(scaled[:, numbers], ranks, _RIDGE)
    spoken = scaled[:, EMBEDDING].any(axis=1)
    embedding = _fit_embedding(scaled[spoken, EMBEDDING], (ranks - scaled @ linear)[spoken], rounds[spoken])
    if embedding is None:
        scale[EMBEDDING] = scaled[:, EMBEDDING] = 0
    else:
        linear[EMBEDDING] = embedding
    deep = _fit_deep_path(scaled, ranks - scaled @ linear, rounds, seed)
    found = {"embedding_helps": embedding is not None, "deep_path_helps": deep is not None}
    return RankingNetwork(card.model_copy(update=found), {"scale": scale, "linear": linear} | (deep or {}))


def _scale_of(inputs: Floats) -> Floats:
    """What brings each input to unit size where it is present. An embedding's columns share one."""
    squares, counts = (inputs**2).sum(axis=0), np.count_nonzero(inputs, axis=0).astype(float)
    squares[EMBEDDING], counts[EMBEDDING] = squares[EMBEDDING].sum(), counts[EMBEDDING].sum()
    return np.asarray(np.sqrt(counts / np.where(squares > 0, squares, np.inf)))


def _ridge(inputs: Floats, targets: Floats, penalty: float) -> Floats:
    shrunk = inputs.T @ inputs + penalty * np.eye(inputs.shape[1])
    return np.asarray(np.linalg.solve(shrunk, inputs.T @ targets), dtype=np.float64)


def _fit_embedding(embeddings: Floats, residuals: Floats, rounds: Ints) -> Floats | None:
    if len(distinct := np.unique(rounds)) < _FEWEST_ROUNDS:
        return None
    folds = distinct.searchsorted(rounds) * _FOLDS // len(distinct)

    def out_of_fold(penalty: float) -> Floats:
        fits = [
            _ridge(embeddings[folds != fold], residuals[folds != fold], penalty) for fold in range(_FOLDS)
        ]
        return np.asarray((embeddings * np.array(fits)[folds]).sum(axis=1))

    tried = {penalty: out_of_fold(penalty) for penalty in _EMBEDDING_RIDGES}
    best = min(tried, key=lambda penalty: ((residuals - tried[penalty]) ** 2).sum())
    return _ridge(embeddings, residuals, best) if _helps(tried[best], residuals, rounds) else None


def _fit_deep_path(scaled: Floats, residuals: Floats, rounds: Ints, seed: int) -> Weights | None:
    if len(distinct := np.unique(rounds)) * _VALIDATION_SHARE < _FEWEST_ROUNDS:
        return None
    later: Bools = rounds >= distinct[round(len(distinct) * (1 - _VALIDATION_SHARE))]
    (seen, aim), (unseen, check) = (
        [torch.from_numpy(each[rows]).float() for each in (scaled, residuals)] for rows in (~later, later)
    )
    network = _untrained(seed)

    def loss() -> Epoch:
        error = (deep_path(network, seen) - aim).square().mean()
        with torch.no_grad():
            later_error = (deep_path(network, unseen) - check).square().mean().item()
        return Epoch(error.item(), later_error, [error], score=-later_error)

    weights, *_ = train(network, loss, _EPOCHS, _RATE, _DECAY, _PATIENCE)
    added = deep_path(Network(weights, "tanh"), scaled[later])
    return weights if _helps(added, residuals[later], rounds[later]) else None


def _untrained(seed: int) -> Network[torch.Tensor]:
    generator, weights = torch.Generator().manual_seed(seed), {}
    for name, (inputs, outputs) in layer_sizes(STREAM_WIDTHS, _ENCODED, _FUSED, **{HEAD: 1}).items():
        weights[f"{name}.weight"] = torch.randn(outputs, inputs, generator=generator) / inputs**0.5
        weights[f"{name}.bias"] = torch.randn(outputs, generator=generator) / 2
    for part in ("weight", "bias"):
        weights[f"{HEAD}.{part}"].zero_()
    return Network({name: each.requires_grad_() for name, each in weights.items()}, "tanh", torch)


def _helps(added: Floats, residuals: Floats, rounds: Ints) -> bool:
    """Whether adding that lowers the squared error by more than luck explains, round by round."""
    gains = np.bincount(np.unique(rounds, return_inverse=True)[1], residuals**2 - (residuals - added) ** 2)
    return bool(gains.mean() * np.sqrt(len(gains)) > _CONVINCING_T * gains.std())
