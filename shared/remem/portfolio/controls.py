"""What a user's commands do to a portfolio."""

from collections import defaultdict
from collections.abc import Callable, Collection

from remem.contracts.executor import Command
from remem.errors import UserError
from remem.portfolio.account import Account
from remem.portfolio.state import Order, PortfolioState
from remem.portfolio.steps import Step

_SELLING, _CLOSING = ("sell", "Selling", "sold"), ("close", "Closing", "traded")
_MANUAL_EXIT = "manual_exit"
"""The reason for closing one symbol at the user's command. That for closing all is "flatten"."""


def obey(
    account: Account, command: Command, symbol: str | None, unsellable: Collection[str], step: Step
) -> str:
    """Carry out a command on one symbol or on all, and say what it did.

    `unsellable` are the symbols that no bar will come for. Cancelled orders and fills are added to `step`.
    """
    if symbol is not None and symbol not in account.state.holdings:
        raise UserError(f"There is no symbol {symbol}. Choose among {', '.join(account.state.holdings)}.")
    symbols = list(account.state.holdings) if symbol is None else [symbol]
    match command:
        case "pause":
            cancelled = _pause(account, symbol, step, cancels=lambda order: not order.is_forced)
            staying = _exits(account, symbols, "stay in place") + _going_ahead(account.state, symbols)
            return f"Paused{_on(symbol)}: only stops and other risk exits trade.{cancelled}{staying}"
        case "flatten":
            cancelled = _pause(account, symbol, step, cancels=lambda order: order.opens or order.limit > 0)
            cancelled += _exits(account, symbols, "are cancelled")
            selling = _flatten(account, symbols, unsellable, is_whole=symbol is None)
            return f"{selling} Trading is paused{_on(symbol)}.{cancelled}"
        case "resume":
            return _resume(account, symbol, symbols)
        case "clear-halt":
            return _clear_halt(account, symbol)
        case "close":
            return _close(account, symbol, unsellable, step)


def _on(symbol: str | None) -> str:
    return f" on {symbol}" if symbol else ""


def _pause(account: Account, symbol: str | None, step: Step, cancels: Callable[[Order], bool]) -> str:
    state, cancelled = account.state, defaultdict(list)
    (state.holdings[symbol] if symbol else state).paused = True
    if symbol is None:
        state.posted.clear()
    for order in state.pending_orders:
        if symbol in (None, order.symbol) and cancels(order):
            cancelled[_kind_of(order)].append(order.symbol)
            step.cancel(holding := state.holdings[order.symbol])
            holding.want(None)
            holding.exited = True
    return "".join(f" The {kind} {', '.join(names)} is cancelled." for kind, names in cancelled.items())


def _kind_of(order: Order) -> str:
    if order.limit:
        return "limit order for"
    if order.side == "BUY":
        return "pending purchase of"
    return "pending short sale of" if order.opens else "pending sale of"


def _going_ahead(state: PortfolioState, symbols: list[str]) -> str:
    """The exits under way, which neither a pause nor its end calls off."""
    causes = defaultdict(list)
    for symbol in symbols:
        if (holding := state.holdings[symbol]).is_dust:
            continue
        if holding.flatten or holding.exit_due == _MANUAL_EXIT:
            causes["you asked for"].append(symbol)
        elif holding.exit_due or state.halted or (holding.order and holding.order.is_forced):
            causes["a stop or a limit calls for"].append(symbol)
    sale = "closing" if state.is_margin else "sale"
    return "".join(
        f" The {sale} of {', '.join(names)} that {cause} still goes ahead." for cause, names in causes.items()
    )


def _exits(account: Account, symbols: list[str], fate: str) -> str:
    holdings = account.state.holdings
    guarded = [each for each in symbols if any(holdings[each].exits) and not holdings[each].is_dust]
    return f" The strategy's stops and take-profits on {', '.join(guarded)} {fate}." if guarded else ""


def _flatten(account: Account, symbols: list[str], unsellable: Collection[str], *, is_whole: bool) -> str:
    held = [symbol for symbol in symbols if not account.state.holdings[symbol].is_dust]
    for symbol in symbols:
        account.state.holdings[symbol].note_exit()
    for symbol in held:
        holding = account.state.holdings[symbol]
        if is_whole:
            holding.flatten = True
        elif not (holding.flatten or holding.exit_due):
            holding.exit_due = _MANUAL_EXIT
    close, closing, closed = _CLOSING if account.state.is_margin else _SELLING
    sentences = [] if held else [f"There is nothing to {close}."]
    if going := [symbol for symbol in held if symbol not in unsellable]:
        sentences.append(f"{closing} {', '.join(going)} at the next bar.")
    if stuck := [symbol for symbol in held if symbol in unsellable]:
        sentences.append(
            f"{', '.join(stuck)} cannot be {closed} while no bars come; "
            f"`remem close {stuck[0]}` closes a position at its last price."
        )
    return " ".join(sentences)


def _resume(account: Account, symbol: str | None, symbols: list[str]) -> str:
    """It lifts one pause: the portfolio's, or that of the symbol named."""
    state = account.state
    if symbol and state.paused:
        raise UserError("The whole portfolio is paused. Resume it without naming a symbol.")
    target = state.holdings[symbol] if symbol else state
    told = f"Resumed{_on(symbol)}." if target.paused else f"{symbol or 'The portfolio'} was not paused."
    target.paused = False
    if apart := [each for each in symbols if state.holdings[each].paused]:
        told += f" Still paused, until resumed by name: {', '.join(apart)}."
    if state.halted:
        told += " The portfolio is still halted."
    return told + _going_ahead(state, symbols)


def _clear_halt(account: Account, symbol: str | None) -> str:
    state = account.state
    if symbol:
        raise UserError("A halt is of the whole portfolio. Clear it without naming a symbol.")
    if not state.halted:
        return "There was no halt to clear."
    if state.is_wiped_out:
        raise UserError(
            "A liquidation has left this portfolio nothing to trade with. To start again from fresh cash, "
            "change its strategy or a parameter, or add a portfolio of another name."
        )
    state.halted, state.halted_at, state.peak_equity = "", 0, state.equity
    return "The halt is cleared, and its drawdown is measured afresh."


def _close(account: Account, symbol: str | None, unsellable: Collection[str], step: Step) -> str:
    if symbol is None:
        raise UserError("Name the symbol whose position to close.")
    state, holding = account.state, account.state.holdings[symbol]
    if not holding.quantity:
        return f"There is no position in {symbol}."
    if symbol not in unsellable:
        raise UserError(
            f"{symbol} still trades. Close it at the market with `remem flatten --symbol {symbol}`."
        )
    # A symbol has one decision at a time, and a missed bar may yet come, so this is dated between two bars.
    account.close_position(symbol, step.time + 1, "closed", step)
    state.mark(state.time)
    return f"Closed {symbol} at its last price. A real holder might not get that price."
