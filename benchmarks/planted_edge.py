"""Does the policy find an edge that exists, invent none, and learn how far to trust an advisor?

Each seed trains on 180 days of a made-up market and trades the next 90. The slow kinds have four coins'
daily bars, and trade the last three years of six.
Run: python -m benchmarks.planted_edge [KIND ...] [--first-seed N]
The kinds: trend reverting none advisor slow_trend slow_pattern slow_noise
"""

import argparse
import math
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace

import numpy as np

from remem.times import DAY
from remem_lab.backtest.backtesting import Backtest
from tests.support.lab_markets import Advisor, kalman_log_return, planted, planted_backtest
from tests.support.markets import START
from tests.support.slow_markets import FIRST_DAY, SLOW_SETTINGS, daily_market, lead

TRAINING_DAYS, TEST_DAYS, SEEDS = 180, 90, 5
SLOW_TRAINING_DAYS = 1_095
CUT = START + TRAINING_DAYS * DAY


def log_return(result):
    return math.log1p(result.summary["net_return"])


def one_market(kind, seed):
    candles, vol = planted(kind, TRAINING_DAYS + TEST_DAYS, seed)
    result = planted_backtest(candles, CUT)
    summary = result.summary
    row = {"net": log_return(result), "trust": result.policy.trust}
    row |= {name: summary[name] for name in ("fills", "costs_a_month", "mean_exposure")}
    if kind == "trend":
        row["kalman"] = kalman_log_return(candles, vol, TRAINING_DAYS * 1440)
    return row


def one_advisor(_, seed):
    candles, _ = planted("none", TRAINING_DAYS + TEST_DAYS, seed)
    alone = planted_backtest(candles, CUT)
    row = {"alone": log_return(alone)}
    for name, correlation in (("skilled", 0.3), ("random", 0.0)):
        speaker = Advisor(candles, correlation, seed)
        row[f"{name}_untrained"] = log_return(planted_backtest(candles, CUT, speaker, alone.policy))
        row[name] = log_return(planted_backtest(candles, CUT, speaker))
    return row


def one_slow_market(kind, seed):
    """Each strategy's lead in Sharpe ratio over a constant holding of its own size."""
    plan = Backtest(SLOW_SETTINGS, start=FIRST_DAY + SLOW_TRAINING_DAYS * DAY)
    data = plan.prepare(daily_market(kind.removeprefix("slow_"), 2 * SLOW_TRAINING_DAYS, seed))
    policy = data.policy()
    # On daily bars the fast side looks a week ahead too, so the slow side shows only without its tilt.
    untilted = data.with_policy(replace(policy, card=policy.card.model_copy(update={"trust": 0})))
    results = {
        "hybrid": plan.run_on(data),
        "no_tilt": plan.run_on(untilted),
        "no_tilt_or_slow_memory": plan.changed({"slow_memory": False}).run_on(untilted),
        "slow_trend": replace(plan, strategy="slow_trend").run_on(data),
    }
    return {name: lead(each) for name, each in results.items()} | {"trust": policy.trust}


KINDS = {
    **dict.fromkeys(("trend", "reverting", "none"), one_market),
    "advisor": one_advisor,
    **dict.fromkeys(("slow_trend", "slow_pattern", "slow_noise"), one_slow_market),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kinds", nargs="*", default=[*KINDS])
    parser.add_argument("--first-seed", type=int, default=100)
    parser.add_argument("--workers", type=int, default=2)
    arguments = parser.parse_args()
    seeds = range(arguments.first_seed, arguments.first_seed + SEEDS)
    with ProcessPoolExecutor(arguments.workers) as pool:
        for kind in arguments.kinds:
            rows = list(pool.map(KINDS[kind], [kind] * SEEDS, seeds))
            for seed, row in zip(seeds, rows, strict=True):
                print(kind, seed, "  ".join(f"{name} {value:.4g}" for name, value in row.items()), flush=True)
            if kind == "trend":
                own, best = (np.sum([row[name] for row in rows]) for name in ("net", "kalman"))
                print(f"pooled: {own:.3f} against the filter's {best:.3f}, or {own / best:.0%}")


if __name__ == "__main__":
    main()
