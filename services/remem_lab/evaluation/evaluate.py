"""Runs a whole evaluation."""

from collections.abc import Sequence
from concurrent.futures import Executor, Future, as_completed
from dataclasses import replace
from typing import Any

import numpy as np

from remem.errors import UserError
from remem.market.candles import Candles
from remem.progress import Report, silent
from remem.settings import Settings
from remem.times import interval_name, iso
from remem_lab import periods
from remem_lab.backtesting import Backtest
from remem_lab.evaluation import look_ahead, verdict
from remem_lab.evaluation.folds import (
    ABLATIONS,
    BASELINES,
    Fold,
    Traded,
    make_folds,
    replay_variant,
    trade_baselines,
    trade_fold,
    trade_untrained,
    without_advice,
)
from remem_lab.measures import Curve


def evaluate(
    market: Sequence[Candles],
    settings: Settings,
    workers: Executor,
    *,
    tested: Backtest | None = None,
    folds: int = 4,
    seeds: int = 3,
    ablations: bool = True,
    earlier_trials: int = 0,
    report: Report = silent,
) -> dict[str, Any]:
    """`tested` names the strategy and its parameters. Without it, that is `hybrid`."""
    market, tested = periods.checked(market), replace(tested or Backtest(settings), settings=settings)
    name, trains = f"{tested.name} (tested)" if tested.name in BASELINES else tested.name, tested.needs_policy
    tested = replace(
        tested, strategy=tested.source or tested.strategy
    )  # plain data, which can go to a worker
    if not (plan := make_folds(market, folds)):
        raise UserError(f"There are too few bars to test on. Give more data. {periods.span_of(market)}")
    variants = [name, *(ABLATIONS if ablations and trains else ())]
    numbers = [settings.training.seed + offset for offset in range(seeds if trains else 1)]
    if trains:
        traded = _trade_variants(market, tested, workers, plan, variants, numbers, report)
    else:
        report("Trading the folds", 0, 1)
        untrained = [workers.submit(trade_untrained, market, fold, tested) for fold in plan]
        traded = {name: [job.result() for job in untrained]}
    curves = {
        variant: [Curve.chain([fold[seed].curve for fold in by_fold]) for seed in range(len(numbers))]
        for variant, by_fold in traded.items()
    }

    report("Trading the baselines and checking for look-ahead", 0, 1)
    causal = workers.submit(look_ahead.check, market, tested)
    exposure = float(np.mean([curve.exposure.mean() for curve in curves[name]]))
    jobs = [workers.submit(trade_baselines, market, fold, tested, exposure) for fold in plan]
    baselines = [job.result() for job in jobs]
    curves |= {each: [Curve.chain([fold[each] for fold in baselines])] for each in BASELINES}

    table, trials = verdict.tabulate(curves, name), len(variants) + earlier_trials
    deflated, days = verdict.skill(curves, name, trials), len(curves[name][0].daily_returns)
    return {
        "strategy": name,
        "verdict": verdict.in_words(table, name, deflated, days, causal.result()),
        "symbols": [candles.symbol for candles in market],
        "interval": interval_name(market[0].interval),
        "days": days,
        "seeds": numbers,
        "strategies": table,
        "folds": [
            {
                "from": iso(fold.parts[0][0]),
                "to": iso(fold.parts[-1][1]),
                "trust": [each.trust for each in own if each.trust is not None],
                name: float(np.mean([each.curve.equity[-1] - 1 for each in own])),
                **{other: float(curve.equity[-1] - 1) for other, curve in others.items()},
            }
            for fold, own, others in zip(plan, traded[name], baselines, strict=True)
        ],
        "configurations": trials,
        "deflated_sharpe": deflated,
        "look_ahead": "passed" if causal.result() else "failed",
    }


def _trade_variants(
    market: Sequence[Candles],
    tested: Backtest,
    workers: Executor,
    plan: Sequence[Fold],
    variants: Sequence[str],
    seeds: Sequence[int],
    report: Report,
) -> dict[str, list[list[Traded]]]:
    """By variant, fold and seed. The first variant has nothing taken out."""
    whole = variants[0]
    replays = {
        workers.submit(replay_variant, market, tested.settings, name, plan[0].start): name
        for name in variants
        if name != "no_strategy"
    }
    jobs: dict[str, list[Future[list[Traded]]]] = {}
    report("Remembering and debating", 0, total := len(replays))
    for done, finished in enumerate(as_completed(replays), start=1):
        report("Remembering and debating", done, total)
        streams = {replays.pop(finished): finished.result()}
        if whole in streams and "no_strategy" in variants:
            streams["no_strategy"] = without_advice(streams[whole])
        for name, own in streams.items():
            jobs[name] = [
                workers.submit(trade_fold, [each.between(0, fold.end) for each in own], fold, tested, seeds)
                for fold in plan
            ]
    for done, job in enumerate(as_completed(job for each in jobs.values() for job in each), start=1):
        job.result()
        report("Training and trading the folds", done, len(jobs) * len(plan))
    return {name: [job.result() for job in jobs[name]] for name in variants}
