"""Who may do what. The tests share one bot, which holds a secret wherever one can be kept."""

import asyncio
import json
import logging
import re
from contextlib import asynccontextmanager
from unittest import mock

import httpx2
import pytest
import pytest_asyncio
import structlog
from starlette.exceptions import HTTPException
from typer.testing import CliRunner

from remem.errors import Unavailable, UserError
from remem.home import Home
from remem.runtime import logs
from remem.runtime.service import Context
from remem.settings.loading import with_overrides
from remem_cli.main import app as command
from remem_gateway.access.allowances import RATES, GuestAllowance
from remem_gateway.agents.mcp_tools import ROUTES
from remem_gateway.service import GatewayService
from tests.support.arena import TRADED, arena
from tests.support.callers import call_tool, new_agent
from tests.support.servers import LanguageModel, served

pytestmark = pytest.mark.asyncio(loop_scope="module")

A, B = TRADED
SECRET = "PLANTED"
RIVALS_REASON = "The rival's own reason"
PUBLIC = "https://bot.example.com"


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def bot(tmp_path_factory):
    model = LanguageModel()
    turn = model.turn
    model.turn = lambda body, assets: turn(body, assets) | {"note": f"{SECRET} reply"}
    with served(model.app) as model.url:
        async with arena(tmp_path_factory.mktemp("access")) as bot:
            await bot.post("memories", {"text": f"{SECRET} note"})
            await bot.enter_model("stand-in", model, api_key=f"{SECRET}-key-of-a-model")
            await bot.enter("thinker", "model", llm="stand-in", params={"instructions": f"{SECRET} plan"})
            for name, reason in (("own", "Mine"), ("rival", RIVALS_REASON)):
                targets = {"weights": {A: 0.3}, "reason": reason}
                await bot.client(await new_agent(bot, name)).put(f"portfolios/{name}/targets", json=targets)
            await bot.advance(9)
            bot.secrets = [SECRET, model.url, str(bot.home.root), bot.home.secret()]
            bot.document = (await bot.http.get(f"{bot.url}/openapi.json")).json()
            yield bot


async def issued(bot, portfolio=None):
    return await bot.post("tokens", {"portfolio": portfolio})


def operations(bot, is_read):
    paths = bot.document["paths"]
    return [(verb.upper(), path) for path in paths for verb in paths[path] if (verb == "get") == is_read]


async def test_every_changing_route_and_tool_takes_only_the_tokens_that_it_should(bot):
    revoked = await issued(bot, "own")
    await bot.http.delete(f"tokens/{revoked['id']}")
    tokens = {
        "owner": bot.home.secret(),
        "own": (await issued(bot, "own"))["token"],
        "rival": (await issued(bot, "rival"))["token"],
        "read": (await issued(bot))["token"],
        "revoked": revoked["token"],
        "wrong": revoked["token"][:-4] + "AAAA",
        "none": None,
    }
    answers = {
        "PUT /api/v1/portfolios/own/targets": {"weights": {A: 0.3}, "reason": "Mine"},
        "PUT /api/v1/portfolios/own/forecast": {"scores": {A: 1, B: 2}},
        "POST /api/v1/webhook": {"ticker": A, "weight": 0.3},
    }
    arguments = {"set_targets": {"weights": {A: 0.3}}, "submit_forecast": {"scores": {A: 1, B: 2}}}
    arguments |= {tool: {"symbol": A} for tool in ("get_candles", "get_funding", "get_precedents")}
    of_a_portfolio = ("get_account", "get_fills", "set_targets", "submit_forecast")
    closed_tools = {"rival": of_a_portfolio, "read": ("get_precedents", "set_targets", "submit_forecast")}
    routes = [(verb, re.sub(r"\{\w+\}", "own", path)) for verb, path in operations(bot, is_read=False)]
    assert len(routes) > 15 and set(answers) < {" ".join(route) for route in routes}

    for kind, token in tokens.items():
        http, is_known = bot.client(token), kind in ("owner", "own", "rival", "read")
        for verb, path in routes:
            body = answers.get(f"{verb} {path}")
            # Where the owner gets past the guard, the unknown parameter keeps anything from changing.
            query = {"portfolio": "own"} if "webhook" in path else {} if body else {"unknown": 1}
            reply = await http.request(verb, bot.url + path, json=body, params=query)
            passes = kind == "owner" or (kind == "own" and body)
            expected = (200 if body else 422) if passes else 403 if is_known else 401
            assert reply.status_code == expected, (kind, verb, path, reply.text)
        query = {"portfolio": "own", "token": token or ""}
        alert = await bot.client().post("webhook", json=answers["POST /api/v1/webhook"], params=query)
        assert alert.status_code == {"own": 200, "rival": 403, "read": 403}.get(kind, 401), kind
        for tool in ROUTES:
            given = arguments.get(tool, {}) | ({"portfolio": "own"} if tool in of_a_portfolio else {})
            reply = await call_tool(http, bot.url, tool, given)
            assert reply.status_code == (200 if is_known else 401), (kind, tool)
            if is_known:
                is_closed = tool in closed_tools.get(kind, ())
                assert reply.json()["result"]["isError"] == is_closed, (kind, tool, reply.text)
                assert ("This token is" in reply.text) == is_closed


async def test_no_reading_route_shows_a_guest_a_secret(bot):
    fills = [(await bot.items("fills", portfolio=name))[0] for name in ("own", "rival", "thinker", "main")]
    ids = {
        "decisions": [fill["decision_id"] for fill in fills],
        "forecasts": [each["id"] for each in (await bot.items("forecasts"))[-12:]],
        "debates": [each["id"] for each in await bot.items("debates", portfolio="thinker")][:1],
        "memories": [each["id"] for each in await bot.items("memories", kind="note")],
    }
    addresses = ["/", "/docs", "/metrics", "/openapi.json", "/readyz"]
    for _, path in operations(bot, is_read=True):
        if "{id}" in path:
            addresses += [path.format(id=each) for each in ids[path.split("/")[3]]]
        elif not path.endswith("/stream"):
            query = f"?symbol={A}&q={SECRET}+note" if path.endswith(("search", "precedents")) else "?"
            addresses += [f"{path}{query}&portfolio=thinker", path + query]

    async def walk(token):
        http = bot.client(token)
        with mock.patch.dict(RATES, portfolio=RATES["read"]):
            replies = {address: await http.get(bot.url + address) for address in addresses}
        failed = {path for path, reply in replies.items() if reply.status_code > 422}
        assert failed <= {"/readyz"}, "which waits for the trainer"
        passed = [address for address, reply in replies.items() if reply.status_code != 403]
        names = {re.sub(r"^/api/v1/|\?.*|/\d+", "", address) for address in passed}
        return names - {"standings.html"}, "".join(reply.text for reply in replies.values())

    feed, executor = bot.services["feed"], bot.executor
    failing = (await executor.portfolio("thinker")).model_copy(update={"problem": f"{SECRET} traceback"})
    with (
        mock.patch.object(feed, "degraded", return_value=[f"{SECRET} address"]),
        mock.patch.object(feed, "notes", return_value=[f"{SECRET} setup"]),
        mock.patch.object(executor, "portfolios", return_value=[*await executor.portfolios(), failing]),
    ):
        _, owners = await walk(bot.home.secret())
        readers_routes, readers = await walk((await issued(bot))["token"])
        agents_routes, agents = await walk((await issued(bot, "own"))["token"])
    planted = ("note", "plan", "reply", "traceback", "address", "setup")
    assert [each for each in planted if f"{SECRET} {each}" not in owners] == []
    assert [secret for secret in bot.secrets if secret in readers + agents] == []
    assert (RIVALS_REASON in readers, RIVALS_REASON in agents, "Mine" in agents) == (True, False, True)
    shared = {
        "/readyz",
        "session",
        "status",
        "market",
        "candles",
        "funding",
        "performance",
        "portfolio",
        "orders",
        "events",
    }
    shared |= {"skill", "skill/bands", "skill/head-to-head"}
    shared |= {
        name + form for name in ("decisions", "fills", "payments", "round-trips") for form in ("", ".csv")
    }
    assert (readers_routes, agents_routes) == (
        shared | {"/", "portfolios", "forecasts"},
        shared | {"precedents"},
    )

    with mock.patch.object(feed, "market", side_effect=Unavailable(f"{SECRET} host is down")):
        down = await bot.client((await issued(bot))["token"]).get("market")
    assert (down.status_code, SECRET in down.text) == (503, False)


async def test_a_portfolios_token_sees_only_its_own_portfolio(bot):
    agent = bot.client((await issued(bot, "own"))["token"])
    assert (await agent.get("session")).json() == {
        "signed_in": False,
        "scope": "portfolio",
        "portfolio": "own",
    }
    assert (await agent.get("portfolio")).json()["name"] == "own"
    assert {row.split(",")[2] for row in (await agent.get("fills.csv")).text.split()[1:]} == {"own"}
    for query in (
        "rival",
        "own&portfolio=rival",
        "rival&portfolio=own",
        "own&%70ortfolio=main",
        "*",
        "",
        "own@1",
    ):
        for verb, path in (("GET", "fills"), ("HEAD", "fills.csv"), ("GET", "stream")):
            assert (await agent.request(verb, f"{path}?portfolio={query}")).status_code == 403, (path, query)
    rivals = (await bot.items("decisions", portfolio="rival"))[-1]["id"]
    assert (await agent.get(f"decisions/{rivals}")).status_code == 404


async def test_a_guests_stream_holds_no_debate_and_ends_when_its_token_is_revoked(bot):
    token = await issued(bot)
    async with bot.client(token["token"]).stream("GET", "stream", params={"portfolio": "*"}) as reply:
        await bot.advance(4)
        await bot.http.delete(f"tokens/{token['id']}")
        await bot.post("control/pause", portfolio="rival")
        async with asyncio.timeout(30):
            told = (await reply.aread()).decode()
    await bot.post("control/resume", portfolio="rival")
    assert "event: decision" in told
    assert not re.search(f'event: (verdict|review)|{SECRET}|"control"', told)


async def test_a_read_only_link_signs_a_browser_in_until_it_is_revoked_and_leaves_the_owner_be(bot):
    link, agents = await issued(bot), await issued(bot, "own")
    viewer, owner = bot.client(), bot.client()
    assert (await viewer.get(f"{bot.url}/login?token={agents['token']}")).headers[
        "location"
    ] == "/login#refused"
    await owner.get(f"{bot.url}/login", params={"token": bot.home.secret()})
    for browser in (viewer, owner):
        await browser.get(link["link"])
    sessions = [(await browser.get("session")).json() for browser in (viewer, owner)]
    assert [(each["scope"], each["signed_in"]) for each in sessions] == [("read", False), ("owner", True)]
    assert (await viewer.post("control/pause")).status_code == 403

    ((name, cookie),) = viewer.cookies.items()
    for forged in (cookie[:-1], link["id"], link["token"], agents["token"]):
        assert (await bot.client().get("session", headers={"cookie": f"{name}={forged}"})).status_code == 401
    listed = await bot.http.get("tokens")
    assert link["id"] in listed.text and link["token"] not in listed.text + cookie
    await bot.http.delete(f"tokens/{link['id']}")
    assert (await viewer.get("session")).status_code == 401
    assert (await bot.http.post("tokens", json={"portfolio": "thinker"})).status_code == 422


async def test_no_token_is_logged_even_when_a_route_fails(bot, tmp_path):
    token, link = (await issued(bot, "own"))["token"], await issued(bot)
    root, before = logging.getLogger(), structlog.get_config()
    level, handlers = root.level, root.handlers[:]
    try:
        with mock.patch.object(logs, "_LIBRARIES", ()), mock.patch.object(logging, "raiseExceptions"):
            logs.configure_logs("debug", file=tmp_path / "log")
            await bot.client().get(link["link"])
            await call_tool(bot.client(token), bot.url, "get_candles", {"symbol": A, token: token})
            with mock.patch.object(bot.executor, "post_targets", side_effect=RuntimeError(f"of {token}")):
                alert = await bot.client().post(
                    "webhook", json={"ticker": A, "weight": 1}, params={"token": token}
                )
                await call_tool(bot.client(token), bot.url, "set_targets", {"weights": {}})
    finally:
        logging.basicConfig(handlers=handlers, level=level, force=True)
        logging.captureWarnings(False)
        structlog.configure(**before)
    log = (tmp_path / "log").read_text()
    assert alert.status_code == 500 and "RuntimeError: of [secret]" in log
    assert token[15:] not in log and link["token"][15:] not in log


@asynccontextmanager
async def another_gateway(bot, folder, values=None):
    """With its own tokens and settings. Gives a client without a token, and the owner's header."""
    first, home = bot.services["gateway"], Home(folder)
    settings = with_overrides(first.settings, {"portfolios.own.strategy": "external"} | (values or {}))
    gateway = GatewayService(Context(settings, home, first.bus, first.peers))
    transport = httpx2.ASGITransport(gateway.app)
    async with httpx2.AsyncClient(transport=transport, base_url="http://127.0.0.1:8000/api/v1/") as http:
        yield http, {"authorization": f"Bearer {home.secret()}"}
    await gateway.close()


async def test_a_request_that_a_proxy_has_marked_is_not_local(bot, tmp_path):
    marks = ("Forwarded", "X-Forwarded-For", "X-Forwarded-Proto", "X-Real-IP", "Via", "CF-Connecting-IP")
    async with another_gateway(bot, tmp_path) as (http, owner):
        assert (await http.get("session")).json()["scope"] == "local"
        assert [(await http.get(path)).status_code for path in ("memories", "tokens")] == [200, 401]
        for mark in marks:
            assert (await http.get("memories", headers={mark: "x"})).status_code == 401, mark
        assert (await http.get("memories", headers=owner | {"Via": "x"})).is_success

    reader, writer = await asyncio.open_connection(*bot.url.removeprefix("http://").split(":"))
    writer.write(b"GET /api/v1/status HTTP/1.0\r\nHost: 127.0.0.1\r\n\r\n")
    assert re.match(rb"HTTP/1.1 401.*through a proxy", await reader.read(), re.S)
    writer.close()


@pytest.mark.parametrize(("sign", "is_kept"), [("link", False), ("webhook", False), ("link", True)])
async def test_a_link_or_a_webhook_ends_reading_without_a_token_for_good(bot, tmp_path, sign, is_kept):
    async with another_gateway(bot, tmp_path, {"gateway.keep_local_reads": is_kept}) as (http, owner):
        token = (await http.post("tokens", json={"portfolio": "own"}, headers=owner)).json()
        await http.post("webhook", json={}, params={"token": "wrong"})
        assert (await http.get("memories")).is_success, "an agent on this machine needs no proxy"
        if sign == "link":
            token = (await http.post("tokens", json={}, headers=owner)).json()
        else:
            await http.post("webhook", json={"token": token["token"]})
        await http.delete(f"tokens/{token['id']}", headers=owner)
        reply = await http.get("memories")
    assert reply.is_success if is_kept else reply.status_code == 401 and "keep_local_reads" in reply.text


async def test_behind_a_tls_proxy_links_cookies_and_the_dashboards_own_requests_work(bot, tmp_path):
    values = {"gateway.public_url": "https://Bot.example.com:443/", "gateway.keep_local_reads": True}
    async with another_gateway(bot, tmp_path, values) as (http, owner):
        assert (await http.get("status")).status_code == 401
        assert (
            await http.post("tokens", json={}, headers=owner | {"origin": f"{PUBLIC}.evil.example"})
        ).status_code == 403
        link = (await http.post("tokens", json={}, headers=owner | {"origin": PUBLIC})).json()["link"]
        assert link.startswith(f"{PUBLIC}/login?token=remem_")
        cookie = (await http.get(link.replace(PUBLIC, "http://127.0.0.1:8000"))).headers["set-cookie"]
        assert "Secure" in cookie and "HttpOnly" in cookie
        assert (await http.get("status", headers={"cookie": cookie.partition(";")[0]})).is_success
    with pytest.raises(UserError, match="only a scheme and a host"):
        with_overrides(bot.services["gateway"].settings, {"gateway.public_url": f"{PUBLIC}/bot"})


async def test_a_damaged_file_of_tokens_lets_only_the_owner_in(bot, tmp_path):
    async with another_gateway(bot, tmp_path) as (http, owner):
        token = (await http.post("tokens", json={}, headers=owner)).json()["token"]
        Home(tmp_path).scoped_tokens.write_text("{")
        callers = ({}, {"authorization": f"Bearer {token}"}, owner)
        assert [(await http.get("session", headers=each)).status_code for each in callers] == [401, 401, 200]


async def test_the_command_makes_lists_and_revokes_tokens_with_or_without_a_running_bot(
    bot, tmp_path, monkeypatch
):
    async def run(*arguments):
        done = await asyncio.to_thread(CliRunner().invoke, command, ["token", *map(str, arguments), "--json"])
        return json.loads(done.stdout) if done.exit_code == 0 else str(done.exception)

    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("REMEM_HOME")
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / ".remem").mkdir()
    (tmp_path / ".remem/demo").symlink_to(bot.home.root)
    bot.home.gateway_url.write_text(bot.url)
    link = await run("create", "--read-only", "--label", "A friend")
    assert link["link"].startswith(bot.url) and (await run("list"))["items"][0]["label"] == "A friend"
    assert "Choose among own, rival" in await run("create", "--portfolio", "main")
    assert "one of the two" in await run("create")

    bot.home.gateway_url.unlink()
    assert "There is no home" in await run("list")
    home = ("--home", bot.home.root)
    agent = bot.client((await run("create", "--portfolio", "rival", *home))["token"])
    viewer = bot.client(link["token"])
    for http, meant in ((viewer, [link["id"]]), (agent, ["--portfolio", "rival"])):
        assert (await http.get("session")).is_success
        await run("revoke", *meant, *home)
        assert (await http.get("session")).status_code == 401
    assert "no such token" in await run("revoke", "nothing", *home)


async def test_costly_reads_take_turns_and_use_up_only_the_allowance_for_reading():
    now, spent, at_once = [0.0], [0.0], []
    allowance = GuestAllowance(RATES["read"], lambda: now[0])

    async def costly(scope, receive, send):
        at_once.append(scope)
        await asyncio.sleep(0)
        spent[0] += scope["cost_s"]
        assert at_once.pop() is scope and not at_once
        await send({"type": "http.response.start"})

    with mock.patch("time.thread_time", lambda: spent[0]):
        costs = (1, 1, 3)
        await asyncio.gather(
            *(allowance.in_turn(costly, {"cost_s": s}, None, mock.AsyncMock()) for s in costs)
        )
    with pytest.raises(HTTPException, match="20% of the bot's time") as refused, allowance.request(True):
        pass
    assert refused.value.headers == {"Retry-After": "10"}
    with allowance.request(takes_turns=False):
        now[0] += 10
    with allowance.request(takes_turns=True):
        pass
