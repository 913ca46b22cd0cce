"""Risk limits. They outrank every strategy, and each refusal has its reason."""

from collections.abc import Collection, Mapping
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from remem.contracts.executor import Side, TradingState
from remem.contracts.feed import Instrument
from remem.market.candles import Floats
from remem.portfolio.state import Holding, PortfolioState
from remem.settings.trading import RiskSettings
from remem.times import DAY, MINUTE, iso

DRIFT_ALLOWED = 0.02
"""How far, in fractions of equity, rising prices may carry a position past its cap before it is trimmed."""


class Check(NamedTuple):
    name: str
    passed: bool
    detail: str


_PAUSED, _NOT_PAUSED = (
    Check("paused", False, "Trading is paused."),
    Check("paused", True, "Trading is not paused."),
)
_NOT_HALTED = Check("halted", True, "The drawdown is within its limit.")
_NOT_REDUCING = Check("daily_loss", True, "Today's result is within its limit.")
_HELD_LONG_ENOUGH = Check("min_hold", True, "The minimum hold is over.")
_COOLED_DOWN = Check("cooldown", True, "The cooldown after a sale is over.")


def trading_state(state: PortfolioState) -> TradingState:
    return "halted" if state.halted else "reducing" if state.reducing else "active"


def stop_price(holding: Holding, settings: RiskSettings) -> float:
    """Zero when there is no stop."""
    return holding.average_cost * (1 - settings.stop_loss) if settings.stop_loss else 0.0


def within_caps(weights: Floats, settings: RiskSettings) -> Floats:
    """What `capped` makes of each row of weights if no other position is held. NaN stays NaN."""
    allowed = np.minimum(weights, settings.max_symbol_exposure)
    if (total_cap := settings.max_total_exposure) < 1:
        totals = np.nansum(allowed, axis=-1, keepdims=True)
        allowed *= np.divide(total_cap, totals, out=np.ones_like(totals), where=totals > total_cap)
    return allowed


def capped(
    answers: Mapping[str, float], present: Mapping[str, float], settings: RiskSettings
) -> dict[str, float]:
    """What the caps allow of these weights, beside the present positions that are to stay as they are."""
    targets = {symbol: min(weight, settings.max_symbol_exposure) for symbol, weight in answers.items()}
    if (room := settings.max_total_exposure) == 1:
        return targets
    if staying := sum(weight for symbol, weight in present.items() if symbol not in answers):
        room = max(room, sum(present.values())) - staying  # drift past the cap is for `trims` to judge
    total = sum(targets.values())
    return {symbol: weight * room / total for symbol, weight in targets.items()} if total > room else targets


def trims(present: Mapping[str, float], settings: RiskSettings) -> dict[str, float]:
    """The positions that prices have carried too far past a cap, each with the weight that it may keep."""
    if sum(present.values()) > settings.max_total_exposure + DRIFT_ALLOWED:
        return {s: weight for s, weight in capped(present, {}, settings).items() if weight < present[s]}
    cap = settings.max_symbol_exposure
    return {symbol: cap for symbol, weight in present.items() if weight > cap + DRIFT_ALLOWED}


def watch_losses(state: PortfolioState, equity_before: float, settings: RiskSettings) -> None:
    """Move between the states, once the state is marked. A bar that closes at midnight ends its day."""
    day = (state.time - 1) // DAY
    if day > state.day:
        state.day, state.day_start_equity, state.reducing = day, equity_before, ""
    if state.equity > state.peak_equity:
        state.peak_equity = state.equity
    if settings.daily_loss and not state.reducing:
        loss = 1 - state.equity / state.day_start_equity
        if loss >= settings.daily_loss:
            state.reducing = f"Down {loss:.1%} today, past the daily limit of {settings.daily_loss:.1%}."
    if settings.max_drawdown and not state.halted and state.drawdown >= settings.max_drawdown:
        state.halted_at = state.time
        state.halted = (
            f"Equity fell {state.drawdown:.1%} from its peak, past the limit of {settings.max_drawdown:.1%}."
        )


def forced_exits(state: PortfolioState, traded: Collection[str]) -> dict[str, str]:
    """The positions that must go in full, whatever the strategy or the minimum hold say, with the reasons.

    What is too small to sell is let off.
    """
    exits = {}
    for symbol, holding in state.holdings.items():
        if holding.exit_due or holding.flatten or state.halted or symbol not in traded:
            if holding.is_dust:
                holding.exit_due, holding.flatten = "", False
            else:
                exits[symbol] = _why_forced(state, holding)
    return exits


def _why_forced(state: PortfolioState, holding: Holding) -> str:
    if holding.exit_due:
        return holding.exit_due
    if state.halted:
        return "halt_exit"
    return "flatten" if holding.flatten else "symbol_removed"


def check_order(
    state: PortfolioState, holding: Holding, rules: Instrument, side: Side, time: int
) -> tuple[Check, ...]:
    """The checks on an order that the strategy wants. The first that fails refuses it."""
    market, paused = check_market(rules), _PAUSED if state.paused or holding.paused else _NOT_PAUSED
    if side == "SELL":
        return market, paused, _wait(_HELD_LONG_ENOUGH, holding.sell_after, time)
    return (
        market,
        paused,
        Check("halted", False, state.halted) if state.halted else _NOT_HALTED,
        Check("daily_loss", False, state.reducing) if state.reducing else _NOT_REDUCING,
        _wait(_COOLED_DOWN, holding.buy_after, time),
    )


def start_wait(holding: Holding, side: Side, time: int, settings: RiskSettings) -> None:
    """A purchase starts the minimum hold, and a sale the cooldown."""
    if side == "BUY":
        holding.sell_after = time + round(settings.min_hold_minutes * MINUTE)
    else:
        holding.buy_after = max(holding.buy_after, time + round(settings.cooldown_minutes * MINUTE))


def check_market(rules: Instrument) -> Check:
    return _check_status(rules.status)


@lru_cache
def _check_status(status: str) -> Check:
    return Check("not_trading", status == "TRADING", f"The exchange lists the symbol as {status}.")


def _wait(over: Check, until: int, time: int) -> Check:
    if time >= until:
        return over
    return Check(over.name, False, over.detail.replace("is over", f"lasts until {iso(until)}"))
