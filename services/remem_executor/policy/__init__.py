"""The trained policy: its inputs, network and checkpoint. PyTorch is imported only when one is loaded."""

from remem_executor.policy.inputs import in_force, llm_lean
from remem_executor.policy.policy import LEVELS, Forecasts, Policy

__all__ = ["LEVELS", "Forecasts", "Policy", "in_force", "llm_lean"]
