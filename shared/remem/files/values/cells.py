"""A table's cells as times and numbers, with every cell that is neither named."""

from dataclasses import replace

import numpy as np
import polars as pl

from remem.files.columns.forms import Form
from remem.files.columns.table import Table
from remem.files.findings import Findings
from remem.files.options import ReadOptions
from remem.files.values.numbers import parse_numbers
from remem.files.values.times import parse_times

BLANK = r"(?i)^(nan|#?n/?a|<na>|null|none|[-.])$"
"""A cell without a value. FRED writes a point."""


def typed(table: Table, form: Form, options: ReadOptions, findings: Findings) -> Table:
    """The rows whose time and numbers can be read."""
    if table.frame.is_empty():
        return table
    numbers = parse_numbers(table, [field for field in form.numbers if field in table.frame], options.decimal)
    times = parse_times(table, options)
    if not times["time"].has_nulls() and all(np.isfinite(column.to_numpy()).all() for column in numbers):
        columns = {column.name: column for column in (*table.frame, *times, *numbers)}
        return replace(table, frame=pl.DataFrame(columns))
    values = pl.DataFrame([times["time"], *numbers.select(pl.when(pl.all().is_finite()).then(pl.all()))])
    bad = values.select(pl.any_horizontal(pl.all().is_null())).to_series()
    findings.add_faults(int(bad.sum()), (_describe(table, values, index) for index in bad.arg_true()))
    return replace(table, frame=table.frame.with_columns(times).with_columns(values)).keep(~bad)


def _describe(table: Table, values: pl.DataFrame, index: int) -> str:
    field = next(column.name for column in values if column[index] is None)
    cell = table.frame[field].slice(index, 1).cast(pl.String).item()
    if cell is None:
        return f"{table.where(index)}: the {field} is empty"
    kind = "a time" if field == "time" else "a finite number"
    return f"{table.where(index)}: the {field} {cell[:40]!r} is not {kind}"


def refuse(table: Table, bad: pl.Expr, findings: Findings, why: str) -> Table:
    """The rows that are not `bad`. `why` is filled in from the row's fields."""
    mask = table.frame.select(bad.fill_null(True)).to_series()
    faults = (f"{table.where(at)}: {why.format(**table.frame.row(at, named=True))}" for at in mask.arg_true())
    findings.add_faults(int(mask.sum()), faults)
    return table.keep(~mask)
