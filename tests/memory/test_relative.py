"""Relative episodes: the service answers as a backtest does, and they age as other episodes do."""

import asyncio
import shutil
from functools import cache
from types import SimpleNamespace

import numpy as np
import pytest

from remem.contracts.memory import MemoryFilter, Search
from remem.contracts.trial import PanelInfo
from remem.errors import Unavailable, UserError
from remem.home import Home
from remem.market.panel import REMEMBERED, PanelScale, Rounds
from remem.market.timescale import Timescale
from remem.memory.index.arrays import ArrayIndex
from remem.memory.layers import LAYERS, Layers
from remem.memory.relative.episodes import RelativeColumns
from remem.memory.relative.memory import LayeredColumns, RelativeMemory
from remem.memory.relative.recall import recall_rounds
from remem.memory.relative.views import relative_detail
from remem.runtime.service import Context
from remem.settings.memory import QdrantSettings
from remem.times import DAY, HOUR, MINUTE
from remem_gateway.explanations.paths import paths_around
from remem_memory.index import open_index
from remem_memory.relative import RelativeKeeper
from remem_memory.service import MemoryService
from tests.support.bots import make_settings, until
from tests.support.markets import START, random_walk
from tests.support.past_precedents import PastPrecedents

ROUND = 4 * HOUR
RULES = Layers(Timescale(HOUR))


@cache
def panel():
    """A round every four days for over two years. Few states differ, so that most neighbours tie."""
    times = START // ROUND * ROUND + np.arange(200) * 4 * DAY
    rounds, random = Rounds.empty(ROUND, [f"C{n}USDT" for n in range(10)], times), np.random.default_rng(0)
    rounds.states[:] = random.integers(-1, 2, rounds.states.shape) / 2
    rounds.states[:20, 0, 4] = np.nan
    rounds.volatilities[:], rounds.returns[:] = 0.01, random.standard_t(3, rounds.returns.shape) / 100
    for matrix in (rounds.states, rounds.volatilities, rounds.returns):
        matrix[::3, 2] = np.nan
    rounds.returns[::7, 5] = np.nan
    return rounds


class StoredRounds:
    """The feed's part."""

    def __init__(self, row):
        self.now = int(panel().times[row])

    async def panel(self):
        return PanelInfo(last_round=self.now)

    async def rounds(self, start, end, limit):
        found = panel().known_at(self.now).between(start, end)[:limit]
        return [found.message(row) for row in range(len(found))]


def asker(index, feed):
    keeper = RelativeKeeper(index, SimpleNamespace(feed=feed), PanelScale(HOUR), lockstep=True)
    memory = RelativeMemory(index, RULES)
    return lambda row: keeper.recall(memory, int(panel().times[row]), panel().message(row).states)


@pytest.fixture(params=["arrays", "edge", "server"])
def index(request, tmp_path):
    url = request.getfixturevalue("qdrant").url if request.param == "server" else ""
    index = ArrayIndex() if request.param == "arrays" else open_index(QdrantSettings(url=url), tmp_path)
    yield index
    index.close()


@pytest.mark.slow
async def test_recall_equals_a_backtests_as_rounds_come_and_go_and_when_it_is_asked_late(index):
    feed, past, recalled = StoredRounds(0), PastPrecedents(panel(), RULES), recall_rounds(panel(), 0)
    ask = asker(index, feed)
    for row in (150, 199, 186):
        feed.now = max(feed.now, time := int(panel().times[row]))
        found = await ask(row)
        assert [each.features[0] for each in found] == recalled[row, panel().members[row]].tolist()
        assert found == past.recall(time)
        assert all(len({each.time // DAY for each in past.lookup(one.ids, time)}) == 5 for one in found)
    known_at = RelativeColumns.of(panel().known_at(feed.now)).known_at
    assert index.count("relative") == (known_at > time - REMEMBERED).sum() < len(known_at)


async def test_too_few_episodes_give_none_and_a_round_that_is_not_stored_must_wait():
    ask = asker(ArrayIndex(), StoredRounds(50))
    assert await ask(50) is None is PastPrecedents(panel(), RULES).recall(int(panel().times[50]))
    with pytest.raises(Unavailable, match="not yet stored"):
        await ask(51)


@pytest.mark.slow
async def test_a_lost_index_is_built_again_in_small_steps(tmp_path, monkeypatch):
    index = open_index(QdrantSettings(), tmp_path)
    ask, calls = asker(index, StoredRounds(199)), []
    expected = await ask(199)
    shutil.rmtree(tmp_path / "relative")
    for name in ("add", "nearest"):
        call = getattr(index, name)
        monkeypatch.setattr(index, name, lambda *args, call=call: calls.append(len(args[1])) or call(*args))
    task, in_one_turn = asyncio.create_task(ask(199)), []
    while not task.done():
        await asyncio.sleep(0)
        in_one_turn.append(calls.copy())
        calls.clear()
    assert task.result() == expected
    assert max(map(len, in_one_turn)) == 1
    assert max(map(sum, in_one_turn)) == 200
    index.close()


def story(log_return, days):
    rounds = Rounds.empty(ROUND, [*"ABCDEFGHI", "SOLUSDT"], [-ROUND])
    rounds.states[:], rounds.volatilities[:], rounds.returns[:] = [0.1, -2.1, 0, 0.7, 0, 3], 0.01, 0
    rounds.returns[0, -1] = log_return
    return relative_detail(RelativeColumns.of(rounds), 9, Layers(Timescale(MINUTE)), days * DAY)


def test_an_episode_says_what_it_is():
    memory = story(0.01, 1).memory
    assert memory.text == (
        "SOLUSDT had lagged the panel by 2.1 deviations over 4h and led it by 0.7 over 1w, "
        "and then ranked in the top tenth."
    )
    assert dict(memory.relative_outcome) == {"log_return": 0.01, "return_z": 1, "rank": 0.45}
    assert story(-0.01, 1).memory.text.endswith("bottom tenth.")


async def test_an_episodes_path_is_drawn_from_the_panels_bars():
    bars, episode = random_walk(60, symbol="SOLUSDT", interval=HOUR, start=-40 * HOUR), story(0.01, 1).memory

    async def market():
        return SimpleNamespace(interval=MINUTE, watermark=2 * HOUR + MINUTE)

    async def panel_candles(symbol, start, end, limit):
        return [row for row in bars.rows() if symbol == bars.symbol and start <= row[0] < end][:limit]

    feed = SimpleNamespace(market=market, panel_candles=panel_candles)
    paths = await paths_around(feed, "SOLUSDT", None, "relative", [episode])
    assert paths.offsets_ms == list(range(-DAY, ROUND + 1, HOUR))
    assert paths.precedents[0].changes == pytest.approx(bars.close[11:40] / bars.close[35] - 1, abs=1e-6)
    assert (paths.present.time, paths.present.changes[-2:]) == (0, [None, None])


@pytest.mark.parametrize(
    ("log_return", "days", "layer", "importance", "events"),
    [
        (0.01, 2, "short", 40 * 0.9**2, []),
        (0.01, 19, "middle", 40 * 0.9**9 * 0.967**10, [(9, "kept")]),
        (0.03, 10, "middle", 70 * 0.967**10, [(0, "promoted")]),
        (-0.04, 100, "long", 90 * 0.988**100, [(0, "promoted")]),
        (-0.04, 730, "middle", 0, [(0, "promoted"), (124, "demoted"), (730, "purged")]),
    ],
)
def test_an_episode_ages_by_the_rules_of_the_layers(log_return, days, layer, importance, events):
    memory, history = dict(story(log_return, days)).values()
    assert (memory.layer, memory.live) == (layer, days < 730)
    assert memory.importance == pytest.approx(importance, abs=1e-6)
    assert [(each.time // DAY, each.event) for each in history[1:]] == events


@pytest.mark.parametrize("rules", [RULES, Layers(Timescale(4 * HOUR)), Layers(Timescale(HOUR), False)])
def test_the_layers_that_are_counted_are_those_that_each_episode_shows(rules):
    memory, now = RelativeMemory(ArrayIndex(), rules), int(panel().times[-1])
    memory.hold(LayeredColumns.placed(panel(), rules), range(0))
    shown = [memory.detail(key, now).memory for key in memory.episodes.ids.tolist()]
    for layer in LAYERS:
        ids = [each.id for each in shown if each.live and each.known_at <= now and each.layer == layer]
        assert memory.episodes.ids[memory.matching(MemoryFilter(layer=layer), now)].tolist() == ids
        assert memory.counts(now)[layer] == len(ids)
        assert bool(ids) == (rules.layered or layer == "middle")


@pytest.mark.slow
async def test_the_service_lists_counts_finds_and_opens_them_but_exports_none(tmp_path):
    feed, settings = StoredRounds(199), make_settings({"market.interval": "1h"})
    service = MemoryService(Context(settings, Home(tmp_path), None, SimpleNamespace(feed=feed)))
    service._now, past = feed.now, PastPrecedents(panel(), RULES)
    loading = asyncio.create_task(service._relative.keep_in_step(service._bank.relative))
    async with service._turn:  # as a decision's recall holds it
        await until(lambda: not service._bank.relative.collection.stale)
        (first, *_) = await service.recall_relative(feed.now, panel().message(199).states)
    assert await service.lookup([1, *first.ids, 2**33 - 1]) == past.lookup(first.ids, feed.now)

    stats, census = await service.stats(), await service.census()
    assert stats.relative_episodes == stats.kinds["episode"] == service._index.count("relative") == 1_733
    assert {each.layer: each.counts[-1] for each in census.layers} == stats.layers
    assert all(each.sample for each in census.layers)

    where = MemoryFilter(timescale="relative", symbol="C0USDT")
    page = await service.memories(where, 100, None)
    listed = page.items + (await service.memories(where, 100, page.next_cursor)).items
    assert [each.time for each in listed] == panel().times[-2:-184:-1].tolist()
    assert not (await service.memories(MemoryFilter(), 100, None)).items
    assert not (await service.export_memories(100, None)).items

    alike = await service.search(Search(like_symbol="C0USDT", where=MemoryFilter(timescale="relative")))
    assert alike.items[0].id == first.ids[0]
    with pytest.raises(UserError, match="in no round"):
        await service.search(Search(like_symbol="NONE", where=where))

    purged = await service.memory(RelativeColumns.of(panel()).ids.item(0))
    assert (purged.memory.live, purged.memory.symbols, purged.history[-1].event) == (
        False,
        ["C0USDT"],
        "purged",
    )
    service.phase = "trading"
    with pytest.raises(UserError, match="Only notes"):
        await service.remove_note(first.ids[0])
    loading.cancel()
    await service.close()
