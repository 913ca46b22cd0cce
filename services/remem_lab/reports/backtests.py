"""The report of one backtest."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from remem.scoring.curves import Curves
from remem.scoring.rounds import Scorecard
from remem_lab.reports import charts, tables
from remem_lab.reports.document import Chart, Document
from remem_lab.reports.skill import trial_section

EVALUATE_CALL = "`api.evaluate` with the same data and strategy"


def document(
    summary: Mapping[str, Any],
    edge_test: str,
    drawn: Sequence[Chart] = (),
    cards: Mapping[str, Scorecard] | None = None,
) -> Document:
    """`edge_test` is the command or the call that evaluates this backtest."""
    return Document(
        "Backtest",
        tables.headline(summary),
        tables.scope(summary),
        summary["warnings"],
        tables.backtest_figures(summary),
        tables.backtest_parts(summary),
        charts=drawn,
        trial=trial_section(summary.get("skill", {}), [summary], cards),
        caution="One backtest is no verdict: it allows neither for luck nor for your other tries. "
        f"To test for an edge, run {edge_test}.",
    )


def evaluate_command(run_id: int | None, home: Path | None = None) -> str:
    if run_id is None:
        return "`remem evaluate` with the same data and strategy"
    return f"`remem evaluate --run {run_id}{f' --home {shlex.quote(str(home))}' if home else ''}`"


def in_brief(summary: Mapping[str, Any], curves: Curves, cards: Mapping[str, Scorecard]) -> Document:
    """For a notebook, where each cell's output should fit a screen or two."""
    drawn = charts.portfolio_charts(summary["strategy"], curves)
    return replace(document(summary, EVALUATE_CALL, drawn, cards), details=())
