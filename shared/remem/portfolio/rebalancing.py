"""Turns a strategy's answer into orders, within the risk limits. Weights are fractions of equity."""

import math
from collections.abc import Iterable, Mapping
from decimal import Decimal
from typing import Any

import numpy as np

from remem.contracts.executor import Side
from remem.contracts.feed import Instrument
from remem.market.candles import Bools, Floats
from remem.portfolio import risk
from remem.portfolio.broker import Broker
from remem.portfolio.lots import Amount
from remem.portfolio.risk import Check
from remem.portfolio.state import NO_EXITS, Exits, Holding, Order, PortfolioState
from remem.portfolio.steps import SAME_WEIGHT, Listing, Step, TradeDecision
from remem.portfolio.targets import Allocation, Target
from remem.settings.trading import RiskSettings

_AS_GOOD_AS_REACHED = 0.01
"""A position within this fraction of its target, and less than the smallest order away, is left alone."""
_FILLED_ENOUGH = Decimal("0.9")
"""An order that cash or the exchange cut to less than this is tried again."""

_LARGE_ENOUGH, _TOO_SMALL = (
    Check("below_minimum", passed, f"The order is {word} what the exchange's minimum and free cash allow.")
    for passed, word in ((True, "within"), (False, "below"))
)


class Rebalancer:
    def __init__(self, state: PortfolioState, broker: Broker, limits: RiskSettings) -> None:
        self._state, self._broker, self._limits = state, broker, limits
        self._has_caps = min(limits.max_symbol_exposure, limits.max_total_exposure) < 1
        caps = f"{limits.max_total_exposure:.0%} in all and {limits.max_symbol_exposure:.0%} a symbol"
        self._has_room = Check("exposure_limit", True, f"There is room under the caps of {caps}.")
        self._no_room = Check("exposure_limit", False, f"There is no room under the caps of {caps}.")

    def rest(self, answer: Allocation, step: Step) -> None:
        """An answer's resting orders replace those of the one before."""
        is_live = step.now is not None and step.now > step.time
        for symbol, holding in self._state.holdings.items():
            target = answer.orders.get(symbol)
            if not (target or holding.limit or holding.deferred or any(holding.exits)):
                continue
            target = target or Target(answer.weights.get(symbol, 0.0))
            if is_live and holding.decided_at < step.time:
                holding.deferred = target
            elif self._replace_orders(holding, target, step):
                holding.want(None)

    def rest_deferred(self, step: Step, holdings: Iterable[Holding]) -> None:
        for holding in holdings:
            if holding.deferred:
                self._replace_orders(holding, holding.deferred, step)

    def _replace_orders(self, holding: Holding, target: Target, step: Step) -> bool:
        """Returns whether a limit order was cancelled. One that is asked for again keeps its place.

        A position that is to be closed keeps its exits until it is, as a limit or a pause may put that off.
        """
        holding.limit, holding.deferred, exits = target.limit or 0.0, None, _exits_in(target)
        if target.weight or any(exits) or holding.is_dust:
            holding.exits = exits
        order = holding.order
        if order and order.limit and (order.answer, order.limit) != (target.weight, holding.limit):
            step.cancel(holding)
            return True
        return False

    def would_act(
        self, answer: Allocation, symbol: str, present: Floats, equity: Floats, prices: Floats
    ) -> Bools:
        """For each of some bars, whether `rest` or `take` would change anything for the symbol."""
        holding = self._state.holdings[symbol]
        if holding.order or holding.exits != _exits_in(answer.orders.get(symbol)):
            return np.ones(len(present), dtype=bool)
        return np.asarray(self._differs(symbol, answer.weights.get(symbol, 0.0), present, equity, prices))

    def is_ruined(self, time: int) -> bool:
        """Whether nothing can be sold, and every purchase would be refused only for being too small."""
        state = self._state
        return not (state.halted or state.reducing) and all(
            each.dust_below == math.inf
            and each.buy_after <= time
            and state.cash < self._broker.lots[symbol].instrument.min_notional
            for symbol, each in state.holdings.items()
        )

    def withdraw_barred(self, step: Step, listing: Listing) -> None:
        """Cancel the limit orders that could not be placed now. Their answers are tried again on each bar."""
        state = self._state
        for symbol, holding in state.holdings.items():
            if (order := holding.order) and order.limit:
                checks = risk.check_order(state, holding, listing.instruments[symbol], order.side, step.time)
                if symbol not in listing.symbols or state.halted:
                    step.cancel(holding)
                    holding.note_exit()
                elif not all(check.passed for check in checks):
                    step.cancel(holding)

    def take(self, weights: Mapping[str, float], present: Mapping[str, float]) -> None:
        """An answer replaces whatever was left unfilled of the one before."""
        equity = self._state.equity
        for symbol, holding in self._state.holdings.items():
            weight, now = weights.get(symbol, 0.0), present[symbol]
            is_changing = holding.order and holding.order.answer is not None
            if is_changing or (weight != now and self._differs(symbol, weight, now, equity, holding.price)):
                holding.want(weight)
            elif holding.wanted is not None:
                holding.want(None)

    def _differs(self, symbol: str, weight: float, present: Amount, equity: Amount, price: Amount) -> Any:
        """True or false, for one bar or for each of many."""
        gap = abs(weight - present)
        is_far = (gap > _AS_GOOD_AS_REACHED * weight) | self._broker.lots[symbol].can_order(
            gap * equity, price
        )
        return (gap > SAME_WEIGHT) & is_far

    def decide(self, step: Step, listing: Listing) -> list[TradeDecision]:
        """Sales are ordered first, so that they fund the purchases."""
        state, holdings, decisions, purchases = self._state, self._state.holdings, [], []
        targets, trims = state.unfilled(), {}
        if self._has_caps:
            trims = risk.trims(step.weights, self._limits)
            targets = trims | risk.capped(targets, step.weights | trims, self._limits)
        exits = risk.forced_exits(state, listing.symbols)
        if not targets and not exits:
            return []
        for bar in step.bars:
            if (symbol := bar.symbol) not in targets and symbol not in exits:
                continue
            holding, instrument = holdings[symbol], listing.instruments[symbol]
            weight, target = holding.value / state.equity, targets.get(symbol, 0.0)
            decision = TradeDecision(
                symbol, step.time, holding.price, weight, target, "rebalance", holding.wanted
            )
            if symbol in exits:
                step.cancel(holding)
                self._exit(decision, exits[symbol], instrument)
            elif symbol in trims and target < weight:
                step.cancel(holding)
                self._trim(decision, trims[symbol], instrument)
            elif holding.order and holding.order.limit:
                continue
            elif symbol not in listing.symbols or self._is_reached(decision, holding):
                holding.want(None)
                continue
            elif target > weight:
                purchases.append(decision)
            elif self._passes(decision, "SELL", instrument):
                self._sell(decision)
            decisions.append(decision)
        if purchases:
            self._buy(purchases, listing)
        return decisions

    def _is_reached(self, decision: TradeDecision, holding: Holding) -> bool:
        """Prices may carry a position past its target while it waits. A purchase then becomes no sale."""
        side: Side = "BUY" if decision.target > decision.weight else "SELL"
        holding.wanted_side = holding.wanted_side or side
        if side != holding.wanted_side or (side == "SELL" and holding.is_dust):
            return True
        if side == "BUY" and has_passed_an_exit(holding):
            return True
        is_capped = decision.target != decision.answer and decision.target > 0
        return is_capped and not self._differs(
            decision.symbol, decision.target, decision.weight, self._state.equity, holding.price
        )

    def _exit(self, decision: TradeDecision, reason: str, instrument: Instrument) -> None:
        holding, decision.target, decision.answer = self._state.holdings[decision.symbol], 0.0, None
        if self._force_sale(decision, reason, instrument):
            holding.note_exit()

    def _trim(self, decision: TradeDecision, allowed: float, instrument: Instrument) -> None:
        """Always sell down to the cap. Sell further only if the strategy's own sale passes the checks."""
        has_a_limit = self._state.holdings[decision.symbol].limit
        if decision.target < allowed and (has_a_limit or not self._passes(decision, "SELL", instrument)):
            decision.target, decision.answer = allowed, None
        self._force_sale(decision, "over_limit", instrument)

    def _force_sale(self, decision: TradeDecision, reason: str, instrument: Instrument) -> bool:
        """Sell without the usual checks. Returns False if the symbol is not trading."""
        market = risk.check_market(instrument)
        decision.override, decision.checks = reason, (market,)
        decision.reason = reason if market.passed else market.name
        if market.passed:
            self._sell(decision)
        return market.passed

    def _sell(self, decision: TradeDecision) -> None:
        holding = self._state.holdings[decision.symbol]
        limit = 0.0 if decision.override else holding.limit
        price = max(holding.price, limit)
        quantity = self._quantity_of(decision, price) if decision.target else holding.quantity
        if order := self._note(decision, self._broker.sell(decision.symbol, quantity, decision.time, limit)):
            order.enough = _FILLED_ENOUGH * quantity
        elif decision.answer is not None:
            holding.want(None)

    def _buy(self, purchases: list[TradeDecision], listing: Listing) -> None:
        """A purchase that lacks the cash of a sale that has to wait, waits with it."""
        state, total_cap = self._state, self._limits.max_total_exposure
        funds, committed = self._means()
        for decision in purchases:
            symbol, holding = decision.symbol, state.holdings[decision.symbol]
            room = total_cap * state.equity - committed if total_cap < 1 else math.inf  # else cash is the cap
            within_cap = self._has_room if room > 0 else self._no_room
            if not self._passes(decision, "BUY", listing.instruments[symbol], within_cap):
                continue
            price = min(holding.price, holding.limit or math.inf)
            quantity = self._quantity_of(decision, price)
            allowed = quantity
            if total_cap < 1:
                allowed = min(quantity, self._broker.lots[symbol].worth(room, price))
            order = self._broker.buy(symbol, allowed, decision.time, funds, holding.limit)
            if order := self._note(decision, order):
                is_short = order.quantity < quantity and self._a_sale_waits()
                order.enough = quantity if is_short else _FILLED_ENOUGH * quantity
                funds -= order.reserved
                committed += float(order.reserved)
            elif not self._a_sale_waits():
                holding.want(None)

    def _a_sale_waits(self) -> bool:
        for each in self._state.holdings.values():
            if order := each.order:
                if order.limit and order.side == "SELL":
                    return True
            elif each.wanted is not None and each.wanted * self._state.equity < each.value:
                return True
        return False

    def _means(self) -> tuple[Decimal, float]:
        """The cash to spend and the value invested, once all but the limit sales have filled."""
        state = self._state
        funds, committed = state.cash, state.invested
        for holding in state.holdings.values():
            if (order := holding.order) is None or (order.limit and order.side == "SELL"):
                continue
            if order.side == "SELL":
                funds += self._broker.proceeds(order)
                committed -= float(order.quantity) * holding.price
            else:
                funds -= order.reserved
                committed += float(order.reserved)
        return funds, committed

    def _quantity_of(self, decision: TradeDecision, price: float) -> Decimal:
        """What it takes to have the target weight at that price."""
        gain = self._state.holdings[decision.symbol].units * (price - decision.price)
        value = (decision.target - decision.weight) * self._state.equity - (1 - decision.target) * gain
        return self._broker.lots[decision.symbol].worth(abs(value), price)

    def _passes(self, decision: TradeDecision, side: Side, instrument: Instrument, *more: Check) -> bool:
        holding = self._state.holdings[decision.symbol]
        decision.checks = risk.check_order(self._state, holding, instrument, side, decision.time) + more
        for check in decision.checks:
            if not check.passed:
                decision.reason = check.name
                return False
        return True

    def _note(self, decision: TradeDecision, order: Order | None) -> Order | None:
        decision.checks += (_LARGE_ENOUGH if order else _TOO_SMALL,)
        if order:
            price = order.limit if order.limit and not order.crosses else decision.price
            size = float(order.quantity) * price / self._state.equity
            order.answer, order.reason = (
                decision.answer,
                decision.override or ("limit" if order.limit else "strategy"),
            )
            if order.limit:
                decision.reason = "limit_order"  # its wait starts with its fill
            else:
                risk.start_wait(self._state.holdings[order.symbol], order.side, decision.time, self._limits)
            decision.order, decision.ordered = order, size if order.side == "BUY" else -size
        else:
            decision.reason = "below_minimum"
        return order


def _exits_in(target: Target | None) -> Exits:
    return Exits(target.stop or 0.0, target.take_profit or 0.0, target.trail or 0.0) if target else NO_EXITS


def has_passed_an_exit(holding: Holding) -> bool:
    """A purchase that has had to wait is given up if it would be sold again at once."""
    price = min(holding.price, holding.limit or math.inf)
    return price <= holding.exits.stop or 0 < holding.exits.take_profit < price
