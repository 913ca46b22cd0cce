"""Old debates and memories go, but for those that a fill rested on."""

import sqlite3
from contextlib import closing

import pytest

from remem.contracts.executor import TradeFilter
from remem.errors import Unavailable
from remem.times import DAY
from remem_executor.service import ExecutorService
from tests.support.bots import BUSY, home_with, running, settings_for, until
from tests.support.markets import scenario, simulator_of
from tests.support.servers import served

MARKET = scenario(hours=3, history_days=3)
MUCH_LATER = MARKET.live_from + 1_000 * DAY


async def stories(bot):
    """For each fill of each portfolio: its decision, debate and precedents."""
    executor, found = bot["executor"], []
    for portfolio in await executor.portfolios():
        for fill in (await executor.fills(TradeFilter(portfolio=portfolio.name), 500, None)).items:
            decision = await executor.decision(fill.decision_id)
            debate = decision.debate_id and await bot["reasoning"].debate(decision.debate_id)
            precedents = [each.id for each in await bot["memory"].lookup(decision.memory_ids)]
            found.append((decision, debate, precedents))
    return found


def count(home, store, query):
    with closing(sqlite3.connect(home.store(store))) as connection:
        return connection.execute(f"SELECT count(*) FROM {query}").fetchone()[0]


@pytest.fixture
def home(tmp_path, checkpoint):
    return home_with(tmp_path, checkpoint)


async def test_what_a_fill_rested_on_outlasts_the_rest(home, monkeypatch):
    with served(simulator_of(MARKET)) as url:
        async with running(settings_for(url, MARKET.symbols, BUSY | {"debate.every_bars": 10}), home) as bot:
            await until(lambda: bot["feed"].phase == "finished", "the replay's end")
            before, memory = await stories(bot), bot["memory"]
            memories, debates = count(home, "memory", "memories"), count(home, "reasoning", "debates")
            await memory._change(lambda: memory._bank.advance(MARKET.live_from + 500 * DAY))

            async def no_answer(*_):
                refused.append(True)
                raise Unavailable("The executor does not answer.")

            with monkeypatch.context() as patch:
                patch.setattr(ExecutorService, "evidence", no_answer)
                refused = []
                for name in ("memory", "reasoning"):
                    bot[name]._forgetting.reach(MUCH_LATER - DAY)
                await until(lambda: len(refused) == 2, "both to ask")
            assert count(home, "memory", "memories") >= memories
            assert count(home, "reasoning", "debates WHERE exchanges IS NOT NULL") == debates

            for name in ("memory", "reasoning"):
                bot[name]._forgetting.reach(MUCH_LATER)
            await until(lambda: count(home, "memory", "memories") < memories, "memories to go")
            await until(lambda: count(home, "reasoning", "debates WHERE exchanges IS NULL"), "debates to go")
            assert await stories(bot) == before
    assert any(debate and debate.opinions for _, debate, _ in before)
    assert any(precedents for _, _, precedents in before)
