"""The reports of stored runs: one in full, or a list of them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from remem.scoring.curves import Curves
from remem.scoring.rounds import Scorecard
from remem_lab.assignments import describe, dotted, value_text
from remem_lab.reports import backtests, charts, evaluations, sweeps, tables
from remem_lab.reports.document import Document
from remem_lab.reports.tables import ReportTable

_MOST_SYMBOLS = 20

Record = Mapping[str, Any]
"""What `StoredRun.record` gives."""


def run_document(
    run: Record, curves: Curves, cards: Mapping[str, Scorecard], home: Path | None = None
) -> Document:
    """`home` is named in the command that evaluates the run."""
    if run["kind"] == "sweep":
        report = sweeps.document(run["summary"], curves)
    elif run["kind"] == "evaluation":
        report = evaluations.document(run["summary"], curves, cards)
    else:
        drawn = charts.portfolio_charts(run["name"], curves)
        has_files = run["specification"]["sources"]["data"]
        edge_test = backtests.evaluate_command(run["id"], home) if has_files else backtests.EVALUATE_CALL
        report = backtests.document(run["summary"], edge_test, drawn, cards)
    settings = [[key, value_text(value)] for key, value in dotted(run["specification"]["settings"])]
    return replace(
        report,
        scope=f"Run {run['id']}, stored at {run['created']}. {report.scope}",
        warnings=[*run["caveats"], *run["redefinitions"], *report.warnings],
        details=[*report.details, _specification(run), _bars(run)],
        appendix=[
            *report.appendix,
            ReportTable("Every setting in effect", ["Setting", "Value"], settings, text=True),
        ],
    )


def list_row(run: Record) -> dict[str, Any]:
    """What `remem runs list --json` prints of it."""
    summary = run["summary"]
    return {
        "id": run["id"],
        "created": run["created"],
        "kind": run["kind"],
        "portfolio": run["specification"]["portfolio"],
        "strategy": summary["strategy"],
        "set": _chosen(run),
        "symbols": list(run["specification"]["data"]),
        **{key: summary[key] for key in ("interval", "from", "to", "net_return", "sharpe", "max_drawdown")},
        "constant_return": summary["constant"]["net_return"],
        "halted": summary.get("halted"),
    }


def list_document(root: Path, runs: Sequence[Record], warnings: Sequence[str]) -> Document:
    cells = [
        [
            str(row["id"]),
            row["created"][:16].replace("T", " "),
            " ".join(
                filter(None, [f"{run['kind']} of" * (run["kind"] != "backtest"), run["name"], row["set"]])
            ),
            f"{tables.symbols_of(row, most=2)} {row['interval']} {row['from'][:10]} to {row['to'][:10]}",
            *(f"{row[key]:+.1%}" for key in ("net_return", "constant_return")),
            tables.ratio_cell(row["sharpe"]),
        ]
        for run, row in zip(runs, map(list_row, runs), strict=True)
    ]
    header = ["Run", "Stored (UTC)", "What", "On", "Net return", "Constant", "Sharpe"]
    headline = "See one with `remem runs show`, or several with `remem runs compare`."
    if not runs:
        return Document("Runs", "Run a backtest, and it is stored.", f"No such run is in {root}.", warnings)
    warnings = [*warnings, *(caveat for run in runs for caveat in run["caveats"])]
    table = tables.with_halts(ReportTable("", header, cells, text=True), [run["summary"] for run in runs])
    return Document("Runs", headline, f"The newest runs in {root}.", warnings, [table])


def _chosen(run: Record) -> str:
    """The parameters and settings that the user gave. A grid's keys stand alone."""
    asked, grid = run["specification"]["asked"], run["grid"]
    values = {**asked["params"], **dict(dotted(asked["settings"]))}
    plain = {key: value for key, value in values.items() if key not in grid and not isinstance(value, list)}
    return ", ".join(filter(None, [*grid, describe(plain)]))


def _specification(run: Record) -> ReportTable:
    specified, strategy = run["specification"], run["specification"]["strategy"]
    sources, product, grid = specified["sources"], specified["product"], run["grid"]
    fixed = {
        key: value for key, value in specified["params"].items() if key not in grid and value is not None
    }
    settings = {key: value for key, value in dotted(specified["asked"]["settings"]) if key not in grid}
    facts = {
        "Portfolio": specified["portfolio"],
        "Strategy": strategy["file"] or strategy["name"],
        "Its code": strategy["digest"],
        "It imports": describe(strategy["imports"]),
        "Grid": "; ".join(f"{key}={','.join(map(value_text, values))}" for key, values in grid.items()),
        "Parameters": describe(fixed),
        "Settings given": describe(settings),
        "Model": specified["model"],
        "Data": ", ".join(sources["data"]) or "frames, from Python",
        "History": ", ".join(sources["history"]),
        "Funding": ", ".join(sources.get("funding", ()))
        or ("funding" in specified and "frames, from Python"),
        "Notes": ", ".join(
            path for kind in ("news", "sentiment", "trades", "notes") for path in sources[kind]
        ),
        "Replies": specified["asked"]["llm"] and sources["replies"],
        "Release": f"{product['version']} ({product['code']}), with {describe(specified['libraries'])}",
        "Folder": str(run["folder"]),
    }
    return ReportTable(
        "Specification", ["", ""], [[key, text] for key, text in facts.items() if text], text=True
    )


def _bars(run: Record) -> ReportTable:
    rows = [
        [symbol, bars["interval"], f"{bars['bars']:,}", bars["from"][:10], bars["to"][:10], bars["digest"]]
        for kind in ("data", "history")
        for symbol, bars in run["specification"][kind].items()
    ]
    header = ["", "Interval", "Bars", "From", "To", "Digest"]
    return ReportTable("Bars given", header, rows).shortened(_MOST_SYMBOLS)
