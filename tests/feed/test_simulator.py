"""What the simulator makes of files, and the market that it makes up."""

import numpy as np
import pytest

from remem.errors import UserError
from remem.files import ReadOptions
from remem.market.instruments import InstrumentHistory
from remem.market.slow import SlowFrame, trend_rule
from remem.times import DAY, HOUR, WEEK
from remem_cli.bot.scenarios import read_scenario
from remem_feed.publisher import BarPublisher
from remem_simulator import Scenario, Simulator, prepare
from tests.support.bots import until
from tests.support.feeds import bars, feed_of
from tests.support.markets import START, from_closes, random_walk, write_market

HOURLY = {"market.interval": "1h"}
LIVE = START + 10 * DAY


def hours(symbol, first_day, last_day):
    return random_walk(24 * (last_day - first_day), 0, symbol, HOUR, START + first_day * DAY)


async def test_each_bar_is_published_under_the_rules_that_a_backtest_infers(
    tmp_path, no_readers, monkeypatch
):
    prices = np.concatenate(
        [np.full(250, 8.5), np.full(30, 120.25), np.full(20, 120.255), np.full(9, 3000.5)]
    )
    candles, publish, served = from_closes(prices, interval=HOUR), BarPublisher.publish, {}

    async def note_rules(publisher, time, *others):
        served[time - HOUR] = publisher.market.instruments["BTCUSDT"]
        await publish(publisher, time, *others)

    monkeypatch.setattr(BarPublisher, "publish", note_rules)
    no_readers.stop_after = 11  # the next bar is the first under other rules
    async with feed_of(Simulator(Scenario([candles], LIVE)), tmp_path, ["BTCUSDT"], HOURLY):
        await no_readers.stopped.wait()
    async with feed_of(Simulator(Scenario([candles], LIVE)), tmp_path, ["BTCUSDT"], HOURLY) as feed:
        await until(lambda: feed.phase == "finished")
    inferred = InstrumentHistory(candles)
    assert served == {time: inferred.at(time) for time in candles.between(LIVE).open_time.tolist()}
    assert len({rules.step for rules in served.values()}) == 3
    assert len({rules.tick for rules in served.values()}) == 2


async def test_symbols_that_list_late_or_end_early_give_just_their_own_bars(tmp_path, no_readers):
    files = [hours("BTCUSDT", 0, 13), hours("OLDUSDT", 0, 11), hours("NEWUSDT", 12, 13)]
    scenario = prepare(files, live_from=LIVE)
    no_readers.stop_after = 30
    async with feed_of(
        Simulator(Scenario(scenario.market, LIVE)), tmp_path, scenario.symbols, HOURLY
    ) as feed:
        await no_readers.stopped.wait()
        named = {sentence.split()[5]: sentence.split("because ")[1] for sentence in feed.degraded()}
        assert named == dict.fromkeys(["OLDUSDT:", "NEWUSDT:"], "the replayed data has none.")
    async with feed_of(
        Simulator(Scenario(scenario.market, LIVE)), tmp_path, scenario.symbols, HOURLY
    ) as feed:
        await until(lambda: feed.phase == "finished")
        for candles in files:
            found = await bars(feed, candles.symbol)
            assert [bar.open_time for bar in found] == candles.between(LIVE).open_time.tolist()


def test_a_replay_starts_where_all_files_have_bars_and_keeps_the_earlier_ones_as_days():
    old, young = hours("BTCUSDT", 0, 60), hours("ETHUSDT", 30, 45)
    scenario = prepare([old, young])
    assert scenario.live_from == START + 40 * DAY
    assert [candles.rows() for candles in scenario.market] == [old[30 * 24 :].rows(), young.rows()]
    assert [days.rows() for days in scenario.history] == [old.resampled(DAY).rows()]


def test_files_that_share_no_period_need_a_start():
    with pytest.raises(UserError, match=r"share no period.*--live-from"):
        prepare([hours("BTCUSDT", 0, 5), hours("ETHUSDT", 6, 9)])


def test_history_files_are_learnt_from_and_never_traded(tmp_path):
    data = write_market(tmp_path / "data", [hours("BTCUSDT", 0, 12)])
    history = write_market(tmp_path / "history", [hours("ETHUSDT", -50, 0)])
    scenario = read_scenario([data], [history], ReadOptions(), 0, None)
    assert scenario.symbols == ["BTCUSDT"]
    assert [(days.symbol, days.interval, len(days)) for days in scenario.history] == [("ETHUSDT", DAY, 50)]


@pytest.mark.parametrize(
    ("files", "interval", "message"),
    [(None, DAY, "Give --data too"), ([hours("BTCUSDT", 0, 12)], WEEK, "BTCUSDT has 1w bars")],
    ids=["no data", "weekly"],
)
def test_history_that_cannot_be_used_is_refused(files, interval, message):
    with pytest.raises(UserError, match=message):
        prepare(files, history=[random_walk(9, interval=interval)])


@pytest.fixture(scope="module")
def demo():
    return read_scenario(None, None, ReadOptions(), 0, None)


def test_the_synthetic_minute_bars_are_those_that_demo_homes_have_recorded(demo):
    assert Simulator(demo).digests == {
        "BTCUSDT": "07ea4e912258",
        "ETHUSDT": "944041c28076",
        "BNBUSDT": "70c2cb76aa0a",
        "SOLUSDT": "486494fe5696",
        "PEPEUSDT": "e79a26724e12",
    }


def test_the_synthetic_days_lead_up_to_the_minute_bars(demo):
    for days, minutes in zip(demo.history, demo.market, strict=True):
        assert len(days) == 4 * 365
        assert days.known_at[-1] == minutes.open_time[0]
        assert days.close[-1] == pytest.approx(minutes.open[0], rel=1e-3)
        assert (days.low <= np.minimum(days.open, days.close)).all()
        assert (days.high >= np.maximum(days.open, days.close)).all()


def test_the_demo_starts_with_most_coins_in_an_up_trend(demo):
    holdings = []
    for days, minutes in zip(demo.history, demo.market, strict=True):
        frame = SlowFrame.of(days.filled_from(minutes.between(end=demo.live_from).resampled(DAY)))
        holdings.append(trend_rule(frame.states_at(np.array([demo.live_from])), 0.4)[0])
    assert sum(holding > 0.1 for holding in holdings) >= 3
