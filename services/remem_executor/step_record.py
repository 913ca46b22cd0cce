"""The engine reports only the trades that it ordered or refused. The log also tells why the rest was held."""

from collections.abc import Mapping
from dataclasses import replace

from remem.portfolio.account import Account
from remem.portfolio.risk import Check
from remem.portfolio.steps import SAME_WEIGHT, Step, TradeDecision
from remem.strategies.aims import Aim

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
    if decision.override == "over_limit" and aim.target < decision.target:
        return None  # it had left the position to grow, and only the cap is behind this sale
    if decision.is_cut and decision.target < aim.target - SAME_WEIGHT:
        return aim._replace(target=decision.target, band=0.0)
    return aim


def _hold(account: Account, step: Step, symbol: str, reason: str) -> TradeDecision:
    holding = account.state.holdings[symbol]
    weight = holding.value / account.state.equity
    decision = TradeDecision(symbol, step.time, holding.price, weight, weight, reason)
    if step.late:
        decision.reason, decision.checks = "late", (_LATE,)
    elif symbol not in account.listing.symbols:
        decision.reason = "not_traded"
    elif holding.order and holding.order.limit:
        decision.reason = "order_resting"
    return decision
