"""The figures of a run. Returns, costs, drawdown and exposure are fractions of equity."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from remem.market.candles import Floats, Ints
from remem.market.timescale import Timescale
from remem.statistics import max_drawdown, ratio, sharpe
from remem.times import DAY, YEAR
from remem_lab.trading import Leg, Run

_SATURDAY = 2
"""The epoch began on a Thursday."""


@dataclass(frozen=True, eq=False)
class Curve:
    """A portfolio through time, bar by bar."""

    times: Ints
    equity: Floats
    """It starts at 1."""
    exposure: Floats
    costs: Floats
    """What each bar's fills cost, over equity."""
    daily_returns: Floats
    """A return across a hole of more than a day counts in `equity`, but is no day's return."""
    years: float
    """Without the holes."""

    @classmethod
    def of(cls, run: Run) -> Self:
        invested = sum(run.units(leg.candles.symbol) * run.closes(leg) for leg in run.legs)
        equity, costs = run.cash() + invested, np.zeros(len(run.times))
        places = run.times.searchsorted([each.time for each in run.executions], "right")
        np.add.at(costs, places, [float(each.cost) for each in run.executions])
        scale = Timescale(run.legs[0].candles.interval)
        gaps = np.diff(run.times, prepend=run.times[0] - scale.interval)
        rests_on_saturdays = not ((run.times - 1) // DAY % 7 == _SATURDAY).any()
        whole = gaps <= max(scale.longest_gap, 5 * DAY if rests_on_saturdays else DAY)
        growth = np.diff(np.log(equity), prepend=math.log(run.starting_cash))
        days = np.unique((run.times - 1) // DAY, return_inverse=True)[1]
        daily = np.expm1(np.bincount(days, growth * whole))
        years = float(np.where(whole, gaps, scale.interval).sum() / YEAR)
        return cls(run.times, equity / run.starting_cash, invested / equity, costs / equity, daily, years)

    @classmethod
    def chain(cls, curves: Sequence[Self]) -> Self:
        """Each one starts with what the one before it ended with."""
        starts = np.cumprod([1, *(curve.equity[-1] for curve in curves[:-1])])
        return cls(
            np.concatenate([curve.times for curve in curves]),
            np.concatenate([curve.equity * start for curve, start in zip(curves, starts, strict=True)]),
            np.concatenate([curve.exposure for curve in curves]),
            np.concatenate([curve.costs for curve in curves]),
            np.concatenate([curve.daily_returns for curve in curves]),
            sum(curve.years for curve in curves),
        )

    @property
    def days_a_year(self) -> float:
        """About 365 for coins and 252 for stocks."""
        return min(len(self.daily_returns) / self.years, YEAR / DAY)

    def figures(self) -> dict[str, float]:
        net, drawdown, daily = float(self.equity[-1] - 1), max_drawdown(self.equity), self.daily_returns
        costs = float(self.costs @ self.equity)
        downside = math.sqrt(np.mean(np.minimum(daily, 0) ** 2))
        return {
            "net_return": net,
            "gross_return": net + costs,
            "costs": costs,
            "costs_a_month": float(self.costs.sum()) / (12 * self.years),
            "max_drawdown": drawdown,
            "sharpe": sharpe(daily, self.days_a_year),
            "sortino": ratio(daily.mean(), downside) * math.sqrt(self.days_a_year),
            "calmar": ratio(math.log1p(net) / self.years, drawdown),
            "mean_exposure": float(self.exposure.mean()),
        }


def measure(run: Run, curve: Curve) -> dict[str, Any]:
    results = [float(each.realised) for each in run.executions if each.side == "SELL"]
    gains, losses = sum(r for r in results if r > 0), -sum(r for r in results if r < 0)
    traded = sum(float(each.quantity * each.price) for each in run.executions)
    calls = [right for leg in run.legs for right in _calls(run, leg)]
    return {
        "bars": sum(len(leg.candles) for leg in run.legs),
        "fills": len(run.executions),
        **curve.figures(),
        "turnover": traded / (run.starting_cash * float(curve.equity.mean())),
        "sales": len(results),
        "realised": float(sum(each.realised for each in run.executions)),
        "win_rate": sum(r > 0 for r in results) / len(results) if results else None,
        "profit_factor": gains / losses if losses else None,
        "directional_accuracy": sum(calls) / len(calls) if calls else None,
    }


def _calls(run: Run, leg: Leg) -> list[bool]:
    """For each fill, whether the price went its way over the next horizon."""
    candles, scale = leg.candles, Timescale(leg.candles.interval)
    fills = [each for each in run.executions if each.symbol == candles.symbol]
    due = np.array([each.time + scale.horizon for each in fills], dtype=np.int64)
    known_at = candles.known_at
    return [
        bool((candles.close[at] > float(fill.reference_price)) == (fill.side == "BUY"))
        for fill, time, at in zip(fills, due.tolist(), known_at.searchsorted(due).tolist(), strict=True)
        if at < len(candles) and known_at[at] - time < scale.longest_gap
    ]


def by_symbol(run: Run, curve: Curve) -> dict[str, dict[str, float]]:
    """The symbols' net returns and costs add up to the portfolio's."""
    table = {}
    for leg in run.legs:
        symbol = leg.candles.symbol
        fills, value = [e for e in run.executions if e.symbol == symbol], run.units(symbol) * run.closes(leg)
        cash = fills[0].entries[1].asset if fills else ""
        flow = sum(entry.amount for each in fills for entry in each.entries if entry.asset == cash)
        table[symbol] = {
            "fills": len(fills),
            "net_return": (float(flow) + float(value[-1])) / run.starting_cash,
            "costs": float(sum(each.cost for each in fills)) / run.starting_cash,
            "mean_exposure": float(np.mean(value / curve.equity)) / run.starting_cash,
            "price_change": float(leg.candles.close[-1] / leg.candles.open[0] - 1),
        }
    return table


def by_month(curve: Curve, hold: Curve) -> dict[str, dict[str, float]]:
    months = (curve.times - 1).astype("datetime64[ms]").astype("datetime64[M]")
    names, firsts = np.unique(months, return_index=True)
    table = {}
    for name, first, end in zip(names, firsts, [*firsts[1:], len(months)], strict=True):
        own, held = (
            each.equity[end - 1] / (each.equity[first - 1] if first else 1) - 1 for each in (curve, hold)
        )
        table[str(name)] = {
            "net_return": float(own),
            "costs": float(curve.costs[first:end].sum()),
            "mean_exposure": float(curve.exposure[first:end].mean()),
            "hold_return": float(held),
        }
    return table
