"""Risk limits. They outrank the policy and the debate, and each refusal has its reason."""

from functools import lru_cache
from typing import NamedTuple

from remem.contracts.executor import Side, TradingState
from remem.contracts.feed import Instrument
from remem.portfolio.state import Holding, PortfolioState
from remem.settings.trading import RiskSettings
from remem.times import DAY, iso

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


def watch_losses(state: PortfolioState, equity_before: float, settings: RiskSettings) -> None:
    """Move between the states, once the state is marked. A bar that closes at midnight ends its day."""
    day = (state.time - 1) // DAY
    if day > state.day:
        state.day, state.day_start_equity, state.reducing = day, equity_before, ""
    if state.equity > state.peak_equity:
        state.peak_equity = state.equity
    loss = 1 - state.equity / state.day_start_equity
    if 0 < settings.daily_loss <= loss and not state.reducing:
        state.reducing = f"Down {loss:.1%} today, past the daily limit of {settings.daily_loss:.1%}."
    drawdown = state.drawdown
    if 0 < settings.max_drawdown <= drawdown and not state.halted:
        state.halted_at, state.exposure_at_halt = state.time, state.exposure_sum / max(state.steps, 1)
        state.halted = (
            f"Equity fell {drawdown:.1%} from its peak, past the limit of {settings.max_drawdown:.1%}."
        )


def forced_exit(state: PortfolioState, holding: Holding, traded: bool) -> str | None:
    """Why the whole position must go, whatever the strategy, the band or the minimum hold say."""
    if holding.stop_hit:
        return "stop_loss"
    if state.halted:
        return "halt_exit"
    if holding.flatten:
        return "flatten"
    return None if traded else "symbol_removed"


def check_order(
    state: PortfolioState, holding: Holding, rules: Instrument, side: Side, time: int
) -> list[Check]:
    """The checks on an order that the strategy wants. The first that fails refuses it."""
    market, paused = check_market(rules), _PAUSED if state.paused or holding.paused else _NOT_PAUSED
    if side == "SELL":
        return [market, paused, _wait(_HELD_LONG_ENOUGH, holding.sell_after, time)]
    return [
        market,
        paused,
        Check("halted", False, state.halted) if state.halted else _NOT_HALTED,
        Check("daily_loss", False, state.reducing) if state.reducing else _NOT_REDUCING,
        _wait(_COOLED_DOWN, holding.buy_after, time),
    ]


def check_market(rules: Instrument) -> Check:
    return _check_status(rules.status)


@lru_cache
def _check_status(status: str) -> Check:
    return Check("not_trading", status == "TRADING", f"The exchange lists the symbol as {status}.")


def _wait(over: Check, until: int, time: int) -> Check:
    if time >= until:
        return over
    return Check(over.name, False, over.detail.replace("is over", f"lasts until {iso(until)}"))
