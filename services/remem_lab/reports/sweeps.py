"""The report of a sweep."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import combinations, islice
from typing import Any

from remem.scoring.curves import Curves, mean_sharpe
from remem.text import first_few
from remem_lab.assignments import describe, value_text
from remem_lab.reports import charts, tables
from remem_lab.reports.document import Document, Surface
from remem_lab.reports.tables import ReportTable

_LEADERS, _MOST_LISTED, _MOST_PAIRS, _MOST_HALTS = 5, 1_000, 6, 4
_SURFACES = {
    "sharpe_before_folds": "Sharpe ratio before the folds",
    "sharpe_in_folds": "Sharpe ratio in the folds",
}


def document(summary: Mapping[str, Any], curves: Curves) -> Document:
    ranked = sorted(summary["results"], key=_place_in_ranking)
    listed = "Every configuration" if len(ranked) <= _MOST_LISTED else f"The best {_MOST_LISTED:,}"
    everything = _ranking(f"{listed}, with hindsight", ranked[:_MOST_LISTED])
    return Document(
        "Sweep",
        summary["verdict"],
        _scope(summary),
        summary["warnings"],
        [*_out_of_sample(summary), _folds(summary), _choices(summary)],
        [_ranking("The best over all the bars, with hindsight", ranked[:_LEADERS])],
        list(_surfaces(summary)),
        charts.portfolio_charts(summary["strategy"], curves),
        appendix=[everything] if len(ranked) > _LEADERS else [],
    )


def _idle(row: Mapping[str, Any]) -> str | None:
    """A sweep that was stored without `idle` still has its fills."""
    return row.get("idle") if row["fills"] else "never traded"


def _place_in_ranking(row: Mapping[str, Any]) -> tuple[bool, bool, float]:
    return bool(_idle(row)), row["net_return"] <= -1, -(row["sharpe"] or 0)


def _scope(summary: Mapping[str, Any]) -> str:
    earlier, best = summary["earlier_configurations"], summary["best"]
    tried_before = f", {earlier:,} of which were tried on these bars before" if earlier else ""
    leader = f"the best is {describe(best['values'])} (marked *)"
    if idle := _idle(best):
        leader = f"there is no best: nothing beat {describe(best['values'])}, which {idle}"
    return (
        f"{tables.symbols_of(summary)}: bars of {summary['interval']} from {summary['chosen_from']} to "
        f"{summary['to']}, with folds from {summary['from']}. Each period is traded from fresh cash. "
        f"With hindsight {leader}. Its deflated Sharpe ratio over a "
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
            f"{number}. {fold['from'][:10]} to {fold['to'][:10]}",
            tables.ratio_cell(fold["sharpe"]),
            *(f"{fold[key]:+.1%}" for key in ("net_return", "constant_return")),
        ]
        for number, fold in enumerate(summary["folds"], start=1)
    ]
    header = ["Fold", "Sharpe", "Net return", "Constant"]
    table = ReportTable("Each fold, with the best of all the bars before it", header, rows)
    return tables.with_halts(table, summary["folds"])


def _choices(summary: Mapping[str, Any]) -> ReportTable:
    folds = summary["folds"]
    rows = [
        [f"{number}. {describe(fold['values'])}", tables.ratio_cell(fold["sharpe_before"])]
        for number, fold in enumerate(folds, start=1)
    ]
    halts = [
        first_few([halt["time"][:10] for halt in fold.get("halts_before", ())], _MOST_HALTS) for fold in folds
    ]
    table = ReportTable("Each fold's choice, in the periods that chose it", ["Fold", "Sharpe"], rows)
    return table.with_column("Halted", halts).with_column("Idle", [fold.get("idle_before") for fold in folds])


def _ranking(title: str, rows: list[Mapping[str, Any]]) -> ReportTable:
    by_values = {describe(row["values"]): row for row in rows}
    table = tables.by_name(title, by_values, "sharpe", "net_return", "max_drawdown", "mean_exposure", "fills")
    return table.with_column("Idle", [*map(_idle, by_values.values())])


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
    halted = {place(row) for row in summary["results"] if _halted_in(row, figure)}
    best = None if _idle(summary["best"]) else place(summary["best"])
    return Surface(title + " († halted)" * bool(halted), " \\ ".join(keys), columns, rows, best, halted)


def _halted_in(row: Mapping[str, Any], figure: str) -> bool:
    """In the periods that the figure covers, if the sweep recorded that."""
    if (before := row.get("halts_before_folds")) is None:
        return False
    return bool(before if figure == "sharpe_before_folds" else row["halts"] - before)
