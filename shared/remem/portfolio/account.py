"""One portfolio's books through a bar: orders fill or expire, holdings are valued, and new orders follow."""

from collections.abc import Mapping, Sequence

from remem.market.candles import Candles
from remem.market.daily import REDENOMINATION_RATIO, redenominations
from remem.market.timescale import Timescale
from remem.money import ZERO
from remem.portfolio import risk
from remem.portfolio.broker import Broker
from remem.portfolio.rebalancing import Rebalancer
from remem.portfolio.state import Execution, Order, PortfolioState
from remem.portfolio.steps import Listing, Priced, Step, TradeDecision
from remem.settings.trading import BrokerSettings, RiskSettings


class Account:
    def __init__(
        self, state: PortfolioState, costs: BrokerSettings, limits: RiskSettings, timescale: Timescale
    ) -> None:
        """It trades nothing until it is given a listing to `follow`."""
        self.state, self.costs, self.limits = state, costs, limits
        self.broker = Broker(state, costs)
        self.listing = Listing({}, frozenset())
        self._rebalancer = Rebalancer(state, self.broker, limits, timescale.horizon)
        self._interval, self._longest_gap = timescale.interval, timescale.longest_gap

    def follow(self, listing: Listing) -> None:
        """Trade these symbols from now on, by these instruments."""
        self.listing = listing
        self.broker.follow(listing.instruments)

    def settle(self, time: int, bars: Sequence[Priced], now: int | None = None) -> Step:
        """Fill pending orders, check the stops and value the holdings, before the strategy is asked."""
        state, holdings = self.state, self.state.holdings
        step = Step(time, bars, now, now is not None and self.limits.is_late(time, now))
        if self.listing.delisted:
            self._close_delisted(step)
        hole_before, opens = time - self._longest_gap, {}
        for bar in bars:
            holding = holdings[bar.symbol]
            if holding.decided_at < hole_before:
                self._close_if_redenominated(bar, step)
            if holding.order:
                opens[bar.symbol] = bar.open
            holding.price, holding.decided_at = bar.close, time
        for order in state.pending_orders:
            self._fill_at_open(step, order, opens.get(order.symbol))
        if self.limits.stop_loss:
            for bar in bars:
                self._watch_stop(bar.symbol, bar.low)
        equity_before = state.equity
        state.mark(time)
        risk.watch_losses(state, equity_before, self.limits)
        step.weights = state.weights()
        return step

    def fill_early(self, time: int, bars: Sequence[Priced], now: int) -> Step:
        """Only the fills of bars that have come and are not yet settled. `settle` values them later."""
        step = Step(time, bars, now, self.limits.is_late(time, now))
        opens = {bar.symbol: bar.open for bar in bars}
        for order in self.state.pending_orders:
            if order.decided_at < time:
                self._fill_at_open(step, order, opens.get(order.symbol))
        return step

    def trade(self, step: Step, weights: Mapping[str, float] | None) -> None:
        """Order what a strategy's answer and the limits call for. None starts no new trade."""
        if weights is not None:
            self._rebalancer.take(weights, step.weights)
        if not step.late:
            step.decisions += self._rebalancer.decide(step, self.listing)
        if step.now is not None:
            self._fill_at_quotes(step, step.now)

    def catch_up(self, candles: Candles) -> None:
        """Learn of bars that it was never stepped through. `candles` start with the last one that it was.

        Where they join up with that one, a price that has risen far meanwhile is no redenomination.
        """
        holding = self.state.holdings[candles.symbol]
        if not len(missed := candles.between(holding.decided_at)):
            return
        self._watch_stop(candles.symbol, float(missed.low.min()))
        if len(missed) < len(candles) and not len(redenominations(candles)):
            holding.price = float(missed.close[-1])

    def close_position(self, symbol: str, time: int, reason: str, step: Step) -> None:
        """Sell at the last price, with the usual costs, what no market will buy any more."""
        holding = self.state.holdings[symbol]
        if holding.order:
            self._note(step, holding.order, None)
        if holding.quantity:
            weight = holding.value / self.state.equity
            order = Order(symbol, "SELL", holding.quantity, ZERO, time)
            sale = TradeDecision(symbol, time, holding.price, weight, 0.0, reason, order=order)
            sale.override, sale.ordered = reason, -weight
            step.decisions.append(sale)
            self._note(step, order, self.broker.close_at_last_price(symbol, time))
        holding.note_exit()
        holding.stop_hit = holding.flatten = False

    def _watch_stop(self, symbol: str, low: float) -> None:
        """A breach is remembered, so one during an outage still sells on the first fresh bar."""
        holding = self.state.holdings[symbol]
        if low <= risk.stop_price(holding, self.limits):
            holding.stop_hit = True

    def _close_delisted(self, step: Step) -> None:
        held = (symbol for symbol in self.listing.delisted if not self.state.holdings[symbol].is_dust)
        for symbol in sorted(held):
            self.close_position(symbol, step.time - self._interval, "delisted", step)

    def _close_if_redenominated(self, bar: Priced, step: Step) -> None:
        """For the first bar after a hole. A swap that looks like a loss stays one."""
        holding = self.state.holdings[bar.symbol]
        if holding.units and bar.open >= REDENOMINATION_RATIO * holding.price:
            self.close_position(bar.symbol, step.time - self._interval, "redenominated", step)

    def _fill_at_open(self, step: Step, order: Order, price: float | None) -> None:
        """A pending order fills at the very next open or not at all. A late bar opens no position."""
        if order.decided_at < step.time - self._longest_gap or (step.late and price and order.side == "BUY"):
            self._note(step, order, None)
        elif price:
            self._note(step, order, self.broker.fill_at_open(order, price, step.time - self._interval))

    def _fill_at_quotes(self, step: Step, now: int) -> None:
        oldest = now - self.costs.quote_max_age_s * 1000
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
        if execution is None:
            step.expired.append(order)
            return
        step.executions.append(execution)
        if holding.wanted == order.answer and execution.quantity >= order.enough:
            holding.want(None)
