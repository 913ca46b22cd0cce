"""Every configuration of the hybrid's slow side that was compared, on data before 2022 alone.

A configuration replaces the first of its table only if its mean Sharpe ratio is at least 0.05 higher.
Run: python -m benchmarks.slow_settings FOLDER [network] [risk]
FOLDER holds history_1d, history_1h and universe_1d.
"""

import argparse
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import numpy as np

from remem.files import read_candles
from remem.market.daily import as_days
from remem.policy import Policy, sizing
from remem.policy.slow.policy import SlowPolicy
from remem.policy.training.refits import cuts_due
from remem.policy.training.slow_fitting import Recipe, fit_slow
from remem.settings import Settings
from remem.settings.loading import with_overrides
from remem.strategies.hybrid import Hybrid
from remem.strategies.signals import Signals
from remem.times import parse_time
from remem_lab.backtest.backtesting import Backtest
from remem_lab.backtest.periods import between

END = parse_time("2022-01-01")
FOUR = ("BTCUSDT", "ETHUSDT", "BNBUSDT", "SOLUSDT")
SETTINGS = with_overrides(Settings(), {"embedding.provider": "hashing", "risk.max_drawdown": 0})
FIRST = Recipe(steps=40, learning_rate=0.02, weight_decay=3, bound=0.25, shrinkage=0.5)
RECIPES = {
    "40 steps, decay 3, half traded": FIRST,
    "40 steps, decay 3, all traded": replace(FIRST, shrinkage=1),
    "40 steps, decay 0.5, half traded": replace(FIRST, weight_decay=0.5),
    "20 steps, decay 3, half traded": replace(FIRST, steps=20),
    "20 steps, decay 3, all traded": replace(FIRST, steps=20, shrinkage=1),
}
RISK_BOUNDS = {"0.55 to 1.25": (0.55, 1.25), "0.55 to 1": (0.55, 1), "not used": (1, 1)}


class SlowSideAlone(Hybrid):
    """Without the fast network, which would only add the time of its training."""

    _traits = replace(Hybrid._traits, needs_policy=False)

    def signals(self, context, symbol, rows):
        times = context.data.close_times(symbol, rows)
        return Signals(self._slow_holdings(context, context.data.policy(), symbol, times))


def baskets(folder):
    """Each with its daily bars, those that it also learns from, and the size of its universe."""
    large = read_candles([folder / "history_1d"])
    four = [candles for candles in large if candles.symbol in FOUR]
    yield "four", four, [], 0
    yield "four, learning from twelve", four, large, 0
    yield "twelve", large, [], 0
    yield "top 20", read_candles([folder / "universe_1d"]), [], 20


def compare_networks(folder):
    start, table = parse_time("2019-01-01"), {name: [] for name in ("the rule alone", *RECIPES)}
    for name, market, history, size in baskets(folder):
        settings = with_overrides(SETTINGS, {"market.universe": size})
        plan = Backtest(settings, SlowSideAlone, start=start, end=END, history=history)
        data = plan.prepare(market)
        table["the rule alone"].append(sharpe(replace(plan, strategy="slow_trend").run_on(data)))
        for label, recipe in RECIPES.items():
            fits = [
                fit_slow(data.slow, cut, settings, recipe) for cut in cuts_due(None, start, END, settings)
            ]
            policy = Policy(None, None, settings.prior, SlowPolicy(fits))
            table[label].append(sharpe(plan.run_on(data.with_policy(policy))))
        print(name, "done", flush=True)
    for label, row in table.items():
        print(f"{label:36}", *(f"{value:5.2f}" for value in (*row, np.mean(row))))


def compare_risk_forecasts(folder):
    """How far the fast forecast of risk may size the base holding. Four coins, hourly, with no fast tilt."""
    market = read_candles([folder / f"history_1h/{symbol}-1h.csv.gz" for symbol in FOUR])
    daily = as_days(market)
    plan = Backtest(SETTINGS, start=parse_time("2020-01-01"), end=END, history=daily)
    data = plan.prepare(between(market, parse_time("2019-07-01")))
    policy = data.policy()
    data = data.with_policy(replace(policy, card=policy.card.model_copy(update={"trust": 0})))
    for label, (smallest, largest) in RISK_BOUNDS.items():
        with patch.multiple(sizing, _SMALLEST=smallest, _LARGEST=largest):
            summary = plan.run_on(data).summary
        print(
            f"{label:14}",
            *(f"{key} {summary[key]:.4f}" for key in ("sharpe", "max_drawdown", "costs_a_month")),
        )


def sharpe(result):
    return result.curve.figures()["sharpe"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("parts", nargs="*", default=["network", "risk"])
    arguments = parser.parse_args()
    for part in arguments.parts:
        {"network": compare_networks, "risk": compare_risk_forecasts}[part](arguments.folder)


if __name__ == "__main__":
    main()
