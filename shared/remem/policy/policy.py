"""The trained networks, ready to forecast."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np

from remem.contracts.reasoning import Advice
from remem.home import write_atomically
from remem.market.candles import Bools, Floats, Ints
from remem.market.state import annual_vol, horizon_vol
from remem.market.timescale import Timescale
from remem.policy import checkpoint, inputs
from remem.policy.card import Card
from remem.policy.network import ACTIONS, RETURN, RISK, FastNetwork, softmax
from remem.policy.sizing import base_exposure
from remem.policy.slow.policy import SlowPolicy
from remem.settings.lab import PriorSettings

LEVELS = np.linspace(0, 1, ACTIONS)
"""The exposures that the actor chooses among."""


@dataclass(frozen=True, eq=False)
class Forecasts:
    """One row per state. Rounded, so that a row is the same whether it was inferred alone or in a block."""

    probabilities: Floats
    level: Floats
    """The likeliest of `LEVELS`."""
    edge_bps: Floats
    annual_vol: Floats
    prior: Floats


@dataclass(frozen=True, eq=False)
class Policy:
    network: FastNetwork
    card: Card
    prior_settings: PriorSettings
    slow: SlowPolicy

    @classmethod
    def load(cls, path: Path, timescale: Timescale, prior_settings: PriorSettings) -> Self:
        """Raises `UserError`, with the reason, if the checkpoint does not fit."""
        (network, card, slow), content = checkpoint.read(path, timescale)
        policy = cls(network, card, prior_settings, slow)
        vars(policy)["encoded"] = content  # so that it keeps its name, whichever release wrote it
        return policy

    def save(self, path: Path) -> None:
        write_atomically(path, self.encoded)

    @cached_property
    def name(self) -> str:
        """The start of the checkpoint file's SHA-256."""
        return hashlib.sha256(self.encoded).hexdigest()[:12]

    @property
    def trust(self) -> float:
        """How far the actor's tilt is followed. Zero unless it earned its place in validation."""
        return self.card.trust

    @property
    def embedder(self) -> str | None:
        """The source of the embeddings that it takes in, if it takes any."""
        return self.card.embedder if self.card.embedding_helps else None

    @cached_property
    def timescale(self) -> Timescale:
        return Timescale(self.card.interval)

    @cached_property
    def encoded(self) -> bytes:
        """The checkpoint file."""
        return checkpoint.encode(checkpoint.Contents(self.network, self.card, self.slow))

    def uses_embedding(self, advice: Advice) -> bool | None:
        """None if this checkpoint has no use for embeddings, False if this one is masked as a mismatch."""
        return inputs.embedding_source(advice) == self.card.embedder if self.card.embedding_helps else None

    def advice_rows(self, advice: Sequence[Advice], times: Ints) -> Floats:
        """From one symbol's advice, oldest first. A row is all NaN where none is in force."""
        return inputs.advice_rows(advice, times, self.timescale, self.embedder)

    def forecast(
        self, states: Floats, recall: Floats, advice_rows: Floats, *, mask_state: bool | Bools = False
    ) -> Forecasts:
        """A NaN row is a missing stream. A masked state still sets the scale of the results."""
        seen = np.where(np.reshape(mask_state, (-1, 1)), np.nan, states)
        outputs = self.network.predict(np.concatenate([seen, recall, advice_rows], axis=1))
        logits, return_z, log_vol_ratio = outputs[:, :ACTIONS], outputs[:, RETURN], outputs[:, RISK]
        probabilities = softmax(logits).round(6)
        scale = np.where(np.isnan(states), 0, states)
        forecast_vol = annual_vol(scale) * np.exp(log_vol_ratio.clip(-3, 3))
        return Forecasts(
            probabilities=probabilities,
            level=LEVELS[probabilities.argmax(axis=1)],
            edge_bps=(return_z * horizon_vol(scale, self.timescale) * 1e4).round(2),
            annual_vol=forecast_vol.round(4),
            prior=base_exposure(scale, forecast_vol, self.prior_settings).round(4),
        )
