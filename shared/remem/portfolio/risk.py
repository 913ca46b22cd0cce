"""Risk limits. They outrank the policy and the debate, and each refusal has its reason."""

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
    paused = state.paused or holding.paused
    checks = [
        check_market(rules),
        Check("paused", not paused, "Trading is paused." if paused else "Trading is not paused."),
    ]
    if side == "SELL":
        return [*checks, _wait("min_hold", "The minimum hold", holding.sell_after, time)]
    return [
        *checks,
        Check("halted", not state.halted, state.halted or "The drawdown is within its limit."),
        Check("daily_loss", not state.reducing, state.reducing or "Today's result is within its limit."),
        _wait("cooldown", "The cooldown after a sale", holding.buy_after, time),
    ]


def check_market(rules: Instrument) -> Check:
    return Check(
        "not_trading", rules.status == "TRADING", f"The exchange lists the symbol as {rules.status}."
    )


def _wait(name: str, what: str, until: int, time: int) -> Check:
    return Check(
        name, time >= until, f"{what} is over." if time >= until else f"{what} lasts until {iso(until)}."
    )
