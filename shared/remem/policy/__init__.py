"""The trained policy: its inputs, network and checkpoint. PyTorch is imported only when one is loaded."""

from remem.policy.inputs import in_force, llm_stance
from remem.policy.policy import LEVELS, Forecasts, Policy

__all__ = ["LEVELS", "Forecasts", "Policy", "in_force", "llm_stance"]
