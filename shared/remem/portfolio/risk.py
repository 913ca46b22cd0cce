"""Risk limits. They outrank the policy and the debate, and each refusal has its reason."""

from typing import NamedTuple

from remem.contracts.executor import Command, Side, TradingState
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


def trading_state(book: PortfolioState) -> TradingState:
    return "halted" if book.halted else "reducing" if book.reducing else "active"


def stop_price(holding: Holding, settings: RiskSettings) -> float:
    """Zero when there is no stop."""
    return holding.average_cost * (1 - settings.stop_loss) if settings.stop_loss else 0.0


def watch_losses(book: PortfolioState, equity_before: float, settings: RiskSettings) -> None:
    """Move between the states, once the book is marked. A bar that closes at midnight ends its day."""
    day = (book.time - 1) // DAY
    if day > book.day:
        book.day, book.day_start_equity, book.reducing = day, equity_before, ""
    if book.equity > book.peak_equity:
        book.peak_equity = book.equity
    loss = 1 - book.equity / book.day_start_equity
    if 0 < settings.daily_loss <= loss and not book.reducing:
        book.reducing = f"Down {loss:.1%} today, past the daily limit of {settings.daily_loss:.1%}."
    drawdown = 1 - book.equity / book.peak_equity
    if 0 < settings.max_drawdown <= drawdown and not book.halted:
        book.halted = (
            f"Equity fell {drawdown:.1%} from its peak, past the limit of {settings.max_drawdown:.1%}."
        )


def obey(book: PortfolioState, command: Command) -> None:
    match command:
        case "pause":
            book.paused = True
        case "resume":
            book.paused = book.flattening = False
        case "flatten":
            book.paused = book.flattening = True
        case "clear-halt" if book.halted:
            book.halted, book.peak_equity = "", book.equity


def forced_exit(book: PortfolioState, holding: Holding, traded: bool) -> str | None:
    """Why the whole position must go, whatever the policy, the band or the minimum hold say."""
    if holding.stop_hit:
        return "stop_loss"
    if book.halted:
        return "halt_exit"
    if book.flattening:
        return "flatten"
    return None if traded else "symbol_removed"


def check_order(
    book: PortfolioState, holding: Holding, rules: Instrument, side: Side, time: int
) -> list[Check]:
    """The checks on an order that the policy wants. The first that fails refuses it."""
    checks = [
        check_market(rules),
        Check("paused", not book.paused, "Trading is paused." if book.paused else "Trading is not paused."),
    ]
    if side == "SELL":
        return [*checks, _wait("min_hold", "The minimum hold", holding.sell_after, time)]
    return [
        *checks,
        Check("halted", not book.halted, book.halted or "The drawdown is within its limit."),
        Check("daily_loss", not book.reducing, book.reducing or "Today's result is within its limit."),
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
