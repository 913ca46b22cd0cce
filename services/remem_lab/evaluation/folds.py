"""The jobs of a walk-forward evaluation. Each takes and gives plain data, so it can run anywhere."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from remem.market.candles import Candles
from remem.market.frame import FeatureFrame
from remem.policy.history import PolicyInputs, inputs_between
from remem.portfolio.yardstick import yardstick
from remem.settings import Settings
from remem.settings.loading import with_overrides
from remem_lab import periods
from remem_lab.backtesting import Backtest, hold
from remem_lab.measures import Curve
from remem_lab.past_market import PastMarket
from remem_lab.replay import HistoricalReplay
from remem_lab.yardstick_prices import price_grid

BASELINES = ("constant", "trend", "hold")
ABLATIONS = ("no_memory", "flat_memory", "no_debate", "no_strategy")
FIRST_TRAINING_SHARE = 0.4


class Fold(NamedTuple):
    """A model is trained on all that is before `start`. Each part is traded from fresh cash."""

    start: int
    end: int
    parts: list[tuple[int, int]]


class Traded(NamedTuple):
    curve: Curve
    trust: float | None
    """Of the policy, where there is one."""


def make_folds(market: Sequence[Candles], count: int) -> list[Fold]:
    shares = np.linspace(FIRST_TRAINING_SHARE, 1, count + 1)[:-1]
    edges = {periods.cut_at(market, share) for share in shares} | {max(int(c.known_at[-1]) for c in market)}
    folds = (Fold(a, b, periods.stretches(market, a, b)) for a, b in pairwise(sorted(edges)))
    return [fold for fold in folds if fold.parts]


def replay_variant(
    market: Sequence[Candles], settings: Settings, variant: str, test_from: int
) -> list[PolicyInputs]:
    """Nothing in the streams is known early, so all folds and seeds can share them."""
    if variant == "flat_memory":
        settings = with_overrides(settings, {"memory.layered": False, "memory.refine": False})
    if variant == "no_debate":
        cast = settings.debate.characters
        alone = next((each for each in cast if each.risk_attitude == "neutral"), cast[0])
        settings = with_overrides(settings, {"debate.characters": [alone.model_dump()]})
    replay = HistoricalReplay(settings, remembers=variant != "no_memory")
    return replay.run([*map(FeatureFrame.of, market)], every_bar_from=test_from)


def without_advice(streams: list[PolicyInputs]) -> list[PolicyInputs]:
    return [replace(each, advice=[]) for each in streams]


def trade_fold(streams: list[PolicyInputs], fold: Fold, plan: Backtest, seeds: Sequence[int]) -> list[Traded]:
    """With a policy trained on each seed."""
    import torch

    from remem.policy.training.trainer import train_on

    torch.set_num_threads(1)
    seen = inputs_between(streams, 0, fold.start)
    parts = [
        PastMarket.of_inputs(
            [each.between(0, end) for each in streams if each.frame.candles.between(start, end)], start
        )
        for start, end in fold.parts
    ]
    results = []
    for seed in seeds:
        policy = train_on(seen, with_overrides(plan.settings, {"training.seed": seed}))
        curves = [Curve.of(plan.simulate(data.with_policy(policy))) for data in parts]
        results.append(Traded(Curve.chain(curves), policy.trust))
    return results


def trade_untrained(market: Sequence[Candles], fold: Fold, plan: Backtest) -> list[Traded]:
    """A strategy that needs no policy is the same on every seed."""
    return [Traded(Curve.chain([Curve.of(plan.simulate(data)) for data in _parts(market, fold, plan)]), None)]


def trade_baselines(
    market: Sequence[Candles], fold: Fold, plan: Backtest, exposure: float
) -> dict[str, Curve]:
    """`constant` is the yardstick for a mean exposure of `exposure`."""
    trend = Backtest(plan.settings, "trend")
    curves: dict[str, list[Curve]] = {name: [] for name in BASELINES}
    for data in _parts(market, fold, trend):
        constant = yardstick(price_grid(data.grid, data.listings, plan.settings.broker), exposure)
        curves["constant"].append(Curve.of_yardstick(constant, data.grid))
        curves["trend"].append(Curve.of(trend.simulate(data)))
        curves["hold"].append(Curve.of(hold(data, plan.settings)))
    return {name: Curve.chain(each) for name, each in curves.items()}


def _parts(market: Sequence[Candles], fold: Fold, plan: Backtest) -> Iterator[PastMarket]:
    for start, end in fold.parts:
        yield replace(plan, start=start, end=end).prepare([c for c in market if c.between(start, end)])
