"""Runs a stored run again, and says what has changed since."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

from remem.errors import UserError
from remem.market.candles import Candles
from remem.progress import Report, silent
from remem.settings import Settings
from remem.settings.loading import with_overrides
from remem.settings.passwords import HIDDEN
from remem.strategies.catalog import StrategySource
from remem.times import parse_time
from remem_lab.assignments import dotted
from remem_lab.backtest.backtesting import AnyStrategy, Backtest
from remem_lab.backtest.frames import as_csv
from remem_lab.backtest.result import Result
from remem_lab.inputs.sources import Sources
from remem_lab.research.evaluation.evaluate import evaluate
from remem_lab.research.evaluation.result import Evaluation, Rigour
from remem_lab.research.evaluation.workers import InThisProcess
from remem_lab.research.runs import differences, specification, store
from remem_lab.research.runs.recording import Recorder
from remem_lab.research.runs.store import RunStore, StoredRun
from remem_lab.research.sweep.grid import Grid
from remem_lab.research.sweep.result import Sweep
from remem_lab.research.sweep.walk_forward import sweep


@dataclass(frozen=True, eq=False, repr=False)
class Repeat:
    """Its public part is `identical`, `changes`, `differences` and `result`."""

    of: int
    result: Result | Sweep | Evaluation
    changes: list[str]
    """How the inputs are not what they were."""
    differences: dict[str, list[Any]]
    """By key of the summary: the figure as it was, and as it is."""

    @property
    def identical(self) -> bool:
        return not self.differences

    @property
    def verdict(self) -> str:
        if self.identical:
            return f"Run {self.of} repeats exactly."
        verdict = f"Run {self.of} does not repeat: {len(self.differences):,} of its figures differ."
        if self.changes:
            return verdict
        return f"{verdict} No recorded input changed. Does the strategy draw random numbers, or read a file?"

    def as_json(self) -> dict[str, Any]:
        facts = {key: getattr(self, key) for key in ("identical", "verdict", "changes", "differences")}
        return {"run": self.of, **facts, "stored_as": self.result.run_id, "summary": self.result.summary}

    def __repr__(self) -> str:
        return f"<{' '.join([self.verdict, *self.changes])}>"


@dataclass(frozen=True)
class StandIns:
    """What takes the place of a run's own inputs, because they have moved or were never files."""

    market: Sequence[Candles] | None = None
    history: Sequence[Candles] | None = None
    data_paths: Sequence[Path] = ()
    history_paths: Sequence[Path] = ()
    strategy: AnyStrategy | None = None
    values: Mapping[str, object] | None = None
    series_frames: Mapping[str, Any] = field(default_factory=dict)
    funding_paths: Sequence[Path] = ()
    funding_frames: Mapping[str, Any] = field(default_factory=dict)


class RestoredRun(NamedTuple):
    plan: Backtest
    market: Sequence[Candles]
    sources: Sources


class Runners(NamedTuple):
    backtest: Callable[[Backtest, Sequence[Candles], Sources], Result]
    evaluation: Callable[[Backtest, Sequence[Candles], Sources, Rigour], Evaluation]


def restored(run: StoredRun, given: StandIns) -> RestoredRun:
    """What went into it, with the stored strategy and model."""
    specified, sources = run.specification, _sources(run, given)
    market = _as_far_as(given.market or _read(run, sources), specified["data"])
    plan = replace(_plan(run, given), history=given.history or ())
    _require_series(run, plan, given)
    _require_funding(run, sources)
    (plan,) = sources.supply([plan], market)
    history = _as_far_as(plan.history, specified["history"]) if specified["history"] else ()
    return RestoredRun(replace(plan, history=history), market, sources)


def to_evaluate(run: StoredRun, given: StandIns) -> RestoredRun:
    if run.kind == "sweep":
        raise UserError(
            f"Run {run.id} is a sweep, whose folds have judged it already. Its best values were chosen on "
            "those bars, so evaluating them there would flatter them. Name a backtest or an evaluation."
        )
    return restored(run, given)


def repeat(
    runs: RunStore,
    wanted: int | str,
    given: StandIns,
    runners: Runners | None = None,
    report: Report = silent,
) -> Repeat:
    """A result that differs is stored as a new run. Without `runners`, no language model can speak."""
    run = runs.get(wanted)
    specified, (plan, market, sources) = run.specification, restored(run, given)
    if plan.llm and not runners:
        raise UserError("A language model spoke in this run. Repeat it with `remem runs repeat`.")
    recorder, portfolio = Recorder(runs, market, sources), specified["portfolio"]
    result: Result | Sweep | Evaluation
    if run.kind == "sweep":
        asked, grid = specified["sweep"], Grid(plan, run.grid)
        if any(key.startswith("series.") for key in run.grid):
            grid.plans = sources.with_series(grid.plans)
        tries = asked["earlier_configurations"]
        result = sweep(market, grid, folds=asked["folds"], earlier_tries=tries, report=report)
        if differing := differences.in_figures(run.summary, _cleaned(result, plan)):
            recorder.sweep(grid, result, portfolio)
    elif run.kind == "evaluation":
        rigour = Rigour(**specified["evaluation"])
        if runners:
            result = runners.evaluation(plan, market, sources, rigour)
        else:
            result = evaluate(market, plan, InThisProcess(), rigour, report)
        if differing := differences.in_figures(run.summary, _cleaned(result, plan)):
            recorder.evaluation(plan, result, portfolio)
    else:
        result = (
            runners.backtest(plan, market, sources) if runners else replace(plan, report=report).run(market)
        )
        differing = differences.in_figures(run.summary, _cleaned(result, plan), run.redefined)
        if differing := differing | differences.in_fills(run.read(store.FILLS), as_csv(result.exact_fills)):
            recorder.backtest(plan, result, portfolio)
    then = specified | {"settings": run.settings_in_effect}
    changes = differences.in_inputs(then, specification.specify(plan, market, sources))
    changes += run.redefinitions
    return Repeat(run.id, result, [*changes, *remarks_on(run, given)], differing)


def remarks_on(run: StoredRun, given: StandIns) -> list[str]:
    """Where what is restored is not what the user may expect."""
    return [*_edited_since(run, given), *_not_stored(run, given)]


def _cleaned(result: Result | Sweep | Evaluation, plan: Backtest) -> dict[str, Any]:
    return dict(specification.without_secrets(result.summary, plan.settings))


def _sources(run: StoredRun, given: StandIns) -> Sources:
    stored = Sources.from_json(run.specification["sources"])
    return replace(
        stored,
        data=given.data_paths or (() if given.market else stored.data),
        history=given.history_paths or (() if given.history else stored.history),
        model=run.folder / store.MODEL if run.specification["model"] else None,
        series_frames=given.series_frames,
        funding=given.funding_paths or (() if given.funding_frames else stored.funding),
        funding_frames=given.funding_frames,
    )


def _read(run: StoredRun, sources: Sources) -> list[Candles]:
    if not sources.data:
        raise UserError(
            f"Run {run.id} was given its bars as frames, which are not stored. "
            "Give them again, with --data or `data=`."
        )
    if missing := [path for path in sources.data if not path.exists()]:
        raise UserError(f"Run {run.id} needs {missing[0]}, which is not there. Name its bars with --data.")
    return sources.read_market()


def _require_series(run: StoredRun, plan: Backtest, given: StandIns) -> None:
    for name in sorted(run.specification.get("series", {}).keys() - given.series_frames.keys()):
        path = table.path if (table := plan.settings.series.get(name)) else ""
        if not (path and Path(path).exists()):
            why = f"{path} is not there" if path else "a frame is not stored"
            raise UserError(
                f"Run {run.id} needs the series {name}, and {why}. "
                f"Give it again, with --series {name}=PATH or `series=`."
            )


def _require_funding(run: StoredRun, sources: Sources) -> None:
    missing = [path for path in sources.funding if not path.expanduser().exists()]
    if missing or ("funding" in run.specification and not (sources.funding or sources.funding_frames)):
        why = f"{missing[0]} is not there" if missing else "a frame is not stored"
        raise UserError(
            f"Run {run.id} needs its funding, and {why}. Give it again, with --funding or `funding=`."
        )


def _as_far_as(market: Sequence[Candles], stored: Mapping[str, Mapping[str, Any]]) -> list[Candles]:
    """Without the symbols and the times that have been added since, as by another download."""
    spans = {symbol: (parse_time(bars["from"]), parse_time(bars["to"])) for symbol, bars in stored.items()}
    known = [candles.between(*spans[candles.symbol]) for candles in market if candles.symbol in spans]
    return [*filter(len, known)] or list(market)


def _plan(run: StoredRun, given: StandIns) -> Backtest:
    asked = run.specification["asked"]
    first, last = (asked[key] and parse_time(asked[key]) for key in ("from", "to"))
    plan = Backtest(
        with_overrides(Settings(), _known(dict(dotted(asked["settings"])))),
        given.strategy or _strategy(run),
        start=first,
        end=last,
        params=_known(asked["params"]),
        own_limits=asked["own_limits"],
        llm=asked["llm"],
    )
    values = given.values or {}
    with_parameters = plan.changed({key: value for key, value in values.items() if "." not in key})
    return _with_settings(plan, _changed_defaults(run, with_parameters)).changed(values)


def _with_settings(plan: Backtest, values: Mapping[str, Any]) -> Backtest:
    """A limit that was at its default is switched on but not set, so it follows the target volatility."""
    defaults = {key: value for key, value in plan.settings.risk if values.get(f"risk.{key}") == value}
    others = {key: value for key, value in values.items() if key.removeprefix("risk.") not in defaults}
    return replace(plan, own_limits={**plan.own_limits, **defaults}).changed(others)


def _changed_defaults(run: StoredRun, plan: Backtest) -> dict[str, Any]:
    """What was not set stays unset, so that it follows a grid, unless its default has changed since."""
    now = dict(dotted(specification.configuration(plan)["settings"]))
    return {key: then for key, then in _known(run.settings_in_effect).items() if now.get(key, then) != then}


def _known(values: Mapping[str, Any]) -> dict[str, Any]:
    """Without the secrets, which were not stored."""
    return {key: value for key, value in values.items() if HIDDEN not in repr(value)}


def _not_stored(run: StoredRun, given: StandIns) -> Iterator[str]:
    asked = run.specification["asked"]["params"]
    for name in sorted(asked.keys() - _known(asked).keys() - (given.values or {}).keys()):
        yield f"The parameter {name} is secret, and was not stored. Give it again with --set."


def _strategy(run: StoredRun) -> StrategySource:
    strategy = run.specification["strategy"]
    if strategy["kind"] == "object":
        raise UserError(
            f"Run {run.id} was given its strategy as a Python object. Repeat it from Python, "
            f"as `repeat({run.id}, strategy={strategy['name']})`."
        )
    if strategy["kind"] == "built_in":
        return StrategySource.find(strategy["name"])
    return StrategySource(strategy["name"], Path(strategy["file"]), run.read(store.STRATEGY))


def _edited_since(run: StoredRun, given: StandIns) -> Iterator[str]:
    if given.strategy or not (file := run.specification["strategy"]["file"]):
        return
    try:
        fate = "" if Path(file).read_bytes() == run.read(store.STRATEGY) else "has been edited since"
    except OSError:
        fate = "can no longer be read"
    if fate:
        yield f"{file} {fate}. Its stored copy was run: {run.folder / store.STRATEGY}."
