"""One symbol's tables as one series: in order, each time once."""

from collections.abc import Sequence

import numpy as np

from remem.files.candles.bars import show
from remem.files.columns.forms import CANDLES
from remem.files.columns.table import Table
from remem.files.findings import Findings
from remem.market.candles import Candles
from remem.times import iso


def merge(symbol: str, interval: int, tables: Sequence[Table], findings: Findings) -> tuple[Candles, int]:
    """The candles, and how many identical duplicates were dropped. No version of a disputed bar is kept."""
    fields = ("time", *CANDLES.numbers)
    columns = [np.concatenate([table.frame[field].to_numpy() for table in tables]) for field in fields]
    candles = Candles(symbol, interval, *columns)
    if np.all(np.diff(candles.open_time) > 0):
        return candles, 0
    order = np.argsort(candles.open_time, kind="stable")
    times = candles.open_time[order]
    repeats = np.flatnonzero(np.diff(times) == 0) + 1
    earlier, later = order[repeats - 1], order[repeats]
    differ = np.any([column[earlier] != column[later] for column in columns], axis=0)
    findings.add_faults(
        int(differ.sum()),
        (
            f"conflicting {symbol} bars for {iso(candles.open_time[one])}: "
            f"{_describe(tables, one)} and {_describe(tables, other)}"
            for one, other in zip(earlier[differ], later[differ], strict=True)
        ),
    )
    keep = ~np.isin(times, times[repeats[differ]])
    keep[repeats] = False
    return candles[order[keep]], int((~differ).sum())


def _describe(tables: Sequence[Table], position: int) -> str:
    starts = np.cumsum([0, *(table.frame.height for table in tables)])
    which = int(np.searchsorted(starts, position, side="right")) - 1
    table, index = tables[which], int(position - starts[which])
    return f"{table.where(index)} ({show(table, index)})"
