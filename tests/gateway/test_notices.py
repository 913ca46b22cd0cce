"""What a running bot with several portfolios sends to the webhook and the event stream."""

import asyncio
import json
import re
from decimal import Decimal
from unittest.mock import AsyncMock

import pytest

from remem.contracts.executor import Event, TradeFilter
from remem.errors import UserError
from remem.home import Home
from remem_gateway.stream import Broadcast
from remem_reasoning.service import ReasoningService
from tests.support import brackets
from tests.support.bots import as_environment, make_settings, running, settings_for, until
from tests.support.markets import simulator_of, whole_number_market
from tests.support.processes import free_port, remem
from tests.support.receivers import Chats
from tests.support.servers import served
from tests.support.skills import skill, standings

SERVICES = ("feed", "memory", "reasoning", "executor", "gateway")
DASHBOARD = "https://bot.example.org"
WITHOUT_A_MODEL = {
    "market.interval": "15m",
    "portfolios.main.strategy": "sma",
    "portfolios.main.params": {"fast": 2, "slow": 6},
    "portfolios.no_memory.enabled": False,
    "portfolios.no_strategy.enabled": False,
}


@pytest.fixture
def chats():
    with served((chats := Chats()).app) as chats.url:
        yield chats


async def replay(home, chats, values):
    """Returns the fills of main, oldest first, once the day's summary has come."""
    market = whole_number_market(hours=26)
    values = WITHOUT_A_MODEL | {"notify.webhook_url": chats.url, "notify.dashboard_url": DASHBOARD} | values
    with served(simulator_of(market)) as url:
        async with running(settings_for(url, market.symbols, values), Home(home), SERVICES) as bot:
            await until(lambda: any(body["kind"] == "summary" for _, body in chats.posts), "the summary")
            return (await bot["executor"].fills(TradeFilter(), 1_000, None)).items[::-1]


def of_kind(chats, kind):
    return [body for _, body in chats.posts if body["kind"] == kind]


async def test_a_fill_gives_its_reason_the_position_left_and_a_link_and_only_mains_are_sent(tmp_path, chats):
    fills, told = await replay(tmp_path, chats, {}), of_kind(chats, "fill")
    assert {body["fill"]["side"] for body in told} == {"BUY", "SELL"}
    position = Decimal(0)
    for fill, body in zip(fills, told, strict=False):
        # The fee of a purchase is taken in the coin.
        position += fill.quantity - fill.fee if fill.side == "BUY" else -fill.quantity
        left = re.search(r"The position is (?:closed|now ([\d.]+), or [\d.]+% of equity)", body["text"])
        assert (body["fill"]["id"], body["portfolio"], Decimal(left[1] or 0)) == (fill.id, "main", position)
        assert re.search(r"Why: .*target", body["text"])
        assert body["text"].endswith(f" {DASHBOARD}/#/decisions/{fill.decision_id}")
    (summary,) = of_kind(chats, "summary")
    assert all(
        re.search(rf"\d\. {name} [+-][\d.]+", summary["text"]) for name in ("main", "hold", "constant")
    )


@pytest.mark.slow
async def test_resting_orders_are_told_of_when_they_fill_and_not_when_they_are_placed(tmp_path, chats):
    strategy = {"portfolios.main.strategy": brackets.__file__, "portfolios.main.params": {"reach": 0.004}}
    fills, told = await replay(tmp_path, chats, strategy), of_kind(chats, "fill")
    wordings = {
        "limit": r"Bought .*, by a limit order in the bar of .* When it was placed: the position was 0",
        "stop": r"Sold .*, by a stop in the bar of .* Why: the price fell to the strategy's stop at \d",
        "take_profit": r"Sold .*, by a take-profit in the bar of .* Why: the price rose through",
    }
    assert {body["fill"]["priced_by"] for body in told} == set(wordings)
    for fill, body in zip(fills, told, strict=False):
        assert body["fill"]["id"] == fill.id
        assert re.search(wordings[fill.priced_by], body["text"])
        if fill.side == "BUY":  # its stop may have sold it within the same bar
            assert not re.search(r"is closed|or 0\.0% of equity", body["text"])


async def test_another_portfolio_is_told_of_by_name_when_asked_for(tmp_path, chats):
    await replay(tmp_path, chats, {"notify.portfolios": "hold"})
    (body,) = of_kind(chats, "fill")
    assert body["portfolio"] == "hold"
    assert "Portfolio hold. Bought" in body["text"]


@pytest.mark.slow
async def test_a_first_verdict_is_told_once_though_the_bot_restarts(tmp_path, chats, monkeypatch):
    market, skills = whole_number_market(hours=1), []
    values = WITHOUT_A_MODEL | {"notify.webhook_url": chats.url, "notify.dashboard_url": DASHBOARD}
    monkeypatch.setattr("remem_gateway.notifications.first_verdicts.GATHER_S", 0)
    monkeypatch.setattr(ReasoningService, "skill", AsyncMock(side_effect=lambda: standings(*skills)))
    with served(simulator_of(market)) as url:
        for name in ("recall", "network"):
            skills.append(skill(name, 0.05))
            async with running(settings_for(url, market.symbols, values), Home(tmp_path), SERVICES):
                await until(lambda: len(of_kind(chats, "skill")) == len(skills), "the verdict")
    texts = [body["text"] for body in of_kind(chats, "skill")]
    assert [re.findall(r"(\w+): against chance", text) for text in texts] == [["recall"], ["network"]]
    assert texts[0].endswith(f" {DASHBOARD}/#/skill")


def test_a_portfolio_that_does_not_exist_cannot_be_notified():
    with pytest.raises(UserError, match="there is no portfolio mian"):
        make_settings({"notify.portfolios": "mian"})


@pytest.mark.parametrize(
    ("asked", "heard"), [(["main"], ["main"]), (["mine"], ["mine"]), (["*"], ["main", "mine"])]
)
async def test_the_stream_carries_the_portfolios_asked_for_and_what_all_share(asked, heard):
    broadcast = Broadcast(lambda: ["main", "mine"])
    frames = await broadcast.listen(["event"], asked)
    for portfolio in ("main", "mine", None):
        event = Event(id=1, time=0, kind="control", text=portfolio or "all", portfolio=portfolio or "main")
        broadcast.publish("event", [event], portfolio)
    await anext(frames)
    texts = [json.loads(data)["text"] for data in re.findall("data: (.*)", await anext(frames))]
    assert texts == [*heard, "all"]
    with pytest.raises(UserError, match="Choose among main, mine"):
        await broadcast.listen(["event"], ["mian"])


async def test_a_bot_that_cannot_reach_the_exchange_exits_with_one_line_and_a_notification(
    tmp_path, chats, monkeypatch
):
    values = {"exchange.rest_url": f"http://127.0.0.1:{free_port()}", "notify.webhook_url": chats.url}
    for name, value in as_environment(values).items():
        monkeypatch.setenv(name, value)
    result = await asyncio.to_thread(remem, "run", "--home", tmp_path, "--port", 0, timeout=120)
    assert (result.returncode, result.stderr.count("\n")) == (1, 1), result.stderr
    assert "remem demo" in result.stderr
    (text,) = chats.texts()
    assert "The bot has stopped. Cannot reach" in text
