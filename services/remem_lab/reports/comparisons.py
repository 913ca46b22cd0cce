"""The report of a comparison."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from remem.scoring.conclusions import FEWEST_DAYS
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
    ranked = sorted(rows, key=lambda name: rows[name]["rank"] or math.inf)
    labelled = {
        f"{rows[name]['rank']}. {name}" if rows[name]["rank"] else name: rows[name] for name in ranked
    }
    details = [_figures(labelled, next(iter(rows))), *tables.margin_tables(labelled)]
    if summary["differences"]:
        details.append(_differences(summary["differences"], ranked))
    drawn = charts.comparison_charts({name: curves[name] for name in ranked})
    tried = [row for row in rows.values() if row.get("skill")]
    trial = trial_section(summary["skill"], tried, cards, summary["head_to_head"])
    return Document(
        "Comparison",
        summary["verdict"],
        _scope(summary, rows),
        summary["warnings"],
        [_ranking(labelled)],
        details,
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
    deflated = summary["best"] and (
        f" The deflated Sharpe ratio of {summary['best']} over it is {summary['deflated_sharpe']:.2f}, "
        f"allowing for {summary['configurations']:,} configurations."
    )
    return (
        f"{bars}Constant is a holding of equal parts at the row's own mean exposure.{deflated or ''}{billed}"
    )


def _ranking(rows: Mapping[str, Any]) -> ReportTable:
    cells = [
        [
            name,
            row["idle"] or tables.lead_cell(row),
            f"{row['net_return']:+.2%}",
            f"{row['constant']['net_return']:+.2%}",
            f"{row['max_drawdown']:.2%}",
        ]
        for name, row in rows.items()
    ]
    title = "Ranked by lead in Sharpe ratio over a constant holding"
    header = ["", "Lead (95% interval)", "Net return", "Constant", "Max drawdown"]
    table = tables.with_halts(ReportTable(title, header, cells), rows.values())
    return table.with_column("Put last", _demotions([*rows.values()]))


def _demotions(rows: Sequence[Mapping[str, Any]]) -> list[str | None]:
    """Why a row stands below others whatever its lead. A test that is short for all demotes none."""
    any_is_long = any(row["days"] >= FEWEST_DAYS for row in rows)

    def why(row: Mapping[str, Any]) -> str | None:
        if row["net_return"] <= -1:
            return "lost everything"
        return f"only {row['days']} days" if any_is_long and row["days"] < FEWEST_DAYS else None

    return [*map(why, rows)]


def _figures(rows: Mapping[str, Any], first: str) -> ReportTable:
    table = tables.by_name("Net of costs", rows, "sharpe", "mean_exposure", "costs", "fills")
    return table.with_column(f"Lead over {first}", [*map(_against_first, rows.values())])


def _against_first(row: Mapping[str, Any]) -> str | None:
    """The lead over the one that was named first. If that halted sooner, it says on how many days."""
    if not (lead := row["against_first"]):
        return None
    return tables.lead_cell(lead) + (f" in {lead['days']:,} days" if lead["days"] < row["days"] else "")


def _differences(differences: Mapping[str, Mapping[str, Any]], names: list[str]) -> ReportTable:
    cells = [
        [key, *("-" if values[name] is None else value_text(values[name]) for name in names)]
        for key, values in differences.items()
    ]
    return ReportTable("What differs", ["", *names], cells).shortened(_MOST_DIFFERENCES)
