"""Each brings what a checkpoint of `hybrid` holds to the next format, in place. Its file stays as it is."""

from typing import Any

from remem.policy.network import Weights


def _add_slow_side(card: dict[str, Any], weights: Weights) -> None:
    """Format 1 had none. It gets a fit that saw no days."""
    card["slow"] = [{"cut": card["end"], "symbols": [], "days": 0, "samples": 0}]


def _name_layers_alike(card: dict[str, Any], weights: Weights) -> None:
    """In format 2 each network had its own names, and the slow one's weights were by input and output."""
    layers = ("state_encoder", "memory_encoder", "llm_encoder", "fusion_layer")
    fast = dict(zip(("encoders.0", "encoders.1", "encoders.2", "fusion"), layers, strict=True))
    slow = dict(zip(("state", "memory", "strategy", "fusion", "head"), (*layers, "head"), strict=True))
    for name in list(weights):
        owner, _, last = name.rpartition(".")
        if owner in fast:
            weights[f"{fast[owner]}.{last}"] = weights.pop(name)
        elif last in slow:
            weights[f"{owner}.{slow[last]}.weight"] = weights.pop(name).mT


MIGRATIONS = (_add_slow_side, _name_layers_alike)
