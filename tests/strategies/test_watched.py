"""Symbols that a strategy reads and never trades."""

import json
from dataclasses import replace

import pytest

from remem.contracts.executor import TradeFilter
from remem.errors import UserError
from remem.home import Home
from remem.settings.feed import MarketSettings
from remem.strategies import Strategy
from remem.times import DAY, HOUR, MINUTE
from remem_lab import api
from remem_lab.backtest.backtesting import Backtest
from remem_simulator import prepare
from tests.support.bots import make_settings, running, settings_for, until
from tests.support.feeds import batches, following, portfolios, reach, replayed
from tests.support.markets import START, frame_of, random_walk, simulator_of
from tests.support.servers import served

BTC = random_walk(20 * 24, 1, "BTCUSDT", HOUR)
RATIO = random_walk(20 * 24, 2, "ETHBTC", HOUR, START + 5 * DAY, price=50)
WATCH = {"market.watch": "ETHBTC"}


def run(answer, market=(BTC, RATIO), values=WATCH):
    class Mine(Strategy):
        def targets(self, market, portfolio):
            return answer(market)

    return Backtest(make_settings(values), Mine).run(market)


def test_a_watched_pair_is_read_from_its_listing_on_and_only_as_its_bars_close():
    seen = {}

    def look(market):
        assert market.symbols == ["BTCUSDT"]
        if market.watched:
            bars, days = market.bars("ETHBTC"), market.bars("ETHBTC", "1d")
            doubled = market.indicator(lambda bars: 2 * bars.close, "ETHBTC")
            seen[market.time] = bars.close[-1], len(days), doubled[-1], bool(market.features("ETHBTC"))
            assert market.precedents("ETHBTC") is market.verdict("ETHBTC") is None
            assert (market.slow_precedents("ETHBTC"), market.slow_features("ETHBTC")) == (None, {})
        else:
            with pytest.raises(UserError, match=r"no symbol 'ETHBTC'. `market.symbols` has BTCUSDT\.$"):
                market.bars("ETHBTC")

    run(look)
    assert (min(seen), max(seen)) == (START + 5 * DAY + HOUR, START + 20 * DAY)
    assert seen[START + 19 * DAY - HOUR] == (RATIO.close[14 * 24 - 2], 13, 2 * RATIO.close[14 * 24 - 2], True)


@pytest.mark.parametrize("strategy", ["hold", "sma"])
def test_a_watched_symbol_changes_no_result_of_a_strategy_that_ignores_it(strategy):
    alone = Backtest(make_settings(), strategy).run([BTC])
    beside = Backtest(make_settings(WATCH), strategy).run([BTC, RATIO])
    assert alone.summary["fills"] > 0
    assert beside.summary == alone.summary


def test_memory_and_the_debate_learn_nothing_from_a_watched_symbol():
    def said(market, values):
        seen = []
        run(lambda now: seen.append((now.precedents("BTCUSDT"), now.verdict("BTCUSDT"))), market, values)
        return seen

    btc, ratio = (random_walk(5 * 96, n, name, 15 * MINUTE) for n, name in enumerate(("BTCUSDT", "ETHBTC")))
    assert (alone := said([btc], {})) == said([btc, ratio], WATCH)
    assert all(alone[-1])


def test_a_weight_for_a_watched_symbol_fails_the_strategy_unless_it_is_zero():
    assert run(lambda market: dict.fromkeys(market.watched, 0)).summary["fills"] == 0
    with pytest.raises(UserError, match="a weight for ETHBTC, which is watched and never traded"):
        run(lambda market: dict.fromkeys(market.watched, 0.5))


@pytest.mark.parametrize(
    ("watch", "told"),
    [("ETHBCT", "names ETHBCT, and the data has only BTCUSDT, ETHBTC"), ("ETHBTC,BTCUSDT", "none to trade")],
)
def test_a_backtest_refuses_to_watch_what_it_lacks_or_all_that_it_has(watch, told):
    frames = {candles.symbol: frame_of(candles) for candles in (BTC, RATIO)}
    with pytest.raises(UserError, match=told):
        api.backtest(frames, "hold", settings={"market.watch": watch}, store=False)


def test_a_symbol_that_is_both_listed_and_watched_is_only_watched():
    market = MarketSettings(symbols=["BTCUSDT", "ETHUSDT"], watch=["eth/usdt"])
    assert market.without_watched(market.symbols) == ["BTCUSDT"]


FOLLOWER = """
import json
from remem.strategies import Strategy

class Follower(Strategy):
    log: str = ""

    def targets(self, market, portfolio):
        if not market.watched:
            return {symbol: 0.4 for symbol in market.symbols}
        (pair,) = market.watched
        closes, days = market.bars(pair).close, market.bars(pair, "1d").close
        with open(self.log, "a") as log:
            print(json.dumps([market.time, [*closes[-9:]], [*days], market.features(pair)]), file=log)
        return {"BTCUSDT": 0.5 if closes[-1] > closes[-2] else 0.1}
"""


def follower(folder, log):
    (path := folder / "follower.py").write_text(FOLLOWER)
    return portfolios(main=str(path)) | {"portfolios.main.params.log": str(folder / log)}


def until_minute(scenario, minute):
    end = scenario.live_from + minute * MINUTE
    return simulator_of(scenario._replace(market=[c.between(end=end) for c in scenario.market]))


@pytest.mark.slow
async def test_a_replay_with_a_restart_shows_and_trades_what_its_backtest_does(tmp_path):
    live_from, bars = START + 3 * DAY - 10 * MINUTE, 3 * 1440 + 10
    btc, ratio = random_walk(bars, 1), random_walk(bars + 5, 2, "ETHBTC", price=500)
    btc = btc[(btc.open_time < live_from + 3 * MINUTE) | (btc.open_time > live_from + 5 * MINUTE)]
    scenario = prepare([btc, ratio], live_from=live_from, watch=["ETHBTC"])
    for minute in (8, 25):
        values = follower(tmp_path, "live") | WATCH
        async with replayed(until_minute(scenario, minute), tmp_path / "home", ["BTCUSDT"], values) as bot:
            fills = (await bot.executor.fills(TradeFilter(), 100, None)).items[::-1]
            decisions = (await bot.executor.decisions(TradeFilter(), 100, None)).items
            published = await batches(bot.feed)
    assert {each.symbol for each in decisions} == {"BTCUSDT"}
    assert all(batch.bars for batch in published)
    assert {name for batch in published for name in (*batch.daily, batch.bars[-1].symbol)} == {"BTCUSDT"}

    plan = Backtest.of_portfolio(make_settings(follower(tmp_path, "past") | WATCH), "main")
    made = replace(plan, start=live_from).run([btc, ratio]).run.executions
    assert [(each.decided_at, each.quantity) for each in fills] == [(e.decided_at, e.quantity) for e in made]
    assert len(fills) > 5
    live, past = ([*map(json.loads, (tmp_path / name).read_text().splitlines())] for name in ("live", "past"))
    assert [row[:3] for row in live] == [row[:3] for row in past]
    assert live[-1][3] == pytest.approx(past[-1][3])
    assert (len(live), len(live[-1][2])) == (17, 3)


@pytest.mark.slow
async def test_a_held_symbol_that_becomes_watched_is_sold_and_stays_readable(tmp_path):
    market = [random_walk(1460, seed, symbol) for seed, symbol in enumerate(("BTCUSDT", "ETHUSDT"))]
    scenario, values = prepare(market, live_from=START + DAY), follower(tmp_path, "log")
    for minute, watch in ((4, ""), (8, "ETHUSDT"), (12, "ETHUSDT")):
        simulator, given = until_minute(scenario, minute), values | {"market.watch": watch}
        async with replayed(simulator, tmp_path / "home", scenario.symbols, given) as bot:
            held = {each.symbol for each in (await bot.executor.portfolio()).positions if not each.dust}
            last = (await batches(bot.feed))[-1]
        assert held == ({"BTCUSDT"} if watch else {"BTCUSDT", "ETHUSDT"})
    assert [[bar.symbol for bar in bars] for bars in (last.bars, last.watched)] == [["BTCUSDT"], ["ETHUSDT"]]
    assert json.loads((tmp_path / "log").read_text().splitlines()[-1])[1] == [*market[1].close[1443:1452]]


@pytest.mark.slow
async def test_a_market_that_does_not_wait_streams_the_watched_bars_apart(tmp_path):
    async with following(tmp_path, values={"market.watch": "ETHUSDT"}) as bot:
        market = await until(bot.feed.market)
        await reach(bot.feed, market.live_from + 2 * MINUTE)
        published = await batches(bot.feed)
        assert len(await bot.feed.daily("ETHUSDT", 0, market.live_from)) == 3
    assert (list(market.instruments), list(market.watched)) == (["BTCUSDT"], ["ETHUSDT"])
    assert {bar.symbol for batch in published for bar in batch.bars} == {"BTCUSDT"}
    opens = [bar.open_time - market.live_from for batch in published for bar in batch.watched]
    assert opens[:2] == [0, MINUTE]


@pytest.mark.slow
async def test_a_watched_symbol_that_the_exchange_lacks_is_named_with_the_nearest(tmp_path):
    with served(simulator_of(prepare([BTC, RATIO]))) as url:
        settings = settings_for(url, ["BTCUSDT"], {"market.watch": "ETHBCT", "market.interval": "1h"})
        with pytest.raises(UserError, match=r"no symbol ETHBCT \(in market.watch\). Did you mean ETHBTC"):
            async with running(settings, Home(tmp_path), ["feed"]):
                await until(lambda: False, timeout_s=10)
