"""Runs a whole evaluation."""

from collections.abc import Sequence
from concurrent.futures import Executor, Future, as_completed
from typing import Any

import numpy as np

from remem.errors import UserError
from remem.market.candles import Candles
from remem.progress import Report, silent
from remem.settings import Settings
from remem.times import interval_name, iso
from remem_lab import periods
from remem_lab.evaluation import look_ahead, verdict
from remem_lab.evaluation.folds import (
    ABLATIONS,
    FULL,
    Fold,
    Traded,
    make_folds,
    replay_variant,
    trade_baselines,
    trade_fold,
    without_advice,
)
from remem_lab.measures import Curve


def evaluate(
    market: Sequence[Candles],
    settings: Settings,
    workers: Executor,
    *,
    folds: int = 4,
    seeds: int = 3,
    ablations: bool = True,
    earlier_trials: int = 0,
    report: Report = silent,
) -> dict[str, Any]:
    market = periods.checked(market)
    if not (plan := make_folds(market, folds)):
        raise UserError(f"There are too few bars to test on. Give more data. {periods.span_of(market)}")
    variants = [FULL, *(ABLATIONS if ablations else ())]
    numbers = [settings.training.seed + offset for offset in range(seeds)]
    traded = _trade_variants(market, settings, workers, plan, variants, numbers, report)
    curves = {
        name: [Curve.chain([fold[seed].curve for fold in by_fold]) for seed in range(seeds)]
        for name, by_fold in traded.items()
    }

    report("Trading the baselines and checking for look-ahead", 0, 1)
    causal = workers.submit(look_ahead.check, market, settings)
    exposure = float(np.mean([curve.exposure.mean() for curve in curves[FULL]]))
    jobs = [workers.submit(trade_baselines, market, fold, settings, exposure) for fold in plan]
    baselines = [job.result() for job in jobs]
    curves |= {name: [Curve.chain([fold[name] for fold in baselines])] for name in baselines[0]}

    table, trials = verdict.tabulate(curves), len(variants) + earlier_trials
    deflated, days = verdict.skill(curves, trials), len(curves[FULL][0].daily_returns)
    return {
        "verdict": verdict.in_words(table, deflated, days, causal.result()),
        "symbols": [candles.symbol for candles in market],
        "interval": interval_name(market[0].interval),
        "days": days,
        "seeds": numbers,
        "strategies": table,
        "folds": [
            {
                "from": iso(fold.parts[0][0]),
                "to": iso(fold.parts[-1][1]),
                "trust": [each.trust for each in own],
                FULL: float(np.mean([each.curve.equity[-1] - 1 for each in own])),
                **{name: float(curve.equity[-1] - 1) for name, curve in others.items()},
            }
            for fold, own, others in zip(plan, traded[FULL], baselines, strict=True)
        ],
        "configurations": trials,
        "deflated_sharpe": deflated,
        "look_ahead": "passed" if causal.result() else "failed",
    }


def _trade_variants(
    market: Sequence[Candles],
    settings: Settings,
    workers: Executor,
    plan: Sequence[Fold],
    variants: Sequence[str],
    seeds: Sequence[int],
    report: Report,
) -> dict[str, list[list[Traded]]]:
    """By variant, fold and seed."""
    replays = {
        workers.submit(replay_variant, market, settings, name, plan[0].start): name
        for name in variants
        if name != "no_strategy"
    }
    jobs: dict[str, list[Future[list[Traded]]]] = {}
    report("Remembering and debating", 0, total := len(replays))
    for done, finished in enumerate(as_completed(replays), start=1):
        report("Remembering and debating", done, total)
        streams = {replays.pop(finished): finished.result()}
        if FULL in streams and "no_strategy" in variants:
            streams["no_strategy"] = without_advice(streams[FULL])
        for name, own in streams.items():
            jobs[name] = [
                workers.submit(trade_fold, [each.between(0, fold.end) for each in own], fold, settings, seeds)
                for fold in plan
            ]
    for done, job in enumerate(as_completed(job for each in jobs.values() for job in each), start=1):
        job.result()
        report("Training and trading the folds", done, len(jobs) * len(plan))
    return {name: [job.result() for job in jobs[name]] for name in variants}
