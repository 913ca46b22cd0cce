"""Fills a portfolio's orders, from bars and from quotes."""

from collections.abc import Collection, Mapping
from dataclasses import replace

from remem.contracts.executor import PricedBy
from remem.market.daily import REDENOMINATION_RATIO
from remem.market.timescale import Timescale
from remem.money import ZERO, rounded
from remem.portfolio import risk
from remem.portfolio.broker import Broker
from remem.portfolio.resting import STOPS, RestingOrder, first_filled, resting_orders
from remem.portfolio.state import Execution, Order, PortfolioState
from remem.portfolio.steps import Priced, Prices, Step, TradeDecision
from remem.portfolio.trip_keeping import follow_trip
from remem.settings.trading import RiskSettings


class Filler:
    def __init__(
        self, state: PortfolioState, broker: Broker, limits: RiskSettings, timescale: Timescale
    ) -> None:
        self._state, self._broker, self._limits, self._timescale = state, broker, limits, timescale
        self._interval, self._longest_gap = timescale.interval, timescale.longest_gap
        self._stop_wait = timescale.horizon

    def fill_from_bars(self, step: Step) -> None:
        """First every market order at its open, so that some fund the others. Then the resting orders."""
        time, holdings, bars = step.time, self._state.holdings, {}
        for bar in step.bars:
            holding = holdings[bar.symbol]
            if (holding.order or holding.units) and holding.decided_at < time > holding.filled_until:
                bars[bar.symbol] = bar
                if holding.decided_at < time - self._longest_gap:
                    self.close_if_redenominated(step, bar, time - self._interval)
        self._fill_at_opens(step, bars)
        self.fill_within(step, bars.values(), time)

    def fill_within(self, step: Step, bars: Collection[Priced], closed_at: int) -> None:
        """Match the resting orders against the bars of one time."""
        for bar in bars:
            self._fill_resting(step, bar, closed_at)

    def fill_at_quotes(self, step: Step, now: int, oldest: int) -> None:
        """Market orders only, and at no quote from before `oldest`."""
        quotes = {bar.symbol: bar.quote for bar in step.bars}
        for order in self._state.pending_orders:
            quote = quotes.get(order.symbol)
            if order.limit or not (quote and quote.time >= oldest and 0 < quote.bid <= quote.ask):
                continue
            if order.opens and self._waits_for_funds():
                continue
            self._note(step, order, self._broker.fill_at_quote(order, quote, now), now)
            self._state.mark(self._state.time)

    def require_margin(self, step: Step, now: int) -> None:
        """A spot account needs none."""

    def close_at_last_price(self, step: Step, symbol: str, time: int, reason: str) -> None:
        """Close at the last price, with the usual costs, what no market will trade any more."""
        holding = self._state.holdings[symbol]
        if holding.order:
            self._note(step, holding.order, None, time)
        if holding.quantity:
            order = Order(symbol, holding.closing_side, abs(holding.quantity), ZERO, time, reason=reason)
            self._record_exit(step, order, holding.price)
            execution = self._broker.fill_at_market(order, holding.price, time, "last")
            self._note(step, order, execution, holding.seen_until)
        holding.note_exit()
        holding.exit_due, holding.flatten = "", False

    def close_if_redenominated(self, step: Step, bar: Priced, opened_at: int) -> None:
        """For the first bar after a hole. A swap that looks like a loss stays one."""
        holding = self._state.holdings[bar.symbol]
        bought_at, sold_at = (holding.price, bar.open)[:: holding.sign]
        if holding.units and sold_at >= REDENOMINATION_RATIO * bought_at:
            self.close_at_last_price(step, bar.symbol, opened_at, "redenominated")

    def _fill_at_opens(self, step: Step, bars: Mapping[str, Priced]) -> None:
        """A market order fills at the very next open or not at all."""
        opened_at = step.time - self._interval
        for order in self._state.pending_orders:
            if order.limit:
                continue
            if order.decided_at < step.time - self._longest_gap:
                self._note(step, order, None, opened_at)
            elif bar := bars.get(order.symbol):
                allowed = self._without_opening(order) if step.late and order.opens else order
                fill = self._broker.fill_at_market(allowed, bar.open, opened_at, "open") if allowed else None
                self._note(step, order, fill, opened_at)

    def _without_opening(self, order: Order) -> Order | None:
        """A late bar opens no position, but a flip still closes the old one."""
        held = self._state.holdings[order.symbol].quantity
        return replace(order, quantity=abs(held), reserved=ZERO) if held * order.coins < ZERO else None

    def _fill_resting(self, step: Step, bar: Priced, closed_at: int) -> None:
        """One symbol's orders, in the order in which the price reaches them."""
        holding, held, may_take_profit = self._state.holdings[bar.symbol], bar, True
        while orders := resting_orders(holding, self._limits, bar.open):
            orders = [each for each in orders if may_take_profit or each.kind != "take_profit"]
            tick, sign = self._broker.queue_tick(bar.symbol), holding.sign
            if (found := first_filled(orders, bar, tick, sign)) is None:
                break
            reached, price = found
            if not (reached.kind == "limit" and (order := holding.order)):
                worst = price if reached.kind in STOPS else held.low if sign > 0 else held.high
                holding.trip.see(*(held.open, worst)[::sign])
                self._exit(step, reached, bar, price, closed_at)
                break
            trip = holding.trip
            self._fill_limit(step, order, price, closed_at)
            if order.opens:
                rest = _after_an_entry(bar, price, order)
                held = rest if holding.trip is not trip and price != bar.open else held
                bar, may_take_profit = rest, False
        if holding.trip.fills:
            holding.trip.see(held.high, held.low)

    def _fill_limit(self, step: Step, order: Order, price: float, closed_at: int) -> None:
        execution = self._broker.fill_at_limit(order, price, closed_at - self._interval, "limit")
        self._note(step, order, execution, closed_at - 1)
        if execution:
            risk.start_wait(self._state.holdings[order.symbol], closed_at, self._limits, opens=order.opens)

    def _exit(self, step: Step, reached: RestingOrder, bar: Priced, price: float, closed_at: int) -> None:
        """Close the position. What a stop may not close now, by the exchange's rules, is closed later."""
        holding, lots = self._state.holdings[bar.symbol], self._broker.lots[bar.symbol]
        is_stop = reached.kind in STOPS
        step.cancel(holding)
        if is_stop:
            holding.exit_due = reached.kind
        if reached.kind == "stop_loss":
            holding.open_after = max(holding.open_after, closed_at + self._stop_wait)
        if price != bar.open:
            price = max(tidy(price), bar.low) if holding.sign > 0 else min(tidy(price), bar.high)
        # A symbol has one decision at a time, and the strategy's is at the close. This one is just before.
        order = self._broker.exit_order(bar.symbol, price, closed_at - 1, reached.kind)
        holding.want(None)
        if order and risk.check_market(lots.instrument).passed:
            self._record_exit(step, order, price, reached.price)
            priced_by: PricedBy = "stop" if is_stop else "take_profit"
            fill = self._broker.fill_at_market if is_stop else self._broker.fill_at_limit
            time = max(closed_at - self._interval, holding.trip.opened)  # an entry at a quote comes later
            self._note(step, order, fill(order, price, time, priced_by), closed_at - 1)
            risk.start_wait(holding, closed_at, self._limits, opens=False)
            if price < holding.dust_below:
                holding.exit_due, holding.flatten = "", False
        if is_stop or price < holding.dust_below:
            holding.note_exit()

    def _record_exit(self, step: Step, order: Order, price: float, trigger: float = 0.0) -> None:
        """The decision for an exit that is made without asking the strategy."""
        state, holding = self._state, self._state.holdings[order.symbol]
        value = holding.units * price
        others = sum(each.value for each in state.holdings.values() if each is not holding)
        equity = float(state.cash) + others + value
        # What a liquidation closes may be worth any multiple of the little that is left.
        is_ruinous = equity <= 0 or order.reason == "liquidation"
        weight = state.weight_of(holding.value) if is_ruinous else value / equity
        made = TradeDecision(order.symbol, order.decided_at, price, weight, 0.0, order.reason, order=order)
        made.override, made.ordered, made.trigger = order.reason, -weight, trigger
        step.decisions.append(made)

    def _waits_for_funds(self) -> bool:
        reducing = any(not (order.opens or order.limit) for order in self._state.pending_orders)
        return reducing and self._broker.spare() < self._state.reserved

    def _note(self, step: Step, order: Order, execution: Execution | None, moment: int) -> None:
        """`moment` is when the position counts as changed. For a resting order that is its bar's end."""
        holding = self._state.holdings[order.symbol]
        holding.order = None
        if execution is None:
            step.expired.append(order)
            return
        step.executions.append(execution)
        if holding.wanted == order.answer and execution.quantity >= order.enough:
            holding.want(None)
        follow_trip(step, holding, execution, order.reason, self._broker)


def _after_an_entry(bar: Priced, price: float, order: Order) -> Prices:
    """The bar's best price may have come before the entry, so it takes no profit and moves no trail."""
    if order.side == "BUY":
        return Prices(bar.symbol, price, max(price, bar.close), bar.low, bar.close)
    return Prices(bar.symbol, price, bar.high, min(price, bar.close), bar.close)


def tidy(price: float) -> float:
    """A worked-out price has more digits than the books should carry."""
    return float(rounded(price))
