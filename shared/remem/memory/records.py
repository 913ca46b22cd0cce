"""One memory as the bank holds it."""

from dataclasses import dataclass
from typing import Annotated, NamedTuple

import numpy as np
from pydantic import ConfigDict, Field, PlainSerializer, PlainValidator, TypeAdapter, with_config

from remem.contracts.memory import Kind, Layer
from remem.market.candles import Floats
from remem.market.feature_sets import SLOW_SET
from remem.market.state import LIMIT

HISTORY_KEPT = 40
LATEST_TIME = 2**43
"""In the year 2248. Later times are mistakes of unit."""

_STATE = TypeAdapter[list[float]](
    Annotated[list[Annotated[float, Field(ge=-LIMIT, le=LIMIT)]], Field(max_length=1_000)]
)
State = Annotated[
    Floats,
    PlainValidator(lambda values: np.array(_STATE.validate_python(values))),
    PlainSerializer(np.ndarray.tolist),
]
Time = Annotated[int, Field(ge=-LATEST_TIME, le=LATEST_TIME)]
Measure = Annotated[float, Field(ge=-1e5, le=1e5)]


class EpisodeOutcome(NamedTuple):
    """What followed an episode. See `remem.market.frame.Outcomes`."""

    log_return: Measure
    return_z: Measure
    log_vol_ratio: Annotated[float, Field(ge=-50, le=50)]
    drawdown_z: Measure


@with_config(ConfigDict(allow_inf_nan=False, extra="forbid"))
@dataclass(slots=True, eq=False, kw_only=True)
class Record:
    id: int = 0
    kind: Kind
    layer: Layer
    time: Time
    known_at: Time
    symbols: tuple[str, ...] = ()
    character: str | None = None
    source: str = ""
    text: str = ""
    """Of a user's long note, one passage."""
    whole: str = ""
    """A user's note as it was written, where that is not `text`. Only its first passage holds it."""
    part_of: int | None = None
    """In the later passages of a user's note, the id of the first, which stands for them all."""
    feature_set: str | None = None
    """What an episode's state is made of."""
    state: State | None = None
    result: EpisodeOutcome | None = None
    action: str | None = None
    reward: float | None = None

    since: Time
    """When `importance` and `recency` had these values. They decay from then at the layer's rates."""
    importance: Annotated[float, Field(ge=0, le=100)]
    recency: Annotated[float, Field(ge=0, le=1)] = 1.0

    sampled_until: Time | None = None
    """While set, the episode is in the unbiased sample, whatever else becomes of it."""
    renewed_at: Time | None = None
    """A user's note lasts from this time, or else from `known_at`."""
    promoted: bool = False
    pinned: bool = False
    protected: bool = False
    """A user has undone an edit of it, so Refine leaves it alone."""
    hits: int = 0
    misses: int = 0
    judged_at: Time | None = None
    ended_at: Time | None = None
    history: tuple[tuple[Time, str, str], ...] = ()

    @property
    def slow(self) -> bool:
        return self.feature_set == SLOW_SET

    @property
    def full_text(self) -> str:
        return self.whole or self.text

    @property
    def live(self) -> bool:
        return self.ended_at is None

    @property
    def held(self) -> bool:
        """Whether the bank still has a use for it."""
        return self.ended_at is None or self.sampled_until is not None

    @property
    def key(self) -> tuple[object, ...]:
        """The same for a memory that arrives twice."""
        if self.kind == "episode":
            return episode_key(self.symbols[0], self.time)
        labels = self.kind, self.symbols, self.character or "", self.source
        return self.known_at, *labels, self.full_text, self.part_of or 0

    def log(self, time: int, event: str, detail: str = "") -> None:
        self.history = (*self.history[1 - HISTORY_KEPT :], (time, event, detail))


RECORD = TypeAdapter(Record)


def episode_key(symbol: str, time: int) -> tuple[object, ...]:
    return time, symbol
