"""The paper broker: sizes orders by the exchange's rules, and fills them with their costs."""

from collections.abc import Mapping
from decimal import ROUND_CEILING, ROUND_FLOOR, Decimal
from functools import lru_cache
from typing import TypeVar

from remem.contracts.executor import PricedBy, Side
from remem.contracts.feed import Instrument, Quote
from remem.market.candles import Floats
from remem.money import ZERO, to_decimal
from remem.portfolio.state import Entry, Execution, Holding, Order, PortfolioState
from remem.settings.trading import BrokerSettings

Amount = TypeVar("Amount", float, Floats)

_HUNDRED, _BPS = Decimal(100), Decimal(10_000)
_FEE_PLACES = Decimal("1e-8")
_exact_price = lru_cache(maxsize=2**15)(to_decimal)
"""A close is read several times for one order, and again by each configuration of a sweep."""


class UnbalancedBooks(RuntimeError):
    """A broken invariant, never an expected failure."""


def one_way_cost_bps(settings: BrokerSettings, tick: Amount | float, price: Amount) -> Amount:
    """A fill's expected cost. The whole spread counts, as fills round to a tick."""
    return (
        float(settings.fee_bps + settings.slippage_bps) + float(settings.spread_ticks) * tick / price * 10_000
    )


def _to_multiple(amount: Decimal, unit: Decimal, rounding: str = ROUND_FLOOR) -> Decimal:
    if not unit:
        return amount.quantize(_FEE_PLACES, rounding)
    return (amount / unit).to_integral_value(rounding) * unit


class Broker:
    def __init__(
        self, state: PortfolioState, instruments: Mapping[str, Instrument], settings: BrokerSettings
    ) -> None:
        self._state, self._instruments, self._settings = state, instruments, settings
        self._fee_rate = settings.fee_bps / _BPS
        self._cash_per_notional = 1 + self._fee_rate if settings.fee_asset == "quote" else Decimal(1)
        self._slippage, self._half_spread = settings.slippage_bps / _BPS, settings.spread_ticks / 2
        self._flat_cost_bps = float(settings.fee_bps + settings.slippage_bps)
        self._spreads: dict[str, float] = {}

    def cost_bps(self, symbol: str, price: Amount) -> Amount:
        """As `one_way_cost_bps`."""
        if symbol not in self._spreads:
            self._spreads[symbol] = float(self._settings.spread_ticks) * float(self._instruments[symbol].tick)
        return self._flat_cost_bps + self._spreads[symbol] / price * 10_000

    def is_dust(self, symbol: str) -> bool:
        """Whether too little is held to sell, nothing included."""
        holding = self._state.holdings[symbol]
        if not holding.units or holding.quantity < self._instruments[symbol].step:  # as a fee in coins leaves
            return True
        return not self._allowed(symbol, holding.quantity, _exact_price(holding.price))

    def proceeds(self, sale: Order) -> Decimal:
        """What a pending sale should bring in."""
        price = self._slipped(sale.symbol, "SELL", _exact_price(self._state.holdings[sale.symbol].price))
        return sale.quantity * price * (1 - self._fee_rate)

    def buy(self, symbol: str, quantity: Decimal, time: int, funds: Decimal | None = None) -> Order | None:
        """Order as much as `funds`, or else the free cash, pay for. None if that is below the minimum."""
        holding = self._state.holdings[symbol]
        price = self._slipped(symbol, "BUY", _exact_price(holding.price))
        funds = self._state.cash - self._state.reserved if funds is None else funds
        quantity = self._affordable(symbol, quantity, price, funds)
        if quantity:
            holding.order = Order(symbol, "BUY", quantity, quantity * price * self._cash_per_notional, time)
        return holding.order

    def sell(self, symbol: str, quantity: Decimal, time: int) -> Order | None:
        """Order a sale of `quantity`, or of everything if the rest could never be sold."""
        holding = self._state.holdings[symbol]
        price = _exact_price(holding.price)
        if quantity >= holding.quantity or not self._allowed(symbol, holding.quantity - quantity, price):
            quantity = holding.quantity
        if quantity := self._allowed(symbol, quantity, price):
            holding.order = Order(symbol, "SELL", quantity, ZERO, time)
        return holding.order

    def fill_at_open(self, order: Order, open_price: float, time: int) -> Execution | None:
        reference = _exact_price(open_price)
        return self._fill(order, self._slipped(order.symbol, order.side, reference), reference, time, "open")

    def fill_at_quote(self, order: Order, quote: Quote, time: int) -> Execution | None:
        price = quote.ask if order.side == "BUY" else quote.bid
        return self._fill(order, price, (quote.bid + quote.ask) / 2, time, "quote")

    def close_at_last_price(self, symbol: str, time: int) -> Execution | None:
        """Sell all that is held, whatever the lot rules, where no market is left to sell it in."""
        holding = self._state.holdings[symbol]
        last = _exact_price(holding.price)
        order = Order(symbol, "SELL", holding.quantity, ZERO, time)
        return self._fill(order, self._slipped(symbol, "SELL", last), last, time, "last")

    def _slipped(self, symbol: str, side: Side, reference: Decimal) -> Decimal:
        tick = self._instruments[symbol].tick
        if (
            tick * _HUNDRED > reference and reference % tick
        ):  # the price has fallen far since the tick was set
            tick = Decimal(10) ** int(reference.normalize().as_tuple().exponent)
        offset = reference * self._slippage + self._half_spread * tick
        if not offset:
            return reference
        if side == "BUY":
            return _to_multiple(reference + offset, tick, ROUND_CEILING)
        return max(_to_multiple(reference - offset, tick), ZERO)

    def _allowed(self, symbol: str, quantity: Decimal, price: Decimal) -> Decimal:
        """The largest quantity up to this one that passes the lot and notional rules, or zero."""
        rules = self._instruments[symbol]
        if rules.max_quantity:
            quantity = min(quantity, rules.max_quantity)
        if rules.max_notional and quantity * price > rules.max_notional:
            quantity = rules.max_notional / price
        quantity = _to_multiple(quantity, rules.step)
        passes = quantity > ZERO and quantity >= rules.min_quantity and quantity * price >= rules.min_notional
        return quantity if passes else ZERO

    def _affordable(self, symbol: str, quantity: Decimal, price: Decimal, cash: Decimal) -> Decimal:
        spendable = cash - _FEE_PLACES  # the fee rounds up
        if quantity * (unit_cost := price * self._cash_per_notional) >= spendable:
            quantity = min(quantity, spendable / unit_cost)
        return self._allowed(symbol, quantity, price)

    def _fill(
        self, order: Order, price: Decimal, reference: Decimal, time: int, priced_by: PricedBy
    ) -> Execution | None:
        """None if the price has moved so far that no lawful order is left."""
        state, rules = self._state, self._instruments[order.symbol]
        holding = state.holdings[order.symbol]
        holding.order = None
        buying = order.side == "BUY"
        quantity = order.quantity
        if buying:
            quantity = self._affordable(order.symbol, quantity, price, self._cash_for(order))
        if not quantity:
            return None

        notional = quantity * price
        fee_in_base = buying and self._settings.fee_asset == "received"
        fee = ((quantity if fee_in_base else notional) * self._fee_rate).quantize(_FEE_PLACES, ROUND_CEILING)
        fee_asset, fee_value = (rules.base, fee * price) if fee_in_base else (rules.quote, fee)
        coins, cash = (quantity, -notional) if buying else (-quantity, notional)
        entries = (
            Entry(rules.base, coins, "trade"),
            Entry(rules.quote, cash, "trade"),
            Entry(fee_asset, -fee, "fee"),
        )
        realised = self._post(holding, entries, rules)
        cost = fee_value + quantity * abs(price - reference)
        state.fees += fee_value
        state.costs += cost
        state.fills += 1
        amounts = quantity, price, reference, fee, fee_asset, cost, realised
        after = entries, state.cash, holding.quantity
        return Execution(order.symbol, order.side, time, order.decided_at, *amounts, priced_by, *after)

    def _cash_for(self, order: Order) -> Decimal:
        """What the other purchases leave. If sales brought in less than planned, all share the shortfall."""
        cash, others = self._state.cash, self._state.reserved
        if not others:
            return cash
        return max(cash - others, cash * order.reserved / (order.reserved + others))

    def _post(self, holding: Holding, entries: tuple[Entry, ...], rules: Instrument) -> Decimal:
        """Apply the entries to the balances. Returns the profit that they realise."""
        coins = cash = ZERO
        for asset, amount, _ in entries:
            if asset == rules.base:
                coins += amount
            else:
                cash += amount
        if self._state.cash + cash < ZERO or holding.quantity + coins < ZERO:
            raise UnbalancedBooks(f"{rules.symbol}: a fill would leave a negative balance")
        basis_change = (
            (holding.basis * coins / holding.quantity).quantize(_FEE_PLACES) if coins < ZERO else -cash
        )
        self._state.cash += cash
        holding.quantity += coins
        holding.basis += basis_change
        holding.units = float(holding.quantity)
        holding.average_cost = float(holding.basis / holding.quantity) if holding.quantity else 0.0
        return cash + basis_change
