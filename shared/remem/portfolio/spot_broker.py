"""A spot account: it buys with the cash that it has, and sells the coins that it holds."""

from decimal import Decimal

from remem.contracts.executor import PricedBy, Side
from remem.money import to_decimal
from remem.portfolio.broker import Broker, fee_on
from remem.portfolio.lots import SMALLEST
from remem.portfolio.state import Execution, Order, PortfolioState
from remem.settings.trading import BrokerSettings


class SpotBroker(Broker):
    def __init__(self, state: PortfolioState, settings: BrokerSettings) -> None:
        super().__init__(state, settings)
        self._fee_in_coins = settings.fee_asset == "received"
        self._paid_to_buy = Decimal(1) if self._fee_in_coins else 1 + self._fee_rate
        self._kept_of_a_sale = 1 - self._fee_rate

    def dust_below(self, symbol: str, units: float) -> float:
        return self.lots[symbol].least_price_to_sell(units)

    def spare(self) -> Decimal:
        return self._state.cash

    def funds(self) -> Decimal:
        funds = self._state.cash
        for holding in self._holdings.values():
            if (order := holding.order) and order.opens:
                funds -= order.reserved
            elif order and not order.limit:
                price, _ = self._priced(order.symbol, "SELL", holding.price)
                funds += order.quantity * price * self._kept_of_a_sale
        return funds

    def exposure_added(self, order: Order) -> float:
        if order.opens or order.limit:
            return float(order.reserved)
        return -float(order.quantity) * self._holdings[order.symbol].price

    def open(
        self, symbol: str, side: Side, quantity: Decimal, time: int, funds: Decimal, limit: float = 0.0
    ) -> Order | None:
        holding = self._holdings[symbol]
        price, _ = self._priced(symbol, side, holding.price)
        if limit:
            price = min(price, to_decimal(limit))
        if quantity := self._affordable(symbol, quantity, price, funds):
            holding.order = self._order(
                symbol, side, quantity, quantity * price * self._paid_to_buy, time, limit
            )
        return holding.order

    def _closable(self, symbol: str, quantity: Decimal, price: Decimal) -> Decimal:
        held, lots = self._holdings[symbol].quantity, self.lots[symbol]
        if quantity >= held or not lots.allowed(held - quantity, price):
            quantity = held
        return lots.allowed(quantity, price)

    def _fill(
        self, order: Order, price: Decimal, reference: Decimal, time: int, priced_by: PricedBy
    ) -> Execution | None:
        quantity, buying = order.quantity, order.side == "BUY"
        self._holdings[order.symbol].order = None
        if buying:
            quantity = self._affordable(order.symbol, quantity, price, self._cash_for(order))
        if not quantity:
            return None
        in_coins = buying and self._fee_in_coins
        fee = fee_on(quantity if in_coins else quantity * price, self._fee_rate)
        return self._book(order, quantity, price, reference, fee, time, priced_by, fee_in_coins=in_coins)

    def _affordable(self, symbol: str, quantity: Decimal, price: Decimal, cash: Decimal) -> Decimal:
        spendable = cash - SMALLEST  # the fee rounds up
        if quantity * (unit_cost := price * self._paid_to_buy) >= spendable:
            quantity = min(quantity, spendable / unit_cost)
        return self.lots[symbol].allowed(quantity, price)

    def _cash_for(self, order: Order) -> Decimal:
        """What the other purchases leave. If sales brought in less than planned, all share the shortfall."""
        cash, others = self._state.cash, self._state.reserved
        if cash - others >= order.reserved or not others:
            return cash - others
        return cash * order.reserved / (order.reserved + others)
