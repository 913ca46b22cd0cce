"""Which of a table's rows are settlements. Each is charged, so a row that only repeats one must not be."""

import numpy as np

from remem.errors import UserError
from remem.files.columns.table import Table
from remem.files.findings import Findings
from remem.market.funding import BASE_INTERVAL
from remem.times import HOUR, interval_name

_FEWEST_ROWS = 5
"""Fewer show no pattern."""
_ONLY_SETTLEMENTS = "Give one row for each settlement, as `remem data download` does."


def settlements_in(table: Table, findings: Findings) -> Table:
    """Of one symbol, in order of time."""
    table = _without_filler_zeros(table)
    times, rates = table.frame["time"].to_numpy(), table.frame["rate"].to_numpy()
    gaps = np.diff(np.unique(times))
    if len(gaps) < _FEWEST_ROWS:
        return table
    usual_gap, changes = int(np.quantile(gaps, 0.5, method="lower")), times[1:][np.diff(rates) != 0]
    if usual_gap < HOUR:
        raise UserError(
            f"{table.name} has rates {interval_name(usual_gap)} apart, and funding is settled hourly at "
            f"most. {_ONLY_SETTLEMENTS}"
        )
    if usual_gap == HOUR and len(changes) >= _FEWEST_ROWS and not (changes % (4 * HOUR)).any():
        raise UserError(
            f"{table.name} repeats each rate every hour until the next, and each row would be charged. "
            f"{_ONLY_SETTLEMENTS}"
        )
    if usual_gap > BASE_INTERVAL:
        findings.notes.append(
            f"{table.name} has rates {interval_name(usual_gap)} apart, and Binance settles every 8 hours or "
            "sooner. Unless each is the sum since the last, too little funding is charged."
        )
    return table


def _without_filler_zeros(table: Table) -> Table:
    """Freqtrade fills the hours between settlements with zeros. A zero at a usual hour may be real."""
    times, is_zero = table.frame["time"], table.frame["rate"] == 0
    odd_hours = times % (4 * HOUR) != 0
    if not odd_hours.any() or 2 * (is_zero & odd_hours).sum() <= odd_hours.sum():
        return table
    return table.keep(~is_zero | (times % BASE_INTERVAL == 0))
