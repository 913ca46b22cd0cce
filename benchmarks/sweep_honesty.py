"""How often a sweep of 100 configurations claims an edge on noise, and whether it finds a planted one.

Run: python -m benchmarks.sweep_honesty [NOISE_SEEDS [PLANTED_SEEDS]]
"""

import sys
from statistics import fmean

from remem_lab.api import sweep
from tests.support.sweeps import ECHO_DAYS, HUNDRED, Momentum, daily_market

FREE = {"broker.fee_bps": 0, "broker.slippage_bps": 0, "broker.spread_ticks": 0}
"""Costs would hide false claims on noise."""


def on_noise(seeds):
    claims, with_hindsight, in_folds = [], [], []
    for seed in range(seeds):
        found = sweep(
            daily_market(seed, days=365), Momentum, HUNDRED, settings=FREE, folds=2, store=False
        ).summary
        claims += [seed] * found["edge"]
        with_hindsight.append((found["best"]["sharpe"] or 0) - (found["best"]["constant"]["sharpe"] or 0))
        in_folds.append(found["lead"])
        print(
            f"Noise, seeds 0 to {seed}: an edge was claimed on {len(claims)} {claims}. Mean lead in Sharpe: "
            f"{fmean(with_hindsight):+.2f} with hindsight, {fmean(in_folds):+.2f} in the folds.",
            flush=True,
        )


def on_a_planted_edge(seeds):
    print(f"Planted: each day drifts 0.25 deviations the way of the last {ECHO_DAYS} days, with skip=0.")
    for seed in range(seeds):
        found = sweep(daily_market(seed, days=1_500, echo=0.25), Momentum, HUNDRED, store=False)
        print(f"  seed {seed}: best {found.best}, edge claimed: {found.summary['edge']}", flush=True)


if __name__ == "__main__":
    noise_seeds, planted_seeds = [*map(int, sys.argv[1:]), *(100, 3)[len(sys.argv) - 1 :]]
    on_a_planted_edge(planted_seeds)
    on_noise(noise_seeds)
