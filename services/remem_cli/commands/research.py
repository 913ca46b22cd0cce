"""Commands that backtest many portfolios, or many configurations of one."""

import signal
from contextlib import nullcontext
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated

import typer

from remem.home import Home
from remem_cli.options import lab_options as lab
from remem_cli.options.common import (
    ConfigOption,
    DataOption,
    FundingOption,
    HistoryOption,
    HomeOption,
    JsonOption,
)
from remem_cli.options.file_options import reads_files
from remem_cli.options.strategy_options import (
    GridOption,
    PortfolioOption,
    SeriesOption,
    SetOption,
    StrategyOption,
    grid_values,
    plan_backtest,
    plan_portfolios,
    series_settings,
)
from remem_cli.output import documents, printing

if TYPE_CHECKING:
    from remem.files import ReadOptions


def register(app: typer.Typer) -> None:
    for command in (compare, sweep):
        app.command(rich_help_panel="Research")(reads_files(command))


def compare(
    options: "ReadOptions",
    data: DataOption,
    portfolios: Annotated[
        list[str] | None,
        typer.Option("--portfolio", metavar="NAME", help="Only this one. Repeatable.", show_default="all"),
    ] = None,
    sets: Annotated[
        list[str] | None,
        typer.Option(
            "--set", metavar="KEY=VALUE", help="A setting for all, such as risk.stop_loss. Repeatable."
        ),
    ] = None,
    venue: lab.Venue = None,
    funding: FundingOption = None,
    history: HistoryOption = None,
    series: SeriesOption = None,
    model: lab.Model = None,
    start: lab.From = None,
    to: lab.To = None,
    cash: lab.Cash = None,
    fee_bps: lab.Fee = None,
    slippage_bps: lab.Slippage = None,
    max_exposure: lab.Exposure = None,
    seed: lab.Seed = None,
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
    replies: lab.Replies = lab.DEFAULT_REPLIES,
    yes: lab.Yes = False,
) -> None:
    """Backtest the portfolios of your settings on the same candles, side by side."""
    from remem_cli.output import backtests
    from remem_lab.backtest.periods import parse_period
    from remem_lab.inputs.sources import Sources
    from remem_lab.research.runs.comparing import compare_portfolios

    printing.require_writable(report)
    flags = lab.as_settings(venue, fee_bps, slippage_bps, max_exposure, cash, seed) | series_settings(series)
    plans = plan_portfolios(config, Home.at(home), portfolios, sets, flags)
    # A `debate` portfolio without a model of its own stays on rules, as it does live.
    plans = {name: backtests.with_llm(plan, llm and plan.name != "debate") for name, plan in plans.items()}
    llm = any(plan.llm for plan in plans.values())
    first, last = parse_period(start, to)
    sources = Sources(
        data,
        options,
        history or (),
        news or (),
        sentiment or (),
        trades or (),
        notes or (),
        model,
        replies if llm else None,
        funding=funding or (),
    )
    recorder = backtests.recorder(sources, home, store)
    supplied = sources.supply(
        [replace(plan, start=first, end=last) for plan in plans.values()], recorder.market
    )
    with printing.progress(shown=not llm) as progress:
        found = compare_portfolios(
            dict(zip(plans, supplied, strict=True)),
            recorder,
            progress,
            lambda plan: backtests.run_if_spoken(plan, recorder.market, sources, backtests.agreement(yes)),
        )
    documents.show(found.document(), found.summary if as_json else None, report)
    documents.tell_stored(*(entrant.run_id for entrant in found.entrants.values()))
    if found.failed:
        raise typer.Exit(1)


def sweep(
    options: "ReadOptions",
    data: DataOption,
    grid: GridOption,
    strategy: StrategyOption = None,
    portfolio: PortfolioOption = None,
    sets: SetOption = None,
    venue: lab.Venue = None,
    funding: FundingOption = None,
    history: HistoryOption = None,
    series: SeriesOption = None,
    model: lab.Model = None,
    start: lab.From = None,
    to: lab.To = None,
    folds: lab.Folds = 4,
    trials: Annotated[
        int, typer.Option(min=0, help="Configurations you have tried on this data that are not stored.")
    ] = 0,
    workers: lab.Workers = lab.DEFAULT_WORKERS,
    dask: lab.Dask = None,
    cash: lab.Cash = None,
    fee_bps: lab.Fee = None,
    slippage_bps: lab.Slippage = None,
    max_exposure: lab.Exposure = None,
    seed: lab.Seed = None,
    report: lab.ReportFile = None,
    as_json: JsonOption = False,
    store: lab.Store = True,
    config: ConfigOption = None,
    home: HomeOption = None,
    sentiment: lab.Sentiment = None,
) -> None:
    """Try a grid of parameters and settings: choose on earlier bars, and judge on later ones."""
    from remem_cli.output import backtests
    from remem_lab.backtest.periods import parse_period
    from remem_lab.inputs.sources import Sources
    from remem_lab.reports.sweeps import document
    from remem_lab.research.evaluation.workers import open_workers
    from remem_lab.research.sweep import walk_forward
    from remem_lab.research.sweep.grid import Grid

    printing.require_writable(report)
    flags = lab.as_settings(venue, fee_bps, slippage_bps, max_exposure, cash, seed) | series_settings(series)
    plan = plan_backtest(config, strategy, portfolio, sets, flags, Home.at(home))
    values = grid_values(grid, sets)
    first, last = parse_period(start, to)
    plans = Grid(replace(plan, start=first, end=last), values)
    backtests.check_flags(plans.base, None, model, sentiment)
    sources = Sources(
        data, options, history or (), sentiment=sentiment or (), model=model, funding=funding or ()
    )
    recorder = backtests.recorder(sources, home, store)
    plans.plans = sources.supply(plans.plans, recorder.market)
    earlier = trials + recorder.other_tries(plans.plans)
    signal.signal(signal.SIGINT, signal.default_int_handler)  # polars' own handler does not end a wait
    elsewhere = open_workers(workers, dask) if dask or workers > 1 else nullcontext()
    with elsewhere as pool, printing.progress() as progress:
        found = walk_forward.sweep(
            recorder.market, plans, pool, folds=folds, earlier_tries=earlier, report=progress
        )
    recorder.sweep(plans, found, portfolio)
    documents.show(document(summary := found.summary, found.curves), summary if as_json else None, report)
    documents.tell_stored(found.run_id)
