"""A backtest's trades one by one: on the price charts, and in a list."""

import heapq
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from typing import Any

import numpy as np

from remem.contracts.executor import RoundTrip
from remem.market.candles import Candles
from remem.portfolio.state import Execution
from remem.times import HOUR, iso
from remem_lab.reports import charts, tables
from remem_lab.reports.document import Chart
from remem_lab.reports.tables import ReportTable

_MOST_SYMBOLS, _MOST_ROWS = 12, 100
_MOST_FILLS, _MOST_TRIPS = 12_000, 4_000
"""On all the charts together, which bounds the size of the page."""
_CROWDED = 40
"""With more round trips than this on a chart, the marks of their fills would hide them."""

Trace = dict[str, Any]


def price_charts(
    market: Sequence[Candles], fills: Mapping[str, Sequence[Execution]], every_trip: Sequence[RoundTrip]
) -> list[Chart]:
    """Of many symbols, those whose trades won and lost the most are drawn."""
    trips = defaultdict[str, list[RoundTrip]](list)
    for trip in every_trip:
        trips[trip.symbol].append(trip)
    drawn = tested = [*filter(len, market)]
    if len(tested) > _MOST_SYMBOLS:
        drawn = heapq.nlargest(_MOST_SYMBOLS, tested, lambda each: sum(map(_size, trips[each.symbol])))
    found = []
    for place, candles in enumerate(drawn, start=1):
        title = symbol = candles.symbol
        if len(drawn) < len(tested):
            title += f", {place} of {len(tested)} symbols. The {len(drawn)} that won and lost most are drawn"
        shown = _largest(trips[symbol], _MOST_TRIPS // len(drawn))
        if len(shown) < len(trips[symbol]):
            title += f". Only the largest {len(shown):,} of its {len(trips[symbol]):,} round trips are drawn"
        marked = fills[symbol][: _MOST_FILLS // len(drawn)]
        if len(marked) < len(fills[symbol]):
            title += f". Only the first {len(marked):,} of its {len(fills[symbol]):,} fills are marked"
        is_crowded = len(shown) > _CROWDED
        data = [_closes(candles, shown), *_segments(shown, is_crowded), *_marks(marked, is_crowded)]
        if forced := [each for each in fills[symbol] if each.priced_by == "liquidation"]:
            data.append(
                charts.liquidation_marks(
                    [each.time for each in forced], [float(each.price) for each in forced]
                )
            )
        found.append({"title": title, "format": ",.6~r", "data": data, "tall": True})
    return found


def trip_lists(
    closed: Sequence[RoundTrip], still_open: Sequence[RoundTrip], is_margin: bool
) -> list[ReportTable]:
    lists = (("Closed round trips", closed), ("Still open, at the last close", still_open))
    return [_listed(title, trips, is_margin) for title, trips in lists if trips]


def _size(trip: RoundTrip) -> float:
    return abs(trip.profit)


def _largest(trips: Sequence[RoundTrip], most: int) -> list[RoundTrip]:
    """Wins and losses alike, in order of time."""
    return sorted(heapq.nlargest(most, trips, _size), key=lambda trip: trip.opened)


def _closes(candles: Candles, trips: Sequence[RoundTrip]) -> Trace:
    """The line is thinned, but passes through each entry and exit, so that they lie on it when zoomed."""
    times = [time for trip in trips for time in (trip.opened, trip.closed)]
    at_trades = np.minimum(candles.known_at.searchsorted(times), len(candles) - 1)
    closes = charts.line("close", candles.known_at, candles.close, charts.GREY, through=at_trades)
    return closes | {"opacity": 0.55}


def _segments(trips: Sequence[RoundTrip], is_crowded: bool) -> Iterator[Trace]:
    """A line from each entry to its exit. A short's has open squares at its ends."""
    groups = defaultdict[tuple[str, str], list[RoundTrip]](list)
    for trip in trips:
        outcome = "still open" if trip.exit_reason == "open" else "won" if trip.profit > 0 else "lost"
        groups[trip.side, outcome].append(trip)
    colours = {"lost": charts.RED, "won": charts.GREEN, "still open": charts.ORANGE}
    for side, name in product(("long", "short"), colours):
        if group := groups[side, name]:
            prefix, size = "short, " * (side == "short"), 2.5 if is_crowded else 4
            labels = [f"{prefix}{trip.net_return:+.2%}, {trip.exit_reason}" for trip in group]
            yield {
                "name": f"{prefix}{name} ({len(group):,})",
                "mode": "lines+markers",
                "line": {"color": colours[name], "width": 2, "dash": "solid" if name == "won" else "3px,2px"},
                "marker": {"size": 2 * size, "symbol": "square-open"} if prefix else {"size": size},
                "x": [time for trip in group for time in (trip.opened, trip.closed, trip.closed)],
                "y": [price for trip in group for price in (trip.entry_price, trip.exit_price, None)],
                "hovertext": [text for label in labels for text in (label, label, "")],
            }


def _marks(fills: Sequence[Execution], is_crowded: bool) -> Iterator[Trace]:
    for side, colour, shape in (
        ("BUY", charts.BLUE, "triangle-up"),
        ("SELL", charts.VIOLET, "triangle-down"),
    ):
        own = [each for each in fills if each.side == side]
        yield {
            "name": side.lower(),
            "mode": "markers",
            "marker": {"color": colour, "symbol": shape, "size": 8},
            "visible": "legendonly" if is_crowded else True,
            "x": [each.time for each in own],
            "y": [float(each.price) for each in own],
        }


def _listed(title: str, trips: Sequence[RoundTrip], is_margin: bool) -> ReportTable:
    if len(trips) > _MOST_ROWS:
        title += f": the {_MOST_ROWS} of {len(trips):,} that won or lost most"
    rows = [
        [
            trip.symbol,
            *[trip.side] * is_margin,
            iso(trip.opened)[:16].replace("T", " "),
            tables.duration_cell((trip.closed - trip.opened) / HOUR),
            *(_price(each) for each in (trip.entry_price, trip.exit_price)),
            trip.exit_reason,
            *[f"{trip.funding:z,.2f}"] * is_margin,
            f"{trip.profit:+,.2f}",
            *(f"{each:+.2%}" for each in (trip.net_return, trip.best_return, trip.worst_return)),
        ]
        for trip in _largest(trips, _MOST_ROWS)
    ]
    header = ["", *["Side"] * is_margin, "Opened (UTC)", "Duration", "Entry", "Exit", "Reason"]
    return ReportTable(
        title, [*header, *["Funding paid"] * is_margin, "Profit", "Return", "Best", "Worst"], rows
    )


def _price(price: float) -> str:
    return np.format_float_positional(price, precision=7, fractional=False, trim="-")
