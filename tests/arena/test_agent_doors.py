"""An outside agent over REST, MCP and the webhook. The tests share one bot, each with its own portfolio."""

import asyncio
import json
import os
import subprocess
import sys
from unittest import mock

import pytest
import pytest_asyncio

from remem.errors import Unavailable
from remem.times import DAY, HOUR, parse_time, wall_ms
from remem_gateway.agents.mcp_tools import ROUTES
from tests.support.arena import COINS, TRADED, arena
from tests.support.bots import ROOT
from tests.support.callers import call_tool, mcp_client, new_agent, weights_of

pytestmark = pytest.mark.asyncio(loop_scope="module")

A, B = TRADED


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def bot(tmp_path_factory):
    async with arena(tmp_path_factory.mktemp("doors")) as bot:
        await bot.advance(4)
        yield bot


@pytest.mark.parametrize("mode", ["auto", "legacy"])
async def test_the_official_mcp_client_joins_trades_and_forecasts(bot, mode):
    async with mcp_client(bot, await new_agent(bot, mode), mode=mode) as client:

        async def use(tool, **arguments):
            result = await client.call_tool(tool, arguments)
            assert not result.is_error, result.content
            return result.structured_content

        assert {tool.name for tool in (await client.list_tools()).tools if tool.description} == set(ROUTES)
        market = await use("get_market")
        assert (await use("get_candles", symbol=A.lower()))["items"][0]["close"] == market["prices"][A]
        assert len((await use("get_precedents", symbol=A, limit=5))["items"]) == 5
        stop = float(market["prices"][A]) / 2
        await use("set_targets", weights={A: {"weight": 0.4, "stop": stop}, B: 0.2}, reason="A <b>hunch</b>")
        scores = {coin: place for place, coin in enumerate(market["panel"])}
        assert (await use("submit_forecast", scores=scores))["time"] == market["next_round_at"]
        for wrong, words in (
            ({"weights": {"NOPE": 0.1}}, "unknown symbol 'NOPE'"),
            ({"weights": {A: "0.1"}}, "valid number"),
            ({"weights": {A: 0.1}, "keep_other": True}, "no argument 'keep_other'"),
        ):
            refused = await client.call_tool("set_targets", wrong)
            assert refused.is_error and words in refused.content[0].text
        await bot.advance(4)
        account, fills = await use("get_account"), (await use("get_fills"))["items"]
        assert mode in [each["portfolio"] for each in (await use("get_standings"))["items"]]
    assert (account["name"], [order["kind"] for order in account["orders"]]) == (mode, ["stop"])
    assert await weights_of(bot, mode) == {A: 0.4, B: 0.2}
    assert (await bot.get(f"decisions/{fills[0]['decision_id']}"))["note"] == "A <b>hunch</b>"
    assert [each["time"] for each in await bot.items("forecasts", entrant=mode)][-1] == market[
        "next_round_at"
    ]


async def test_mcp_answers_after_the_gateways_work_has_failed_and_restarted(bot):
    gateway, agent = bot.services["gateway"], bot.client(await new_agent(bot, "steady"))
    errors = (await gateway.health()).errors
    assert (await call_tool(agent, bot.url, "get_account", {})).is_success
    with mock.patch.object(gateway, "_notify", side_effect=Unavailable("planted")):
        await bot.advance()
        async with asyncio.timeout(30):
            while (await gateway.health()).errors == errors:
                await asyncio.sleep(0.02)
    answer = await call_tool(agent, bot.url, "get_account", {})
    assert answer.json()["result"]["structuredContent"]["name"] == "steady"


async def test_a_bot_starts_without_the_mcp_sdk():
    code = "import sys, remem_gateway.service; print('mcp' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"


async def test_the_example_agent_trades_and_forecasts(bot):
    environment = os.environ | {"REMEM_TOKEN": await new_agent(bot, "example"), "NO_PROXY": "*"}
    command = [sys.executable, ROOT / "examples/agent.py", bot.url]
    days = {symbol: await bot.items("candles", symbol=symbol, limit=24) for symbol in TRADED}
    best = max(days, key=lambda symbol: float(days[symbol][-1]["close"]) / float(days[symbol][0]["open"]))
    done = await asyncio.to_thread(subprocess.run, command, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    await bot.advance(4)
    assert {fill["symbol"] for fill in await bot.items("fills", portfolio="example")} == {best}
    forecast = (await bot.items("forecasts", entrant="example"))[-1]
    assert sum(coin["value"] is not None for coin in forecast["coins"]) == len(COINS)


async def test_a_coin_that_only_the_panel_has_gets_a_price_and_candles(bot):
    feed, coin = bot.services["feed"], COINS[-1].symbol
    await bot.advance(-(await feed.market()).watermark // HOUR % 4)  # the panel's bars come with each round
    summary, candles = await bot.get("market"), await bot.get("candles", symbol=coin, limit=3)
    with mock.patch.object(
        feed, "market", return_value=(await feed.market()).model_copy(update={"watched": {}})
    ):
        assert (await bot.get("market"))["prices"] == summary["prices"]
        assert (await bot.get("candles", symbol=coin, limit=3))["items"] == candles["items"]
    assert parse_time(candles["items"][0]["open_time"]) + HOUR == parse_time(summary["time"])


async def test_rest_takes_any_spelling_and_an_idempotency_key(bot):
    token = await new_agent(bot, "rest")
    agent, path = bot.client(token), "portfolios/rest/targets"
    body = {"weights": {f"{A[:-4]}/usdt".lower(): 0.3}, "reason": f"Sent with {token}"}
    first = await agent.put(path, json=body, headers={"idempotency-key": "one"})
    await agent.put(path, json={"weights": {B: 0.2}, "keep_others": True})
    await bot.advance(2)
    again = await agent.put(path, json=body | {"id": "one"})
    await bot.advance(2)
    assert again.json() == first.json() | {"repeated": True}
    assert await weights_of(bot, "rest") == {A: 0.3, B: 0.2}
    (fill,) = await bot.items("fills", portfolio="rest", symbol=A)
    assert (await bot.get(f"decisions/{fill['decision_id']}"))["note"] == "Sent with [secret]"


async def test_bad_input_gets_a_clear_refusal_and_changes_nothing(bot):
    agent = bot.client(await new_agent(bot, "clumsy"))
    await agent.put("portfolios/clumsy/targets", json={"weights": {A: 0.5}})

    async def in_parts():
        for _ in range(9):
            yield b" " * 8_000

    refused = [
        ("targets", {"weights": {"NOPE": 0.1}}, 422, "unknown symbol 'NOPE'"),
        ("targets", {"weights": {A: float("nan")}}, 422, "finite number"),
        ("targets", {"weights": {A: {"weight": 0.1, "stop": float("inf")}}}, 422, "finite number"),
        ("targets", {"weights": {A: 10**400}}, 422, "number"),
        ("targets", {"weights": {A: True}}, 422, "valid number"),
        ("targets", {"weights": {A: "0.1"}}, 422, "valid number"),
        ("targets", {"weights": {A: 0.7, B: 0.7}}, 422, "add up to 1.4"),
        ("targets", {"weights": {A: 0.1, A.lower(): 0.2}}, 422, "the same symbol"),
        ("targets", {"weights": {"X" * 9_000: 0.1}}, 422, "1 to 40 printable characters"),
        ("targets", {"weights": {"\ud800": 0.1}}, 422, "1 to 40 printable characters"),
        ("targets", {"weights": {A: {"weight": 0.1, "s" * 9_000: 1}}}, 422, "not permitted"),
        ("targets", {"weights": {}, "keep_others": "no"}, 422, "valid boolean"),
        ("targets", {"weights": {}, "reason": "\ud800"}, 422, "valid string"),
        ("targets", {"reason": "Nothing"}, 422, "weights: Field required"),
        ("targets", {"weights": {}, "reason": "x" * 70_000}, 413, "up to 64 kB"),
        ("targets", in_parts(), 413, "up to 64 kB"),
        ("targets", b"[" * 50_000, 400, "body"),
        ("forecast", {"scores": {A: 1, "NOPE": 2}}, 422, "no coin 'NOPE'"),
        ("forecast", {"scores": {A: 1, B: float("nan")}}, 422, "finite number"),
    ]
    for route, body, status, words in refused:
        content, headers = (
            json.dumps(body) if isinstance(body, dict) else body,
            {"content-type": "application/json"},
        )
        reply = await agent.put(f"portfolios/clumsy/{route}", content=content, headers=headers)
        assert (reply.status_code, words in reply.text, len(reply.text) < 400) == (status, True, True), (
            reply.text
        )
    await bot.advance(4)
    assert await weights_of(bot, "clumsy") == {A: 0.5}
    assert not any(
        each["coins"] for each in await bot.items("forecasts", limit=20) if each["entrant"] == "clumsy"
    )


async def test_a_flood_is_refused_and_another_agent_goes_on(bot):
    loud, quiet = bot.client(await new_agent(bot, "loud")), bot.client(await new_agent(bot, "quiet"))
    for _ in range(1_000):
        if not (reply := await loud.get("session")).is_success:
            break
    assert (reply.status_code, reply.headers["retry-after"]) == (429, "1")
    assert reply.json()["error"]["code"] == "rate_limited" and "5 requests a second" in reply.text
    assert (await quiet.put("portfolios/quiet/targets", json={"weights": {B: 0.3}})).is_success
    await bot.advance(2)
    assert await weights_of(bot, "quiet") == {B: 0.3}


async def test_an_alert_trades_its_own_symbol_once_and_a_later_one_of_the_same_name_again(bot):
    token, anyone = await new_agent(bot, "alerts"), bot.client()
    template = {"token": token, "ticker": f"BINANCE:{A}", "percent": "30", "trail": "0.5", "stop": ""}
    entry = template | {"action": "buy", "market_position": "long", "id": "Long"}

    async def send(**options):
        return (await anyone.post("webhook", **options)).raise_for_status().json()["repeated"]

    plain = {"content": f'ticker={B}, action=BUY\nweight=0.2 reason="A cross"', "params": {"token": token}}
    assert [await send(**plain, headers={"content-type": "text/plain"}) for _ in range(2)] == [False, True]
    assert not await send(json=entry)
    await bot.advance(2)
    assert await weights_of(bot, "alerts") == {A: 0.3, B: 0.2}
    assert [each["kind"] for each in await bot.items("orders", portfolio="alerts")] == ["trail"]

    await send(content=json.dumps(template | {"action": "sell", "market_position": "flat", "id": "Exit"}))
    assert await send(json=entry), "a late retry must not buy again"
    await bot.advance(2)
    assert await weights_of(bot, "alerts") == {B: 0.2}

    assert not await send(json=entry | {"time": "2024-01-13T00:00:00Z"})
    with mock.patch("remem_executor.agents.wall_ms", return_value=wall_ms() + DAY):
        assert (await send(json=entry), await send(json=entry | {"time": "2024-01-13T00:00:00Z"})) == (
            False,
            True,
        )


async def test_an_ambiguous_alert_is_refused_with_the_way_out(bot):
    token = await new_agent(bot, "vague")
    refused = [
        ({"action": "buy"}, "as weight (0.5) or percent (50)"),
        ({"action": "buy", "weight": 0.5, "percent": 50}, "not both"),
        ({"action": "sell", "percent": 50}, "{{strategy.market_position}}"),
        ({"action": "sell", "market_position": "long", "percent": 50}, "the weight to keep"),
        ({"action": "sell", "market_position": "short"}, "sold short"),
        ({"action": "sell", "market_position": "short", "percent": 50}, "binance-futures"),
        ({"weight": -0.5}, "binance-futures"),
        ({"percent": 200}, "binance-futures"),
        ({"action": "buy", "contracts": "2"}, "In place of contracts"),
        ({"action": "{{strategy.order.action}}"}, "'buy', 'sell' or 'close'"),
        ({"weight": "NaN"}, "finite number"),
        ({"weight": True}, "give a number"),
        ({"weight": 50}, "Nothing was changed"),
        ({"weight": 0.5, "stop_loss": 1}, "stop_loss: Extra inputs"),
        ({"weight": 0.5, "ticker": f"{A}.P"}, "unknown symbol"),
        (f"order buy @ 1 filled on {A}", "Send JSON"),
        ('{"ticker": ', "Send JSON"),
    ]
    anyone = bot.client()
    for alert, words in refused:
        content = json.dumps({"ticker": A} | alert) if isinstance(alert, dict) else alert
        reply = await anyone.post("webhook", content=content, params={"token": token})
        assert (reply.status_code, words in reply.text) == (422, True), reply.text
    owners = await anyone.post(
        "webhook", json={"ticker": A, "weight": 1}, params={"token": bot.home.secret()}
    )
    assert owners.status_code == 401
    await bot.advance(2)
    assert await bot.items("fills", portfolio="vague") == []


@pytest.mark.parametrize(
    "entry", [{"strategy": "neutral"}, {"strategy": "external", "broker": {"max_leverage": 2}}]
)
async def test_an_entry_that_shorts_or_borrows_is_refused_on_spot_with_the_venue_for_it(bot, entry):
    reply = await bot.http.post("portfolios", json={"name": "bold"} | entry)
    assert (reply.status_code, "binance-futures" in reply.text) == (422, True)
    assert "bold" not in [each["name"] for each in await bot.items("portfolios")]
