"""What a speaker is asked, and what it answers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol, TypeVar

from remem.contracts.common import FIVE_ACTIONS, FiveAction
from remem.contracts.executor import Holdings
from remem.contracts.memory import Briefing, Memory
from remem.contracts.reasoning import Exchange, ModelAnswer, Opinion, Usage
from remem.market.candles import Candles, Floats
from remem.settings.reasoning import Character

LEVEL: dict[FiveAction | None, float] = {
    None: 0.0,
    **dict(zip(FIVE_ACTIONS, (-1.0, -0.5, 0.0, 0.5, 1.0), strict=True)),
}
ACTION = {level: action for action, level in LEVEL.items() if action}

Values = TypeVar("Values", float, Floats)
"""Of one topic, or of many."""


def level_for(value: Values, some: float, strong: float) -> Values:
    """A hold within `some` of zero, and a significant move beyond `strong`."""
    up: Values = 0.5 * (value >= some) + 0.5 * (value >= strong)
    down: Values = 0.5 * (value <= -some) + 0.5 * (value <= -strong)
    return up - down


class Charts(NamedTuple):
    fast: Candles
    daily: Candles | None


@dataclass(frozen=True, slots=True)
class Topic:
    """One symbol that is up for debate."""

    symbol: str
    trigger: str
    close: float
    state: list[float]
    regime: int
    horizon_vol: float
    slow_state: list[float] | None = None
    charts: Charts | None = None


@dataclass(frozen=True, slots=True)
class PastCall:
    time: int
    close: float
    verdict: FiveAction
    votes: dict[str, FiveAction | None]
    """By character."""


@dataclass(frozen=True, slots=True)
class Standpoint:
    """A forum's horizon, past calls and holdings. Only a language model's prompt shows them."""

    horizon: int
    symbols: Sequence[str] = ()
    """Every symbol that the forum has seen."""
    past_calls: Mapping[str, Sequence[PastCall]] = field(default_factory=dict)
    targets: Mapping[str, float] | None = None
    """None in the shared debate, which only advises."""
    holdings: Holdings | None = None


@dataclass(frozen=True, slots=True)
class Case:
    """A topic as one character sees it. In the second round it has heard everyone, itself included."""

    topic: Topic
    briefing: Briefing
    heard: Sequence[Opinion] = ()
    shared: Sequence[Memory] = ()
    """The peers' best memories."""


@dataclass(frozen=True, slots=True)
class Turn:
    character: Character
    speaker: str
    weight: float
    time: int
    round: int
    cases: list[Case]
    outcomes: Sequence[str]
    """How the character's earlier calls turned out, for it to draw a lesson from."""
    standpoint: Standpoint

    def opinion(
        self,
        symbol: str,
        action: FiveAction | None,
        confidence: float,
        rationale: str,
        cited: Sequence[int] = (),
        feedback: str = "",
    ) -> Opinion:
        return Opinion(
            character=self.character.name,
            symbol=symbol,
            round=self.round,
            speaker=self.speaker,
            action=action,
            confidence=confidence,
            rationale=rationale,
            cited=[memory_id for memory_id in cited if memory_id > 0],  # the others are in a notebook
            feedback=feedback,
            weight=self.weight,
        )


@dataclass(slots=True)
class Speech:
    """What a character said in one turn."""

    opinions: list[Opinion]
    """One for each case."""
    lesson: str = ""
    usage: Usage | None = None
    exchanges: Sequence[Exchange] = ()
    failure: str = ""
    """Why the character abstained."""
    left_out: str = ""
    """A warning, if some symbols did not fit in the prompt."""
    doubt: str = ""
    replied: bool = True
    """False if no request was answered."""
    answer: ModelAnswer | None = None
    """In place of opinions, from a model that decides alone."""


class Speaker(Protocol):
    """A language model, as the characters' voice. A failure is an abstention, not an exception."""

    def name_for(self, character: Character) -> str: ...

    def can_afford(self, turns: int) -> bool: ...

    async def speak(self, turn: Turn) -> Speech: ...

    async def rest(self) -> None:
        """The event loop is about to end. It may be asked to speak again in another."""
        return


Briefings = Mapping[tuple[str, str], Briefing]
"""By character and symbol."""
