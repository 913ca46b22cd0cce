"""Reports and progress in a notebook. Its charts are SVG, which needs no script and is saved with it."""

import html
import math
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from remem.progress import Report, silent
from remem.times import DAY, iso
from remem_lab.reports.document import Chart, Document
from remem_lab.reports.page import template

_LEFT, _TOP, _WIDTH, _HEIGHT = 56, 8, 780, 180
_SECONDS_BETWEEN_UPDATES = 0.2


def cell(document: Document) -> str:
    drawings = [*map(_drawing, document.charts)]
    return template("cell.html").render(
        document=document, drawings=drawings, left=_LEFT, right=_LEFT + _WIDTH
    )


@contextmanager
def progress() -> Iterator[Report]:
    """A bar that goes when the work is done. Outside a notebook nothing is shown."""
    ipython: Any = sys.modules.get("IPython")
    if not hasattr(ipython and ipython.get_ipython(), "kernel"):
        yield silent
        return
    shown, shown_at = ipython.display.display({"text/html": ""}, raw=True, display_id=True), -math.inf

    def report(label: str, done: int, total: int) -> None:
        nonlocal shown_at
        if time.monotonic() - shown_at >= _SECONDS_BETWEEN_UPDATES:
            shown_at = time.monotonic()
            bar = f'<progress value="{done}" max="{total}"></progress>'
            shown.update({"text/html": f"{bar} {html.escape(label)}: {done:,} of {total:,}"}, raw=True)

    try:
        yield report
    finally:
        shown.update({"text/html": ""}, raw=True)


def _drawing(chart: Chart) -> dict[str, Any]:
    """A chart's axes and lines, in the coordinates of the SVG."""
    traces = [trace for trace in chart["data"] if "line" in trace and "visible" not in trace]
    times, values = (np.concatenate([trace[axis] for trace in traces]) for axis in "xy")
    levels = _round_levels(min(values.min(), 0), max(values.max(), 0))

    def across(time: Any) -> Any:
        return np.interp(time, (times.min(), times.max()), (_LEFT, _LEFT + _WIDTH)).round(1)

    def down(value: Any) -> Any:
        return np.interp(value, (levels[0], levels[-1]), (_TOP + _HEIGHT, _TOP)).round(1)

    dates = slice(0, 10) if np.ptp(times) > 5 * DAY else slice(5, 16)
    return {
        "title": chart["title"],
        "levels": [(down(level), f"{level * 100 + 0:,g}%") for level in levels.round(10)],
        "times": [(across(each), iso(int(each))[dates]) for each in np.linspace(times.min(), times.max(), 5)],
        "lines": [
            {
                "name": html.unescape(trace["name"]),
                "points": " ".join(map("{:g},{:g}".format, across(trace["x"]), down(trace["y"]))),
                **trace["line"],
            }
            for trace in traces
        ],
    }


def _round_levels(low: float, high: float) -> Any:
    """About five round values for an axis that spans `low` to `high`."""
    rough = max(high - low, 1e-4) / 4
    step = min(
        each for each in np.array([1, 2, 5, 10]) * 10 ** math.floor(math.log10(rough)) if each >= rough
    )
    first = math.floor(low / step)
    return np.arange(first, max(math.ceil(high / step), first + 1) + 1) * step
