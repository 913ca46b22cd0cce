"""Turns a strategy's signals into orders, through the cost gate and the risk limits.

Exposures are fractions of the symbol's share of equity. Weights are fractions of all equity.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from decimal import Decimal

from remem.contracts.executor import Side
from remem.market.timescale import Timescale
from remem.money import to_decimal
from remem.portfolio import gate, risk
from remem.portfolio.broker import Broker
from remem.portfolio.gate import Signal
from remem.portfolio.risk import Check
from remem.portfolio.state import Holding, PortfolioState
from remem.portfolio.steps import Listing, Step, TradeDecision
from remem.settings.trading import BrokerSettings, GateSettings, RiskSettings
from remem.times import MINUTE

SAME_WEIGHT = 1e-9
FILLED_ENOUGH = 0.9
"""A changed target whose purchase was cut by cash to less than this is tried again."""
_LARGE_ENOUGH, _TOO_SMALL = (
    Check("below_minimum", passed, f"The order is {word} what the exchange's minimum and free cash allow.")
    for passed, word in ((True, "within"), (False, "below"))
)


@dataclass(frozen=True)
class TradingRules:
    """How one portfolio trades what its strategy wants."""

    broker: BrokerSettings
    gate: GateSettings
    risk: RiskSettings
    within_share: bool = True
    """Whether each symbol keeps to its equal share of equity."""
    changes_in_full: bool = False
    """Whether a changed target is traded all the way, rather than only when it leaves the band."""
    rebalances: bool = True
    """Whether a position that drifts out of its band, or over a cap, is traded back."""
    quantity: Decimal | None = None
    """A fixed amount to buy, in place of the target's worth."""

    def cap(self, share: float) -> float:
        """The most exposure that one symbol may be given."""
        cap = min(self.risk.max_symbol_exposure / share, 1.0 if self.within_share else math.inf)
        return cap if self.rebalances else min(cap, self.risk.max_total_exposure)


class Rebalancer:
    def __init__(
        self, state: PortfolioState, broker: Broker, rules: TradingRules, listing: Listing, scale: Timescale
    ) -> None:
        self._state, self._broker, self._rules, self._listing = state, broker, rules, listing
        self._horizon, self._share, self._cap = scale.horizon, listing.share, rules.cap(listing.share)
        self._min_hold = round(rules.risk.min_hold_minutes * MINUTE)
        self._cooldown = round(rules.risk.cooldown_minutes * MINUTE)
        self._caps_text = (
            f"The caps are {rules.risk.max_total_exposure:.0%} in all "
            f"and {rules.risk.max_symbol_exposure:.0%} a symbol."
        )

    def exposure(self, symbol: str) -> float:
        holding = self._state.holdings[symbol]
        return holding.units * holding.price / (self._state.equity * self._share)

    def decide(self, step: Step, signals: Mapping[str, Signal]) -> list[TradeDecision]:
        """One decision for each bar. Sales are ordered first, so that they fund the purchases."""
        decisions = [self._aim(step, bar.symbol, signals.get(bar.symbol)) for bar in step.bars]
        if step.late:
            return decisions
        self._scale_to_total(decisions)
        purchases = [(each, change) for each in decisions if (change := self._sell_or_plan_purchase(each))]
        if purchases:
            self._buy(purchases, a_sale_waits=any(each.reason == "min_hold" for each in decisions))
        return decisions

    def _aim(self, step: Step, symbol: str, signal: Signal | None) -> TradeDecision:
        holding, exposure = self._state.holdings[symbol], self.exposure(symbol)
        decision = TradeDecision(symbol, step.time, holding.price, exposure, exposure)
        if step.late:
            decision.reason = "late"
            decision.checks = [Check("late", False, "The bar arrived too late to trade on.")]
        elif symbol not in self._listing.symbols:
            decision.reason = "not_traded"
        elif signal is None:
            decision.reason = "warming_up"
        else:
            cost_bps = self._broker.cost_bps(symbol, holding.price)
            aim = gate.aim(signal, holding.level, cost_bps, self._rules.gate)
            decision.signal, decision.aim, decision.target = signal, aim, min(aim.target, self._cap)
            if self._rules.changes_in_full:
                self._notice_change(symbol, decision.target * self._share)
        return decision

    def _notice_change(self, symbol: str, weight: float) -> None:
        holding = self._state.holdings[symbol]
        before, holding.target_weight = holding.target_weight, weight
        if before is None:
            holding.retarget = self._rules.rebalances or self._broker.is_dust(symbol)
        elif self._rules.quantity:
            holding.retarget |= bool(before) != bool(weight)
        else:
            holding.retarget |= abs(weight - before) > SAME_WEIGHT

    def _scale_to_total(self, decisions: list[TradeDecision]) -> None:
        """Fit all targets under the total cap. Symbols without a target count as they stand."""
        limit = self._rules.risk.max_total_exposure
        if limit >= 1 or not self._rules.rebalances:
            return
        aimed = {each.symbol: each for each in decisions if each.aim}
        wanted = sum(each.target for each in aimed.values()) * self._share
        others = sum(self.exposure(symbol) for symbol in self._state.holdings if symbol not in aimed)
        room = max(limit - others * self._share, 0.0)
        if wanted > room:
            for decision in aimed.values():
                decision.target *= room / wanted

    def _sell_or_plan_purchase(self, decision: TradeDecision) -> float:
        """Returns the exposure to buy, if any."""
        symbol, holding = decision.symbol, self._state.holdings[decision.symbol]
        if reason := risk.forced_exit(self._state, holding, symbol in self._listing.symbols):
            if not self._broker.is_dust(symbol):
                decision.reason, decision.target = reason, 0.0
                self._exit(decision)
                return 0.0
            holding.stop_hit = holding.flatten = False
        if decision.aim is None:
            return 0.0
        decision.band = gate.band_around(decision.target, self._cap, self._rules.gate)
        if decision.exposure > decision.target and self._is_over_limit(decision.exposure):
            decision.reason = "over_limit"
            self._exit(decision)
            return 0.0
        decision.planned = change = self._change(decision, holding, decision.aim.tilted)
        if not change:
            holding.level, holding.retarget = decision.aim.level, False
            return 0.0
        decision.reason = "tilt" if decision.aim.tilted else "rebalance"
        if change < 0 and self._passes(decision, "SELL"):
            self._order(decision, "SELL", -change)
        return max(change, 0.0)

    def _change(self, decision: TradeDecision, holding: Holding, tilted: bool) -> float:
        """The exposure that is worth trading now."""
        target, exposure = decision.target, decision.exposure
        if target == 0:
            return 0.0 if self._broker.is_dust(decision.symbol) else -exposure
        if not self._rules.rebalances:
            if not holding.retarget:
                return 0.0
            return target if self._broker.is_dust(decision.symbol) else target - exposure
        destination = gate.approach(target, exposure, decision.band, tilted or holding.retarget)
        return 0.0 if destination is None else destination - exposure

    def _is_over_limit(self, exposure: float) -> bool:
        over_own = (exposure - self._cap) * self._share
        over_total = self._state.invested / self._state.equity - self._rules.risk.max_total_exposure
        return self._rules.rebalances and max(over_own, over_total) > risk.DRIFT_ALLOWED

    def _exit(self, decision: TradeDecision) -> None:
        """A sale that a limit calls for. Only a closed market holds it up."""
        decision.override, decision.planned = decision.reason, decision.target - decision.exposure
        check = risk.check_market(self._listing.instruments[decision.symbol])
        decision.checks = [check]
        if not check.passed:
            decision.reason = check.name
            return
        self._order(decision, "SELL", decision.exposure - decision.target)
        if decision.order and decision.reason != "over_limit":
            holding = self._state.holdings[decision.symbol]
            holding.level = holding.target_weight = None
            if holding.stop_hit:
                holding.buy_after = max(holding.buy_after, decision.time + self._horizon)

    def _buy(self, purchases: list[tuple[TradeDecision, float]], *, a_sale_waits: bool) -> None:
        """A changed target that lacks the cash of a waiting sale is tried again."""
        state, limits = self._state, self._rules.risk
        funds, committed = self._means()
        for decision, change in purchases:
            holding, total = state.holdings[decision.symbol], committed / state.equity
            in_full = holding.retarget
            room = limits.max_total_exposure - total
            detail = f"{total:.1%} of equity is invested. {self._caps_text}"
            if self._passes(decision, "BUY", Check("exposure_limit", room > 0, detail)):
                self._order(decision, "BUY", min(change, room / self._share), funds)
            if decision.order:
                funds -= decision.order.reserved
                committed += float(decision.order.reserved)
            if in_full and a_sale_waits and decision.ordered < FILLED_ENOUGH * change:
                holding.retarget = True

    def _means(self) -> tuple[Decimal, float]:
        """The cash to spend, and what is invested or on order.

        Pending sales count only where a target is traded in full. Elsewhere the band tops a purchase up.
        """
        state = self._state
        reserved = state.reserved
        funds, committed = state.cash - reserved, state.invested + float(reserved)
        for order in state.pending_orders if self._rules.changes_in_full else ():
            if order.side == "SELL":
                funds += self._broker.proceeds(order)
                committed -= float(order.quantity) * state.holdings[order.symbol].price
        return funds, committed

    def _passes(self, decision: TradeDecision, side: Side, *more: Check) -> bool:
        holding, rules = self._state.holdings[decision.symbol], self._listing.instruments[decision.symbol]
        decision.checks = [*risk.check_order(self._state, holding, rules, side, decision.time), *more]
        for check in decision.checks:
            if not check.passed:
                decision.reason = check.name
                return False
        holding.level = decision.aim.level if decision.aim else None
        return True

    def _order(
        self, decision: TradeDecision, side: Side, change: float, funds: Decimal | None = None
    ) -> None:
        symbol, holding = decision.symbol, self._state.holdings[decision.symbol]
        quantity = to_decimal(change * self._share * self._state.equity / holding.price)
        if side == "BUY":
            order = self._broker.buy(symbol, self._rules.quantity or quantity, decision.time, funds)
        else:
            everything = change >= decision.exposure
            order = self._broker.sell(symbol, holding.quantity if everything else quantity, decision.time)
        decision.checks = [*decision.checks, _LARGE_ENOUGH if order else _TOO_SMALL]
        if order:
            decision.order, order.in_full = order, holding.retarget
            size = float(order.quantity) * holding.price / (self._state.equity * self._share)
            decision.ordered = size if side == "BUY" else -size
            self._start_waits(holding, side, decision.time)
        else:
            decision.reason = "below_minimum"
        holding.retarget = False

    def _start_waits(self, holding: Holding, side: Side, time: int) -> None:
        if side == "BUY":
            holding.sell_after = time + self._min_hold
        else:
            holding.buy_after = max(holding.buy_after, time + self._cooldown)
