"""Finds the bars on which a portfolio would do nothing, so that a backtest need not step them.

A bar is quiet if no market order is left to fill, and every position is clear of its band, its resting orders
and the caps, and equity of the loss limits. Whatever is in doubt is stepped.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from remem.market.candles import Bools, Floats, Ints
from remem.portfolio import risk
from remem.portfolio.account import Account
from remem.portfolio.resting import resting_orders, waits_below
from remem.portfolio.state import Holding
from remem.times import DAY

_MARGIN = 1e-9


class PricesAhead(NamedTuple):
    """Bars under one listing. Each matrix has a row for each time and a column for each symbol."""

    times: Ints
    symbols: Sequence[str]
    closed_at: Ints
    """The time of each symbol's latest bar, or 0 before its first."""
    closes: Floats
    highs: Floats
    lows: Floats
    """Where there is no bar, the high is 0 and the low infinite."""


class QuietBars(NamedTuple):
    """The portfolio as each of these bars would leave it."""

    times: Ints
    symbols: Sequence[str]
    closes: Floats
    equity: Floats
    weights: Floats


def is_at_rest(account: Account) -> bool:
    return not any(
        (not each.order.limit if each.order else each.wanted is not None) or each.exit_due or each.flatten
        for each in account.state.holdings.values()
    )


def skip(
    account: Account,
    ahead: PricesAhead,
    leeway: tuple[Floats | float, Floats | float],
    sit_out: Callable[[QuietBars], int],
) -> int:
    """Take an account that is at rest through the leading quiet bars, and count them.

    The strategy leaves a weight alone while it is within `leeway`, where NaN is no bound. `sit_out` says on
    how many of the quiet bars it has nothing else to ask for.
    """
    state, limits, (least, most) = account.state, account.limits, leeway
    holdings = [state.holdings[symbol] for symbol in ahead.symbols]
    values = ahead.closes * [each.units for each in holdings]
    equity = np.add.accumulate(values, axis=1)[:, -1] + float(state.cash)  # in the order that `mark` adds
    weights = values / equity[:, None] * (ahead.closes >= [each.dust_below for each in holdings])
    peaks = np.maximum.accumulate(np.maximum(equity, state.peak_equity))

    cap = limits.max_symbol_exposure + risk.DRIFT_ALLOWED - _MARGIN
    may_stay = [symbol in account.listing.symbols and not state.halted for symbol in ahead.symbols]
    busy = (weights < least * (1 + _MARGIN)) | (weights > most * (1 - _MARGIN))
    busy |= weights > np.where(may_stay, cap, 0)
    for column, holding in enumerate(holdings):
        if holding.order or (holding.dust_below < np.inf and (limits.stop_loss or any(holding.exits))):
            busy[:, column] |= _may_fill(account, holding, ahead.highs[:, column], ahead.lows[:, column])
    loud = busy.any(axis=1) | (weights.sum(axis=1) > limits.max_total_exposure + risk.DRIFT_ALLOWED - _MARGIN)
    if limits.max_drawdown and not state.halted:
        loud |= equity <= peaks * (1 - limits.max_drawdown + _MARGIN)
    if limits.daily_loss:
        loud |= ahead.times > (state.day + 1) * DAY
        loud |= equity <= state.day_start_equity * (1 - limits.daily_loss + _MARGIN)

    rows = slice(int(loud.argmax()) if loud.any() else len(loud))
    quiet = QuietBars(ahead.times[rows], ahead.symbols, ahead.closes[rows], equity[rows], weights[rows])
    if count := sit_out(quiet):
        _pass_through(account, holdings, ahead, count)
        state.peak_equity = peaks.item(count - 1)
    return count


def _may_fill(account: Account, holding: Holding, highs: Floats, lows: Floats) -> Bools:
    reached = np.zeros(len(lows), dtype=bool)
    for order in resting_orders(holding, account.limits, highs.max()):
        reached |= lows <= order.price if waits_below(order) else highs >= order.price
    if holding.exits.trail and holding.trip.fills:
        highest = np.maximum.accumulate(np.append(holding.trip.high, highs[:-1]))
        reached |= lows <= highest * (1 - holding.exits.trail)
    return reached


def _pass_through(account: Account, holdings: Sequence[Holding], ahead: PricesAhead, count: int) -> None:
    last = count - 1
    highs, lows = ahead.highs[:count].max(axis=0).tolist(), ahead.lows[:count].min(axis=0).tolist()
    for column, holding in enumerate(holdings):
        holding.price = ahead.closes.item(last, column)
        holding.decided_at = ahead.closed_at.item(last, column)
        if holding.trip.fills:
            holding.trip.see(highs[column], lows[column])
    account.state.mark(ahead.times.item(last))
