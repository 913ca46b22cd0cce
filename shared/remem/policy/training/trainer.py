"""From remembered and debated history to a policy with its card."""

from dataclasses import fields

import numpy as np

from remem.errors import UserError
from remem.market.timescale import Timescale
from remem.policy import Forecasts, Policy
from remem.policy.card import Card, Validation
from remem.policy.history import PolicyInputs
from remem.policy.inputs import INPUTS
from remem.policy.slow.policy import SlowPolicy
from remem.policy.training.fitting import fit
from remem.policy.training.samples import Samples, collect, main_embedder
from remem.policy.training.validation import trust_earned, validate
from remem.progress import Report, silent
from remem.settings import Settings
from remem.times import DAY, iso

_FOLDS = 4
_FEWEST_HORIZONS = 8
_WARM_UP_HORIZONS = 7


def train_on(streams: list[PolicyInputs], settings: Settings, report: Report = silent) -> Policy:
    """Trains the fast network. `refits` fits the slow one."""
    timescale, seed = streams[0].frame.timescale, settings.training.seed
    embedder = main_embedder(streams)
    samples = collect(streams, settings, embedder)
    _require_enough(samples, streams, timescale)
    card = Card(
        features=list(INPUTS),
        interval=timescale.interval,
        symbols=[one.frame.symbol for one in streams],
        start=min(int(one.frame.candles.open_time[0]) for one in streams),
        end=max(int(one.frame.known_at[-1]) for one in streams),
        seed=seed,
        samples=len(samples),
        speakers=sorted({each.speaker_kind for one in streams for each in one.advice}),
        embedder=embedder,
    )
    validation = _cross_validate(samples, card, settings, report)
    fitted = fit(samples, timescale.horizon, seed)
    report("Training", _FOLDS + 1, _FOLDS + 1)
    results = {
        "epochs": fitted.epochs,
        "embedding_helps": fitted.embedding_helps,
        "losses": fitted.losses,
        "validation": validation,
        "trust": trust_earned(validation),
    }
    return Policy(
        fitted.network, card.model_copy(update=results), settings.prior, SlowPolicy.unfitted(card.end)
    )


def _require_enough(samples: Samples, streams: list[PolicyInputs], timescale: Timescale) -> None:
    if samples.horizons(timescale.horizon) < _FEWEST_HORIZONS:
        days = (_FEWEST_HORIZONS + _WARM_UP_HORIZONS) * timescale.horizon / DAY
        candles = max((one.frame.candles for one in streams), key=len)
        raise UserError(
            f"Too little history to train on: {len(candles):,} bars, from {iso(candles.open_time[0])} to "
            f"{iso(candles.known_at[-1])}. It takes at least {days:g} days of bars without holes. "
            "Give it more data, or start trading later."
        )


def _cross_validate(samples: Samples, card: Card, settings: Settings, report: Report) -> Validation:
    """Each fifth after the first is forecast by a network fitted on the purged samples before it."""
    timescale = Timescale(card.interval)
    edges = np.quantile(samples.times, np.arange(1, _FOLDS + 1) / (_FOLDS + 1), method="lower").tolist()
    parts, first = [], None
    for fold, (start, end) in enumerate(zip(edges, [*edges[1:], card.end + 1], strict=True)):
        report("Training", fold, _FOLDS + 1)
        before, after = samples.split(start, timescale.horizon)
        if before.horizons(timescale.horizon) >= _FEWEST_HORIZONS:
            network = fit(before, timescale.horizon, card.seed, try_embedding=False).network
            policy = Policy(network, card, settings.prior, SlowPolicy.unfitted(start))
            parts.append(policy.forecast(*after[: after.times.searchsorted(end)].streams))
            first = start if first is None else first
    if first is None:
        return Validation()
    forecasts = Forecasts(
        *(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(Forecasts))
    )
    return validate(samples.since(first), forecasts, len(parts), timescale, settings.gate)
