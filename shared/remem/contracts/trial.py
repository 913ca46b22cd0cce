"""The forecast trial: its rounds, what entrants say of them, and their skill."""

from typing import Literal

from remem.contracts.common import Message

REVERSAL = "reversal"
DEADLINE_MS = 5 * 60_000
"""A forecast that is made later than this after its round began is missed."""

SkillVerdict = Literal["ahead", "behind", "too_early"]
EntrantKind = Literal["baseline", "memory", "network", "character", "model", "strategy"]
Stream = Literal["memory", "strategy", "embedding"]
"""An input of the network that can be hidden. Hiding the strategy stream hides its embedding too."""


class PanelRound(Message):
    """One row of `remem.market.panel.Rounds`, for the coins that were in the panel."""

    time: int
    length: int
    symbols: list[str]
    """In order."""
    states: list[list[float | None]]
    volatilities: list[float]
    returns: list[float | None] | None = None
    early_returns: list[float | None] | None = None
    """Both are None until the round has ended."""


class Words(Message):
    """What a language model said of one round, as the network reads it."""

    time: int
    source: str
    """The model and the embedder. The words of two sources never mix."""
    scores: dict[str, float]
    embeddings: dict[str, list[float]]
    """Of its reason for each coin, narrowed by `remem.policy.ranking.inputs.narrowed`."""


class Lean(Message):
    """The network's forecast as `hybrid` takes it. There is one only while its record shows that it pays."""

    hidden: list[Stream]
    time: int
    """When its round began."""
    effective_at: int
    expires_at: int
    better: list[str]
    worse: list[str]
    pays_up_to_bps: float
    """The cost of a fill that the record so far bears, even at the low end of its interval."""


class HeadToHead(Message):
    """By how much one entrant's scores led another's, on the rounds that both forecast."""

    rounds: int
    lead: float | None
    interval: list[float]
    verdict: SkillVerdict


class EntrantSkill(Message):
    name: str
    kind: EntrantKind
    rounds: int
    missed: int
    score: float | None
    """The mean rank correlation of its forecasts with what followed. None before its first round ends."""
    interval: list[float]
    """True however often one looks, and for all entrants at once. More skill than that is ruled out."""
    verdict: SkillVerdict
    """Against chance."""
    against_reversal: SkillVerdict
    lead_over_reversal: float | None
    lead_interval: list[float]
    break_even_fee_bps: float | None
    """The cost of a fill at which holding its better half would have earned what holding every coin did."""


class SkillBand(Message):
    """An entrant's mean score and its interval, as they stood after some of its rounds."""

    name: str
    times: list[int]
    scores: list[float]
    lows: list[float]
    highs: list[float]


class PanelInfo(Message):
    symbols: list[str] = []
    planted: list[str] = []
    """Made-up coins that carry a planted effect. Skill on them says nothing of a real market."""
    first_round: int | None = None
    """When the trial's first round began, or will. Earlier rounds are history."""
    head_start_at: int | None = None
    """In the synthetic demo, the rounds from then until `first_round` are scored too, as in a backtest."""
    last_round: int | None = None
    """It and all before it are stored. None while the history loads, or with too few coins."""
    trouble: str = ""
    """Why there are no rounds, if there are none."""


class TrialStandings(Message):
    """The trial as it stands."""

    items: list[EntrantSkill]
    """All that have ever entered, the highest score first. The intervals allow for their number."""
    panel: PanelInfo
    round_ms: int
    rounds: int
    """How many have ended since its start."""
    ids: dict[str, int]
    """By name. An entrant keeps its id when it retires, and its name passes to its successor."""
    retired: list[str] = []
    """Those among `items` that no longer forecast."""


class CoinForecast(Message):
    symbol: str
    value: float | None
    """None where the entrant left the coin out."""
    log_return: float | None = None
    outcome: float | None = None
    """That return over the coin's volatility. Both are None until the round has ended."""
    reason: str = ""
    """A language model's."""
    memory_ids: list[int] = []
    """The nearest precedents, for an entrant that reads memory."""


class RoundForecast(Message):
    """What one entrant said of one round."""

    id: int
    entrant: str
    time: int
    score: float | None
    coins: list[CoinForecast]
    """The highest value first."""


class StrategyForecast(Message):
    """From a portfolio's own strategy, as the executor publishes it."""

    portfolio: str
    version: str
    """Another one is another entrant."""
    time: int
    values: dict[str, float]
    """Empty if it had nothing to say, failed or was late."""
    withdrawn: bool = False
    """It has been changed, and makes no forecasts any more."""
