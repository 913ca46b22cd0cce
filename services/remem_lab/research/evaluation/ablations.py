"""What each ablation takes out of `hybrid`."""

from dataclasses import replace

from remem_lab.backtest.backtesting import Backtest

ABLATIONS = ("no_memory", "flat_memory", "no_debate", "no_strategy", "no_embedding")
SLOW_ABLATIONS = ("no_slow_memory", "no_network")
REPLAYED = ("no_memory", "flat_memory", "no_debate")
"""These change what the characters are shown or who speaks, so each has debates of its own."""
OF_THE_TRIAL = ("no_memory", "no_debate", "no_strategy", "no_embedding")
"""These change an input of the trial's network. The others leave its forecasts as they are."""

_CHANGES: dict[str, dict[str, object]] = {
    "no_memory": {"memory": False},
    "flat_memory": {"memory.layered": False, "memory.refine": False},
    "no_strategy": {"debate": False},
    "no_embedding": {"embedding": False},
    "no_slow_memory": {"slow_memory": False},
    "no_network": {"network": False},
}


def ablated(plan: Backtest, variant: str) -> Backtest:
    """Any other name leaves it whole. A model's hit rate is that of the whole, so nobody listens to these."""
    if variant == "no_debate":
        cast = plan.settings.debate.characters
        alone = next((each for each in cast if each.risk_attitude == "neutral"), cast[0])
        return replace(plan.changed({"debate.characters": [alone.model_dump()]}), listener=None)
    return replace(plan.changed(_CHANGES[variant]), listener=None) if variant in _CHANGES else plan
