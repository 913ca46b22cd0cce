"""A network and its card in one safetensors file."""

import json
from pathlib import Path

import safetensors
import safetensors.torch
import torch

from remem.errors import UserError
from remem.market.timescale import Timescale
from remem.policy.card import FORMAT, Card
from remem.policy.inputs import INPUTS
from remem.policy.network import ActorCritic
from remem.times import interval_name

_KEY = "remem"
_RETRAIN = "Train a new one with `remem train`."

# The matrices are tiny: more threads cost time, and could change the order of sums.
torch.set_num_threads(1)


def encode(network: ActorCritic, card: Card) -> bytes:
    return safetensors.torch.save(network.state_dict(), {_KEY: card.model_dump_json()})


def read(path: Path, timescale: Timescale) -> tuple[ActorCritic, Card]:
    if not path.is_file():
        raise UserError(f"There is no model at {path}. Train one with `remem train`.")
    try:
        with safetensors.safe_open(path, "pt") as file:
            card = _read_card(path, json.loads((file.metadata() or {})[_KEY]), timescale)
            network = ActorCritic()
            network.load_state_dict({name: file.get_tensor(name) for name in file.keys()})  # noqa: SIM118
    except OSError as error:
        raise UserError(f"Cannot read the model {path}: {error}.") from None
    except (safetensors.SafetensorError, KeyError, TypeError, ValueError, RuntimeError):
        raise UserError(f"{path} is damaged, or is not a ReMem Trader model. {_RETRAIN}") from None
    weights = [tensor for name, tensor in network.state_dict().items() if name != "mean"]
    if not all(tensor.isfinite().all() for tensor in weights):
        raise UserError(f"{path} holds weights that are not finite. {_RETRAIN}")
    return network, card


def _read_card(path: Path, fields: dict[str, object], timescale: Timescale) -> Card:
    if fields["format"] != FORMAT:
        raise UserError(f"{path} has format {fields['format']}, and this release reads {FORMAT}. {_RETRAIN}")
    card = Card.model_validate(fields)
    if tuple(card.features) != INPUTS:
        differences = ", ".join(sorted(set(card.features) ^ set(INPUTS))[:5]) or "their order"
        raise UserError(f"{path} was trained on other features (they differ in {differences}). {_RETRAIN}")
    if card.interval != timescale.interval:
        raise UserError(
            f"{path} was trained on {interval_name(card.interval)} bars, "
            f"and these are {interval_name(timescale.interval)} bars. {_RETRAIN}"
        )
    return card
