import asyncio
import shutil
import sqlite3
from contextlib import suppress

import pytest

from remem.contracts.executor import TradeFilter
from remem.contracts.memory import MemoryFilter, Note, Search
from remem.errors import Unavailable, UserError
from remem.home import Home, write_atomically
from remem.runtime.web import listen, local_url
from remem.times import HOUR
from tests.support.bots import Api, home_with, running, settings_for, until
from tests.support.markets import simulator_of
from tests.support.memory_bot import MARKET, embedded_by, memory_on
from tests.support.processes import free_port, remem
from tests.support.servers import served

pytestmark = pytest.mark.slow

NOTES = [
    Note(kind="note", layer="long", text=text) for text in ("The exchange was hacked.", "Rates were cut.")
]


async def test_another_embedder_re_embeds_the_notes_and_wipes_nothing(tmp_path, model):
    home, gemini = Home(tmp_path), {"llm.api_key": "k", "llm.base_url": model.url, "llm.daily_calls": 10**6}
    async with memory_on(home) as memory:
        await memory.add_notes(NOTES)
        await embedded_by(memory, "hashing@256")
        before = (await memory.stats()).kinds
    for name in ("gemini-embedding-001", "gemini-embedding-2"):
        async with memory_on(
            home, gemini | {"embedding.provider": "gemini", "embedding.model": name}
        ) as memory:
            await embedded_by(memory, f"{name}@768")
            best = (await memory.search(Search(text=NOTES[1].text))).items[0]
            assert (best.text, best.score.relevancy) == (NOTES[1].text, pytest.approx(1, abs=0.01))
            assert (await memory.stats()).kinds == before


async def test_searches_filter_and_see_nothing_early(tmp_path):
    async with memory_on(Home(tmp_path)) as memory:
        await memory.add_notes(NOTES)
        assert (await memory.search(Search(text="hacked"))).items[0].text == NOTES[0].text
        assert (await memory.search(Search(text="hacked", as_of=MARKET.live_from - 1))).items == []
        moment = MARKET.live_from - 10 * HOUR
        search = Search(like_symbol="ETHUSDT", like_time=moment, where=MemoryFilter(symbol="ETHUSDT"))
        assert max(each.known_at for each in (await memory.search(search)).items) <= moment
        found = (await memory.search(search.model_copy(update={"as_of": MARKET.live_from}))).items
        assert (found[0].time, found[0].score.relevancy) == (moment, 1)
        assert {tuple(each.symbols) for each in found} == {("ETHUSDT",)}


async def test_notes_are_added_corrected_and_removed_by_command_and_route_and_qdrant_follows(
    tmp_path, qdrant
):
    home, listener = Home(tmp_path), listen("127.0.0.1", free_port())
    api = Api(local_url(listener), home)
    write_atomically(home.gateway_url, api.url.encode())

    def command(*arguments):
        return remem("memory", *arguments, "--home", tmp_path, check=True).stdout

    def add_and_correct():
        for _ in range(2):
            api.post("memories", json={"text": "The unlock is on Friday"})
        (note,) = api.get("memories", kind="note")["items"]
        assert "about ETHUSDT, for Seeker" in command(
            "edit", note["id"], "--symbol", "eth", "--character", "seeker"
        )
        assert "ETHUSDT, for Seeker" in command("notes")
        return note["id"]

    def correct_again():
        body = {"text": "The unlock is on Monday", "character": None}
        corrected = api.http.patch(f"memories/{key}", json=body).json()
        assert corrected | body | {"id": key, "symbols": ["ETHUSDT"]} == corrected
        assert api.get("memories/search", q="friday")["items"] == []
        assert "Monday" in command("search", "monday", "--symbol", "ETHUSDT")
        episode = api.get("memories", kind="episode")["items"][0]["id"]
        for method, path, body, status, words in (
            ("POST", "memories", {"text": "a", "symbols": ["DOGE"]}, 422, "does not follow DOGE"),
            ("PATCH", f"memories/{key}", {"character": "Nobody"}, 422, "no character Nobody"),
            ("PATCH", f"memories/{key}", {}, 422, "what to correct"),
            ("PATCH", "memories/987654", {"text": "a"}, 404, "no memory 987654"),
            ("DELETE", f"memories/{episode}", None, 422, "is an episode"),
        ):
            reply = api.http.request(method, path, json=body)
            assert reply.status_code == status
            assert words in reply.json()["error"]["message"]
        for body, words in (("x" * 2_000_000, "200,000 characters"), ("x\n" * 1_000_001, "1,000,000 lines")):
            assert words in api.http.post("memories/import", content=body).json()["error"]["message"]

    def vector():
        return [
            point[0].tolist()
            for name, points in qdrant.collections.items()
            if name.endswith("notes")
            for at, point in points.items()
            if at == key
        ]

    async with memory_on(home, {"qdrant.url": qdrant.url}, listener):
        key = await asyncio.to_thread(add_and_correct)
        first = await until(vector)
        await asyncio.to_thread(correct_again)
        await until(lambda: vector() not in ([], first))
        assert await asyncio.to_thread(command, "remove", key) == f"Removed memory {key}.\n"
        await until(lambda: not vector())
        assert not (await asyncio.to_thread(api.get, f"memories/{key}"))["live"]


async def test_an_export_imports_whole_and_a_bad_line_imports_nothing(tmp_path):
    async with memory_on(Home(tmp_path / "a")) as memory:
        report = Note(
            kind="note", layer="long", text="\n\n".join(f"Part {n}. " + "word " * 150 for n in range(3))
        )
        assert len(await memory.add_notes([report])) == 1
        lines = (await memory.export_memories(10_000, None)).items
    async with memory_on(Home(tmp_path / "b")) as memory:
        with pytest.raises(UserError, match="Line 2 is not an exported memory"):
            await memory.import_memories([lines[0], lines[1][:-9]])
        assert await memory.import_memories(lines) == 1
        assert await memory.import_memories(lines) == 0
        assert len((await memory.export_memories(10_000, None)).items) == len(lines)


@pytest.mark.parametrize("kind", ["edge", "server"])
async def test_a_lost_index_is_rebuilt_and_decisions_go_on_meanwhile(tmp_path, checkpoint, qdrant, kind):
    async def newest_lacks(missing):
        decisions = (await bot["executor"].decisions(TradeFilter(), 1, None)).items
        return decisions and decisions[0].reason != "late" and decisions[0].missing == missing

    home, values = home_with(tmp_path, checkpoint), {"qdrant.url": qdrant.url} if kind == "server" else {}
    values["risk.stale_after_s"] = 45 * 120  # market seconds
    with served(simulator_of(MARKET, 120)) as url:
        async with running(settings_for(url, MARKET.symbols, values, lockstep=False), home) as bot:
            await until(lambda: newest_lacks([]))
            if kind == "server":
                qdrant.down, qdrant.collections = True, {}
                await until(lambda: newest_lacks(["memory"]))
                assert "index is unreachable" in bot["memory"].degraded()[0]
                qdrant.down = False
            else:
                shutil.rmtree(home.cache)
                await until((home.cache / "vectors/sample").exists)
                await asyncio.sleep(1)
            await until(lambda: newest_lacks([]))


async def test_a_note_that_a_full_disk_refused_is_never_stored_later(tmp_path):
    async with memory_on(Home(tmp_path)) as memory:
        memory._store.execute("PRAGMA query_only = true")
        with pytest.raises(sqlite3.OperationalError):
            await memory.add_notes(NOTES[:1])
        memory._store.execute("PRAGMA query_only = false")

        async def takes_another():
            with suppress(Unavailable):
                return await memory.add_notes(NOTES[1:])

        await until(takes_another)
        stored = await memory.memories(MemoryFilter(kind="note"), 10, None)
    assert [each.text for each in stored.items] == [NOTES[1].text]
