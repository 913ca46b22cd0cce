"""The jobs of a walk-forward evaluation. Each takes and gives plain data, so it can run anywhere."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from remem.contracts.trial import Lean, Stream
from remem.market.candles import Candles
from remem.market.frame import FeatureFrame
from remem.policy import Policy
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
from remem_lab.backtest.margin_caveats import margin_warnings
from remem_lab.backtest.measures import curve_of, halt_of
from remem_lab.backtest.past_market import PastMarket
from remem_lab.backtest.run import Run
from remem_lab.backtest.yardstick_prices import curve_beside, price_grid
from remem_lab.research.evaluation.ablations import ablated
from remem_lab.research.evaluation.skill import Forecasts

BASELINES = ("constant", "trend", "hold")
_RULES = ("trend", "slow_trend")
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
    fills: int = 0
    forecasts: Forecasts | None = None
    """The strategy's own, if it makes any."""

    @classmethod
    def of(cls, parts: Sequence[Run], trust: float | None = None) -> "TradedFold":
        warnings = [*margin_warnings(parts), *(warning for run in parts for warning in limit_warnings(run))]
        halts, fills = [*filter(None, map(halt_of, parts))], sum(len(run.executions) for run in parts)
        return cls([*map(curve_of, parts)], halts, warnings, trust, fills, joined_forecasts(parts))

    @property
    def curve(self) -> Curve:
        return Curve.chain(self.parts)


def joined_forecasts(parts: Sequence[Run | TradedFold]) -> Forecasts | None:
    made = [part.forecasts for part in parts if part.forecasts is not None]
    return {time: said for each in made for time, said in each.items()} if made else None


class _LeaningMarket(PastMarket):
    """Its leans come from the trial that was held once for all the folds."""

    given_leans: Sequence[Lean] = ()

    def leans(self, hidden: Collection[Stream]) -> Sequence[Lean]:
        return self.given_leans


def make_folds(market: Sequence[Candles], count: int, *, start: int | None = None) -> list[Fold]:
    """They share the bars from `start`, or else the last 60%."""
    if not (tested := periods.between(market, start)):
        return []
    shares = np.linspace(FIRST_TRAINING_SHARE if start is None else 0, 1, count + 1)[:-1]
    first = min(int(candles.open_time[0]) for candles in tested)
    edges = {max(periods.cut_at(tested, share), first) for share in shares}
    edges.add(max(int(candles.known_at[-1]) for candles in tested))
    folds = (Fold(a, b, periods.stretches(market, a, b)) for a, b in pairwise(sorted(edges)))
    return [fold for fold in folds if fold.parts]


def replay_variant(
    market: Sequence[Candles], plan: Backtest, variant: str, test_from: int
) -> list[PolicyInputs]:
    """Nothing in the streams is known early, so all folds and seeds can share them."""
    replay = replace(ablated(plan, variant).replay(), remembers=variant != "no_memory")
    return replay.run([*map(FeatureFrame.of, market)], test_from if plan.policy else 0, test_from)


def without_advice(streams: list[PolicyInputs]) -> list[PolicyInputs]:
    return [replace(each, advice=[]) for each in streams]


def _without_embeddings(streams: list[PolicyInputs]) -> list[PolicyInputs]:
    return [
        replace(own, advice=[each.model_copy(update={"embedding": None}) for each in own.advice])
        for own in streams
    ]


def fit_slow_side(market: Sequence[Candles], folds: Sequence[Fold], plan: Backtest, seed: int) -> SlowPolicy:
    """Each fit sees only the days before it applies, so all folds and variants can share them."""
    if plan.policy:
        return plan.policy.slow
    settings = with_overrides(plan.settings, {"training.seed": seed})
    return for_period(plan.slow_history(market), folds[0].start, folds[-1].end, settings)


def trade_fold(
    streams: list[PolicyInputs],
    fold: Fold,
    plan: Backtest,
    leans: Mapping[str, Sequence[Lean]],
    slow: Mapping[int, SlowPolicy],
) -> dict[str, list[TradedFold]]:
    """For each variant of `leans`, with the plan's policy or one trained on each seed of `slow`."""
    days, parts = plan.slow_history([]), []
    for start, end in fold.parts:
        inputs = [each.between(0, end) for each in streams if each.frame.candles.between(start, end)]
        universe = plan.universe([each.frame.candles for each in inputs], days)
        parts.append(_LeaningMarket.of_inputs(inputs, start, days, universe, plan.venue_funding))

    def trade(variant: str, policy: Policy) -> TradedFold:
        markets = [data.with_policy(policy) for data in parts]
        for data in markets:
            data.given_leans = leans[variant]
        return TradedFold.of([*map(ablated(plan, variant).simulate, markets)], policy.trust)

    results: dict[str, list[TradedFold]] = {name: [] for name in leans}
    first = next(iter(leans))
    for seed, slow_side in slow.items():
        policy = plan.policy or _trained(streams, fold, plan, seed, slow_side)
        for name in leans:
            if name != "no_embedding" or (policy.embedder and plan.policy):
                traded = trade(name, policy)
            elif policy.embedder:
                traded = trade(name, _trained(_without_embeddings(streams), fold, plan, seed, slow_side))
            else:  # training has left the embedding out already
                traded = results[first][-1] if leans[name] == leans[first] else trade(name, policy)
            results[name].append(traded)
    return results


def _trained(streams: list[PolicyInputs], fold: Fold, plan: Backtest, seed: int, slow: SlowPolicy) -> Policy:
    from remem.policy.training.trainer import train_on

    seen = inputs_between(streams, 0, fold.start)
    first = periods.training_start([each.frame.candles for each in seen], plan.settings.training)
    settings = with_overrides(plan.settings, {"training.seed": seed})
    return replace(train_on(inputs_between(seen, first, fold.start), settings), slow=slow)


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
    """`constant` is the yardstick for a mean net exposure of `exposure`.

    All end where the tested strategy halted: `bars_traded` has a list for each seed, by part.
    """
    rules = {
        name: Backtest(plan.settings, name, history=plan.history, funding=plan.funding)
        for name in names
        if name in _RULES
    }
    baselines = {name: [TradedFold([]) for _ in bars_traded] for name in (*rules, "constant", "hold")}
    for part, data in enumerate(_parts(market, fold, rules["trend"])):
        runs = {name: rule.simulate(data) for name, rule in rules.items()} | {
            "hold": hold(data, plan.settings)
        }
        prices = price_grid(runs["hold"])
        for seed, bars in enumerate(bars_traded):
            constant = yardstick(prices.first(bars[part]), exposure)
            baselines["constant"][seed].parts.append(curve_beside(runs["hold"], constant))
            for name, run in runs.items():
                baselines[name][seed].parts.append(curve_of(run, bars[part]))
    return baselines


def _parts(market: Sequence[Candles], fold: Fold, plan: Backtest) -> Iterator[PastMarket]:
    for start, end in fold.parts:
        yield replace(plan, start=start, end=end).prepare([c for c in market if c.between(start, end)])
