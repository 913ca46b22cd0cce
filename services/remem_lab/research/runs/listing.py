"""The list of stored runs as a frame."""

from collections.abc import Iterable
from typing import Any

import polars as pl

from remem_lab.backtest.frames import as_time
from remem_lab.reports.runs import list_row
from remem_lab.research.runs.store import StoredRun

_COLUMNS: dict[str, Any] = {
    "id": pl.Int64,
    **dict.fromkeys(("created", "kind", "portfolio", "strategy", "set"), pl.String),
    "symbols": pl.List(pl.String),
    **dict.fromkeys(("interval", "from", "to"), pl.String),
    **dict.fromkeys(("net_return", "sharpe", "max_drawdown", "constant_return"), pl.Float64),
    "halted": pl.Struct({"time": pl.String, "reason": pl.String}),
}


def list_frame(runs: Iterable[StoredRun]) -> pl.DataFrame:
    """The rows of `remem runs list --json`, with times as times. It has its columns even with no run."""
    return pl.DataFrame([list_row(run.record) for run in runs], _COLUMNS).with_columns(
        as_time(pl.col("created", "from", "to")),
        pl.col("halted").struct.with_fields(as_time(pl.field("time"))),
    )
