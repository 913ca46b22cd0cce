"""The agent's network as PyTorch trains it, and its training by Stable-Baselines3's PPO."""

import math
from functools import partial

import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3 import PPO
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from stable_baselines3.common.utils import ConstantSchedule
from stable_baselines3.common.vec_env import DummyVecEnv, VecMonitor, VecNormalize
from torch import Tensor, nn

from remem.market.candles import Floats
from remem.policy.rl.card import Update
from remem.progress import Report
from remem.strategies.context import TradingRules
from remem_lab.rl.environment import Episodes, TradingEnv

_ENCODED, _FUSED = 32, 64
_ENVIRONMENTS, _EPISODE_BARS = 32, 128
"""Each update learns from about one episode in each environment."""
_BATCH, _EPOCHS = 512, 4
_LEARNING_RATE = 1e-3
"""At first. It falls to zero, so that the last updates' noise does not decide the agent."""
_ENTROPY_BONUS = 0.01
"""Keeps it trying all three actions for longer."""

torch.set_num_threads(1)  # the matrices are small: more threads cost time, and could change the order of sums


class ThreeStreams(BaseFeaturesExtractor):
    """The paper's forward pass up to the actor. Like the paper's, it does not see its position."""

    def __init__(self, observation_space: spaces.Dict) -> None:
        super().__init__(observation_space, _FUSED)
        widths = {name: spaces.flatdim(space) for name, space in observation_space.items()}
        self.state_encoder = nn.Linear(widths["state"], _ENCODED)
        self.memory_encoder = nn.Linear(widths["memory"], _ENCODED)
        self.llm_encoder = nn.Linear(widths["embedding"], _ENCODED)
        self.fusion_layer = nn.Linear(3 * _ENCODED, _FUSED)

    def forward(self, seen: dict[str, Tensor]) -> Tensor:
        encoded = [
            self.state_encoder(seen["state"]),
            self.memory_encoder(seen["memory"]),
            self.llm_encoder(seen["embedding"]),
        ]
        fused: Tensor = self.fusion_layer(torch.cat(encoded, dim=1).relu())
        return fused.relu()


def make_learner(episodes: Episodes, rules: TradingRules, gamma: float, seed: int) -> PPO:
    environments = DummyVecEnv([partial(TradingEnv, episodes, rules, _EPISODE_BARS)] * _ENVIRONMENTS)
    learner = PPO(
        "MultiInputPolicy",
        VecNormalize(VecMonitor(environments), norm_obs=False, gamma=gamma),  # a bar's return is tiny
        n_steps=_EPISODE_BARS,
        batch_size=_BATCH,
        n_epochs=_EPOCHS,
        gamma=gamma,
        ent_coef=_ENTROPY_BONUS,
        stats_window_size=_ENVIRONMENTS,
        policy_kwargs={"features_extractor_class": ThreeStreams, "net_arch": []},  # both heads are linear
        seed=seed % 2**31,
        device="cpu",
    )
    learner.set_logger(Logger(folder=None, output_formats=[]))
    return learner


def learn(learner: PPO, steps: int, report: Report) -> list[Update]:
    """At least `steps` steps, in whole updates."""
    updates, count = [], math.ceil(steps / (_ENVIRONMENTS * _EPISODE_BARS))
    for done in range(count):
        report("Training the agent", done, count)
        learner.lr_schedule = ConstantSchedule(_LEARNING_RATE * (1 - done / count))
        learner.learn(1, log_interval=None, reset_num_timesteps=False)  # type: ignore[arg-type]
        updates.append(_latest_update(learner))
    return updates


def weights_of(learner: PPO) -> dict[str, Floats]:
    policy = learner.policy
    layers = dict(
        policy.features_extractor.named_children(), actor=policy.action_net, critic=policy.value_net
    )
    return {name: each.numpy().astype(float) for name, each in nn.ModuleDict(layers).state_dict().items()}


def _latest_update(learner: PPO) -> Update:
    logged, episodes = learner.logger.name_to_value, learner.ep_info_buffer or ()
    figures = {
        "reward_bps": 1e4 * sum(each["r"] for each in episodes) / sum(each["l"] for each in episodes),
        "policy_loss": logged["train/policy_gradient_loss"],
        "value_loss": logged["train/value_loss"],
        "entropy": -logged["train/entropy_loss"],
        "approx_kl": logged["train/approx_kl"],
        "clip_fraction": logged["train/clip_fraction"],
        "explained_variance": np.nan_to_num(logged["train/explained_variance"]),  # NaN if nothing varied
    }
    return Update(
        steps=learner.num_timesteps, **{name: round(float(each), 5) for name, each in figures.items()}
    )
