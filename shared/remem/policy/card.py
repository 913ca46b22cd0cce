"""What a checkpoint records about itself."""

from pydantic import Field

from remem.contracts.common import Message
from remem.contracts.reasoning import SpeakerKind

FORMAT = 1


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
    format: int = FORMAT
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
