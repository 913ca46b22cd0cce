"""What the memory service answers."""

from typing import Literal, Protocol

from remem.contracts.common import Message, Monitored, Page

Layer = Literal["short", "middle", "long"]
Kind = Literal["episode", "headline", "sentiment", "note", "reflection", "feedback", "lesson", "trade"]
NEWS_KINDS: tuple[Kind, ...] = ("headline", "sentiment")
USERS_KINDS: tuple[Kind, ...] = ("note", "trade")
"""The kinds that a user gives."""
Operation = Literal["merge", "condense", "retire"]

RECALL_FEATURES = (
    "return_z",
    "up_share",
    "log_vol_ratio",
    "log_vol_ratio_spread",
    "drawdown_z",
    "distance",
    "promoted_return_z",
    "promoted_log_vol_ratio",
    "promoted_distance",
)
"""What the policy is told of the precedents: first of the unbiased sample, then of the promoted episodes."""
SLOW_RECALL_FEATURES = ("return_z", "up_share", "log_vol_ratio", "drawdown_z", "distance")
"""The same of slow precedents, whose outcomes are over a week."""
Pace = Literal["fast", "slow", "relative"]


class Outcome(Message):
    """See `remem.market.frame.Outcomes`."""

    log_return: float
    return_z: float
    log_vol_ratio: float
    drawdown_z: float


class RelativeOutcome(Message):
    """How a coin did over one round of the panel."""

    log_return: float
    return_z: float
    """That return over the coin's volatility."""
    rank: float
    """Of `return_z` among the round's coins, from nearly -0.5 for the last to nearly 0.5 for the first."""


class Score(Message):
    """Each part is between 0 and 1. The total is their weighted sum."""

    recency: float
    relevancy: float
    importance: float
    total: float


class Memory(Message):
    id: int
    kind: Kind
    layer: Layer
    time: int
    """The moment it is about."""
    known_at: int
    text: str
    """An episode's text names no date or price, and only a relative one's names its symbol."""
    importance: float
    symbols: list[str] = []
    character: str | None = None
    source: str = ""
    timescale: Pace = "fast"
    """A slow episode is of a day, with a state of `SLOW_FEATURES` and the outcome of the next week.

    A relative one is of a round, with a state of `PANEL_FEATURES`, and a `relative_outcome` for an outcome.
    """
    state: list[float] | None = None
    outcome: Outcome | None = None
    relative_outcome: RelativeOutcome | None = None
    action: str | None = None
    """What the bot did in the step that began then: its last trade, or HOLD."""
    reward: float | None = None
    """Its mean exposure in that step, times the return that followed."""
    live: bool = True
    """False once purged, merged or retired. It stays readable while decisions may refer to it."""
    score: Score | None = None
    kept_until: int | None = None
    """When a user's note will be purged. None if it never will be, and for every other kind."""
    part_of: int | None = None
    """A debate cites a long note by its passages. This is the id of the whole note."""


class MemoryEvent(Message):
    time: int
    event: str
    detail: str = ""


class MemoryDetail(Message):
    memory: Memory
    history: list[MemoryEvent]


class Note(Message):
    """A memory in words, before it is stored."""

    kind: Kind
    layer: Layer
    text: str
    known_at: int | None = None
    """None means now, in market time."""
    symbols: list[str] = []
    character: str | None = None
    source: str = ""


class NoteChange(Message):
    """What to correct in a user's note. None leaves a field as it is."""

    text: str | None = None
    symbols: list[str] | None = None
    """Empty for the whole market."""
    character: str | None = None
    """Empty for everyone."""
    layer: Layer | None = None
    """The note then lasts that layer's time, counted from now."""


class PrecedentSummary(Message):
    """The episodes nearest to one state."""

    features: list[float]
    """In the order of `RECALL_FEATURES`, or of `SLOW_RECALL_FEATURES`. Of relative ones, the mean rank."""
    ids: list[int]
    """Nearest first: the unbiased sample, then the promoted.

    Of slow ones, a few from different weeks. Of relative ones, a few from different days.
    """


class Weights(Message):
    recency: float = 1.0
    relevancy: float = 1.0
    importance: float = 1.0


class BriefingRequest(Message):
    """One character's question about one symbol."""

    symbol: str
    state: list[float]
    slow_state: list[float] | None = None
    """In the order of `SLOW_FEATURES`. With it, the briefing has slow precedents too."""
    character: str
    weights: Weights = Weights()
    per_layer: int = 3
    """So many episodes, so many shared notes and so many of the character's own."""
    with_news: bool = True
    """Whether the newest headlines are added. The rules read none."""
    query: list[float] | None = None
    """An embedding of the situation in words. Without one, notes rank by recency and importance."""
    embedder: str = ""
    impartial: bool = False
    """Leaves out all that the shared debate has shaped, so that no portfolio's debates sway another's."""


class Briefing(Message):
    precedents: PrecedentSummary | None
    memories: list[Memory]
    """The best of each layer, with scores: this symbol's and the market's, and no other character's."""
    slow_precedents: PrecedentSummary | None = None


class MemoryFilter(Message):
    layer: Layer | None = None
    kind: Kind | None = None
    symbol: str | None = None
    """Notes on the whole market are about every symbol."""
    character: str | None = None
    timescale: Pace | None = None
    """Relative episodes are listed only when they are asked for."""


class Search(Message):
    """By `text`, or by likeness to the moment of `like_symbol` at `like_time` (default: now)."""

    text: str | None = None
    like_symbol: str | None = None
    like_time: int | None = None
    as_of: int | None = None
    """Only what was known by then is found. By default that is `like_time`, or else now."""
    where: MemoryFilter = MemoryFilter()
    limit: int = 20
    skip: int = 0
    """So many of the best are on earlier pages."""
    weights: Weights = Weights(recency=0.05, relevancy=1.0, importance=0.05)
    """Of a search by text. Episodes go by likeness alone."""


class Matches(Message):
    """One page of a search, the best first. Pass `next_cursor` back as `cursor` for the next page."""

    items: list[Memory]
    next_cursor: int | None
    total: int
    """How many there are on all the pages."""
    searched_at: int
    """Pass it back as `as_of`, and the pages keep their order while time goes on."""


class Edit(Message):
    """One change that Refine made."""

    id: int
    time: int
    operation: Operation
    reason: str
    removed: list[int]
    result: int | None
    undone: bool = False


class MemoryStats(Message):
    boundary: int
    embedder: str
    layers: dict[Layer, int]
    kinds: dict[Kind, int]
    slow_episodes: int = 0
    """They also count as episodes of the long layer."""
    relative_episodes: int = 0
    """They also count as episodes, each in its layer."""
    search_weights: Weights = Search.model_fields["weights"].default
    """What each part of a score counts for in a search by text."""
    note_days: dict[Layer, int] = {}
    """How long a user's note lasts in each layer. Empty without layers, when it lasts until it is removed."""


class Faded(Message):
    """The importance that is left at an age."""

    age_ms: int
    importance: float


class FadedMemory(Faded):
    id: int
    kind: Kind


class LayerHistory(Message):
    layer: Layer
    counts: list[int]
    """Of live memories, at each of the census's times."""
    fading: list[Faded]
    """Of a new memory that is left alone, until it leaves the layer."""
    sample: list[FadedMemory]
    """Some of those that are in it now, without the slow episodes."""


class Census(Message):
    times: list[int]
    layers: list[LayerHistory]


class Briefer(Protocol):
    async def brief(self, boundary: int, requests: list[BriefingRequest]) -> list[Briefing]: ...


class MemoryApi(Briefer, Monitored, Protocol):
    """`recall` and `brief` wait until memory has reached `boundary`, and see nothing known after it."""

    async def recall(self, boundary: int, states: list[list[float]]) -> list[PrecedentSummary | None]:
        """None where there are too few episodes yet."""

    async def recall_slow(self, times: list[int], states: list[list[float]]) -> list[PrecedentSummary | None]:
        """For each slow state, as of the time at which its day closed."""

    async def recall_relative(
        self, time: int, states: list[list[float | None]]
    ) -> list[PrecedentSummary] | None:
        """For the coins of the round that begins at `time`. The one feature is the mean rank that followed.

        It first takes in the rounds that had ended by then. None while there are too few episodes.
        """

    async def memories(self, where: MemoryFilter, limit: int, cursor: int | None) -> Page[Memory]: ...

    async def lookup(self, ids: list[int]) -> list[Memory]:
        """In the order asked, leaving out those that are gone."""

    async def memory(self, memory_id: int) -> MemoryDetail | None: ...

    async def search(self, search: Search) -> Matches: ...

    async def add_notes(self, notes: list[Note]) -> list[Memory]: ...

    async def correct_note(self, memory_id: int, change: NoteChange) -> MemoryDetail | None: ...

    async def remove_note(self, memory_id: int) -> MemoryDetail | None: ...

    async def stats(self) -> MemoryStats: ...

    async def census(self) -> Census: ...

    async def edits(self, limit: int, cursor: int | None) -> Page[Edit]: ...

    async def undo(self, edit_id: int) -> Edit | None: ...

    async def export_memories(self, limit: int, cursor: int | None) -> Page[str]:
        """One line of JSON for each live memory, but the relative episodes, which the feed's rounds give."""

    async def import_memories(self, lines: list[str]) -> int:
        """Takes exported lines, all or none, and answers how many were new."""
