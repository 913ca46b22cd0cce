"""The gateway alone, with stand-ins for its peers: errors, history, and parameters that no route knows."""

from types import SimpleNamespace

import httpx2
import pytest

from remem.contracts.common import Health, Page
from remem.errors import Unavailable
from remem.home import Home
from remem.runtime.bus import LocalBus
from remem.runtime.service import Context
from remem_gateway.health.history import SAMPLES_KEPT, ErrorTally
from remem_gateway.service import GatewayService
from tests.support.bots import make_settings


class Peer:
    def __init__(self, name):
        self.says, self.calls = Health(service=name, lag_ms=7, started_at=1), []

    async def health(self):
        if self.says is None:
            raise Unavailable
        return self.says

    async def fills(self, *_):
        return Page(items=[])

    def __getattr__(self, call):
        async def refuse(*_):
            self.calls.append(call)
            raise Unavailable("Not ready.")

        return refuse


@pytest.fixture
def start(tmp_path):
    peers = SimpleNamespace(
        **{name: Peer(name) for name in ("feed", "memory", "reasoning", "executor", "lab")}
    )
    return lambda: GatewayService(Context(make_settings(), Home(tmp_path), LocalBus(10), peers))


def client(gateway):
    return httpx2.AsyncClient(
        transport=httpx2.ASGITransport(gateway.app),
        base_url="http://localhost/api/v1/",
        headers={"authorization": f"Bearer {gateway.home.secret()}"},
    )


async def health_of(gateway, name):
    return next(each for each in await gateway.monitor.survey() if each.service == name)


def test_a_death_counts_once_and_earlier_errors_outlive_it():
    tally = ErrorTally({})
    tally.answered(Health(service="feed", errors=3, started_at=1))
    for wall_time in range(0, 60_000, 1_000):
        tally.was_silent("feed", wall_time)
    assert tally.total("feed") == 4
    tally.answered(Health(service="feed", errors=2, started_at=2))
    assert tally.total("feed") == 6


def test_a_restart_between_two_checks_counts():
    tally = ErrorTally({})
    for started_at in (1, 1, 2, 2):
        tally.answered(Health(service="feed", started_at=started_at))
    assert tally.total("feed") == 1


def test_a_late_start_and_one_slow_answer_are_no_errors():
    tally = ErrorTally({})
    for wall_time in (0, 30_000):
        tally.was_silent("feed", wall_time)
    for wall_time in (40_000, 50_000):
        tally.answered(Health(service="feed", started_at=1))
        tally.was_silent("feed", wall_time)
    assert tally.total("feed") == 0


async def test_a_dead_service_has_no_lag_and_the_history_outlives_the_gateway(start):
    gateway = start()
    gateway.peers.memory.says = Health(service="memory", lag_ms=7, errors=2, started_at=1)
    await gateway.look()
    gateway.peers.memory.says = None
    await gateway.look()
    await gateway.close()

    samples = (await client(again := start()).get("status/history")).json()["items"]
    assert [(each["services"]["memory"]["up"], each["services"]["memory"]["lag_ms"]) for each in samples] == [
        (False, None),
        (True, 7),
    ]
    assert (await health_of(again, "memory")).errors == 2
    assert (await health_of(again, "gateway")).errors == 0


async def test_a_gateway_that_was_killed_counts_it(start):
    await start().look()
    assert (await health_of(start(), "gateway")).errors == 1


async def test_the_stored_history_is_bounded_and_survives_a_clock_that_is_set_back(start):
    history = start()._history
    for time in (*range(SAMPLES_KEPT + 5), SAMPLES_KEPT):
        history.add(time, [])
    assert [each.time for each in start()._history.samples] == list(range(5, SAMPLES_KEPT + 1))


async def test_a_read_answers_and_names_what_it_ignored(start):
    http = client(start())
    reply = await http.get("fills?symbol=BTCUSDT&start=2024-01-01&colour=red&a%0D%0Ab=1")
    assert reply.json() == {"items": [], "next_cursor": None, "ignored_parameters": ["colour", "a\r\nb"]}
    assert reply.headers["x-ignored-parameters"] == "colour, a%0D%0Ab"
    assert (await http.get("fills.csv?colour=red")).headers["x-ignored-parameters"] == "colour"
    assert (await http.get("fills?colour=red&=1")).headers["x-ignored-parameters"] == 'colour, ""'
    clean = await http.get("fills?limit=3")
    assert "ignored" not in f"{clean.text} {clean.headers}"


async def test_every_change_refuses_an_unknown_parameter_or_key_and_does_nothing(start):
    gateway = start()
    changes = [
        (method, path.format(command="flatten", id=1, name="x"))
        for path, methods in gateway.app.openapi()["paths"].items()
        for method in methods.keys() - {"get"}
    ]
    assert len(changes) >= 4
    for method, path in changes:
        url = f"http://localhost{path}"
        reply = await client(gateway).request(method, url, params={"coin": "BTC"}, json={"text": "A note."})
        assert (path, reply.status_code) == (path, 422)
        assert "no parameter 'coin'" in reply.text
        if not path.endswith("import"):
            reply = await client(gateway).request(method, url, json={"text": "A note.", "coin": "BTC"})
            assert (path, reply.status_code) == (path, 422)
    assert gateway.peers.executor.calls + gateway.peers.memory.calls == []
    await client(gateway).post("control/flatten", json={})
    assert gateway.peers.executor.calls == ["control"]
