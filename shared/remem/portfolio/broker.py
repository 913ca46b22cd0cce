"""The paper broker: sizes orders by the exchange's rules, and fills them with their costs."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from decimal import ROUND_CEILING, ROUND_FLOOR, Decimal
from functools import lru_cache

from remem.contracts.executor import PricedBy, Side
from remem.contracts.feed import Instrument, Quote
from remem.money import ZERO, to_decimal
from remem.portfolio.lots import SMALLEST, Amount, Lots
from remem.portfolio.state import Execution, Holding, Order, PortfolioState
from remem.settings.trading import BrokerSettings

BPS = Decimal(10_000)


class UnbalancedBooks(RuntimeError):
    """A broken invariant, never an expected failure."""


def one_way_cost_bps(settings: BrokerSettings, tick: Amount | float, price: Amount) -> Amount:
    """A fill's expected cost. The whole spread counts, as fills round to a tick."""
    return settings.fee_and_slippage_bps + float(settings.spread_ticks) * tick / price * 10_000


@lru_cache(maxsize=2**16)  # a price is read several times for one order, and by each configuration of a sweep
def _slipped(
    price: float, side: Side, tick: Decimal, slippage: Decimal, half_spread: Decimal
) -> tuple[Decimal, Decimal]:
    """What an order gets at a bar's price, and that price exactly."""
    reference = to_decimal(price)
    if tick * 100 > reference and reference % tick:  # the price has fallen far since the tick was set
        tick = Decimal(10) ** int(reference.normalize().as_tuple().exponent)
    if not (offset := reference * slippage + half_spread * tick):
        return reference, reference
    tick = tick or SMALLEST
    if side == "BUY":
        return ((reference + offset) / tick).to_integral_value(ROUND_CEILING) * tick, reference
    return max(((reference - offset) / tick).to_integral_value(ROUND_FLOOR) * tick, ZERO), reference


class Broker(ABC):
    """What a spot account and a margin account share. A short is a negative quantity.

    An order *opens* if it starts a position or adds to one, and otherwise *reduces*. A flip opens.
    """

    def __init__(self, state: PortfolioState, settings: BrokerSettings) -> None:
        self._state, self._holdings = state, state.holdings
        self.lots: dict[str, Lots] = {}
        self._fee_rate = settings.fee_bps / BPS
        self._slippage, self._half_spread = settings.slippage_bps / BPS, settings.spread_ticks / 2

    @abstractmethod
    def dust_below(self, symbol: str, units: float) -> float:
        """Under this price so many units cannot be closed."""

    @abstractmethod
    def spare(self) -> Decimal:
        """What orders can draw on now: cash, or free margin."""

    @abstractmethod
    def funds(self) -> Decimal:
        """What is left for new orders, once all have filled but the limit orders that would free some."""

    @abstractmethod
    def exposure_added(self, order: Order) -> float:
        """The same order's change to the value of all positions, long and short together."""

    @abstractmethod
    def open(
        self, symbol: str, side: Side, quantity: Decimal, time: int, funds: Decimal, limit: float = 0.0
    ) -> Order | None:
        """Order as much as `funds` allow. None if that is below the minimum. A `limit` of 0 is none."""

    @abstractmethod
    def _closable(self, symbol: str, quantity: Decimal, price: Decimal) -> Decimal:
        """What one order may take off the position, where that much is asked for."""

    @abstractmethod
    def _fill(
        self, order: Order, price: Decimal, reference: Decimal, time: int, priced_by: PricedBy
    ) -> Execution | None:
        """None if the price has moved so far that no lawful order is left."""

    def follow(self, instruments: Mapping[str, Instrument]) -> None:
        """Trade by these rules from now on. Each symbol gets a holding."""
        for symbol, rules in instruments.items():
            if symbol not in self.lots or self.lots[symbol].instrument is not rules:
                self.lots[symbol] = Lots(rules)
                holding = self._holdings.setdefault(symbol, Holding())
                holding.dust_below = self.dust_below(symbol, holding.units)

    def queue_tick(self, symbol: str) -> float:
        """The step of the prices at which orders rest. 0 if the user assumes that there is no spread."""
        return float(self.lots[symbol].tick) if self._half_spread else 0.0

    def reduce(self, symbol: str, quantity: Decimal, time: int, limit: float = 0.0) -> Order | None:
        """Order that much off the position, or all of it if the rest could never be closed."""
        holding = self._holdings[symbol]
        side = holding.closing_side
        price = to_decimal(best_price(side, holding.price, limit))
        if quantity := self._closable(symbol, quantity, price):
            holding.order = self._order(symbol, side, quantity, ZERO, time, limit)
        return holding.order

    def exit_order(self, symbol: str, price: float, time: int, reason: str) -> Order | None:
        """For as much of the position as one order may close at that price."""
        holding = self._holdings[symbol]
        quantity = self._closable(symbol, abs(holding.quantity), to_decimal(price))
        return Order(symbol, holding.closing_side, quantity, ZERO, time, reason=reason) if quantity else None

    def fill_at_market(self, order: Order, price: float, time: int, priced_by: PricedBy) -> Execution | None:
        """Less the spread and slippage."""
        return self._fill(order, *self._priced(order.symbol, order.side, price), time, priced_by)

    def fill_at_limit(self, order: Order, price: float, time: int, priced_by: PricedBy) -> Execution | None:
        """At that very price, unless the order crossed the spread. Even then it gets its limit or better."""
        slipped, reference = self._priced(order.symbol, order.side, price)
        better = min if order.side == "BUY" else max
        paid = better(slipped, to_decimal(order.limit)) if order.crosses else reference
        return self._fill(order, paid, reference, time, priced_by)

    def fill_at_quote(self, order: Order, quote: Quote, time: int) -> Execution | None:
        price = quote.ask if order.side == "BUY" else quote.bid
        return self._fill(order, price, (quote.bid + quote.ask) / 2, time, "quote")

    def _order(
        self, symbol: str, side: Side, quantity: Decimal, reserved: Decimal, time: int, limit: float
    ) -> Order:
        crosses = bool(limit) and best_price(side, self._holdings[symbol].price, limit) != limit
        return Order(symbol, side, quantity, reserved, time, limit=limit, crosses=crosses)

    def _priced(self, symbol: str, side: Side, price: float) -> tuple[Decimal, Decimal]:
        return _slipped(price, side, self.lots[symbol].tick, self._slippage, self._half_spread)

    def _book(
        self,
        order: Order,
        quantity: Decimal,
        price: Decimal,
        reference: Decimal,
        fee: Decimal,
        time: int,
        priced_by: PricedBy,
        *,
        fee_in_coins: bool = False,
    ) -> Execution:
        state, symbol = self._state, order.symbol
        holding, lots = self._holdings[symbol], self.lots[symbol]
        coins = quantity if order.side == "BUY" else -quantity
        if fee_in_coins:
            fee_asset, fee_value, coins, cash = lots.base, fee * price, coins - fee, -coins * price
        else:
            fee_asset, fee_value, cash = lots.quote, fee, -coins * price - fee
        if not state.is_margin and (state.cash + cash < ZERO or holding.quantity + coins < ZERO):
            raise UnbalancedBooks(f"{symbol}: a fill would leave a negative balance")
        realised, cost = holding.move(coins, cash), fee_value + quantity * abs(price - reference)
        holding.order, holding.dust_below = None, self.dust_below(symbol, holding.units)
        state.cash += cash
        state.fees += fee_value
        state.costs += cost
        state.fills += 1
        return Execution(
            symbol,
            order.side,
            time,
            order.decided_at,
            quantity,
            price,
            reference,
            fee,
            fee_asset,
            cost,
            realised,
            priced_by,
            lots.base,
            lots.quote,
            holding.units,
        )


def best_price(side: Side, price: float, limit: float) -> float:
    """The price that an order reckons with: the market's, or its limit if it waits for a better one."""
    return min(price, limit or price) if side == "BUY" else max(price, limit)


def fee_on(amount: Decimal, rate: Decimal) -> Decimal:
    return (amount * rate).quantize(SMALLEST, ROUND_CEILING)
