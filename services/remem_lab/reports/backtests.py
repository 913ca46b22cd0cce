"""The report of one backtest."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from remem_lab.backtest.result import Result
from remem_lab.reports import charts, tables
from remem_lab.reports.agent import update_charts
from remem_lab.reports.document import Chart, Document
from remem_lab.reports.losses import loss_charts


def document(summary: Mapping[str, Any], drawn: Sequence[Chart] = ()) -> Document:
    headline, scope = tables.headline(summary), tables.scope(summary)
    return Document(
        "Backtest", headline, scope, summary["warnings"], tables.backtest_tables(summary), charts=drawn
    )


def with_every_chart(result: Result) -> Document:
    of_the_portfolio = charts.portfolio_charts(result.strategy, result.curves)
    of_training = loss_charts(result.policy) + update_charts(result.agent)
    return document(result.summary, of_the_portfolio + of_training + charts.price_charts(result.run))


def in_brief(result: Result) -> Document:
    """For a notebook, where each cell's output should fit a screen or two."""
    whole = document(result.summary, charts.portfolio_charts(result.strategy, result.curves))
    return replace(whole, tables=whole.tables[:1])
