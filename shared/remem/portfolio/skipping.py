"""Finds the bars on which a portfolio would do nothing, so that a backtest need not step them.

A bar is quiet if nothing is left to fill, and every position is clear of its band, its stop and the caps, and
equity of the loss limits. Whatever is in doubt is stepped.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from remem.market.candles import Floats, Ints
from remem.portfolio import risk
from remem.portfolio.account import Account
from remem.times import DAY

_MARGIN = 1e-9


class PricesAhead(NamedTuple):
    """Bars under one listing. Each matrix has a row for each time and a column for each symbol."""

    times: Ints
    symbols: Sequence[str]
    closed_at: Ints
    """The time of each symbol's latest bar, or 0 before its first."""
    closes: Floats
    lows: Floats
    """Infinite where there is no bar."""


def is_at_rest(account: Account) -> bool:
    holdings = account.state.holdings.values()
    return not any(
        each.order or each.wanted is not None or each.stop_hit or each.flatten for each in holdings
    )


def skip(account: Account, ahead: PricesAhead, least: Floats | float, most: Floats | float) -> int:
    """Take an account that is at rest through the leading quiet bars, and count them.

    The strategy leaves a weight alone while it is between `least` and `most`. NaN is no bound.
    """
    state, limits = account.state, account.limits
    holdings = [state.holdings[symbol] for symbol in ahead.symbols]
    values = ahead.closes * [each.units for each in holdings]
    equity = np.add.accumulate(values, axis=1)[:, -1] + float(state.cash)  # in the order that `mark` adds
    weights = values / equity[:, None] * (ahead.closes >= [each.dust_below for each in holdings])
    peaks = np.maximum.accumulate(np.maximum(equity, state.peak_equity))

    cap = limits.max_symbol_exposure + risk.DRIFT_ALLOWED - _MARGIN
    may_stay = [symbol in account.listing.symbols and not state.halted for symbol in ahead.symbols]
    busy = (weights < least * (1 + _MARGIN)) | (weights > most * (1 - _MARGIN))
    busy |= weights > np.where(may_stay, cap, 0)
    busy |= (weights > 0) & (ahead.lows <= [risk.stop_price(each, limits) for each in holdings])
    loud = busy.any(axis=1) | (weights.sum(axis=1) > limits.max_total_exposure + risk.DRIFT_ALLOWED - _MARGIN)
    if limits.max_drawdown and not state.halted:
        loud |= equity <= peaks * (1 - limits.max_drawdown + _MARGIN)
    if limits.daily_loss:
        loud |= ahead.times > (state.day + 1) * DAY
        loud |= equity <= state.day_start_equity * (1 - limits.daily_loss + _MARGIN)

    if count := int(loud.argmax()) if loud.any() else len(loud):
        last = count - 1
        for column, holding in enumerate(holdings):
            holding.price = ahead.closes.item(last, column)
            holding.decided_at = ahead.closed_at.item(last, column)
        state.peak_equity = peaks.item(last)
        state.mark(ahead.times.item(last))
    return count
