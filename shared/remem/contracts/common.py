"""What every contract uses."""

from typing import Generic, Literal, Protocol, TypeVar, get_args

from pydantic import BaseModel, ConfigDict

T = TypeVar("T")

CONTRACT_VERSION = 2
"""Services of different versions share no call and no stream, so none can misread another's message."""

Phase = Literal["stopped", "starting", "backfilling", "remembering", "training", "trading", "finished"]
"""A first start goes from starting to trading. A replay whose data has run out is finished, and a service
that has failed, or whose store is damaged or cannot be written, is stopped."""

FiveAction = Literal["significantly_decrease", "decrease", "hold", "increase", "significantly_increase"]
FIVE_ACTIONS: tuple[FiveAction, ...] = get_args(FiveAction)


class Message(BaseModel):
    """Times are epoch milliseconds, UTC."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False, defer_build=True)


class Page(Message, Generic[T]):
    """Newest first. Pass `next_cursor` back as `cursor` for the next page."""

    items: list[T]
    next_cursor: int | None = None


class Progress(Message):
    label: str
    done: int
    total: int


class Health(Message):
    service: str
    phase: Phase = "trading"
    progress: Progress | None = None
    degraded: list[str] = []
    """Plain sentences: what is missing, and what that means."""
    expected: list[str] = []
    """Those of the sentences that tell of no fault. They are shown, and never notified."""
    notes: list[str] = []
    """Plain sentences that tell of no trouble, such as which model speaks."""
    holds_up_replay: bool = False
    """In lockstep, it lacks a server that the next bar needs. `degraded` says which."""
    lag_ms: int | None = None
    """Wall time from the last handled batch's publication to its commit. None while it is down."""
    latency_ms: float | None = None
    """How long that batch took to handle."""
    errors: int = 0
    unusable_replies: int = 0
    """Those of the errors that were a language model's replies: unreadable, cut off or too late."""
    set_aside: int = 0
    memory_bytes: int | None = None
    started_at: int | None = None


class Monitored(Protocol):
    async def health(self) -> Health: ...


class Publisher(Monitored, Protocol):
    async def outbox(self, after: int, limit: int) -> list[tuple[int, str]]:
        """The numbered messages that follow `after`, oldest first, as JSON."""
