"""Finds the point within a bar at which a margin account is liquidated.

Bars do not tell when each price was reached. So all are taken to go against their positions at once: from
moment 0 to 1 each goes from its open to its worst price. There it stays, unless its position is flipped on
the way to its best price, which it then reaches by moment 2.
"""

import math
from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple, Self

from remem.portfolio.margin import CrossMargin
from remem.portfolio.state import Execution
from remem.portfolio.steps import Priced, Prices

_MOST_COSTS = 0.25
"""More than any fill's fee and slippage, as a fraction of its value."""


class _Way(NamedTuple):
    """One symbol's price through a bar."""

    open: float
    worst: float
    best: float

    @classmethod
    def of(cls, bar: Priced, sign: int, flipped_at: float | None) -> Self:
        """After a flip at the open, it is the new position that the price goes against."""
        if flipped_at == bar.open:
            sign, flipped_at = -sign, None
        worst, best = (bar.low, bar.high)[::sign]
        return cls(bar.open, worst, worst if flipped_at is None else best)

    def price_at(self, moment: float) -> float:
        if moment <= 1:
            return self.open + moment * (self.worst - self.open)
        return self.worst + (moment - 1) * (self.best - self.worst)

    def moment_of(self, price: float) -> float:
        """When it first gets there, which may be never."""
        if price == self.open:
            return 0.0
        if min(self.open, self.worst) <= price <= max(self.open, self.worst):
            return (price - self.open) / (self.worst - self.open)
        return math.inf if self.best == self.worst else 1 + (price - self.worst) / (self.best - self.worst)

    def bar_until(self, symbol: str, moment: float) -> Prices:
        passed = self.open, self.price_at(min(moment, 1)), self.price_at(moment)
        return Prices(symbol, self.open, max(passed), min(passed), passed[-1])


def is_out_of_reach(margin: CrossMargin, bars: Collection[Priced]) -> bool:
    """Whether no order of these bars' prices, and no fill on them, could liquidate the account."""
    holdings, most_lost = margin.state.holdings, 0.0
    for bar in bars:
        holding = holdings[bar.symbol]
        units = abs(holding.units) + (float(holding.order.quantity) if holding.order else 0.0)
        most_lost += units * (
            bar.high - bar.low + (margin.maintenance_rate(bar.symbol) + _MOST_COSTS) * bar.high
        )
    return margin.cushion({bar.symbol: bar.open for bar in bars}) > most_lost


def bars_until_liquidation(
    margin: CrossMargin, bars: Collection[Priced], fills: Sequence[Execution]
) -> list[Prices] | None:
    """The part of each bar before it, or None if there is none. The account must be sound at the opens.

    `fills` are those that the whole bars would make, and each counts from the moment of its price.
    """
    holdings = margin.state.holdings
    flips = {fill.symbol: float(fill.reference_price) for fill in fills if fill.effect == "flip"}
    ways = {bar.symbol: _Way.of(bar, holdings[bar.symbol].sign, flips.get(bar.symbol)) for bar in bars}
    cash, units = float(margin.state.cash), {symbol: each.units for symbol, each in holdings.items()}

    def cushion_at(moment: float) -> float:
        prices = {symbol: way.price_at(moment) for symbol, way in ways.items()}
        backing = (margin.backing(s, held) * prices.get(s, holdings[s].price) for s, held in units.items())
        return cash + sum(backing)

    since = 0.0
    for moment, fill in sorted(
        [*_moments_of(fills, ways), (1.0, None), (2.0, None)], key=lambda each: each[0]
    ):
        if (found := _first_shortfall(cushion_at, since, moment)) is not None:
            return [way.bar_until(symbol, found) for symbol, way in ways.items()]
        if fill:
            cash, units[fill.symbol] = cash + float(fill.changes[1]), fill.units_after
        since = moment
    return None


def _moments_of(fills: Sequence[Execution], ways: dict[str, _Way]) -> list[tuple[float, Execution | None]]:
    latest: dict[str, float] = {}
    moments: list[tuple[float, Execution | None]] = []
    for fill in fills:
        moment = ways[fill.symbol].moment_of(float(fill.reference_price))
        latest[fill.symbol] = max(moment, latest.get(fill.symbol, 0.0))
        if latest[fill.symbol] < math.inf:
            moments.append((latest[fill.symbol], fill))
    return moments


def _first_shortfall(cushion_at: Callable[[float], float], start: float, end: float) -> float | None:
    """Between the two, the cushion is a straight line."""
    before, after = cushion_at(start), cushion_at(end)
    if before <= 0:
        return start
    return start + (end - start) * before / (before - after) if after <= 0 else None
