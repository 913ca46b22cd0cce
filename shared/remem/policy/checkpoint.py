"""Both networks and their card in one safetensors file."""

import json
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import safetensors
import safetensors.numpy

from remem.errors import UserError
from remem.market.candles import Floats
from remem.market.timescale import Timescale
from remem.policy.card import FORMAT, Card
from remem.policy.inputs import INPUTS
from remem.policy.network import OUTPUTS, FastNetwork
from remem.policy.slow.network import SLOW_INPUTS, SlowNetwork
from remem.policy.slow.policy import SlowFit, SlowPolicy
from remem.times import interval_name

HYBRID_KEY, AGENT_KEY = "remem", "remem_rl"
"""Where in a file's metadata each kind of checkpoint keeps its card."""
_RETRAIN = "Train a new one with `remem train`."
_HEADER_LENGTH = 8
"""The file starts with the length of its JSON header, in so many bytes."""


class Contents(NamedTuple):
    network: FastNetwork
    card: Card
    slow: SlowPolicy


def encode(contents: Contents) -> bytes:
    network, card, slow = contents
    tensors = dict(network.weights)
    for number, fit in enumerate(slow.fits):
        if fit.network:
            tensors |= {f"slow.{number}.{name}": weights for name, weights in fit.network.weights.items()}
    card = card.model_copy(update={"slow": [fit.card for fit in slow.fits]})
    contiguous = {name: np.ascontiguousarray(weights) for name, weights in tensors.items()}
    return safetensors.numpy.save(contiguous, {HYBRID_KEY: card.model_dump_json()})


def read(path: Path, timescale: Timescale) -> tuple[Contents, bytes]:
    """What the file holds, and the file. It is read once, since the trainer may replace it at any moment."""
    if not path.is_file():
        raise UserError(f"There is no model at {path}. Train one with `remem train`.")
    try:
        content = path.read_bytes()
        tensors = {
            name: np.array(each, dtype=np.float64) for name, each in safetensors.numpy.load(content).items()
        }
        if AGENT_KEY in (cards := cards_in(content)):
            raise UserError(
                f"{path} is an agent for the strategy rl, and hybrid needs a model of its own. "
                "Test it with --strategy rl, or train a model with `remem train`."
            )
        card = _read_card(path, _upgraded(cards[HYBRID_KEY]), timescale)
        if not all(np.isfinite(each).all() for name, each in tensors.items() if not name.endswith("mean")):
            raise UserError(f"{path} holds weights that are not finite. {_RETRAIN}")
        return _assemble(card, tensors), content
    except OSError as error:
        raise UserError(f"Cannot read the model {path}: {error.strerror}.") from None
    except (safetensors.SafetensorError, LookupError, TypeError, ValueError):
        raise UserError(f"{path} is damaged, or is not a ReMem Trader model. {_RETRAIN}") from None


def _upgraded(card: dict[str, Any]) -> dict[str, Any]:
    """Format 1 had no slow side."""
    if card["format"] != 1:
        return card
    return card | {"format": 2, "slow": [fit.card for fit in SlowPolicy.unfitted(card["end"]).fits]}


def cards_in(content: bytes) -> dict[str, dict[str, object]]:
    length = int.from_bytes(content[:_HEADER_LENGTH], "little")
    header = json.loads(content[_HEADER_LENGTH : _HEADER_LENGTH + length])
    metadata = header["__metadata__"]
    return {key: dict(json.loads(metadata[key])) for key in (HYBRID_KEY, AGENT_KEY) if key in metadata}


def _read_card(path: Path, fields: dict[str, object], timescale: Timescale) -> Card:
    if fields["format"] != FORMAT:
        raise UserError(f"{path} has format {fields['format']}, and this release reads {FORMAT}. {_RETRAIN}")
    card = Card.model_validate(fields)
    if not card.slow:
        raise ValueError("it has no slow side")
    slow_features = {name for fit in card.slow for name in fit.features}
    if unknown := sorted(set(card.features).difference(INPUTS) | slow_features.difference(SLOW_INPUTS)):
        raise UserError(f"{path} was trained on other features ({', '.join(unknown[:5])}). {_RETRAIN}")
    if card.interval != timescale.interval:
        raise UserError(
            f"{path} was trained on {interval_name(card.interval)} bars, "
            f"and these are {interval_name(timescale.interval)} bars. {_RETRAIN}"
        )
    return card


def _assemble(card: Card, tensors: dict[str, Floats]) -> Contents:
    """Each network is run once, so that weights of the wrong shape fail here and not on a bar."""
    fast_weights = {name: each for name, each in tensors.items() if not name.startswith("slow.")}
    network = FastNetwork(tuple(card.features), fast_weights)
    network.predict(np.zeros((1, len(INPUTS)))).reshape(OUTPUTS)
    fits = []
    for number, fit_card in enumerate(card.slow):
        slow_network = None
        if fit_card.features:
            slow_network = SlowNetwork(tuple(fit_card.features), _under(f"slow.{number}.", tensors))
            slow_network.predict(np.zeros((1, len(SLOW_INPUTS)))).reshape(1)
        fits.append(SlowFit(fit_card, slow_network))
    return Contents(network, card, SlowPolicy(fits))


def _under(prefix: str, tensors: dict[str, Floats]) -> dict[str, Floats]:
    return {name.removeprefix(prefix): each for name, each in tensors.items() if name.startswith(prefix)}
