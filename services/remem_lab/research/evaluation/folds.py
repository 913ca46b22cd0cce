"""The jobs of a walk-forward evaluation. Each takes and gives plain data, so it can run anywhere."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from remem.market.candles import Candles
from remem.market.frame import FeatureFrame
from remem.policy.history import PolicyInputs, inputs_between
from remem.policy.slow.policy import SlowPolicy
from remem.policy.training.refits import for_period
from remem.scoring.curves import Curve
from remem.scoring.halts import Halt
from remem.scoring.yardstick import yardstick
from remem.settings.loading import with_overrides
from remem_lab.backtest import periods
from remem_lab.backtest.backtesting import Backtest, hold
from remem_lab.backtest.caveats import limit_warnings
from remem_lab.backtest.measures import curve_of, halt_of
from remem_lab.backtest.past_market import PastMarket
from remem_lab.backtest.run import Run
from remem_lab.backtest.yardstick_prices import price_grid

BASELINES = ("constant", "trend", "hold")
_RULES = ("trend", "slow_trend")
ABLATIONS = ("no_memory", "flat_memory", "no_debate", "no_strategy")
SLOW_ABLATIONS = ("no_slow_memory", "no_network")
_HIDDEN = {
    "no_memory": {"memory": False},
    "no_strategy": {"debate": False},
    "no_slow_memory": {"slow_memory": False},
    "no_network": {"network": False},
}
"""The parameters that hide a part from the slow network. The fast one is trained without that part."""
FIRST_TRAINING_SHARE = 0.4


class Fold(NamedTuple):
    """A model is trained on all that is before `start`. Each part is traded from fresh cash."""

    start: int
    end: int
    parts: list[tuple[int, int]]


class TradedFold(NamedTuple):
    parts: list[Curve]
    """Each up to its halt."""
    halts: Sequence[Halt] = ()
    warnings: Sequence[str] = ()
    trust: float | None = None
    """The policy's trust, or None for a strategy without a policy."""

    @classmethod
    def of(cls, parts: Sequence[Run], trust: float | None = None) -> "TradedFold":
        warnings = [warning for run in parts for warning in limit_warnings(run)]
        return cls([*map(curve_of, parts)], [*filter(None, map(halt_of, parts))], warnings, trust)

    @property
    def curve(self) -> Curve:
        return Curve.chain(self.parts)


def make_folds(market: Sequence[Candles], count: int, *, in_parts: bool = True) -> list[Fold]:
    """Under a universe symbols come and go all the time, so a fold is not cut into parts."""
    shares = np.linspace(FIRST_TRAINING_SHARE, 1, count + 1)[:-1]
    edges = {periods.cut_at(market, share) for share in shares} | {max(int(c.known_at[-1]) for c in market)}
    folds = (
        Fold(a, b, periods.stretches(market, a, b) if in_parts else [(a, b)])
        for a, b in pairwise(sorted(edges))
    )
    return [fold for fold in folds if fold.parts]


def replay_variant(
    market: Sequence[Candles], plan: Backtest, variant: str, test_from: int
) -> list[PolicyInputs]:
    """Nothing in the streams is known early, so all folds and seeds can share them."""
    settings = plan.settings
    if variant == "flat_memory":
        settings = with_overrides(settings, {"memory.layered": False, "memory.refine": False})
    if variant == "no_debate":
        cast = settings.debate.characters
        alone = next((each for each in cast if each.risk_attitude == "neutral"), cast[0])
        settings = with_overrides(settings, {"debate.characters": [alone.model_dump()]})
    replay = replace(plan.replay(), settings=settings, remembers=variant != "no_memory")
    return replay.run([*map(FeatureFrame.of, market)], every_bar_from=test_from)


def without_advice(streams: list[PolicyInputs]) -> list[PolicyInputs]:
    return [replace(each, advice=[]) for each in streams]


def fit_slow_side(market: Sequence[Candles], folds: Sequence[Fold], plan: Backtest, seed: int) -> SlowPolicy:
    """Each fit sees only the days before it applies, so all folds and variants can share them."""
    settings = with_overrides(plan.settings, {"training.seed": seed})
    return for_period(plan.slow_history(market), folds[0].start, folds[-1].end, settings)


def trade_fold(
    streams: list[PolicyInputs],
    fold: Fold,
    plan: Backtest,
    variants: Sequence[str],
    slow: Mapping[int, SlowPolicy],
) -> dict[str, list[TradedFold]]:
    """By variant, with a policy trained on each seed of `slow`."""
    from remem.policy.training.trainer import train_on

    seen, days = inputs_between(streams, 0, fold.start), plan.slow_history([])
    first = periods.training_start([each.frame.candles for each in seen], plan.settings.training)
    seen, parts = inputs_between(seen, first, fold.start), []
    for start, end in fold.parts:
        inputs = [each.between(0, end) for each in streams if each.frame.candles.between(start, end)]
        universe = plan.universe([each.frame.candles for each in inputs], days)
        parts.append(PastMarket.of_inputs(inputs, start, days, universe))
    results: dict[str, list[TradedFold]] = {name: [] for name in variants}
    for seed, slow_side in slow.items():
        policy = replace(
            train_on(seen, with_overrides(plan.settings, {"training.seed": seed})), slow=slow_side
        )
        for name in variants:
            variant = plan.changed(_HIDDEN.get(name, {}))
            runs = [variant.simulate(data.with_policy(policy)) for data in parts]
            results[name].append(TradedFold.of(runs, policy.trust))
    return results


def trade_without_policy(
    market: Sequence[Candles], fold: Fold, plan: Backtest, seeds: Sequence[int]
) -> list[TradedFold]:
    """Only `rl` differs by seed. It trains its agent on all that is before each part."""
    seeded = [plan.changed({"training.seed": seed}) for seed in seeds]
    by_part = [[each.simulate(data) for each in seeded] for data in _parts(market, fold, plan)]
    return [TradedFold.of(runs) for runs in zip(*by_part, strict=True)]


def trade_baselines(
    market: Sequence[Candles],
    fold: Fold,
    plan: Backtest,
    names: Sequence[str],
    exposure: float,
    bars_traded: Sequence[Sequence[int]],
) -> dict[str, list[TradedFold]]:
    """`constant` is the yardstick for a mean exposure of `exposure`.

    All end where the tested strategy halted: `bars_traded` has a list for each seed, by part.
    """
    rules = {name: Backtest(plan.settings, name, history=plan.history) for name in names if name in _RULES}
    baselines = {name: [TradedFold([]) for _ in bars_traded] for name in (*rules, "constant", "hold")}
    for part, data in enumerate(_parts(market, fold, rules["trend"])):
        runs = {name: rule.simulate(data) for name, rule in rules.items()} | {
            "hold": hold(data, plan.settings)
        }
        grid, prices = data.grid, price_grid(data.grid, data.listings, plan.settings.broker)
        for seed, bars in enumerate(bars_traded):
            constant = yardstick(prices.first(bars[part]), exposure)
            baselines["constant"][seed].parts.append(constant.curve(grid.times, grid.interval))
            for name, run in runs.items():
                baselines[name][seed].parts.append(curve_of(run, bars[part]))
    return baselines


def _parts(market: Sequence[Candles], fold: Fold, plan: Backtest) -> Iterator[PastMarket]:
    for start, end in fold.parts:
        yield replace(plan, start=start, end=end).prepare([c for c in market if c.between(start, end)])
