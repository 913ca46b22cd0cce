"""The charts of returns, drawdowns and prices."""

import html
from collections.abc import Mapping, Sequence
from itertools import cycle
from typing import Any

import numpy as np

from remem.market.candles import Candles, Floats, Ints
from remem.portfolio.state import Execution
from remem.scoring.curves import Curve, Curves, extremes
from remem_lab.reports.document import Chart

_BUCKETS = 1_500
_DWARFED = 5
"""Holding everything is drawn only on request where it moves so many times as far as the other lines."""
_MOST_SYMBOLS, _MOST_FILLS = 12, 6_000
_OWN, _HOLD, _CONSTANT, _BUY, _SELL = "#2f6fde", "#8b93a1", "#d98a1f", "#15955f", "#d6453d"
_PALETTE = (_OWN, _HOLD, _BUY, "#9a5fd0", "#1aa3b5", _CONSTANT, _SELL, "#c9569b", "#8a8a1e", "#8c5a3c")


def portfolio_charts(name: str, curves: Curves) -> list[Chart]:
    own, held, constant = curves
    shown = [("holding", held, _HOLD), ("constant", constant, _CONSTANT), (name, own, _OWN)]
    returns, drawdowns = _returns_and_drawdowns(shown)
    if np.ptp(held.equity) > _DWARFED * max(np.ptp(own.equity), np.ptp(constant.equity), 0.1):
        returns["data"][0]["visible"] = "legendonly"
    gross = own.equity + np.cumsum(own.costs * own.equity)
    returns["data"].insert(2, _line("before costs", own.times, gross - 1, _OWN, "dot"))
    exposure = _line(name, own.times, own.exposure, _OWN)
    exposure["fill"] = "tozeroy"
    exposure["line"]["shape"] = "vh"  # in steps, so that it is zero between a halt and the next fold
    return [returns, drawdowns, {"title": "Exposure", "format": ".0%", "data": [exposure]}]


def comparison_charts(entrants: Mapping[str, Curves]) -> list[Chart]:
    coloured = list(zip(entrants.items(), cycle(_PALETTE)))
    ahead = [
        _line(name, own.times, own.equity / np.interp(own.times, same.times, same.equity) - 1, colour)
        for (name, (own, _, same)), colour in coloured
    ]
    returns, drawdowns = _returns_and_drawdowns(
        [(name, each.own, colour) for (name, each), colour in coloured]
    )
    title = "Ahead of a constant holding of the same size"
    return [returns, {"title": title, "format": "+.1%", "data": ahead}, drawdowns]


def price_charts(
    market: Sequence[Candles], fills_by_symbol: Mapping[str, Sequence[Execution]]
) -> list[Chart]:
    charts, tested = [], [*filter(len, market)]
    for place, candles in enumerate(tested[:_MOST_SYMBOLS], start=1):
        symbol, data = candles.symbol, [_line("close", candles.known_at, candles.close, _HOLD)]
        marked, title = fills_by_symbol[symbol][:_MOST_FILLS], symbol
        if len(tested) > _MOST_SYMBOLS:
            title += f", {place} of {len(tested)} symbols, of which the first {_MOST_SYMBOLS} are drawn"
        if len(marked) < (count := len(fills_by_symbol[symbol])):
            title += f". Only the first {len(marked):,} of its {count:,} fills are marked"
        for side, colour, shape in (("BUY", _BUY, "triangle-up"), ("SELL", _SELL, "triangle-down")):
            fills = [each for each in marked if each.side == side]
            points = {"x": [each.time for each in fills], "y": [float(each.price) for each in fills]}
            marker = {"color": colour, "symbol": shape, "size": 9}
            data.append({"name": side.lower(), "mode": "markers", "marker": marker, **points})
        charts.append({"title": title, "format": ",.6~r", "data": data})
    return charts


def _returns_and_drawdowns(shown: list[tuple[str, Curve, str]]) -> tuple[Chart, Chart]:
    returns = [_line(name, curve.times, curve.equity - 1, colour) for name, curve, colour in shown]
    drawdowns = [_line(name, curve.times, -curve.drawdowns, colour) for name, curve, colour in shown]
    return (
        {"title": "Return", "format": "+.1%", "data": returns},
        {"title": "Drawdown", "format": ".1%", "data": drawdowns},
    )


def _line(name: str, times: Ints, values: Floats, colour: str, dash: str = "solid") -> dict[str, Any]:
    kept = extremes(values, _BUCKETS)
    return {
        "name": html.escape(name, quote=False),  # Plotly reads tags in a name
        "mode": "lines",
        "line": {"color": colour, "dash": dash, "width": 1.5},
        "x": times[kept].tolist(),
        "y": values[kept].tolist(),
    }
