"""A portfolio through time, and its figures. Returns, costs and exposure are fractions of equity."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import fmean
from typing import Any, NamedTuple, Self

import numpy as np

from remem.market.calendar import LONGEST_CLOSURE, Calendar
from remem.market.candles import Bools, Floats, Ints
from remem.scoring.statistics import drawdowns, ratio_or_none
from remem.times import DAY, YEAR

_LEAST_LEFT = 1e-6
"""Of the equity, after a bill that is larger than all of it. A return of -100% has no logarithm."""


class MarginBars(NamedTuple):
    """What a curve on perpetuals adds, bar by bar."""

    fees: Floats
    funding: Floats
    """Two parts of its costs. The rest is slippage."""
    gross_exposure: Floats
    liquidations: Floats

    def figures(self, stakes: Floats, costs: float) -> dict[str, Any]:
        fees, funding = float(self.fees @ stakes), float(self.funding @ stakes)
        return {
            "fees": fees,
            "slippage": costs - fees - funding,
            "funding": funding,
            "mean_gross_exposure": float(self.gross_exposure.mean()),
            "liquidations": int(self.liquidations.sum()),
        }


@dataclass(frozen=True, eq=False)
class Curve:
    """Bar by bar, up to a halt if there was one."""

    times: Ints
    equity: Floats
    """It starts at 1. On margin it can fall to 0, and stays there."""
    exposure: Floats
    """Net: a short counts against the longs."""
    costs: Floats
    """What each bar's fills and funding cost, over its `stakes_of`."""
    daily_returns: Floats
    """For every day of the test, with NaN for those after a halt, so that two curves' days line up.

    A return across a closure or a hole belongs to the day after it, so together they make up `equity`.
    """
    years: float
    """Without the holes of more than a day, and the time after a halt.

    A hole of weeks with a position carried through it does count, or a year's rise would pass for a day's.
    """
    has_shorted: bool = False
    margin: MarginBars | None = None
    """None on spot, and once it is thinned."""

    @classmethod
    def of(
        cls,
        times: Ints,
        interval: int,
        equity: Floats,
        exposure: Floats,
        costs: Floats,
        has_shorted: bool = False,
    ) -> Self:
        """`times` are those of the whole test. After a halt the values end before they do."""
        bars = len(equity)
        gaps, days = np.diff(times[:bars], prepend=times[0] - interval), (times - 1) // DAY
        day_numbers = np.cumsum(np.diff(days, prepend=days[0]) > 0)
        growth = _log_growth(equity)
        daily = np.expm1(np.bincount(day_numbers[:bars], growth))
        idle = np.full(day_numbers[-1] + 1 - len(daily), np.nan)
        if (untested := gaps > max(interval, DAY)).any():
            untested[1:] &= Calendar(times - interval, interval).holes[: bars - 1]
            untested &= (gaps <= LONGEST_CLOSURE) | (growth == 0)
        years = float(np.where(untested, interval, gaps).sum() / YEAR)
        return cls(times[:bars], equity, exposure, costs, np.append(daily, idle), years, has_shorted)

    @classmethod
    def chain(cls, curves: Sequence[Self]) -> Self:
        """Each one starts with what the one before it ended with."""
        starts = np.cumprod([1, *(curve.equity[-1] for curve in curves[:-1])])
        margins = [curve.margin for curve in curves if curve.margin]
        return cls(
            np.concatenate([curve.times for curve in curves]),
            np.concatenate([curve.equity * start for curve, start in zip(curves, starts, strict=True)]),
            np.concatenate([curve.exposure for curve in curves]),
            np.concatenate([curve.costs for curve in curves]),
            np.concatenate([curve.daily_returns for curve in curves]),
            sum(curve.years for curve in curves),
            any(curve.has_shorted for curve in curves),
            MarginBars(*map(np.concatenate, zip(*margins, strict=True)))
            if len(margins) == len(curves)
            else None,
        )

    @property
    def is_wiped_out(self) -> bool:
        return bool(self.equity[-1] <= 0)

    @property
    def paid(self) -> Floats:
        """Each bar's costs, as a fraction of the starting equity."""
        return self.costs * stakes_of(self.equity)

    @property
    def traded_returns(self) -> Floats:
        """The daily returns, without the days after a halt."""
        return self.daily_returns[~np.isnan(self.daily_returns)]

    @property
    def days_a_year(self) -> float:
        """About 365 for coins and 252 for stocks."""
        return min(len(self.traded_returns) / self.years, YEAR / DAY)

    @property
    def sharpe(self) -> float | None:
        returns = counting_ruin(self.traded_returns)
        return self._annual_ratio(returns, returns.std())

    @property
    def sharpe_with_idle_days(self) -> float | None:
        """For ranking, which needs the same days for all. A lucky week before a halt must not come first."""
        returns = counting_ruin(np.nan_to_num(self.daily_returns))
        return self._annual_ratio(returns, returns.std())

    def _annual_ratio(self, returns: Floats, risk: float) -> float | None:
        daily = ratio_or_none(returns.mean(), risk)
        return None if daily is None else daily * math.sqrt(self.days_a_year)

    @property
    def drawdowns(self) -> Floats:
        return drawdowns(self.equity)

    def after_bill(self, bill: float) -> Self:
        """`bill` is a fraction of the starting cash. Every day pays the same share of equity for it."""
        if self.is_wiped_out:
            return self
        left = max(1 - bill / self.equity[-1], _LEAST_LEFT)
        equity = self.equity * left ** np.linspace(0, 1, len(self.equity) + 1)[1:]
        daily = (1 + self.daily_returns) * left ** (1 / len(self.traded_returns)) - 1
        return replace(self, equity=equity, daily_returns=daily) if bill else self

    def thinned(self, buckets: int) -> Self:
        """For a chart. Each bar that is kept carries the costs of those left out before it."""
        kept = extremes(self.equity, buckets)
        equity, paid = self.equity[kept], np.cumsum(self.paid)[kept]
        costs = over_stakes(np.diff(paid, prepend=0), equity)
        return replace(
            self,
            times=self.times[kept],
            equity=equity,
            exposure=self.exposure[kept],
            costs=costs,
            margin=None,
        )

    def figures(self) -> dict[str, Any]:
        """A ratio with nothing to divide by is None."""
        net, drawdown = float(self.equity[-1] - 1), float(self.drawdowns.max())
        costs, daily = float(self.costs @ stakes_of(self.equity)), counting_ruin(self.traded_returns)
        downside = math.sqrt(np.mean(np.minimum(daily, 0) ** 2))
        return {
            "net_return": net,
            "gross_return": net + costs,
            "costs": costs,
            "costs_a_month": float(self.costs.sum()) / (12 * self.years),
            "max_drawdown": drawdown,
            "sharpe": self.sharpe,
            "sortino": self._annual_ratio(daily, downside),
            "calmar": ratio_or_none(math.log1p(net) / self.years, drawdown) if net > -1 else None,
            "mean_exposure": float(self.exposure.mean()),
            **(self.margin.figures(stakes_of(self.equity), costs) if self.margin else {}),
        }


class Curves(NamedTuple):
    """A portfolio, beside holding everything and its yardstick over the same bars."""

    own: Curve
    hold: Curve
    constant: Curve


def stakes_of(equity: Floats, start: float = 1.0) -> Floats:
    """What each bar's amounts are measured against: its equity or, on the bar of ruin, that before it."""
    return np.where(equity > 0, equity, np.append(start, equity[:-1]))


def over_stakes(amounts: Floats, equity: Floats, start: float = 1.0) -> Floats:
    """`start` is the equity before the first bar. After the bar of ruin it is 0."""
    stakes = stakes_of(equity, start)
    return np.asarray(np.divide(amounts, stakes, out=np.zeros(len(stakes)), where=stakes > 0))


def counting_ruin(returns: Floats, ruinous: Bools | None = None) -> Floats:
    """For a ratio. The day of ruin also takes back what the others made, so that the mean is no gain."""
    if not (ruinous := returns <= -1 if ruinous is None else ruinous).any():
        return returns
    counted = np.where(ruinous, -1.0, returns)
    counted[ruinous.argmax()] -= max(returns[~ruinous].sum(), 0)
    return counted


def _log_growth(equity: Floats) -> Floats:
    """Minus infinity on the bar of ruin, and 0 after it."""
    is_left = equity > 0
    growth = np.diff(np.log(np.where(is_left, equity, 1)), prepend=0) * is_left
    if not is_left.all():
        growth[is_left.argmin()] = -np.inf
    return np.asarray(growth)


def mean_sharpe(ratios: Sequence[float | None]) -> float | None:
    """Staying in cash counts as 0 beside those that traded, lest their mean be flattered."""
    return None if all(each is None for each in ratios) else fmean(each or 0 for each in ratios)


def extremes(values: Floats, buckets: int) -> Ints:
    """Where the ends are, and each bucket's lowest and highest value, so that a chart hides no extreme."""
    size = math.ceil(len(values) / buckets)
    rows = np.pad(values, (0, -len(values) % size), "edge").reshape(-1, size)
    firsts = size * np.arange(len(rows))
    return np.unique(np.concatenate([[0, len(values) - 1], firsts + rows.argmin(1), firsts + rows.argmax(1)]))
