"""The API and the commands, against one running demo."""

import csv
import io
import json
import subprocess
import sys
from pathlib import Path

import httpx2
import pytest

from remem.contracts.common import Message, Page
from remem_gateway.routes.downloads import csv_file
from tests.support.bots import BUSY, Demo, home_with
from tests.support.markets import scenario, write_market
from tests.support.processes import eventually, free_port, remem
from tests.support.servers import LanguageModel, Site, rss, served

MARKUP = '<img src=x onerror="document.title=1"> & <b>bold</b>'


@pytest.fixture(scope="module")
def demo(tmp_path_factory, checkpoint):
    folder, model, site = tmp_path_factory.mktemp("demo"), LanguageModel(), Site()
    home_with(folder / "home", checkpoint)
    data = write_market(folder / "data", scenario(hours=96, history_days=8).market)
    model.rationale, site.pages["/rss"] = MARKUP, rss("Bitcoin &amp;lt;script&amp;gt;alert(1) rallies")
    with served(model.app) as model_url, served(site.app) as site_url:
        settings = BUSY | {
            **{
                "llm.api_key": "k" * 20,
                "llm.base_url": model_url,
                "llm.daily_calls": 10**6,
                "llm.daily_usd": 10**4,
            },
            **{"news.feeds": f"{site_url}/rss", "training.retrain_days": 0},
            **{"notify.telegram_url": site_url, "notify.telegram_token": "t" * 20, "notify.telegram_chat": 5},
            "notify.webhook_url": f"http://127.0.0.1:{free_port()}/dead",
        }
        with Demo(folder, "--data", data, "--speed", 600, settings=settings) as demo:
            demo.api.wait_for_decisions(2 * 130)
            demo.site = site
            yield demo


def test_schemathesis_finds_no_server_error(demo, tmp_path):
    command = [Path(sys.executable).with_name("schemathesis"), "run", f"{demo.api.url}/openapi.json"]
    checks = [
        "--checks",
        "not_a_server_error,response_schema_conformance",
        "--seed",
        "1",
        "--max-examples",
        "12",
    ]
    # An entry would have the bot call a made-up server, and a token would end reading without one.
    unsafe = "^(GET /api/v1/stream|POST /api/v1/(control/.*|models.*|portfolios|tokens))$"
    scope = ["--phases", "coverage,fuzzing", "--exclude-name-regex", unsafe]
    token = ["-H", f"Authorization: Bearer {demo.api.token}"]
    done = subprocess.run([*command, *checks, *scope, *token], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-4000:]


@pytest.mark.parametrize(
    ("method", "path", "headers", "status"),
    [
        ("GET", "portfolio", {}, 200),
        ("POST", "control/pause", {}, 401),
        ("POST", "control/pause", {"authorization": "Bearer wrong"}, 401),
        ("POST", "memories", {}, 401),
        ("GET", "portfolio", {"origin": "https://elsewhere.example"}, 403),
        ("GET", "portfolio", {"sec-fetch-site": "cross-site"}, 403),
        ("GET", "portfolio", {"host": "rebound.example"}, 403),
        ("GET", "decisions/999999999", {}, 404),
        ("GET", "decisions?limit=999999", {}, 422),
    ],
)
def test_access_and_one_error_format(demo, method, path, headers, status):
    reply = httpx2.request(method, f"{demo.api.url}/api/v1/{path}", headers=headers)
    assert reply.status_code == status
    assert status == 200 or reply.json()["error"]["message"]


def test_a_large_body_is_refused(demo):
    reply = demo.api.http.post("memories", json={"text": "x" * 3_000_000})
    assert reply.status_code == 413
    assert "2 MB" in reply.text


def test_pages_and_the_csv_hold_each_decision_once(demo):
    where = {"symbol": "BTCUSDT", "end": "2024-01-09T02:00:00Z"}
    paged = demo.api.all("decisions", limit=7, **where)
    rows = list(csv.DictReader(io.StringIO(demo.api.http.get("decisions.csv", params=where).text)))
    assert len({each["time"] for each in paged}) == len(paged) == 119
    assert sorted(int(row["id"]) for row in rows) == [each["id"] for each in paged]


async def test_a_leading_equals_sign_stays_text_in_a_csv():
    class Row(Message):
        symbol: str

    async def page(limit, cursor):
        return Page(items=[Row(symbol="=1+1")])

    assert "'=1+1" in "".join([part async for part in (await csv_file("x.csv", Row, page)).body_iterator])


def test_the_event_stream_tells_of_new_decisions(demo):
    with demo.api.http.stream("GET", "stream", params={"kind": "decision"}) as reply:
        decision = json.loads(next(line for line in reply.iter_lines() if line.startswith("data:"))[5:])
    assert demo.api.get(f"decisions/{decision['id']}")["why"]


def test_telegram_is_told_of_fills_as_plain_text_though_the_webhook_is_dead(demo):
    path, message = eventually(lambda: demo.site.posts)[0]
    assert (path, message["chat_id"]) == (f"/bot{'t' * 20}/sendMessage", "5")
    assert "parse_mode" not in message
    assert "(replay): Bought" in message["text"]
    assert "by webhook are not getting through" in str(demo.api.get("status")["degraded"])
    assert "t" * 20 not in demo.home.log.read_text()


def test_the_commands_ask_and_steer_the_bot(demo, tmp_path):
    def run(*arguments):
        done = remem(*arguments, "--home", demo.home.root)
        assert done.returncode == 0, done.stderr
        return done.stdout

    assert "Equity" in run("status")
    (tmp_path / "note.txt").write_text("Zürich banks open custody.", "utf-16")
    run("memory", "add", "--file", tmp_path / "note.txt", "--layer", "long")
    assert "Zürich" in run("memory", "search", "Zürich banks open custody.")
    (tmp_path / "trades.csv").write_text("date,symbol,side,size\n2024-01-05,BTCUSDT,buy,3\n")
    assert "Added 1 " in run("memory", "seed", tmp_path / "trades.csv")
    run("memory", "export", tmp_path / "all.jsonl")
    assert "Added 0 " in run("memory", "import", tmp_path / "all.jsonl")
    run("flatten")
    eventually(lambda: all(each["dust"] for each in demo.api.get("portfolio")["positions"]))
    assert "active" in run("resume")
