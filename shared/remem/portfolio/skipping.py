"""Finds the bars on which a portfolio would do nothing, so that a backtest need not step them.

A bar is quiet if no market order is left to fill, and every position is clear of its band, its resting orders
and the caps, equity of the loss limits and of liquidation, and no funding is due.
Whatever is in doubt is stepped.
"""

import math
import sys
from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from remem.market.candles import Bools, Floats, Ints
from remem.portfolio.account import Account
from remem.portfolio.caps import DRIFT_ALLOWED
from remem.portfolio.resting import resting_orders, waits_below
from remem.portfolio.state import Holding
from remem.times import DAY

_ROUND_OFF = 1e-9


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

    def at(self, rows: slice | Ints) -> "QuietBars":
        return QuietBars(
            self.times[rows], self.symbols, self.closes[rows], self.equity[rows], self.weights[rows]
        )


Leeway = tuple[Floats, Floats]
"""The least and the most weight that a strategy leaves alone. NaN is no bound."""


def is_at_rest(account: Account) -> bool:
    return not any(
        (not each.order.limit if each.order else each.wanted is not None) or each.exit_due or each.flatten
        for each in account.state.holdings.values()
    )


def skip(
    account: Account, ahead: PricesAhead, leeway: Leeway | None, sit_out: Callable[[QuietBars], int]
) -> int:
    """Take an account that is at rest through the leading quiet bars, and count them.

    `sit_out` says on how many of them its strategy has nothing to ask for.
    """
    state = account.state
    holdings = [state.holdings[symbol] for symbol in ahead.symbols]
    values = ahead.closes * [each.units for each in holdings]
    equity = np.add.accumulate(values, axis=1)[:, -1] + float(state.cash)  # in the order that `mark` adds
    divisors = np.where(equity > 0, equity, np.inf) if state.is_margin else equity
    weights = values / divisors[:, None] * (ahead.closes >= [each.dust_below for each in holdings])
    bars = QuietBars(ahead.times, ahead.symbols, ahead.closes, equity, weights)

    doubts = chain(
        _near_an_order(account, holdings, ahead),
        _near_a_limit(account, bars),
        _near_a_margin_event(account, holdings, ahead),
    )
    first = min((int(doubt.argmax()) for doubt in doubts if doubt.any()), default=len(equity))
    if leeway:
        outside = ((weights < leeway[0] * (1 + _ROUND_OFF)) | (weights > leeway[1] * (1 - _ROUND_OFF))).any(
            axis=1
        )
        first = min(first, int(outside.argmax())) if outside.any() else first
    if count := first if state.is_wiped_out else sit_out(bars.at(slice(first))):
        _pass_through(account, holdings, ahead, count)
        state.peak_equity = max(state.peak_equity, equity[:count].max().item())
    return count


def _near_a_limit(account: Account, bars: QuietBars) -> Iterator[Bools]:
    """For each limit that applies, the bars on which it may act."""
    state, limits, caps, equity = account.state, account.limits, account.caps, bars.equity
    if state.is_wiped_out:
        return
    weights = np.abs(bars.weights) if state.is_margin else bars.weights
    if state.halted or len(account.listing.symbols) < len(bars.symbols):
        must_go = [bool(state.halted) or symbol not in account.listing.symbols for symbol in bars.symbols]
        yield weights[:, must_go].sum(axis=1) > 0
    if caps.symbol < math.inf:
        yield weights.max(axis=1) > caps.symbol + DRIFT_ALLOWED - _ROUND_OFF
    if caps.total < math.inf:
        yield weights.sum(axis=1) > caps.total + DRIFT_ALLOWED - _ROUND_OFF
    if limits.max_drawdown and not state.halted:
        peaks = np.maximum.accumulate(np.maximum(equity, state.peak_equity))
        yield equity <= peaks * (1 - limits.max_drawdown + _ROUND_OFF)
    if limits.daily_loss:
        yield bars.times > (state.day + 1) * DAY
        yield equity <= state.day_start_equity * (1 - limits.daily_loss + _ROUND_OFF)


def _near_an_order(account: Account, holdings: Sequence[Holding], ahead: PricesAhead) -> Iterator[Bools]:
    """For each resting order, the bars that may fill it."""
    for column, holding in enumerate(holdings):
        for order in resting_orders(holding, account.limits, sys.float_info.max):
            highs, lows = ahead.highs[:, column], ahead.lows[:, column]
            price: Floats | float = order.price
            if order.kind == "trail" and order.side == "SELL":
                highest = np.maximum.accumulate(np.append(holding.trip.high, highs[:-1]))
                price = highest * (1 - holding.exits.trail)
            elif order.kind == "trail":
                lowest = np.minimum.accumulate(np.append(holding.trip.low, lows[:-1]))
                price = lowest * (1 + holding.exits.trail)
            reached = lows <= price if waits_below(order) else highs >= price
            yield reached if order.kind == "limit" else reached & (highs >= holding.dust_below)


def _near_a_margin_event(
    account: Account, holdings: Sequence[Holding], ahead: PricesAhead
) -> Iterator[Bools]:
    """The bars that may bring a settlement of funding, or a liquidation."""
    if (margin := account.margin) is None or account.state.is_wiped_out:
        return
    cushion = np.full(len(ahead.times), float(account.state.cash))
    for column, (symbol, holding) in enumerate(zip(ahead.symbols, holdings, strict=True)):
        if holding.units:
            yield ahead.times >= account.funding(symbol).next_after(holding.unfunded[0][0])
            closes, highs, lows = (each[:, column] for each in (ahead.closes, ahead.highs, ahead.lows))
            worst = np.minimum(lows, closes) if holding.units > 0 else np.maximum(highs, closes)
            cushion += margin.backing(symbol, holding.units) * worst
    yield cushion <= _ROUND_OFF * account.state.gross


def _pass_through(account: Account, holdings: Sequence[Holding], ahead: PricesAhead, count: int) -> None:
    last = count - 1
    for column, holding in enumerate(holdings):
        holding.price = ahead.closes.item(last, column)
        holding.decided_at = ahead.closed_at.item(last, column)
        if holding.trip.fills:
            holding.trip.see(
                ahead.highs[:count, column].max().item(), ahead.lows[:count, column].min().item()
            )
    account.state.mark(ahead.times.item(last))
