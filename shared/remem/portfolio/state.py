"""What one portfolio owns and owes: everything that must survive a restart."""

import copy
import math
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Annotated, Literal, NamedTuple, Self

from pydantic import Field

from remem.contracts.answers import Overruled, PostedAnswer
from remem.contracts.executor import FillEffect, PaymentKind, PricedBy, RoundTrip, Side
from remem.money import ZERO
from remem.portfolio.lots import SMALLEST
from remem.portfolio.round_trips import Trip
from remem.portfolio.targets import Allocation, Target


@dataclass(slots=True)
class Order:
    symbol: str
    side: Side
    quantity: Decimal
    reserved: Decimal
    """The cash or the margin held back for what it opens."""
    decided_at: int
    answer: float | None = None
    """The weight that the strategy asked for. None if only a limit or a command calls for it."""
    enough: Decimal = ZERO
    """A smaller fill leaves that answer unfilled."""
    limit: float = 0.0
    """With one, it rests until a bar trades through that price. Without, it is a market order."""
    crosses: bool = False
    """Its limit was beyond the price when it was placed, so it pays the spread and slippage of a taker."""
    reason: str = "strategy"
    """What a round trip that it ends gives as its exit reason."""

    @property
    def opens(self) -> bool:
        return bool(self.reserved)

    @property
    def is_forced(self) -> bool:
        """Whether a risk limit or a command placed it, rather than the strategy."""
        return self.reason not in ("strategy", "limit")

    @property
    def coins(self) -> Decimal:
        return self.quantity if self.side == "BUY" else -self.quantity


class Exits(NamedTuple):
    """The strategy's own orders to close a whole position, as `Target` describes them. 0 is none."""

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
    kind: Literal["deposit", "trade", "fee", PaymentKind]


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
    units_after: float

    @property
    def entries(self) -> tuple[Entry, ...]:
        coins = self.quantity if self.side == "BUY" else -self.quantity
        trade = Entry(self.base, coins, "trade"), Entry(self.quote, -coins * self.price, "trade")
        return *trade, Entry(self.fee_asset, -self.fee, "fee")

    @property
    def effect(self) -> FillEffect:
        after = self.units_after if self.side == "BUY" else -self.units_after
        if after <= 0:
            return "reduce" if after else "close"
        traded = abs(float(self.changes[0]))
        return "open" if after == traded else "add" if after > traded else "flip"

    @property
    def changes(self) -> tuple[Decimal, Decimal]:
        """What it did to the balances of the coin and of cash."""
        coins = self.quantity if self.side == "BUY" else -self.quantity
        cash = -coins * self.price
        return (coins, cash - self.fee) if self.fee_asset == self.quote else (coins - self.fee, cash)


@dataclass(slots=True)
class Transfer:
    """Cash that came or went without a fill. `remem.contracts.executor.Payment` describes the fields."""

    kind: PaymentKind
    time: int
    amount: Decimal
    symbol: str = ""
    quantity: Decimal = ZERO
    mark: Decimal = ZERO
    rate: Decimal = ZERO
    is_after_its_trip: bool = False
    """The settlement became known only after the position that owed it was closed."""


@dataclass(slots=True)
class Holding:
    quantity: Decimal = ZERO
    """Negative for a short."""
    basis: Decimal = ZERO
    """What the quantity cost, fees included. For a short, the negative of what it brought in."""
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
    next_exits: Exits = NO_EXITS
    """Those of the position on the other side, while a flip is still to be made."""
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
    reduce_after: int = 0
    open_after: int = 0
    exit_due: str = ""
    """The kind of stop that was reached, or "manual_exit", while some of the position is yet to be closed."""
    flatten: bool = False
    """The user has flattened the portfolio, and this is not closed yet."""
    paused: bool = False
    logged: tuple[str, float] | None = None
    """The reason and target of the last decision that was stored."""
    unfunded: tuple[tuple[int, Decimal], ...] = ()
    """After each time, the quantity that owes funding. Every settlement up to the first has been paid."""

    @property
    def value(self) -> float:
        return self.units * self.price

    @property
    def is_dust(self) -> bool:
        """Whether too little is held to sell, nothing included."""
        return self.price < self.dust_below

    @property
    def seen_until(self) -> int:
        """The close of its last bar."""
        return max(self.decided_at, self.filled_until)

    @property
    def sign(self) -> int:
        """1 for a long and -1 for a short. While there is neither, that of the one on order."""
        if self.units or not (self.order and self.order.opens):
            return -1 if self.units < 0 else 1
        return 1 if self.order.side == "BUY" else -1

    @property
    def closing_side(self) -> Side:
        return "SELL" if self.sign > 0 else "BUY"

    def is_against(self, weight: float) -> bool:
        """Whether that weight is on the other side of its position, or of the one on order."""
        return bool(self.units or self.order) and weight * self.sign < 0

    def exits_for(self, weight: float) -> Exits:
        return self.next_exits if self.is_against(weight) else self.exits

    def move(self, coins: Decimal, cash: Decimal) -> Decimal:
        """Book a fill that changes the balances by these amounts. Returns the profit that it realises."""
        held, after, realised = self.quantity, self.quantity + coins, ZERO
        reduces = held * coins < ZERO
        if not reduces:
            self.basis -= cash
        elif held * after >= ZERO:
            released = (self.basis * coins / held).quantize(SMALLEST)
            realised, self.basis = cash + released, self.basis + released
        else:
            for_the_new = (cash * after / coins).quantize(SMALLEST)
            realised, self.basis = cash - for_the_new - self.basis, -for_the_new
        self.quantity, self.units = after, float(after)
        if not reduces or held * after <= ZERO:
            self.average_cost = float(self.basis / after) if after else 0.0
        return realised

    def want(self, weight: float | None) -> None:
        if weight != self.wanted:
            self.wanted, self.wanted_side = weight, None

    def note_exit(self) -> None:
        """The symbol stays closed until the strategy next answers."""
        self.want(None)
        self.exited, self.limit, self.deferred = True, 0.0, None
        self.exits = self.next_exits = NO_EXITS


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
    """On margin it holds what shorts brought in, and is negative where longs have borrowed."""
    holdings: dict[str, Holding] = field(default_factory=dict)
    is_margin: bool = False
    fees: Decimal = ZERO
    funding: Decimal = ZERO
    """Paid, less received."""
    costs: Decimal = ZERO
    """Fees, spread, slippage and funding together."""
    fills: int = 0
    liquidations: int = 0
    has_shorted: bool = False

    time: int = 0
    equity: float = 0.0
    invested: float = 0.0
    """The value of the longs, less that of the shorts."""
    gross: float = 0.0
    """Both added."""
    record_equity: float = 0.0
    max_drawdown: float = 0.0
    exposure_sum: float = 0.0
    gross_sum: float = 0.0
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
    def opened(cls, currency: str, cash: Decimal, *, is_margin: bool = False) -> "PortfolioState":
        state = cls(currency, cash, cash, is_margin=is_margin)
        state.equity = state.record_equity = state.peak_equity = float(cash)
        return state

    def trial_copy(self) -> Self:
        """Bars can be settled on it, and leave this one as it is."""
        trial = copy.copy(self)
        trial.holdings = {symbol: copy.copy(holding) for symbol, holding in self.holdings.items()}
        for holding in trial.holdings.values():
            holding.trip = copy.copy(holding.trip)
        return trial

    def weights(self) -> dict[str, float]:
        """Fractions of equity by symbol. A remainder too small to sell counts as nothing."""
        equity = self.equity or math.inf
        return {
            symbol: 0.0 if each.price < each.dust_below else each.units * each.price / equity
            for symbol, each in self.holdings.items()
        }

    def weight_of(self, value: float) -> float:
        return value / self.equity if self.equity else 0.0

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
    def slippage(self) -> Decimal:
        return self.costs - self.fees - self.funding

    @property
    def is_short(self) -> bool:
        return any(each.units < 0 for each in self.holdings.values())

    @property
    def is_wiped_out(self) -> bool:
        """Only a margin account can lose everything."""
        return self.equity <= 0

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
        """Those that reduce come first, so that they can fund those that open."""
        orders = [holding.order for holding in self.holdings.values() if holding.order]
        if len(orders) > 1:
            orders.sort(key=lambda order: (order.opens, order.symbol))
        return orders

    def mark(self, time: int) -> None:
        """Value the holdings at their last closes."""
        invested = 0.0
        for holding in self.holdings.values():
            invested += holding.units * holding.price
        self.invested, self.equity = invested, float(self.cash) + invested
        self.gross = sum(abs(each.value) for each in self.holdings.values()) if self.is_margin else invested
        if time > self.time:
            self.time = time

    def update_standing(self, is_new_bar: bool) -> None:
        """The running figures of a live portfolio. A backtest works its own out afterwards."""
        self.record_equity = max(self.record_equity, self.equity)
        self.max_drawdown = max(self.max_drawdown, 1 - self.equity / self.record_equity)
        if is_new_bar:
            self.started_at = self.started_at or self.time
            self.steps += 1
            self.exposure_sum += self.weight_of(self.invested)
            self.gross_sum += self.weight_of(self.gross)
        if self.halted_at == self.time:
            self.exposure_at_halt = self.exposure_sum / max(self.steps, 1)
