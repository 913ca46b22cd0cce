"""The trained networks, ready to forecast."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from remem.contracts.reasoning import Advice
from remem.market.candles import Bools, Floats, Ints
from remem.market.state import annual_vol, horizon_vol
from remem.market.timescale import Timescale
from remem.policy import inputs
from remem.policy.card import Card, SlowCard
from remem.policy.checkpoint import HYBRID, Checkpoint, require_known
from remem.policy.fast_network import ACTIONS, OUTPUTS, RETURN, RISK, FastNetwork
from remem.policy.network import Weights, softmax
from remem.policy.scaling import Scaling
from remem.policy.sizing import base_exposure
from remem.policy.slow.network import SLOW_INPUTS, SlowNetwork
from remem.policy.slow.policy import SlowFit, SlowPolicy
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
class Policy(Checkpoint):
    _kind = HYBRID

    network: FastNetwork
    card: Card
    prior_settings: PriorSettings
    slow: SlowPolicy

    @classmethod
    def load(cls, path: Path, timescale: Timescale, prior_settings: PriorSettings) -> "Policy":
        def build(fields: dict[str, Any], weights: Weights) -> Policy:
            card = Card.model_validate(fields)
            fits = [_take_slow(fit, weights, f"slow.{number}.") for number, fit in enumerate(card.slow)]
            fast = _take_fast(card, weights)
            return Policy(fast, card, prior_settings, SlowPolicy(fits))

        return cls._load(path, timescale.interval, build)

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

    def _contents(self) -> tuple[Card, Weights]:
        card = self.card.model_copy(update={"slow": [fit.card for fit in self.slow.fits]})
        weights = _stored(self.network)
        for number, fit in enumerate(self.slow.fits):
            weights |= _stored(fit.network, f"slow.{number}.") if fit.network else {}
        return card, weights


def _stored(network: FastNetwork | SlowNetwork, prefix: str = "") -> Weights:
    weights = network.weights | {"mean": network.scaling.mean, "scale": network.scaling.scale}
    return {prefix + name: each for name, each in weights.items()}


def _take_fast(card: Card, weights: Weights) -> FastNetwork:
    require_known(card.features, inputs.INPUTS)
    network = FastNetwork(*_take(card.features, weights))
    network.predict(np.zeros((1, len(inputs.INPUTS)))).reshape(OUTPUTS)
    return network


def _take_slow(card: SlowCard, weights: Weights, prefix: str) -> SlowFit:
    if not card.features:
        return SlowFit(card, None)
    require_known(card.features, SLOW_INPUTS)
    network = SlowNetwork(*_take(card.features, weights, prefix))
    network.predict(np.zeros((1, len(SLOW_INPUTS)))).reshape(1)
    return SlowFit(card, network)


def _take(features: list[str], weights: Weights, prefix: str = "") -> tuple[Scaling, Weights]:
    """Takes what `_stored` put there out of `weights`."""
    own = {name.removeprefix(prefix): weights.pop(name) for name in list(weights) if name.startswith(prefix)}
    return Scaling(tuple(features), own.pop("mean"), own.pop("scale")), own
