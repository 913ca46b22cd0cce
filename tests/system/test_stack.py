"""One process for each service, started as the compose file starts them, over a real Redis."""

import json
import subprocess
from types import SimpleNamespace

import httpx2
import pytest
import redis
import yaml
from prometheus_client import CollectorRegistry, Gauge, start_http_server

from remem.times import HOUR, iso, parse_time
from remem_reasoning.trial import standings
from tests.support.bots import BUSY, ROOT, Stack
from tests.support.processes import RedisServer, eventually, free_port, remem
from tests.support.servers import LanguageModel, Qdrant, served

KEY = "a-key-that-must-stay-secret"
SIMULATE = ["--days", "4.5", "--symbols", "2", "--live-from", "2024-01-05", "--speed", "max"]


@pytest.fixture(scope="module")
def system(program, tmp_path_factory):
    folder, model, qdrant = tmp_path_factory.mktemp("stack"), LanguageModel(), Qdrant()
    (bus := RedisServer(program("redis-server"), folder)).start()
    try:
        with served(model.app) as model_url, served(qdrant.app) as qdrant_url:
            llm = {
                "llm.api_key": KEY,
                "llm.base_url": model_url,
                "llm.daily_calls": 10**6,
                "llm.daily_usd": 10**4,
            }
            settings = BUSY | llm | {"market.symbols": "BTCUSDT,ETHUSDT", "redis.stream_cap": 100}
            with Stack(folder, bus.url, qdrant_url, SIMULATE, settings) as stack:
                stack.api.wait_for_the_end()
                yield SimpleNamespace(
                    stack=stack, api=stack.api, bus=bus, model=model, qdrant=qdrant, folder=folder
                )
    finally:
        bus.stop()


def test_a_candle_becomes_a_fill_and_then_a_memory(system):
    api = system.api
    fills = api.all("fills", end="2024-01-05T07:00:00Z")
    stories = (api.get(f"decisions/{fill['decision_id']}") for fill in fills)
    story = next(each for each in stories if each["debate"] and each["debate"]["speakers"] != ["rules"])
    time, symbol = parse_time(story["time"]), story["symbol"]

    after, candle = api.get("candles", symbol=symbol, end=iso(time + 60_000), limit=2)["items"]
    assert candle["close"] == story["price"]
    assert story["fill"]["reference_price"] == after["open"]
    assert story["debate"]["speakers"] == ["gemini-3.8-flash"]
    assert story["gate"]["say"] > 0
    assert len(story["memories"]) >= 32
    assert all(memory["known_at"] <= story["time"] for memory in story["memories"])

    hour = time // HOUR * HOUR
    episode = next(m for m in api.all("memories", kind="episode", symbol=symbol) if m["time"] == iso(hour))
    assert (
        episode["action"]
        == api.all("fills", symbol=symbol, start=iso(hour), end=iso(hour + HOUR))[-1]["side"]
    )
    assert episode["reward"] * episode["outcome"]["log_return"] > 0
    assert episode["id"] in system.qdrant.collections["remem_sample"]
    assert f"bar-{time // 1000}" in (system.folder / "executor.log").read_text()


def test_the_models_lessons_and_debates_are_kept(system):
    assert "Mind the fees." in {memory["text"] for memory in system.api.all("memories", kind="reflection")}
    assert system.api.get("memories/stats")["embedder"] == "gemini-embedding-2@768"
    lines = [json.loads(line) for line in system.api.http.get("debates/export").text.splitlines()]
    spoken = next(line for line in lines if line["exchanges"])
    assert [message["role"] for message in spoken["exchanges"][0]["messages"]] == [
        "system",
        "user",
        "assistant",
    ]
    assert spoken["reviews"]
    assert spoken["usage"]["cost_usd"] >= 3 * (1000 * 1.5 + 200 * 7.5) / 1e6


def test_no_service_failed_and_the_books_balance(system):
    status = system.api.get("status")
    assert status["counts"]["decisions"] == 2 * 720
    assert [(each["errors"], each["set_aside"]) for each in status["services"]] == [(0, 0)] * 6
    assert "The books balance: 1,440 decisions" in remem("verify", "--home", system.stack.home.root).stdout


def test_streams_stay_near_their_cap(system):
    client = redis.Redis.from_url(system.bus.url)
    assert 100 <= max(map(client.xlen, client.keys())) <= 200


def test_the_key_reaches_the_provider_and_nothing_else(system):
    assert system.model.keys == {KEY}
    metrics = [
        httpx2.get(f"http://127.0.0.1:{system.stack.ports[str(port)]}/metrics") for port in range(8101, 8107)
    ]
    texts = [reply.text for reply in metrics] + [json.dumps(system.api.get("status"))]
    assert all("remem_errors_total" in reply.text for reply in metrics)
    assert KEY not in "".join(texts + [log.read_text() for log in system.folder.glob("*.log")])


def test_the_gateway_prints_the_login_link_and_each_health_check_passes(system):
    assert f"/login?token={system.api.token}" in (system.folder / "gateway.log").read_text()
    for port in range(8100, 8107):
        subprocess.run(["python3", ROOT / "deploy/probe.py", str(system.stack.ports[str(port)])], check=True)


@pytest.fixture
def trial_gauges():
    """Two coins hold no forecast trial, so its gauges are served from here."""
    registry = CollectorRegistry()
    for gauge in (each for each in vars(standings).values() if isinstance(each, Gauge)):
        registry.register(gauge)
        gauge.labels("recall").set(0.05)
    server, _ = start_http_server(0, "127.0.0.1", registry)
    yield f"127.0.0.1:{server.server_port}"
    server.shutdown()
    server.server_close()


def test_prometheus_has_data_for_every_grafana_panel_and_knows_every_alerts_metric(
    system, program, tmp_path, trial_gauges
):
    config = yaml.safe_load((ROOT / "deploy/prometheus/prometheus.yml").read_text())
    config["global"]["scrape_interval"], config["rule_files"] = "500ms", []
    targets = config["scrape_configs"][0]["static_configs"][0]
    targets["targets"] = [*map(system.stack.moved, targets["targets"])]
    config["scrape_configs"].append({"job_name": "trial", "static_configs": [{"targets": [trial_gauges]}]})
    (tmp_path / "prometheus.yml").write_text(yaml.safe_dump(config))
    address = f"127.0.0.1:{free_port()}"
    flags = ["--config.file=prometheus.yml", "--storage.tsdb.path=data", f"--web.listen-address={address}"]

    def query(expression):
        try:
            return httpx2.get(f"http://{address}/api/v1/query", params={"query": expression}).json()["data"][
                "result"
            ]
        except (httpx2.HTTPError, ValueError):
            return None

    dashboards = [
        json.loads(path.read_text()) for path in (ROOT / "deploy/grafana/dashboards").glob("*.json")
    ]
    panels = [
        target["expr"].replace("$portfolio", ".+").replace("$entrant", ".+")
        for each in dashboards
        for panel in each["panels"]
        for target in panel["targets"]
    ]
    tests = yaml.safe_load((ROOT / "deploy/prometheus/alerts_test.yml").read_text())["tests"]
    alerts = [series["series"] for test in tests for series in test["input_series"]]
    assert len(panels) > 20
    with subprocess.Popen([program("prometheus"), *flags], cwd=tmp_path, stderr=subprocess.DEVNULL) as server:
        try:
            eventually(lambda: query('sum(up{job="remem"}) == 6'), what="all six services to be scraped")
            for expression in panels + alerts:
                eventually(lambda expression=expression: query(expression), 20, expression)
        finally:
            server.kill()
