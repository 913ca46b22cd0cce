"""Settings of training."""

from pydantic import Field

from remem.settings.section import Section


class TrainingSettings(Section):
    seed: int = Field(default=0, ge=0)
    """The same seed and data give the same checkpoint."""
    retrain_days: float = Field(default=7, ge=0)
    """Market days between retrainings. 0: never retrain."""


class PriorSettings(Section):
    exposure: float = Field(default=0.35, ge=0, le=1)
    """The part of a symbol's share of equity to hold at ordinary risk."""
