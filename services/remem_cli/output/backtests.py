"""A backtest as the terminal runs and shows it."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from remem.errors import UserError
from remem.home import Home
from remem.market.candles import Candles
from remem.settings.reasoning import DEFAULT_LLM
from remem_cli.output import documents, printing
from remem_lab.backtest.backtesting import Backtest
from remem_lab.backtest.frames import as_csv
from remem_lab.backtest.result import Result
from remem_lab.inputs.sources import Sources
from remem_lab.reports import backtests as reports
from remem_lab.reports import charts
from remem_lab.research.runs.recording import Recorder
from remem_lab.research.runs.store import RunStore

if TYPE_CHECKING:
    from remem_lab.llm.llm_run import Estimate
    from remem_lab.llm.with_model import Agree


def check_flags(plan: Backtest, quantity: float | None, model: Path | None, *for_memory: object) -> None:
    """This loads the strategy, so that a fault in it shows before any data is read."""
    if quantity and plan.strategy != "sma":
        raise UserError("--quantity is for --strategy sma. Size the others with --max-exposure.")
    if not plan.may_read_memory and (model or any(for_memory)):
        typer.echo(
            f"Note: {plan.name} uses no model, memory or debate, so their options are ignored.", err=True
        )
    elif model and not plan.takes_a_model:
        typer.echo(f"Note: {plan.name} uses no model, so --model is ignored.", err=True)


def recorder(sources: Sources, home: Path | None, stores: bool) -> Recorder:
    """Read the candles, and make the recorder of runs on them."""
    return Recorder(RunStore(Home.at(home).runs) if stores else None, sources.read_market(), sources)


def run(plan: Backtest, market: Sequence[Candles], sources: Sources, agree: Agree) -> Result:
    if result := run_if_spoken(plan, market, sources, agree):
        return result
    with printing.progress() as report:
        return replace(plan, report=report).run(market)


def run_for_free(plan: Backtest, market: Sequence[Candles], sources: Sources) -> Result:
    """Run without spending: a language model's part must come from recorded replies."""
    return run(plan, market, sources, refusal(sources, "backtest"))


def refusal(sources: Sources, command: str) -> Agree:
    def refuse(estimate: Estimate) -> None:
        raise UserError(
            f"{sources.replies} lacks a reply that this run needs, and a repeat asks no model. "
            f"Put that file back, or run `remem {command}` anew."
        )

    return refuse


def run_if_spoken(plan: Backtest, market: Sequence[Candles], sources: Sources, agree: Agree) -> Result | None:
    """None unless a language model speaks in it. There is no progress bar, as it may ask a question."""
    if not (plan.llm and sources.replies):
        return None
    from remem_lab.llm.with_model import run_with_model  # its clients are slow to import

    return run_with_model(plan, market, sources.replies, agree)


def with_llm(plan: Backtest, llm: bool, name: str | None = None) -> Backtest:
    """Choose the language model. A portfolio's own is used even without --llm."""
    chosen = name or plan.llm or (DEFAULT_LLM if llm or plan.needs_a_language_model else "")
    return replace(plan, llm=chosen if chosen and plan.may_read_memory else "")


def agreement(agreed: bool) -> Agree:
    def agree(estimate: Estimate) -> None:
        if estimate.warning:
            typer.echo(estimate.warning, err=True)
        typer.echo(f"The model's part will take {estimate}. The daily budget still holds.", err=True)
        if not (agreed or (sys.stdin.isatty() and typer.confirm("Go on?", err=True))):
            spent = "Nothing more was spent" if estimate.revised else "Nothing was spent"
            raise UserError(
                f"{spent}. Add --yes to agree. A shorter period costs less, "
                "and so does --set every=1d for `debate` and `model`."
            )

    return agree


def write_debates(result: Result, path: Path | None) -> None:
    if path:
        printing.write_file(path, "".join(f"{line}\n" for line in result.debate_lines()).encode())


def write(
    result: Result,
    decisions: Path | None,
    fills: Path | None,
    round_trips: Path | None,
    payments: Path | None,
) -> None:
    if decisions:
        printing.write_file(decisions, as_csv(result.decisions))
    if fills:
        printing.write_file(fills, as_csv(result.exact_fills))
    if round_trips:
        printing.write_file(round_trips, as_csv(result.round_trips))
    if payments:
        printing.write_file(payments, as_csv(result.exact_payments))


def write_page(result: Result, path: Path | None, home: Path | None) -> None:
    if not path:
        return
    from remem_lab.reports.agent import update_charts
    from remem_lab.reports.losses import loss_charts
    from remem_lab.reports.trades import price_charts, trip_lists

    run, drawn = result.run, charts.portfolio_charts(result.strategy, result.curves)
    main = reports.document(
        result.summary, reports.evaluate_command(result.run_id, home), drawn, result.cards
    )
    more_charts = [
        *price_charts(run.grid.tested, run.fills_by_symbol(), [*run.round_trips, *run.open_trips]),
        *loss_charts(result.policy),
        *update_charts(result.agent),
    ]
    lists = trip_lists(run.round_trips, run.open_trips, run.is_margin)
    documents.write_page(path, replace(main, appendix_charts=more_charts, appendix=lists))


def show(result: Result, as_json: bool, home: Path | None) -> None:
    document = reports.document(summary := result.summary, reports.evaluate_command(result.run_id, home))
    documents.show(document, summary if as_json else None)
    documents.tell_stored(result.run_id)
