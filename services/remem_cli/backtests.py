"""A backtest as the terminal runs and shows it."""

import json
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import typer

from remem.debate.panels import Panel
from remem.errors import UserError
from remem.market.candles import Candles
from remem.market.timescale import Timescale
from remem.policy import Policy
from remem.settings.reasoning import DEFAULT_LLM
from remem_cli import output
from remem_lab import periods
from remem_lab.backtesting import Backtest
from remem_lab.llm_run import Estimate, LlmRun, count_debates, hindsight_warnings
from remem_lab.reports import tables
from remem_lab.result import Result


def check_flags(plan: Backtest, quantity: float | None, model: Path | None, *for_memory: object) -> None:
    """This loads the strategy, so that a fault in it shows before any data is read."""
    if quantity and plan.strategy != "sma":
        raise UserError("--quantity is for --strategy sma. Size the others with --max-exposure.")
    if not plan.may_read_memory and (model or any(for_memory)):
        typer.echo(
            f"Note: {plan.name} uses no model, memory or debate, so their options are ignored.", err=True
        )
    elif model and not plan.needs_policy:
        typer.echo(f"Note: {plan.name} uses no model, so --model is ignored.", err=True)


def run(
    plan: Backtest, market: Sequence[Candles], model: Path | None, replies: Path | None, agreed: bool
) -> tuple[Result, dict[str, Any]]:
    """With `replies`, a language model speaks."""
    market = periods.checked(market, plan.end)
    scale = Timescale(market[0].interval)
    if model and plan.needs_policy:
        plan = replace(plan, policy=Policy.load(model, scale, plan.settings.prior))
    if replies and plan.may_read_memory:
        panel = Panel(llm=DEFAULT_LLM)
        debates = count_debates(panel, plan.settings, market, plan.first_open(market))
        llm = LlmRun(plan.settings, panel, scale, debates, replies, lambda estimate: _agree(estimate, agreed))
        result = replace(plan, speaker=llm).run(market)  # no progress bar: it may ask a question
        llm.require_a_usable_reply()
        result.warnings.extend(llm.warnings() + hindsight_warnings(plan.notes))
        return result, result.summary | {"notes": len(plan.notes), "llm": llm.summary()}
    with output.progress() as report:
        result = replace(plan, report=report).run(market)
    return result, result.summary | {"notes": len(plan.notes)}


def _agree(estimate: Estimate, agreed: bool) -> None:
    if estimate.warning:
        typer.echo(estimate.warning, err=True)
    typer.echo(f"The model's part will take {estimate}. The daily budget still holds.", err=True)
    if not (agreed or (sys.stdin.isatty() and typer.confirm("Go on?", err=True))):
        raise UserError("Nothing was spent. Add --yes to agree, or shorten the period with --from and --to.")


def write(
    result: Result, summary: dict[str, Any], decisions: Path | None, fills: Path | None, page: Path | None
) -> None:
    for path, name in ((decisions, "decisions"), (fills, "fills")):
        if path:
            text = getattr(result, name).write_csv(
                datetime_format="%Y-%m-%dT%H:%M:%SZ", float_scientific=False
            )
            output.write_file(path, text.encode())
    if page:
        from remem_lab.reports.page import render

        output.write_file(page, render(result, summary).encode())


def show(summary: dict[str, Any], as_json: bool) -> None:
    if as_json:
        typer.echo(json.dumps(summary, indent=2, allow_nan=False))
    else:
        output.console().print(f"{tables.scope(summary)}\n")
        for table in tables.backtest_tables(summary):
            output.print_table(*table)
        output.console().print(tables.headline(summary), style="bold")
    for warning in summary["warnings"]:
        typer.echo(f"Warning: {warning}", err=True)
