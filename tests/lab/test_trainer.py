"""The trainer service, and the life of a checkpoint."""

from dataclasses import replace

import pytest

from remem.errors import UserError
from remem.market.timescale import Timescale
from remem.policy import Policy
from remem.progress import silent
from remem.times import DAY, HOUR, MINUTE
from remem_feed.service import FeedService
from remem_lab.trainer.retraining import Job
from tests.support.bots import home_with, make_settings, running, settings_for, until
from tests.support.children import killed
from tests.support.markets import START, scenario, simulator_of
from tests.support.servers import served

pytestmark = pytest.mark.slow

SETTINGS = make_settings()
MARKET = scenario(hours=1)
WITH_TRAINER = ("feed", "reasoning", "lab")


def load(path):
    return Policy.load(path, Timescale(MINUTE), SETTINGS.prior)


def trained_on_less(policy):
    return replace(policy, card=policy.card.model_copy(update={"end": START + 2 * DAY}))


def spoiled(checkpoint, path):
    """The checkpoint, made to forecast far too much volatility."""
    policy = load(checkpoint)
    policy.network.weights["offset"][-1] += 2
    trained_on_less(policy).save(path)
    return path


def test_a_checkpoint_that_does_not_fit_is_refused_with_the_reason(checkpoint, tmp_path):
    with pytest.raises(UserError, match=r"1m.*1h"):
        Policy.load(checkpoint, Timescale(HOUR), SETTINGS.prior)
    (other := tmp_path / "other").write_bytes(checkpoint.read_bytes().replace(b"return_15m", b"return_16m"))
    with pytest.raises(UserError, match=r"return_1[56]m"):
        load(other)


def test_a_challenger_that_is_no_better_is_turned_away(checkpoint, tmp_path):
    market, current = scenario(hours=1, history_days=12, seed=9).market, spoiled(checkpoint, tmp_path / "now")
    challenge = Job(SETTINGS, market, [], None, current, True, now=START + 12 * DAY)
    trained_on_less(load(challenge.run(silent).checkpoint)).save(current)
    assert challenge.run(silent).checkpoint is None


async def test_the_trainer_retrains_and_the_executor_swaps_between_bars(checkpoint, tmp_path):
    market = scenario(hours=200, history_days=8)
    home = home_with(tmp_path, spoiled(checkpoint, tmp_path / "spoiled"))
    names = ("feed", "memory", "reasoning", "executor", "lab")

    async def swapped():
        return sum(event.kind == "checkpoint" for event in (await bot["executor"].events(50, None)).items) > 1

    with served(simulator_of(market, 1200, lockstep=True)) as url:
        settings = settings_for(url, market.symbols, {"training.retrain_days": 0.1})
        async with running(settings, home, names) as bot:
            await until(swapped, "a new checkpoint", 120)


async def test_a_checkpoint_that_fits_is_used_without_fetching_any_history(checkpoint, tmp_path, monkeypatch):
    fetched = []
    for name in ("candles", "daily"):
        monkeypatch.setattr(FeedService, name, lambda *call: fetched.append(call))
    with served(simulator_of(MARKET)) as url:
        settings, home = settings_for(url, MARKET.symbols), home_with(tmp_path, checkpoint)
        async with running(settings, home, ("feed", "lab")) as bot:
            await until(lambda: bot["lab"].phase == "trading")
    assert fetched == []


async def test_a_retraining_that_dies_is_reported_and_the_checkpoint_stays(checkpoint, tmp_path, monkeypatch):
    monkeypatch.setattr("remem_lab.trainer.service.train_in_child", killed)
    home = home_with(tmp_path, checkpoint)
    home.checkpoint.with_name("schedule.json").write_text('{"tried_at": 0}')
    with served(simulator_of(MARKET)) as url:
        async with running(settings_for(url, MARKET.symbols), home, WITH_TRAINER) as bot:
            (trouble,) = await until(bot["lab"].degraded)
            health = await bot["lab"].health()
    assert "the checkpoint stays" in trouble
    assert (health.phase, health.errors) == ("trading", 0)
    assert home.checkpoint.read_bytes() == checkpoint.read_bytes()


async def test_a_truncated_checkpoint_is_replaced_though_a_training_is_killed(
    checkpoint, tmp_path, monkeypatch
):
    home = home_with(tmp_path, checkpoint)
    home.checkpoint.write_bytes(checkpoint.read_bytes()[:1_000])
    with served(simulator_of(MARKET)) as url:
        settings = settings_for(url, MARKET.symbols)
        monkeypatch.setattr("remem_lab.trainer.service.train_in_child", killed)
        async with running(settings, home, WITH_TRAINER) as bot:
            await until(bot["lab"].degraded)
        async with running(settings, home, WITH_TRAINER) as bot:
            (trouble,) = await until(bot["lab"].degraded)
            assert "will be tried again. Until then there is no checkpoint to trade on" in trouble
            monkeypatch.undo()
            await until(lambda: bot["lab"].phase == "trading")
            assert bot["lab"].degraded() == []
    assert load(home.checkpoint).card.end == MARKET.live_from
