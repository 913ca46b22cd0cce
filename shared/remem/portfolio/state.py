"""What one portfolio owns and owes: everything that must survive a restart."""

import copy
import math
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Annotated, Literal, NamedTuple, Self

from pydantic import Field

from remem.contracts.answers import Overruled, PostedAnswer
from remem.contracts.executor import PricedBy, RoundTrip, Side
from remem.money import ZERO
from remem.portfolio.round_trips import Trip
from remem.portfolio.targets import Allocation, Target


@dataclass(slots=True)
class Order:
    symbol: str
    side: Side
    quantity: Decimal
    reserved: Decimal
    """Cash held back for a buy."""
    decided_at: int
    answer: float | None = None
    """The weight that the strategy asked for. None for a sale that only a limit or a command calls for."""
    enough: Decimal = ZERO
    """A smaller fill leaves that answer unfilled."""
    limit: float = 0.0
    """With one, it rests until a bar trades through that price. Without, it is a market order."""
    crosses: bool = False
    """Its limit was beyond the price when it was placed, so it pays the spread and slippage of a taker."""
    reason: str = "strategy"
    """What a round trip that it ends gives as its exit reason."""


class Exits(NamedTuple):
    """The strategy's own orders to sell a whole position, as `Target` describes them. 0 is none."""

    stop: float = 0.0
    take_profit: float = 0.0
    trail: float = 0.0


NO_EXITS = Exits()


class Kept(NamedTuple):
    """What a user's strategy has assigned to itself, as `remem.strategies.kept_state` writes it."""

    after: str = ""
    before: str = ""
    """Before its last answer. It is asked from this if a late bar of the same time comes."""
    forgotten: tuple[str, ...] = ()
    """The attributes that are no plain data, and so are not in it."""


NOTHING_KEPT = Kept()


class Entry(NamedTuple):
    """One movement in the ledger. An asset's balance is the sum of its entries."""

    asset: str
    amount: Decimal
    kind: Literal["deposit", "trade", "fee"]


@dataclass(slots=True)
class Execution:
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
    base: str
    quote: str
    cash_after: Decimal
    units_after: float

    @property
    def entries(self) -> tuple[Entry, ...]:
        coins = self.quantity if self.side == "BUY" else -self.quantity
        trade = Entry(self.base, coins, "trade"), Entry(self.quote, -coins * self.price, "trade")
        return *trade, Entry(self.fee_asset, -self.fee, "fee")

    @property
    def changes(self) -> tuple[Decimal, Decimal]:
        """What it did to the balances of the coin and of cash."""
        coins = self.quantity if self.side == "BUY" else -self.quantity
        cash = -coins * self.price
        return (coins, cash - self.fee) if self.fee_asset == self.quote else (coins - self.fee, cash)


@dataclass(slots=True)
class Holding:
    quantity: Decimal = ZERO
    basis: Decimal = ZERO
    """What the quantity cost, fees included."""
    units: float = 0.0
    """The quantity as a float, for the arithmetic of every bar."""
    average_cost: float = 0.0
    dust_below: Annotated[float, Field(exclude=True)] = math.inf
    """Under this price the quantity is too small to sell. The broker keeps it."""
    price: float = 0.0
    """The last close."""
    decided_at: int = 0
    filled_until: int = 0
    """The close of the last bar that has filled its orders ahead of being decided, or 0."""
    trip: Trip = field(default_factory=Trip)
    order: Order | None = None
    exits: Exits = NO_EXITS
    limit: float = 0.0
    """For the orders that trade to `wanted`."""
    deferred: Target | None = None
    """Orders that were answered while its bar was on the way. That bar must meet the earlier ones."""
    wanted: float | None = None
    """The weight that the strategy has asked for, until it is filled."""
    wanted_side: Side | None = None
    """Whether that took a purchase or a sale when it was first tried."""
    exited: bool = False
    """A limit or a command overruled the last answer. A built-in strategy clears this as it asks again."""
    sell_after: int = 0
    buy_after: int = 0
    exit_due: str = ""
    """The kind of stop that was reached, while some of the position is still to be sold."""
    flatten: bool = False
    """The user has asked for it to be sold, and it is not yet."""
    paused: bool = False
    logged: tuple[str, float] | None = None
    """The reason and target of the last decision that was stored."""

    @property
    def value(self) -> float:
        return self.units * self.price

    @property
    def is_dust(self) -> bool:
        """Whether too little is held to sell, nothing included."""
        return self.price < self.dust_below

    def want(self, weight: float | None) -> None:
        if weight != self.wanted:
            self.wanted, self.wanted_side = weight, None

    def note_exit(self) -> None:
        """The symbol stays closed until the strategy next answers."""
        self.want(None)
        self.exited, self.exits, self.limit, self.deferred = True, NO_EXITS, 0.0, None


@dataclass(frozen=True, slots=True)
class StandingStart:
    """Where the books stood when the standing began. All zero, unless it began without fresh cash."""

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
    targets: Allocation | None = None
    """The last answer of a user's strategy."""
    posted: list[PostedAnswer] = field(default_factory=list)
    """The answers that wait for their bars, oldest first."""
    overruled: dict[str, Overruled] = field(default_factory=dict)
    """By symbol, since the last of those was taken."""
    asked_at: int = 0
    forecast_at: int = 0
    """When the last round began that it has forecast."""
    kept: Kept = NOTHING_KEPT
    strategy_state: dict[str, dict[str, float]] = field(default_factory=dict)
    """What a built-in strategy keeps from bar to bar, by name and then by symbol. Nothing here reads it."""

    @classmethod
    def opened(cls, currency: str, cash: Decimal) -> "PortfolioState":
        equity = float(cash)
        return cls(currency, cash, cash, equity=equity, record_equity=equity, peak_equity=equity)

    def trial_copy(self) -> Self:
        """Bars can be settled on it, and leave this one as it is."""
        trial = copy.copy(self)
        trial.holdings = {symbol: copy.copy(holding) for symbol, holding in self.holdings.items()}
        for holding in trial.holdings.values():
            holding.trip = copy.copy(holding.trip)
        return trial

    def weights(self) -> dict[str, float]:
        """Fractions of equity by symbol. A remainder too small to sell counts as nothing."""
        equity = self.equity
        return {
            symbol: 0.0 if each.price < each.dust_below else each.units * each.price / equity
            for symbol, each in self.holdings.items()
        }

    def open_trips(self) -> list[RoundTrip]:
        """As if each ended at its last close, without costs."""
        return [
            each.trip.ended(symbol, each.decided_at, each.price, "open")
            for symbol, each in self.holdings.items()
            if each.trip.fills
        ]

    def unfilled(self) -> dict[str, float]:
        """The weights that the strategy has asked for and does not have yet."""
        return {symbol: each.wanted for symbol, each in self.holdings.items() if each.wanted is not None}

    @property
    def reserved(self) -> Decimal:
        reserved = ZERO
        for holding in self.holdings.values():
            if holding.order:
                reserved += holding.order.reserved
        return reserved

    @property
    def is_stopped(self) -> bool:
        return self.paused or bool(self.halted)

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

    def mark(self, time: int) -> None:
        """Value the holdings at their last closes."""
        invested = 0.0
        for holding in self.holdings.values():
            invested += holding.units * holding.price
        self.invested, self.equity = invested, float(self.cash) + invested
        if time > self.time:
            self.time = time

    def update_standing(self, is_new_bar: bool) -> None:
        """The running figures of a live portfolio. A backtest works its own out afterwards."""
        self.record_equity = max(self.record_equity, self.equity)
        self.max_drawdown = max(self.max_drawdown, 1 - self.equity / self.record_equity)
        if is_new_bar:
            self.started_at = self.started_at or self.time
            self.steps += 1
            self.exposure_sum += self.invested / self.equity
        if self.halted_at == self.time:
            self.exposure_at_halt = self.exposure_sum / max(self.steps, 1)
