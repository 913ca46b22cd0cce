"""Answers that are posted to a portfolio between its bars, by a language model or an outside agent."""

from pydantic import Field

from remem.contracts.common import Message


class PostedTarget(Message):
    """A fraction of equity, with the resting orders of `remem.strategies.Target`."""

    weight: float
    stop: float | None = None
    take_profit: float | None = None
    trail: float | None = None
    limit: float | None = None
    reason: str = ""


class PostedAnswer(Message):
    """It waits in the books for its bar."""

    targets: dict[str, PostedTarget]
    keep_others: bool
    """Whether a symbol that is left out stays as it is. Otherwise it is closed."""
    reason: str = ""
    """For the symbols that have none of their own."""
    effective_at: int
    """The first bar's close that its maker cannot have seen."""
    expires_at: int
    """From this close on it is no longer traded, as after an outage."""
    debate_id: int | None = None
    """Of the model's turn that gave it."""


class TargetsRequest(Message):
    """One answer of an outside agent."""

    targets: dict[str, PostedTarget]
    keep_others: bool = False
    reason: str = ""
    id: str = Field(default="", max_length=200, pattern=r"^[^\n]*$")
    """A request that repeats an earlier one's id is not carried out again."""
    id_recurs: bool = False
    """Later answers may have the same id, so it marks a retry only for a minute."""


class TargetsReceipt(Message):
    portfolio: str
    effective_at: int
    """The close of the bar on which it is traded."""
    repeated: bool
    """True if this request had been accepted before, and so has changed nothing."""


class ForecastReceipt(Message):
    portfolio: str
    time: int
    """When the round begins that it counts for."""
    coins: int
    """How many of its scores are for coins of the panel."""


class Overruled(Message):
    """What a limit did to a symbol since the portfolio's last answer. Weights are fractions of equity."""

    reason: str
    """That of the decision, such as "cooldown", or "exposure_limit" where a cap left only a part."""
    asked: float | None
    """None for a sale that the strategy did not ask for."""
    allowed: float
