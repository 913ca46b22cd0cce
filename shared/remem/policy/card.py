"""What a checkpoint records about itself."""

from pydantic import Field

from remem.contracts.common import Message
from remem.contracts.reasoning import SpeakerKind
from remem.policy.checkpoint import HYBRID


class LearningCurve(Message):
    """A loss before training, and after each epoch. Lower is better."""

    training: list[float] = []
    validation: list[float] = []


class SlowCard(Message):
    """One fit of the slow network."""

    cut: int
    """It saw the days that had closed by then."""
    symbols: list[str]
    days: int
    samples: int
    features: list[str] = []
    """None, if there were too few days to fit anything."""
    reach: float = Field(default=0.0, ge=0, le=1)
    """The most that it adds to the rule's trend, or takes from it."""
    losses: LearningCurve = LearningCurve()
    """Minus the Sharpe ratio after costs. The first of each is the rule's own."""


class Validation(Message):
    """Measured on purged folds, each forecast by a network that had seen only earlier data."""

    folds: int = 0
    horizons: int = 0
    return_correlation: float = 0.0
    volatility_r2: float = 0.0
    """Of log volatility."""
    trailing_volatility_r2: float = 0.0
    """The same for the trailing day's volatility, with no model."""
    gross_t: float = 0.0
    """The t statistic of the gated tilt's timing, before costs."""
    net_t: float = 0.0


class Card(Message):
    format: int = HYBRID.format
    features: list[str]
    interval: int
    symbols: list[str]
    start: int
    end: int
    """The close of the last bar that training saw."""
    seed: int
    samples: int
    speakers: list[SpeakerKind] = []
    embedder: str | None = None
    """The embeddings that were tried, and whose words they were of."""
    embedding_helps: bool = False
    epochs: int = 0
    """Of the deep path. With 0 it added nothing on validation data, and is silent."""
    trust: float = Field(default=0.0, ge=0, le=1)
    validation: Validation = Validation()
    losses: LearningCurve = LearningCurve()
    """Of the deep path: squared errors over their targets' variance. The first is the linear path's own."""
    slow: list[SlowCard] = Field(default=[], min_length=1)
    """As stored. `Policy.slow` has the fits in use."""
