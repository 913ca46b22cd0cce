"""Turns the curves of an evaluation into figures with their uncertainty, and into plain words."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from remem.market.candles import Floats
from remem.scoring.statistics import block_resamples, deflated_sharpe, sharpe
from remem_lab.backtest.measures import Curve
from remem_lab.research import leads
from remem_lab.research.evaluation.folds import ABLATIONS, SLOW_ABLATIONS

_PATH_NOISE = 0.1
"""Crossing the no-trade band on other days moves a Sharpe ratio this much, and resampling cannot see it."""


def tabulate(curves: Mapping[str, Sequence[Curve]], tested: str) -> dict[str, dict[str, Any]]:
    """By strategy: the mean over its seeds, and 95% intervals from resampling the same days for all."""
    days_a_year = curves[tested][0].days_a_year
    daily = {name: mean_daily(each) for name, each in curves.items()}
    draws = block_resamples(len(daily[tested]), leads.DRAWS, seed=0)
    sharpes = {
        name: np.array([sharpe(days[draw], days_a_year) for draw in draws]) for name, days in daily.items()
    }
    table = {}
    for name, seeds in curves.items():
        figures = [curve.figures() for curve in seeds]
        row: dict[str, Any] = {key: float(np.mean([each[key] for each in figures])) for key in figures[0]}
        row["net_return_by_seed"] = [each["net_return"] for each in figures]
        row["sharpe_interval"] = _interval(sharpes[name])
        row["lead_interval"] = _interval(sharpes[tested] - sharpes[name])
        if tested == "hybrid":
            row["hybrid_lead_interval"] = row["lead_interval"]
        table[name] = row
    return table


def mean_daily(seeds: Sequence[Curve]) -> Floats:
    return np.asarray(np.mean([curve.daily_returns for curve in seeds], axis=0))


def skill(curves: Mapping[str, Sequence[Curve]], tested: str, trials: int) -> float:
    """The deflated Sharpe ratio of what the tested strategy made over the constant holding."""
    return deflated_sharpe(mean_daily(curves[tested]) - mean_daily(curves["constant"]), trials)


def in_words(
    table: Mapping[str, Mapping[str, Any]], tested: str, deflated: float, days: int, causal: bool
) -> str:
    if not causal:
        return "The look-ahead check failed: a decision changed with later data. Trust none of these figures."
    own, constant, held = table[tested], table["constant"], table["hold"]
    low, high = constant["lead_interval"]
    finding = leads.in_words(leads.finding(low, high, deflated, days), tested, days)
    parts = [
        f"{'worse' if table[name]['lead_interval'][0] > 0 else 'better'} with {name.replace('_', ' ')}"
        for name in (*ABLATIONS, *SLOW_ABLATIONS)
        if name in table and _is_clear(*table[name]["lead_interval"])
    ]
    ablations = (
        f" It did measurably {', and '.join(parts)}." if parts else " No part made a measurable difference."
    )
    rule = f"{table['trend']['sharpe']:.2f} for the trend rule"
    if "slow_trend" in table and tested != "slow_trend":
        rule = f"{table['slow_trend']['sharpe']:.2f} for the slow trend rule"
    return (
        f"{finding} Its Sharpe ratio was {own['sharpe']:.2f}, "
        f"against {constant['sharpe']:.2f} for a constant "
        f"{constant['mean_exposure']:.0%} holding and {rule}. "
        f"It made {own['net_return']:+.1%} with a worst drawdown of {own['max_drawdown']:.1%}; holding "
        f"everything made {held['net_return']:+.1%} with {held['max_drawdown']:.1%}."
        f"{ablations if days >= leads.FEWEST_DAYS and table.keys() & ABLATIONS else ''}"
    )


def _is_clear(low: float, high: float) -> bool:
    return low > _PATH_NOISE or high < -_PATH_NOISE


def _interval(values: Floats) -> list[float]:
    return list(np.quantile(values, (0.025, 0.975)).tolist())
