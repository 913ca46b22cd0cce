"""Runs the policy on one batch's bars: with every input, and again with each stream masked."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from remem.contracts.feed import Bar
from remem.contracts.memory import RECALL_FEATURES, Precedents
from remem.contracts.reasoning import Advice
from remem.policy import Forecasts, Policy, in_force, llm_stance
from remem.portfolio.baselines import trend_exposure
from remem.portfolio.gate import Signal

ForecastRow = tuple[list[float], float, float, float]
"""The fields of a `Forecast`, in order."""


@dataclass(frozen=True)
class PolicyOutput:
    """All that went into one symbol's decision, and what each portfolio was told."""

    precedents: Precedents | None
    advice: Advice | None
    missing: list[str]
    forecast: ForecastRow
    without: dict[str, ForecastRow]
    signals: dict[str, Signal]


def read_bars(
    policy: Policy,
    time: int,
    bars: Sequence[Bar],
    precedents: Sequence[Precedents | None],
    by_symbol: Mapping[str, Sequence[Advice]],
) -> dict[str, PolicyOutput]:
    """Every bar must have a state."""
    if not bars:
        return {}
    times = np.array([time])
    known = [by_symbol.get(bar.symbol, ()) for bar in bars]
    states = np.array([bar.state for bar in bars])
    recall = np.array([each.features if each else [np.nan] * len(RECALL_FEATURES) for each in precedents])
    spoken = np.concatenate([policy.advice_rows(each, times) for each in known])
    three_ways = policy.forecast(
        np.tile(states, (3, 1)),
        np.concatenate([recall, recall * np.nan, recall]),
        np.concatenate([spoken, spoken, spoken * np.nan]),
    )
    rows, levels = _rows(three_ways), three_ways.level.tolist()
    stateless = _rows(policy.forecast(states, recall, spoken, mask_state=True))
    trends = trend_exposure(states).tolist()

    def signal(row: int, lean: float) -> Signal:
        _, edge_bps, _, prior = rows[row]
        return Signal(prior, levels[row], edge_bps, policy.trust, lean)

    readings = {}
    for full, bar in enumerate(bars):
        no_memory, no_strategy = full + len(bars), full + 2 * len(bars)
        index = int(in_force(known[full], times)[0])
        advice = known[full][index] if index >= 0 else None
        lean = llm_stance(advice) if advice else 0.0
        readings[bar.symbol] = PolicyOutput(
            precedents=precedents[full],
            advice=advice,
            missing=_missing(policy, precedents[full], advice),
            forecast=rows[full],
            without={"state": stateless[full], "memory": rows[no_memory], "strategy": rows[no_strategy]},
            signals={
                "main": signal(full, lean),
                "no_memory": signal(no_memory, lean),
                "no_strategy": signal(no_strategy, 0.0),
                "trend": Signal(trends[full]),
                "hold": Signal(1.0),
            },
        )
    return readings


def _rows(forecasts: Forecasts) -> list[ForecastRow]:
    columns = forecasts.probabilities, forecasts.edge_bps, forecasts.annual_vol, forecasts.prior
    return list(zip(*(column.tolist() for column in columns), strict=True))


def _missing(policy: Policy, precedents: Precedents | None, advice: Advice | None) -> list[str]:
    masked = {
        "memory": precedents is None,
        "strategy": advice is None,
        "embedding": advice is not None and policy.uses_embedding(advice) is False,
    }
    return [name for name, absent in masked.items() if absent]
