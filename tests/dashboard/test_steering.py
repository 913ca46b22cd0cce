"""Commands, orders' fates, events and the market's place, over REST and in a browser."""

import asyncio
import csv
import re
import threading
from contextlib import contextmanager
from urllib.parse import parse_qsl

import httpx2
import pytest
from fastapi import FastAPI
from playwright.sync_api import expect

from remem.contracts.executor import ExecutorApi
from remem.home import Home
from remem.runtime.rpc import RpcClient, rpc_router
from remem.times import HOUR, MINUTE, iso, parse_time
from remem_gateway.standings.daily_summaries import ranking_of
from remem_gateway.standings.leaderboard import Leaderboard
from tests.dashboard.reading import card, figure, refresh, traces, visit
from tests.support.bots import settings_for
from tests.support.markets import scenario, simulator_of
from tests.support.processes import eventually
from tests.support.servers import served
from tests.support.watched_bot import WatchedBot

SEESAW = """
from remem.strategies import Strategy

class Seesaw(Strategy):
    turn = 0

    def targets(self, market, portfolio):
        self.turn += 1
        return dict(zip(["BTCUSDT", "ETHUSDT"], [0.1, 0.3][:: (-1) ** self.turn]))
"""
NOT_NEEDED = ("no_memory", "no_strategy", "slow_trend", "debate", "trend")


@pytest.fixture(scope="module")
def bot(tmp_path_factory):
    """`seesaw` buys one symbol and sells the other on every bar. Early on, `hold` was told to sell ETH."""
    folder, whole = tmp_path_factory.mktemp("steering"), scenario(hours=26, history_days=5)
    whole = whole._replace(market=[each.resampled(15 * MINUTE) for each in whole.market])
    (folder / "seesaw.py").write_text(SEESAW)
    portfolios = {name: {"enabled": False} for name in NOT_NEEDED} | {"main": {"strategy": "constant"}}
    seesaw = {"seesaw": {"strategy": str(folder / "seesaw.py")}}
    early = whole._replace(market=[each.between(end=whole.live_from + HOUR) for each in whole.market])

    @contextmanager
    def replay(market, portfolios):
        values = {"market.interval": "15m", "portfolios": portfolios, "gate.band": 0, "gate.min_band": 0}
        with (
            served(simulator_of(market)) as url,
            WatchedBot(settings_for(url, market.symbols, values), Home(folder / "home")) as bot,
        ):
            bot.api.wait_for_the_end()
            yield bot

    with replay(early, portfolios) as bot:
        for name in ("hold", "constant"):
            bot.api.post("control/flatten", params={"portfolio": name, "symbol": "ETHUSDT"})
    with replay(whole, portfolios | seesaw | {"constant": {"params": {"exposure": 0.6}}}) as bot:
        yield bot


def place_of(page):
    return dict(parse_qsl(page.url.partition("?")[2]))


def test_orders_that_a_pause_cancelled_are_not_shown_as_trades(page, bot):
    where = {"portfolio": "seesaw"}
    pending = bot.api.all("decisions", order_status="pending", **where)
    assert sorted(each["action"] for each in pending) == ["BUY", "SELL"]
    visit(page, "portfolios/seesaw", "seesaw")
    page.get_by_role("button", name="Pause").click()
    expect(page.get_by_role("status")).to_contain_text(re.compile(r"The pending sale of \w+ is cancelled"))
    expect(card(page, "Events")).to_contain_text("The pending sale of")

    text = bot.api.http.get("decisions.csv", params=where | {"trades_only": True}).text
    statuses = {int(row["id"]): row["order_status"] for row in csv.DictReader(text.splitlines())}
    assert [statuses[each["id"]] for each in pending] == ["cancelled"] * 2
    filled = {each["id"] for each in bot.api.all("decisions", order_status="filled", **where)}
    assert filled == {each["decision_id"] for each in bot.api.all("fills", **where)}
    for each in pending:
        why = bot.api.get(f"decisions/{each['id']}")["why"]
        assert re.match(r"Ordered a (purchase|sale) of .* The order was cancelled unfilled\.$", why)

    visit(page, "decisions?portfolio=seesaw&show=trades", "Matching decisions")
    expect(page.locator("tbody tr:nth-child(-n+3) [data-label=Status]")).to_have_text(
        ["cancelled", "cancelled", "filled"]
    )
    page.get_by_label("Show").select_option("cancelled")
    expect(page.locator("tbody tr")).to_have_count(2)


def test_a_sale_of_one_symbol_has_its_own_reason(page, bot):
    (sale,) = bot.api.all("decisions", portfolio="hold", side="SELL")
    (trip,) = bot.api.all("round-trips", portfolio="hold")
    assert sale["reason"] == trip["exit_reason"] == "manual_exit"
    visit(page, f"decisions/{sale['id']}", "Sold ETHUSDT")
    expect(page.locator(".intro p")).to_have_text("You asked to close this position.")
    expect(card(page, "What it wanted")).to_contain_text("Override: you sold this symbol")


def test_a_symbols_pause_outlasts_a_resume_and_a_new_standing(page, bot):
    assert {each["symbol"] for each in bot.api.all("fills", portfolio="constant")} == {"BTCUSDT"}
    visit(page, "portfolios/hold", "hold")
    page.get_by_role("button", name="Pause").click()
    page.get_by_role("button", name="Resume", exact=True).click()
    expect(page.get_by_role("status")).to_have_text("Resumed. Still paused, until resumed by name: ETHUSDT.")
    page.get_by_role("button", name="Resume ETHUSDT").click()
    expect(page.get_by_text("ETHUSDT is paused")).to_have_count(0)


def test_a_command_that_a_frozen_executor_reads_too_late_is_never_carried_out(page, bot, answer):
    app, thawed, replies = FastAPI(), threading.Event(), []
    app.include_router(rpc_router(ExecutorApi, bot.services["executor"], "token"))

    async def frozen(scope, receive, send):
        async def note(message):
            replies.append(message.get("status"))

        if scope["type"] == "http":
            request = await receive()
            await asyncio.to_thread(thawed.wait, 60)
            await app(scope, lambda: asyncio.sleep(0, request), note)

    with served(frozen) as url:
        visit(page, "portfolios/main", "main")
        executor = RpcClient(ExecutorApi, "executor", url, "token", timeout_s=0.2)
        answer("executor", "control", executor.control)
        with page.expect_response("**/control/pause*") as reply:
            page.get_by_role("button", name="Pause").click()
        assert (reply.value.status, reply.value.json()["error"]["code"]) == (504, "outcome_unknown")
        expect(page.get_by_role("status")).to_contain_text("not known whether this was carried out")
        thawed.set()
        assert eventually(lambda: replies)[0] == 503
        bot.on_its_loop(executor.close())
    assert bot.services["executor"].control.await_count == 1
    page.faults[:] = [each for each in page.faults if "status of 504" not in each]


def test_a_command_that_was_given_up_on_while_the_gateway_was_frozen_is_dropped(bot):
    is_frozen, thawed = threading.Event(), threading.Event()

    async def freeze():
        is_frozen.set()
        thawed.wait(60)

    freezing = threading.Thread(target=bot.on_its_loop, args=[freeze()])
    freezing.start()
    is_frozen.wait(60)
    with pytest.raises(httpx2.TimeoutException):
        bot.api.http.post("control/flatten", timeout=0.1)
    thawed.set()
    freezing.join()
    bot.api.post("control/clear-halt")
    assert [each["text"] for each in bot.api.all("events", kind="control")] == ["There was no halt to clear."]


def test_a_command_whose_answer_is_lost_is_told_as_unknown_and_the_page_shows_what_happened(page, bot):
    def lose_the_answer(route):
        bot.api.post("control/pause", params={"portfolio": "constant"})
        route.fulfill(body="")

    visit(page, "portfolios/constant", "constant")
    page.route("**/control/*", lose_the_answer, times=1)
    page.get_by_role("button", name="Pause").click()
    expect(page.get_by_role("status")).to_contain_text("not known whether this was carried out")
    expect(card(page, "Events")).to_contain_text("Paused:")


def test_summaries_are_kept_apart_from_other_events_and_rank_by_lead(page, bot):
    (summary,) = eventually(lambda: [e for e in bot.api.all("events", kind="day") if "Ranked" in e["text"]])
    ranked = re.findall(r"(\d)\. (\w+) ([+-][\d.]+\d)", summary["text"].partition("over the yardstick")[2])
    assert {name for _, name, _ in ranked} == {"main", "hold", "constant", "seesaw"}
    assert ranked == sorted(ranked, key=lambda each: -float(each[2]))
    assert ranked[-1][:2] == ("4", "seesaw")
    assert bot.api.http.get("events", params={"kind": "days"}).status_code == 422

    visit(page, "events", "Events of main")
    expect(page.get_by_text("on the day")).to_have_count(0)
    page.get_by_label("Kind").select_option("day")
    expect(page.locator("[data-label='What happened']")).to_have_text([f"Daily summary {summary['text']}"])


def test_the_summarys_ranks_and_leads_are_the_leaderboards(bot):
    gateway = bot.services["gateway"]
    board = bot.on_its_loop(Leaderboard(gateway.peers, lambda: gateway.settings).compare(2))
    told = re.findall(r"(\d)\. (\w+) ([+-][\d.]+\d)", ranking_of(board))
    shown = {each["portfolio"]: each["shared"] for each in bot.api.get("performance")["standings"]}
    assert {name: (int(rank), float(lead)) for rank, name, lead in told} == {
        name: (each["rank"], round(100 * each["lead"], 2)) for name, each in shown.items()
    }


def test_the_markets_zoom_is_in_the_address_and_decides_what_is_in_view(page, bot):
    def expect_the_fills_of(place):
        start, end = (parse_time(place[key]) for key in ("start", "end"))
        fills = bot.api.all("fills", portfolio="seesaw", symbol="ETHUSDT")
        count = sum(start <= parse_time(each["time"]) <= end for each in fills)
        assert 0 < count < len(fills)
        expect(card(page, "Fills in view").locator("tbody tr")).to_have_count(count)
        traces(chart)
        shown = chart.evaluate("chart => chart.layout.xaxis.range")
        assert [*map(parse_time, shown)] == pytest.approx([start, end], abs=1000)
        return count

    visit(page, "market?symbol=ETHUSDT&portfolio=seesaw", "ETHUSDT")
    chart = page.get_by_role("figure", name="Candles")
    chart.locator("[data-title='Zoom in']").click()
    page.wait_for_url("**start=*")
    count = expect_the_fills_of(place := place_of(page))
    refresh(page)
    assert sum(figure(each["name"]) for each in traces(chart)[1:3]) == count

    card(page, "Fills in view").locator("tbody a").first.click()
    expect(card(page, "The fill")).to_be_visible()
    page.go_back()
    assert place_of(page) == place
    expect_the_fills_of(place)
    chart.locator("[data-title='Autoscale']").click()
    expect(page.get_by_text("to the newest candle")).to_be_visible()
    assert place_of(page) == {"symbol": "ETHUSDT", "portfolio": "seesaw"}


def test_a_decisions_link_opens_the_candles_around_it(page, bot):
    page.set_viewport_size({"width": 390, "height": 800})
    first = bot.api.all("decisions", portfolio="hold", side="SELL")[0]
    visit(page, f"decisions/{first['id']}", "ETHUSDT")
    page.get_by_role("link", name="ETHUSDT at").click()
    chart = page.get_by_role("figure", name="Candles")
    times = traces(chart)[0]["x"]
    assert (len(times), times[30]) == (60, iso(parse_time(first["time"])))
    expect(chart.locator(".annotation")).to_have_text([first["time"][:16].replace("T", " ")])
    expect(card(page, "Fills in view").locator("tbody tr")).to_have_count(2)
