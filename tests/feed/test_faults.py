"""Wrong times, silent symbols and bans: none may leave the feed stuck, or stuck without saying so."""

from contextlib import closing
from types import SimpleNamespace

import numpy as np
import pytest

from remem.contracts.executor import TradeFilter
from remem.contracts.feed import BAR_BATCHES, BarBatch
from remem.runtime.bus import LocalBus
from remem.runtime.database import Database
from remem.runtime.outbox import Outbox
from remem.times import DAY, HOUR, MINUTE, SECOND, iso, wall_ms
from remem_feed import gaps, metrics
from remem_feed.store import MIGRATIONS
from remem_simulator import Scenario, Simulator
from tests.support.bots import home_with, running, settings_for, until
from tests.support.feeds import (
    LIVE,
    MARKET,
    assert_true_to_the_market,
    bars,
    batches,
    decided,
    feed_of,
    following,
    reach,
    says,
)
from tests.support.markets import random_walk, simulator_of
from tests.support.servers import served

pytestmark = pytest.mark.slow

PATIENT = {"risk.stale_after_s": 3600}
"""In a fast market a moment's delay is minutes long. A day is still late."""


@pytest.mark.parametrize(
    "fault",
    [{"event_time_ahead": {"every": 3}}, {"bar_time_ahead": {"every": 3}}, {"server_time_ahead": True}],
    ids=str,
)
async def test_a_time_that_is_a_day_ahead_moves_no_clock_even_across_a_restart(tmp_path, fault):
    simulator = simulator_of(MARKET, 600)
    simulator.inject(**fault)
    for _ in range(2):
        async with feed_of(simulator, tmp_path, MARKET.symbols) as feed:
            await reach(feed, LIVE)
            assert_true_to_the_market(await reach(feed, simulator.now() + 6 * MINUTE))
            assert max(batch.watermark for batch in await batches(feed)) < simulator.now() + HOUR


def put_a_day_ahead(home):
    """As the first release left a home after it had believed such a time."""
    with closing(Database(home.store("feed"), MIGRATIONS)) as database, database.transaction():
        ahead = database.get("watermark") + DAY
        database.put("watermark", ahead)
        batch = BarBatch(time=ahead, watermark=ahead, sent_at=wall_ms())
        Outbox(database, BAR_BATCHES, LocalBus(10)).append(batch)


async def test_a_home_whose_time_is_a_day_ahead_trades_again_at_its_next_start(tmp_path, checkpoint):
    simulator, home = simulator_of(MARKET, 300), home_with(tmp_path, checkpoint)
    with served(simulator) as url:
        settings = settings_for(url, MARKET.symbols, PATIENT, lockstep=False)
        async with running(settings, home) as services:
            await until(lambda: fills(services["executor"], "BUY"), "a purchase")
        put_a_day_ahead(home)
        async with running(settings, home) as services:
            bot = SimpleNamespace(**services)
            restarted_at = simulator.now()

            async def decides_in_time():
                latest = (await decided(bot, restarted_at + 2 * MINUTE))[-1]
                return latest.reason != "late"

            await until(decides_in_time, "a timely decision")
            await bot.executor.control("flatten")
            await until(lambda: fills(bot.executor, "SELL"), "a sale")
            assert (await bot.feed.market()).watermark < LIVE + DAY


async def fills(executor, side):
    return [fill for fill in (await executor.fills(TradeFilter(), 100, None)).items if fill.side == side]


async def test_a_symbol_silent_for_hours_while_rest_is_down_leaves_the_stream_and_the_others_alone(tmp_path):
    market = [random_walk(24 * 30, seed, symbol, HOUR) for seed, symbol in enumerate(MARKET.symbols)]
    simulator = Simulator(Scenario(market, LIVE, "synthetic"), 2 * 3600)
    values = {"market.interval": "1h", "risk.stale_after_s": 12 * 3600}
    async with feed_of(simulator, tmp_path, MARKET.symbols, values) as feed:
        await reach(feed, LIVE)
        await reach(feed, simulator.now())
        simulator.inject(quiet_symbol="ETHUSDT", refuse_rest=503)
        await reach(feed, simulator.now() + 4 * HOUR)
        assert "ETHUSDT" in await says(feed, "the exchange sends none")
        assert "HTTP 503" in await says(feed, "The stream goes on")

        simulator.inject(quiet_symbol=None, refuse_rest=None)
        for candles in market:
            found = await reach(feed, simulator.now(), candles.symbol)
            assert [bar.close for bar in found] == candles.between(LIVE).close[: len(found)].tolist()
        assert simulator.requests["/stream"] == 1


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ({"hole": {"symbol": "ETHUSDT", "start": LIVE}}, "the exchange sends none"),
        ({"impossible_bar": {"symbol": "ETHUSDT", "start": LIVE}}, "the exchange sends impossible bars"),
    ],
    ids=["silent", "impossible"],
)
async def test_status_names_a_symbol_without_bars_and_the_cause_before_three_have_passed(
    tmp_path, fault, cause
):
    async with following(tmp_path, 1, fault, PATIENT) as bot:
        await until(lambda: bot.feed.phase == "trading")
        assert bot.feed.degraded() == []
        bot.simulator.jump(LIVE + 2 * MINUTE + 10 * SECOND - bot.simulator.now())
        await reach(bot.feed, LIVE + MINUTE)
        await says(bot.feed, cause)
        (sentence,) = bot.feed.degraded()
        assert sentence.startswith(f"The feed is stale for ETHUSDT: no timely bar since {iso(LIVE)}")
        assert bot.simulator.now() < LIVE + 3 * MINUTE


async def test_bars_behind_a_gap_that_rest_cannot_fill_are_named_and_then_let_through(tmp_path, monkeypatch):
    async with following(tmp_path, 600, values=PATIENT) as bot:
        await reach(bot.feed, LIVE)
        await reach(bot.feed, bot.simulator.now() + 2 * MINUTE)
        missed = (bot.simulator.now() // MINUTE + 10) * MINUTE
        lost = {"symbol": "BTCUSDT", "start": missed, "end": missed + MINUTE}
        bot.simulator.inject(refuse_rest=503, missed_close=lost)
        assert "BTCUSDT" in await says(bot.feed, "new bars wait for missed ones")
        monkeypatch.setattr(gaps, "LONGEST_HOLD_S", 0)
        assert_true_to_the_market(await reach(bot.feed, missed + 3 * MINUTE), lambda time: time == missed)


async def test_a_ban_is_named_and_waited_out_and_the_bars_missed_meanwhile_are_fetched(tmp_path):
    async with following(tmp_path, faults={"missed_close": {"every": 2}}) as bot:
        await reach(bot.feed, LIVE)
        refusals = metrics.RATE_LIMITED._value.get()
        bot.simulator.inject(refuse_rest=418, retry_after_s=2)
        assert "for 2 s" in await says(bot.feed, "HTTP 418")
        bot.simulator.inject(refuse_rest=None)
        assert_true_to_the_market(await reach(bot.feed, bot.simulator.now() + 2 * MINUTE))
        await until(lambda: "418" not in str(bot.feed.degraded()), "the ban to leave status")
        assert metrics.RATE_LIMITED._value.get() > refusals
        assert (await bot.feed.health()).errors > 0
        assert bot.simulator.requests["/stream"] == 1


async def test_flat_candles_over_the_stream_are_bars_like_any_other(tmp_path):
    fault = {"flat_candle": {"start": LIVE}}
    async with following(tmp_path, faults=fault) as bot:
        await reach(bot.feed, LIVE)
        await reach(bot.feed, bot.simulator.now() + 2 * MINUTE)
        bot.simulator.inject(refuse_rest=503)  # so that the next ones can only be the stream's
        await reach(bot.feed, bot.simulator.now() + 4 * MINUTE)
        found = await bars(bot.feed)
    price = MARKET.market[0].between(end=LIVE).close[-1]
    assert {(bar.open, bar.high, bar.low, bar.close, bar.volume) for bar in found} == {(*[price] * 4, 0)}
    assert np.isfinite([bar.state for bar in found]).all()
