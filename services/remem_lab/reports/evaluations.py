"""The report of an evaluation."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from remem.scoring.curves import Curves
from remem.scoring.rounds import Scorecard
from remem_lab.reports import charts, tables
from remem_lab.reports.document import Document
from remem_lab.reports.llm import llm_sentences
from remem_lab.reports.skill import trial_section
from remem_lab.reports.tables import ReportTable

_PART_VERDICTS = {"ahead": "the part helps", "behind": "the part harms", "too_early": "too early"}


def document(summary: Mapping[str, Any], curves: Curves, cards: Mapping[str, Scorecard]) -> Document:
    keys = ("net_return", "max_drawdown", "mean_exposure", "costs_a_month", "sharpe")
    title = f"Out of sample, {summary['days']} days, net of costs"
    shown = [tables.by_name(title, summary["strategies"], *keys), _intervals(summary)]
    details = [
        *_ablations(summary["ablations"]),
        _folds(summary),
        *tables.margin_tables(summary["strategies"]),
    ]
    drawn = charts.portfolio_charts(summary["strategy"], curves)
    trial = trial_section(summary["skill"], [summary], cards)
    if trial and summary["look_ahead"] != "passed":
        trial = trial._replace(conclusion="These scores show no skill, as the look-ahead check did not pass.")
    return Document(
        "Evaluation",
        summary["verdict"],
        _scope(summary),
        summary["warnings"],
        shown,
        details,
        charts=drawn,
        trial=trial,
    )


def _scope(summary: Mapping[str, Any]) -> str:
    folds, seeds = len(summary["folds"]), len(summary["seeds"])
    sentences = [
        f"{tables.symbols_of(summary)}: bars of {summary['interval']} from {summary['from']} to "
        f"{summary['to']}, in {folds} fold{'s' * (folds > 1)}. Each is traded from fresh cash.",
        tables.is_margin(summary) and tables.venue_sentence(summary["assumptions"]),
        seeds > 1 and f"Figures are means over {seeds} seeds. Charts show the first.",
        summary["checkpoint"] and f"Model {summary['checkpoint']} trades them all, and is not trained again.",
        f"Deflated Sharpe over the constant holding: {summary['deflated_sharpe']:.2f}, allowing for "
        f"{summary['configurations']:,} configurations. Look-ahead check: {summary['look_ahead']}.",
        summary["look_ahead"] == "passed" and summary["look_ahead_note"],
        "llm" in summary and f"{llm_sentences(summary['llm'])} Each row is after its own part of that bill.",
    ]
    return " ".join(each for each in sentences if each)


def _intervals(summary: Mapping[str, Any]) -> ReportTable:
    rows = [
        [name, _span(row["sharpe_interval"]), _span(row["lead_interval"]) + _basis(row)]
        for name, row in summary["strategies"].items()
    ]
    return ReportTable("95% intervals", ["", "Sharpe", f"Lead of {summary['strategy']} in Sharpe"], rows)


def _basis(row: Mapping[str, Any]) -> str:
    return ", of the returns over it" if row.get("lead_is_of_excess_returns") else ""


def _ablations(ablations: Mapping[str, Any]) -> Iterator[ReportTable]:
    if any(row["skill"] for row in ablations.values()):
        yield ReportTable(
            "The whole hybrid's lead over each ablation. Skill is not profit",
            ["", "In money (Sharpe)", "In skill (score)", "By skill", "Break-even fee without it"],
            [[name, tables.lead_cell(row), *_skill_cells(row["skill"])] for name, row in ablations.items()],
        )


def _skill_cells(skill: Mapping[str, Any] | None) -> list[str]:
    if skill is None or skill["lead"] is None:
        return ["-", "not an input" if skill is None else "no rounds", "-"]
    fee = skill["break_even_fee_bps"]
    return [
        "{:+.3f} ({:+.3f} to {:+.3f})".format(skill["lead"], *skill["interval"]),
        _PART_VERDICTS[skill["verdict"]] if any(skill["interval"]) else "the same forecasts",
        "-" if fee is None else f"{fee:.1f} bp",
    ]


def _folds(summary: Mapping[str, Any]) -> ReportTable:
    names = [summary["strategy"], "constant", "trend", "hold"]
    names += ["slow_trend"] * ("slow_trend" in summary["strategies"] and "slow_trend" not in names)
    rows = [
        [
            f"{fold['from'][:10]} to {fold['to'][:10]}",
            *(f"{fold[name]:+.1%}" for name in names),
            f"{max(fold['trust']):.2f}" if fold["trust"] else "-",
        ]
        for fold in summary["folds"]
    ]
    return tables.with_halts(ReportTable("Net return by fold", ["", *names, "Trust"], rows), summary["folds"])


def _span(interval: Sequence[float] | None) -> str:
    return "-" if interval is None else "{:+.2f} to {:+.2f}".format(*interval)
