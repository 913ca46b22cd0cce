"""Commands that train and test on past candles."""

import json
import os
import signal
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from remem_cli.file_options import reads_files
from remem_cli.options import ConfigOption, DataOption, HistoryOption, JsonOption, open_settings
from remem_cli.strategy_options import PortfolioOption, SetOption, StrategyOption, plan_backtest

if TYPE_CHECKING:
    from remem.files import ReadOptions

_MEMORY = "Memory and debate"
To = Annotated[str | None, typer.Option("--to", metavar="TIME", help="Use only bars that open before this.")]
Seed = Annotated[int | None, typer.Option(min=0, help="Seeds the training.", show_default="0")]
Fee = Annotated[str | None, typer.Option(metavar="N", help="The fee on each fill.", show_default="10")]
Slippage = Annotated[str | None, typer.Option(metavar="N", help="Slippage on each fill.", show_default="1")]
Exposure = Annotated[
    float | None, typer.Option(min=0, max=1, help="The most of equity to hold, in one symbol and in all.")
]


def _files(text: str) -> object:
    return typer.Option(metavar="FILE", help=f"{text} Repeatable.", rich_help_panel=_MEMORY)


def register(app: typer.Typer) -> None:
    for command in (train, backtest, evaluate):
        app.command(rich_help_panel="Research")(reads_files(command))


def train(
    options: "ReadOptions",
    data: DataOption,
    out: Annotated[Path, typer.Option(metavar="MODEL", help="Where to write the checkpoint.")],
    history: HistoryOption = None,
    to: To = None,
    seed: Seed = None,
    as_json: JsonOption = False,
    config: ConfigOption = None,
) -> None:
    """Train a policy on candle files."""
    from remem.files import read_candles
    from remem.times import parse_time
    from remem_cli import output
    from remem_cli.history import read_history
    from remem_lab import backtesting, periods
    from remem_lab.replay import HistoricalReplay
    from remem_lab.reports.tables import model_sentence
    from remem_lab.result import describe_model

    output.require_writable(out)
    settings = open_settings(config, flags={"training.seed": seed})
    market = periods.checked(read_candles(data, options), parse_time(to) if to else None)
    days = read_history(history or (), options)
    with output.progress() as report:
        policy = backtesting.train(market, HistoricalReplay(settings, report=report, history=days))
    policy.save(out)
    facts = describe_model(policy)
    typer.echo(json.dumps(facts, indent=2) if as_json else f"{model_sentence(facts)}\nSaved to {out}.")


def backtest(
    options: "ReadOptions",
    data: DataOption,
    strategy: StrategyOption = None,
    portfolio: PortfolioOption = None,
    sets: SetOption = None,
    history: HistoryOption = None,
    model: Annotated[
        Path | None,
        typer.Option(help="A checkpoint. Without one, the first 60% or all before --from trains one."),
    ] = None,
    start: Annotated[
        str | None, typer.Option("--from", metavar="TIME", help="Trade from here. Earlier bars warm up.")
    ] = None,
    to: To = None,
    cash: Annotated[
        str | None, typer.Option(metavar="N", help="Starting cash.", show_default="10000")
    ] = None,
    fee_bps: Fee = None,
    slippage_bps: Slippage = None,
    max_exposure: Exposure = None,
    quantity: Annotated[float | None, typer.Option(min=1e-12, help="For sma: a fixed amount to buy.")] = None,
    seed: Seed = None,
    decisions: Annotated[Path | None, typer.Option(metavar="FILE.csv", help="Write every decision.")] = None,
    fills: Annotated[Path | None, typer.Option(metavar="FILE.csv", help="Write every fill.")] = None,
    report: Annotated[
        Path | None, typer.Option(metavar="FILE.html", help="Write a page with charts.")
    ] = None,
    as_json: JsonOption = False,
    config: ConfigOption = None,
    news: Annotated[list[Path] | None, _files("Headlines: time and title.")] = None,
    sentiment: Annotated[list[Path] | None, _files("The Fear & Greed index: date and value.")] = None,
    trades: Annotated[list[Path] | None, _files("Trading records: date, symbol, side and size.")] = None,
    notes: Annotated[list[Path] | None, _files("Your own notes: time and text.")] = None,
    llm: Annotated[
        bool, typer.Option("--llm", help="Let the language model debate.", rich_help_panel=_MEMORY)
    ] = False,
    replies: Annotated[
        Path, typer.Option(help="Where its replies are recorded.", rich_help_panel=_MEMORY)
    ] = Path("replies.sqlite3"),
    yes: Annotated[bool, typer.Option("--yes", help="Agree to its cost.", rich_help_panel=_MEMORY)] = False,
) -> None:
    """Test a strategy on candle files, net of costs and beside a constant holding of the same size."""
    from remem.files import read_candles
    from remem.money import to_decimal
    from remem.times import parse_time
    from remem_cli import backtests, output
    from remem_cli.history import read_history
    from remem_lab.inputs import read_notes

    output.require_writable(decisions, fills, report)
    flags = _trading_flags(fee_bps, slippage_bps, max_exposure) | {"broker.cash": cash, "training.seed": seed}
    plan = plan_backtest(config, strategy, portfolio, sets, flags)
    backtests.check_flags(plan, quantity, model, llm, news, sentiment, trades, notes)
    first, last = (parse_time(time) if time else None for time in (start, to))
    market = read_candles(data, options)
    remembered = read_notes(market, options, news or (), sentiment or (), trades or (), notes or ())
    days = read_history(history or (), options)
    amount = to_decimal(quantity) if quantity else None
    plan = replace(plan, start=first, end=last, quantity=amount, notes=remembered, history=days)
    result, summary = backtests.run(plan, market, model, replies if llm else None, yes)
    backtests.write(result, summary, decisions, fills, report)
    backtests.show(summary, as_json)


def evaluate(
    options: "ReadOptions",
    data: DataOption,
    strategy: StrategyOption = None,
    portfolio: PortfolioOption = None,
    sets: SetOption = None,
    history: HistoryOption = None,
    folds: Annotated[int, typer.Option(min=1, max=50, help="Test periods, which share the last 60%.")] = 4,
    seeds: Annotated[int, typer.Option(min=1, max=50, help="Trainings for each fold.")] = 3,
    ablations: Annotated[bool, typer.Option(help="Also test with each part taken out.")] = True,
    trials: Annotated[int, typer.Option(min=0, help="Other configurations you have tried on this data.")] = 0,
    workers: Annotated[int, typer.Option(min=1, help="Local processes.")] = min(os.cpu_count() or 1, 4),
    dask: Annotated[str | None, typer.Option(metavar="ADDRESS", help="A Dask scheduler to run on.")] = None,
    fee_bps: Fee = None,
    slippage_bps: Slippage = None,
    max_exposure: Exposure = None,
    as_json: JsonOption = False,
    config: ConfigOption = None,
) -> None:
    """Test walk-forward whether a strategy has an edge, and which parts of the hybrid help."""
    from remem.files import read_candles
    from remem_cli import output
    from remem_cli.history import read_history
    from remem_lab.evaluation.evaluate import evaluate
    from remem_lab.evaluation.workers import open_workers
    from remem_lab.reports.tables import evaluation_tables

    tested = plan_backtest(
        config, strategy, portfolio, sets, _trading_flags(fee_bps, slippage_bps, max_exposure)
    )
    market = read_candles(data, options)
    tested = replace(tested, history=read_history(history or (), options))
    signal.signal(signal.SIGINT, signal.default_int_handler)  # polars' own handler does not end a wait
    with open_workers(workers, dask) as pool, output.progress() as report:
        found = evaluate(
            market,
            tested.settings,
            pool,
            tested=tested,
            folds=folds,
            seeds=seeds,
            ablations=ablations,
            earlier_trials=trials,
            report=report,
        )
    if as_json:
        typer.echo(json.dumps(found, indent=2))
        return
    for table in evaluation_tables(found):
        output.print_table(*table)
    output.console().print(
        f"Deflated Sharpe over the constant holding: {found['deflated_sharpe']:.2f}, allowing for "
        f"{found['configurations']} configurations. Look-ahead check: {found['look_ahead']}.\n"
    )
    output.console().print(found["verdict"], style="bold")


def _trading_flags(
    fee_bps: str | None, slippage_bps: str | None, exposure: float | None
) -> dict[str, object]:
    return {
        "broker.fee_bps": fee_bps,
        "broker.slippage_bps": slippage_bps,
        "risk.max_symbol_exposure": exposure,
        "risk.max_total_exposure": exposure,
    }
