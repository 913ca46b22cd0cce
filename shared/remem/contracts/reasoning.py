"""What the reasoning service publishes and answers."""

from typing import Any, Literal, Protocol

from remem.contracts.answers import PostedAnswer
from remem.contracts.common import FiveAction, Message, Page, Publisher
from remem.contracts.embedding import Embedder
from remem.contracts.memory import Note
from remem.contracts.trial import HeadToHead, Lean, RoundForecast, SkillBand, TrialStandings

DEBATE_UPDATES = "counsel"
RULES = "rules"
"""The name of the speaker when no language model spoke."""
SHARED = ""
"""In place of a portfolio's name: the debate that every portfolio reads, unless it holds its own."""

SpeakerKind = Literal["rules", "llm"]


class Opinion(Message):
    character: str
    symbol: str
    round: int
    speaker: str
    """The model's id, with the name of a user's template, or `RULES`."""
    action: FiveAction | None
    """None is an abstention, which is not a hold."""
    confidence: float
    rationale: str
    cited: list[int] = []
    feedback: str = ""
    weight: float = 1.0


class Verdict(Message):
    symbol: str
    action: FiveAction
    stance: float
    """From -1, sell, to 1, buy."""
    confidence: float
    disagreement: float
    text: str
    cited: list[int] = []


class Advice(Message):
    """A verdict as the executor takes it. It replaces the symbol's earlier one from `effective_at`."""

    debate_id: int
    verdict: Verdict
    time: int
    """The close of the bar that was debated."""
    effective_at: int
    """The first decision time it may touch: the next bar's close, or later if it arrived later."""
    expires_at: int
    speaker: str
    speaker_kind: SpeakerKind
    recent_stance: float
    """The stances of about the last horizon, averaged with more weight on the newest."""
    credibility: float
    """From 0 to 2: how far this kind of speaker's record has lowered or raised its say. It starts at 1."""
    target: float | None = None
    """In a portfolio's own debate: the part of the symbol's share that the verdicts so far add up to."""
    embedder: str = ""
    embedding: list[float] | None = None


class Review(Message):
    """How a verdict turned out, one horizon on."""

    debate_id: int
    symbol: str
    known_at: int
    log_return: float
    return_z: float
    right: bool | None
    """None for a verdict that took no side, or a move too small to tell."""
    cited: list[int] = []


class SpeakerNews(Message):
    """Who speaks in a portfolio's own debate. It is sent at each start and change, and with all advice."""

    speaker: str
    silence: str = ""
    """Why it gives no verdicts now."""


class DebateUpdate(Message):
    """One message in reasoning's outbox. Its reviews and notes are known after the batch that made them."""

    portfolio: str = SHARED
    speaker_news: SpeakerNews | None = None
    advice: list[Advice] = []
    reviews: list[Review] = []
    notes: list[Note] = []
    leans: list[Lean] = []
    answer: PostedAnswer | None = None
    """Of the model that runs a `model` portfolio."""


class Usage(Message):
    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cost_usd: float = 0.0

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(
            calls=self.calls + other.calls,
            input_tokens=self.input_tokens + other.input_tokens,
            output_tokens=self.output_tokens + other.output_tokens,
            cost_usd=round(self.cost_usd + other.cost_usd, 9),
        )


class Exchange(Message):
    """One request to a model and its reply, word for word."""

    character: str
    round: int
    model: str
    system: str
    prompt: str
    reply: str
    names: dict[str, str]
    """What the prompt calls each symbol."""
    memory_ids: list[int | None]
    """Of the memories that the prompt numbers from 1. None for a note that only this portfolio keeps."""
    fault: str
    """Why the reply could not be used."""


class Vote(Message):
    """One character's part in one verdict."""

    character: str
    symbol: str
    first_action: FiveAction | None
    action: FiveAction | None
    """What was counted, after it had heard the others."""
    changed_mind: bool
    right: bool | None
    """None until the review, for a hold, and for a move too small to tell."""


class ModelPosition(Message):
    symbol: str
    weight: float
    """Negative for a short."""
    stop_loss: float | None = None
    take_profit: float | None = None
    """Each is a distance from `price`, as a fraction. A short's stop is above it, and its profit below."""
    price: float
    """The close that the model was shown."""
    rationale: str = ""


class ModelAnswer(Message):
    """What was taken from the reply of a model that runs a portfolio alone."""

    positions: list[ModelPosition] = []
    """A symbol that is left out stays as it is."""
    scores: dict[str, float] = {}
    note: str = ""
    mistakes: list[str] = []
    """What could not be taken as it was written. Its next prompt says so."""


class Debate(Message):
    """Or one turn of the strategy `model`, which has an `answer` in place of opinions and verdicts."""

    id: int
    portfolio: str = SHARED
    time: int
    boundary: int
    trigger: str
    symbols: list[str]
    speakers: list[str]
    opinions: list[Opinion]
    verdicts: list[Verdict]
    usage: Usage = Usage()
    degraded: list[str] = []
    failure: str = ""
    """Why nothing came of it: it has no verdict or answer, or they were not used. It is never reviewed."""
    reviews: list[Review] = []
    votes: list[Vote] = []
    compacted: bool = False
    """True once it is so old that its opinions were dropped."""
    answer: ModelAnswer | None = None


class CharacterRecord(Message):
    name: str
    risk_attitude: str
    focus: str
    speaker: str
    calls: int
    right: int
    weight: float
    reflections: list[str] = []
    """Its notes in a portfolio's own debate. Those of the shared debate are among the memories."""


class SpeakerStatus(Message):
    """A model's part in one debate: its share of the budget, and whether it can speak now."""

    portfolio: str
    """Empty for the shared debate."""
    speaker: str
    today: Usage
    total: Usage
    calls_left: int
    usd_left: float
    can_speak: bool
    reason: str = ""
    """Why it cannot, or else why its last debate failed."""
    silent_until: int | None = None
    """Wall time. None if it can speak, or will not until a setting changes."""


class ModelSpending(Message):
    name: str
    """Of its [llms.NAME] table, or "default" for [llm]."""
    model: str
    today: Usage
    total: Usage
    daily_calls: int
    daily_usd: float
    calls_left: int
    usd_left: float
    speakers: list[SpeakerStatus]


class Spending(Message):
    """The sums over `models`. Embeddings count in tokens and dollars, and their calls are apart."""

    today: Usage
    total: Usage
    daily_calls: int
    daily_usd: float
    models: list[ModelSpending] = []
    embeddings_today: Usage = Usage()


class ModelTest(Message):
    """How a model did in one turn on a made-up market."""

    works: bool
    text: str
    usage: Usage = Usage()


class ReasoningApi(Embedder, Publisher, Protocol):
    async def debates(
        self,
        symbol: str | None,
        start: int | None,
        end: int | None,
        limit: int,
        cursor: int | None,
        portfolio: str = "main",
    ) -> Page[Debate]:
        """Those that the portfolio reads: its own, or else the shared ones."""

    async def debate_count(self) -> int:
        """Of those that `main` reads."""

    async def debate(self, debate_id: int) -> Debate | None: ...

    async def exchanges(self, debate_id: int) -> list[Exchange]: ...

    async def advice(self, start: int, end: int, limit: int) -> list[Advice]:
        """Recorded advice of language models in the shared debate, oldest first, for retraining."""

    async def characters(self, portfolio: str = "main") -> list[CharacterRecord]: ...

    async def skill(self) -> TrialStandings: ...

    async def bands(self, points: int) -> list[SkillBand]: ...

    async def head_to_head(self, name: str, other: str) -> HeadToHead:
        """Raises `UserError` if either is no entrant."""

    async def forecasts(
        self, entrant: str | None, start: int | None, end: int | None, limit: int, cursor: int | None
    ) -> Page[RoundForecast]: ...

    async def forecast(self, forecast_id: int) -> RoundForecast | None: ...

    async def forecast_exchanges(self, forecast_id: int) -> list[Exchange]:
        """The prompts and replies behind a language model's forecast."""

    async def spending(self) -> Spending: ...

    async def bill(self, portfolio: str, start: int, end: int) -> float:
        """The dollars that its own debates or turns cost, from that time up to and with the other."""

    async def try_model(self, name: str, table: dict[str, Any] | None, key: str) -> ModelTest:
        """The model of that name, or else the one that `table` and `key` describe. Nothing is kept."""

    async def follow_entries(self) -> None:
        """Take up what has been entered or retired now, rather than with the next bar."""

    async def export_debates(self, limit: int, cursor: int | None, portfolio: str = "main") -> Page[str]:
        """One line of JSON for each reviewed debate: prompts, replies and outcomes."""
