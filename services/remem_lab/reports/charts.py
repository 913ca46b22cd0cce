"""The charts of returns and drawdowns."""

import colorsys
import html
from collections.abc import Mapping
from typing import Any

import numpy as np

from remem.market.candles import Floats, Ints
from remem.scoring.curves import Curve, Curves, extremes
from remem_lab.reports.document import Chart

_BUCKETS = 1_500
_DWARFED = 5
"""Holding everything is drawn only on request where it moves so many times as far as the other lines."""
BLUE, GREY, ORANGE, GREEN, RED, VIOLET = "#2f6fde", "#8b93a1", "#d98a1f", "#15955f", "#d6453d", "#9a5fd0"
_PALETTE = (BLUE, ORANGE, GREEN, RED, VIOLET, "#1aa3b5", GREY, "#e377c2")
"""As many as the eye tells apart, on white and on black. A comparison draws so many lines at first."""
_GOLDEN_TURN = 0.382
"""Of the colour wheel. Steps of this size never come back to a hue."""


def portfolio_charts(name: str, curves: Curves) -> list[Chart]:
    own, held, constant = curves
    shown = [("holding", held, GREY), ("constant", constant, ORANGE), (name, own, BLUE)]
    returns, drawdowns = _returns_and_drawdowns(shown)
    if np.ptp(held.equity) > _DWARFED * max(np.ptp(own.equity), np.ptp(constant.equity), 0.1):
        returns["data"][0]["visible"] = "legendonly"
    gross = own.equity + np.cumsum(own.paid)
    returns["data"].insert(2, line("before costs", own.times, gross - 1, BLUE, "dot"))
    exposure = line(name, own.times, own.exposure, BLUE)
    exposure["fill"] = "tozeroy"
    exposure["line"]["shape"] = "vh"  # in steps, so that it is zero between a halt and the next fold
    exposures = [exposure]
    if own.margin and own.has_shorted:
        exposures = [exposure | {"name": "net"}, line("gross", own.times, own.margin.gross_exposure, VIOLET)]
    if own.margin and (liquidated := own.margin.liquidations > 0).any():
        returns["data"].append(
            liquidation_marks(own.times[liquidated].tolist(), (own.equity[liquidated] - 1).tolist())
        )
    return [returns, drawdowns, {"title": "Exposure", "format": ".0%", "data": exposures}]


def liquidation_marks(times: list[int], values: list[float]) -> dict[str, Any]:
    marker = {"color": RED, "symbol": "x", "size": 11}
    return {"name": "liquidation", "mode": "markers", "marker": marker, "x": times, "y": values}


def comparison_charts(ranked: Mapping[str, Curves]) -> list[Chart]:
    coloured = [(name, each, _colour(place)) for place, (name, each) in enumerate(ranked.items())]
    ahead = [line(name, *_ahead(each.own, each.constant), colour) for name, each, colour in coloured]
    returns, drawdowns = _returns_and_drawdowns([(name, each.own, colour) for name, each, colour in coloured])
    title = "Ahead of a constant holding of the same size"
    found: list[Chart] = [returns, {"title": title, "format": "+.1~%", "data": ahead}, drawdowns]
    for chart in found if len(ranked) > len(_PALETTE) else ():
        chart["title"] += f": the first {len(_PALETTE)} of {len(ranked)}"
        for trace in chart["data"][len(_PALETTE) :]:
            trace["visible"], trace["line"]["dash"] = "legendonly", "dot"
    return found


def _colour(place: int) -> str:
    if place < len(_PALETTE):
        return _PALETTE[place]
    parts = colorsys.hls_to_rgb(place * _GOLDEN_TURN % 1, 0.48, 0.65)
    return "#" + bytes(round(255 * part) for part in parts).hex()


def _ahead(own: Curve, constant: Curve) -> tuple[Ints, Floats]:
    """For as long as the constant holding has anything left."""
    theirs = np.interp(own.times, constant.times, constant.equity)
    return own.times[theirs > 0], own.equity[theirs > 0] / theirs[theirs > 0] - 1


def _returns_and_drawdowns(shown: list[tuple[str, Curve, str]]) -> tuple[Chart, Chart]:
    returns = [line(name, curve.times, curve.equity - 1, colour) for name, curve, colour in shown]
    drawdowns = [line(name, curve.times, -curve.drawdowns, colour) for name, curve, colour in shown]
    return (
        {"title": "Return", "format": "+.1~%", "data": returns},
        {"title": "Drawdown", "format": ".1~%", "data": drawdowns},
    )


def line(
    name: str, times: Ints, values: Floats, colour: str, dash: str = "solid", through: Ints | None = None
) -> dict[str, Any]:
    """Thinned to its highs and lows, and the places in `through`."""
    kept = extremes(values, _BUCKETS)
    if through is not None:
        kept = np.union1d(kept, through)
    return {
        "name": html.escape(name, quote=False),  # Plotly reads tags in a name
        "mode": "lines",
        "line": {"color": colour, "dash": dash, "width": 1.5},
        "x": times[kept].tolist(),
        "y": values[kept].tolist(),
    }
