"""What a portfolio is given on each bar, and what it makes of it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

from remem.contracts.executor import Action
from remem.contracts.feed import Instrument, Quote
from remem.portfolio.gate import Aim, Signal
from remem.portfolio.risk import Check
from remem.portfolio.state import Execution, Order

CLOSED_WITHOUT_A_BAR = ("delisted", "redenominated", "closed")
"""The reasons for which a position is closed at its last price."""


class Priced(Protocol):
    """What a portfolio reads of a bar. A published `Bar` is one, and so is a `Prices`."""

    @property
    def symbol(self) -> str: ...
    @property
    def open(self) -> float: ...
    @property
    def low(self) -> float: ...
    @property
    def close(self) -> float: ...
    @property
    def quote(self) -> Quote | None: ...


class Prices(NamedTuple):
    symbol: str
    open: float
    low: float
    close: float
    quote: Quote | None = None


class Listing(NamedTuple):
    """What can be traded at one time, and by which rules."""

    instruments: Mapping[str, Instrument]
    symbols: frozenset[str]
    """Those to trade. A position in another is sold."""
    delisted: frozenset[str] = frozenset()
    """Those whose bars have ended. A position in one is closed at its last price."""

    @property
    def share(self) -> float:
        """Each symbol's equal part of equity."""
        return 1 / max(len(self.symbols), 1)


@dataclass(slots=True)
class TradeDecision:
    """The decision on one symbol. Exposures are fractions of the symbol's share of equity."""

    symbol: str
    time: int
    price: float
    exposure: float
    target: float
    reason: str = "in_band"
    band: float = 0.0
    signal: Signal | None = None
    aim: Aim | None = None
    order: Order | None = None
    checks: Sequence[Check] = ()
    override: str | None = None
    """The reason for a sale that outranks the strategy and the band, even if it could not be ordered."""
    planned: float = 0.0
    """The change of exposure that was worth trading."""
    ordered: float = 0.0
    """The change that the order makes, once cash, caps and lots have had their say."""

    @property
    def action(self) -> Action:
        return self.order.side if self.order else "HOLD"


@dataclass(slots=True)
class Step:
    """One portfolio's way through the bars that closed at `time`."""

    time: int
    bars: Sequence[Priced] = ()
    now: int | None = None
    """Market time, if that has moved on since."""
    late: bool = False
    decisions: list[TradeDecision] = field(default_factory=list)
    """One for each bar, after one for each position that was closed at its last price."""
    executions: list[Execution] = field(default_factory=list)
    expired: list[Order] = field(default_factory=list)
    cancelled: list[Order] = field(default_factory=list)
