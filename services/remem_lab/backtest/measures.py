"""The figures of a run. Returns, costs, drawdown and exposure are fractions of equity."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from remem.market.candles import Candles, Floats
from remem.market.timescale import Timescale
from remem.portfolio.state import Execution
from remem.scoring.curves import Curve
from remem.scoring.halts import Halt
from remem.scoring.yardstick import Yardstick
from remem.times import iso
from remem_lab.backtest import trip_figures
from remem_lab.backtest.run import Run
from remem_lab.backtest.yardstick_prices import in_one_denomination


def curve_of(run: Run, bars: int | None = None) -> Curve:
    """The equity curve over the first `bars`, or by default up to the halt, if there was one.

    The bar after a halt, which has the closing sales, is booked on the halt's bar.
    """
    times, invested = run.grid.times, run.values().sum(axis=1)
    equity, costs = run.cash() + invested, np.zeros(len(times))
    places = times.searchsorted([each.time for each in run.executions], "right")
    np.add.at(costs, places, [float(each.cost) for each in run.executions])
    exposure = invested / equity
    if bars is None:
        bars, closing = run.bars_traded, run.closing_row
        equity[bars - 1], costs[bars - 1] = equity[closing], costs[bars - 1 : closing + 1].sum()
    equity, exposure, costs = equity[:bars], exposure[:bars], costs[:bars]
    return Curve.of(times, run.grid.interval, equity / run.starting_cash, exposure, costs / equity)


def halt_of(run: Run) -> Halt | None:
    return {"time": iso(run.halted_at), "reason": run.halted} if run.halted else None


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
    """Measure the constant holding, with the keys of `measure`. It has no directional accuracy."""
    trades, results = np.abs(constant.trades), constant.realised() * run.starting_cash
    return _figures(run, curve, int(np.count_nonzero(trades)), float(trades.sum()), results)


def _figures(run: Run, curve: Curve, fills: int, traded: float, results: Floats) -> dict[str, Any]:
    """`traded` is in starting cash, and `results` has each sale's profit."""
    return {
        "bars": sum(map(len, run.grid.tested)),
        "fills": fills,
        **curve.figures(),
        "turnover": traded / float(curve.equity.mean()),
        "sales": len(results),
        "realised": float(results.sum()),
        **trip_figures.NOT_MEASURED,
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


def by_symbol(run: Run, curve: Curve) -> dict[str, dict[str, float | None]]:
    """The symbols' net returns and costs add up to the portfolio's."""
    table = {}
    for candles, fills, value in zip(
        run.grid.tested, run.fills_by_symbol().values(), run.values().T, strict=True
    ):
        if not len(candles):
            continue
        flow = sum(entry.amount for each in fills for entry in each.entries if entry.asset == each.quote)
        closes = in_one_denomination(candles)[: candles.known_at.searchsorted(curve.times[-1], "right")]
        table[candles.symbol] = {
            "fills": len(fills),
            "net_return": (float(flow) + float(value[run.closing_row])) / run.starting_cash,
            "costs": float(sum(each.cost for each in fills)) / run.starting_cash,
            "mean_exposure": float(np.mean(value[: len(curve.times)] / curve.equity)) / run.starting_cash,
            "price_change": float(closes[-1] / candles.open[0] - 1) if len(closes) else None,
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
