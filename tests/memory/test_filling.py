"""A first start reads its history in pieces."""

import sqlite3
from contextlib import closing

from remem.home import Home
from remem.memory.bank import MemoryBank
from remem.times import DAY, HOUR
from remem_memory import service
from remem_simulator import Scenario
from tests.support.bots import running, settings_for, until
from tests.support.markets import START, random_walk, simulator_of
from tests.support.servers import served

YOUNGER = random_walk(51 * 24, 1, "ETHUSDT", HOUR, START + 30 * DAY)
MARKET = Scenario([random_walk(81 * 24, interval=HOUR), YOUNGER], START + 80 * DAY, "synthetic")


async def filled(folder, url):
    home, values = Home(folder), {"market.interval": "1h", "market.history_days": 80}
    async with running(settings_for(url, MARKET.symbols, values), home, ["feed", "memory"]) as bot:
        await until(lambda: bot["memory"].phase == "trading")
    with closing(sqlite3.connect(home.store("memory"))) as store:
        return store.execute("SELECT * FROM memories").fetchall()


async def test_pieces_of_history_leave_the_memories_that_the_whole_does(tmp_path, monkeypatch):
    observe, lengths = MemoryBank.observe, []

    def measured(bank, frame):
        lengths.append(len(frame))
        observe(bank, frame)

    monkeypatch.setattr(MemoryBank, "observe", measured)
    with served(simulator_of(MARKET)) as url:
        monkeypatch.setattr(service, "_COMMITS_A_READ", 2)
        in_pieces = await filled(tmp_path / "pieces", url)
        assert max(lengths) == 20 * 24
        monkeypatch.setattr(service, "_COMMITS_A_READ", 1_000)
        assert in_pieces == await filled(tmp_path / "whole", url)
    assert max(lengths) == 80 * 24
    assert len(in_pieces) > 1_000
