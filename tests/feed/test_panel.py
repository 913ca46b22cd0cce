"""The panel's coins and rounds, in a replay and live."""

import asyncio
from dataclasses import replace

import numpy as np
import pytest
from starlette.applications import Starlette
from starlette.responses import JSONResponse
from starlette.routing import Route

from remem.contracts.feed import fetch_rounds
from remem.files import ReadOptions
from remem.market.panel import REMEMBERED, PanelScale, rounds_of
from remem.scoring.rounds import Scorecard
from remem.scoring.skill import band_of
from remem.times import DAY, HOUR, MINUTE, NEVER
from remem.trial.rules import baselines
from remem_cli.bot.scenarios import read_scenario
from remem_feed.binance.rest import BinanceRest
from remem_lab.backtest.backtesting import Backtest
from remem_simulator import Scenario, Simulator, prepare
from tests.support.bots import make_settings, until
from tests.support.feeds import batches, feed_of, says
from tests.support.markets import START, from_closes, random_walk, scenario
from tests.support.servers import served

pytestmark = pytest.mark.slow

ROUND = 4 * HOUR
HOURLY = {"market.interval": "1h", "market.history_days": 1, "exchange.archive_url": ""}


def coin(number, first_day, last_day, interval=HOUR):
    """A lower number is traded more."""
    bars, start = round((last_day - first_day) * DAY / interval), START + round(first_day * DAY)
    candles = random_walk(bars, number, name(number), interval, start)
    return replace(candles, volume=1e6 / (1 + number) / candles.close)


def name(number):
    return f"C{number:02}USDT"


def names(*numbers):
    return [*map(name, numbers)]


def without(candles, start, end):
    return candles[(candles.open_time < start) | (candles.open_time >= end)]


def messages(rounds):
    return [*map(rounds.message, range(len(rounds)))]


async def markers(feed):
    return [batch for batch in await batches(feed) if batch.round]


async def replay_to_the_end(market, folder, values):
    async with feed_of(Simulator(market), folder, market.symbols, values) as feed:
        await until(lambda: feed.phase == "finished", "the replay's end")
        return await feed.panel(), await fetch_rounds(feed, 0, NEVER), await markers(feed)


def backtest_rounds(files, start, values):
    return Backtest(make_settings(values), "hold", start=start).prepare(files).trial.every_round


async def test_a_replays_rounds_equal_a_backtests_with_holes_late_listings_and_ends(tmp_path, no_readers):
    live, half_hour = START + 40 * DAY, 30 * MINUTE
    spans = [(0, 42)] * 6 + [(20, 42), (0, 41), (38.75, 42), (0, 12), (3, 42), (0, 42)]
    files = [coin(number, *span, half_hour) for number, span in enumerate(spans)]
    files[0] = without(files[0], live + 7 * HOUR + half_hour, live + 8 * HOUR)
    files[1] = without(files[1], live + 10 * HOUR, live + 17 * HOUR)
    files[2] = without(files[2], START + 5 * DAY, START + 15 * DAY)
    files += [replace(files[3], symbol="USDCUSDT"), from_closes(np.ones(42 * 48), "PEGUSDT", half_hour)]
    values = HOURLY | {"market.interval": "30m", "market.watch": [name(11)]}

    panel, rounds, told = await replay_to_the_end(prepare(files, live_from=live), tmp_path, values)

    assert rounds == messages(backtest_rounds(files, live, values))
    assert {symbol for each in rounds for symbol in each.symbols} == {*names(*range(12))}
    assert (panel.first_round, panel.last_round, panel.trouble) == (live + ROUND, live + 2 * DAY, "")
    assert [(batch.round, batch.time) for batch in told] == [(live + n * ROUND,) * 2 for n in range(1, 13)]


async def test_with_a_universe_a_replays_panel_changes_by_the_month_as_a_backtests(tmp_path, no_readers):
    live, files = START + 90 * DAY, [coin(number, 0, 93, ROUND) for number in range(11)]
    files[9] = replace(
        files[9], volume=files[9].volume * np.where(files[9].open_time > live - 25 * DAY, 9, 1)
    )
    values = HOURLY | {"market.interval": "4h", "market.universe": 8, "market.watch": [name(10)]}

    _, rounds, _ = await replay_to_the_end(prepare(files, live_from=live), tmp_path, values)

    assert rounds == messages(backtest_rounds(files, live, values))
    assert rounds[0].symbols == names(*range(8), 10)
    assert rounds[-1].symbols == names(*range(7), 9, 10)


async def test_a_replay_that_is_stopped_at_any_bar_announces_each_round_once(tmp_path, no_readers):
    live, files = START + 5 * DAY, [coin(number, 0, 5.5) for number in range(8)]
    market = prepare(files, live_from=live)
    for no_readers.stop_after in (1, 3, 4):
        async with feed_of(Simulator(market), tmp_path, market.symbols, HOURLY):
            await no_readers.stopped.wait()
            no_readers.stopped.clear()
    _, rounds, told = await replay_to_the_end(market, tmp_path, HOURLY)
    assert rounds == messages(backtest_rounds(files, live, HOURLY))
    assert [batch.round for batch in told] == [live + n * ROUND for n in (1, 2, 3)]


async def test_with_too_few_coins_nothing_is_fetched_and_nothing_is_degraded(tmp_path):
    market = scenario(hours=9, history_days=1)
    simulator = Simulator(market, 60)
    async with feed_of(simulator, tmp_path, market.symbols) as feed:
        await until(lambda: has(feed, symbols=market.symbols))
        panel, health = await feed.panel(), await feed.health()
        assert panel.trouble.startswith("The forecast trial needs 8 coins, and the panel has 2.")
        assert (panel.first_round, panel.last_round, health.degraded, health.notes) == (None, None, [], [])
        assert not await feed.panel_candles("BTCUSDT", 0, NEVER, 1)


async def test_a_demo_home_without_a_panel_gains_the_made_up_coins(tmp_path, no_readers):
    live, values = START + DAY + 3 * HOUR + 55 * MINUTE, {"market.panel": 8, "exchange.archive_url": ""}
    market = prepare(None, live_from=live, days=1 + 4.1 / 24, symbols=["BTCUSDT"], planted=20)
    no_readers.stop_after = 2
    async with feed_of(Simulator(market._replace(planted=[])), tmp_path, market.symbols, values):
        await no_readers.stopped.wait()
    panel, rounds, told = await replay_to_the_end(market, tmp_path, values | {"market.panel": 9})
    assert panel.planted == [f"FAKE0{number}USDT" for number in range(1, 9)]
    assert panel.symbols == ["BTCUSDT", *panel.planted]
    assert [batch.round for batch in told] == [live + 5 * MINUTE]
    assert len(rounds) > 85 * 6


def test_the_demos_planted_effect_is_found_in_two_weeks_and_does_not_pay_its_fees():
    demo, scale = read_scenario(None, None, ReadOptions(), 0, None), PanelScale(MINUTE)
    rounds = rounds_of([*demo.market, *demo.planted[:15]], scale, demo.live_from + 1, START + 90 * DAY)
    card = Scorecard.of(rounds, baselines(rounds, scale)["reversal"])
    assert 0.1 < card.scores.mean() < 0.15
    assert 0 < card.break_even_fee_bps < 7.5
    assert band_of("reversal", card, ROUND, 9, len(rounds)).lows[14 * 6] > 0


async def test_history_gives_way_once_half_of_a_minutes_weight_is_used():
    used = iter(["590", "610", "611"])

    def tell_the_time(request):
        return JSONResponse({"serverTime": 1}, headers={"x-mbx-used-weight-1m": next(used)})

    with served(Starlette(routes=[Route("/api/v3/time", tell_the_time)])) as url:
        async with BinanceRest(url) as rest, asyncio.timeout(20):
            await rest.server_time()
            await rest.give_way()
            await rest.server_time()
            waiting = asyncio.ensure_future(rest.give_way())
            assert await rest.server_time() == 1
            assert not waiting.done()
            waiting.cancel()


LIVE = START + 70 * DAY + HOUR
NEXT = LIVE + 3 * HOUR
LISTED = [coin(number, 0, 80) for number in range(12)]
LISTED.append(replace(LISTED[0], symbol="USDCUSDT", volume=LISTED[0].volume * 9))
NINE = HOURLY | {"market.panel": 9}


def exchange():
    return Simulator(Scenario(LISTED, LIVE, "synthetic"), 60)


async def has(feed, **fields):
    panel = await feed.panel()
    return all(getattr(panel, field) == value for field, value in fields.items())


async def move_to(simulator, feed, time):
    simulator.jump(time + MINUTE - simulator.now())
    await until(lambda: has(feed, last_round=time), "the round")
    await until(lambda: announced(feed, time), "its marker")
    return (await feed.rounds(time, NEVER, 1))[0]


async def announced(feed, time):
    return time in [batch.round for batch in await markers(feed)]


async def test_live_the_most_traded_fill_the_panel_and_one_marker_follows_an_outage(tmp_path):
    simulator, chosen = exchange(), [*LISTED[:8], LISTED[11]]
    async with feed_of(simulator, tmp_path, names(11), NINE) as feed:
        await until(lambda: has(feed, last_round=NEXT - ROUND, first_round=NEXT), "the history")
        assert await has(feed, symbols=names(*range(8), 11), planted=[], trouble="")
        assert await feed.panel_candles(name(0), 0, NEVER, 5000) == LISTED[0].between(end=NEXT - ROUND).rows()
    simulator.jump(DAY)
    async with feed_of(simulator, tmp_path, names(11), NINE) as feed:
        last = NEXT - ROUND + DAY
        (marker,) = await until(lambda: markers(feed), "a marker")
        assert (marker.round, marker.bars) == (last, [])
        expected = rounds_of(chosen, PanelScale(HOUR), LIVE - REMEMBERED, last)
        assert await fetch_rounds(feed, 0, NEVER) == messages(expected)


async def test_the_trial_of_an_old_home_starts_when_it_gains_its_panel(tmp_path):
    simulator = exchange()
    async with feed_of(simulator, tmp_path, names(0), NINE | {"market.panel": 0}) as feed:
        await until(lambda: has(feed, symbols=names(0), first_round=None), "its own coin")
    simulator.jump(2 * DAY)
    for _ in range(2):
        async with feed_of(simulator, tmp_path, names(0), NINE) as feed:
            await until(lambda: has(feed, first_round=NEXT + 2 * DAY, trouble=""), "the history")
            assert all(batch.round >= NEXT + 2 * DAY for batch in await markers(feed))
        simulator.jump(DAY)


async def test_a_fault_in_the_rounds_does_not_restart_the_feed(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("remem_feed.panel.rounds.rounds_of", lambda *_: 1 / 0)
        async with feed_of(exchange(), tmp_path, names(0), NINE) as feed:
            assert "division by zero" in await says(feed, "Keeping the forecast trial's rounds failed")
            patch.undo()
            await until(lambda: has(feed, last_round=NEXT - ROUND), "the history")
            await until(lambda: not feed.degraded(), "a clean status")
            assert (await feed.health()).errors == 0


async def test_a_restart_keeps_the_panel_but_for_dead_coins_and_changed_settings(tmp_path):
    simulator = exchange()
    async with feed_of(simulator, tmp_path, names(0), NINE) as feed:
        await until(lambda: has(feed, last_round=NEXT - ROUND), "the history")
        simulator.inject(delisted=name(1), status={name(2): "BREAK"})
        assert (await move_to(simulator, feed, NEXT)).symbols == names(0, *range(3, 11))
        (before,) = await feed.rounds(NEXT - ROUND, NEXT, 1)
        assert before.symbols == names(*range(9))
        assert [each is None for each in before.returns] == [False, True, *[False] * 7]
    simulator.inject(delisted=None, status={})
    async with feed_of(simulator, tmp_path, names(0), NINE | {"market.watch": names(11)}) as feed:
        await until(lambda: has(feed, symbols=names(0, *range(3, 10), 11)), "the watched coin")
        await move_to(simulator, feed, NEXT + DAY)
        assert not await feed.panel_candles(name(2), 0, NEVER, 1)


async def test_a_late_bar_is_waited_for_briefly_and_then_its_coin_sits_out(tmp_path, monkeypatch):
    monkeypatch.setattr("remem_feed.panel.keeper._LATE_BAR_PAUSES_S", (30,))
    simulator = exchange()
    async with feed_of(simulator, tmp_path, names(0), NINE) as feed:
        await until(lambda: has(feed, last_round=NEXT - ROUND), "the history")
        simulator.inject(hole={"start": NEXT - HOUR})
        arrival = asyncio.ensure_future(move_to(simulator, feed, NEXT))
        await until(lambda: feed.panel_candles(name(1), NEXT - 2 * HOUR, NEVER, 1), "the first attempt")
        simulator.inject(hole={"symbol": name(8), "start": NEXT - HOUR})
        assert (await arrival).symbols == names(*range(8))
        simulator.inject(hole=None)
        assert (await move_to(simulator, feed, NEXT + ROUND)).symbols == names(*range(9))
        (ended,) = await feed.rounds(NEXT, NEVER, 1)
        assert (ended.symbols, len(ended.returns)) == (names(*range(8)), 8)


async def test_a_round_for_which_the_exchange_has_no_bars_yet_is_made_up_for(tmp_path):
    simulator = exchange()
    async with feed_of(simulator, tmp_path, names(0), NINE) as feed:
        await until(lambda: has(feed, last_round=NEXT - ROUND), "the history")
        simulator.inject(hole={"start": NEXT - HOUR})
        simulator.jump(NEXT + MINUTE - simulator.now())
        asked = simulator.requests["/api/v3/klines"]
        await until(lambda: simulator.requests["/api/v3/klines"] >= asked + 4 * 9, "every attempt")
        await asyncio.sleep(0.2)
        simulator.inject(hole=None)
        await move_to(simulator, feed, NEXT + ROUND)
        assert [len(each.returns) for each in await feed.rounds(NEXT - ROUND, NEXT + 1, 9)] == [9, 9]


async def test_a_region_block_holds_up_the_rounds_alone_and_status_says_so(tmp_path):
    simulator = Simulator(Scenario(LISTED, LIVE, "synthetic"), 2 * 3600)
    async with feed_of(simulator, tmp_path, names(0), NINE) as feed:
        await until(lambda: markers(feed), "a marker")
        simulator.inject(refuse_rest=451)
        assert "does not serve your region" in await says(feed, "The forecast trial's rounds wait")
        held_at = (await feed.panel()).last_round
        await until(lambda: feed.candles(name(0), held_at + ROUND + HOUR, NEVER, 1), "more bars")
        assert await has(feed, last_round=held_at)
        simulator.inject(refuse_rest=None)
        await until(lambda: has(feed, trouble=""), "REST's return")
        assert (await feed.rounds(held_at, NEVER, 1))[0].returns
