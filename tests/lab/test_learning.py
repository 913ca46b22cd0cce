"""The short versions of `benchmarks/planted_edge.py`, and the life of a checkpoint."""

import math

import pytest
from distributed import LocalCluster

from remem.errors import UserError
from remem.market.timescale import Timescale
from remem.policy import Policy
from remem.progress import silent
from remem.times import DAY, HOUR, MINUTE
from remem_lab.backtesting import train
from remem_lab.evaluation.evaluate import evaluate
from remem_lab.evaluation.workers import open_workers
from remem_lab.replay import HistoricalReplay
from remem_lab.retraining import Job
from tests.support.bots import home_with, make_settings, running, settings_for, until
from tests.support.lab_markets import kalman_log_return, planted, planted_backtest
from tests.support.markets import START, random_walk, scenario, simulator_of
from tests.support.servers import served

SETTINGS = make_settings()


def test_it_finds_a_planted_edge():
    candles, vol = planted("trend", 150, seed=1)
    result = planted_backtest(candles, START + 120 * DAY)
    assert math.log1p(result.summary["net_return"]) > 0.6 * kalman_log_return(candles, vol, 120 * 1440) > 0


def test_it_invents_no_edge():
    result = planted_backtest(planted("none", 80, seed=1)[0], START + 60 * DAY)
    assert result.policy.trust == 0
    assert (result.summary["costs_a_month"] < 0.01, result.summary["mean_exposure"] > 0.15) == (True, True)


def test_training_is_seeded_and_takes_stretches_with_months_between():
    stretches = [
        random_walk(8 * 96, seed, interval=15 * MINUTE, start=START + seed * 90 * DAY) for seed in (0, 1)
    ]
    market = [type(stretches[0]).join(stretches)]
    names = [
        train(market, HistoricalReplay(make_settings({"training.seed": seed}))).name for seed in (3, 3, 4)
    ]
    assert names[0] == names[1] != names[2]


def test_a_checkpoint_that_does_not_fit_is_refused_with_the_reason(checkpoint, tmp_path):
    with pytest.raises(UserError, match=r"1m.*1h"):
        Policy.load(checkpoint, Timescale(HOUR), SETTINGS.prior)
    (other := tmp_path / "other").write_bytes(checkpoint.read_bytes().replace(b"return_15m", b"return_16m"))
    with pytest.raises(UserError, match=r"return_1[56]m"):
        Policy.load(other, Timescale(MINUTE), SETTINGS.prior)


def spoiled(checkpoint, path):
    """The checkpoint, made to forecast far too much volatility, and as if trained on less."""
    policy = Policy.load(checkpoint, Timescale(MINUTE), SETTINGS.prior)
    policy.network.offset[-1] += 2
    Policy(policy.network, policy.card.model_copy(update={"end": START + 2 * DAY}), SETTINGS.prior).save(path)
    return path


def test_a_challenger_that_is_no_better_is_turned_away(checkpoint, tmp_path):
    market = scenario(hours=1, history_days=12, seed=9).market
    first = Job(SETTINGS, market, [], None, spoiled(checkpoint, tmp_path / "current"), True).run(silent)
    winner = Policy.load(first.checkpoint, Timescale(MINUTE), SETTINGS.prior)
    Policy(winner.network, winner.card.model_copy(update={"end": START + 2 * DAY}), SETTINGS.prior).save(
        tmp_path / "current"
    )
    assert Job(SETTINGS, market, [], None, tmp_path / "current", True).run(silent).checkpoint is None


async def test_the_trainer_retrains_and_the_executor_swaps_between_bars(checkpoint, tmp_path):
    market = scenario(hours=200, history_days=8)
    home = home_with(tmp_path, spoiled(checkpoint, tmp_path / "spoiled"))
    names = ("feed", "memory", "reasoning", "executor", "lab")

    async def swapped():
        return sum(event.kind == "checkpoint" for event in (await bot["executor"].events(50, None)).items) > 1

    with served(simulator_of(market, 1200, lockstep=True)) as url:
        async with running(
            settings_for(url, market.symbols, {"training.retrain_days": 0.1}), home, names
        ) as bot:
            await until(swapped, "a new checkpoint", 120)


async def test_a_retraining_that_dies_is_reported_and_waits_for_the_next_period(
    checkpoint, tmp_path, monkeypatch
):
    monkeypatch.setattr("remem_lab.service._CHILD", "raise MemoryError")
    market, home = scenario(hours=1), home_with(tmp_path, checkpoint)
    with served(simulator_of(market)) as url:
        async with running(settings_for(url, market.symbols), home, ("feed", "reasoning", "lab")) as bot:
            await until(lambda: bot["lab"].phase == "trading")
            assert (
                "the checkpoint stays" in bot["lab"].degraded()[0],
                (await bot["lab"].health()).errors,
            ) == (True, 0)


def test_an_evaluation_is_the_same_on_dask_and_finds_no_edge_in_noise():
    market = [random_walk(110 * 12, interval=2 * HOUR)]
    with open_workers(1) as workers:
        local = evaluate(market, SETTINGS, workers, folds=2, seeds=2)
    with (
        LocalCluster(
            n_workers=1, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
        ) as cluster,
        open_workers(1, cluster.scheduler_address) as workers,
    ):
        assert evaluate(market, SETTINGS, workers, folds=2, seeds=2) == local
    table = local["strategies"]
    assert list(table) == [
        "hybrid",
        "no_memory",
        "flat_memory",
        "no_debate",
        "no_strategy",
        "constant",
        "trend",
        "hold",
    ]
    assert (local["look_ahead"], local["verdict"].startswith("No edge")) == ("passed", True)
    assert table["constant"]["mean_exposure"] == pytest.approx(table["hybrid"]["mean_exposure"], abs=0.01)
