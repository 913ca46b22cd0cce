"""The short versions of `benchmarks/planted_edge.py`."""

import math

import pytest
from distributed import LocalCluster

from remem.times import DAY, HOUR, MINUTE
from remem_lab.backtest.backtesting import Backtest, train
from remem_lab.backtest.replay import HistoricalReplay
from remem_lab.research.evaluation.evaluate import evaluate
from remem_lab.research.evaluation.result import Rigour
from remem_lab.research.evaluation.workers import open_workers
from tests.support.bots import make_settings
from tests.support.lab_markets import kalman_log_return, planted, planted_backtest
from tests.support.markets import START, random_walk

pytestmark = pytest.mark.slow

SETTINGS = make_settings()


def test_it_finds_a_planted_edge():
    candles, vol = planted("trend", 150, seed=1)
    result = planted_backtest(candles, START + 120 * DAY)
    assert math.log1p(result.summary["net_return"]) > 0.6 * kalman_log_return(candles, vol, 120 * 1440) > 0


def test_it_invents_no_edge():
    result = planted_backtest(planted("none", 80, seed=1)[0], START + 60 * DAY)
    assert result.policy.trust == 0
    assert result.summary["costs_a_month"] < 0.01
    assert result.summary["mean_exposure"] > 0.15


def test_training_is_seeded_and_takes_stretches_with_months_between():
    stretches = [
        random_walk(8 * 96, seed, interval=15 * MINUTE, start=START + seed * 90 * DAY) for seed in (0, 1)
    ]
    market = [type(stretches[0]).join(stretches)]
    names = [
        train(market, HistoricalReplay(make_settings({"training.seed": seed}))).name for seed in (3, 3, 4)
    ]
    assert names[0] == names[1] != names[2]


def test_an_evaluation_is_the_same_on_dask_and_finds_no_edge_in_noise():
    market = [random_walk(110 * 12, interval=2 * HOUR)]
    with open_workers(1) as workers:
        local = evaluate(market, Backtest(SETTINGS), workers, Rigour(folds=2, seeds=2)).summary
    with (
        LocalCluster(
            n_workers=1, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
        ) as cluster,
        open_workers(1, cluster.scheduler_address) as workers,
    ):
        assert evaluate(market, Backtest(SETTINGS), workers, Rigour(folds=2, seeds=2)).summary == local
    table = local["strategies"]
    assert list(table) == [
        "hybrid",
        "no_memory",
        "flat_memory",
        "no_debate",
        "no_strategy",
        "no_embedding",
        "constant",
        "trend",
        "hold",
    ]
    assert local["look_ahead"] == "passed"
    assert local["verdict"].startswith("No edge")
    assert table["constant"]["mean_exposure"] == pytest.approx(table["hybrid"]["mean_exposure"], abs=0.01)
