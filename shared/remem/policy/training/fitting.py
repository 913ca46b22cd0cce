"""Fits one network: the linear paths in closed form, then the deep path on what they leave.

A paper trader does not move the market, so history gives the reward of every action. The actor's
logits are regressed on all of those rewards at once; sampling actions would only add noise.
"""

import copy
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from remem.market.candles import Floats, Ints
from remem.policy import LEVELS
from remem.policy.inputs import INPUTS, columns
from remem.policy.network import MEMBERSHIP, OUTPUTS, PATTERNS, RETURN, RISK, ActorCritic
from remem.policy.training import ridge
from remem.policy.training.samples import Samples
from remem.statistics import t_statistic

_RISK_AVERSION = 0.4
_TEMPERATURE = 0.15
_RETURN_LIMIT = 4.0
_SMALLEST_SCALE = 0.05
_FEWEST_VALUES = 50
"""An input with fewer known values than this is treated as never seen."""

_VALIDATION_SHARE = 0.2
_EPOCHS, _PATIENCE, _BATCH, _LONGEST_EPOCH = 20, 2, 512, 40_000
_LEARNING_RATE, _WEIGHT_DECAY, _STREAM_DROPOUT = 3e-3, 0.1, 0.15
_CONVINCING_T = 2.0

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
_HEADS = (slice(0, RISK), slice(RISK, OUTPUTS))
"""The outputs that are about direction, and the one about risk."""


@dataclass(frozen=True)
class Fitted:
    network: ActorCritic
    epochs: int
    embedding_helps: bool


def fit(samples: Samples, horizon: int, seed: int, *, try_embedding: bool = True) -> Fitted:
    """The deep path stops early on the last fifth of the samples. The linear paths then use them all."""
    network = _seeded(seed)
    _set_scales(network, samples.inputs)
    early, late = samples.split(int(np.quantile(samples.times, 1 - _VALIDATION_SHARE)), horizon)
    plain = copy.deepcopy(network)
    plain.mean[_EMBEDDING] = torch.nan
    gains, epochs = _fit_deep(plain, early, late, horizon, seed)
    fitted = Fitted(plain, epochs, embedding_helps=False)
    if try_embedding and not network.mean[_EMBEDDING].isnan().all():
        gains_with, epochs = _fit_deep(network, early, late, horizon, seed)
        if _convincing(gains_with - gains, late.times // horizon):
            fitted = Fitted(network, epochs, embedding_helps=True)
    _fit_linear(fitted.network, samples, horizon)
    return fitted


def _seeded(seed: int) -> ActorCritic:
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        return ActorCritic()


def _set_scales(network: ActorCritic, inputs: Floats) -> None:
    seen = (~np.isnan(inputs)).sum(axis=0) >= min(_FEWEST_VALUES, len(inputs))
    mean, scale = np.full(len(INPUTS), np.nan), np.ones(len(INPUTS))
    mean[seen] = np.nanmean(inputs[:, seen], axis=0)
    scale[seen] = np.maximum(np.nanstd(inputs[:, seen], axis=0), _SMALLEST_SCALE)
    network.mean, network.scale = torch.from_numpy(mean), torch.from_numpy(scale)


def _outcomes(samples: Samples) -> Floats:
    """Return, log volatility ratio and risk. The mean return is taken out: a market's drift is not skill."""
    return_z = samples.return_z.clip(-_RETURN_LIMIT, _RETURN_LIMIT)
    log_vol_ratio = samples.log_vol_ratio.clip(-2, 2)
    return np.column_stack([return_z - return_z.mean(), log_vol_ratio, np.exp(log_vol_ratio)])


def _targets_of_outcomes() -> Floats:
    """An action's reward is its tilt from half exposure times the return, less a penalty for its risk."""
    tilts = LEVELS - 0.5
    mapping = np.zeros((3, OUTPUTS))
    mapping[0, :RETURN] = tilts / _TEMPERATURE
    mapping[2, :RETURN] = -_RISK_AVERSION / 2 * tilts**2 / _TEMPERATURE
    mapping[0, RETURN] = mapping[1, RISK] = 1
    return mapping


def _fit_linear(network: ActorCritic, samples: Samples, horizon: int) -> None:
    inputs, _ = network.standardise(samples.inputs)
    outcomes = _outcomes(samples)
    centred = outcomes - outcomes.mean(axis=0)
    inputs = inputs - inputs.mean(axis=0)
    gram, moments = inputs.T @ inputs, inputs.T @ centred
    group = np.full(len(INPUTS), -1)
    for number, members in enumerate(_GROUPS):
        group[members] = number
    weights = np.zeros((len(INPUTS), len(PATTERNS), outcomes.shape[1]))
    for outcome, target in enumerate(centred.T):
        noise = (target.var() + 1e-9) * ridge.redundancy(target, samples.times // (2 * horizon))
        for pattern, streams in enumerate(PATTERNS):
            used = np.flatnonzero((group >= 0) & (MEMBERSHIP @ streams > 0) & (gram.diagonal() > 1e-9))
            if len(used):
                weights[used, pattern, outcome] = ridge.solve(
                    gram[np.ix_(used, used)] / noise, moments[used, outcome] / noise, group[used]
                )
    network.linear = torch.from_numpy(weights @ _targets_of_outcomes())
    network.offset = torch.from_numpy(outcomes.mean(axis=0) @ _targets_of_outcomes())


def _fit_deep(
    network: ActorCritic, early: Samples, late: Samples, horizon: int, seed: int
) -> tuple[Floats, int]:
    """Keeps the best epoch, and silences each head that it did not convincingly improve.

    Returns how far each late sample's loss fell, and that epoch.
    """
    _fit_linear(network, early, horizon)
    train, check = _Batch.of(network, early), _Batch.of(network, late)
    spread = train.targets.var(dim=0) + 1e-6
    optimiser = torch.optim.AdamW(
        network.parameters(), _LEARNING_RATE, weight_decay=_WEIGHT_DECAY, fused=True
    )
    generator = torch.Generator().manual_seed(seed)
    with torch.no_grad():
        before = check.losses(network, spread).numpy()
    best, best_epoch, best_gains = copy.deepcopy(network.state_dict()), 0, np.zeros_like(before)
    for epoch in range(1, _EPOCHS + 1):
        for rows in torch.split(torch.randperm(len(early), generator=generator)[:_LONGEST_EPOCH], _BATCH):
            optimiser.zero_grad()
            train.thinned(rows, generator).losses(network, spread).mean().backward()  # type: ignore[no-untyped-call]
            optimiser.step()
        with torch.no_grad():
            gains = before - check.losses(network, spread).numpy()
        if gains.mean(axis=0).clip(0).sum() > best_gains.mean(axis=0).clip(0).sum():
            best, best_epoch, best_gains = copy.deepcopy(network.state_dict()), epoch, gains
        if epoch - best_epoch >= _PATIENCE:
            break
    network.load_state_dict(best)
    kept = [_convincing(gain, late.times // horizon) for gain in best_gains.T]
    _silence(network, direction=not kept[0], risk=not kept[1])
    return best_gains[:, kept].sum(axis=1), best_epoch if any(kept) else 0


def _convincing(gains: Floats, blocks: Ints) -> bool:
    return t_statistic(gains, blocks) >= _CONVINCING_T


@torch.no_grad()
def _silence(network: ActorCritic, *, direction: bool, risk: bool) -> None:
    for parameter in network.actor.parameters():
        parameter.mul_(not direction)
    for parameter in network.critic.parameters():
        parameter[0] *= not direction
        parameter[1] *= not risk


@dataclass(frozen=True)
class _Batch:
    inputs: Tensor
    present: Tensor
    targets: Tensor

    @classmethod
    def of(cls, network: ActorCritic, samples: Samples) -> "_Batch":
        arrays = *network.standardise(samples.inputs), _outcomes(samples) @ _targets_of_outcomes()
        return cls(*map(torch.from_numpy, arrays))

    def thinned(self, rows: Tensor, generator: torch.Generator) -> "_Batch":
        """Some rows, with whole streams and the embedding dropped at random, so losing one is harmless."""
        kept = torch.rand(len(rows), self.present.shape[1] + 1, generator=generator) >= _STREAM_DROPOUT
        inputs = self.inputs[rows]
        inputs[:, _EMBEDDING] *= kept[:, -1:]
        return _Batch(inputs, self.present[rows] * kept[:, :-1], self.targets[rows])

    def losses(self, network: ActorCritic, spread: Tensor) -> Tensor:
        """By sample and head."""
        errors = (network(self.inputs, self.present) - self.targets) ** 2 / spread
        return torch.stack([errors[:, head].mean(dim=1) for head in _HEADS], dim=1)
