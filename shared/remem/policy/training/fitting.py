"""Fits one network: the linear paths in closed form, then the deep path on what they leave.

A paper trader does not move the market, so history gives the reward of every action. The actor's
logits are regressed on all of those rewards at once; sampling actions would only add noise.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor, nn

from remem.market.candles import Bools, Floats, Ints
from remem.policy import LEVELS, fast_network
from remem.policy.card import LearningCurve
from remem.policy.fast_network import ACTIONS, HEADS, OUTPUTS, PATTERNS, RETURN, RISK, FastNetwork
from remem.policy.inputs import INPUTS, columns
from remem.policy.network import Network, Weights, layer_sizes
from remem.policy.scaling import Scaling
from remem.policy.training import ridge
from remem.policy.training.loop import Epoch, train
from remem.policy.training.samples import Samples
from remem.scoring.statistics import overlapping_t_statistic

_ENCODED, _FUSED = 16, 32
_RISK_AVERSION = 0.4
_TEMPERATURE = 0.15
_RETURN_LIMIT = 4.0

_VALIDATION_SHARE = 0.2
_EPOCHS, _PATIENCE, _BATCH, _LONGEST_EPOCH = 20, 2, 512, 40_000
_LEARNING_RATE, _WEIGHT_DECAY, _STREAM_DROPOUT = 3e-3, 0.1, 0.15
_CONVINCING_T = 2.0
_ROWS_AT_ONCE = 2_048

_EMBEDDING = columns("strategy.embedding")
_GROUPS = (
    columns("state.return_15m", "state.return_1h", "state.return_2h", "state.return_4h", "state.return_8h"),
    columns("state.return_1d", "state.return_3d", "state.return_7d"),
    columns("state.vol", "state.range"),
    columns("state.day", "state.week"),
    columns("memory."),
    columns("strategy.rules"),
    columns("strategy.llm"),
)
"""The linear paths' inputs, by the penalty that they share. The embedding is left to the deep path."""
_PARTS = np.column_stack([np.arange(OUTPUTS) < RISK, np.arange(OUTPUTS) == RISK])
"""By output: whether it is about direction, and whether about risk. Each part is kept or silenced alone."""


class Fitted(NamedTuple):
    network: FastNetwork
    epochs: int
    losses: LearningCurve
    embedding_helps: bool = False


def fit(samples: Samples, horizon: int, seed: int, *, try_embedding: bool = True) -> Fitted:
    """The deep path stops early on the last fifth of the samples. The linear paths then use them all."""
    early, late = samples.split(int(np.quantile(samples.times, 1 - _VALIDATION_SHARE)), horizon)
    scaling = Scaling.of(INPUTS, samples.inputs)
    fitted, gains = _fit_deep(_without_embedding(scaling), early, late, horizon, seed)
    if try_embedding and not np.isnan(scaling.mean[_EMBEDDING]).all():
        wider, wider_gains = _fit_deep(scaling, early, late, horizon, seed)
        if convincing(wider_gains - gains, late.times, horizon):
            fitted = wider._replace(embedding_helps=True)
    fitted.network.weights.update(_fit_linear(fitted.network.scaling, samples, horizon))
    return fitted


def _without_embedding(scaling: Scaling) -> Scaling:
    mean = scaling.mean.copy()
    mean[_EMBEDDING] = np.nan
    return replace(scaling, mean=mean)


def _outcomes(samples: Samples) -> Floats:
    """Return, log volatility ratio and risk. The mean return is taken out: a market's drift is not skill."""
    return_z = samples.return_z.clip(-_RETURN_LIMIT, _RETURN_LIMIT)
    log_vol_ratio = samples.log_vol_ratio.clip(-2, 2)
    return np.column_stack([return_z - return_z.mean(), log_vol_ratio, np.exp(log_vol_ratio)])


def _targets_of_outcomes() -> Floats:
    """An action's reward is its tilt from half exposure times the return, less a penalty for its risk."""
    tilts = LEVELS - 0.5
    mapping = np.zeros((3, OUTPUTS))
    of_return, of_log_vol_ratio, of_risk = mapping
    of_return[:ACTIONS] = tilts / _TEMPERATURE
    of_risk[:ACTIONS] = -_RISK_AVERSION / 2 * tilts**2 / _TEMPERATURE
    of_return[RETURN] = of_log_vol_ratio[RISK] = 1
    return mapping


def _fit_linear(scaling: Scaling, samples: Samples, horizon: int) -> Weights:
    inputs, _ = scaling.standardise(samples.inputs)
    outcomes = _outcomes(samples)
    centred = outcomes - outcomes.mean(axis=0)
    inputs -= inputs.mean(axis=0)
    gram, moments = inputs.T @ inputs, inputs.T @ centred
    group = np.full(len(INPUTS), -1)
    for number, members in enumerate(_GROUPS):
        group[members] = number
    usable = (group >= 0) & (gram.diagonal() > 1e-9)
    weights = np.zeros((len(INPUTS), len(PATTERNS), outcomes.shape[1]))
    for outcome, target in enumerate(centred.T):
        noise = (target.var() + 1e-9) * ridge.redundancy(target, samples.times // (2 * horizon))
        for pattern, streams in enumerate(PATTERNS):
            in_pattern = scaling.membership @ streams > 0
            if len(used := np.flatnonzero(usable & in_pattern)):
                weights[used, pattern, outcome] = ridge.solve(
                    gram[np.ix_(used, used)] / noise, moments[used, outcome] / noise, group[used]
                )
    mapping = _targets_of_outcomes()
    return {"linear": weights @ mapping, "offset": outcomes.mean(axis=0) @ mapping}


def _fit_deep(
    scaling: Scaling, early: Samples, late: Samples, horizon: int, seed: int
) -> tuple[Fitted, Floats]:
    """The best epoch, silenced where it is not convincingly better, and each late sample's fall in loss."""
    network, linear = _untrained(scaling, seed), _fit_linear(scaling, early, horizon)
    loss = _SquaredError(network, FastNetwork(scaling, linear), early, late, seed)
    weights, epoch, losses = train(network, loss, _EPOCHS, _LEARNING_RATE, _WEIGHT_DECAY, _PATIENCE)
    gains = loss.gains(epoch)
    kept = [convincing(each, late.times, horizon) for each in gains.T]
    _silence(weights, outputs=~(_PARTS @ kept))
    fitted = Fitted(FastNetwork(scaling, weights | linear), epoch if any(kept) else 0, losses)
    return fitted, gains[:, kept].sum(axis=1)


def _silence(weights: Weights, outputs: Bools) -> None:
    by_head = np.split(outputs, np.cumsum([*HEADS.values()])[:-1])
    for head, silent in zip(HEADS, by_head, strict=True):
        weights[f"{head}.weight"][silent] = weights[f"{head}.bias"][silent] = 0


def _untrained(scaling: Scaling, seed: int) -> Network[Tensor]:
    """Its heads start at zero, so it adds nothing to the linear paths."""
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        sizes = layer_sizes(scaling.widths, _ENCODED, _FUSED, **HEADS)
        layers = nn.ModuleDict({name: nn.Linear(*size) for name, size in sizes.items()}).double()
    for head in HEADS:
        for parameter in layers[head].parameters():
            nn.init.zeros_(parameter)
    return Network(dict(layers.named_parameters()), "relu", torch)


def convincing(gains: Floats, times: Ints, horizon: int) -> bool:
    """Whether a loss fell by more than luck, on outcomes that each reach one horizon past their time."""
    return overlapping_t_statistic(gains, times // horizon) >= _CONVINCING_T


class _Batch(NamedTuple):
    inputs: Floats
    present: Floats
    targets: Floats

    @classmethod
    def of(cls, samples: Samples, scaling: Scaling) -> Self:
        return cls(*scaling.standardise(samples.inputs), _outcomes(samples) @ _targets_of_outcomes())


class _SquaredError:
    """The deep path's loss: the squared errors of both paths together, over their targets' variance."""

    def __init__(
        self, deep: Network[Tensor], linear: FastNetwork, early: Samples, late: Samples, seed: int
    ) -> None:
        self._deep, self._scaling = deep, linear.scaling
        self._linear = {name: torch.from_numpy(each) for name, each in linear.weights.items()}
        self._early, self._late = _Batch.of(early, self._scaling), _Batch.of(late, self._scaling)
        variances = self._early.targets.var(axis=0, ddof=1) + 1e-6
        self._weighting = torch.from_numpy(_PARTS / _PARTS.sum(axis=0) / variances[:, None])
        self._generator = torch.Generator().manual_seed(seed)
        self._training_loss = float(self._measure(self._early).mean())
        self._late_losses: list[Floats] = []

    def __call__(self) -> Epoch:
        self._late_losses.append(late := self._measure(self._late))
        score = self.gains(-1).mean(axis=0).clip(min=0).sum()  # a part that got worse would be silenced
        return Epoch(self._training_loss, late.mean(), self._batches(), score)

    def gains(self, epoch: int) -> Floats:
        """By late sample and part: how far its loss had fallen."""
        return self._late_losses[0] - self._late_losses[epoch]

    def _batches(self) -> Iterator[Tensor]:
        """Whole streams and the embedding are dropped at random, so that losing one is harmless."""
        shuffled = torch.randperm(len(self._early.inputs), generator=self._generator)[:_LONGEST_EPOCH].numpy()
        total = 0.0
        for rows in np.split(shuffled, range(_BATCH, len(shuffled), _BATCH)):
            inputs, present, targets = (each.take(rows, axis=0) for each in self._early)
            draws = torch.rand(len(rows), present.shape[1] + 1, generator=self._generator)
            kept = (draws >= _STREAM_DROPOUT).numpy()
            inputs[:, _EMBEDDING] *= kept[:, -1:]
            loss = self._losses(inputs, present * kept[:, :-1], targets).mean()
            total += loss.item() * len(rows)
            yield loss
        self._training_loss = total / len(shuffled)

    @torch.no_grad()
    def _measure(self, batch: _Batch) -> Floats:
        starts = range(0, len(batch.inputs), _ROWS_AT_ONCE)
        blocks = ([each[start : start + _ROWS_AT_ONCE] for each in batch] for start in starts)
        return torch.cat([self._losses(*block) for block in blocks]).numpy()

    def _losses(self, inputs: Floats, present: Floats, targets: Floats) -> Tensor:
        """By sample and part."""
        linear = fast_network.linear_path(self._linear, torch.from_numpy(inputs), present)
        streams = [torch.from_numpy(each) for each in self._scaling.streams(inputs)]
        deep = fast_network.deep_path(self._deep, streams, torch.from_numpy(present))
        return (linear + deep - torch.from_numpy(targets)).square() @ self._weighting
