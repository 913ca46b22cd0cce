"""A bot with few file descriptors, a closed terminal and, for a while, a full disk."""

import asyncio
import resource
import socket
import subprocess
from contextlib import ExitStack
from types import SimpleNamespace

import pytest

from remem.home import Home
from remem_cli.output import terminal
from tests.support.bots import Api, home_with, until
from tests.support.markets import scenario, write_market
from tests.support.processes import REMEM, eventually, free_port, remem


@pytest.fixture(scope="module")
def bot(tmp_path_factory, checkpoint):
    folder, port = tmp_path_factory.mktemp("hard"), free_port()
    home = home_with(folder / "home", checkpoint)
    data = write_market(folder / "data", scenario(hours=48).market)
    (home.root / "remem.toml").write_text('[embedding]\nprovider = "hashing"\n[training]\nretrain_days = 0')
    demo = [*REMEM, "demo", "--home", home.root, "--data", data, "--port", str(port), "--speed", "300"]
    limited = ["sh", "-c", 'ulimit -n 256 && exec "$@"', "sh", *demo]
    with subprocess.Popen(limited, stdout=subprocess.PIPE, cwd=folder) as process:
        try:
            assert any(line.startswith(b"State and log: ") for line in process.stdout)
            process.stdout.close()
            api = Api(f"http://127.0.0.1:{port}", home)
            api.wait_for_decisions(2)
            yield SimpleNamespace(process=process, api=api, port=port, home=home)
        finally:
            process.kill()


def keeps_deciding(api):
    api.wait_for_decisions(api.wait(lambda status: status["counts"]["decisions"], "a count") + 4, 60)


def connect(stack, port):
    return stack.enter_context(socket.create_connection(("127.0.0.1", port), timeout=30))


def test_of_300_stream_clients_32_are_served_and_the_bot_still_obeys(bot):
    with ExitStack() as stack:
        answers = []
        for _ in range(300):
            client = connect(stack, bot.port)
            client.sendall(b"GET /api/v1/stream HTTP/1.1\r\nHost: localhost\r\n\r\n")
            answers.append(client.recv(12)[-3:])
        assert answers == [b"200"] * 32 + [b"503"] * 268
        assert "32 event streams are open" in bot.api.http.get("stream").json()["error"]["message"]
        assert bot.api.post("control/resume")["state"] == "active"
        keeps_deciding(bot.api)

    def a_place_is_free():
        with bot.api.http.stream("GET", "stream") as reply:
            return reply.is_success

    eventually(a_place_is_free)


def test_a_burst_of_idle_connections_locks_nobody_out(bot):
    with ExitStack() as stack:
        for _ in range(600):
            connect(stack, bot.port)
        keeps_deciding(bot.api)
        assert [each["errors"] for each in bot.api.get("status")["services"]] == [0] * 6
    assert "Too many open files" not in bot.home.log.read_text()


async def test_a_display_that_keeps_failing_is_logged_once_and_ends_nothing(tmp_path, monkeypatch):
    asked, warnings = [], []

    async def health():
        asked.append(True)
        raise OSError("Too many open files")

    monkeypatch.setattr(terminal, "_EVERY_S", 0.001)
    monkeypatch.setattr(terminal, "log", SimpleNamespace(warning=lambda text, **_: warnings.append(text)))
    gateway = SimpleNamespace(monitor=None, peers=SimpleNamespace(feed=SimpleNamespace(health=health)))
    display = asyncio.create_task(terminal.Terminal(gateway, "link", Home(tmp_path)).run())
    await until(lambda: len(asked) > 3 or display.done())
    assert display.cancel()
    assert warnings == ["The terminal's display failed"]


def test_pause_on_a_full_disk_says_so_and_changes_nothing(bot):
    unlimited = resource.prlimit(bot.process.pid, resource.RLIMIT_FSIZE, (0, resource.RLIM_INFINITY))
    refused = remem("pause", "--home", bot.home.root)
    resource.prlimit(bot.process.pid, resource.RLIMIT_FSIZE, unlimited)
    assert refused.returncode == 1
    assert "nothing was changed. Check the disk's space" in refused.stderr
    keeps_deciding(bot.api)
    assert not bot.api.get("portfolio")["paused"]
