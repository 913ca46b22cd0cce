"""Runs a whole evaluation."""

from collections.abc import Callable, Sequence
from concurrent.futures import Executor, Future, as_completed
from dataclasses import replace
from typing import Any

import numpy as np

from remem.contracts.reasoning import RULES
from remem.errors import UserError
from remem.market.candles import Candles
from remem.market.daily import daily_bars
from remem.market.slow import HISTORY_NEEDED_DAYS
from remem.progress import Report, silent
from remem.scoring.curves import Curve
from remem.scoring.halts import Halt, halted_folds
from remem.times import interval_name, iso
from remem_lab.backtest import periods
from remem_lab.backtest.backtesting import Backtest
from remem_lab.research.evaluation import figures, look_ahead
from remem_lab.research.evaluation.folds import (
    ABLATIONS,
    BASELINES,
    SLOW_ABLATIONS,
    Fold,
    TradedFold,
    fit_slow_side,
    make_folds,
    replay_variant,
    trade_baselines,
    trade_fold,
    trade_without_policy,
    without_advice,
)


def evaluate(
    market: Sequence[Candles],
    tested: Backtest,
    workers: Executor,
    *,
    folds: int = 4,
    seeds: int = 3,
    ablations: bool = True,
    earlier_trials: int = 0,
    report: Report = silent,
    bill: Callable[[], float] | None = None,
) -> dict[str, Any]:
    """Test a strategy walk-forward, beside the baselines. Returns what `remem evaluate --json` prints.

    Where a language model speaks, `bill` gives its cost so far, as a fraction of the starting cash.
    """
    market, tested, settings = tested.traded(market), tested.watching(market), tested.settings
    name, trains = f"{tested.name} (tested)" if tested.name in BASELINES else tested.name, tested.needs_policy
    days = daily_bars(market, tested.history)  # of every symbol, whichever of them a fold trades
    tested = replace(tested, strategy=tested.source or tested.strategy, history=[*days.values()])
    if not (plan := make_folds(market, folds, in_parts=not settings.market.universe)):
        raise UserError(f"There are too few bars to test on. Give more data. {periods.span_of(market)}")
    _require_unseen(tested.with_model(None, market[0].interval), plan[0].start)
    has_years = any(
        len(days[c.symbol].between(end=plan[-1].end)) >= HISTORY_NEEDED_DAYS
        for c in market
        if c.symbol in days
    )
    taken_out = (*ABLATIONS, *(SLOW_ABLATIONS if has_years else ()))
    variants = [name, *(taken_out if ablations and trains else ())]
    others = [*BASELINES, *(["slow_trend"] if has_years and name != "slow_trend" else [])]
    numbers = [
        settings.training.seed + offset for offset in range(seeds if trains or tested.trains_an_agent else 1)
    ]

    def trade(backtest: Backtest, names: Sequence[str]) -> dict[str, list[list[TradedFold]]]:
        if trains:
            return _trade_variants(market, backtest, workers, plan, names, numbers, report)
        report("Trading the folds", 0, 1)
        jobs = [workers.submit(trade_without_policy, market, fold, backtest, numbers) for fold in plan]
        return {names[0]: [job.result() for job in jobs]}

    traded = trade(tested, variants) | (trade(tested.by_rules(), [RULES]) if tested.speaker else {})
    curves = {variant: _chained(by_fold) for variant, by_fold in traded.items()}
    if bill:
        curves[name] = [curve.after_bill(bill()) for curve in curves[name]]

    report("Trading the baselines and checking for look-ahead", 0, 1)
    causal = workers.submit(look_ahead.check, market, tested.by_rules())
    exposure = float(np.mean([curve.exposure.mean() for curve in curves[name]]))
    halts = [_first_halt(by_seed) for by_seed in traded[name]]
    seeds_apart = len(numbers) if any(halts) else 1  # without a halt, all seeds share one yardstick
    bars = [[[len(part.times) for part in each.parts] for each in own[:seeds_apart]] for own in traded[name]]
    jobs = [
        workers.submit(trade_baselines, market, fold, tested, others, exposure, bars_traded)
        for fold, bars_traded in zip(plan, bars, strict=True)
    ]
    traded |= {each: [job.result()[each] for job in jobs] for each in others}
    curves |= {each: _chained(traded[each]) for each in others}

    table, trials = figures.tabulate(curves, name), len(variants) + earlier_trials
    for each, by_fold in traded.items():
        table[each]["halts"] = sum(bool(_first_halt(by_seed)) for by_seed in by_fold)
    outcome, note = causal.result()
    deflated, words = figures.judge(curves, table, name, trials, is_checked=outcome == "passed")
    words = halted_folds(name, halts) + words
    return {
        "strategy": name,
        "verdict": {"passed": words, "incomplete": f"{note} {words}", "failed": note}[outcome],
        "halted": next(filter(None, halts), None),
        "symbols": [candles.symbol for candles in market],
        "interval": interval_name(market[0].interval),
        "days": table[name]["days"],
        "seeds": numbers,
        "strategies": table,
        "folds": [
            {
                "from": iso(fold.parts[0][0]),
                "to": iso(fold.parts[-1][1]),
                "halted": halts[number],
                "trust": [each.trust for each in traded[name][number] if each.trust is not None],
                **{each: _mean_return(traded[each][number]) for each in (name, *others)},
            }
            for number, fold in enumerate(plan)
        ],
        "configurations": trials,
        "deflated_sharpe": deflated,
        "look_ahead": outcome,
        "look_ahead_note": note,
        "warnings": [
            f"In the fold from {iso(fold.start)[:10]}: {warning}"
            for fold, by_seed in zip(plan, traded[name], strict=True)
            for warning in by_seed[0].warnings
        ],
    }


def _chained(by_fold: Sequence[Sequence[TradedFold]]) -> list[Curve]:
    """A curve through all the folds for each seed."""
    return [Curve.chain([fold.curve for fold in folds]) for folds in zip(*by_fold, strict=True)]


def _mean_return(by_seed: Sequence[TradedFold]) -> float:
    return float(np.mean([each.curve.equity[-1] - 1 for each in by_seed]))


def _first_halt(by_seed: Sequence[TradedFold]) -> Halt | None:
    return min((halt for each in by_seed for halt in each.halts), key=lambda halt: halt["time"], default=None)


def _require_unseen(tested: Backtest, folds_from: int) -> None:
    """An agent that its parameter names is not trained again for each fold."""
    if tested.agent and tested.agent.card.end > folds_from:
        raise UserError(
            f"The agent was trained until {iso(tested.agent.card.end)}, and the folds begin at "
            f"{iso(folds_from)}, so they would flatter it. Give --strategy rl without `model` to train "
            "one for each fold, or test this one with `remem backtest --from`."
        )


def _trade_variants(
    market: Sequence[Candles],
    tested: Backtest,
    workers: Executor,
    plan: Sequence[Fold],
    variants: Sequence[str],
    seeds: Sequence[int],
    report: Report,
) -> dict[str, list[list[TradedFold]]]:
    """By variant, fold and seed. The first variant has nothing taken out."""
    whole = variants[0]
    fits = {seed: workers.submit(fit_slow_side, market, plan, tested, seed) for seed in seeds}
    replays = {
        workers.submit(replay_variant, market, tested, name, plan[0].start): name
        for name in variants
        if name not in ("no_strategy", *SLOW_ABLATIONS)
    }
    jobs: list[list[Future[dict[str, list[TradedFold]]]]] = []
    report("Remembering and debating", 0, total := len(replays))
    slow = {seed: job.result() for seed, job in fits.items()}
    for done, finished in enumerate(as_completed(replays), start=1):
        report("Remembering and debating", done, total)
        streams = {replays.pop(finished): finished.result()}
        if whole in streams and "no_strategy" in variants:
            streams["no_strategy"] = without_advice(streams[whole])
        for name, own in streams.items():
            names = [name, *(each for each in variants if name == whole and each in SLOW_ABLATIONS)]
            known = ([each.between(0, fold.end) for each in own] for fold in plan)
            jobs.append(
                [
                    workers.submit(trade_fold, *each, tested, names, slow)
                    for each in zip(known, plan, strict=True)
                ]
            )
    for done, job in enumerate(as_completed(job for each in jobs for job in each), start=1):
        job.result()
        report("Training and trading the folds", done, len(jobs) * len(plan))
    traded = {name: [job.result()[name] for job in folds] for folds in jobs for name in folds[0].result()}
    return {name: traded[name] for name in variants}
