"""The report of one backtest."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from remem.scoring.curves import Curves
from remem.scoring.rounds import Scorecard
from remem_lab.reports import charts, tables
from remem_lab.reports.document import Chart, Document
from remem_lab.reports.skill import trial_section
from remem_lab.reports.tables import ReportTable


def document(
    summary: Mapping[str, Any],
    drawn: Sequence[Chart] = (),
    lists: Sequence[ReportTable] = (),
    cards: Mapping[str, Scorecard] | None = None,
) -> Document:
    headline, scope = tables.headline(summary), tables.scope(summary)
    return Document(
        "Backtest",
        headline,
        scope,
        summary["warnings"],
        tables.backtest_tables(summary),
        charts=drawn,
        appendix=lists,
        trial=trial_section(summary.get("skill", {}), [summary], cards),
    )


def in_brief(summary: Mapping[str, Any], curves: Curves, cards: Mapping[str, Scorecard]) -> Document:
    """For a notebook, where each cell's output should fit a screen or two."""
    whole = document(summary, charts.portfolio_charts(summary["strategy"], curves), cards=cards)
    return replace(whole, tables=whole.tables[:2])
