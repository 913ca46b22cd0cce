"""The feed against perpetuals that do not wait for it."""

from contextlib import asynccontextmanager
from types import SimpleNamespace

import pytest

from remem.contracts.executor import TradeFilter
from remem.home import Home
from remem.market.funding import Funding
from remem.settings.feed import FUTURES
from remem.times import DAY, HOUR, MINUTE, NEVER
from remem_simulator import Scenario, Simulator
from tests.support.bots import running, settings_for, until
from tests.support.feeds import bars, batches, portfolios, reach, says
from tests.support.markets import START, random_walk
from tests.support.servers import served

pytestmark = pytest.mark.slow

INTERVAL, LIVE = 5 * MINUTE, START + 2 * DAY
SYMBOLS = ["BTCUSDT", "ETHUSDT"]
CANDLES = [random_walk(5 * 288, seed, symbol, INTERVAL) for seed, symbol in enumerate(SYMBOLS)]
OFF_THE_GRID = [START + minute * MINUTE for minute in range(7, 5 * 1440, 97)]
RECORDED = Funding.from_rows("BTCUSDT", [(time, (time // MINUTE % 9 - 3) / 1e4, 0) for time in OFF_THE_GRID])
MARKET = Scenario(CANDLES, LIVE).as_perpetuals({"BTCUSDT": RECORDED})
CHARGED = {each.symbol: MARKET.recorded_funding(each.symbol).completed_by(each) for each in CANDLES}
VALUES = {"exchange.venue": FUTURES, "market.interval": "5m", "risk.stale_after_s": 3000, "market.panel": 0}
HOLDING = portfolios(main="hold")


@asynccontextmanager
async def bot_on(simulator, folder, symbols=SYMBOLS, values=None):
    """The feed alone, unless `values` name portfolios."""
    names = ("feed", "memory", "reasoning", "executor") if values else ("feed",)
    with served(simulator) as url:
        settings = settings_for(url, symbols, VALUES | (values or {}), lockstep=False)
        async with running(settings, Home(folder), names) as services:
            await until(lambda: services["feed"].phase == "trading")
            yield SimpleNamespace(**services)


async def stored_until(feed, time, symbol="BTCUSDT"):
    """Waits for the settlements up to that time, which must be all the exchange's, each once."""
    expected = CHARGED[symbol].between(START, time)
    await until(lambda: feed.funding(symbol, expected[-1][0], NEVER), "funding")
    assert await feed.funding(symbol, 0, time + 1) == expected


def fills_of(bot, count):
    async def made():
        fills = (await bot.executor.fills(TradeFilter(), 100, None)).items[::-1]
        return len(fills) >= count and fills

    return until(made, "fills")


async def test_after_an_outage_and_a_stop_no_settlement_is_missed_or_charged_twice(tmp_path):
    simulator = Simulator(MARKET, 600)
    async with bot_on(simulator, tmp_path, values=HOLDING) as bot:
        fills = await fills_of(bot, 2)
        simulator.inject(stream_down=True, refuse_rest=503)
        await says(bot.feed, "503")
        simulator.jump(5 * HOUR)
        simulator.inject(stream_down=False, refuse_rest=None)
        await stored_until(bot.feed, simulator.now())
    simulator.jump(26 * HOUR)
    end = simulator.now()
    async with bot_on(simulator, tmp_path, values=HOLDING) as bot:
        for fill in fills:
            await stored_until(bot.feed, end, fill.symbol)
            owed = CHARGED[fill.symbol].between(fill.time, end)

            async def paid(symbol=fill.symbol, last=owed[-1][0]):
                found = (await bot.executor.payments(TradeFilter(symbol=symbol), 100, None)).items[::-1]
                return found and found[-1].time >= last and [each for each in found if each.time <= end]

            payments = await until(paid, "payments")
            assert [each.time for each in payments] == [time for time, _, _ in owed]
            assert [float(each.amount) for each in payments] == pytest.approx(
                [-float(fill.quantity) * mark * rate for _, rate, mark in owed], abs=1e-8
            )


async def test_a_settlement_is_asked_for_when_it_is_announced_and_again_while_rest_lags(
    tmp_path, monkeypatch
):
    monkeypatch.setattr("remem_feed.funding.fetching._RECHECK", DAY)
    simulator, due = Simulator(MARKET, 600), RECORDED.next_after(LIVE + HOUR)
    simulator.inject(funding_delay_s=720)
    simulator.jump(due - 20 * MINUTE - LIVE)
    async with bot_on(simulator, tmp_path, ["BTCUSDT"]) as bot:
        await says(bot.feed, "The funding of BTCUSDT that was due at")
        await stored_until(bot.feed, due)
        assert "funding" not in str(bot.feed.degraded())
        await reach(bot.feed, simulator.now())
        published = await batches(bot.feed)
    revisions = {batch.time: batch.funding_revision for batch in published if batch.bars}
    assert revisions[due // INTERVAL * INTERVAL + INTERVAL] == 1
    assert published[-1].funding_revision == 2
    assert simulator.requests["/fapi/v1/fundingRate"] < 14


async def test_refused_funding_shows_in_health_and_holds_up_no_bar(tmp_path):
    simulator = Simulator(MARKET, 1200)
    simulator.inject(refuse_funding=True)
    async with bot_on(simulator, tmp_path) as bot:
        await says(bot.feed, "Funding is behind")
        await reach(bot.feed, LIVE + 2 * INTERVAL)
        assert await bot.feed.funding("BTCUSDT", 0, NEVER) == []
        simulator.inject(refuse_funding=False)
        await stored_until(bot.feed, LIVE)
        await until(lambda: "Funding" not in str(bot.feed.degraded()))


async def test_a_symbol_that_is_no_longer_traded_keeps_its_funding(tmp_path):
    simulator = Simulator(MARKET, 600)
    async with bot_on(simulator, tmp_path) as bot:
        await stored_until(bot.feed, LIVE)
    async with bot_on(simulator, tmp_path, ["ETHUSDT"]) as bot:
        simulator.jump(4 * HOUR)
        await stored_until(bot.feed, simulator.now())


async def test_each_route_reconnects_on_its_own(tmp_path):
    simulator = Simulator(MARKET, 1200)

    async def has_a_fresh_quote():
        last = (await bars(bot.feed))[-1:]
        return last and last[0].quote and last[0].quote.time > max(since, last[0].open_time)

    async with bot_on(simulator, tmp_path) as bot:
        since = 0
        await until(has_a_fresh_quote)
        simulator.inject(route_down="public")
        await says(bot.feed, "no fresh quotes")
        await reach(bot.feed, simulator.now())
        since = simulator.now()
        simulator.inject(route_down=None)
        await until(has_a_fresh_quote)
        assert simulator.requests["/market/stream"] == 1

        connections = simulator.requests["/public/stream"]
        simulator.inject(route_down="market")
        await says(bot.feed, "/market")
        since = simulator.now()
        simulator.inject(route_down=None)
        await until(has_a_fresh_quote)
        assert (simulator.requests["/public/stream"], simulator.requests["/stream"]) == (connections, 0)
        assert "quotes" not in str(bot.feed.degraded())


async def test_a_contract_delisted_during_a_stop_is_settled_at_its_last_true_close(tmp_path):
    simulator = Simulator(MARKET, 600)
    async with bot_on(simulator, tmp_path, values=HOLDING) as bot:
        await fills_of(bot, 2)
        revision = (await bot.feed.market()).revision
    delivery = (simulator.now() // HOUR + 2) * HOUR
    simulator.inject(delivery={"ETHUSDT": delivery})
    simulator.jump(3 * HOUR)
    async with bot_on(simulator, tmp_path, values=HOLDING) as bot:
        closing = next(each for each in (await fills_of(bot, 3))[2:] if each.symbol == "ETHUSDT")
        await reach(bot.feed, simulator.now())
        market, last = await bot.feed.market(), (await bars(bot.feed, "ETHUSDT"))[-1]
        assert "ETHUSDT as SETTLING" in str(bot.feed.degraded())
    assert (market.instruments["ETHUSDT"].is_settled, market.revision) == (True, revision + 1)
    assert last.open_time == delivery - INTERVAL
    assert (closing.side, float(closing.price)) == ("SELL", pytest.approx(last.close, rel=1e-3))
