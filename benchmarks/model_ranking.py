"""Does an evaluation rank an informed, a random and a wrong model, and claim skill only for the first?

Each seed is a random walk of 600 days of 4-hour bars, of which the last 360 are tested. The stand-ins call
the next day's direction, and are right 85%, 70%, 50% and 30% of the time.
Run: python -m benchmarks.model_ranking [MODEL...] [--first-seed N]
"""

import argparse

from remem.times import HOUR
from remem_lab.backtest.backtesting import Backtest
from remem_lab.research.evaluation.evaluate import evaluate
from remem_lab.research.evaluation.result import Rigour
from remem_lab.research.evaluation.workers import InThisProcess
from tests.support.bots import make_settings
from tests.support.markets import random_walk
from tests.support.speakers import Forecaster

ACCURACIES = {"informed": 0.85, "half_informed": 0.7, "random": 0.5, "wrong": 0.3}
BARS, SEEDS = 600 * 6, 5


def one_seed(seed, names):
    """The lead of each model in Sharpe over its constant holding, and whether an edge is claimed."""
    candles = random_walk(BARS, seed, interval=4 * HOUR)
    settings = make_settings({"risk.max_drawdown": 0})  # a halt would end the wrong model's trial early
    for name in names:
        accuracy = ACCURACIES[name]
        plan = Backtest(
            settings, "debate", speaker=Forecaster(candles, accuracy, seed), params={"every": "1d"}
        )
        found = evaluate([candles], plan, InThisProcess(), Rigour(folds=2)).summary
        own, constant = found["strategies"]["debate"], found["strategies"]["constant"]
        yield (
            name,
            (own["sharpe"] or 0) - (constant["sharpe"] or 0),
            constant["lead_interval"],
            "evidence of an edge" in found["verdict"],
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("models", nargs="*", default=list(ACCURACIES))
    given = parser.parse_args()
    for seed in range(given.first_seed, given.first_seed + SEEDS):
        for name, lead, (low, high), claimed in one_seed(seed, given.models):
            claim = "skill claimed" if claimed else "none claimed"
            print(f"seed {seed}, {name}: lead {lead:+.2f} ({low:+.2f} to {high:+.2f}), {claim}", flush=True)


if __name__ == "__main__":
    main()
