"""Entering, following and showing competitors in a browser, on a demo that runs as a child process."""

import json
import re
import shlex

import httpx2
import pytest
from playwright.sync_api import expect

from remem.settings.portfolios import DEFAULT_PORTFOLIOS
from remem.times import iso
from tests.dashboard.reading import card, refresh, traces, visit
from tests.support.arena import LIVE_FROM
from tests.support.bots import Demo
from tests.support.markets import write_market
from tests.support.processes import eventually, remem
from tests.support.ranked_markets import coins
from tests.support.servers import LanguageModel, completion, openai_error, position, served

KEY = "sk-pasted-0123456789abcdef"
SIZES = {"bold": (0.4, 0.08), "timid": (0.1, 0.03)}
"""By portfolio: the weight and the stop that its model asks for."""
INSTRUCTIONS = "Trade as {} would. <script>document.title = 'run'</script>"
NOTE = "<i>A note to myself.</i>"
SETTINGS = {f"portfolios.{name}.enabled": False for name in DEFAULT_PORTFOLIOS if name != "main"} | {
    "portfolios.main.strategy": "constant",
    "embedding.provider": "hashing",
}


@pytest.fixture(scope="module")
def server(markup):
    def turn(body, assets):
        weight, stop = SIZES.get(body["model"].rpartition("/")[2], (0, None))
        asked = {assets[0]: position(weight, stop, 0.5, markup), "<u>nothing</u>": position(0.1)}
        return {"positions": asked, "note": NOTE}

    model = LanguageModel()
    model.turn = turn
    with served(model.app) as model.url:
        yield model


@pytest.fixture(scope="module")
def bot(tmp_path_factory):
    """An hourly bar each second, for longer than the tests can take."""
    folder = tmp_path_factory.mktemp("arena")
    data = write_market(folder / "data", coins(8, 60 * 24))
    pace = "--live-from", iso(LIVE_FROM), "--speed", 3_600
    with Demo(folder, "--data", data, *pace, settings=SETTINGS) as demo:
        demo.api.wait_for_decisions(16)
        yield demo


def form_of(page):
    return page.get_by_role("form", name="New portfolio")


def describe_a_model(page, server, name):
    form = form_of(page)
    form.get_by_label("Who decides").select_option("model")
    form.get_by_label("Name", exact=True).fill(name)
    form.get_by_label("Provider").select_option("other")
    form.get_by_label("Server's address").fill(server.url)
    form.get_by_label("Model's id").fill(f"/home/someone/models/{name}")
    form.get_by_label("Key").fill(KEY)
    form.get_by_label("Instructions").fill(INSTRUCTIONS.format(name))
    return form


def start(form, name):
    form.get_by_role("button", name="Start").click()
    expect(form).to_contain_text(f"{name} is entered")


def typed(page):
    return page.evaluate("[...document.querySelectorAll('input, textarea')].map(each => each.value)")


def has_no_markup(page):
    return page.locator("main").locator("img, script, u, blockquote *, i:not(:empty)").count() == 0


@pytest.fixture(scope="module")
def rivals(tab, bot, server):
    """Both are entered through the form, and have been scored in a round."""
    visit(tab, "enter", "Enter the arena")
    for name in SIZES:
        form = describe_a_model(tab, server, name)
        expect(form).to_contain_text("About 6 calls a day")
        form.get_by_role("button", name="Test the model").click()
        expect(form).to_contain_text(f"{name} took a turn")
        start(form, name)
    assert KEY not in [*typed(tab), *re.findall(KEY, tab.content() + tab.url)]
    assert tab.evaluate("localStorage.length + sessionStorage.length") == 0

    def scored():
        return {each["name"] for each in bot.api.get("skill")["items"] if each["rounds"]}

    eventually(lambda: scored() >= SIZES.keys(), what="their rounds")


def test_two_models_trade_their_own_ways_appear_in_both_rankings_and_outlive_a_kill(
    page, bot, server, rivals
):
    assert server.keys == {f"Bearer {KEY}"}
    for name, (weight, stop) in SIZES.items():
        bought = bot.api.all("decisions", portfolio=name, side="BUY")[0]
        assert bought["target_weight"] == pytest.approx(weight)
        held = bot.api.get("portfolio", portfolio=name)
        (order,) = (each for each in held["orders"] if each["kind"] == "stop")
        turns = bot.api.get("debates", portfolio=name)["items"]
        stops = [each["answer"]["positions"][0]["price"] * (1 - stop) for each in turns]
        assert any(float(order["price"]) == pytest.approx(each) for each in stops)

    visit(page, "", "")
    board, since = card(page, "Leaderboard"), bot.api.get("performance")["start_times"]
    expect(board.locator("tr:has(.rank)")).to_have_count(3)
    expect(board).to_contain_text(f"since {since[-1][:16].replace('T', ' ')}. A rank is no verdict.")
    curves = {each["name"]: each for each in traces(page.get_by_role("figure", name="Return"))}
    assert (curves["timid"]["x"][0], curves["timid"]["y"][0]) == (since[-1], 0)
    board.get_by_label("Ranked since").select_option(since[0])
    expect(board.locator("tr:has(.rank) a")).to_have_text(["main"])
    expect(board.locator("tr:not(:has(.rank)) a")).to_have_text(list(SIZES))
    visit(page, "skill", "")
    for entrant in SIZES:
        expect(card(page, "Skill").get_by_role("link", name=entrant, exact=True)).to_be_visible()

    page.goto("about:blank")
    before, _ = bot.api.get("performance")["standings"], bot.stop()
    server.chats.clear()
    bot.start()
    eventually(lambda: len({chat["model"] for chat in server.chats}) == 2, what="both models' next turns")
    after = bot.api.get("performance", ended=True)["standings"]
    assert [each["started_at"] for each in after] == [each["started_at"] for each in before]
    assert KEY not in bot.log.read_text()


def test_a_fill_leads_to_its_turn_and_all_that_a_model_says_stays_text(page, bot, rivals, markup):
    visit(page, "portfolios/bold", "bold")
    expect(card(page, "Its instructions").locator("blockquote")).to_have_text(INSTRUCTIONS.format("bold"))
    expect(card(page, "The model's budget")).to_contain_text("at the next turn")
    expect(card(page, "Latest turns").locator("tbody tr").first).to_contain_text(NOTE)
    assert has_no_markup(page)
    visit(page, f"decisions/{bot.api.all('fills', portfolio='bold')[0]['decision_id']}", "Bought")
    reason = card(page, "The model's reason")
    expect(reason.locator("blockquote")).to_have_text(markup)
    assert has_no_markup(page)
    reason.get_by_role("link", name="Turn").click()
    expect(card(page, "What it asked for").locator("td")).to_contain_text(["40.0%", "8.0% below", markup])
    expect(card(page, "Its mistakes")).to_contain_text("nothing")
    (exchange,) = bot.api.get(f"debates/{page.url.split('/')[-1]}")["exchanges"]
    shown = card(page, "The prompt and the reply").locator("pre").all_text_contents()
    assert shown == [exchange[part] for part in ("system", "prompt", "reply")]
    assert has_no_markup(page)


def test_a_turn_that_failed_says_why(page, bot, server, rivals):
    def failed():
        return [each for each in bot.api.get("debates", portfolio="timid")["items"] if each["degraded"]]

    server.refuse = lambda body: body["model"].endswith("timid") and completion("<u>No.</u>")
    turn = eventually(failed, what="a failed turn")[0]
    server.refuse = lambda body: None
    visit(page, "debates?portfolio=timid", "Turns of timid")
    row = page.get_by_role("row").filter(has=page.locator(f"a[href='#/debates/{turn['id']}']"))
    expect(row).to_contain_text("no usable answer")
    row.get_by_role("link").click()
    expect(page.locator("main > .banner")).to_contain_text("gave no answer")
    expect(page.locator("pre").last).to_have_text("<u>No.</u>")


def test_the_standings_file_loads_nothing_and_tells_nothing_private(page, bot, rivals, tmp_path):
    written = remem("standings", tmp_path / "standings.html", "--home", bot.home.root)
    assert written.returncode == 0, written.stderr
    visit(page, "", "")
    with page.expect_download() as download:
        page.get_by_role("link", name="Download the standings").click()
    for text in ((tmp_path / "standings.html").read_text(), download.value.path().read_text()):
        assert not re.search(r"<script|https?:|/home/someone|Trade as|note to myself", text)
    with page.context.browser.new_context(offline=True) as context:
        sheet, requests = context.new_page(), []
        sheet.on("request", lambda request: requests.append(request.url))
        sheet.goto((tmp_path / "standings.html").as_uri())
        assert requests == [sheet.url]
        expect(sheet.locator(".label").first).to_contain_text("Simulated market")
        expect(sheet.locator("polyline")).to_have_count(3)
        for title in ("ranked by their lead since", "Forecast skill"):
            for name in SIZES:
                expect(sheet.locator("section", has_text=title).locator("table")).to_contain_text(name)


def test_a_read_only_link_shows_results_without_controls_or_errors_until_it_is_revoked(page, bot, rivals):
    visit(page, "", "")
    page.get_by_role("button", name="Make a read-only link").click()
    link = card(page, "Show these results").locator("pre").inner_text()
    decision = bot.api.all("fills", portfolio="bold")[0]["decision_id"]
    with page.context.browser.new_context(base_url=bot.api.url) as context:
        guest, refused = context.new_page(), []
        guest.on("response", lambda reply: reply.status >= 400 and refused.append(reply.url))
        guest.on("pageerror", lambda error: refused.append(str(error)))
        guest.goto(link)
        for address, title in {
            "": "Leaderboard",
            "portfolios/bold": "Positions",
            f"decisions/{decision}": "The fill",
            "market?portfolio=bold": "Price",
            "forecasts/1": "The coins, best first",
            "debates": "This page is the owner's",
        }.items():
            guest.goto(f"/#/{address}")
            expect(card(guest, title)).to_be_visible()
            closed = (
                "a[href^='#/debates'], a[href^='#/memory'], a[href^='#/enter'], "
                "main button:not(.modebar-btn, .legend *)"
            )
            expect(guest.locator(closed).filter(visible=True)).to_have_count(0)
            assert not re.search("Trade as|note to myself", guest.content())
        assert refused == []
        visit(page, "enter", "Enter")
        card(page, "Tokens and links").get_by_role("row", name="Only read").get_by_role("button").click()
        expect(page.get_by_role("status")).to_have_text("It is revoked.")
        assert guest.request.get("/api/v1/session").json().get("scope") != "read"


def test_an_agents_token_outlasts_refreshes_and_its_commands_work_as_pasted(page, bot, markup):
    visit(page, "enter", "Enter")
    form = form_of(page)
    form.get_by_label("Who decides").select_option("external")
    form.get_by_label("Name", exact=True).fill("agent")
    start(form, "agent")
    shown = card(page, "The token of agent").locator("pre")
    expect(shown).to_have_count(5)
    refresh(page)
    token, curl, mcp, webhook, message = shown.all_inner_texts()
    _, _, method, url, _, bearer, _, kind, _, body = shlex.split(curl.replace("\\\n", ""))
    with httpx2.Client(trust_env=False) as http:
        headers = dict(each.split(": ") for each in (bearer, kind))
        assert http.request(method, url, headers=headers, content=body).is_success
        assert http.post(webhook, json=json.loads(message) | {"weight": 0.5, "reason": markup}).is_success
        door = json.loads(mcp)["mcpServers"]["remem"]
        ask, accept = (
            {"jsonrpc": "2.0", "id": 1, "method": "tools/list"},
            "application/json, text/event-stream",
        )
        assert http.post(door["url"], headers=door["headers"] | {"accept": accept}, json=ask).is_success
    page.get_by_role("button", name="I have saved it").click()
    expect(shown).to_have_count(0)
    assert token not in page.content()

    def bought():
        return [each for each in bot.api.all("decisions", portfolio="agent") if each["target_weight"] == 0.5]

    visit(page, f"decisions/{eventually(bought)[0]['id']}", "USDT")
    expect(card(page, "The agent's reason").locator("blockquote")).to_have_text(markup)


def test_what_is_typed_outlasts_refreshes_and_errors_and_a_half_done_start_can_be_retried(page, bot, server):
    visit(page, "enter", "Enter")
    form = describe_a_model(page, server, "main")
    page.route("**/api/v1/models", lambda route: route.fulfill(status=503, json={"error": {"message": ""}}))
    refresh(page)
    expect(card(page, "Models")).to_have_count(0)
    page.unroute("**/api/v1/models")
    expect(form.get_by_label("Instructions")).to_be_focused()
    server.refuse = lambda body: body["model"].endswith("main") and openai_error(401, "Wrong key.")
    form.get_by_role("button", name="Test the model").click()
    expect(form.locator(".banner.bad")).to_contain_text("gave no answer")
    server.refuse = lambda body: None
    form.get_by_role("button", name="Start").click()
    expect(form.locator(".banner.bad")).to_contain_text("Portfolio main is the settings file's")
    assert {"main", KEY, INSTRUCTIONS.format("main")} <= set(typed(page))

    def refuse(route):
        if route.request.method == "POST":
            return route.fulfill(status=422, json={"error": {"message": "Not now."}})
        return route.fallback()

    form.get_by_label("Name", exact=True).fill("second")
    page.route("**/api/v1/portfolios", refuse)
    form.get_by_role("button", name="Start").click()
    expect(form.locator(".banner.bad")).to_contain_text("Not now.")
    page.unroute("**/api/v1/portfolios")
    assert KEY not in typed(page)
    start(form, "second")
    models = {each["name"]: each["portfolios"] for each in bot.api.get("models")["items"]}
    assert {name: runs for name, runs in models.items() if "second" in name} == {"second": ["second"]}

    row = card(page, "Models").get_by_role("row", name=re.compile("^second"))
    row.get_by_text("Replace its key").click()
    row.get_by_label("New key of second").fill(KEY[::-1])
    row.get_by_role("button", name="Replace").click()
    eventually(lambda: f"Bearer {KEY[::-1]}" in server.keys, what="a call with the new key")
    assert KEY[::-1] not in typed(page)


def test_a_retired_standing_is_folded_away_has_no_controls_and_leads_to_its_successor(page, bot):
    def enter(exposure):
        visit(page, "enter", "Enter")
        form = form_of(page)
        form.get_by_label("Who decides").select_option("built-in")
        form.get_by_label("Name", exact=True).fill("plain")
        form.get_by_label("Strategy", exact=True).select_option("constant")
        form.get_by_label("Parameters").fill(f"exposure = {exposure}")
        start(form, "plain")
        eventually(lambda: bot.api.get("portfolio", portfolio="plain")["fills"], what="its first fill")

    enter(0.2)
    listed = card(page, "Portfolios")
    expect(listed.get_by_role("row", name=re.compile("^main"))).to_contain_text("settings file")
    listed.get_by_role("row", name=re.compile("^plain")).get_by_role("button", name="Retire").click()
    expect(page.get_by_role("status")).to_contain_text("is retired")
    enter(0.6)
    visit(page, "", "")
    page.get_by_text("1 standing that has ended").click()
    row = page.get_by_role("row", name="plain@1")
    lead = row.locator(".lead b").first.inner_text().removesuffix(" pts")
    row.get_by_role("link").click()
    expect(page.locator("h1")).to_contain_text("plain@1 ended at")
    expect(page.locator(".intro")).to_contain_text(f"Its lead was {lead} points")
    expect(page.locator("main button:not(.modebar-btn, .legend *)")).to_have_count(0)
    page.locator("main .banner").get_by_role("link", name="plain", exact=True).click()
    expect(page.get_by_role("button", name="Pause")).to_be_visible()
    expect(page.locator("main")).to_contain_text("exposure 0.6")
    expect(page.locator("main .banner")).to_have_text("Before it came plain@1.")


@pytest.mark.parametrize(
    ("address", "title"),
    [
        ("", "Leaderboard"),
        ("enter", "Models"),
        ("portfolios/bold", "Latest turns"),
        ("debates?portfolio=bold", "Newest first"),
    ],
)
def test_nothing_is_off_the_screen_of_a_phone(page, rivals, address, title):
    page.set_viewport_size({"width": 390, "height": 800})
    page.goto(f"/#/{address}")
    expect(card(page, title)).to_be_visible()
    page.wait_for_function(
        "() => [...document.querySelectorAll('html, .scroll')].every(n => n.scrollWidth <= n.clientWidth)"
    )
