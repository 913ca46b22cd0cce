"""One portfolio's step through a bar: orders fill or expire, holdings are marked, and decisions follow."""

from collections.abc import Mapping, Sequence
from decimal import Decimal

from remem.market.candles import Candles
from remem.market.daily import REDENOMINATION_RATIO, redenominations
from remem.market.timescale import Timescale
from remem.portfolio import risk
from remem.portfolio.broker import Broker
from remem.portfolio.gate import Signal
from remem.portfolio.rebalancing import FILLED_ENOUGH, Rebalancer, TradingRules
from remem.portfolio.state import Execution, Holding, Order, PortfolioState
from remem.portfolio.steps import Listing, Priced, Step, TradeDecision


class Portfolio:
    def __init__(
        self, state: PortfolioState, rules: TradingRules, timescale: Timescale, listing: Listing
    ) -> None:
        self.state, self.rules, self.timescale = state, rules, timescale
        self.follow(listing)

    def follow(self, listing: Listing) -> None:
        """Trade these symbols from now on, by these instruments."""
        for symbol in listing.instruments:
            self.state.holdings.setdefault(symbol, Holding())
        self.listing = listing
        self.broker = Broker(self.state, listing.instruments, self.rules.broker)
        self._rebalancer = Rebalancer(self.state, self.broker, self.rules, listing, self.timescale)

    def settle(self, time: int, bars: Sequence[Priced], now: int | None = None) -> Step:
        """The first half of a step: all that these bars do before a strategy is asked."""
        state = self.state
        step = Step(time, bars, now, late=now is not None and self.rules.risk.is_late(time, now))
        self._close_vanished(step)
        self._fill_at_opens(step)
        holdings = state.holdings
        for bar in bars:
            holding = holdings[bar.symbol]
            holding.price, holding.decided_at = bar.close, time
            if bar.low <= holding.average_cost:  # the stop lies below that
                self.watch_stop(bar.symbol, bar.low)
        equity_before = state.equity
        state.mark(time)
        risk.watch_losses(state, equity_before, self.rules.risk)
        return step

    def decide(self, step: Step, signals: Mapping[str, Signal]) -> None:
        """The second half. A symbol without a signal is left alone, unless a limit sells it."""
        step.decisions += self._rebalancer.decide(step, signals)
        if step.now is not None:
            self._fill_at_quotes(step, step.now)

    def watch_stop(self, symbol: str, low: float) -> None:
        """A breach is remembered, so one during an outage still sells on the first fresh bar."""
        holding = self.state.holdings[symbol]
        if low <= risk.stop_price(holding, self.rules.risk):
            holding.stop_hit = True

    def catch_up(self, candles: Candles) -> None:
        """Learn of bars that it was never stepped through. `candles` start with the last one that it was.

        Where they join up with that one, a price that has risen far meanwhile is no redenomination.
        """
        holding = self.state.holdings[candles.symbol]
        if not len(missed := candles.between(holding.decided_at)):
            return
        self.watch_stop(candles.symbol, float(missed.low.min()))
        if len(missed) < len(candles) and not len(redenominations(candles)):
            holding.price = float(missed.close[-1])

    def close_position(self, symbol: str, time: int, reason: str, step: Step) -> None:
        """Sell at the last price, with the usual costs, what no market will buy any more."""
        holding = self.state.holdings[symbol]
        if holding.order:
            self._note(step, holding.order, None)
        if holding.quantity:
            exposure = self._rebalancer.exposure(symbol)
            order = Order(symbol, "SELL", holding.quantity, Decimal(0), time)
            decision = TradeDecision(symbol, time, holding.price, exposure, 0.0, reason, order=order)
            decision.override, decision.planned, decision.ordered = reason, -exposure, -exposure
            step.decisions.append(decision)
            self._note(step, order, self.broker.close_at_last_price(symbol, time))
        holding.level = holding.target_weight = None
        holding.stop_hit = holding.flatten = holding.retarget = False

    def _close_vanished(self, step: Step) -> None:
        """Both kinds are closed before this bar opens. A swap that looks like a loss stays one."""
        holdings, opened_at = self.state.holdings, step.time - self.timescale.interval
        if self.listing.delisted:
            for symbol in sorted(symbol for symbol in self.listing.delisted if holdings[symbol].units):
                self.close_position(symbol, opened_at, "delisted", step)
        hole_before = step.time - self.timescale.longest_gap
        for bar in step.bars:
            holding = holdings[bar.symbol]
            after_hole = holding.decided_at < hole_before
            if after_hole and holding.units and bar.open >= REDENOMINATION_RATIO * holding.price:
                self.close_position(bar.symbol, opened_at, "redenominated", step)

    def _fill_at_opens(self, step: Step) -> None:
        """A pending order fills at the very next open or not at all. A late bar opens no position."""
        if not (orders := self.state.pending_orders):
            return
        opens = {bar.symbol: bar.open for bar in step.bars}
        for order in orders:
            overdue = step.time - order.decided_at > self.timescale.longest_gap
            if overdue or (order.symbol in opens and step.late and order.side == "BUY"):
                self._note(step, order, None)
            elif order.symbol in opens:
                opened_at = step.time - self.timescale.interval
                self._note(step, order, self.broker.fill_at_open(order, opens[order.symbol], opened_at))

    def _fill_at_quotes(self, step: Step, now: int) -> None:
        oldest = now - self.rules.broker.quote_max_age_s * 1000
        quotes = {bar.symbol: bar.quote for bar in step.bars}
        for order in self.state.pending_orders:
            quote = quotes.get(order.symbol)
            if not (quote and quote.time >= oldest and 0 < quote.bid <= quote.ask):
                continue
            if order.side == "BUY" and self._waits_for_a_sale():
                continue
            self._note(step, order, self.broker.fill_at_quote(order, quote, now))
            self.state.mark(self.state.time)

    def _waits_for_a_sale(self) -> bool:
        selling = any(order.side == "SELL" for order in self.state.pending_orders)
        return selling and self.state.cash < self.state.reserved

    def _note(self, step: Step, order: Order, execution: Execution | None) -> None:
        holding = self.state.holdings[order.symbol]
        holding.order = None
        if execution:
            step.executions.append(execution)
        else:
            step.expired.append(order)
        if order.in_full and (not execution or execution.quantity / order.quantity < FILLED_ENOUGH):
            holding.retarget = True
