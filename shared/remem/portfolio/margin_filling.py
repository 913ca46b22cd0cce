"""What a bar does to a margin account beside its fills: funding, and liquidation."""

from collections.abc import Callable, Collection, Mapping

from remem.market.funding import Funding
from remem.market.timescale import Timescale
from remem.money import ZERO
from remem.portfolio import risk
from remem.portfolio.filling import Filler, tidy
from remem.portfolio.funding import note_quantity, pay_funding
from remem.portfolio.liquidation import bars_until_liquidation, is_out_of_reach
from remem.portfolio.margin_broker import MarginBroker
from remem.portfolio.state import Execution, Order, PortfolioState, Transfer
from remem.portfolio.steps import Priced, Step
from remem.settings.trading import RiskSettings


class MarginFiller(Filler):
    """A settlement inside a bar comes before its resting orders, and one at its close after them."""

    _broker: MarginBroker

    def __init__(
        self,
        state: PortfolioState,
        broker: MarginBroker,
        limits: RiskSettings,
        timescale: Timescale,
        funding: Callable[[str], Funding],
    ) -> None:
        super().__init__(state, broker, limits, timescale)
        self._funding, self._margin = funding, broker.margin

    def fill_within(self, step: Step, bars: Collection[Priced], closed_at: int) -> None:
        self._pay_funding(step, {bar.symbol for bar in bars}, closed_at - 1)
        self._require_margin(step, {bar.symbol: bar.open for bar in bars}, closed_at, closed_at - 1)
        before = None if is_out_of_reach(self._margin, bars) else self._until_liquidation(bars, closed_at)
        super().fill_within(step, before or bars, closed_at)
        if before:
            self._liquidate(step, {bar.symbol: tidy(bar.close) for bar in before}, closed_at, closed_at - 1)
        self._pay_funding(step, {bar.symbol for bar in bars}, closed_at)
        self._require_margin(
            step, {bar.symbol: bar.close for bar in (*step.bars, *bars)}, closed_at, closed_at
        )

    def fill_at_quotes(self, step: Step, now: int, oldest: int) -> None:
        super().fill_at_quotes(step, now, oldest)
        self.require_margin(step, now)

    def require_margin(self, step: Step, now: int) -> None:
        """After fills that no bar has made."""
        self._require_margin(step, {}, step.time, now)
        self._state.mark(self._state.time)

    def _fill_at_opens(self, step: Step, bars: Mapping[str, Priced]) -> None:
        opened_at = step.time - self._interval
        self._pay_funding(step, bars, opened_at)
        self._require_margin(step, {symbol: bar.open for symbol, bar in bars.items()}, step.time, opened_at)
        super()._fill_at_opens(step, bars)

    def _note(self, step: Step, order: Order, execution: Execution | None, moment: int) -> None:
        super()._note(step, order, execution, moment)
        if execution:
            note_quantity(holding := self._state.holdings[order.symbol], moment)
            self._state.has_shorted |= holding.units < 0

    def _pay_funding(self, step: Step, with_a_bar: Collection[str], until: int) -> None:
        """The others pay only up to their last bars, since they may have been delisted."""
        for symbol, holding in self._state.holdings.items():
            if holding.unfunded:
                end = until if symbol in with_a_bar else holding.seen_until
                step.transfers += pay_funding(self._state, self._funding(symbol), end)

    def _until_liquidation(self, bars: Collection[Priced], closed_at: int) -> Collection[Priced] | None:
        """The bars are tried on a copy of the books, to see which fills would come in time."""
        tried = Step(closed_at)
        if any(
            self._limits.stop_loss or each.order or any(each.exits) for each in self._state.holdings.values()
        ):
            books = self._state.trial_copy()
            Filler(books, self._broker.on(books), self._limits, self._timescale).fill_within(
                tried, bars, closed_at
            )
        return bars_until_liquidation(self._margin, bars, tried.executions)

    def _require_margin(self, step: Step, prices: Mapping[str, float], closed_at: int, moment: int) -> None:
        is_empty = self._state.is_wiped_out and not self._state.cash
        if not is_empty and self._margin.cushion(prices) <= 0:
            self._liquidate(step, prices, closed_at, moment)

    def _liquidate(self, step: Step, prices: Mapping[str, float], closed_at: int, moment: int) -> None:
        """Close everything. What that leaves owing, the exchange's insurance fund makes good."""
        state = self._state
        held = {symbol: each for symbol, each in state.holdings.items() if each.units}
        prices = {symbol: prices.get(symbol, each.price) for symbol, each in held.items()}
        within_the_bar = moment if moment > closed_at else closed_at - self._interval
        time = max([within_the_bar, *(each.trip.opened for each in held.values())])
        for holding in state.holdings.values():
            step.cancel(holding)
            holding.note_exit()
            holding.exit_due, holding.flatten = "", False
        orders = []
        for symbol, holding in held.items():
            # A symbol has one decision at a time. The last moment before a close is a stop's.
            decided_at = max(closed_at - 2, holding.decided_at + 1)
            side, quantity = holding.closing_side, abs(holding.quantity)
            orders.append(Order(symbol, side, quantity, ZERO, decided_at, reason="liquidation"))
            self._record_exit(step, orders[-1], prices[symbol])
            risk.start_wait(holding, closed_at, self._limits, opens=False)
        for order, execution in zip(orders, self._broker.liquidate(orders, prices, time), strict=True):
            self._note(step, order, execution, max(moment, time))
        state.liquidations += bool(orders)
        if state.cash < ZERO:
            step.transfers.append(Transfer("insurance", time, -state.cash))
            state.cash = ZERO
