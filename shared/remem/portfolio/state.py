"""What one portfolio owns and owes: everything that must survive a restart."""

from dataclasses import dataclass, field
from decimal import Decimal
from typing import Literal, NamedTuple

from remem.contracts.executor import PricedBy, Side
from remem.money import ZERO
from remem.portfolio.gate import Signal


@dataclass(frozen=True, slots=True)
class Targets:
    """Fractions of equity by symbol, with what the decision page should say of them."""

    weights: dict[str, float]
    reason: str = ""
    numbers: dict[str, float] = field(default_factory=dict)


@dataclass(slots=True)
class Order:
    symbol: str
    side: Side
    quantity: Decimal
    reserved: Decimal
    """Cash held back for a buy."""
    decided_at: int
    in_full: bool = False
    """It trades a changed target, so it is tried again if it does not fill."""


class Entry(NamedTuple):
    """One movement in the ledger. An asset's balance is the sum of its entries."""

    asset: str
    amount: Decimal
    kind: Literal["deposit", "trade", "fee"]


class Execution(NamedTuple):
    """A filled order. `remem.contracts.executor.Fill` describes the fields."""

    symbol: str
    side: Side
    time: int
    decided_at: int
    quantity: Decimal
    price: Decimal
    reference_price: Decimal
    fee: Decimal
    fee_asset: str
    cost: Decimal
    realised: Decimal
    priced_by: PricedBy
    entries: tuple[Entry, ...]
    cash_after: Decimal
    quantity_after: Decimal


@dataclass(slots=True)
class Holding:
    quantity: Decimal = ZERO
    basis: Decimal = ZERO
    """What the quantity cost, fees included."""
    units: float = 0.0
    """The quantity as a float, for the arithmetic of every bar."""
    average_cost: float = 0.0
    price: float = 0.0
    """The last close."""
    decided_at: int = 0
    order: Order | None = None
    level: float | None = None
    """The actor's level that last passed the cost gate."""
    sell_after: int = 0
    buy_after: int = 0
    stop_hit: bool = False
    flatten: bool = False
    """The user has asked for it to be sold, and it is not yet."""
    paused: bool = False
    target_weight: float | None = None
    """What the strategy last wanted, where a change of mind is traded in full."""
    retarget: bool = False
    """That target has changed, and is not yet ordered."""
    signal: Signal | None = None
    """What a built-in strategy said when it was last asked, where that is not on every bar."""
    logged: tuple[str, float] | None = None
    """The reason and target of the last decision that was stored."""

    @property
    def value(self) -> float:
        return self.units * self.price


@dataclass(frozen=True, slots=True)
class StandingStart:
    """Where the books stood when the standing began. All zero: when they were opened."""

    equity: Decimal = ZERO
    costs: Decimal = ZERO
    fills: int = 0


@dataclass(slots=True)
class PortfolioState:
    currency: str
    starting_cash: Decimal
    cash: Decimal
    holdings: dict[str, Holding] = field(default_factory=dict)
    fees: Decimal = ZERO
    costs: Decimal = ZERO
    fills: int = 0

    time: int = 0
    equity: float = 0.0
    invested: float = 0.0
    record_equity: float = 0.0
    max_drawdown: float = 0.0
    exposure_sum: float = 0.0
    steps: int = 0

    peak_equity: float = 0.0
    """What the drawdown halt measures from. Unlike the record, clearing a halt resets it."""
    day: int = 0
    day_start_equity: float = 0.0
    reducing: str = ""
    halted: str = ""
    """Each holds its reason while in force."""
    halted_at: int = 0
    """The close of the bar on which the halt in force began."""
    exposure_at_halt: float | None = None
    """The standing's mean exposure up to then, which the idle bars after it must not thin."""
    paused: bool = False

    strategy: str = ""
    strategy_version: str = ""
    speaker: str = ""
    standing_start: StandingStart = StandingStart()
    started_at: int = 0
    decisions: int = 0
    """How many were stored, compacted ones included."""
    targets: Targets | None = None
    """A strategy's last answer, which stands until its next."""
    asked_at: int = 0

    @classmethod
    def opened(cls, currency: str, cash: Decimal) -> "PortfolioState":
        equity = float(cash)
        return cls(currency, cash, cash, equity=equity, record_equity=equity, peak_equity=equity)

    @property
    def reserved(self) -> Decimal:
        return sum([each.order.reserved for each in self.holdings.values() if each.order], ZERO)

    @property
    def drawdown(self) -> float:
        return max(0.0, 1 - self.equity / self.peak_equity)

    @property
    def mean_exposure(self) -> float:
        """Of the standing, up to the halt if one is in force."""
        if self.halted and self.exposure_at_halt is not None:
            return self.exposure_at_halt
        return self.exposure_sum / max(self.steps, 1)

    @property
    def pending_orders(self) -> list[Order]:
        """Sales first, so that they can fund the purchases."""
        orders = [holding.order for holding in self.holdings.values() if holding.order]
        if len(orders) > 1:
            orders.sort(key=lambda order: (order.side != "SELL", order.symbol))
        return orders

    def restart_standing(self, equity: Decimal) -> None:
        """The books and the limits go on as they were."""
        self.standing_start, self.started_at = StandingStart(equity, self.costs, self.fills), self.time
        self.record_equity, self.max_drawdown, self.exposure_sum, self.steps = self.equity, 0.0, 0.0, 0
        self.exposure_at_halt = None

    def mark(self, time: int) -> None:
        """Value the holdings at their last closes."""
        invested = 0.0
        for holding in self.holdings.values():
            invested += holding.units * holding.price
        self.invested = invested
        self.equity = equity = float(self.cash) + invested
        if equity > self.record_equity:
            self.record_equity = equity
        elif 1 - equity / self.record_equity > self.max_drawdown:
            self.max_drawdown = 1 - equity / self.record_equity
        if time > self.time:
            self.time, self.started_at = time, self.started_at or time
            self.steps += 1
            self.exposure_sum += invested / equity
