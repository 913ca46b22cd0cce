"""A backtest as one HTML page that needs no network."""

import html
from collections.abc import Mapping
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader
from plotly.offline import get_plotlyjs

from remem.market.candles import Floats, Ints
from remem_lab.reports import tables
from remem_lab.reports.losses import loss_charts
from remem_lab.result import Result

_POINTS = 1_500
_MOST_SYMBOLS, _MOST_FILLS = 12, 3_000
_OWN, _HOLD, _CONSTANT, _BUY, _SELL = "#2f6fde", "#8b93a1", "#d98a1f", "#15955f", "#d6453d"


def render(result: Result, summary: Mapping[str, Any]) -> str:
    template = Environment(loader=PackageLoader("remem_lab.reports", "."), autoescape=True).get_template(
        "page.html"
    )
    return template.render(
        headline=tables.headline(summary),
        scope=tables.scope(summary),
        warnings=summary["warnings"],
        tables=tables.backtest_tables(summary),
        charts=_portfolio_charts(result) + loss_charts(result.policy) + _price_charts(result),
        plotly=get_plotlyjs(),
    )


def _portfolio_charts(result: Result) -> list[dict[str, Any]]:
    own, held, constant = result.curves
    name, times = html.escape(result.strategy), own.times
    gross = own.equity + np.cumsum(own.costs * own.equity)
    falls = [curve.equity / np.maximum.accumulate(np.maximum(curve.equity, 1)) - 1 for curve in result.curves]
    returns = [
        _line("holding", times, held.equity - 1, _HOLD),
        _line("constant", times, constant.equity - 1, _CONSTANT),
        _line("before costs", times, gross - 1, _OWN, "dot"),
        _line(name, times, own.equity - 1, _OWN),
    ]
    drawdowns = [
        _line("holding", times, falls[1], _HOLD),
        _line("constant", times, falls[2], _CONSTANT),
        _line(name, times, falls[0], _OWN),
    ]
    return [
        {"title": "Return", "format": "+.1%", "data": returns},
        {"title": "Drawdown", "format": ".1%", "data": drawdowns},
        {
            "title": "Exposure",
            "format": ".0%",
            "data": [_line(name, times, own.exposure, _OWN) | {"fill": "tozeroy"}],
        },
    ]


def _price_charts(result: Result) -> list[dict[str, Any]]:
    charts = []
    for candles in [*filter(len, result.run.grid.tested)][:_MOST_SYMBOLS]:
        symbol, data = candles.symbol, [_line("close", candles.known_at, candles.close, _HOLD)]
        for side, colour, shape in (("BUY", _BUY, "triangle-up"), ("SELL", _SELL, "triangle-down")):
            fills = [e for e in result.run.executions if (e.symbol, e.side) == (symbol, side)][:_MOST_FILLS]
            points = {"x": [e.time for e in fills], "y": [float(e.price) for e in fills]}
            marker = {"color": colour, "symbol": shape, "size": 9}
            data.append({"name": side.lower(), "mode": "markers", "marker": marker, **points})
        charts.append({"title": symbol, "format": ",.6~r", "data": data})
    return charts


def _line(name: str, times: Ints, values: Floats, colour: str, dash: str = "solid") -> dict[str, Any]:
    """Thinned to each bucket's lowest and highest point, so that no extreme is hidden."""
    buckets = np.array_split(np.arange(len(times)), min(len(times), _POINTS))
    kept = np.unique(
        [0, len(times) - 1, *(b[pick(values[b])] for b in buckets for pick in (np.argmin, np.argmax))]
    )
    line = {"color": colour, "dash": dash, "width": 1.5}
    return {
        "name": name,
        "mode": "lines",
        "line": line,
        "x": times[kept].tolist(),
        "y": values[kept].tolist(),
    }
