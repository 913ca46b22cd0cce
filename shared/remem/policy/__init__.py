"""The trained policy: its inputs, networks and checkpoint. Only training imports PyTorch."""

from remem.policy.inputs import in_force, llm_stance
from remem.policy.policy import LEVELS, Forecasts, Policy

__all__ = ["LEVELS", "Forecasts", "Policy", "in_force", "llm_stance"]
