"""Runs a whole evaluation."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, Future, as_completed
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

import numpy as np

from remem.contracts.reasoning import RULES
from remem.errors import UserError
from remem.market.candles import Candles
from remem.market.daily import daily_bars
from remem.market.slow import HISTORY_NEEDED_DAYS
from remem.progress import Report, silent
from remem.times import iso
from remem_lab.backtest import periods
from remem_lab.backtest.backtesting import Backtest
from remem_lab.research.evaluation import look_ahead
from remem_lab.research.evaluation.ablations import ABLATIONS, REPLAYED, SLOW_ABLATIONS
from remem_lab.research.evaluation.folds import (
    BASELINES,
    Fold,
    TradedFold,
    fit_slow_side,
    joined_forecasts,
    make_folds,
    replay_variant,
    trade_baselines,
    trade_fold,
    trade_without_policy,
    without_advice,
)
from remem_lab.research.evaluation.result import ByFoldAndSeed, Evaluation, EvaluationOutcome, Rigour
from remem_lab.research.evaluation.skill import HeldTrial, hold_trial

_MOST_FOLDS = _MOST_SEEDS = 50


def evaluate(
    market: Sequence[Candles],
    tested: Backtest,
    workers: Executor,
    rigour: Rigour = Rigour(),  # noqa: B008
    report: Report = silent,
    bill: Callable[[], float] = float,
) -> Evaluation:
    """Test a strategy walk-forward, beside the baselines.

    Where a language model speaks, `bill` gives its cost so far, as a fraction of the starting cash.
    """
    market, tested = tested.traded(market), tested.watching(market)
    folds = folds_of(market, tested, rigour)
    name = f"{tested.name} (tested)" if tested.name in BASELINES else tested.name
    days = daily_bars(market, tested.history)  # of every symbol, whichever of them a fold trades
    tested = replace(tested, strategy=tested.source or tested.strategy, history=[*days.values()])
    has_years = any(
        len(days[c.symbol].between(end=folds[-1].end)) >= HISTORY_NEEDED_DAYS
        for c in market
        if c.symbol in days
    )
    taken_out = (*ABLATIONS, *(SLOW_ABLATIONS if has_years else ()))
    variants = [name, *(taken_out if rigour.ablations and tested.needs_policy else ())]
    baselines = [*BASELINES, *(["slow_trend"] if has_years and name != "slow_trend" else [])]
    seeds = [tested.settings.training.seed + offset for offset in range(rigour.seeds if tested.trains else 1)]

    report("Checking for look-ahead", 0, 1)
    # First, lest a list that a function fills as it trades be taken for data of its own.
    check = workers.submit(look_ahead.check, market, tested.by_rules())
    jobs = _Jobs(market, folds, seeds, workers, report, bill)
    rivals = [RULES] if tested.speaker and not tested.needs_a_language_model else []
    trial = jobs.hold_trial(tested, [*variants, *rivals])
    traded = jobs.trade(tested, variants, trial)
    bills = {each: jobs.bill_of(each, name) for each in variants}
    if rivals:
        traded |= jobs.trade(tested.by_rules(), rivals, trial)

    report("Trading the baselines", 0, 1)
    traded |= jobs.trade_baselines(tested, baselines, traded[name])
    if held := trial.result():
        own = joined_forecasts([by_seed[0] for by_seed in traded[name]])
        held = held._replace(result=held.result.with_own(own))
    outcome = EvaluationOutcome(folds, seeds, variants, baselines, traded, bills, held, check.result())
    return Evaluation(market, tested, rigour, outcome)


def folds_of(market: Sequence[Candles], tested: Backtest, rigour: Rigour) -> list[Fold]:
    """`market` has the traded bars. It raises where the folds would be no fair test."""
    if not (1 <= rigour.folds <= _MOST_FOLDS and 1 <= rigour.seeds <= _MOST_SEEDS):
        raise UserError(
            f"An evaluation takes from 1 to {_MOST_FOLDS} folds and seeds, "
            f"and not {rigour.folds} and {rigour.seeds}."
        )
    span = periods.span_of(market)
    if not (folds := make_folds(market, rigour.folds, start=tested.start)):
        remedy = "Give more data" if tested.start is None else "Give an earlier --from"
        raise UserError(f"There are too few bars to test on. {remedy}. {span}")
    start = folds[0].start
    if tested.trains and not periods.between(market, end=start):
        raise UserError(f"There are no bars before --from to train on. Give a later --from. {span}")
    if (
        model := tested.model or tested.with_model(None, market[0].interval).model
    ) and model.card.end > start:
        raise UserError(
            f"The model was trained until {iso(model.card.end)}, and the folds begin at {iso(start)}, so "
            f"they would flatter it. Give --from {iso(model.card.end)}, or no model, to train one for each "
            "fold."
        )
    return folds


@dataclass
class _Jobs:
    """Hands out the work on one set of folds."""

    market: Sequence[Candles]
    folds: Sequence[Fold]
    seeds: Sequence[int]
    workers: Executor
    report: Report
    bill: Callable[[], float]
    _bills: dict[str, float] = field(default_factory=dict)
    """By what a language model was asked for: a variant's debates or, under no name, the trial."""

    def hold_trial(self, tested: Backtest, variants: Sequence[str]) -> Future[HeldTrial | None]:
        self.report("Holding the forecast trial", 0, 1)
        with self._billed_to(""):
            return self.workers.submit(hold_trial, self.market, tested, self.folds[0].start, variants)

    def bill_of(self, variant: str, whole: str) -> float:
        """What that variant alone would have cost."""
        if variant == "no_strategy":
            return 0.0
        return self._bills[""] + self._bills[variant if variant in REPLAYED else whole]

    def trade(
        self, tested: Backtest, variants: Sequence[str], trial: Future[HeldTrial | None]
    ) -> dict[str, ByFoldAndSeed]:
        """The first variant has nothing taken out."""
        if tested.needs_policy:
            return self._trade_with_policies(tested, variants, trial)
        self.report("Trading the folds", 0, 1)
        with self._billed_to(variants[0]):
            jobs = [
                self.workers.submit(trade_without_policy, self.market, fold, tested, self.seeds)
                for fold in self.folds
            ]
        return {variants[0]: [job.result() for job in jobs]}

    def trade_baselines(
        self, tested: Backtest, names: Sequence[str], own: ByFoldAndSeed
    ) -> dict[str, ByFoldAndSeed]:
        by_seed = ([each.curve.exposure for each in folds] for folds in zip(*own, strict=True))
        exposure = float(np.mean([np.concatenate(each).mean() for each in by_seed]))
        has_halted = any(each.halts for fold in own for each in fold)
        apart = len(self.seeds) if has_halted else 1  # without a halt, all seeds share one yardstick
        bars = [[[len(part.times) for part in each.parts] for each in fold[:apart]] for fold in own]
        jobs = [
            self.workers.submit(trade_baselines, self.market, fold, tested, names, exposure, bars_traded)
            for fold, bars_traded in zip(self.folds, bars, strict=True)
        ]
        return {name: [job.result()[name] for job in jobs] for name in names}

    @contextmanager
    def _billed_to(self, name: str) -> Iterator[None]:
        """With a language model, jobs are done as they are handed out."""
        before = self.bill()
        yield
        self._bills[name] = self.bill() - before

    def _trade_with_policies(
        self, tested: Backtest, variants: Sequence[str], trial: Future[HeldTrial | None]
    ) -> dict[str, ByFoldAndSeed]:
        market, folds, submit, whole = self.market, self.folds, self.workers.submit, variants[0]
        fits, replays = {seed: submit(fit_slow_side, market, folds, tested, seed) for seed in self.seeds}, {}
        for name in (whole, *(each for each in variants if each in REPLAYED)):
            with self._billed_to(name):
                replays[submit(replay_variant, market, tested, name, folds[0].start)] = name
        self.report("Remembering and debating", 0, total := len(replays))
        slow, held = {seed: job.result() for seed, job in fits.items()}, trial.result()
        with_the_whole = [each for each in variants if each not in (*REPLAYED, "no_strategy")]
        jobs: list[list[Future[dict[str, list[TradedFold]]]]] = []
        for done, finished in enumerate(as_completed(replays), start=1):
            self.report("Remembering and debating", done, total)
            streams = {replays.pop(finished): finished.result()}
            if whole in streams and "no_strategy" in variants:
                streams["no_strategy"] = without_advice(streams[whole])
            for name, own in streams.items():
                names = with_the_whole if name == whole else [name]
                leans = {each: held.leans[each] if held else () for each in names}
                known = ([each.between(0, fold.end) for each in own] for fold in folds)
                jobs.append(
                    [
                        submit(trade_fold, *each, tested, leans, slow)
                        for each in zip(known, folds, strict=True)
                    ]
                )
        for done, job in enumerate(as_completed(job for each in jobs for job in each), start=1):
            job.result()
            self.report("Training and trading the folds", done, len(jobs) * len(folds))
        traded = {name: [job.result()[name] for job in each] for each in jobs for name in each[0].result()}
        return {name: traded[name] for name in variants}
