"""What a portfolio is given on each bar, and what it makes of it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from remem.contracts.executor import Action, RoundTrip, Side
from remem.contracts.feed import Bar, Instrument, Quote
from remem.portfolio.risk import Check
from remem.portfolio.state import Execution, Holding, Order, Transfer

SAME_WEIGHT = 1e-9
"""Fractions of equity that differ by less are the same."""
CLOSED_WITHOUT_A_BAR = ("delisted", "redenominated", "closed")
"""The reasons for which a position is closed at its last price."""


@dataclass(slots=True)
class Prices:
    """The part of a bar that a portfolio reads. Backtests make these, as they are cheaper than a `Bar`."""

    symbol: str
    open: float
    high: float
    low: float
    close: float
    quote: Quote | None = None


Priced = Bar | Prices


class Listing(NamedTuple):
    """What can be traded at one time, and by which rules."""

    instruments: Mapping[str, Instrument]
    symbols: frozenset[str]
    """Those to trade. A position in another is sold."""
    delisted: frozenset[str] = frozenset()
    """Those whose bars have ended. A position in one is closed at its last price."""


def is_opening(weight: float, target: float) -> bool:
    """Whether the way from one weight to the other starts a position or adds to one."""
    return target * weight < 0 or abs(target) > abs(weight)


@dataclass(slots=True)
class TradeDecision:
    """The decision on one symbol. `weight`, `target` and `ordered` are fractions of equity."""

    symbol: str
    time: int
    price: float
    weight: float
    target: float
    """What the limits left of the strategy's answer."""
    reason: str
    answer: float | None = None
    """The weight that the strategy asked for. None if only a limit or a command is behind this."""
    order: Order | None = None
    checks: tuple[Check, ...] = ()
    override: str | None = None
    """The reason for an exit that outranks the strategy, even if it could not be ordered."""
    ordered: float = 0.0
    """The change that the order makes, once cash and lots have had their say."""
    trigger: float = 0.0
    """The price of the stop or take-profit that made it."""

    @property
    def is_cut(self) -> bool:
        """Whether a cap left less than the strategy asked for."""
        return self.answer is not None and abs(self.target) < abs(self.answer) - SAME_WEIGHT

    @property
    def side(self) -> Side:
        """Of the trade that leads to its target."""
        return "BUY" if self.target > self.weight else "SELL"

    @property
    def flips(self) -> bool:
        return self.target * self.weight < 0

    @property
    def opens(self) -> bool:
        return is_opening(self.weight, self.target)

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
    weights: dict[str, float] = field(default_factory=dict)
    """`PortfolioState.weights` once the bars are settled, which is what the strategy is asked about."""
    decisions: list[TradeDecision] = field(default_factory=list)
    """One for each trade that was ordered or refused. A symbol that is simply held has none."""
    executions: list[Execution] = field(default_factory=list)
    transfers: list[Transfer] = field(default_factory=list)
    expired: list[Order] = field(default_factory=list)
    cancelled: list[Order] = field(default_factory=list)
    round_trips: list[RoundTrip] = field(default_factory=list)
    """Those that its fills ended."""

    def cancel(self, holding: Holding) -> None:
        """Withdraw the holding's order, if it has one."""
        if holding.order:
            self.cancelled.append(holding.order)
            holding.order = None
