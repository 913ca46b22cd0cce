"""Fills a portfolio's orders, from bars and from quotes, and follows each position from flat to flat."""

from remem.contracts.executor import PricedBy
from remem.market.daily import REDENOMINATION_RATIO
from remem.market.timescale import Timescale
from remem.money import ZERO
from remem.portfolio import risk
from remem.portfolio.broker import Broker
from remem.portfolio.resting import STOPS, RestingOrder, first_filled, resting_orders
from remem.portfolio.round_trips import Trip
from remem.portfolio.state import NO_EXITS, Execution, Holding, Order, PortfolioState
from remem.portfolio.steps import Priced, Prices, Step, TradeDecision
from remem.settings.trading import RiskSettings


class Filler:
    def __init__(
        self, state: PortfolioState, broker: Broker, limits: RiskSettings, timescale: Timescale
    ) -> None:
        self._state, self._broker, self._limits = state, broker, limits
        self._interval, self._longest_gap = timescale.interval, timescale.longest_gap
        self._stop_wait = timescale.horizon

    def fill_from_bars(self, step: Step) -> None:
        """First every market order at its open, so that sales fund purchases. Then the resting orders."""
        time, holdings, bars = step.time, self._state.holdings, {}
        for bar in step.bars:
            holding = holdings[bar.symbol]
            if (holding.order or holding.units) and holding.decided_at < time > holding.filled_until:
                bars[bar.symbol] = bar
                if holding.decided_at < time - self._longest_gap:
                    self.close_if_redenominated(step, bar, time - self._interval)
        for order in self._state.pending_orders:
            if not order.limit:
                self._fill_at_open(step, order, bars.get(order.symbol))
        for bar in bars.values():
            self.fill_resting(step, bar, time)

    def fill_resting(self, step: Step, bar: Priced, closed_at: int) -> None:
        """Match one symbol's resting orders against a bar, in the order in which the price reaches them."""
        holding, held, may_take_profit = self._state.holdings[bar.symbol], bar, True
        while orders := resting_orders(holding, self._limits, bar.open):
            orders = [each for each in orders if may_take_profit or each.kind != "take_profit"]
            if (found := first_filled(orders, bar, self._broker.queue_tick(bar.symbol))) is None:
                break
            order, price = found
            if not (order.kind == "limit" and holding.order):
                holding.trip.see(held.open, price if order.kind in STOPS else held.low)
                self._exit(step, order, bar, price, closed_at)
                break
            trip = holding.trip
            self._fill_limit(step, holding.order, price, closed_at)
            if order.side == "BUY":
                # The bar's high may have come before the purchase, so it takes no profit and lifts no trail.
                rest = Prices(bar.symbol, price, max(price, bar.close), bar.low, bar.close)
                held = rest if holding.trip is not trip and price != bar.open else held
                bar, may_take_profit = rest, False
        if holding.trip.fills:
            holding.trip.see(held.high, held.low)

    def fill_at_quotes(self, step: Step, now: int, oldest: int) -> None:
        """Market orders only, and at no quote from before `oldest`."""
        quotes = {bar.symbol: bar.quote for bar in step.bars}
        for order in self._state.pending_orders:
            quote = quotes.get(order.symbol)
            if order.limit or not (quote and quote.time >= oldest and 0 < quote.bid <= quote.ask):
                continue
            if order.side == "BUY" and self._waits_for_a_sale():
                continue
            self._note(step, order, self._broker.fill_at_quote(order, quote, now))
            self._state.mark(self._state.time)

    def close_at_last_price(self, step: Step, symbol: str, time: int, reason: str) -> None:
        """Sell at the last price, with the usual costs, what no market will buy any more."""
        holding = self._state.holdings[symbol]
        if holding.order:
            self._note(step, holding.order, None)
        if holding.quantity:
            order = Order(symbol, "SELL", holding.quantity, ZERO, time, reason=reason)
            self._record_sale(step, order, holding.price)
            self._note(step, order, self._broker.fill_at_market(order, holding.price, time, "last"))
        holding.note_exit()
        holding.exit_due, holding.flatten = "", False

    def close_if_redenominated(self, step: Step, bar: Priced, opened_at: int) -> None:
        """For the first bar after a hole. A swap that looks like a loss stays one."""
        holding = self._state.holdings[bar.symbol]
        if holding.units and bar.open >= REDENOMINATION_RATIO * holding.price:
            self.close_at_last_price(step, bar.symbol, opened_at, "redenominated")

    def _fill_at_open(self, step: Step, order: Order, bar: Priced | None) -> None:
        """A market order fills at the very next open or not at all. A late bar opens no position."""
        if order.decided_at < step.time - self._longest_gap or (step.late and bar and order.side == "BUY"):
            self._note(step, order, None)
        elif bar:
            opened_at = step.time - self._interval
            self._note(step, order, self._broker.fill_at_market(order, bar.open, opened_at, "open"))

    def _fill_limit(self, step: Step, order: Order, price: float, closed_at: int) -> None:
        execution = self._broker.fill_at_limit(order, price, closed_at - self._interval, "limit")
        self._note(step, order, execution)
        if execution:
            risk.start_wait(self._state.holdings[order.symbol], order.side, closed_at, self._limits)

    def _exit(self, step: Step, reached: RestingOrder, bar: Priced, price: float, closed_at: int) -> None:
        """Sell the position. What a stop may not sell now, by the exchange's rules, is sold later."""
        holding, lots = self._state.holdings[bar.symbol], self._broker.lots[bar.symbol]
        is_stop = reached.kind in STOPS
        step.cancel(holding)
        if is_stop:
            holding.exit_due = reached.kind
        if reached.kind == "stop_loss":
            holding.buy_after = max(holding.buy_after, closed_at + self._stop_wait)
        if price != bar.open:  # a worked-out price has more digits than the books should carry
            price = max(float(f"{price:.10g}"), bar.low)
        # A symbol has one decision at a time, and the strategy's is at the close. This one is just before.
        order = self._broker.exit_order(bar.symbol, price, closed_at - 1, reached.kind)
        if order and risk.check_market(lots.instrument).passed:
            self._record_sale(step, order, price, reached.price)
            priced_by: PricedBy = "stop" if is_stop else "take_profit"
            fill = self._broker.fill_at_market if is_stop else self._broker.fill_at_limit
            time = max(
                closed_at - self._interval, holding.trip.opened
            )  # an entry at a quote is after the open
            self._note(step, order, fill(order, price, time, priced_by))
            risk.start_wait(holding, "SELL", closed_at, self._limits)
            if price < holding.dust_below:
                holding.exit_due, holding.flatten = "", False
        if is_stop or price < holding.dust_below:
            holding.note_exit()
        holding.want(None)

    def _record_sale(self, step: Step, order: Order, price: float, trigger: float = 0.0) -> None:
        """The decision for a sale that is made without asking the strategy."""
        holding = self._state.holdings[order.symbol]
        value = holding.units * price
        others = sum(each.value for each in self._state.holdings.values() if each is not holding)
        weight = value / (float(self._state.cash) + others + value)
        sale = TradeDecision(order.symbol, order.decided_at, price, weight, 0.0, order.reason, order=order)
        sale.override, sale.ordered, sale.trigger = order.reason, -weight, trigger
        step.decisions.append(sale)

    def _waits_for_a_sale(self) -> bool:
        selling = any(order.side == "SELL" and not order.limit for order in self._state.pending_orders)
        return selling and self._state.cash < self._state.reserved

    def _note(self, step: Step, order: Order, execution: Execution | None) -> None:
        holding = self._state.holdings[order.symbol]
        holding.order = None
        if execution is None:
            step.expired.append(order)
            return
        step.executions.append(execution)
        if holding.wanted == order.answer and execution.quantity >= order.enough:
            holding.want(None)
        self._follow_trip(step, holding, execution, order.reason)

    def _follow_trip(self, step: Step, holding: Holding, fill: Execution, reason: str) -> None:
        symbol, trip, price = fill.symbol, holding.trip, float(fill.reference_price)
        coins, cash = map(float, fill.changes)
        if fill.side == "BUY":
            sellable_from = self._broker.lots[symbol].least_price_to_sell(holding.units - coins)
            if trip.fills and price < sellable_from <= trip.high:
                step.round_trips.append(trip.ended(symbol, fill.time, price, "too_small"))
                trip.fills = 0
            if not trip.fills:
                trip = holding.trip = Trip(fill.time, price, price)
        if trip.fills or fill.side == "BUY":
            trip.add(float(fill.quantity), float(fill.price), coins, cash)
            trip.see(price, price)
        if fill.side == "SELL" and price < holding.dust_below:
            if trip.fills:
                step.round_trips.append(trip.ended(symbol, fill.time, float(fill.price), reason))
            holding.trip = Trip(trip.opened, price, price)
            if not holding.wanted:
                holding.exits = NO_EXITS
