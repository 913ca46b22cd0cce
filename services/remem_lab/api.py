"""The Python API. What `__all__` names is public; the rest of the code is not."""

import os
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import Executor
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import polars as pl

from remem.errors import UserError
from remem.files import candles_from_frame, read_candles
from remem.home import Home
from remem.market.candles import Candles
from remem.market.daily import as_days
from remem.market.frame import FeatureFrame
from remem.settings import Settings
from remem.settings.loading import load_settings, with_overrides
from remem.settings.reasoning import DEFAULT_LLM
from remem.settings.series import series_paths
from remem_lab.backtest import periods
from remem_lab.backtest.backtesting import AnyStrategy, Backtest, testable_portfolios
from remem_lab.backtest.periods import parse_period
from remem_lab.backtest.replay import HistoricalReplay
from remem_lab.backtest.result import Result
from remem_lab.inputs.sources import Sources
from remem_lab.llm.llm_run import Estimate
from remem_lab.llm.with_model import evaluate_with_model, run_with_model
from remem_lab.reports import notebook
from remem_lab.research.comparison import Comparison
from remem_lab.research.evaluation import evaluate as evaluating
from remem_lab.research.evaluation.result import Evaluation, Rigour
from remem_lab.research.evaluation.workers import InThisProcess, open_workers
from remem_lab.research.runs import comparing, repeating
from remem_lab.research.runs.listing import list_frame
from remem_lab.research.runs.recording import Recorder
from remem_lab.research.runs.repeating import Repeat
from remem_lab.research.runs.store import RunStore, StoredRun
from remem_lab.research.sweep import walk_forward
from remem_lab.research.sweep.grid import Grid
from remem_lab.research.sweep.result import Sweep
from remem_lab.rl import require_extra

if TYPE_CHECKING:
    from remem_lab.rl.environment import TradingEnv

__all__ = [
    "Candles",
    "Comparison",
    "Evaluation",
    "Repeat",
    "Result",
    "StoredRun",
    "Sweep",
    "UserError",
    "backtest",
    "compare",
    "compare_runs",
    "evaluate",
    "load_run",
    "repeat",
    "runs",
    "sweep",
    "trading_env",
]

_Path: TypeAlias = str | os.PathLike[str]
_Time: TypeAlias = str | date | None


def backtest(
    data: Any,
    strategy: AnyStrategy = "hybrid",
    *,
    params: Mapping[str, object] | None = None,
    history: Any = None,
    series: Mapping[str, Any] | None = None,
    funding: Any = None,
    model: _Path | None = None,
    start: _Time = None,
    end: _Time = None,
    settings: Mapping[str, object] | None = None,
    llm: bool | str = False,
    replies: _Path = "replies.sqlite3",
    store: bool = True,
    home: _Path | None = None,
) -> Result:
    """Backtest a pandas or polars frame, a dict of frames by symbol, or one or more paths.

    `strategy` is a built-in one's name, a .py file, a `Strategy` or its class, or a function that takes one
    symbol's closed `Candles` so far and answers the exposure it wants, from 0 to 1. `params` are its
    parameters. `history` has daily bars of any symbol and date, in the same forms as `data`.
    `series` has a path, a frame or a pandas series for each name that the strategy asks `market.series` for.
    `settings` has dotted keys, such as "broker.fee_bps". With `store`, the run is kept in `home`.

    With "exchange.venue" set to "binance-futures", a class's weights may be negative, and `funding` has
    the recorded rates, in the same forms as `data`.

    With `llm`, the model of the "llm." settings speaks, or a named one. It spends without asking, up to its
    daily budget, and its replies are recorded in `replies`.
    """
    recorder = _recorder(data, history, series, funding, model, store, home)
    (plan,) = _supplied(
        [_plan(strategy, params, _with_paths(settings, series))], recorder, history, start, end
    )
    with notebook.progress() as report:
        if llm:
            plan = _with_a_model(plan, llm)
            recorder = replace(recorder, sources=replace(recorder.sources, replies=Path(replies)))
            result = run_with_model(replace(plan, report=report), recorder.market, Path(replies), _agreed)
        else:
            result = replace(plan, report=report).run(recorder.market)
    recorder.backtest(plan, result)
    return result


def compare(
    data: Any,
    portfolios: Mapping[str, AnyStrategy] | Sequence[str] | None = None,
    *,
    config: _Path | None = None,
    history: Any = None,
    series: Mapping[str, Any] | None = None,
    funding: Any = None,
    model: _Path | None = None,
    start: _Time = None,
    end: _Time = None,
    settings: Mapping[str, object] | None = None,
    store: bool = True,
    home: _Path | None = None,
) -> Comparison:
    """Backtest portfolios on the same bars, side by side. The other arguments are those of `backtest`.

    `portfolios` is a dict of strategies by name, or names among the portfolios of the settings file
    `config`, or None for all of those. Without `config` they are the default ones.
    """
    settings = _with_paths(settings, series)
    shared = with_overrides(load_settings(Path(config)) if config else Settings(), settings)
    if isinstance(portfolios, Mapping):
        plans = {str(name): Backtest(shared, strategy) for name, strategy in portfolios.items()}
    else:
        names = [portfolios] if isinstance(portfolios, str) else portfolios
        plans = {name: Backtest.of_portfolio(shared, name) for name in names or testable_portfolios(shared)}
    if not plans:
        raise UserError("There is nothing to compare. Give strategies by name, or leave `portfolios` out.")
    plans = {name: plan.changed(settings) for name, plan in plans.items()}
    recorder = _recorder(data, history, series, funding, model, store, home)
    supplied = _supplied(list(plans.values()), recorder, history, start, end)
    with notebook.progress() as report:
        return comparing.compare_portfolios(dict(zip(plans, supplied, strict=True)), recorder, report)


def sweep(
    data: Any,
    strategy: AnyStrategy,
    grid: Mapping[str, Iterable[object]],
    *,
    params: Mapping[str, object] | None = None,
    history: Any = None,
    series: Mapping[str, Any] | None = None,
    funding: Any = None,
    model: _Path | None = None,
    start: _Time = None,
    end: _Time = None,
    settings: Mapping[str, object] | None = None,
    folds: int = 4,
    trials: int = 0,
    workers: int = 1,
    dask: str | None = None,
    store: bool = True,
    home: _Path | None = None,
) -> Sweep:
    """Try every combination in `grid`: choose on earlier bars, and judge on later ones.

    `grid` has a list of values for each parameter or dotted setting. `trials` counts configurations that
    you have tried on these bars and not stored. `workers` is a number of local processes, and `dask` a
    scheduler's address. The other arguments are those of `backtest`.
    """
    plans = Grid(_plan(strategy, params, _with_paths(settings, series)), grid)
    elsewhere = _elsewhere(plans.base, workers, dask)
    recorder = _recorder(data, history, series, funding, model, store, home)
    plans.plans = _supplied(plans.plans, recorder, history, start, end)
    earlier = max(trials, 0) + recorder.other_tries(plans.plans)
    with elsewhere as pool, notebook.progress() as report:
        found = walk_forward.sweep(
            recorder.market, plans, pool, folds=folds, earlier_tries=earlier, report=report
        )
    recorder.sweep(plans, found)
    return found


def evaluate(
    data: Any,
    strategy: AnyStrategy = "hybrid",
    *,
    params: Mapping[str, object] | None = None,
    history: Any = None,
    series: Mapping[str, Any] | None = None,
    funding: Any = None,
    model: _Path | None = None,
    start: _Time = None,
    end: _Time = None,
    settings: Mapping[str, object] | None = None,
    llm: bool | str = False,
    replies: _Path = "replies.sqlite3",
    folds: int = 4,
    seeds: int = 3,
    ablations: bool = True,
    trials: int = 0,
    workers: int = 1,
    dask: str | None = None,
    store: bool = True,
    home: _Path | None = None,
) -> Evaluation:
    """Test walk-forward whether a strategy has an edge or skill, and which parts of `hybrid` help.

    The `folds` share the bars from `start`, or else the last 60%. What trains does so for each fold, once
    for each of `seeds`. `trials`, `workers` and `dask` are those of `sweep`, and the rest of `backtest`.
    """
    plan = _plan(strategy, params, _with_paths(settings, series))
    elsewhere, recorder = (
        _elsewhere(plan, workers, dask),
        _recorder(data, history, series, funding, model, store, home),
    )
    (plan,) = _supplied([plan], recorder, history, start, end)
    if llm and plan.may_read_memory:
        plan = _with_a_model(plan, llm)
        recorder = replace(recorder, sources=replace(recorder.sources, replies=Path(replies)))
    rigour = Rigour(folds, seeds, ablations, max(trials, 0) + recorder.other_tries([plan], ablated=ablations))
    with notebook.progress() as report:
        if plan.llm:
            found = evaluate_with_model(plan, recorder.market, Path(replies), _agreed, rigour, report)
        else:
            with elsewhere as pool:
                found = evaluating.evaluate(recorder.market, plan, pool or InThisProcess(), rigour, report)
    recorder.evaluation(plan, found)
    return found


def runs(home: _Path | None = None) -> pl.DataFrame:
    """The stored runs, newest first, with the columns of `remem runs list --json`."""
    return list_frame(_store(home).newest_first())


def load_run(run: int | str = "last", home: _Path | None = None) -> StoredRun:
    return _store(home).get(run)


def compare_runs(*numbers: int | str, home: _Path | None = None) -> Comparison:
    """Stored runs side by side, with what differs between them."""
    return comparing.compare_runs(_store(home), numbers)


def repeat(
    run: int | str = "last",
    *,
    data: Any = None,
    history: Any = None,
    series: Mapping[str, Any] | None = None,
    funding: Any = None,
    strategy: AnyStrategy | None = None,
    changes: Mapping[str, object] | None = None,
    home: _Path | None = None,
) -> Repeat:
    """Run a stored run again, and say what has changed.

    Frames, functions and classes are not stored, so give those again. `changes` has parameters and dotted
    settings that are to differ.
    """
    given = repeating.StandIns(
        market=_frames(data),
        history=as_days(_frames(history)),
        data_paths=_paths(data),
        history_paths=_paths(history),
        strategy=strategy,
        values=_with_paths(changes, series),
        series_frames=_series_frames(series),
        funding_paths=_paths(funding),
        funding_frames=_funding_frames(funding),
    )
    with notebook.progress() as report:
        return repeating.repeat(_store(home), run, given, report=report)


def trading_env(
    data: Any,
    *,
    history: Any = None,
    funding: Any = None,
    start: _Time = None,
    end: _Time = None,
    settings: Mapping[str, object] | None = None,
    episode_bars: int | None = None,
) -> "TradingEnv":
    """The engine as a Gymnasium environment. It needs the extra `rl`.

    With `episode_bars`, each episode starts on a random bar and lasts that long. The other arguments are
    those of `backtest`.
    """
    require_extra("The environment")
    from remem_lab.rl.environment import Episodes, TradingEnv

    recorder = _recorder(data, history, series=None, funding=funding, model=None, store=False, home=None)
    (plan,) = _supplied([_plan("rl", None, settings)], recorder, history, start, end)
    market, first = plan.traded(recorder.market), plan.start or 0
    if not periods.between(market, first):
        raise UserError(f"No bar opens between `start` and `end`. {periods.span_of(market)}")
    replay = HistoricalReplay(plan.settings, history=plan.history)
    inputs = replay.run([*map(FeatureFrame.of, market)], first, every_bar_from=first)
    return TradingEnv(Episodes(inputs, first, plan.venue_funding), plan.rules, episode_bars)


def _plan(
    strategy: AnyStrategy, params: Mapping[str, object] | None, settings: Mapping[str, object] | None
) -> Backtest:
    given = settings or {}
    return Backtest(with_overrides(Settings(), given), strategy, params=params or {}).changed(given)


def _elsewhere(plan: Backtest, workers: int, dask: str | None) -> AbstractContextManager[Executor | None]:
    """It gives None where the work is to be done in this process."""
    if workers > 1 and not dask and plan.source is None:
        raise UserError(
            "Other processes load a strategy from its file. Give a .py file, or leave out `workers`."
        )
    return open_workers(workers, dask) if dask or workers > 1 else nullcontext()


def _with_a_model(plan: Backtest, llm: bool | str) -> Backtest:
    default, key = plan.settings.llm, os.environ.get("GEMINI_API_KEY")
    if key and default.provider == "gemini" and default.api_key is None:
        plan = plan.changed({"llm.api_key": key})
    return replace(plan, llm=llm if isinstance(llm, str) else DEFAULT_LLM)


def _agreed(estimate: Estimate) -> None:
    """Passing `llm` is the agreement."""


def _store(home: _Path | None) -> RunStore:
    return RunStore(Home.at(home or os.environ.get("REMEM_HOME")).runs)


def _recorder(
    data: Any,
    history: Any,
    series: Mapping[str, Any] | None,
    funding: Any,
    model: _Path | None,
    store: bool,
    home: _Path | None,
) -> Recorder:
    sources = Sources(
        _paths(data),
        history=_paths(history),
        model=Path(model) if model else None,
        series_frames=_series_frames(series),
        funding=_paths(funding),
        funding_frames=_funding_frames(funding),
    )
    if not (market := read_candles(sources.data) if sources.data else _frames(data)):
        raise UserError("There is no data. Give a frame, a dict of frames by symbol, or paths.")
    return Recorder(_store(home) if store else None, market, sources)


def _supplied(
    plans: Sequence[Backtest], recorder: Recorder, history: Any, start: _Time, end: _Time
) -> list[Backtest]:
    (first, last), days = parse_period(start, end), as_days(_frames(history))
    dated = [replace(plan, start=first, end=last, history=days) for plan in plans]
    return recorder.sources.supply(dated, recorder.market)


def _with_paths(settings: Mapping[str, object] | None, series: Mapping[str, Any] | None) -> dict[str, object]:
    """Those series that are files become settings, as they do with --series."""
    frames = _series_frames(series)
    paths = {name: path for name, path in (series or {}).items() if name not in frames}
    return {**(settings or {}), **series_paths(paths)}


def _series_frames(series: Mapping[str, Any] | None) -> dict[str, Any]:
    if series is not None and not isinstance(series, Mapping):
        raise UserError('`series` takes a dict by name, such as series={"funding": "funding.csv"}.')
    return {name: each for name, each in (series or {}).items() if not isinstance(each, str | os.PathLike)}


def _funding_frames(funding: Any) -> dict[str, Any]:
    """Empty for paths."""
    if funding is None or isinstance(funding, os.PathLike | Sequence):
        return {}
    return dict(funding) if isinstance(funding, Mapping) else {"": funding}


def _paths(data: Any) -> list[Path]:
    """Empty for frames."""
    if isinstance(data, str | os.PathLike):
        return [Path(data)]
    return [*map(Path, data)] if isinstance(data, Sequence) else []


def _frames(data: Any) -> list[Candles]:
    """Empty for paths."""
    if data is None or isinstance(data, os.PathLike | Sequence):
        return []
    if isinstance(data, Mapping):
        return [candles_from_frame(frame, symbol) for symbol, frame in data.items()]
    return [candles_from_frame(data)]
