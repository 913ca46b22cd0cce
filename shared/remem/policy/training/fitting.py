"""Fits one network: the linear paths in closed form, then the deep path on what they leave.

A paper trader does not move the market, so history gives the reward of every action. The actor's
logits are regressed on all of those rewards at once; sampling actions would only add noise.
"""

import copy
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from remem.market.candles import Floats, Ints
from remem.policy import LEVELS
from remem.policy.card import LearningCurve
from remem.policy.inputs import INPUTS, columns
from remem.policy.network import ACTIONS, OUTPUTS, PATTERNS, RETURN, RISK, FastNetwork
from remem.policy.scaling import Scaling
from remem.policy.training import ridge
from remem.policy.training.actor_critic import ActorCritic
from remem.policy.training.optimiser import AdamW
from remem.policy.training.samples import Samples
from remem.scoring.statistics import overlapping_t_statistic

# The matrices are tiny: more threads cost time, and could change the order of sums.
torch.set_num_threads(1)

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
_HEADS = (slice(0, RISK), slice(RISK, OUTPUTS))
"""The outputs that are about direction, and the one about risk."""


@dataclass(frozen=True)
class Fitted:
    network: FastNetwork
    epochs: int
    embedding_helps: bool
    losses: LearningCurve


class _DeepFit(NamedTuple):
    gains: Floats
    """How far each late sample's loss fell."""
    epochs: int
    losses: LearningCurve


def fit(samples: Samples, horizon: int, seed: int, *, try_embedding: bool = True) -> Fitted:
    """The deep path stops early on the last fifth of the samples. The linear paths then use them all."""
    early, late = samples.split(int(np.quantile(samples.times, 1 - _VALIDATION_SHARE)), horizon)
    scaling = Scaling.of(INPUTS, samples.inputs)
    network = _seeded(_without_embedding(scaling), seed)
    deep, embedding_helps = _fit_deep(network, early, late, horizon, seed), False
    if try_embedding and not np.isnan(scaling.mean[_EMBEDDING]).all():
        wider = _seeded(scaling, seed)
        wider_deep = _fit_deep(wider, early, late, horizon, seed)
        if embedding_helps := convincing(wider_deep.gains - deep.gains, late.times, horizon):
            network, deep = wider, wider_deep
    _fit_linear(network, samples, horizon)
    return Fitted(network.to_numpy(), deep.epochs, embedding_helps, deep.losses)


def _seeded(scaling: Scaling, seed: int) -> ActorCritic:
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        return ActorCritic(scaling)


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


def _fit_linear(network: ActorCritic, samples: Samples, horizon: int) -> None:
    inputs, _ = network.scaling.standardise(samples.inputs)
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
            in_pattern = network.scaling.membership @ streams > 0
            if len(used := np.flatnonzero(usable & in_pattern)):
                weights[used, pattern, outcome] = ridge.solve(
                    gram[np.ix_(used, used)] / noise, moments[used, outcome] / noise, group[used]
                )
    network.linear = torch.from_numpy(weights @ _targets_of_outcomes())
    network.offset = torch.from_numpy(outcomes.mean(axis=0) @ _targets_of_outcomes())


def _fit_deep(network: ActorCritic, early: Samples, late: Samples, horizon: int, seed: int) -> _DeepFit:
    """Keeps the best epoch, and silences each head that it did not convincingly improve."""
    _fit_linear(network, early, horizon)
    train, check = _Batch.of(network, early), _Batch.of(network, late)
    spread = train.targets.var(dim=0) + 1e-6
    optimiser = AdamW(network.parameters(), _LEARNING_RATE, _WEIGHT_DECAY)
    generator = torch.Generator().manual_seed(seed)
    before = check.measure(network, spread)
    training, validation = [train.measure(network, spread).mean()], [before.mean()]
    best, best_epoch, best_gains = copy.deepcopy(network.state_dict()), 0, np.zeros_like(before)
    for epoch in range(1, _EPOCHS + 1):
        training.append(_run_epoch(network, optimiser, train, spread, generator))
        after = check.measure(network, spread)
        validation.append(after.mean())
        if _improvement(before - after) > _improvement(best_gains):
            best, best_epoch, best_gains = copy.deepcopy(network.state_dict()), epoch, before - after
        if epoch - best_epoch >= _PATIENCE:
            break
    network.load_state_dict(best)
    keeps_direction, keeps_risk = kept = [convincing(gains, late.times, horizon) for gains in best_gains.T]
    _silence(network, direction=not keeps_direction, risk=not keeps_risk)
    losses = LearningCurve(
        training=np.round(training, 4).tolist(), validation=np.round(validation, 4).tolist()
    )
    return _DeepFit(best_gains[:, kept].sum(axis=1), best_epoch if any(kept) else 0, losses)


def _run_epoch(
    network: ActorCritic,
    optimiser: AdamW,
    train: "_Batch",
    spread: Tensor,
    generator: torch.Generator,
) -> float:
    """Answers the mean loss of its batches."""
    shuffled = torch.randperm(len(train.inputs), generator=generator)[:_LONGEST_EPOCH]
    total = 0.0
    for rows in torch.split(shuffled, _BATCH):
        loss = train.thinned(rows, generator).losses(network, spread).mean()
        optimiser.descend(loss)
        total += loss.item() * len(rows)
    return total / len(shuffled)


def _improvement(gains: Floats) -> float:
    """Summed over the heads. One that got worse counts as nothing, since it would be silenced."""
    return float(gains.mean(axis=0).clip(min=0).sum())


def convincing(gains: Floats, times: Ints, horizon: int) -> bool:
    """Whether a loss fell by more than luck, on outcomes that each reach one horizon past their time."""
    return overlapping_t_statistic(gains, times // horizon) >= _CONVINCING_T


@torch.no_grad()
def _silence(network: ActorCritic, *, direction: bool, risk: bool) -> None:
    for parameter in network.actor.parameters():
        parameter.mul_(not direction)
    for parameter in network.critic.parameters():
        parameter[RETURN - ACTIONS] *= not direction
        parameter[RISK - ACTIONS] *= not risk


@dataclass(frozen=True)
class _Batch:
    inputs: Tensor
    present: Tensor
    targets: Tensor

    @classmethod
    def of(cls, network: ActorCritic, samples: Samples) -> "_Batch":
        arrays = *network.scaling.standardise(samples.inputs), _outcomes(samples) @ _targets_of_outcomes()
        return cls(*map(torch.from_numpy, arrays))

    def thinned(self, rows: Tensor, generator: torch.Generator) -> "_Batch":
        """Some rows, with whole streams and the embedding dropped at random, so losing one is harmless."""
        kept = torch.rand(len(rows), self.present.shape[1] + 1, generator=generator) >= _STREAM_DROPOUT
        streams_kept, embedding_kept = kept[:, :-1], kept[:, -1:]
        inputs = self.inputs[rows]
        inputs[:, _EMBEDDING] *= embedding_kept
        return _Batch(inputs, self.present[rows] * streams_kept, self.targets[rows])

    @torch.no_grad()
    def measure(self, network: ActorCritic, spread: Tensor) -> Floats:
        parts = (torch.split(each, _ROWS_AT_ONCE) for each in (self.inputs, self.present, self.targets))
        return torch.cat([batch.losses(network, spread) for batch in map(_Batch, *parts)]).numpy()

    def losses(self, network: ActorCritic, spread: Tensor) -> Tensor:
        """By sample and head."""
        errors = (network(self.inputs, self.present) - self.targets) ** 2 / spread
        return torch.stack([errors[:, head].mean(dim=1) for head in _HEADS], dim=1)
