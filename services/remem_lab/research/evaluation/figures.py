"""Turns the curves of an evaluation into figures with their uncertainty, and into plain words."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from remem.scoring.conclusions import FEWEST_DAYS, basis_of, conclude
from remem.scoring.curves import Curve, mean_sharpe
from remem.scoring.leads import bounded_sharpe, deflated_lead, lead_over, lead_over_yardstick
from remem.trial.names import OWN_STRATEGY
from remem.trial.network import NETWORK
from remem_lab.research.evaluation.ablations import ABLATIONS, SLOW_ABLATIONS
from remem_lab.research.evaluation.look_ahead import LookAhead, unless_doubted

_PATH_NOISE = 0.1
"""Crossing the no-trade band on other days moves a Sharpe ratio this much, and resampling cannot see it."""
_STANDINGS = {"ahead": "ahead of", "behind": "behind", "too_early": "not yet told apart from"}


def tabulate(curves: Mapping[str, Sequence[Curve]], tested: str) -> dict[str, dict[str, Any]]:
    """By strategy: the mean over its seeds, and the lead of the tested one over it."""
    means = {name: mean_of(seeds) for name, seeds in curves.items()}
    table = {}
    for name, seeds in curves.items():
        figures = [curve.figures() for curve in seeds]
        row: dict[str, Any] = {key: _mean([each[key] for each in figures]) for key in figures[0]}
        row["sharpe"] = mean_sharpe([each["sharpe"] for each in figures])
        row["net_return_by_seed"] = [each["net_return"] for each in figures]
        row["sharpe_interval"] = None if row["sharpe"] is None else bounded_sharpe(means[name]).interval
        row |= (lead_over_yardstick if name == "constant" else lead_over)(
            means[tested], means[name]
        ).as_json()
        if tested == "hybrid":
            row["hybrid_lead_interval"] = row["lead_interval"]
        table[name] = row
    return table


def judge(
    curves: Mapping[str, Sequence[Curve]],
    table: Mapping[str, Mapping[str, Any]],
    tested: str,
    trials: int,
    check: LookAhead,
) -> tuple[float, bool, str]:
    """The deflated Sharpe ratio of the lead over the constant holding, whether that is an edge, and words."""
    own, constant = mean_of(curves[tested]), mean_of(curves["constant"])
    lead, deflated = lead_over_yardstick(own, constant), deflated_lead(own, constant, trials)
    found = unless_doubted(conclude(tested, lead, deflated), tested, check)
    return deflated, found.edge, f"{found.sentence}{basis_of(lead)} {_in_words(table, tested)}"


def skill_in_words(
    skill: Mapping[str, Any], ablations: Mapping[str, Any], cost_bps: float, check: LookAhead
) -> str:
    """Of the strategy's own forecasts, or of its network's. It never says that they make money."""
    name = OWN_STRATEGY if OWN_STRATEGY in skill else NETWORK
    if name not in skill or (row := skill[name])["score"] is None:
        return ""
    whose = "Its forecasts" if name == OWN_STRATEGY else "Its network's forecasts"
    scored = f" {whose} scored {row['score']:+.3f} in {row['rounds']:,} rounds"
    if check.outcome != "passed":
        return f"{scored}, which shows no skill while they may have seen the future."
    leads = {name: each["skill"]["verdict"] for name, each in ablations.items() if each["skill"]}
    parts = [
        f"{'worse' if verdict == 'ahead' else 'better'} with {name.replace('_', ' ')}"
        for name, verdict in leads.items()
        if verdict != "too_early"
    ]
    by_part = (
        f" They were measurably {', and '.join(parts)}." if parts else " No part measurably changed them."
    )
    fee = row["break_even_fee_bps"] or 0
    pays = f"breaks even at {fee:.1f} bp a fill, and this test paid {cost_bps:g}"
    return (
        f"{scored}: {_STANDINGS[row['verdict']]} chance, and {_STANDINGS[row['against_reversal']]} reversal."
        f"{by_part if leads else ''} Skill is not profit: trading on them "
        f"{pays if fee > 0 else 'gains nothing even without fees'}."
    )


def _mean(values: Sequence[float | None]) -> float | None:
    """Over the seeds that have the figure."""
    known = [value for value in values if value is not None]
    return float(np.mean(known)) if known else None


def mean_of(seeds: Sequence[Curve]) -> Curve:
    """Average the daily returns over the seeds that had not halted. All else is the first seed's."""
    daily = np.ma.masked_invalid([curve.daily_returns for curve in seeds]).mean(axis=0)
    return replace(seeds[0], daily_returns=daily.filled(np.nan), years=daily.count() / seeds[0].days_a_year)


def _in_words(table: Mapping[str, Mapping[str, Any]], tested: str) -> str:
    own, constant, held = table[tested], table["constant"], table["hold"]
    parts = [
        f"{'worse' if table[name]['lead_interval'][0] > 0 else 'better'} with {name.replace('_', ' ')}"
        for name in (*ABLATIONS, *SLOW_ABLATIONS)
        if name in table and _is_clear(*table[name]["lead_interval"])
    ]
    ablations = (
        f" It traded measurably {', and '.join(parts)}."
        if parts
        else " No part made a measurable difference to its trading."
    )
    sharpes = {
        name: "undefined" if row["sharpe"] is None else f"{row['sharpe']:.2f}" for name, row in table.items()
    }
    rule = f"{sharpes['trend']} for the trend rule"
    if "slow_trend" in table and tested != "slow_trend":
        rule = f"{sharpes['slow_trend']} for the slow trend rule"
    holding = f"a constant {constant['mean_exposure']:z.0%} holding"
    rivals = f"{sharpes['constant']} for {holding} and {rule}"
    if constant.get("lead_is_of_excess_returns"):
        rivals = f"{rule}, and {holding} made {constant['net_return']:+.1%}"
    return (
        f"Its Sharpe ratio was {sharpes[tested]}, against {rivals}. "
        f"It made {own['net_return']:+.1%} with a worst drawdown of {own['max_drawdown']:.1%}; holding "
        f"everything made {held['net_return']:+.1%} with {held['max_drawdown']:.1%}."
        f"{ablations if own['days'] >= FEWEST_DAYS and table.keys() & ABLATIONS else ''}"
    )


def _is_clear(low: float, high: float) -> bool:
    return low > _PATH_NOISE or high < -_PATH_NOISE
