"""Daily history: fetched back to listing, kept up to date, and never known before it has closed."""

from collections import defaultdict
from contextlib import closing

import pytest

from remem.contracts.feed import fetch_daily
from remem.errors import UserError
from remem.home import Home
from remem.runtime.database import Database
from remem.times import DAY, HOUR, MINUTE
from remem_feed.binance import payloads
from remem_feed.store import MIGRATIONS
from remem_simulator import Scenario, Simulator
from tests.support.bots import until
from tests.support.feeds import batches, feed_of, reach, says
from tests.support.markets import START, random_walk

pytestmark = pytest.mark.slow

LIVE = START + 10 * DAY
HOURS = random_walk(13 * 24 + 5, interval=HOUR)
BEFORE = random_walk(2500, 1, interval=DAY, start=START - 2500 * DAY)
"""Three pages of REST."""
DAYS = BEFORE.filled_from(HOURS.resampled(DAY))
REFERENCE = random_walk(400, 2, "XRPUSDT", DAY, START - 100 * DAY)
"""It runs on long after the hourly bars."""
HOURLY = {"market.interval": "1h"}


def exchange(speed=None, history=(BEFORE, REFERENCE)):
    return Simulator(Scenario([HOURS], LIVE, history=history), speed)


async def stored_days(feed):
    found = await fetch_daily(feed, await feed.market(), LIVE + 1000 * DAY)
    return {symbol: days.rows() for symbol, days in found.items()}


def days_until(time):
    return {"BTCUSDT": DAYS.between(end=time).rows(), "XRPUSDT": REFERENCE.between(end=time).rows()}


async def published_days(feed):
    """By symbol: each day with the time of the batch that carried it."""
    found = defaultdict(list)
    for batch in await batches(feed):
        for symbol, rows in batch.daily.items():
            found[symbol] += [(batch.time, row) for row in rows]
    return found


async def test_a_first_start_has_every_closed_day_and_skips_the_coins_that_the_venue_lacks(
    tmp_path, monkeypatch
):
    read = payloads.exchange_info
    monkeypatch.setattr(payloads, "exchange_info", lambda reply: read(reply)._replace(simulation=None))
    simulator, values = exchange(1), HOURLY | {"news.enabled": False, "market.history_days": 2}
    simulator.jump(5 * HOUR)
    async with feed_of(simulator, tmp_path, ["BTCUSDT"], values) as feed:
        market = await until(feed.market)
        assert (market.source, market.symbols, market.reference) == ("exchange", ["BTCUSDT"], ["XRPUSDT"])
        assert await stored_days(feed) == days_until(LIVE)


@pytest.mark.parametrize("stop_after", [23, 24], ids=["before midnight", "at midnight"])
async def test_in_lockstep_each_day_comes_once_at_its_close_despite_a_restart(
    tmp_path, no_readers, stop_after
):
    no_readers.stop_after = stop_after
    async with feed_of(exchange(), tmp_path, ["BTCUSDT"], HOURLY):
        await no_readers.stopped.wait()
    async with feed_of(exchange(), tmp_path, ["BTCUSDT"], HOURLY) as feed:
        await until(lambda: feed.phase == "finished")
        assert await stored_days(feed) == days_until(LIVE + 3 * DAY)
        assert await published_days(feed) == {
            symbol: [(row[0] + DAY, row) for row in rows[-3:]]
            for symbol, rows in days_until(LIVE + 3 * DAY).items()
        }


async def test_midnights_bar_brings_its_day_without_rest_and_the_reference_follows_once_rest_is_back(
    tmp_path,
):
    hours = random_walk(60 * 24, interval=HOUR)
    simulator = Simulator(Scenario([hours], LIVE, history=[REFERENCE]), 8 * 3600)

    async def up_to_date_since():
        today = simulator.now() // DAY * DAY
        yesterdays = [await feed.daily(symbol, today - DAY, today) for symbol in ("BTCUSDT", "XRPUSDT")]
        return all(yesterdays) and simulator.now() < today + 20 * HOUR and today

    async with feed_of(simulator, tmp_path, ["BTCUSDT"], HOURLY) as feed:
        await reach(feed, LIVE)
        await reach(feed, simulator.now())
        day = await until(up_to_date_since)
        simulator.inject(refuse_rest=503)
        await reach(feed, day + DAY - HOUR)
        await says(feed, "Daily bars are behind")
        made = hours.between(day, day + DAY).resampled(DAY).rows()[0]
        assert (day + DAY, made) in (await published_days(feed))["BTCUSDT"]
        assert await feed.daily("XRPUSDT", day, day + DAY) == []

        simulator.inject(refuse_rest=None)
        await until(lambda: "Daily" not in str(feed.degraded()))
        assert await feed.daily("XRPUSDT", day, day + DAY) == REFERENCE.between(day).rows()[:1]


def as_released(folder):
    """The first release kept no daily bars."""
    with closing(Database(Home(folder).store("feed"), MIGRATIONS)) as database, database.transaction():
        database.execute("DELETE FROM daily")
        database.put("market", database.get("market") | {"reference": []})
        database.put("digests", {"BTCUSDT": database.get("digests")["BTCUSDT"]})


async def test_a_home_without_daily_bars_gets_them_all_and_its_readers_are_told(tmp_path):
    simulator = exchange(1)
    async with feed_of(simulator, tmp_path, ["BTCUSDT"], HOURLY) as feed:
        await until(feed.market)
    as_released(tmp_path)
    simulator.jump(MINUTE)
    async with feed_of(simulator, tmp_path, ["BTCUSDT"], HOURLY) as feed:
        published = await until(lambda: published_days(feed), "the daily bars")
        market = await feed.market()
    assert {symbol: [row for _, row in days] for symbol, days in published.items()} == days_until(LIVE)
    assert (market.reference, market.revision) == (["XRPUSDT"], 1)


async def test_a_home_refuses_another_history_behind_the_same_names(tmp_path):
    async with feed_of(exchange(1), tmp_path, ["BTCUSDT"], HOURLY) as feed:
        await until(feed.market)
    with pytest.raises(UserError, match=r"another simulated market.*--history"):
        async with feed_of(exchange(1, [BEFORE[5:]]), tmp_path, ["BTCUSDT"], HOURLY) as feed:
            await until(lambda: feed.phase == "trading")
