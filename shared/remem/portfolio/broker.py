"""The paper broker: sizes orders by the exchange's rules, and fills them with their costs."""

from collections.abc import Mapping
from decimal import ROUND_CEILING, ROUND_FLOOR, Decimal
from functools import lru_cache

from remem.contracts.executor import PricedBy, Side
from remem.contracts.feed import Instrument, Quote
from remem.money import ZERO, to_decimal
from remem.portfolio.lots import SMALLEST, Amount, Lots
from remem.portfolio.state import Execution, Holding, Order, PortfolioState
from remem.settings.trading import BrokerSettings

_BPS = Decimal(10_000)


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


class Broker:
    def __init__(self, state: PortfolioState, settings: BrokerSettings) -> None:
        self._state, self._holdings = state, state.holdings
        self.lots: dict[str, Lots] = {}
        self._fee_rate, self._fee_in_coins = settings.fee_bps / _BPS, settings.fee_asset == "received"
        self._paid_to_buy = Decimal(1) if self._fee_in_coins else 1 + self._fee_rate
        self._kept_of_a_sale = 1 - self._fee_rate
        self._slippage, self._half_spread = settings.slippage_bps / _BPS, settings.spread_ticks / 2

    def follow(self, instruments: Mapping[str, Instrument]) -> None:
        """Trade by these rules from now on. Each symbol gets a holding."""
        for symbol, rules in instruments.items():
            if symbol not in self.lots or self.lots[symbol].instrument is not rules:
                lots = self.lots[symbol] = Lots(rules)
                holding = self._holdings.setdefault(symbol, Holding())
                holding.dust_below = lots.least_price_to_sell(holding.units)

    def queue_tick(self, symbol: str) -> float:
        """The step of the prices at which orders rest. 0 if the user assumes that there is no spread."""
        return float(self.lots[symbol].tick) if self._half_spread else 0.0

    def proceeds(self, sale: Order) -> Decimal:
        """What a pending sale should bring in."""
        price, _ = self._priced(sale.symbol, "SELL", self._holdings[sale.symbol].price)
        return sale.quantity * price * self._kept_of_a_sale

    def buy(
        self, symbol: str, quantity: Decimal, time: int, funds: Decimal, limit: float = 0.0
    ) -> Order | None:
        """Order as much as `funds` pay for. None if that is below the minimum. A `limit` of 0 is none."""
        holding = self._holdings[symbol]
        price, _ = self._priced(symbol, "BUY", holding.price)
        if limit:
            price = min(price, to_decimal(limit))
        if quantity := self._affordable(symbol, quantity, price, funds):
            reserved, crosses = quantity * price * self._paid_to_buy, limit > holding.price
            holding.order = Order(symbol, "BUY", quantity, reserved, time, limit=limit, crosses=crosses)
        return holding.order

    def sell(self, symbol: str, quantity: Decimal, time: int, limit: float = 0.0) -> Order | None:
        """Order a sale of `quantity`, or of everything if the rest could never be sold."""
        holding, lots = self._holdings[symbol], self.lots[symbol]
        _, price = self._priced(symbol, "SELL", max(holding.price, limit))
        if quantity >= holding.quantity or not lots.allowed(holding.quantity - quantity, price):
            quantity = holding.quantity
        if quantity := lots.allowed(quantity, price):
            crosses = 0 < limit < holding.price
            holding.order = Order(symbol, "SELL", quantity, ZERO, time, limit=limit, crosses=crosses)
        return holding.order

    def exit_order(self, symbol: str, price: float, time: int, reason: str) -> Order | None:
        """For as much of the position as one order may sell at that price."""
        quantity = self.lots[symbol].allowed(self._holdings[symbol].quantity, to_decimal(price))
        return Order(symbol, "SELL", quantity, ZERO, time, reason=reason) if quantity else None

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

    def _priced(self, symbol: str, side: Side, price: float) -> tuple[Decimal, Decimal]:
        return _slipped(price, side, self.lots[symbol].tick, self._slippage, self._half_spread)

    def _affordable(self, symbol: str, quantity: Decimal, price: Decimal, cash: Decimal) -> Decimal:
        spendable = cash - SMALLEST  # the fee rounds up
        if quantity * (unit_cost := price * self._paid_to_buy) >= spendable:
            quantity = min(quantity, spendable / unit_cost)
        return self.lots[symbol].allowed(quantity, price)

    def _fill(
        self, order: Order, price: Decimal, reference: Decimal, time: int, priced_by: PricedBy
    ) -> Execution | None:
        """None if the price has moved so far that no lawful order is left."""
        state, symbol, quantity, buying = self._state, order.symbol, order.quantity, order.side == "BUY"
        holding, lots = self._holdings[symbol], self.lots[symbol]
        holding.order = None
        if buying:
            quantity = self._affordable(symbol, quantity, price, self._cash_for(order))
        if not quantity:
            return None

        notional = quantity * price
        if buying and self._fee_in_coins:
            fee = (quantity * self._fee_rate).quantize(SMALLEST, ROUND_CEILING)
            fee_asset, fee_value, coins, cash = lots.base, fee * price, quantity - fee, -notional
        else:
            fee = fee_value = (notional * self._fee_rate).quantize(SMALLEST, ROUND_CEILING)
            fee_asset = lots.quote
            coins, cash = (quantity, -notional - fee) if buying else (-quantity, notional - fee)
        realised = self._book(holding, coins, cash, lots)
        cost = fee_value + quantity * abs(price - reference)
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
            state.cash,
            holding.units,
        )

    def _cash_for(self, order: Order) -> Decimal:
        """What the other purchases leave. If sales brought in less than planned, all share the shortfall."""
        cash, others = self._state.cash, self._state.reserved
        if cash - others >= order.reserved or not others:
            return cash - others
        return cash * order.reserved / (order.reserved + others)

    def _book(self, holding: Holding, coins: Decimal, cash: Decimal, lots: Lots) -> Decimal:
        """Move the balances by these amounts. Returns the profit that this realises."""
        cash_after, quantity = self._state.cash + cash, holding.quantity + coins
        if cash_after < ZERO or quantity < ZERO:
            raise UnbalancedBooks(f"{lots.instrument.symbol}: a fill would leave a negative balance")
        basis_change = (
            (holding.basis * coins / holding.quantity).quantize(SMALLEST) if coins < ZERO else -cash
        )
        self._state.cash, holding.quantity, holding.units = cash_after, quantity, float(quantity)
        holding.basis += basis_change
        if coins > ZERO or not quantity:
            holding.average_cost = float(holding.basis / quantity) if quantity else 0.0
        holding.dust_below = lots.least_price_to_sell(holding.units)
        return cash + basis_change
