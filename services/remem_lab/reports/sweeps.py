"""The report of a sweep."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import combinations, islice
from typing import Any

from remem.scoring.curves import Curves, mean_sharpe
from remem_lab.assignments import describe, value_text
from remem_lab.reports import charts, tables
from remem_lab.reports.document import Document, Surface
from remem_lab.reports.tables import ReportTable

_LEADERS, _MOST_LISTED, _MOST_PAIRS = 5, 1_000, 6
_SURFACES = {
    "sharpe_before_folds": "Sharpe ratio before the folds",
    "sharpe_in_folds": "Sharpe ratio in the folds",
}


def document(summary: Mapping[str, Any], curves: Curves) -> Document:
    ranked = sorted(summary["results"], key=lambda row: (row["net_return"] <= -1, -(row["sharpe"] or 0)))
    shown = [
        _ranking("The best over all the bars, with hindsight", ranked[:_LEADERS]),
        _folds(summary),
        *_out_of_sample(summary),
    ]
    listed = "Every configuration" if len(ranked) <= _MOST_LISTED else f"The best {_MOST_LISTED:,}"
    everything = _ranking(f"{listed}, with hindsight", ranked[:_MOST_LISTED])
    return Document(
        "Sweep",
        summary["verdict"],
        _scope(summary),
        summary["warnings"],
        shown,
        list(_surfaces(summary)),
        charts.portfolio_charts(summary["strategy"], curves),
        [everything] if len(ranked) > _LEADERS else [],
    )


def _scope(summary: Mapping[str, Any]) -> str:
    earlier, best = summary["earlier_configurations"], summary["best"]
    tried_before = f", {earlier:,} of which were tried on these bars before" if earlier else ""
    return (
        f"{tables.symbols_of(summary)}: bars of {summary['interval']} from {summary['chosen_from']} to "
        f"{summary['to']}, with folds from {summary['from']}. Each period is traded from fresh cash. "
        f"With hindsight the best is {describe(best['values'])} (marked *). Its deflated Sharpe ratio over a "
        f"constant holding is {summary['deflated_sharpe']:.2f}, allowing for {summary['configurations']:,} "
        f"configurations{tried_before}. The folds' lead in Sharpe ratio over a constant holding is "
        f"{tables.lead_cell(summary)}, with its 95% interval."
    )


def _out_of_sample(summary: Mapping[str, Any]) -> Iterator[ReportTable]:
    rows = {summary["strategy"]: summary, "constant holding": summary["constant"], "holding": summary["hold"]}
    title = f"All the folds: {summary['days']:,} days out of sample, net of costs"
    yield tables.by_name(
        title, rows, "net_return", "max_drawdown", "mean_exposure", "costs_a_month", "sharpe"
    )
    yield from tables.margin_tables(rows)


def _folds(summary: Mapping[str, Any]) -> ReportTable:
    rows = [
        [
            f"{fold['from'][:10]} to {fold['to'][:10]}",
            describe(fold["values"]),
            *(tables.ratio_cell(fold[key]) for key in ("sharpe_before", "sharpe")),
            *(f"{fold[key]:+.1%}" for key in ("net_return", "constant_return")),
        ]
        for fold in summary["folds"]
    ]
    header = ["", "Chosen", "Sharpe before", "Sharpe", "Net return", "Constant"]
    table = ReportTable("Each fold, with the best of all the bars before it", header, rows)
    return tables.with_halts(table, summary["folds"])


def _ranking(title: str, rows: list[Mapping[str, Any]]) -> ReportTable:
    by_values = {describe(row["values"]): row for row in rows}
    return tables.by_name(title, by_values, "sharpe", "net_return", "max_drawdown", "mean_exposure", "fills")


def _surfaces(summary: Mapping[str, Any]) -> Iterator[Surface]:
    """For each pair of the keys that vary, as the mean over the other keys."""
    keys = [key for key, values in summary["grid"].items() if len(values) > 1]
    pairs: list[tuple[str, ...]] = [*islice(combinations(keys, 2), _MOST_PAIRS)] or [(key,) for key in keys]
    for pair in pairs:
        others = ", ".join(key for key in keys if key not in pair)
        for figure, title in _SURFACES.items():
            yield _surface(summary, pair, figure, f"{title}, averaged over {others}" if others else title)


def _surface(summary: Mapping[str, Any], keys: tuple[str, ...], figure: str, title: str) -> Surface:
    """The first key runs down, and the second across."""

    def place(row: Mapping[str, Any]) -> tuple[str, str]:
        down, *across = (value_text(row["values"][key]) for key in keys)
        return down, across[0] if across else "Sharpe"

    found = defaultdict[tuple[str, str], list[float | None]](list)
    for row in summary["results"]:
        found[place(row)].append(row[figure])
    down, *across = ([*map(value_text, summary["grid"][key])] for key in keys)
    columns = across[0] if across else ["Sharpe"]
    rows = {row: [mean_sharpe(found[row, column]) for column in columns] for row in down}
    return Surface(title, " \\ ".join(keys), columns, rows, place(summary["best"]))
