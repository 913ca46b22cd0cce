"""Finds the coming bars on which a portfolio would do nothing, so that a backtest need not step them.

Each test is a little stricter than the rule that it stands for, so a bar in doubt is stepped.
"""

from typing import NamedTuple

import numpy as np

from remem.market.candles import Bools, Floats, Ints
from remem.portfolio import risk
from remem.portfolio.portfolio import Portfolio
from remem.portfolio.rebalancing import SAME_WEIGHT
from remem.times import DAY

_MARGIN = 1e-9


class Stretch(NamedTuple):
    """Bars under one listing. Each matrix has a row for each time and a column for each symbol."""

    symbols: list[str]
    times: Ints
    closed_at: Ints
    """The time of each symbol's latest bar, or 0 before its first."""
    closes: Floats
    lows: Floats
    """Infinite where there is no bar."""
    signals: Floats
    """A matrix for each field of a `Signal`. The first is NaN where there is no bar or no view."""


def skip_quiet(portfolio: Portfolio, stretch: Stretch) -> Floats:
    """Take the portfolio through the leading bars that change nothing.

    Returns the exposures that were wanted on them, before any cap.
    """
    holdings = [portfolio.state.holdings[symbol] for symbol in stretch.symbols]
    if any(each.order or each.retarget or each.stop_hit or each.flatten for each in holdings):
        return stretch.closes[:0]
    values = stretch.closes * [each.units for each in holdings]
    invested = values.cumsum(axis=1)[:, -1]  # summed in order, as when the holdings are marked
    equity = float(portfolio.state.cash) + invested
    day_starts = _day_starts(portfolio, stretch.times, equity)
    wanted, tilted = _wanted(portfolio, stretch)
    targets = np.minimum(wanted, portfolio.rules.cap(portfolio.listing.share))
    trades = tilted | _would_trade(portfolio, stretch, values, equity, targets)
    quiet = ~trades.any(axis=1) & _within_limits(portfolio, equity, day_starts)
    count = len(quiet) if quiet.all() else int(quiet.argmin())
    if count:
        _carry(portfolio, stretch, invested[:count], equity[:count], float(day_starts[count - 1]))
    return wanted[:count]


def _wanted(portfolio: Portfolio, stretch: Stretch) -> tuple[Floats, Bools]:
    """The gate's targets if no level changes, and where one might."""
    rules, holdings = portfolio.rules, portfolio.state.holdings
    base, level, edge_bps, trust, llm_stance = stretch.signals
    llm_tilt = rules.gate.llm_say * llm_stance
    anchor = np.where(llm_tilt != 0, (base + llm_tilt).clip(0, 1), base)
    levels = np.array([holdings[symbol].level for symbol in stretch.symbols], dtype=float)
    tilted = np.zeros(base.shape, dtype=bool)
    if trust.any() or not np.isnan(levels).all():
        held = np.where(np.isnan(levels), anchor, levels)
        prices = stretch.closes.clip(min=1e-300).T
        costs = [portfolio.broker.cost_bps(*each) for each in zip(stretch.symbols, prices, strict=True)]
        gains = np.sign(level - held) * edge_bps - rules.gate.hurdle * np.column_stack(costs)
        tilted = np.where(trust > 0, gains > -_MARGIN, ~np.isnan(levels)) & ~np.isnan(base)
        anchor = anchor + trust * (held - anchor)
    return anchor, tilted


def _would_trade(
    portfolio: Portfolio, stretch: Stretch, values: Floats, equity: Floats, targets: Floats
) -> Bools:
    state, rules, listing = portfolio.state, portfolio.rules, portfolio.listing
    holdings = [state.holdings[symbol] for symbol in stretch.symbols]
    sellable = _sellable(portfolio, stretch, values)
    stopped = stretch.lows <= [risk.stop_price(each, rules.risk) for each in holdings]
    unwanted = [bool(state.halted) or symbol not in listing.symbols for symbol in stretch.symbols]
    trades: Bools = sellable & (stopped | unwanted | (targets == 0))
    if rules.changes_in_full:
        before = np.array([each.target_weight for each in holdings], dtype=float)
        trades |= ~np.isnan(targets) & ~(np.abs(targets * listing.share - before) <= SAME_WEIGHT / 2)
    if rules.rebalances:
        trades |= _out_of_band(portfolio, values / (equity[:, None] * listing.share), targets)
    return trades


def _sellable(portfolio: Portfolio, stretch: Stretch, values: Floats) -> Bools:
    """False only where a holding is certainly dust."""
    least_values = []
    for symbol in stretch.symbols:
        quantity, rules = portfolio.state.holdings[symbol].quantity, portfolio.listing.instruments[symbol]
        under_one_lot = not quantity or quantity < max(rules.step, rules.min_quantity)
        least_values.append(np.inf if under_one_lot else float(rules.min_notional) * (1 - _MARGIN))
    return values >= least_values


def _out_of_band(portfolio: Portfolio, exposures: Floats, targets: Floats) -> Bools:
    """Also true near a cap."""
    rules, share = portfolio.rules, portfolio.listing.share
    cap, total_cap = rules.cap(share), rules.risk.max_total_exposure
    bands = np.minimum(np.maximum(rules.gate.band * targets, rules.gate.min_band), cap / 2)
    out: Bools = (np.abs(targets - exposures) > bands - _MARGIN) & (targets > 0)
    out |= ((exposures - cap) * share > risk.DRIFT_ALLOWED - _MARGIN) & ~np.isnan(targets)
    if total_cap < 1:
        wanted = np.where(np.isnan(targets), exposures, targets).sum(axis=1) * share
        invested = exposures.sum(axis=1) * share
        out[np.maximum(wanted, invested - risk.DRIFT_ALLOWED) > total_cap - _MARGIN] = True
    return out


def _day_starts(portfolio: Portfolio, times: Ints, equity: Floats) -> Floats:
    """For each bar, the equity that its day began with."""
    state, days = portfolio.state, (times - 1) // DAY
    before = np.append(state.equity, equity)
    return np.where(days > state.day, before[days.searchsorted(days)], state.day_start_equity)


def _within_limits(portfolio: Portfolio, equity: Floats, day_starts: Floats) -> Bools:
    state, limits = portfolio.state, portfolio.rules.risk
    within = np.ones(len(equity), dtype=bool)
    if limits.daily_loss:
        within &= 1 - equity / day_starts < limits.daily_loss - _MARGIN
    if limits.max_drawdown and not state.halted:
        peaks = np.maximum(np.maximum.accumulate(equity), state.peak_equity)
        within &= 1 - equity / peaks < limits.max_drawdown - _MARGIN
    return within


def _carry(
    portfolio: Portfolio, stretch: Stretch, invested: Floats, equity: Floats, day_start: float
) -> None:
    """Leave the state as stepping the first `len(equity)` bars would have."""
    state, last = portfolio.state, len(equity) - 1
    marks = zip(stretch.symbols, stretch.closes[last].tolist(), stretch.closed_at[last].tolist(), strict=True)
    for symbol, close, closed_at in marks:
        state.holdings[symbol].price, state.holdings[symbol].decided_at = close, closed_at
    records = np.maximum(np.maximum.accumulate(equity), state.record_equity)
    state.max_drawdown = max(state.max_drawdown, float((1 - equity / records).max()))
    state.record_equity, state.peak_equity = float(records[-1]), max(state.peak_equity, float(equity.max()))
    state.time, state.invested, state.equity = (
        int(stretch.times[last]),
        float(invested[-1]),
        float(equity[-1]),
    )
    state.steps += len(equity)
    state.exposure_sum += float((invested / equity).sum())
    if (day := (state.time - 1) // DAY) > state.day:
        state.day, state.day_start_equity, state.reducing = day, day_start, ""
