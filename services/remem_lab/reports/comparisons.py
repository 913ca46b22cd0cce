"""The report of a comparison."""

from collections.abc import Mapping
from typing import Any

from remem.scoring.curves import Curves
from remem.scoring.rounds import Scorecard
from remem_lab.assignments import value_text
from remem_lab.reports import charts, tables
from remem_lab.reports.document import Document
from remem_lab.reports.skill import trial_section
from remem_lab.reports.tables import ReportTable

_MOST_DIFFERENCES = 40


def document(
    summary: Mapping[str, Any], kind: str, curves: Mapping[str, Curves], cards: Mapping[str, Scorecard]
) -> Document:
    """`kind` is the summary's key for what is compared."""
    rows = summary[kind]
    flat = {name: row | {"constant_return": row["constant"]["net_return"]} for name, row in rows.items()}
    keys = ("net_return", "constant_return", "max_drawdown", "sharpe", "mean_exposure", "costs", "fills")
    shown = [tables.with_halts(tables.by_name("Net of costs", flat, *keys), rows.values()), _leads(rows)]
    shown += tables.margin_tables(rows)
    if summary["differences"]:
        shown.append(_differences(summary["differences"], list(rows)))
    drawn = charts.comparison_charts(curves)
    tried = [row for row in rows.values() if row.get("skill")]
    trial = trial_section(summary["skill"], tried, cards, summary["head_to_head"])
    return Document(
        "Comparison",
        summary["verdict"],
        _scope(summary, rows),
        summary["warnings"],
        shown,
        charts=drawn,
        trial=trial,
    )


def _scope(summary: Mapping[str, Any], rows: Mapping[str, Any]) -> str:
    periods = {(tables.symbols_of(row), row["interval"], row["from"], row["to"]) for row in rows.values()}
    bars = "{}: bars of {}, from {} to {}. ".format(*periods.pop()) if len(periods) == 1 else ""
    billed = "".join(
        f" {name} was debated by {row['llm']['model']}, "
        f"whose bill of ${row['llm']['bill_usd']:.2f} is in its leads"
        + (" and its returns." if "folds" in row else ", but not in its returns.")
        for name, row in rows.items()
        if row.get("llm")
    )
    return (
        f"{bars}Constant is a holding of equal parts at the row's own mean exposure. "
        "The deflated Sharpe ratio "
        f"of {summary['best']} over it is {summary['deflated_sharpe']:.2f}, allowing for "
        f"{summary['configurations']:,} configurations.{billed}"
    )


def _leads(rows: Mapping[str, Any]) -> ReportTable:
    first = next(iter(rows))
    cells = [[name, tables.lead_cell(row), _against_first(row)] for name, row in rows.items()]
    return ReportTable(
        "Lead in Sharpe ratio, with its 95% interval", ["", "Over its constant", f"Over {first}"], cells
    )


def _against_first(row: Mapping[str, Any]) -> str:
    """The lead over the first row. If that one halted sooner, it says how many days were compared."""
    lead = row["against_first"]
    return tables.lead_cell(lead) + (
        f" in {lead['days']:,} days" if lead and lead["days"] < row["days"] else ""
    )


def _differences(differences: Mapping[str, Mapping[str, Any]], names: list[str]) -> ReportTable:
    cells = [
        [key, *("-" if values[name] is None else value_text(values[name]) for name in names)]
        for key, values in differences.items()
    ]
    return ReportTable("What differs", ["", *names], cells).shortened(_MOST_DIFFERENCES)
