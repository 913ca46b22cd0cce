"""Writes a step down. The engine reports only what it ordered or refused; the log also tells of each hold."""

from collections.abc import Mapping
from dataclasses import replace

from remem.contracts.executor import Activity, OrderStatus, PositionLeft, Trades
from remem.portfolio.account import Account
from remem.portfolio.risk import Check
from remem.portfolio.state import Execution, Order, PortfolioState
from remem.portfolio.steps import SAME_WEIGHT, Step, TradeDecision
from remem.strategies.aims import Aim
from remem_executor import notices
from remem_executor.decision_log import DecisionLog, Grounds
from remem_executor.ledger import Ledger

_LATE = Check("late", False, "The bar arrived too late to trade on.")


def every_decision(
    account: Account, step: Step, aims: Mapping[str, Aim], why_no_view: str
) -> list[tuple[TradeDecision, Aim | None]]:
    """One for each bar, after those for sales within it or at a last price. Each has the aim behind it."""
    made = {each.symbol: each for each in step.decisions if each.time == step.time}
    record: list[tuple[TradeDecision, Aim | None]] = [
        (each, None) for each in step.decisions if each.time != step.time
    ]
    for bar in step.bars:
        aim = aims.get(bar.symbol)
        if (decision := made.get(bar.symbol)) is None:
            record.append((_hold(account, step, bar.symbol, "in_band" if aim else why_no_view), aim))
        elif aim and aim.tilted and decision.reason == "rebalance":
            record.append((replace(decision, reason="tilt"), _after_limits(aim, decision)))
        else:
            record.append((decision, aim and _after_limits(aim, decision)))
    return record


def _after_limits(aim: Aim, decision: TradeDecision) -> Aim | None:
    """A strategy aims within the caps, but what else is held may leave less room than it reckoned with."""
    if decision.override == "over_limit" and (aim.target - decision.target) * decision.weight < 0:
        return None  # it had left the position to grow, and only the cap is behind this sale
    if decision.is_cut and abs(decision.target) < abs(aim.target) - SAME_WEIGHT:
        return aim._replace(target=decision.target, band=0.0)
    return aim


def _hold(account: Account, step: Step, symbol: str, reason: str) -> TradeDecision:
    holding = account.state.holdings[symbol]
    weight = account.state.weight_of(holding.value)
    decision = TradeDecision(symbol, step.time, holding.price, weight, weight, reason)
    if step.late:
        decision.reason, decision.checks = "late", (_LATE,)
    elif symbol not in account.listing.symbols:
        decision.reason = "not_traded"
    elif holding.order and holding.order.limit:
        decision.reason = "order_resting"
    return decision


def write_step(
    name: str,
    state: PortfolioState,
    step: Step,
    grounds: list[Grounds],
    told: list[notices.Notice],
    ledger: Ledger,
    log: DecisionLog,
) -> Activity:
    """Store a step's decisions, fills and events, and the state that it left."""
    decisions = [log.add(name, *each) for each in zip(step.decisions, grounds, strict=True)]
    closed: dict[int | None, OrderStatus] = {}

    def close(order: Order | Execution, status: OrderStatus) -> int | None:
        closed[decision_id := log.close_order(name, order.symbol, order.decided_at, status)] = status
        return decision_id

    for order in step.expired:
        close(order, "expired")
    for order in step.cancelled:
        close(order, "cancelled")
    fills = [
        ledger.add_fill(name, each, close(each, "filled"), is_margin=state.is_margin)
        for each in step.executions
    ]
    decisions = [
        each.model_copy(update={"order_status": closed[each.id]}) if each.id in closed else each
        for each in decisions
    ]
    for trip in step.round_trips:
        ledger.add_round_trip(name, trip)
    payments = [ledger.add_payment(name, each, state.currency) for each in step.transfers]
    for decision, summary in zip(step.decisions, decisions, strict=True):
        state.holdings[decision.symbol].logged = decision.reason, summary.target
    state.decisions += len(decisions)
    ledger.save_state(name, state)
    told = [*notices.of_liquidation(step, state.currency), *told]
    events = [ledger.add_event(name, step.time, kind, text) for kind, text in told]
    traded = {fill.symbol: state.holdings[fill.symbol] for fill in fills}
    positions = {
        symbol: PositionLeft(quantity=holding.quantity, weight=state.weight_of(holding.value))
        for symbol, holding in traded.items()
    }
    return Activity(decisions=decisions, fills=fills, payments=payments, events=events, positions=positions)


def as_trades(activities: Mapping[str, Activity]) -> Trades:
    return Trades(activities={name: each for name, each in activities.items() if each != Activity()})
