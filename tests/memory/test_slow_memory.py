from contextlib import asynccontextmanager

import numpy as np
import pytest

from remem.contracts.memory import BriefingRequest, MemoryFilter, Search
from remem.home import Home
from remem.market.slow import SlowFrame
from remem.market.state import FEATURES
from remem.memory.index.arrays import ArrayIndex
from remem.memory.slow.memory import SlowMemory
from remem.memory.slow.recall import slow_vectors
from remem.policy.slow.history import SlowHistory
from remem.settings.memory import QdrantSettings
from remem.settings.slow import SlowSettings
from remem.times import DAY
from remem_memory.index.edge import EdgeIndex
from remem_memory.index.server import ServerIndex
from tests.support.bots import running, settings_for, until
from tests.support.markets import from_closes, scenario, simulator_of
from tests.support.servers import served
from tests.support.slow_markets import FIRST_DAY, daily_market

FRAMES = [SlowFrame.of(candles) for candles in daily_market("trend", 400, coins=2)]
STATES, TIMES = FRAMES[0].states, FRAMES[0].known_at
MARKET = scenario(hours=1, history_days=2, years=2)


def memory_of(frames, index=None, neighbours=64):
    memory = SlowMemory(index or ArrayIndex(), neighbours)
    memory.observe(frames)
    return memory


def test_recall_is_the_mean_of_the_nearest_weeks_that_had_ended():
    memory = memory_of(FRAMES)
    known = memory.episodes[memory.episodes.known_at <= TIMES[300]]
    distances = ((slow_vectors(known.states) - slow_vectors(STATES[300:301])) ** 2).sum(axis=1)
    returns = known.outcomes[np.argsort(distances, kind="stable")[:64], 1]
    assert known.time.max() == TIMES[300] - 7 * DAY
    features = memory.precedents(STATES[300], int(TIMES[300])).features
    assert features[:2] == pytest.approx([returns.mean(), (returns > 0).mean()], abs=1e-4)


def test_years_recalled_at_once_equal_a_memory_that_grew_day_by_day():
    block = memory_of(FRAMES).recall_block(STATES, TIMES)
    growing = memory_of([])
    for day in (90, 97, 150, 399):
        growing.observe(SlowFrame.of(frame.candles[: day + 1]) for frame in FRAMES)
        found = growing.precedents(STATES[day], int(TIMES[day]))
        np.testing.assert_array_equal(block[day], found.features if found else np.nan)
    assert np.flatnonzero(~np.isnan(block[:, 0]))[0] == 97


@pytest.mark.parametrize("kind", ["edge", "server"])
def test_qdrant_finds_what_the_arrays_find(kind, tmp_path, qdrant):
    index = EdgeIndex(tmp_path) if kind == "edge" else ServerIndex.at(QdrantSettings(url=qdrant.url))
    indexed, arrays = memory_of(FRAMES, index), memory_of(FRAMES)
    for day in (200, 399):
        expected = arrays.precedents(STATES[day], int(TIMES[day]))
        assert indexed.precedents(STATES[day], int(TIMES[day])) == expected
        assert len({arrays.get(key).time // (7 * DAY) for key in expected.ids}) == 8
    index.close()


def test_a_stablecoin_leaves_no_episodes():
    closes = 1 + np.random.default_rng(0).normal(0, 2e-4, 200)
    assert not len(memory_of([SlowFrame.of(from_closes(closes, "USDCUSDT", DAY, FIRST_DAY))]).episodes)


@asynccontextmanager
async def memory_on(home, market=MARKET):
    with served(simulator_of(market)) as url:
        async with running(settings_for(url, market.symbols), home, ("feed", "memory", "reasoning")) as bot:
            await until(lambda: bot["memory"].phase == "trading")
            yield bot["memory"]


async def test_the_service_cites_old_weeks_as_a_backtest_would_and_keeps_them(tmp_path):
    history = SlowHistory(SlowSettings(), MARKET.market, MARKET.history)
    row = history.frames["BTCUSDT"].rows_at(np.array([MARKET.live_from]))
    state, day = history.states[row[0]].tolist(), MARKET.live_from
    question = BriefingRequest(symbol="BTCUSDT", state=[0.0] * len(FEATURES), slow_state=state, character="a")
    async with memory_on(Home(tmp_path / "first")) as memory:
        (found,) = await memory.recall_slow([day], [state])
        assert found.features == history.recall(row)[0].tolist()
        cited = await memory.lookup(found.ids)
        assert {(each.layer, each.timescale) for each in cited} == {("long", "slow")}
        assert min(each.time for each in cited) < day - 180 * DAY
        (briefing,) = await memory.brief(day, [question])
        assert [each.id for each in briefing.memories if each.timescale == "slow"] == found.ids[:3]
        search = Search(like_symbol="BTCUSDT", like_time=cited[0].time, where=MemoryFilter(timescale="slow"))
        assert all(each.known_at <= cited[0].time for each in (await memory.search(search)).items)
        with_hindsight = await memory.search(search.model_copy(update={"as_of": day}))
        assert with_hindsight.items[0].time == cited[0].time
        count, lines = (await memory.stats()).slow_episodes, (await memory.export_memories(9_999, None)).items
    assert count == 2 * (732 - 59 - 7)

    without_history = MARKET._replace(history=[])
    async with memory_on(Home(tmp_path / "second"), without_history) as memory:
        await memory.import_memories(lines)
    async with memory_on(Home(tmp_path / "second"), without_history) as memory:
        assert (await memory.stats()).slow_episodes == count
        assert await memory.recall_slow([day], [state]) == [found]
