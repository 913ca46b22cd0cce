"""One contract for both buses, and the stores' versions."""

import asyncio
from contextlib import closing
from types import SimpleNamespace

import pytest
import redis
from fastapi import FastAPI

from remem.contracts.common import CONTRACT_VERSION, Progress, Publisher
from remem.errors import Unavailable, UserError
from remem.runtime.bus import LocalBus
from remem.runtime.database import Database, rename_keys, rewrite_json
from remem.runtime.follower import ATTEMPTS, Follower
from remem.runtime.outbox import Outbox
from remem.runtime.redis_bus import RedisBus
from remem.runtime.rpc import RpcClient, rpc_router
from remem.settings import load_settings
from tests.support.bots import until
from tests.support.servers import served

CAP = 100


@pytest.fixture(params=["local", "redis"])
async def bus(request):
    server = request.getfixturevalue("redis_server") if request.param == "redis" else None
    bus = RedisBus(server.url, CAP, "test") if server else LocalBus(CAP)
    yield bus
    await bus.close()


class Pair:
    """An owner and one reader of its messages."""

    def __init__(self, bus, folder):
        self.store, self.taken, self.poison = Database(folder / "owner", [""], durable=False), [], None
        self.messages = Outbox(self.store, "topic", bus)
        self.cursors = Database(folder / "reader", [""], durable=False)
        self.reader = Follower(
            reader="r",
            topic="topic",
            kind=Progress,
            owner=lambda: self,
            bus=bus,
            database=self.cursors,
            handle=self._take,
        )

    async def send(self, count):
        with self.store.transaction():
            for _ in range(count):
                self.messages.append(Progress(label="", done=self.messages.head + 1, total=0))
        await self.messages.flush()

    async def outbox(self, after, limit):
        return self.messages.page(after, limit)

    async def _take(self, seq, message):
        if message.done == self.poison:
            raise ZeroDivisionError
        self.taken.append(message.done)
        self.cursors.set_cursor("topic", seq)

    async def read_up_to(self, last):
        task = asyncio.create_task(self.reader.run())
        await until(lambda: task.done() or self.reader.cursor == last)
        task.cancel()
        return (await asyncio.gather(task, return_exceptions=True))[0]


async def test_each_group_gets_each_message_once_and_in_order(bus):
    for group in "ab":
        assert await bus.receive("topic", group, 0) == []
    for seq in (1, 2, 3):
        await bus.publish("topic", seq, f"message {seq}")
    for group in "ab":
        assert [each[:2] for each in await bus.receive("topic", group, 1)] == [
            (n, f"message {n}") for n in (1, 2, 3)
        ]
        assert await bus.receive("topic", group, 0) == []


async def test_repeated_garbled_and_skipped_messages_are_taken_once_each(bus, tmp_path):
    pair = Pair(bus, tmp_path)
    await bus.receive("topic", "r", 0)
    await bus.publish("topic", 1, "garbled")
    await pair.send(3)
    await bus.publish("topic", *pair.messages.page(0, 1)[0])
    await bus.publish("topic", 99, "{}")
    await pair.send(2)
    await pair.read_up_to(5)
    assert pair.taken == [1, 2, 3, 4, 5]


async def test_a_message_that_cannot_be_handled_is_set_aside_and_counted(bus, tmp_path):
    pair = Pair(bus, tmp_path)
    pair.poison = 2
    await pair.send(3)
    for _ in range(ATTEMPTS):
        assert isinstance(await pair.read_up_to(3), ZeroDivisionError)
    await pair.read_up_to(3)
    assert (pair.taken, pair.cursors.execute("SELECT seq FROM set_aside").fetchall()) == ([1, 3], [(2,)])


async def test_streams_stay_capped_and_a_late_reader_catches_up(redis_server, tmp_path):
    bus = RedisBus(redis_server.url, CAP, "test")
    pair = Pair(bus, tmp_path)
    for _ in range(3):
        await pair.send(4_000)
    assert 0 < redis.Redis.from_url(redis_server.url).xlen(f"remem:test:{CONTRACT_VERSION}:topic") <= 2 * CAP
    await pair.read_up_to(12_000)
    assert pair.taken == list(range(2_001, 12_001))
    await bus.close()


async def test_what_an_older_release_puts_on_the_bus_is_never_delivered(redis_server):
    bus = RedisBus(redis_server.url, CAP, "test")
    await bus.receive("topic", "r", 0)
    redis.Redis.from_url(redis_server.url).xadd("remem:test:topic", {"seq": 1, "body": "old form"})
    await bus.publish("topic", 1, "new form")
    assert [each.body for each in await bus.receive("topic", "r", 1)] == ["new form"]
    await bus.close()


async def test_a_call_reaches_a_service_of_this_release_and_one_of_an_older_is_named():
    page = [(1, "{}")]

    async def outbox(after, limit):
        return page

    current, older = FastAPI(), FastAPI()
    current.include_router(rpc_router(Publisher, SimpleNamespace(outbox=outbox), "token"))
    older.post("/rpc/{name}")(lambda name: page)

    async def ask(app):
        with served(app) as url:
            feed = RpcClient(Publisher, "feed", url, "token")
            try:
                return await feed.outbox(0, 1)
            finally:
                await feed.close()

    assert await ask(current) == page
    with pytest.raises(Unavailable, match="feed service is of another release"):
        await ask(older)


async def test_a_cancellation_is_never_lost_whenever_it_meets_a_call(bus):
    async def publish():
        for seq in range(1_000):
            await bus.publish("topic", seq, "")
            await asyncio.sleep(0)

    await bus.publish("topic", 0, "connects")
    for turns in range(30):
        task = asyncio.create_task(publish())
        for _ in range(turns):
            await asyncio.sleep(0)
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task


def test_a_store_is_migrated_step_by_step_and_a_newer_one_is_left_alone(tmp_path):
    first, second = "CREATE TABLE t (a); INSERT INTO t VALUES (1)", "ALTER TABLE t ADD COLUMN b DEFAULT 2"
    Database(path := tmp_path / "store", [first]).close()
    assert Database(path, [first, second]).execute("SELECT * FROM t").fetchall() == [(1, 2)]
    with pytest.raises(UserError, match="has format 2"):
        Database(path, [first])


def test_a_migration_in_python_changes_all_rows_or_none_and_passes_over_a_garbled_one(tmp_path):
    first = """CREATE TABLE t (body); INSERT INTO t VALUES ('{"a":1}'), ('{"a'), ('{"a":0}')"""
    Database(path := tmp_path / "store", [first]).close()

    def fails_half_way(connection):
        connection.execute("DELETE FROM t WHERE rowid = 1")
        rewrite_json(connection, "t", "body", lambda row: 1 / row["a"])

    with pytest.raises(UserError, match="Cannot open"):
        Database(path, [first, fails_half_way])
    with closing(Database(path, [first, rename_keys("t", "body", {"a": "b"})])) as store:
        assert store.execute("SELECT * FROM t").fetchall() == [('{"b":1}',), ('{"a',), ('{"b":0}',)]


def test_flags_outrank_the_environment_which_outranks_the_file(tmp_path, monkeypatch):
    (file := tmp_path / "remem.toml").write_text("[broker]\nfee_bps = 1\ncash = 1\nslippage_bps = 1")
    monkeypatch.setenv("REMEM_BROKER__FEE_BPS", "2")
    monkeypatch.setenv("REMEM_BROKER__CASH", "2")
    broker = load_settings(file, {"broker.cash": 3}).broker
    assert (broker.slippage_bps, broker.fee_bps, broker.cash) == (1, 2, 3)
    monkeypatch.setenv("REMEM_BROKER__FEE_BSP", "2")
    with pytest.raises(UserError, match=r"Did you mean broker\.fee_bps"):
        load_settings(file)
