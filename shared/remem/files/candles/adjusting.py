"""A close that is adjusted for dividends or splits, beside an open, high and low that are not."""

from dataclasses import replace

import polars as pl

from remem.errors import UserError
from remem.files.columns.forms import ADJUSTED
from remem.files.columns.table import Table
from remem.files.findings import Findings
from remem.files.values.cells import refuse

_CLOSE, _UNADJUSTED = pl.col("close"), pl.col("unadjusted")
_DIGITS = 12
_FEW_BARS, _ODD_SHARE = 5, 0.25


def adjusted(table: Table, findings: Findings) -> Table:
    """Where the table has the close both ways, each bar's other prices are scaled as its close was."""
    if "unadjusted" not in table.frame or table.frame.is_empty():
        return table
    findings.notes.append(f"{table.name}: open, high and low are adjusted as the close is.")
    table = refuse(table, _UNADJUSTED <= 0, findings, "the unadjusted close is zero or negative")
    return replace(table, frame=table.frame.with_columns(*map(_scaled, ("open", "high", "low"))))


def _scaled(field: str) -> pl.Expr:
    """A price that equalled the close still does, whatever the rounding."""
    scaled = (pl.col(field) * _CLOSE / _UNADJUSTED).round_sig_figs(_DIGITS)
    return pl.when(pl.col(field) == _UNADJUSTED).then(_CLOSE).otherwise(scaled).alias(field)


def refuse_an_adjusted_close_alone(table: Table) -> None:
    """An auction's price strays now and then, to either side. An adjusted one lies below, bar after bar."""
    below, above = (
        table.frame.select(below=pl.col("low") > _CLOSE, above=pl.col("high") < _CLOSE).sum().row(0)
    )
    titled = [name for name, title in table.layout.titles.items() if ADJUSTED.search(title)]
    is_said = below and "close" in titled and "low" not in titled and "unadjusted" not in table.frame
    if is_said or (not above and below > max(_FEW_BARS, _ODD_SHARE * table.frame.height)):
        raise UserError(
            f"{table.name}: the close is below the low in {below:,} of {table.frame.height:,} bars, "
            "so it seems to be adjusted for dividends or splits while open, high and low are not adjusted. "
            "Export all four prices the same way, or with both closes, titled Close and Adj Close."
        )
