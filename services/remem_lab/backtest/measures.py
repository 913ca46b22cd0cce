"""The figures of a run. Returns, costs, drawdown and exposure are fractions of equity."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from remem.market.candles import Candles, Floats
from remem.market.timescale import Timescale
from remem.portfolio.state import Execution
from remem.scoring.curves import Curve, MarginBars, over_stakes
from remem.scoring.halts import Halt
from remem.scoring.yardstick import Yardstick
from remem.settings import Settings
from remem.times import iso
from remem_lab.backtest import trip_figures
from remem_lab.backtest.run import Run
from remem_lab.backtest.yardstick_prices import in_one_denomination

_ONLY_ON_MARGIN = {"max_leverage", "maker_fee_bps", "liquidation_fee_bps", "maintenance_margin"}


def assumptions(settings: Settings) -> dict[str, Any]:
    """The broker's settings that count in a backtest on its venue."""
    if not settings.exchange.is_futures:
        return settings.broker.model_dump(mode="json", exclude={"quote_max_age_s", *_ONLY_ON_MARGIN})
    terms = settings.broker.model_dump(mode="json", exclude={"quote_max_age_s", "fee_asset"})
    return {"venue": settings.exchange.venue, **terms}


def curve_of(run: Run, bars: int | None = None) -> Curve:
    """The equity curve over the first `bars`, or by default up to the halt, if there was one.

    The bar after a halt, which has the closing sales, is booked on the halt's bar.
    """
    times, values, cash = run.grid.times, run.values(), run.starting_cash
    invested = values.sum(axis=1)
    equity, paid = run.cash() + invested, _paid(run)
    exposure, gross = fraction_of(invested, equity), fraction_of(np.abs(values).sum(axis=1), equity)
    if bars is None:
        bars, closing = run.bars_traded, run.closing_row
        equity[bars - 1], paid[:, bars - 1] = equity[closing], paid[:, bars - 1 : closing + 1].sum(axis=1)
    equity = equity[:bars]
    costs, fees, funding = (over_stakes(each[:bars], equity, cash) for each in paid[:3])
    curve = Curve.of(times, run.grid.interval, equity / cash, exposure[:bars], costs, run.has_shorted)
    margin = MarginBars(fees, funding, gross[:bars], paid[3, :bars])
    return replace(curve, margin=margin) if run.is_margin else curve


def fraction_of(amounts: Floats, equity: Floats) -> Floats:
    """0 where there is no equity left."""
    return np.asarray(np.divide(amounts, equity, out=np.zeros(len(equity)), where=equity > 0))


def _paid(run: Run) -> Floats:
    """By bar: all costs and, on margin, the fees, the funding and the number of liquidations."""
    times = run.grid.times
    costs, fees, funding, liquidations = paid = np.zeros((4, len(times)))
    places = times.searchsorted([each.time for each in run.executions], "right")
    np.add.at(costs, places, [float(each.cost) for each in run.executions])
    if run.is_margin:
        payments = [each for each in run.transfers if each.kind == "funding"]
        np.add.at(fees, places, [float(each.fee) for each in run.executions])
        np.add.at(
            funding,
            times.searchsorted([each.time for each in payments]),
            [-float(each.amount) for each in payments],
        )
        np.add.at(liquidations, times.searchsorted(run.liquidated_at, "right"), 1)
        costs += funding
    return paid


def halt_of(run: Run) -> Halt | None:
    return {"time": iso(run.halted_at), "reason": run.halted} if run.halted else None


def measure(run: Run, curve: Curve) -> dict[str, Any]:
    closings = (each for each in run.executions if (_reduces(each) if run.is_margin else each.side == "SELL"))
    results = np.array([float(each.realised) for each in closings])
    traded = sum(float(each.quantity * each.price) for each in run.executions) / run.starting_cash
    fills = run.fills_by_symbol()
    calls = [right for candles in run.grid.tested for right in _calls(candles, fills[candles.symbol])]
    return _figures(run, curve, len(run.executions), traded, results) | {
        "realised": float(sum(each.realised for each in run.executions)),
        "directional_accuracy": sum(calls) / len(calls) if calls else None,
    }


def _reduces(fill: Execution) -> bool:
    coins = float(fill.changes[0])
    return (fill.units_after - coins) * coins < 0


def measure_yardstick(constant: Yardstick, run: Run, curve: Curve) -> dict[str, Any]:
    """Measure the constant holding, with the keys of `measure`. It has no directional accuracy."""
    trades, results = np.abs(constant.trades), constant.realised() * run.starting_cash
    return _figures(run, curve, int(np.count_nonzero(trades)), float(trades.sum()), results)


def _figures(run: Run, curve: Curve, fills: int, traded: float, results: Floats) -> dict[str, Any]:
    """`traded` is in starting cash, and `results` has the profit of each fill that reduced a position."""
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
    """The symbols' net returns and costs add up to the portfolio's, but for what insurance made good."""
    table, payments = {}, run.funding_by_symbol()
    for candles, fills, value in zip(
        run.grid.tested, run.fills_by_symbol().values(), run.values().T, strict=True
    ):
        if not len(candles):
            continue
        flow = sum(entry.amount for each in fills for entry in each.entries if entry.asset == each.quote)
        closes = in_one_denomination(candles)[: candles.known_at.searchsorted(curve.times[-1], "right")]
        funding = -sum(each.amount for each in payments.get(candles.symbol, ()))
        weights = fraction_of(value[: len(curve.times)], curve.equity)
        table[candles.symbol] = {
            "fills": len(fills),
            "net_return": (float(flow - funding) + float(value[run.closing_row])) / run.starting_cash,
            "costs": float(sum(each.cost for each in fills) + funding) / run.starting_cash,
            **({"funding": float(funding) / run.starting_cash} if run.is_margin else {}),
            "mean_exposure": float(np.mean(weights)) / run.starting_cash,
            "price_change": float(closes[-1] / candles.open[0] - 1) if len(closes) else None,
        }
    return table


def by_month(curve: Curve, hold: Curve, constant: Curve) -> dict[str, dict[str, float]]:
    months = (curve.times - 1).astype("datetime64[ms]").astype("datetime64[M]")
    names, firsts = np.unique(months, return_index=True)
    table = {}
    for name, first, end in zip(names, firsts, [*firsts[1:], len(months)], strict=True):
        own, held, same_size = (_return_over(each, first, end) for each in (curve, hold, constant))
        table[str(name)] = {
            "net_return": own,
            "costs": float(curve.costs[first:end].sum()),
            "mean_exposure": float(curve.exposure[first:end].mean()),
            "hold_return": held,
            "constant_return": same_size,
        }
    return table


def _return_over(curve: Curve, first: int, end: int) -> float:
    before = curve.equity[first - 1] if first else 1
    return float(curve.equity[end - 1] / before - 1) if before else 0.0
