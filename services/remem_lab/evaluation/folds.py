"""The jobs of a walk-forward evaluation. Each takes and gives plain data, so it can run anywhere."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from remem.market.candles import Candles, Floats
from remem.market.frame import FeatureFrame
from remem.policy.history import PolicyInputs, inputs_between
from remem.portfolio.baselines import trend_exposure
from remem.settings import Settings
from remem.settings.loading import with_overrides
from remem_lab import periods, signals
from remem_lab.backtesting import hold, legs
from remem_lab.measures import Curve
from remem_lab.replay import HistoricalReplay
from remem_lab.trading import trade

FULL = "hybrid"
ABLATIONS = ("no_memory", "flat_memory", "no_debate", "no_strategy")
FIRST_TRAINING_SHARE = 0.4
_CORRECTIONS, _CLOSE_ENOUGH = 3, 0.004


class Fold(NamedTuple):
    """A model is trained on all that is before `start`. Each part is traded from fresh cash."""

    start: int
    end: int
    parts: list[tuple[int, int]]


class Traded(NamedTuple):
    curve: Curve
    trust: float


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


def trade_fold(
    streams: list[PolicyInputs], fold: Fold, settings: Settings, seeds: Sequence[int]
) -> list[Traded]:
    import torch

    from remem.policy.training.trainer import train_on

    torch.set_num_threads(1)
    seen = inputs_between(streams, 0, fold.start)
    market = [each.frame.candles for each in streams]
    tested = [each.between(fold.start, fold.end) for each in streams]
    curves: dict[bytes, Curve] = {}  # seeds often agree, since the deep path seldom earns its place
    results = []
    for seed in seeds:
        policy = train_on(seen, with_overrides(settings, {"training.seed": seed}))
        wanted = [signals.hybrid(policy, each) for each in tested]
        if (key := hashlib.sha256(b"".join(rows.tobytes() for rows in wanted)).digest()) not in curves:
            curves[key] = _trade_parts(market, wanted, fold, settings)
        results.append(Traded(curves[key], policy.trust))
    return results


def trade_baselines(
    market: Sequence[Candles], fold: Fold, settings: Settings, exposure: float
) -> dict[str, Curve]:
    """`constant` holds `exposure` of equity on average, with the bot's band, limits and costs."""
    trends = [trend_exposure(FeatureFrame.of(candles.between(end=fold.end)).states) for candles in market]
    tested = [candles.between(fold.start, fold.end) for candles in market]
    trends = [rows[len(rows) - len(part) :] for rows, part in zip(trends, tested, strict=True)]
    held = [
        hold([candles.between(end=end) for candles in market], start, settings) for start, end in fold.parts
    ]
    return {
        "constant": _constant(market, fold, settings, exposure),
        "trend": _trade_parts(market, trends, fold, settings),
        "hold": Curve.chain([*map(Curve.of, held)]),
    }


def _constant(market: Sequence[Candles], fold: Fold, settings: Settings, exposure: float) -> Curve:
    """A position drifts within its band, so the target is corrected until the mean comes out right."""
    target, curves = exposure, []
    for _ in range(_CORRECTIONS):
        wanted = [np.full(len(candles.between(fold.start, fold.end)), target) for candles in market]
        curves.append(_trade_parts(market, wanted, fold, settings))
        if not (achieved := float(curves[-1].exposure.mean())) or abs(achieved - exposure) < _CLOSE_ENOUGH:
            break
        target = min(target * exposure / achieved, 1.0)
    return min(curves, key=lambda curve: abs(curve.exposure.mean() - exposure))


def _trade_parts(
    market: Sequence[Candles], wanted: Sequence[Floats], fold: Fold, settings: Settings
) -> Curve:
    """`wanted` covers the fold's bars."""
    curves = []
    for start, end in fold.parts:
        found = []
        for candles, rows in zip(market, wanted, strict=True):
            tested = candles.between(fold.start, end)
            found += [replace(leg, history=candles) for leg in legs([tested], [rows[: len(tested)]], start)]
        curves.append(Curve.of(trade(found, settings)))
    return Curve.chain(curves)
