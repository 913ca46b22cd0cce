"""Runs a sweep: scores every configuration, then trades each fold with the one that was best before it."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, as_completed
from dataclasses import replace
from itertools import pairwise
from typing import Any, TypeVar

import numpy as np

from remem.errors import UserError
from remem.market.candles import Candles
from remem.progress import Report, silent
from remem_lab.assignments import describe
from remem_lab.backtest import periods
from remem_lab.backtest.backtesting import Backtest
from remem_lab.backtest.preparation import preparation_key
from remem_lab.research.evaluation.folds import FIRST_TRAINING_SHARE
from remem_lab.research.sweep import jobs
from remem_lab.research.sweep.grid import Grid
from remem_lab.research.sweep.jobs import ConfigurationScore, Period, Setup
from remem_lab.research.sweep.result import Sweep, SweepOutcome

T = TypeVar("T")

MOST_FOLDS = 50
_MOST_JOBS = 40
"""Of scoring. More would show finer progress, but each carries the bars to its worker."""


def sweep(
    market: Sequence[Candles],
    grid: Grid,
    workers: Executor | None = None,
    *,
    folds: int = 4,
    earlier_tries: int = 0,
    report: Report = silent,
) -> Sweep:
    """Without `workers` it runs in this process."""
    setup = Setup(market, _periods(grid.base.traded(market), grid.base, folds))
    try:
        scores, failures = _score(setup, grid, workers, report)
        chosen = [
            max(scores, key=lambda number: _rank(scores[number], fold + 1))
            for fold in range(len(setup.periods) - 1)
        ]
        best = max(scores, key=lambda number: _rank(scores[number], len(setup.periods)))
        in_folds, of_best = _trade(setup, grid, scores, chosen, best, workers, report)
    finally:
        jobs.forget()
    return Sweep(
        grid, SweepOutcome(setup, scores, failures, chosen, in_folds, best, of_best), folds, earlier_tries
    )


def _rank(score: ConfigurationScore, periods: int) -> tuple[bool, float]:
    """Over the first periods. Staying in cash has no Sharpe ratio, and ranks as 0. Ruin ranks last."""
    return score.lasted >= periods, [*score.sharpe_before, score.figures["sharpe"]][periods - 1] or 0


def _periods(market: Sequence[Candles], plan: Backtest, folds: int) -> list[Period]:
    """The first is only chosen on. The others are the folds."""
    if not 1 <= folds <= MOST_FOLDS:
        raise UserError(f"A sweep takes from 1 to {MOST_FOLDS} folds, and not {folds}.")
    start = plan.first_open(market)
    if not (tested := periods.between(market, start)):
        raise UserError(f"No bar opens between --from and --to. {periods.span_of(market)}")
    times = periods.open_times(tested)
    firsts = (np.linspace(FIRST_TRAINING_SHARE, 1, folds + 1)[:-1] * len(times)).astype(int)
    edges = [0, *firsts.tolist(), len(times)]
    if min(np.diff(edges)) < 2:
        raise UserError(
            f"{len(times):,} bars are too few to choose on and then test in {folds} folds. "
            f"Give more data, or fewer --folds. {periods.span_of(market)}"
        )
    return list(pairwise([*times[edges[:-1]].tolist(), int(times[-1]) + market[0].interval]))


def _score(
    setup: Setup, grid: Grid, workers: Executor | None, report: Report
) -> tuple[dict[int, ConfigurationScore], dict[int, str]]:
    """The scores, and the messages of those that failed, each by the configuration's number."""
    batches = _batches(grid.plans, one_by_one=workers is None)
    arguments = [(setup, [replace(grid.plans[number]) for number in batch]) for batch in batches]
    answers: dict[int, ConfigurationScore | str] = {}
    report(label := "Trying the configurations", 0, len(grid.plans))
    for place, answer in _as_done(jobs.score_all, arguments, workers):
        answers.update(zip(batches[place], answer, strict=True))
        report(label, len(answers), len(grid.plans))
    scores = {number: each for number, each in sorted(answers.items()) if not isinstance(each, str)}
    failures = {number: each for number, each in sorted(answers.items()) if isinstance(each, str)}
    if not scores:
        raise UserError(f"Every configuration failed. With {describe(grid.choices[0])}: {failures[0]}")
    return scores, failures


def _batches(plans: Sequence[Backtest], one_by_one: bool) -> list[list[int]]:
    """Those that can share a preparation follow one another."""
    groups = defaultdict[str, list[int]](list)
    for number, plan in enumerate(plans):
        groups[preparation_key(plan)].append(number)
    size = 1 if one_by_one else math.ceil(len(plans) / _MOST_JOBS)
    return [group[first : first + size] for group in groups.values() for first in range(0, len(group), size)]


def _trade(
    setup: Setup,
    grid: Grid,
    scores: dict[int, ConfigurationScore],
    chosen: list[int],
    best: int,
    workers: Executor | None,
    report: Report,
) -> tuple[list[jobs.TradedPeriod], list[jobs.TradedPeriod]]:
    """Each fold with its choice, and every period with the best of all."""
    bars = [scores[number].bars[period] for period, number in enumerate(chosen, start=1)]
    exposures = [scores[number].exposures[period] for period, number in enumerate(chosen, start=1)]
    exposure = float(np.average(exposures, weights=bars))
    wanted = [(number, [period], exposure) for period, number in enumerate(chosen, start=1)]
    wanted.append((best, list(range(len(setup.periods))), scores[best].figures["mean_exposure"]))
    arguments = [(setup, replace(grid.plans[number]), *rest) for number, *rest in wanted]
    traded: dict[int, list[jobs.TradedPeriod]] = {}
    report(label := "Trading the choices", 0, len(wanted))
    for place, answer in _as_done(jobs.trade, arguments, workers):
        traded[place] = answer
        report(label, len(traded), len(wanted))
    return [traded[fold][0] for fold in range(len(chosen))], traded[len(chosen)]


def _as_done(
    job: Callable[..., T], arguments: Sequence[tuple[Any, ...]], workers: Executor | None
) -> Iterator[tuple[int, T]]:
    """Each result with its place among the arguments."""
    if workers is None:
        yield from enumerate(job(*each) for each in arguments)
        return
    places = {workers.submit(job, *each): place for place, each in enumerate(arguments)}
    for done in as_completed(places):
        yield places[done], done.result()
