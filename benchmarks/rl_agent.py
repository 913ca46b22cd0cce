"""The paper's agent, with default parameters: on a planted edge, on noise, and on real minute bars.

python -m benchmarks.rl_agent planted|noise
python -m benchmarks.rl_agent real FOLDER
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np

from remem.files import read_candles
from remem.times import DAY
from remem_lab.backtest import periods
from remem_lab.backtest.backtesting import TRAINING_SHARE, Backtest
from tests.support.agents import NO_COSTS, saved
from tests.support.bots import make_settings
from tests.support.lab_markets import DRIFT, DRIFT_MINUTES, planted
from tests.support.markets import START

TRAINING_DAYS, TEST_DAYS = 120, 20
DRAWS_ON_NOISE = 8
COLUMNS = {
    "net_return": "+.2%",
    "costs": ".2%",
    "sharpe": ".2f",
    "max_drawdown": ".2%",
    "mean_exposure": ".0%",
    "fills": ",",
    "bar_accuracy": ".2%",
}


def show(label, result):
    summary = result.summary
    cells = ("-" if summary[key] is None else format(summary[key], style) for key, style in COLUMNS.items())
    beside = (f"{summary[key]['net_return']:+.2%}" for key in ("constant", "hold"))
    print("|", " | ".join([label, *cells, *beside]), "|", flush=True)


def trained(plan, market, path):
    began = time.process_time()
    agent = plan.train_agent(periods.between(market, end=plan.start))
    print(f"Trained in {time.process_time() - began:.0f} s of CPU time: {agent.card.updates[-1]}", flush=True)
    return saved(agent, path)


def best_possible(candles, vol, first):
    """The return and accuracy of a Kalman filter that knows the true parameters, and pays no costs."""
    moves, keep = np.log(candles.close / candles.open), np.exp(-1 / DRIFT_MINUTES)
    drift, variance, forecasts = 0.0, DRIFT**2, []
    for move, noise in zip(moves.tolist(), (vol**2).tolist(), strict=True):
        forecasts.append(drift)
        gain = variance / (variance + noise)
        drift = keep * (drift + gain * (move - drift))
        variance = keep**2 * (1 - gain) * variance + DRIFT**2 * (1 - keep**2)
    invested, moves = np.array(forecasts[first + 1 :]) > 0, moves[first + 1 :]
    return np.expm1(moves[invested].sum()), np.mean((invested == (moves > 0))[moves != 0])


def made_up(kind, folder):
    candles, vol = planted(kind, TRAINING_DAYS + TEST_DAYS, seed=1)
    plan = Backtest(make_settings(NO_COSTS), "rl", start=START + TRAINING_DAYS * DAY)
    plan, past = plan.changed({"model": trained(plan, [candles], folder / "agent")}), plan.prepare([candles])
    for seed in range(1 if kind == "trend" else DRAWS_ON_NOISE):
        show(f"rl, drawing from seed {seed}", plan.changed({"seed": seed}).run_on(past))
    if kind == "trend":
        print(
            "The filter: {:+.2%}, right on {:.2%}".format(*best_possible(candles, vol, TRAINING_DAYS * 1440))
        )


def real(data, folder):
    market = read_candles(sorted(data.glob("spot_1m/*-2025-05-20_2025-08-18.csv.gz")))
    history = read_candles([data / "history_1d"])
    start = periods.cut_at(market, TRAINING_SHARE)
    paying = Backtest(make_settings(), "rl", start=start, history=history)
    free, past = paying.changed(NO_COSTS), paying.prepare(market)
    without = {"model": trained(free, market, folder / "without")}
    show("rl, without costs", free.changed(without).run_on(past))
    show("the same agent, with costs", paying.changed(without).run_on(past))
    show("rl, with costs", paying.changed({"model": trained(paying, market, folder / "with")}).run_on(past))
    for label, changes in (("hybrid, with costs", {}), ("hybrid, without costs", NO_COSTS)):
        show(label, Backtest(make_settings(changes), start=start, history=history).run(market))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("market", choices=["planted", "noise", "real"])
    parser.add_argument(
        "data", type=Path, nargs="?", help="For real: the folder with spot_1m and history_1d."
    )
    arguments = parser.parse_args()
    if arguments.market == "real" and not arguments.data:
        parser.error("real needs the folder of market data")
    print("| |", " | ".join([*COLUMNS, "constant", "hold"]), "|")
    with tempfile.TemporaryDirectory() as folder:
        if arguments.market == "real":
            real(arguments.data, Path(folder))
        else:
            made_up("trend" if arguments.market == "planted" else "none", Path(folder))


if __name__ == "__main__":
    main()
