"""Settings of training."""

from pydantic import Field

from remem.settings.section import Section

ORDINARY_EXPOSURE = 0.35


class TrainingSettings(Section):
    seed: int = Field(default=0, ge=0)
    """The same seed and data give the same checkpoint."""
    retrain_days: float = Field(default=7, ge=0)
    """Market days between retrainings of the fast network. 0: never retrain."""
    recent_days: float = Field(default=365, ge=0, le=36_500)
    """The fast network learns only from the last so many days of bars, more if over 30m. 0: from all."""


class PriorSettings(Section):
    exposure: float = Field(default=ORDINARY_EXPOSURE, ge=0, le=1)
    """Scales the base holding, and 0.35 leaves it as it is. Without a slow side: the part of a share held."""
