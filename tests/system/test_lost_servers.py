"""What the log, the status and the doctor say of a Redis or a Qdrant that is lost or refuses."""

import asyncio
from functools import partial
from types import SimpleNamespace

import pytest
import redis

from remem.errors import Unavailable
from remem.home import Home
from remem.market.timescale import Timescale
from remem.runtime import outage
from remem.runtime.redis_bus import RedisBus
from remem.times import MINUTE
from remem_cli.doctor.checks import _redis
from remem_executor.recall import PrecedentLookup
from tests.support.bots import home_with, make_settings, running, settings_for, until
from tests.support.markets import scenario, simulator_of
from tests.support.servers import served

ECHO = b"-ERR unknown command 'AUTH', with args beginning with: 'hush-wrong'\r\n"


@pytest.fixture
def logged(monkeypatch):
    lines = []
    log = SimpleNamespace(warning=lambda text, error="": lines.append(f"{text} {error}".strip()))
    monkeypatch.setattr(outage, "log", log)
    return lines


async def said_of(url, logged, tmp_path):
    """By the doctor, and by the log after several tries."""
    bus = RedisBus(url, 100, "test")
    for _ in range(3):
        await bus.receive("topic", "reader", 0)
    await bus.close()
    level, text = await _redis(make_settings({"redis.url": url}), Home(tmp_path))
    assert (level, len(logged)) == ("FAULT", 1)
    assert "hush" not in text + logged[0]
    return text, logged[0]


async def test_a_wrong_password_is_quoted_as_a_refusal(redis_server, logged, tmp_path):
    redis.Redis.from_url(redis_server.url).config_set("requirepass", "right")
    doctor, line = await said_of(redis_server.url.replace("//", "//:hush-wrong@"), logged, tmp_path)
    assert doctor.startswith("It refuses")
    assert all("invalid username-password pair" in each for each in (doctor, line))


async def test_protected_mode_is_quoted_as_a_refusal(redis_server, logged, tmp_path, monkeypatch):
    redis.Redis.from_url(redis_server.url).config_set("protected-mode", "yes")
    as_another_host = partial(asyncio.open_connection, local_addr=("127.0.0.2", 0))
    monkeypatch.setattr(asyncio, "open_connection", as_another_host)
    doctor, line = await said_of(redis_server.url, logged, tmp_path)
    assert doctor.startswith("It refuses")
    assert "protected mode" in doctor
    assert "protected mode" in line


async def test_a_refusal_that_repeats_the_password_is_quoted_without_it(logged, tmp_path):
    async def refuse(reader, writer):
        writer.write(ECHO * 5)
        await reader.read()
        writer.close()

    async with await asyncio.start_server(refuse, "127.0.0.1", 0) as server:
        url = f"redis://:hush-wrong@127.0.0.1:{server.sockets[0].getsockname()[1]}"
        doctor, line = await said_of(url, logged, tmp_path)
    assert doctor.startswith("It refuses")
    assert all("unknown command" in each for each in (doctor, line))


async def test_a_redis_that_is_stopped_does_not_answer(redis_server, logged, tmp_path):
    redis_server.stop()
    assert (await said_of(redis_server.url, logged, tmp_path))[0].startswith("It does not answer. Start it")


async def test_a_redis_that_reads_but_takes_no_message_is_logged_once_each_way(redis_server, logged):
    bus, server = RedisBus(redis_server.url, 100, "test"), redis.Redis.from_url(redis_server.url)
    for rule in ("-xadd", "+xadd"):
        server.execute_command("ACL", "SETUSER", "default", rule)
        for seq in range(3):
            await bus.publish("topic", seq, "body")
            await bus.receive("topic", "reader", 0)
    await bus.close()
    assert [line[:20] for line in logged] == ["Redis is unavailable", "Redis is back"]


async def test_live_decisions_without_memory_are_logged_once_each_way(logged):
    async def recall(boundary, states):
        if is_down:
            raise Unavailable("It is down.")
        return [None]

    peers, data = (
        SimpleNamespace(memory=SimpleNamespace(recall=recall)),
        SimpleNamespace(timescale=Timescale(MINUTE)),
    )
    lookup = PrecedentLookup(peers, data, make_settings())
    for is_down in (True, True, True, False, False):  # noqa: B007
        await lookup.fast(SimpleNamespace(time=0, now=lambda: 0, lockstep=False), {"BTCUSDT": [0.0]})
    assert logged == ["Deciding without memory Unavailable: It is down.", "Deciding with memory again"]


async def test_a_replay_says_what_it_waits_for_and_logs_each_loss_and_return_once(
    tmp_path, checkpoint, qdrant, redis_server, logged
):
    async def has(phase):
        status = await bot["gateway"].monitor.status()
        return status.phase == phase and status.counts.decisions

    async def waits_for(server):
        await until(lambda: has("waiting"), f"the replay to wait for {server}")
        degraded = " ".join((await bot["gateway"].monitor.status()).degraded)
        assert f"{server} is unreachable: the replay waits for it." in degraded
        assert "go on without memory" not in degraded

    market, servers = scenario(hours=48), {"qdrant.url": qdrant.url, "redis.url": redis_server.url}
    names = ("feed", "memory", "reasoning", "executor", "gateway")
    with served(simulator_of(market, 600, lockstep=True)) as url:
        settings = settings_for(url, market.symbols, servers)
        async with running(settings, home_with(tmp_path / "home", checkpoint), names) as bot:
            bot["gateway"].monitor._last_phase["lab"] = "trading"  # it does not run here
            await until(lambda: has("trading"))
            qdrant.down = True
            await waits_for("index")
            qdrant.down = False
            await until(lambda: has("trading"))
            assert [line[:25] for line in logged] == [
                "The vector index is lost ",
                "The vector index is whole",
            ]
            redis_server.stop()
            await waits_for("Redis")
            redis_server.start()
            await until(lambda: has("trading"))
    assert [line[:13] for line in logged[2:]] == ["Redis is unav", "Redis is back"]
