"""Outside agents on perpetuals, and what the owner is shown and told."""

import csv
import json

import pytest

from remem.times import HOUR, iso
from remem_cli.output.status_view import print_status
from tests.support import squeeze
from tests.support.arena import LIVE_FROM, TRADED, arena
from tests.support.bots import until
from tests.support.callers import mcp_client, weights_of
from tests.support.orders import FREE, FUTURES
from tests.support.receivers import Chats
from tests.support.servers import served

A, B = TRADED


def on_perpetuals(folder, values=None):
    return arena(folder, FUTURES | FREE | (values or {}), squeeze.MARKET, squeeze.FUNDING)


async def new_agent(bot, name, max_leverage):
    return (await bot.enter(name, "external", broker={"max_leverage": max_leverage}))["token"]


def words_of(capsys):
    return " ".join(capsys.readouterr().out.split())


async def test_an_agent_shorts_with_leverage_and_reads_its_margin_and_funding(tmp_path, capsys):
    async with on_perpetuals(tmp_path) as bot:
        await bot.enter("ranks", "neutral")
        agent = bot.client(token := await new_agent(bot, "bear", 3))
        too_much = await agent.put("portfolios/bear/targets", json={"weights": {A: -2, B: 1.5}})
        assert (too_much.status_code, "add up to 3.5" in too_much.text) == (422, True)
        async with mcp_client(bot, token) as client:

            async def use(tool, **arguments):
                return (await client.call_tool(tool, arguments)).structured_content

            told = {tool.name: tool.description for tool in (await client.list_tools()).tools}
            await use("set_targets", weights={A: {"weight": -2, "stop": 120}})
            await bot.advance(8)
            account, market = await use("get_account"), await use("get_market")
            (last,) = (await use("get_funding", symbol=A, limit=1))["items"]
        first_page = (await agent.get("funding", params={"symbol": A, "limit": 2})).json()
        older = await bot.get("funding", symbol=A, limit=1, cursor=first_page["next_cursor"])
        (row,) = csv.DictReader((await agent.get("payments.csv")).text.splitlines())
        assert (await agent.get("payments", params={"portfolio": "main"})).status_code == 403
        assert (await agent.get("funding", params={"symbol": "NOPE"})).status_code == 404
        assert await bot.items("payments", portfolio="bear", symbol=B) == []
        print_status("", await bot.get("status"), account, await bot.get("performance"))

    assert "A negative weight is a short" in told["set_targets"]
    assert (market["venue"], market["funding_rates"]) == (
        "binance-futures",
        dict.fromkeys(TRADED, squeeze.RATE),
    )
    assert [each["time"] for each in (last, *first_page["items"], *older["items"])] == [
        iso(LIVE_FROM + hours * HOUR) for hours in (8, 8, 0, -8)
    ]
    # 200 coins at 100 are paid 0.1%. Cash is then 30,020, and the maintenance margin is 2.5%.
    assert (row["kind"], float(row["quantity"]), float(row["amount"])) == ("funding", -200, 20)
    (position,), margin = account["positions"], account["margin"]
    assert (position["side"], float(position["funding"]), float(account["equity"])) == ("short", -20, 10_020)
    assert float(position["liquidation_price"]) == pytest.approx(30_020 / 205)
    assert float(margin["free"]) == pytest.approx(10_020 - 20_000 / 3)
    printed = words_of(capsys)
    for words in (
        "(binance-futures)",
        "free margin 3,353.33",
        "Leverage 2.00, of at most 3. Liquidated if every price goes 46.4% against it.",
        "funding paid -20.00",
        "146.439",
    ):
        assert words in printed, printed


async def test_alerts_open_flip_and_close_a_short_and_each_is_told_in_plain_words(tmp_path):
    with served((chats := Chats()).app) as url:
        values = {"notify.webhook_url": url, "notify.portfolios": "*", "notify.kinds": "fill"}
        async with on_perpetuals(tmp_path, values) as bot:
            token = await new_agent(bot, "alerts", 2)

            async def send(**fields):
                alert = {"token": token, "ticker": f"BINANCE:{A}.P"} | fields
                return await bot.client().post("webhook", content=json.dumps(alert))

            for unclear, words in (
                ({"action": "buy", "market_position": "short", "percent": 50}, "weight to keep, below zero"),
                ({"action": "sell", "percent": 50}, "For a short, give a size below zero"),
                ({"action": "sell", "market_position": "short"}, "Say how much"),
                ({"action": "buy", "weight": -0.5}, "above zero"),
            ):
                assert words in (await send(**unclear)).json()["error"]["message"]
            for alert, weights in (
                ({"action": "sell", "market_position": "short", "percent": "150"}, {A: -1.5}),
                ({"action": "buy", "market_position": "long", "percent": "150"}, {A: 1.5}),
                ({"action": "sell", "weight": -0.5}, {A: -0.5}),
                ({"action": "buy", "market_position": "flat", "percent": "150"}, {}),
            ):
                (await send(**alert)).raise_for_status()
                await bot.advance(2)
                assert await weights_of(bot, "alerts") == weights
            trips = await bot.items("round-trips", portfolio="alerts")
            await until(lambda: any("Closed a short" in text for text in chats.texts()), "the last fill")
    assert [each["side"] for each in trips] == ["short", "long", "short"]
    opened, flipped, back, closed = (text for text in chats.texts() if "Portfolio alerts." in text)
    assert f"Opened a short: sold 150 {A} at 100; costs 0.00." in opened
    assert "The position is now short 150, or 150.0% of equity." in opened
    assert "Flipped from short to long: bought 300" in flipped and "from long to short: sold 200" in back
    assert "costs 0.00, result +0.00." in closed


async def test_an_alert_is_cut_to_what_a_losing_short_leaves(tmp_path):
    """30 coins short lose 1,500 and are paid 3, so they are 4,500 of an equity of 8,503."""
    async with on_perpetuals(tmp_path) as bot:
        token = await new_agent(bot, "alerts", 1)

        async def send(ticker, weight):
            alert = {"token": token, "ticker": ticker, "weight": weight}
            return await bot.client().post("webhook", content=json.dumps(alert))

        await send(A, -0.3)
        await bot.advance(squeeze.BARS_BEFORE_THE_GAP + 2)
        assert (await send(B, 0.75)).status_code == 422
        (await send(B, 0.7)).raise_for_status()
        (answer,) = bot.executor._running.portfolios.states["alerts"].posted
    assert answer.targets[B].weight == pytest.approx(1 - 4_500 / 8_503)


async def test_a_wiped_out_portfolio_is_told_of_unasked_and_breaks_no_answer(tmp_path, capsys):
    with served((chats := Chats()).app) as url:
        values = {
            "notify.webhook_url": url,
            "notify.kinds": "summary",
            "portfolios.main.strategy": "external",
            "portfolios.main.broker": {"max_leverage": 5},
        }
        async with on_perpetuals(tmp_path, values) as bot:
            await bot.enter("idle", "external")
            await bot.http.put("portfolios/main/targets", json={"weights": {A: -4}})
            await bot.advance(squeeze.BARS_BEFORE_THE_GAP + 2)
            answers = {path: await bot.get(path) for path in ("status", "portfolio", "performance")}
            *_, sale = await bot.items("fills")
            story, payments = await bot.get(f"decisions/{sale['decision_id']}"), await bot.items("payments")
            refused = await bot.http.put("portfolios/main/targets", json={"weights": {A: 1}})
            sheet, metrics = await bot.http.get("standings.html"), await bot.http.get(f"{bot.url}/metrics")
            await until(lambda: chats.posts, "the notice")
    ((_, notice),) = chats.posts
    assert (notice["kind"], f"{A} at 150" in notice["text"]) == ("liquidation", True)
    assert (story["reason"], sale["effect"], story["waterfall"]["position_after"]) == (
        "liquidation",
        "close",
        0,
    )
    # 400 coins lose 50 each, against 10,000 and 40 of funding.
    assert [(each["kind"], float(each["amount"])) for each in payments] == [
        ("funding", 40),
        ("insurance", 9_960),
    ]
    assert [each["shared"]["rank"] for each in answers["performance"]["standings"]] == [2, 1]
    assert "trades no more" in refused.text and "wiped out" in sheet.text
    for name, value in {"liquidations": 1, "leverage": 0, "funding": -40, "liquidation_distance": 1}.items():
        assert f'remem_portfolio_{name}{{portfolio="main"}} {value:.1f}' in metrics.text
    print_status("", **answers)
    assert "The bot is halted for good. A liquidation has left nothing." in words_of(capsys)
