"""Commands that train and test on past candles."""

import json
import signal
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from remem.errors import UserError
from remem.home import Home
from remem.times import parse_time
from remem_cli.options import lab_options as lab
from remem_cli.options.common import ConfigOption, DataOption, HistoryOption, HomeOption, JsonOption
from remem_cli.options.file_options import reads_files
from remem_cli.options.strategy_options import (
    PortfolioOption,
    SeriesOption,
    SetOption,
    StrategyOption,
    plan_backtest,
    series_settings,
)
from remem_cli.output import printing

if TYPE_CHECKING:
    from remem.files import ReadOptions


def register(app: typer.Typer) -> None:
    for command in (train, backtest, evaluate):
        app.command(rich_help_panel="Research")(reads_files(command))


def train(
    options: "ReadOptions",
    data: DataOption,
    out: Annotated[Path, typer.Option(metavar="MODEL", help="Where to write the checkpoint.")],
    history: HistoryOption = None,
    to: lab.To = None,
    seed: lab.Seed = None,
    strategy: Annotated[
        str, typer.Option(metavar="hybrid|rl", help="Whose model to train. rl needs the extra of that name.")
    ] = "hybrid",
    sets: SetOption = None,
    fee_bps: lab.Fee = None,
    slippage_bps: lab.Slippage = None,
    as_json: JsonOption = False,
    config: ConfigOption = None,
) -> None:
    """Train the hybrid's policy, or the rl agent, on candle files."""
    from remem.files import read_candles
    from remem_cli.output import training
    from remem_lab.inputs.history import read_history

    printing.require_writable(out)
    flags = lab.as_settings(fee_bps, slippage_bps, seed=seed)
    plan = plan_backtest(config, strategy, None, sets, flags)
    training.check_trainable(plan)
    market = replace(plan, end=parse_time(to) if to else None).traded(read_candles(data, options))
    plan = replace(plan, history=read_history(history or (), options))
    training.show(training.train(plan, market, out), out, as_json)


def backtest(
    options: "ReadOptions",
    data: DataOption,
    strategy: StrategyOption = None,
    portfolio: PortfolioOption = None,
    sets: SetOption = None,
    history: HistoryOption = None,
    series: SeriesOption = None,
    model: lab.Model = None,
    start: lab.From = None,
    to: lab.To = None,
    cash: lab.Cash = None,
    fee_bps: lab.Fee = None,
    slippage_bps: lab.Slippage = None,
    max_exposure: lab.Exposure = None,
    quantity: Annotated[float | None, typer.Option(min=1e-12, help="For sma: a fixed amount to buy.")] = None,
    seed: lab.Seed = None,
    decisions: Annotated[Path | None, typer.Option(metavar="FILE.csv", help="Write every decision.")] = None,
    fills: Annotated[Path | None, typer.Option(metavar="FILE.csv", help="Write every fill.")] = None,
    round_trips: Annotated[
        Path | None, typer.Option(metavar="FILE.csv", help="Write every closed round trip.")
    ] = None,
    report: lab.ReportFile = None,
    as_json: JsonOption = False,
    store: lab.Store = True,
    config: ConfigOption = None,
    home: HomeOption = None,
    news: lab.News = None,
    sentiment: lab.Sentiment = None,
    trades: lab.Trades = None,
    notes: lab.Notes = None,
    llm: lab.Llm = False,
    llm_name: lab.LlmName = None,
    debates: lab.Debates = None,
    replies: lab.Replies = lab.DEFAULT_REPLIES,
    yes: lab.Yes = False,
) -> None:
    """Test a strategy on candle files, net of costs and beside a constant holding of the same size."""
    from remem.money import to_decimal
    from remem_cli.output import backtests
    from remem_lab.backtest.periods import parse_period
    from remem_lab.inputs.sources import Sources

    printing.require_writable(decisions, fills, round_trips, report, debates)
    flags = lab.as_settings(fee_bps, slippage_bps, max_exposure, cash, seed) | series_settings(series)
    plan = plan_backtest(config, strategy, portfolio, sets, flags, Home.at(home))
    backtests.check_flags(plan, quantity, model, llm, llm_name, news, sentiment, trades, notes)
    plan = backtests.with_llm(plan, llm, llm_name)
    if debates and not plan.llm:
        raise UserError("--debates writes a language model's prompts and replies. Add --llm.")
    first, last = parse_period(start, to)
    plan = replace(plan, start=first, end=last).changed(
        {"quantity": to_decimal(quantity)} if quantity else {}
    )
    sources = Sources(
        data,
        options,
        history or (),
        news or (),
        sentiment or (),
        trades or (),
        notes or (),
        model,
        replies if plan.llm else None,
    )
    recorder = backtests.recorder(sources, home, store)
    (plan,) = sources.supply([plan], recorder.market)
    result = backtests.run(plan, recorder.market, sources, backtests.agreement(yes))
    recorder.backtest(plan, result, portfolio)
    backtests.write(result, decisions, fills, round_trips, report)
    backtests.write_debates(result, debates)
    backtests.show(result, as_json)


def evaluate(
    options: "ReadOptions",
    data: DataOption,
    strategy: StrategyOption = None,
    portfolio: PortfolioOption = None,
    sets: SetOption = None,
    history: HistoryOption = None,
    series: SeriesOption = None,
    folds: lab.Folds = 4,
    seeds: Annotated[int, typer.Option(min=1, max=50, help="Trainings for each fold.")] = 3,
    ablations: Annotated[bool, typer.Option(help="Also test with each part taken out.")] = True,
    trials: Annotated[int, typer.Option(min=0, help="Tries of yours that were not stored.")] = 0,
    workers: lab.Workers = lab.DEFAULT_WORKERS,
    dask: lab.Dask = None,
    fee_bps: lab.Fee = None,
    slippage_bps: lab.Slippage = None,
    max_exposure: lab.Exposure = None,
    as_json: JsonOption = False,
    config: ConfigOption = None,
    home: HomeOption = None,
    llm: lab.Llm = False,
    llm_name: lab.LlmName = None,
    replies: lab.Replies = lab.DEFAULT_REPLIES,
    yes: lab.Yes = False,
) -> None:
    """Test walk-forward whether a strategy has an edge, and which parts of the hybrid help."""
    from remem_cli.output import backtests
    from remem_lab.inputs.sources import Sources
    from remem_lab.llm.with_model import evaluate_with_model
    from remem_lab.reports.llm import llm_sentences
    from remem_lab.reports.tables import evaluation_tables
    from remem_lab.research.evaluation.evaluate import evaluate
    from remem_lab.research.evaluation.workers import open_workers
    from remem_lab.research.runs.recording import Recorder
    from remem_lab.research.runs.store import RunStore

    flags = lab.as_settings(fee_bps, slippage_bps, max_exposure) | series_settings(series)
    tested = plan_backtest(config, strategy, portfolio, sets, flags, Home.at(home))
    sources = Sources(data, options, history or ())
    market = sources.read_market()
    (tested,) = sources.supply([tested], market)
    signal.signal(signal.SIGINT, signal.default_int_handler)  # polars' own handler does not end a wait
    tested = backtests.with_llm(tested, llm, llm_name)
    trials += Recorder(RunStore(Home.at(home).runs), market, sources).other_tries([tested])
    with printing.progress(shown=not tested.llm) as report:
        how: dict[str, Any] = {"folds": folds, "seeds": seeds, "earlier_trials": trials, "report": report}
        if tested.llm:
            found = evaluate_with_model(tested, market, replies, backtests.agreement(yes), **how)
        else:
            with open_workers(workers, dask) as pool:
                found = evaluate(market, tested, pool, ablations=ablations, **how)
    if as_json:
        typer.echo(json.dumps(found, indent=2))
        return
    for table in evaluation_tables(found):
        printing.print_table(table.title, table.header, table.rows)
    covers = f" {found['look_ahead_note']}" if found["look_ahead"] == "passed" else ""
    printing.console().print(
        f"Deflated Sharpe over the constant holding: {found['deflated_sharpe']:.2f}, allowing for "
        f"{found['configurations']} configurations. Look-ahead check: {found['look_ahead']}.{covers}\n"
    )
    if "llm" in found:
        printing.console().print(f"{llm_sentences(found['llm'])} Its figures above are after that bill.\n")
    printing.console().print(found["verdict"], style="bold")
    printing.warn(found["warnings"])
