"""Risk limits. They outrank every strategy, and each refusal has its reason."""

from collections.abc import Collection
from functools import lru_cache
from typing import NamedTuple

from remem.contracts.executor import TradingState
from remem.contracts.feed import Instrument
from remem.portfolio.state import Holding, PortfolioState
from remem.settings.trading import RiskSettings
from remem.times import DAY, MINUTE, iso

WIPED_OUT = "A liquidation has left nothing."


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
    return holding.average_cost * (1 - holding.sign * settings.stop_loss) if settings.stop_loss else 0.0


def watch_losses(state: PortfolioState, equity_before: float, settings: RiskSettings) -> None:
    """Move between the states, once the state is marked. A bar that closes at midnight ends its day."""
    day = (state.time - 1) // DAY
    if day > state.day:
        state.day, state.day_start_equity, state.reducing = day, equity_before, ""
    if state.equity > state.peak_equity:
        state.peak_equity = state.equity
    if state.is_wiped_out:
        state.halted, state.halted_at = WIPED_OUT, state.halted_at or state.time
    if settings.daily_loss and state.day_start_equity and not state.reducing:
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
    state: PortfolioState, holding: Holding, rules: Instrument, time: int, *, opens: bool
) -> tuple[Check, ...]:
    """The checks on an order that the strategy wants. The first that fails refuses it."""
    market, paused = check_market(rules), _PAUSED if state.paused or holding.paused else _NOT_PAUSED
    if not opens:
        return market, paused, _wait(_HELD_LONG_ENOUGH, holding.reduce_after, time)
    return (
        market,
        paused,
        Check("halted", False, state.halted) if state.halted else _NOT_HALTED,
        Check("daily_loss", False, state.reducing) if state.reducing else _NOT_REDUCING,
        _wait(_COOLED_DOWN, holding.open_after, time),
    )


def start_wait(holding: Holding, time: int, settings: RiskSettings, *, opens: bool) -> None:
    """An order that opens starts the minimum hold, and one that reduces the cooldown."""
    if opens:
        holding.reduce_after = time + round(settings.min_hold_minutes * MINUTE)
    else:
        holding.open_after = max(holding.open_after, time + round(settings.cooldown_minutes * MINUTE))


def check_market(rules: Instrument) -> Check:
    return _check_status(rules.status)


@lru_cache
def _check_status(status: str) -> Check:
    return Check("not_trading", status == "TRADING", f"The exchange lists the symbol as {status}.")


def _wait(over: Check, until: int, time: int) -> Check:
    if time >= until:
        return over
    return Check(over.name, False, over.detail.replace("is over", f"lasts until {iso(until)}"))
