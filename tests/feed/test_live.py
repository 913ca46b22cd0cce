"""The feed against a simulator that does not wait for it."""

import asyncio
import json
import time
from itertools import pairwise
from types import SimpleNamespace

import pytest

from remem.contracts import feed as contract
from remem.contracts.executor import TradeFilter
from remem.errors import Unavailable, UserError
from remem.home import Home
from remem.settings.trading import RiskSettings
from remem.times import DAY, HOUR, MINUTE, SECOND
from remem_feed import clock, metrics
from remem_feed.binance import payloads
from remem_feed.download import Download
from tests.support.bots import home_with, running, settings_for, until
from tests.support.feeds import (
    LIVE,
    MARKET,
    assert_true_to_the_market,
    bars,
    batches,
    decided,
    following,
    reach,
)
from tests.support.markets import simulator_of
from tests.support.servers import rss, served

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    "faults",
    [
        {"missed_close": {"every": 3}},
        {"cut_after_s": 0.5, "cut": "close"},
        {"cut_after_s": 0.5, "cut": "drop"},
        {"cut_after_s": 0.5, "cut": "shutdown"},
        {"zero_step": True, "unknown_filter": True, "archive_unit": "us"},
        {"missing_month": True},
        {"bad_checksum": True},
    ],
    ids=str,
)
async def test_each_bar_comes_once_and_in_order_despite(tmp_path, faults):
    cuts = metrics.RECONNECTS._value.get()
    async with following(tmp_path, faults=faults) as bot:
        await reach(bot.feed, LIVE)
        assert_true_to_the_market(await reach(bot.feed, bot.simulator.now() + 8 * MINUTE))
        assert await bot.feed.candles("BTCUSDT", 0, LIVE, 10_000) == MARKET.market[0].between(end=LIVE).rows()
        assert (await bot.feed.health()).errors == metrics.RECONNECTS._value.get() - cuts


async def test_pings_are_answered_within_the_pong_deadline(tmp_path):
    async with following(tmp_path, faults={"ping_s": 0.1, "pong_deadline_s": 1.5}) as bot:
        await reach(bot.feed, LIVE)
        await reach(bot.feed, bot.simulator.now() + 15 * MINUTE)
        assert bot.simulator.requests["/stream"] == 1


@pytest.mark.parametrize("fault", ["hole", "impossible_bar"])
async def test_a_hole_or_an_impossible_bar_stays_a_hole(tmp_path, fault):
    start, end, holes = LIVE + 3 * MINUTE, LIVE + 6 * MINUTE, metrics.HOLES._value.get()
    async with following(tmp_path, faults={fault: {"symbol": "BTCUSDT", "start": start, "end": end}}) as bot:
        assert_true_to_the_market(await reach(bot.feed, end + MINUTE), lambda time: start <= time < end)
    assert metrics.HOLES._value.get() == holes + 1


async def test_a_rate_limit_is_waited_out_and_never_becomes_a_ban(tmp_path):
    limited = metrics.RATE_LIMITED._value.get()
    async with following(tmp_path, faults={"rate_limit": 2, "missed_close": {"every": 2}}) as bot:
        assert_true_to_the_market(await reach(bot.feed, LIVE + 5 * MINUTE))
        assert "418" not in str(bot.feed.degraded())
    assert metrics.RATE_LIMITED._value.get() > limited


async def test_a_firewall_page_and_a_halted_symbol_show_in_status(tmp_path):
    async with following(tmp_path, faults={"status": {"ETHUSDT": "BREAK"}}) as bot:
        await reach(bot.feed, LIVE + MINUTE)
        assert "ETHUSDT as BREAK" in str(bot.feed.degraded())
        bot.simulator.inject(refuse_rest=403)
        bot.simulator.disconnect()
        await until(lambda: "firewall" in str(bot.feed.degraded()))
        bot.simulator.inject(refuse_rest=None)
        assert_true_to_the_market(await reach(bot.feed, bot.simulator.now()))


async def test_a_repeated_close_gets_one_decision_on_the_closed_values(tmp_path, checkpoint):
    async with following(tmp_path, 60, {"repeated_close": True}, checkpoint=checkpoint) as bot:
        bot.simulator.jump(30_000)
        found = await decided(bot, LIVE + 4 * MINUTE)
    truth = MARKET.market[0].between(LIVE)[: len(found)]
    assert [(each.time, float(each.price)) for each in found] == list(
        zip(truth.known_at, truth.close, strict=True)
    )


@pytest.mark.parametrize(("fault", "sign"), [("stream_down", "stale"), ("silent", "silent")])
async def test_missed_bars_are_filled_in_and_not_traded(tmp_path, checkpoint, fault, sign):
    values = {"exchange.silence_s": 4, "gate.band": 0, "gate.min_band": 0}
    async with following(tmp_path, 1, values=values, checkpoint=checkpoint) as bot:
        await until(lambda: bot.executor.phase == bot.feed.phase == "trading")
        bot.simulator.inject(**{fault: True})
        await asyncio.sleep(0.2)
        bot.simulator.jump(6 * MINUTE - (bot.simulator.now() - LIVE) + 50_000)
        await until(lambda: sign in str(bot.feed.degraded()), "the stale feed to show")
        bot.simulator.inject(**{fault: False})
        found = (await decided(bot, LIVE + 6 * MINUTE))[:6]
        assert [(each.time, each.reason) for each in found] == [
            (LIVE + n * MINUTE, "late") for n in range(1, 7)
        ]

        await until(lambda: not bot.feed.degraded())
        bot.simulator.jump(max(0, MINUTE - 3000 - bot.simulator.now() % MINUTE))
        fill = (await until(lambda: _fills(bot)))[-1]
        assert fill.decided_at > LIVE + 6 * MINUTE


@pytest.mark.parametrize(("speed", "is_late"), [(1, False), (120, True)])
async def test_a_batch_that_waits_ages_at_the_markets_speed(tmp_path, monkeypatch, speed, is_late):
    async with following(tmp_path, speed) as bot:
        bot.simulator.jump(2 * MINUTE)
        await reach(bot.feed, LIVE)
        batch = (await batches(bot.feed))[-1]
    monkeypatch.setattr(contract, "wall_ms", lambda: batch.sent_at + 10 * SECOND)
    assert batch.now() == batch.watermark + 10 * SECOND * speed
    assert RiskSettings().is_late(batch.watermark, batch.now()) == is_late


async def test_an_order_fills_at_once_at_a_fresh_quote(tmp_path, checkpoint):
    async with following(tmp_path, 1, checkpoint=checkpoint) as bot:
        await until(lambda: bot.executor.phase == bot.feed.phase == "trading")
        bot.simulator.jump(max(0, MINUTE - 3000 - bot.simulator.now() % MINUTE))
        fill = (await until(lambda: _fills(bot)))[-1]
        (bar,) = [
            bar for bar in await bars(bot.feed, fill.symbol) if bar.open_time == fill.decided_at - MINUTE
        ]
    assert (fill.priced_by, fill.price) == ("quote", bar.quote.ask)


async def _fills(bot):
    return (await bot.executor.fills(TradeFilter(), 100, None)).items


async def test_a_laptop_that_wakes_after_eight_hours_trades_on_no_old_bar(tmp_path, checkpoint, monkeypatch):
    async with following(tmp_path, 1, checkpoint=checkpoint) as bot:
        await until(lambda: bot.executor.phase == bot.feed.phase == "trading")
        monkeypatch.setattr(
            clock, "time", SimpleNamespace(monotonic=time.monotonic, time=lambda: time.time() + 8 * 3600)
        )
        bot.simulator.jump(8 * HOUR + 50_000 - (bot.simulator.now() - LIVE))
        found = (await decided(bot, LIVE + 8 * HOUR))[:480]
        assert [each.time for each in found] == list(range(LIVE + MINUTE, LIVE + 8 * HOUR + 1, MINUTE))
        assert {each.reason for each in found} == {"late"}


async def test_a_stop_of_days_is_stored_as_history_and_the_gap_is_recorded(tmp_path, checkpoint):
    simulator, home = simulator_of(MARKET, 120), home_with(tmp_path, checkpoint)
    with served(simulator) as url:
        settings = settings_for(url, MARKET.symbols, lockstep=False)
        async with running(settings, home) as services:
            await decided(SimpleNamespace(**services), LIVE + MINUTE)
        simulator.jump(2 * DAY)
        async with running(settings, home) as services:
            found = await decided(bot := SimpleNamespace(**services), simulator.now())
            assert sum(b.time - a.time > MINUTE for a, b in pairwise(found)) == 1
            assert "gap" in {event.kind for event in (await bot.executor.events(20, None)).items}
            assert len(await bot.feed.candles("BTCUSDT", LIVE, LIVE + 2 * DAY, 10_000)) == 2 * 1440


async def test_a_backfill_that_fails_halfway_doubles_no_candle(tmp_path, monkeypatch):
    fetch, failures = Download.fetch, []

    async def fails_once_on_the_second_symbol(download, symbol):
        if symbol == "ETHUSDT" and not failures:
            failures.append(symbol)
            raise Unavailable("The network is not up yet.")
        return await fetch(download, symbol)

    async with following(tmp_path) as bot:
        await reach(bot.feed, LIVE)
        monkeypatch.setattr(Download, "fetch", fails_once_on_the_second_symbol)
        bot.simulator.inject(stream_down=True)
        await until(lambda: "stream" in str(bot.feed.degraded()))
        bot.simulator.jump(2 * DAY)
        bot.simulator.inject(stream_down=False)
        await reach(bot.feed, LIVE + 2 * DAY)
        stored = await bot.feed.candles("BTCUSDT", LIVE, LIVE + 2 * DAY, 10_000)
    assert (failures, stored) == (["ETHUSDT"], MARKET.market[0].between(LIVE, LIVE + 2 * DAY).rows())


async def test_a_delisted_symbol_is_named_and_the_others_go_on(tmp_path):
    async with following(tmp_path) as bot:
        last = (await reach(bot.feed, LIVE))[-1].open_time
    simulator = simulator_of(MARKET._replace(market=MARKET.market[:1]), 300)
    with served(simulator) as url:
        async with running(
            settings_for(url, MARKET.symbols, lockstep=False), Home(tmp_path), ["feed"]
        ) as bot:
            assert_true_to_the_market(await reach(bot["feed"], last + 5 * MINUTE))
            assert "ETHUSDT as DELISTED" in str(bot["feed"].degraded())


async def test_a_first_start_on_an_exchange_that_is_not_known_to_be_simulated(tmp_path, monkeypatch):
    read = payloads.exchange_info
    monkeypatch.setattr(payloads, "exchange_info", lambda reply: read(reply)._replace(simulation=None))
    simulator, values = simulator_of(MARKET, 1), {"news.enabled": False, "market.history_days": 2}
    simulator.jump(90 * MINUTE + 50_000)
    with served(simulator) as url:
        async with running(
            settings_for(url, MARKET.symbols, values, lockstep=False), Home(tmp_path), ["feed"]
        ) as bot:
            first = (await reach(bot["feed"], LIVE))[0]
            market, stored = (
                await bot["feed"].market(),
                await bot["feed"].candles("BTCUSDT", 0, first.open_time, 10_000),
            )
    assert (market.source, market.live_from, first.open_time) == (
        "exchange",
        LIVE + 90 * MINUTE,
        LIVE + 90 * MINUTE,
    )
    assert stored == MARKET.market[0].between(LIVE - 2 * DAY, market.live_from).rows()
    assert first.state


async def test_news_is_tagged_published_once_and_known_from_when_it_was_seen(tmp_path, site):
    index = {"data": [{"value": "12", "timestamp": "1551157200"}]}
    site.pages = {
        "/a": rss("Bitcoin <b>soars</b>", "Rates fall"),
        "/b": rss("BITCOIN soars!"),
        "/bad": "<html>",
        "/fng": json.dumps(index),
    }
    feeds = [f"{site.url}/{name}" for name in ("a", "b", "bad")]
    values = {"news.feeds": feeds, "news.fear_greed_url": f"{site.url}/fng", "news.poll_s": 0.1}
    async with following(tmp_path, values=values) as bot:
        await reach(bot.feed, LIVE)
        await reach(bot.feed, bot.simulator.now() + 8 * MINUTE)
        news = [(item, batch) for batch in await batches(bot.feed) for item in batch.news]
        assert "its answer cannot be read" in str(bot.feed.degraded())
    assert sorted((item.text.lower().strip("!"), item.symbols) for item, _ in news) == [
        ("bitcoin soars", ["BTCUSDT"]),
        ("rates fall", []),
        ("the fear & greed index stands at 12 of 100: extreme fear.", []),
    ]
    assert all(item.known_at == batch.watermark > LIVE for item, batch in news)


async def test_an_unknown_symbol_is_named_with_a_suggestion(tmp_path):
    with pytest.raises(UserError, match=r"no symbol BTCUSD .* Did you mean BTCUSDT"):
        async with following(tmp_path, symbols=["BTCUSD"]):
            await asyncio.sleep(60)
