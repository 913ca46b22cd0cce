"""A margin account for perpetuals, in the same ledger as spot: a short's sale brings in cash, and cash may
be borrowed. So equity is always cash plus the signed value of the positions."""

import math
from collections.abc import Mapping
from decimal import Decimal
from typing import Self

from remem.contracts.executor import PricedBy, Side
from remem.money import ZERO, to_decimal
from remem.portfolio.broker import BPS, Broker, best_price, fee_on
from remem.portfolio.lots import SMALLEST
from remem.portfolio.margin import CrossMargin
from remem.portfolio.state import Execution, Order, PortfolioState
from remem.settings.trading import BrokerSettings

_ROUND_OFF = Decimal("1e-12")
"""Of floating point, as a fraction of the margin. Weights that add up to the limit must fit."""


class MarginBroker(Broker):
    """An order's margin is checked when it is placed, as on the exchange. It then fills whole."""

    def __init__(self, state: PortfolioState, settings: BrokerSettings) -> None:
        super().__init__(state, settings)
        self.margin = CrossMargin(state, settings)
        self._maker_rate = settings.maker_fee_bps / BPS
        self._liquidation_rate = settings.liquidation_fee_bps / BPS

    def on(self, state: PortfolioState) -> Self:
        """The same broker, for a trial copy of its books."""
        twin = type(self)(state, self.margin.settings)
        twin.lots = self.lots
        return twin

    def dust_below(self, symbol: str, units: float) -> float:
        """An order that closes a position is exempt from the exchange's minimum."""
        return 0.0 if units else math.inf

    def spare(self) -> Decimal:
        return to_decimal(self.margin.free)

    def funds(self) -> Decimal:
        orders, rate = self._state.pending_orders, self.margin.initial_rate
        return to_decimal(
            self.margin.surplus - sum(rate(each.symbol) * self.exposure_added(each) for each in orders)
        )

    def exposure_added(self, order: Order) -> float:
        holding = self._holdings[order.symbol]
        units = abs(holding.units + float(order.coins)) - abs(holding.units)
        value = units * best_price(order.side, holding.price, order.limit)
        return max(value, 0.0) if order.limit else value

    def open(
        self, symbol: str, side: Side, quantity: Decimal, time: int, funds: Decimal, limit: float = 0.0
    ) -> Order | None:
        """A flip also has the margin of the position that it closes. With no more, it only closes."""
        holding = self._holdings[symbol]
        closing = abs(holding.quantity) if side == holding.closing_side else ZERO
        price = to_decimal(best_price(side, holding.price, limit))
        margin_a_unit = price * to_decimal(self.margin.initial_rate(symbol))
        most = closing + (closing + funds / margin_a_unit) * (1 + _ROUND_OFF)
        quantity = self.lots[symbol].allowed(min(quantity, most), price)
        if quantity <= closing:
            return self.reduce(symbol, closing, time, limit) if closing else None
        holding.order = self._order(symbol, side, quantity, (quantity - closing) * margin_a_unit, time, limit)
        return holding.order

    def liquidate(self, orders: list[Order], prices: Mapping[str, float], time: int) -> list[Execution]:
        """Close every position at these prices. The fee takes no more than is left."""
        exact = [to_decimal(prices[order.symbol]) for order in orders]
        values = [order.coins * price for order, price in zip(orders, exact, strict=True)]
        left, unpaid_on = max(self._state.cash - sum(values), ZERO), sum(map(abs, values), ZERO)
        unpaid, executions = min(fee_on(unpaid_on, self._liquidation_rate), left), []
        for order, price, value in zip(orders, exact, map(abs, values), strict=True):
            fee = (
                unpaid
                if order is orders[-1]
                else min((unpaid * value / unpaid_on).quantize(SMALLEST), unpaid)
            )
            unpaid, unpaid_on = unpaid - fee, unpaid_on - value
            executions.append(self._book(order, order.quantity, price, price, fee, time, "liquidation"))
        return executions

    def _closable(self, symbol: str, quantity: Decimal, price: Decimal) -> Decimal:
        held, lots = abs(self._holdings[symbol].quantity), self.lots[symbol]
        if quantity >= held and lots.fits_one_order(held, price):
            return held
        return lots.allowed(min(quantity, held), price)

    def _fill(
        self, order: Order, price: Decimal, reference: Decimal, time: int, priced_by: PricedBy
    ) -> Execution:
        is_maker = priced_by in ("limit", "take_profit") and not order.crosses
        fee = fee_on(order.quantity * price, self._maker_rate if is_maker else self._fee_rate)
        return self._book(order, order.quantity, price, reference, fee, time, priced_by)
