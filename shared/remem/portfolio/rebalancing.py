"""Turns a strategy's answer into orders, within the risk limits. Weights are fractions of equity."""

import math
from collections.abc import Iterable, Mapping
from decimal import Decimal
from typing import Any

import numpy as np

from remem.contracts.feed import Instrument
from remem.market.candles import Bools, Floats
from remem.portfolio import risk
from remem.portfolio.broker import Broker, best_price
from remem.portfolio.caps import Caps
from remem.portfolio.lots import Amount
from remem.portfolio.risk import Check
from remem.portfolio.state import NO_EXITS, Exits, Holding, Order, PortfolioState
from remem.portfolio.steps import SAME_WEIGHT, Listing, Step, TradeDecision
from remem.portfolio.targets import Allocation, Target
from remem.settings.trading import BrokerSettings, RiskSettings

_AS_GOOD_AS_REACHED = 0.01
"""A position within this fraction of its target, and less than the smallest order away, is left alone."""
_FILLED_ENOUGH = Decimal("0.9")
"""An order that cash or the exchange cut to less than this is tried again."""

_LARGE_ENOUGH, _TOO_SMALL = (
    Check("below_minimum", passed, f"The order is {word} what the exchange's minimum and free cash allow.")
    for passed, word in ((True, "within"), (False, "below"))
)


class Rebalancer:
    def __init__(
        self, state: PortfolioState, broker: Broker, limits: RiskSettings, costs: BrokerSettings
    ) -> None:
        self._state, self._broker, self._limits = state, broker, limits
        self._caps, self._max_leverage = Caps.of(limits, costs), costs.max_leverage
        self._has_caps = self._caps.bind
        symbol, total = (min(cap, costs.max_leverage) for cap in self._caps)
        caps = f"{total:.0%} in all and {symbol:.0%} a symbol"
        self._has_room = Check("exposure_limit", True, f"There is room under the caps of {caps}.")
        self._no_room = Check("exposure_limit", False, f"There is no room under the caps of {caps}.")

    def rest(self, answer: Allocation, step: Step) -> None:
        """An answer's resting orders replace those of the one before."""
        is_live = step.now is not None and step.now > step.time
        for symbol, holding in self._state.holdings.items():
            target = answer.orders.get(symbol)
            if not (target or holding.limit or holding.deferred or any(holding.exits + holding.next_exits)):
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
        order = holding.order
        is_replaced = bool(
            order and order.limit and (order.answer, order.limit) != (target.weight, holding.limit)
        )
        if is_replaced:
            step.cancel(holding)
        holding.next_exits = NO_EXITS
        if holding.is_against(target.weight):
            holding.next_exits = exits
        elif target.weight or any(exits) or holding.is_dust:
            holding.exits = exits
        return is_replaced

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
            and each.open_after <= time
            and float(state.cash) * self._max_leverage < self._broker.lots[symbol].instrument.min_notional
            for symbol, each in state.holdings.items()
        )

    def withdraw_barred(self, step: Step, listing: Listing) -> None:
        """Cancel the limit orders that could not be placed now. Their answers are tried again on each bar."""
        state = self._state
        for symbol, holding in state.holdings.items():
            if (order := holding.order) and order.limit:
                checks = risk.check_order(
                    state, holding, listing.instruments[symbol], step.time, opens=order.opens
                )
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
        is_far = (gap > _AS_GOOD_AS_REACHED * abs(weight)) | self._broker.lots[symbol].can_order(
            gap * equity, price
        )
        return (gap > SAME_WEIGHT) & is_far

    def decide(self, step: Step, listing: Listing) -> list[TradeDecision]:
        """Positions are reduced first, so that they fund those that are opened."""
        state, holdings, decisions, openings = self._state, self._state.holdings, [], []
        targets, trims = state.unfilled(), {}
        if self._has_caps:
            trims = self._caps.trims(step.weights)
            targets = trims | self._caps.allowed(targets, step.weights | trims)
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
            elif symbol in trims and self._needs_a_trim(decision, instrument):
                step.cancel(holding)
                self._trim(decision, trims[symbol], instrument)
            elif holding.order and holding.order.limit:
                continue
            elif symbol not in listing.symbols or self._is_reached(decision, holding):
                holding.want(None)
                continue
            elif decision.opens and not decision.flips:
                openings.append(decision)
            elif self._passes(decision, instrument, opens=False):
                if decision.flips and self._may_open(decision, instrument):
                    openings.append(decision)
                else:
                    self._reduce(decision)
            decisions.append(decision)
        if openings:
            self._open(openings, listing)
        return decisions

    def _is_reached(self, decision: TradeDecision, holding: Holding) -> bool:
        """Prices may carry a position past its target while it waits. A purchase then becomes no sale."""
        side, opens = decision.side, decision.opens
        holding.wanted_side = holding.wanted_side or side
        if side != holding.wanted_side or (not opens and holding.is_dust):
            return True
        if opens and not decision.flips and has_passed_an_exit(holding, decision.target):
            return True
        is_capped = decision.target not in (decision.answer, 0)
        return is_capped and not self._differs(
            decision.symbol, decision.target, decision.weight, self._state.equity, holding.price
        )

    def _may_open(self, flip: TradeDecision, instrument: Instrument) -> bool:
        holding = self._state.holdings[flip.symbol]
        checks = risk.check_order(self._state, holding, instrument, flip.time, opens=True)
        return all(check.passed for check in checks) and not has_passed_an_exit(holding, flip.target)

    def _needs_a_trim(self, decision: TradeDecision, instrument: Instrument) -> bool:
        """A flip that can be made at once leaves nothing to trim."""
        if not decision.flips:
            return abs(decision.target) < abs(decision.weight)
        holding = self._state.holdings[decision.symbol]
        return bool(holding.limit or holding.order) or not self._passes(decision, instrument, opens=False)

    def _exit(self, decision: TradeDecision, reason: str, instrument: Instrument) -> None:
        holding, decision.target, decision.answer = self._state.holdings[decision.symbol], 0.0, None
        if self._force(decision, reason, instrument):
            holding.note_exit()

    def _trim(self, decision: TradeDecision, allowed: float, instrument: Instrument) -> None:
        """Always reduce to the cap. Go further only if the strategy's own order passes the checks."""
        has_a_limit = self._state.holdings[decision.symbol].limit
        goes_further = decision.flips or abs(decision.target) < abs(allowed)
        if goes_further and (has_a_limit or not self._passes(decision, instrument, opens=False)):
            decision.target, decision.answer = allowed, None
        self._force(decision, "over_limit", instrument)

    def _force(self, decision: TradeDecision, reason: str, instrument: Instrument) -> bool:
        """Reduce without the usual checks. Returns False if the symbol is not trading."""
        market = risk.check_market(instrument)
        decision.override, decision.checks = reason, (market,)
        decision.reason = reason if market.passed else market.name
        if market.passed:
            self._reduce(decision)
        return market.passed

    def _reduce(self, decision: TradeDecision) -> None:
        """A flip that may open nothing only closes. The rest of its answer is tried again on each bar."""
        holding = self._state.holdings[decision.symbol]
        if decision.flips:
            decision.target, decision.answer = 0.0, None
            decision.reason = decision.override or "close_only"
        limit = 0.0 if decision.override else holding.limit
        price = best_price(holding.closing_side, holding.price, limit)
        quantity = self._quantity_of(decision, price) if decision.target else abs(holding.quantity)
        order = self._broker.reduce(decision.symbol, quantity, decision.time, limit)
        if order := self._note(decision, order):
            order.enough = _FILLED_ENOUGH * quantity
        elif decision.answer is not None:
            holding.want(None)

    def _open(self, openings: list[TradeDecision], listing: Listing) -> None:
        """One that lacks the funds of a reduction that has to wait, waits with it."""
        state, broker, total_cap = self._state, self._broker, self._caps.total
        funds, committed = self._means()
        if state.is_margin:  # a flip to a smaller position frees margin for the others
            openings.sort(key=lambda each: min(abs(each.target) - abs(each.weight), 0))
        for decision in openings:
            symbol, holding, side = decision.symbol, state.holdings[decision.symbol], decision.side
            room = total_cap * state.equity - committed
            within_cap = self._has_room if room > 0 or decision.flips else self._no_room
            if not self._passes(decision, listing.instruments[symbol], within_cap, opens=True):
                continue
            price = best_price(side, holding.price, holding.limit)
            allowed = quantity = self._quantity_of(decision, price)
            if room < math.inf:
                freed = 2 * abs(holding.units) * price if decision.flips else 0.0
                allowed = min(quantity, broker.lots[symbol].worth(room + freed, price))
            order = broker.open(symbol, side, allowed, decision.time, funds, holding.limit)
            if order := self._note(decision, order):
                falls_short = order.quantity < quantity and self._a_reduction_waits()
                order.enough = quantity if falls_short else _FILLED_ENOUGH * quantity
                funds = broker.funds() if decision.flips else funds - order.reserved
                committed += broker.exposure_added(order)
            elif not self._a_reduction_waits():
                holding.want(None)

    def _a_reduction_waits(self) -> bool:
        for each in self._state.holdings.values():
            if order := each.order:
                if order.limit and order.side == each.closing_side:
                    return True
            elif each.wanted is not None and abs(each.wanted) * self._state.equity < abs(each.value):
                return True
        return False

    def _means(self) -> tuple[Decimal, float]:
        """The funds to spend and the value of all positions, once the orders have filled."""
        committed = self._state.gross
        for holding in self._state.holdings.values():
            if holding.order:
                committed += self._broker.exposure_added(holding.order)
        return self._broker.funds(), committed

    def _quantity_of(self, decision: TradeDecision, price: float) -> Decimal:
        """What it takes to have the target weight at that price."""
        gain = self._state.holdings[decision.symbol].units * (price - decision.price)
        value = (decision.target - decision.weight) * self._state.equity - (1 - decision.target) * gain
        return self._broker.lots[decision.symbol].worth(abs(value), price)

    def _passes(self, decision: TradeDecision, instrument: Instrument, *more: Check, opens: bool) -> bool:
        holding = self._state.holdings[decision.symbol]
        decision.checks = (
            risk.check_order(self._state, holding, instrument, decision.time, opens=opens) + more
        )
        for check in decision.checks:
            if not check.passed:
                decision.reason = check.name
                return False
        return True

    def _note(self, decision: TradeDecision, order: Order | None) -> Order | None:
        decision.checks += (_LARGE_ENOUGH if order else _TOO_SMALL,)
        if order:
            price = order.limit if order.limit and not order.crosses else decision.price
            order.answer, order.reason = (
                decision.answer,
                decision.override or ("limit" if order.limit else "strategy"),
            )
            if order.limit:
                decision.reason = "limit_order"  # its wait starts with its fill
            else:
                holding = self._state.holdings[order.symbol]
                risk.start_wait(holding, decision.time, self._limits, opens=order.opens)
            decision.order, decision.ordered = order, float(order.coins) * price / self._state.equity
        else:
            decision.reason = "below_minimum"
        return order


def _exits_in(target: Target | None) -> Exits:
    return Exits(target.stop or 0.0, target.take_profit or 0.0, target.trail or 0.0) if target else NO_EXITS


def has_passed_an_exit(holding: Holding, weight: float) -> bool:
    """An order for that weight that has had to wait is given up if it would be closed again at once."""
    stop, take_profit, _ = holding.exits_for(weight)
    price = best_price("BUY" if weight > 0 else "SELL", holding.price, holding.limit)
    if weight > 0:
        return price <= stop or 0 < take_profit < price
    return 0 < stop <= price or price < take_profit
