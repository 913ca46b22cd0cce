"""The yardstick: equal parts of the listed coins at a constant exposure, rebalanced daily, after costs.

It is worked out from prices alone, with no stops, halts or lot sizes. Holding less always lowers the
drawdown, so a portfolio shows skill only by beating the yardstick of its own mean exposure.

On perpetuals that is the mean net exposure, which may be negative or over 1. The yardstick then pays funding,
and is never liquidated: it lasts until a close leaves it nothing.
"""

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from remem.market.candles import Bools, Floats, Ints
from remem.market.funding import Funding
from remem.scoring.curves import Curve, MarginBars, over_stakes
from remem.times import DAY


class PriceGrid(NamedTuple):
    """Each matrix has a row for each time and a column for each symbol."""

    times: Ints
    closes: Floats
    """The latest, in one denomination throughout. 0 before a symbol's first bar."""
    listed: Bools
    costs: Floats
    """Of trading, as a fraction of the amount."""
    funding: Floats | None = None
    """As `funding_rates` gives them. None on spot."""

    def first(self, rows: int) -> "PriceGrid":
        funding = None if self.funding is None else self.funding[:rows]
        return PriceGrid(
            self.times[:rows], self.closes[:rows], self.listed[:rows], self.costs[:rows], funding
        )


def funding_rates(times: Ints, by_symbol: Iterable[Funding]) -> Floats:
    """For each time and symbol, the sum of the rates that were settled since the time before it."""
    columns = []
    for funding in by_symbol:
        within = (funding.times > times[0]) & (funding.times <= times[-1])
        columns.append(
            np.bincount(times.searchsorted(funding.times[within]), funding.rates[within], len(times))
        )
    return np.column_stack(columns)


class Yardstick(NamedTuple):
    """Equity starts at 1, and amounts are in that unit. The first five have a value for each time."""

    equity: Floats
    exposure: Floats
    costs: Floats
    funding: Floats
    """The part of the costs that is funding."""
    turnover: Floats
    trades: Floats
    """By rebalancing and symbol: the amount bought, or below zero the amount sold."""
    held: Floats
    """What each position was worth just before."""
    fees: Floats

    def curve(self, times: Ints, interval: int) -> Curve:
        """`times` are those of the whole test, of which it may cover only the first."""
        return Curve.of(times, interval, self.equity, self.exposure, over_stakes(self.costs, self.equity))

    def margin_curve(self, times: Ints, interval: int, fee_rate: float) -> Curve:
        """The same on perpetuals, with its costs told apart."""
        fees, funding = (over_stakes(each, self.equity) for each in (self.turnover * fee_rate, self.funding))
        margin = MarginBars(fees, funding, np.abs(self.exposure), np.zeros(len(self.equity)))
        return replace(self.curve(times, interval), margin=margin)

    def realised(self) -> Floats:
        """What each trade that reduced a position made over the average cost of what it closed."""
        selling = self.trades * self.held < 0
        part_sold = np.divide(-self.trades, self.held, out=np.zeros(self.held.shape), where=selling)
        paid = np.where(selling, 0, self.trades + self.fees)
        basis, sold_basis = np.zeros(self.held.shape[1]), np.zeros(self.held.shape)
        for row in range(len(self.held)):
            sold_basis[row] = basis * part_sold[row]
            basis += paid[row] - sold_basis[row]
        return np.asarray((-self.trades - self.fees - sold_basis)[selling])


def yardstick(prices: PriceGrid, mean_exposure: float) -> Yardstick:
    """It starts in cash and drifts within each day, so its target is corrected once to meet the mean."""
    first_try = _hold(prices, mean_exposure)
    if not (achieved := float(first_try.exposure.mean())) or not first_try.equity[-1]:
        return first_try
    corrected = mean_exposure**2 / achieved
    return _hold(prices, min(corrected, 1.0) if prices.funding is None else corrected)


def _hold(prices: PriceGrid, exposure: float) -> Yardstick:
    """Each trade is made at a bar's close, and counts from the next bar."""
    rows = _rebalancing_rows(prices)
    closes, listed = prices.closes[rows], prices.listed[rows]

    # First as fractions of the equity at each rebalancing.
    parts = listed * (exposure / listed.sum(axis=1, keepdims=True).clip(min=1))
    units, cash = np.divide(parts, closes, out=np.zeros(parts.shape), where=listed), 1 - parts.sum(axis=1)
    last = rows.searchsorted(np.arange(1, len(prices.times))) - 1
    owed = np.zeros(len(last))
    if prices.funding is not None:
        owed = np.einsum("ij,ij,ij->i", units[last], prices.closes[1:], prices.funding[1:])
    owed_so_far = np.append(0.0, np.cumsum(owed))
    cash_left = cash[last] - (owed_so_far[1:] - owed_so_far[rows[last]])
    drifted = units[:-1] * closes[1:]
    growth = cash_left[rows[1:] - 1] + drifted.sum(axis=1)
    drifted = np.divide(drifted, growth[:, None], out=np.zeros(drifted.shape), where=growth[:, None] > 0)
    held = np.vstack([np.zeros((1, parts.shape[1])), drifted])
    fees = np.abs(parts - held) * prices.costs[rows]
    kept = 1 - fees.sum(axis=1)

    before = np.cumprod(np.append(1.0, (kept[:-1] * growth).clip(min=0)))
    after = before * kept.clip(min=0)
    invested = np.append(0.0, np.einsum("ij,ij->i", units[last], prices.closes[1:]) * after[last])
    equity = invested + np.append(1.0, cash_left * after[last])
    funding = np.append(0.0, owed * after[last])
    follows_a_trade = rows[last] == np.arange(len(last))
    costs = funding + np.append(0.0, (before - after)[last] * follows_a_trade)
    turnover = np.append(0.0, (np.abs(parts - held).sum(axis=1) * before)[last] * follows_a_trade)

    lives = np.logical_and.accumulate(equity > 0)
    pays = np.append(True, lives[:-1])
    exposures = np.divide(invested, equity, out=np.zeros(len(equity)), where=lives)
    amounts = (each * (before * lives[rows])[:, None] for each in (parts - held, held, fees))
    return Yardstick(
        np.where(lives, equity, 0.0), exposures, costs * pays, funding * pays, turnover * pays, *amounts
    )


def _rebalancing_rows(prices: PriceGrid) -> Ints:
    """The first, and each but the last on which a day begins or a coin joins or leaves."""
    new_day = np.diff(prices.times // DAY) != 0
    changed = new_day | (prices.listed[1:] != prices.listed[:-1]).any(axis=1)
    return np.append(0, np.flatnonzero(changed[:-1]) + 1)
