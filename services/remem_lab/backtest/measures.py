"""The figures of a run. Returns, costs, drawdown and exposure are fractions of equity."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from remem.market.candles import Candles, Floats, Ints
from remem.market.timescale import Timescale
from remem.portfolio.state import Execution
from remem.scoring.statistics import max_drawdown, ratio, sharpe
from remem.scoring.yardstick import Yardstick
from remem.times import DAY, YEAR
from remem_lab.backtest.bar_grid import BarGrid
from remem_lab.backtest.run import Run
from remem_lab.backtest.yardstick_prices import in_one_denomination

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
        times, invested = run.grid.times, run.values().sum(axis=1)
        equity, costs = run.cash() + invested, np.zeros(len(times))
        places = times.searchsorted([each.time for each in run.executions], "right")
        np.add.at(costs, places, [float(each.cost) for each in run.executions])
        return cls._on(run.grid, equity / run.starting_cash, invested / equity, costs / equity)

    @classmethod
    def of_yardstick(cls, constant: Yardstick, grid: BarGrid) -> Self:
        return cls._on(grid, constant.equity, constant.exposure, constant.costs / constant.equity)

    @classmethod
    def _on(cls, grid: BarGrid, equity: Floats, exposure: Floats, costs: Floats) -> Self:
        times, scale = grid.times, Timescale(grid.interval)
        gaps, days = np.diff(times, prepend=times[0] - scale.interval), (times - 1) // DAY
        rests_on_saturdays = not (days % 7 == _SATURDAY).any()
        whole = gaps <= max(scale.longest_gap, 5 * DAY if rests_on_saturdays else DAY)
        growth = np.diff(np.log(equity), prepend=0)
        daily = np.expm1(np.bincount(np.cumsum(np.diff(days, prepend=days[0]) > 0), growth * whole))
        years = float(np.where(whole, gaps, scale.interval).sum() / YEAR)
        return cls(times, equity, exposure, costs, daily, years)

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

    @property
    def drawdowns(self) -> Floats:
        return np.asarray(1 - self.equity / np.maximum.accumulate(np.maximum(self.equity, 1)))

    def thinned(self, buckets: int) -> Self:
        """For a chart. Each bar that is kept carries the costs of those left out before it."""
        kept = extremes(self.equity, buckets)
        equity, paid = self.equity[kept], np.cumsum(self.costs * self.equity)[kept]
        costs = np.diff(paid, prepend=0) / equity
        return replace(self, times=self.times[kept], equity=equity, exposure=self.exposure[kept], costs=costs)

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


def extremes(values: Floats, buckets: int) -> Ints:
    """Where the ends are, and each bucket's lowest and highest value, so that a chart hides no extreme."""
    size = math.ceil(len(values) / buckets)
    rows = np.pad(values, (0, -len(values) % size), "edge").reshape(-1, size)
    firsts = size * np.arange(len(rows))
    return np.unique(np.concatenate([[0, len(values) - 1], firsts + rows.argmin(1), firsts + rows.argmax(1)]))


def measure(run: Run, curve: Curve) -> dict[str, Any]:
    results = np.array([float(each.realised) for each in run.executions if each.side == "SELL"])
    traded = sum(float(each.quantity * each.price) for each in run.executions) / run.starting_cash
    fills = run.fills_by_symbol()
    calls = [right for candles in run.grid.tested for right in _calls(candles, fills[candles.symbol])]
    return _figures(run, curve, len(run.executions), traded, results) | {
        "realised": float(sum(each.realised for each in run.executions)),
        "directional_accuracy": sum(calls) / len(calls) if calls else None,
    }


def measure_yardstick(constant: Yardstick, run: Run, curve: Curve) -> dict[str, Any]:
    """With the keys of `measure`. Its trades call no direction."""
    trades, results = np.abs(constant.trades), constant.realised() * run.starting_cash
    return _figures(run, curve, int(np.count_nonzero(trades)), float(trades.sum()), results)


def _figures(run: Run, curve: Curve, fills: int, traded: float, results: Floats) -> dict[str, Any]:
    """`traded` is in starting cash, and `results` has each sale's profit."""
    gains, losses = float(results[results > 0].sum()), -float(results[results < 0].sum())
    return {
        "bars": sum(map(len, run.grid.tested)),
        "fills": fills,
        **curve.figures(),
        "turnover": traded / float(curve.equity.mean()),
        "sales": len(results),
        "realised": gains - losses,
        "win_rate": float(np.mean(results > 0)) if len(results) else None,
        "profit_factor": gains / losses if losses else None,
        "directional_accuracy": None,
    }


def _calls(candles: Candles, fills: Sequence[Execution]) -> list[bool]:
    """For each fill, whether the price went its way over the next horizon."""
    scale, known_at = Timescale(candles.interval), candles.known_at
    due = np.array([each.time + scale.horizon for each in fills], dtype=np.int64)
    return [
        bool((candles.close[at] > float(fill.reference_price)) == (fill.side == "BUY"))
        for fill, time, at in zip(fills, due.tolist(), known_at.searchsorted(due).tolist(), strict=True)
        if at < len(candles) and known_at[at] - time < scale.longest_gap
    ]


def bar_accuracy(run: Run) -> float | None:
    """How often the forecast's side matched the next close, without flat bars. None with no forecast."""
    agreements = []
    for column, candles in enumerate(run.grid.tested):
        forecasts = np.nan_to_num(run.edges_bps[run.grid.has_bar[:, column], column])
        joined = np.diff(candles.open_time) <= Timescale(candles.interval).longest_gap
        agreements.append((np.sign(forecasts[:-1]) * np.sign(np.diff(candles.close)))[joined])
    agreement = np.concatenate(agreements)
    return float(np.mean(agreement[agreement != 0] > 0)) if agreement.any() else None


def by_symbol(run: Run, curve: Curve) -> dict[str, dict[str, float]]:
    """The symbols' net returns and costs add up to the portfolio's."""
    table = {}
    for candles, fills, value in zip(
        run.grid.tested, run.fills_by_symbol().values(), run.values().T, strict=True
    ):
        if not len(candles):
            continue
        cash = fills[0].entries[1].asset if fills else ""
        flow = sum(entry.amount for each in fills for entry in each.entries if entry.asset == cash)
        table[candles.symbol] = {
            "fills": len(fills),
            "net_return": (float(flow) + float(value[-1])) / run.starting_cash,
            "costs": float(sum(each.cost for each in fills)) / run.starting_cash,
            "mean_exposure": float(np.mean(value / curve.equity)) / run.starting_cash,
            "price_change": float(in_one_denomination(candles)[-1] / candles.open[0] - 1),
        }
    return table


def by_month(curve: Curve, hold: Curve, constant: Curve) -> dict[str, dict[str, float]]:
    months = (curve.times - 1).astype("datetime64[ms]").astype("datetime64[M]")
    names, firsts = np.unique(months, return_index=True)
    table = {}
    for name, first, end in zip(names, firsts, [*firsts[1:], len(months)], strict=True):
        own, held, same_size = (
            each.equity[end - 1] / (each.equity[first - 1] if first else 1) - 1
            for each in (curve, hold, constant)
        )
        table[str(name)] = {
            "net_return": float(own),
            "costs": float(curve.costs[first:end].sum()),
            "mean_exposure": float(curve.exposure[first:end].mean()),
            "hold_return": float(held),
            "constant_return": float(same_size),
        }
    return table
