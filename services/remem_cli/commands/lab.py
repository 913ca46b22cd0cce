"""Commands that train and test on past candles."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from remem.errors import UserError
from remem.home import Home
from remem.times import parse_time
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
    PortfolioOption,
    SeriesOption,
    SetOption,
    StrategyOption,
    parsed_assignments,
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
    venue: lab.Venue = None,
    funding: FundingOption = None,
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
    from remem_cli.output import training
    from remem_lab.inputs.history import read_history
    from remem_lab.inputs.sources import Sources

    printing.require_writable(out)
    flags = lab.as_settings(venue, fee_bps, slippage_bps, seed=seed)
    plan = plan_backtest(config, strategy, None, sets, flags)
    training.check_trainable(plan)
    sources = Sources(data, options, funding=funding or ())
    market = replace(plan, end=parse_time(to) if to else None).traded(whole := sources.read_market())
    plan = replace(
        plan, history=read_history(history or (), options), funding=sources.read_funding([plan], whole)
    )
    training.show(training.train(plan, market, out), out, as_json)


def backtest(
    options: "ReadOptions",
    data: DataOption,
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
    cash: lab.Cash = None,
    fee_bps: lab.Fee = None,
    slippage_bps: lab.Slippage = None,
    max_exposure: lab.Exposure = None,
    quantity: lab.Quantity = None,
    seed: lab.Seed = None,
    decisions: Annotated[Path | None, typer.Option(metavar="FILE.csv", help="Write every decision.")] = None,
    fills: Annotated[Path | None, typer.Option(metavar="FILE.csv", help="Write every fill.")] = None,
    round_trips: Annotated[
        Path | None, typer.Option(metavar="FILE.csv", help="Write every closed round trip.")
    ] = None,
    payments: Annotated[
        Path | None, typer.Option(metavar="FILE.csv", help="Write every funding payment.")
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

    printing.require_writable(decisions, fills, round_trips, payments, report, debates)
    flags = lab.as_settings(venue, fee_bps, slippage_bps, max_exposure, cash, seed) | series_settings(series)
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
        funding=funding or (),
    )
    recorder = backtests.recorder(sources, home, store)
    (plan,) = sources.supply([plan], recorder.market)
    result = backtests.run(plan, recorder.market, sources, backtests.agreement(yes))
    recorder.backtest(plan, result, portfolio)
    backtests.write(result, decisions, fills, round_trips, payments)
    backtests.write_page(result, report, home)
    backtests.write_debates(result, debates)
    backtests.show(result, as_json, home)


def evaluate(
    options: "ReadOptions",
    data: Annotated[
        list[Path] | None, typer.Option(help="A candle file or a folder of them. Repeatable.")
    ] = None,
    run: Annotated[
        str | None,
        typer.Option("--run", metavar="RUN", help="Evaluate what a stored run tested, on its inputs."),
    ] = None,
    strategy: StrategyOption = None,
    portfolio: PortfolioOption = None,
    sets: SetOption = None,
    venue: lab.Venue = None,
    funding: FundingOption = None,
    history: HistoryOption = None,
    series: SeriesOption = None,
    model: Annotated[
        Path | None,
        typer.Option(help="A checkpoint from before the folds. Without one, each fold trains one."),
    ] = None,
    start: Annotated[
        str | None,
        typer.Option("--from", metavar="TIME", help="Where the folds begin.", show_default="the last 60%"),
    ] = None,
    to: lab.To = None,
    folds: Annotated[int, typer.Option(min=1, max=50, help="Test periods.")] = 4,
    seeds: Annotated[int, typer.Option(min=1, max=50, help="Trainings for each fold.")] = 3,
    ablations: Annotated[bool, typer.Option(help="Also test with each part taken out.")] = True,
    trials: Annotated[int, typer.Option(min=0, help="Tries of yours that were not stored.")] = 0,
    workers: lab.Workers = lab.DEFAULT_WORKERS,
    dask: lab.Dask = None,
    cash: lab.Cash = None,
    fee_bps: lab.Fee = None,
    slippage_bps: lab.Slippage = None,
    max_exposure: lab.Exposure = None,
    quantity: lab.Quantity = None,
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
    llm_name: lab.LlmName = None,
    replies: lab.Replies = lab.DEFAULT_REPLIES,
    yes: lab.Yes = False,
) -> None:
    """Test walk-forward whether a strategy has an edge or skill, and which parts of the hybrid help."""
    from remem.money import to_decimal
    from remem_cli.output import backtests, documents, evaluations
    from remem_lab.backtest.periods import parse_period
    from remem_lab.inputs.sources import Sources
    from remem_lab.research.evaluation.result import Rigour
    from remem_lab.research.runs import repeating
    from remem_lab.research.runs.recording import Recorder
    from remem_lab.research.runs.store import RunStore

    printing.require_writable(report)
    flags = lab.as_settings(venue, fee_bps, slippage_bps, max_exposure, cash, seed) | series_settings(series)
    amount, (first, last) = {"quantity": to_decimal(quantity)} if quantity else {}, parse_period(start, to)
    runs, memories = RunStore(Home.at(home).runs), (news or (), sentiment or (), trades or (), notes or ())
    if run:
        if portfolio or model or llm or llm_name or any(memories):
            raise UserError(
                "--run takes its portfolio, models, news, sentiment, trades and notes from the stored run. "
                "Leave those options out, or give --data in its place."
            )
        values = {key: each for key, each in flags.items() if each is not None} | parsed_assignments(sets)
        given = repeating.StandIns(
            data_paths=data or (),
            history_paths=history or (),
            strategy=strategy,
            values=values | amount,
            funding_paths=funding or (),
        )
        plan, market, sources = repeating.to_evaluate(stored := runs.get(run), given)
        portfolio = stored.specification["portfolio"]
        printing.warn(repeating.remarks_on(stored, given))
    elif data:
        plan = plan_backtest(config, strategy, portfolio, sets, flags, Home.at(home))
        backtests.check_flags(plan, quantity, model, llm, llm_name, *memories)
        plan = backtests.with_llm(plan, llm, llm_name).changed(amount)
        sources = Sources(
            data,
            options,
            history or (),
            *memories,
            model,
            replies if plan.llm else None,
            funding=funding or (),
        )
        (plan,) = sources.supply([plan], market := sources.read_market())
    else:
        raise UserError("Give the candles with --data, or name a stored run with --run.")
    plan = replace(plan, start=plan.start if first is None else first, end=plan.end if last is None else last)
    recorder = Recorder(runs if store else None, market, sources)
    rigour = Rigour(folds, seeds, ablations, trials + recorder.other_tries([plan], ablated=ablations))
    found = evaluations.run(plan, market, sources, rigour, backtests.agreement(yes), workers, dask)
    recorder.evaluation(plan, found, portfolio)
    documents.show(found.document(), found.summary if as_json else None, report)
    documents.tell_stored(found.run_id)
