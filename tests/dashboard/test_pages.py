"""The dashboard in a browser, as a user reads and steers it."""

import csv
import math
import re
from datetime import datetime

import numpy as np
import pytest
from playwright.sync_api import expect

from remem.memory.recall import state_vectors
from remem.times import DAY, iso, parse_time
from remem_cli.output.status_view import print_status
from tests.dashboard.reading import card, figure, refresh, traces, visit
from tests.support.markets import START
from tests.support.skills import standings

REPORT = "\n\n".join(f"Part {number}.\n" + "word " * 150 + "ends." for number in range(3))


def sums(page, name):
    """Each row's figure, by its label."""
    rows = page.get_by_role("table", name=name).locator("tr")
    expect(rows.first).to_be_visible()
    return {text.split("\n")[0].split("\t")[0]: figure(text.split()[-1]) for text in rows.all_inner_texts()}


def read_waterfall(page):
    """What a reader with a pencil would check."""
    wanted, traded = sums(page, "To the target"), sums(page, "To the position after")
    *parts, target = wanted.values()
    assert sum(parts) == pytest.approx(target)
    before, *steps, after = traded.values()
    order = list(traded).index("Order") - 1
    assert steps[0] == pytest.approx(target - before)
    assert sum(steps[:order]) == pytest.approx(steps[order])
    assert before + sum(steps[order:]) == pytest.approx(after)
    return wanted


def test_the_leaderboard_ranks_by_the_lead_over_a_constant_holding(page, bot):
    standings = {each["portfolio"]: each for each in bot.api.get("performance")["standings"]}
    visit(page, "", "Too early to tell whether main beats a constant holding")
    rows = card(page, "Leaderboard").locator("tbody tr")
    ranked = sorted(standings, key=lambda name: -standings[name]["lead"]["value"])
    expect(rows.get_by_role("link")).to_have_text(ranked)
    for name, row in zip(ranked, rows.all(), strict=True):
        standing = standings[name]
        lead = standing["net_return"] - standing["constant_return"] - standing["model_bill"] / 10_000
        assert figure(row.locator(".lead b").first.inner_text()) == pytest.approx(100 * lead, abs=0.0051)
        expect(row).to_contain_text("too early to tell")
    assert standings["main"]["model_bill"] > 0
    # One that itself holds a constant part can differ from its yardstick by little more than its spreads.
    assert abs(standings["constant"]["lead"]["value"]) < 2e-4 < abs(standings["constant"]["net_return"])


def test_a_halt_is_its_portfolios_headline_and_ends_its_yardstick(page, bot):
    performance = bot.api.get("performance")
    standings = {each["portfolio"]: each for each in performance["standings"]}
    halted_at, exposure = standings["fragile"]["halted_at"], standings["fragile"]["mean_exposure"]
    assert exposure > 0.8 * standings["constant"]["mean_exposure"]
    assert (
        len(set(performance["yardsticks"]["fragile"][performance["yardstick_times"].index(halted_at) :])) == 1
    )
    visit(page, "", "main")
    expect(card(page, "Leaderboard").get_by_text(f"up to its halt on {halted_at[:10]}")).to_have_count(1)
    visit(page, "portfolios/fragile", "fragile has been halted since")
    expect(
        page.get_by_text(re.compile(f"Up to the halt it made .* with {exposure:.0%} invested"))
    ).to_be_visible()


def test_a_chart_keeps_its_zoom_and_hidden_series_and_the_page_its_selection_through_a_refresh(page, bot):
    visit(page, "", "main")
    chart = page.get_by_role("figure", name="Return")
    page.get_by_role("button", name="hold", exact=True).click()
    expect(chart.locator(".scatterlayer .trace")).to_have_count(len(traces(chart)) - 1)
    chart.locator("[data-title='Zoom in']").click()
    zoomed = chart.evaluate("chart => chart.layout.xaxis.range")
    page.locator("h1").select_text()
    bot.api.post("control/pause", params={"portfolio": "trend"})
    expect(card(page, "Leaderboard").get_by_text("paused")).to_be_visible()
    assert page.evaluate("String(getSelection())").strip() == page.locator("h1").inner_text()
    page.get_by_label("Switch between light and dark").click()
    page.wait_for_function(
        "chart => chart.layout.paper_bgcolor !== 'rgba(255,255,255,1)'", arg=chart.element_handle()
    )
    assert chart.evaluate("chart => chart.layout.xaxis.range") == zoomed
    assert [each["name"] for each in traces(chart) if each.get("visible") == "legendonly"] == ["hold"]
    bot.api.post("control/resume", params={"portfolio": "trend"})


def test_any_portfolio_can_be_opened_and_steered(page, bot):
    visit(page, "", "main")
    page.get_by_role("link", name="hold", exact=True).click()
    expect(page.locator("h1")).to_contain_text("whether hold beats")
    lines = traces(page.get_by_role("figure", name="Drawdown"))
    drawn = next(line["y"][-1] for line in lines if line["name"] == "hold")
    assert figure(page.locator(".tile", has_text="Drawdown").locator("strong").inner_text()) == pytest.approx(
        -100 * drawn, abs=0.0051
    )
    page.get_by_role("row", name="ETHUSDT").get_by_role("button", name="Sell").click()
    expect(page.get_by_text("ETHUSDT is paused")).to_be_visible()
    page.get_by_role("button", name="Pause").click()
    expect(page.get_by_role("status")).to_contain_text("Paused")
    assert [each["name"] for each in bot.api.get("portfolios")["items"] if each["paused"]] == ["hold"]
    page.get_by_role("button", name="Resume", exact=True).click()
    expect(page.get_by_role("button", name="Pause")).to_be_visible()


def test_a_trusted_tilt_adds_up_on_the_page(page, bot):
    tilt = bot.api.get("decisions", reason="tilt", trades_only=True)["items"][0]
    visit(page, f"decisions/{tilt['id']}", tilt["symbol"])
    wanted = read_waterfall(page)
    assert wanted["Policy's tilt"] != 0
    assert wanted["Target"] == pytest.approx(100 * tilt["target_weight"], abs=0.0051)
    expect(card(page, "What it wanted")).to_contain_text("Trusted 50%")
    page.get_by_text("The policy's short-term forecast").click()
    expect(page.get_by_text(re.compile("would gain that much .* clears the hurdle"))).to_be_visible()


def test_a_fill_that_a_model_ordered_leads_to_its_debate_its_prompt_and_its_bill(page, bot, markup):
    visit(page, "portfolios/model", "model")
    (spent,) = (
        each for each in bot.api.get("spending")["models"][0]["speakers"] if each["portfolio"] == "model"
    )
    budget = card(page, "The model's budget")
    assert figure(budget.locator("[data-label='Calls left today']").inner_text()) == spent["calls_left"]
    expect(budget).to_contain_text("at the next debate")

    first = bot.api.all("fills", portfolio="model")[0]
    visit(page, f"decisions/{first['decision_id']}", f"Bought {first['symbol']}")
    # An "increase" moves the target by a quarter of the symbol's half of equity.
    assert read_waterfall(page)["The debate's target"] == 12.5
    card(page, "The debate").get_by_role("link", name="Debate").click()
    expect(page.locator("main")).to_contain_text("for the portfolio model")
    expect(page.get_by_text(markup, exact=True).first).to_be_visible()
    expect(page.get_by_text(re.compile("proved (right|wrong)")).first).to_be_visible()
    exchange = bot.api.get(f"debates/{page.url.split('/')[-1]}")["exchanges"][0]
    card(page, "The prompts").locator("summary").first.click()
    expect(card(page, "The prompts").locator("pre").nth(1)).to_have_text(exchange["prompt"])
    assert page.locator("main img").count() == 0
    page.locator("main a[href^='#/memory/']").first.click()
    expect(card(page, "History")).to_be_visible()


def test_a_fill_at_a_quote_shows_its_prices_and_its_precedents(page, bot):
    visit(page, "", "main")
    card(page, "Latest fills of main").locator("tbody a").first.click()
    fill = bot.api.get("fills")["items"][0]
    expect(card(page, "The fill")).to_contain_text("At the live quote")
    middle = card(page, "The fill").get_by_role("row", name="Middle of the quote").inner_text()
    assert figure(middle) == pytest.approx(float(fill["reference_price"]))
    read_waterfall(page)

    memories = bot.api.get(f"decisions/{fill['decision_id']}")["memories"]
    followed = {each["id"]: each["outcome"]["log_return"] for each in memories}
    rose = sum(change > 0 for change in followed.values())
    expect(card(page, "Short-term precedents")).to_contain_text(
        f"After {rose} of these {len(memories)} precedents"
    )
    paths = [
        each
        for each in traces(card(page, "Short-term precedents").get_by_role("figure"))
        if "customdata" in each
    ]
    drawn = {int(path["customdata"][0].split("/")[-1]): math.log1p(path["y"][-1]) for path in paths}
    assert drawn == pytest.approx(followed, abs=1e-4)


def test_the_market_marks_and_lists_every_fill(page, bot):
    fills = bot.api.all("fills", symbol="BTCUSDT")
    visit(page, "market?interval=1h", "BTCUSDT")
    _, buys, sales, _ = traces(page.get_by_role("figure", name="Candles"))
    assert figure(buys["name"]) + figure(sales["name"]) == len(fills) > len(buys["x"]) + len(sales["x"])
    assert card(page, "Fills in view").locator("tbody tr").count() == len(fills)
    count, address = max(zip(map(int, (text or 1 for text in buys["text"])), buys["customdata"], strict=True))
    page.goto(f"/{address}")
    expect(page.locator("h1")).to_have_text("Fills of main")
    expect(page.locator("tbody tr")).to_have_count(count)


def test_round_trips_are_paged_filtered_downloaded_and_shown(page, bot):
    where = {"portfolio": "brackets"}
    trips, fills = bot.api.all("round-trips", limit=2, **where), bot.api.all("fills", **where)
    assert len(trips) > 2
    for trip, entry, sale in zip(trips, fills[::2], fills[1::2], strict=False):
        lasted = datetime.fromisoformat(sale["time"]) - datetime.fromisoformat(entry["time"])
        assert (trip["opened"], trip["closed"]) == (entry["time"], sale["time"])
        assert (trip["entry_price"], trip["exit_price"]) == (float(entry["price"]), float(sale["price"]))
        assert trip["duration_hours"] == pytest.approx(lasted.total_seconds() / 3600, abs=1e-6)
    assert bot.api.all("round-trips", start=trips[1]["closed"], **where) == trips[1:]
    assert bot.api.all("round-trips", symbol="eth/usdt", **where) == []
    stopped = [trip for trip in reversed(trips) if trip["exit_reason"] == "stop"]
    text = bot.api.http.get("round-trips.csv", params=where | {"reason": "stop"}).text
    written = [(row["closed"], float(row["net_return"])) for row in csv.DictReader(text.splitlines())]
    assert written == [(trip["closed"], trip["net_return"]) for trip in stopped] != []

    visit(page, "trades?portfolio=brackets&reason=stop", "Round trips of brackets")
    shown = [*map(figure, page.locator("[data-label='Result'] span").all_inner_texts())]
    assert shown == pytest.approx([100 * trip["net_return"] for trip in stopped], abs=0.0051)


def test_open_orders_show_in_the_api_the_status_the_portfolio_and_the_chart(page, bot, capsys):
    orders = bot.api.get("orders", portfolio="brackets", symbol="ETHUSDT")["items"]
    assert [each["kind"] for each in orders] == ["limit", "stop", "trail", "take_profit"]
    limit, _, _, take_profit = (each["price"] for each in orders)

    print_status("", bot.api.get("status"), bot.api.get("portfolio", portfolio="brackets"), None)
    printed = capsys.readouterr().out
    assert re.search(rf"ETHUSDT +limit +BUY +{orders[0]['quantity']} +{limit} ", printed)
    assert "A restart will forget self.cache." in printed

    visit(page, "portfolios/brackets", "brackets")
    assert figure(card(page, "Open orders").get_by_role("row", name="ETHUSDT Limit buy").inner_text()) == int(
        limit
    )
    visit(page, "market?portfolio=brackets&symbol=ETHUSDT", "ETHUSDT")
    chart = page.get_by_role("figure", name="Candles")
    expect(chart.locator(".annotation")).to_contain_text(["Take-profit at", "↓ Limit buy at", "↓ Stop at"])
    assert chart.evaluate("chart => chart.layout.shapes.map(line => line.y0)") == [float(take_profit)]


@pytest.mark.parametrize(
    ("reason", "how", "moved"),
    [("stop", "By a stop", "fell to the stop"), ("take_profit", "By a take-profit", "rose through")],
)
def test_a_sale_by_a_resting_order_adds_up_and_names_its_order(page, bot, reason, how, moved):
    sale = bot.api.get("decisions", portfolio="brackets", reason=reason)["items"][0]
    visit(page, f"decisions/{sale['id']}", "Sold BTCUSDT")
    expect(card(page, "The fill")).to_contain_text(how)
    expect(card(page, "What it wanted")).to_contain_text(moved)
    assert read_waterfall(page)["Target"] == 0


def test_a_limit_order_is_a_trade_only_once_it_has_filled(page, bot):
    waiting = bot.api.get("decisions", portfolio="brackets", symbol="ETHUSDT", side="BUY")["items"][0]
    visit(page, f"decisions/{waiting['id']}", "Placed a limit order to buy ETHUSDT")
    expect(card(page, "What it ordered")).to_contain_text("It waits for a price of")
    expect(card(page, "The fill")).to_have_count(0)
    filled = bot.api.all("fills", portfolio="brackets")[0]
    visit(page, f"decisions/{filled['decision_id']}", "Bought BTCUSDT")
    expect(card(page, "The fill")).to_contain_text("By its limit order")
    read_waterfall(page)


def test_back_returns_to_the_same_place_in_a_list(page):
    visit(page, "decisions", "600 decisions")
    link = page.locator("tbody a").nth(30)
    link.scroll_into_view_if_needed()
    top = link.bounding_box()["y"]
    link.click()
    expect(card(page, "What it wanted")).to_be_visible()
    page.go_back()
    expect(link).to_be_in_viewport()
    assert link.bounding_box()["y"] == pytest.approx(top, abs=2)


def test_a_note_is_added_once_corrected_and_removed(page, bot, markup):
    visit(page, "memory?kind=note", "memories")
    form = card(page, "Give the characters a note")
    form.get_by_label("Note").fill(f"Unlocks loom. {markup}")
    form.get_by_label("About").select_option("ETHUSDT")
    refresh(page)
    form.get_by_role("button", name="Add note").dblclick()
    expect(page.get_by_role("status")).to_contain_text("Added note")
    (note,) = bot.api.all("memories", kind="note")
    assert note["symbols"] == ["ETHUSDT"]

    entry = page.locator("article", has_text=f"Note {note['id']}")
    expect(entry.locator("> p")).to_have_text(f"Unlocks loom. {markup}")
    entry.get_by_text("Correct or remove").click()
    entry.get_by_label("Note").fill("The unlock is off.")
    entry.get_by_role("button", name="Save").click()
    expect(entry.locator("> p")).to_have_text("The unlock is off.")
    assert bot.api.get(f"memories/{note['id']}")["text"] == "The unlock is off."

    page.get_by_label("Search notes and headlines").fill("unlock")
    page.get_by_role("button", name="Search").click()
    expect(entry).to_contain_text("\N{MULTIPLICATION SIGN} 0.05")
    entry.get_by_text("Correct or remove").click()
    entry.get_by_role("button", name="Remove").click()
    expect(page.get_by_text("No memory matches.")).to_be_visible()


def test_the_layers_are_drawn_as_they_filled_and_as_they_fade(page, bot):
    visit(page, "memory", "memories")
    filled = {
        each["name"].lower(): each["y"]
        for each in traces(page.get_by_role("figure", name="Memories in each layer"))
    }
    assert {layer: counts[-1] for layer, counts in filled.items()} == bot.api.get("memories/stats")["layers"]
    short = next(
        each
        for each in traces(page.get_by_role("figure", name="Importance by age"))
        if each.get("name") == "Short"
    )
    assert short["y"] == pytest.approx([40 * 0.9**days for days in short["x"]], rel=1e-3)


@pytest.fixture
def add(bot, page):
    """Adds a note. All are removed afterwards."""
    yield lambda text, **more: bot.api.post("memories", json={"text": text, **more})["items"][0]
    for note in bot.api.all("memories", kind="note"):
        bot.api.http.delete(f"memories/{note['id']}")


def entry_of(page, note):
    return page.locator("article").filter(has=page.get_by_role("link", name=f"Note {note['id']}", exact=True))


def listed_precedents(shown):
    shown.get_by_text("nearest first").click()
    links = shown.locator("tbody a").evaluate_all("links => links.map((each) => each.hash)")
    return [int(each.split("/")[-1]) for each in links]


def test_times_like_a_memory_are_the_nearest_of_those_that_were_known_then(page, bot):
    episodes = bot.api.all("memories", kind="episode", timescale="fast")
    own = episodes[len(episodes) // 3]
    known = [each for each in episodes if each["known_at"] <= own["time"]]
    vectors = state_vectors(np.array([each["state"] for each in [own, *known]]))
    distances = ((vectors[1:] - vectors[0]) ** 2).sum(axis=1).tolist()
    nearest = [each for *_, each in sorted(zip(distances, (e["id"] for e in known), known, strict=True))][:20]
    visit(page, f"memory/{own['id']}", "Episode")
    page.get_by_role("link", name="Times like this one").click()
    shown = page.locator("section.card", has_text="Back to now")
    rose = sum(each["outcome"]["log_return"] > 0 for each in nearest)
    expect(shown).to_contain_text(f"After {rose} of these 20 precedents")
    assert listed_precedents(shown) == [each["id"] for each in nearest]


def test_times_like_now_are_the_nearest_in_order_with_their_likeness_for_agents_too(page, bot):
    every = bot.api.all("memories/search", 50, like="BTCUSDT")[::-1]
    likeness = sorted((each["score"]["relevancy"] for each in every), reverse=True)[:20]
    assert len(every) == len(bot.api.all("memories", kind="episode", timescale="fast"))
    assert [each["similarity"] for each in bot.api.get("precedents", symbol="BTCUSDT")["items"]] == likeness
    visit(page, "memory", "memories")
    shown = card(page, "Times like now")
    assert listed_precedents(shown) == [each["id"] for each in every[:20]]
    expect(shown.locator("[data-label=Likeness]")).to_have_text([f"{each:.2f}" for each in likeness])


def test_a_search_counts_all_its_matches_and_pages_through_them(page, add):
    ids = [add(f"Halving rumour {number}")["id"] for number in range(31)]
    visit(page, "memory?q=halving", "memories")
    shown, seen = card(page, "Browse and search"), []
    expect(shown).to_contain_text("31 matches")
    for place in ("1 to 12", "13 to 24", "25 to 31"):
        if seen:
            shown.get_by_role("link", name="Next").click()
        expect(shown).to_contain_text(f"{place} of 31")
        seen += shown.locator("article .facts a").all_inner_texts()
    assert seen == [f"Note {key}" for key in reversed(ids)]
    expect(shown.get_by_role("link", name="Next")).to_have_count(0)


def test_a_long_note_is_one_entry_that_says_when_it_ends(page, bot, add):
    visit(page, "memory?kind=note", "memories")
    form = card(page, "Give the characters a note")
    form.get_by_label("Note").fill(REPORT)
    form.get_by_label("Lasting").select_option(label="Keep 365 days")
    form.get_by_role("button", name="Add note").click()
    expect(page.locator("article")).to_have_count(1)
    (note,) = bot.api.all("memories", kind="note")
    assert (parse_time(note["kept_until"]) - parse_time(note["known_at"])) // DAY == 365
    entry = entry_of(page, note)
    expect(entry).to_contain_text(f"kept until {note['kept_until'][:10]}")
    entry.get_by_text("Correct or remove").click()
    expect(entry.get_by_label("Note")).to_have_value(REPORT)
    entry.get_by_label("Note").fill("Never mind")
    entry.get_by_role("button", name="Remove").click()
    expect(page.locator("article")).to_have_count(0)
    assert not any(bot.api.get(f"memories/{note['id'] + later}")["live"] for later in range(3))


def test_nothing_typed_is_lost_to_newer_memories_an_outage_a_failed_save_or_a_reload(page, bot, add):
    def assert_all_is_there():
        expect(typed).to_have_value("Half a thought")
        expect(entry.get_by_label("For", exact=True)).to_have_value("Guardian")
        expect(new).to_have_value("Another")

    note = add("First thought")
    visit(page, "memory?kind=note", "memories")
    entry, new = entry_of(page, note), card(page, "Give the characters a note").get_by_label("Note")
    typed = entry.get_by_label("Note")
    new.fill("Another")
    entry.get_by_text("Correct or remove").click()
    entry.get_by_label("For", exact=True).select_option("Guardian")
    typed.fill("Half a thought")
    page.reload()
    assert_all_is_there()

    typed.focus()
    bot.api.http.patch(f"memories/{note['id']}", json={"text": "Changed elsewhere"})
    refresh(page)
    expect(entry.locator("> p")).to_have_text("Changed elsewhere")
    newest = [add(f"Newer {number}") for number in range(12)][-1]
    with bot.without("reasoning"):
        refresh(page)
        expect(entry_of(page, newest)).to_be_visible()
    assert_all_is_there()
    expect(typed).to_be_focused()

    with bot.without("memory"):
        entry.get_by_role("button", name="Save").click()
        expect(page.get_by_role("status")).to_contain_text("does not answer")
        refresh(page)
        expect(page.locator("main > .banner")).to_be_visible()
        assert_all_is_there()
    refresh(page)
    expect(page.locator("main > .banner")).to_have_count(0)
    assert_all_is_there()
    entry.get_by_role("button", name="Save").click()
    expect(entry).to_have_count(0)
    saved = bot.api.get(f"memories/{note['id']}")
    assert saved == saved | {
        "text": "Half a thought",
        "character": "Guardian",
        "kept_until": note["kept_until"],
    }
    new.fill("")


def test_without_a_trial_its_page_says_why_and_the_overview_nothing(page, bot, answer):
    visit(page, "skill", "No forecast trial is running")
    expect(page.get_by_text("needs 8 coins")).to_be_visible()
    visit(page, "", "main")
    expect(card(page, "Forecast skill")).to_have_count(0)
    assert bot.api.http.get("forecasts/1").status_code == 404
    assert bot.api.http.get("skill/head-to-head", params={"name": "a", "other": "b"}).status_code == 422

    answer("reasoning", "skill", standings(last_round=None, trouble="Its history is loading."))
    visit(page, "skill", "The forecast trial has not begun")
    expect(page.get_by_text("Its history is loading.")).to_be_visible()


def test_the_overview_and_the_status_say_what_is_known_and_that_it_is_simulated(
    page, bot, trial, markup, capsys
):
    board = bot.api.get("skill")
    assert board["panel"]["first_round"] == iso(START)
    visit(page, "", f"{markup} and reversal forecast better than chance")
    expect(card(page, "Forecast skill").locator("tbody b:not(a b)")).to_have_text(
        [f"{each.score:+.3f}" for each in trial.items[:2]]
    )
    expect(card(page, "Leaderboard")).to_contain_text("Too early to tell whether main beats")
    print_status("", bot.api.get("status"), None, None, board)
    printed = capsys.readouterr().out
    assert f"too early to tell, at most {trial.items[2].interval[1]:+.3f}" in printed
    for words in ("Simulated: 2 of the coins", "a fill costs at least 11 bp"):
        expect(card(page, "Forecast skill")).to_contain_text(words)
        assert words in printed


def test_the_bands_end_at_the_tables_intervals_and_any_two_can_be_compared(page, trial, markup):
    page.set_viewport_size({"width": 390, "height": 800})
    visit(page, "skill", "better than chance")
    colours = set()
    for each in trial.items:
        low, high, line = traces(page.get_by_role("figure", name=f"Score of {each.name}"))
        assert [low["y"][-1], high["y"][-1], line["y"][-1]] == [*each.interval, each.score]
        colours.add(line["line"]["color"])
    assert len(colours) == 4
    expect(card(page, "Skill").locator("td[data-label='Against reversal']")).to_have_text(
        ["ahead", "\N{EN DASH}", "behind", "behind"]
    )
    expect(card(page, "Head to head")).to_contain_text(f"{markup} is ahead of reversal.")
    page.get_by_label("Entrant", exact=True).select_option("momentum")
    expect(card(page, "Head to head")).to_contain_text("momentum is behind reversal.")
    page.wait_for_function("() => document.documentElement.scrollWidth <= innerWidth")


def test_a_forecast_opens_to_its_coins_its_precedents_and_its_prompt(page, trial, markup):
    visit(page, "forecasts", "Forecasts")
    card(page, "Newest first").get_by_role("link").click()
    first, second = (page.get_by_role("row", name=symbol) for symbol in (trial.panel.planted[0], "BTCUSDT"))
    expect(first.locator("td")).to_contain_text(
        ["simulated", "2", "+1.01%", "+1.50", markup, "\N{MINUS SIGN}1.98%"]
    )
    expect(second).to_contain_text("left out")
    expect(first.locator("a")).to_have_attribute("href", "#/memory/1")
    expect(card(page, "The prompts").locator("pre")).to_have_text([markup] * 3)


def test_a_service_that_is_down_is_named_and_the_other_pages_go_on(page, bot):
    with bot.without("memory"):
        visit(page, "services", "1 service is down: memory")
        row = page.get_by_role("row", name="memory down")
        expect(row.locator("[data-label=Lag]")).to_have_text("\N{EN DASH}")
        expect(row.locator("[data-label=Errors]")).not_to_have_text("0")
        expect(page.locator("#banners")).to_contain_text("The memory service does not answer.")
        visit(page, "decisions/1", "USDT")
        expect(page.get_by_text("Not shown, as its service does not answer: memories.")).to_be_visible()
    with bot.without("feed"):
        visit(page, "", "main cannot be compared just now")
        expect(page.locator("#clock .pill")).to_have_text("not trading")
    refresh(page)
    expect(page.locator("h1")).to_contain_text("Too early to tell")


def test_a_bot_that_stops_answering_loses_its_badge_and_the_page_says_how_old_it_is(page):
    visit(page, "", "main")
    page.route("**/api/v1/status", lambda route: route.fulfill(body=""))
    refresh(page)
    expect(page.locator("#clock")).to_have_text("no answer")
    expect(page.locator("#banners")).to_contain_text("What you see is from")
    expect(page.locator("main")).to_have_class(re.compile("stale"))
    page.unroute("**/api/v1/status")
    refresh(page)
    expect(page.locator("#clock")).to_contain_text("finished")


@pytest.mark.parametrize(
    ("address", "heading"),
    [
        ("", "main"),
        ("portfolios/constant", "constant"),
        ("portfolios/brackets", "brackets"),
        ("trades?portfolio=brackets", "Round trips"),
        ("market", "BTCUSDT"),
        ("decisions", "decisions"),
        ("decisions/1", "USDT"),
        ("debates", "debates"),
        ("debates/1", "Debate 1"),
        ("memory", "memories"),
        ("memory/1", "Episode 1"),
        ("services", "Every service answers"),
    ],
)
def test_nothing_is_off_the_screen_of_a_phone(page, address, heading):
    page.set_viewport_size({"width": 390, "height": 800})
    visit(page, address, heading)
    page.wait_for_function(
        "() => [...document.querySelectorAll('html, .scroll')].every(n => n.scrollWidth <= n.clientWidth)"
    )
    page.wait_for_function("() => document.querySelector('main').offsetTop < innerHeight / 5")


def test_signing_out_and_in_again_with_the_whole_printed_link(page, bot):
    visit(page, "", "main")
    page.get_by_role("button", name="Sign out").click()
    page.get_by_role("link", name="Sign in to steer it").click()
    page.get_by_label("Link or token").fill("not the token")
    page.get_by_role("button", name="Sign in").click()
    expect(page.get_by_text("That is not this bot's link or token.")).to_be_visible()
    page.get_by_label("Link or token").fill(f" {bot.api.url}/login?token={bot.api.token} ")
    page.get_by_role("button", name="Sign in").click()
    expect(page.get_by_role("button", name="Flatten")).to_be_visible()
    page.get_by_role("link", name="REST API").click()
    expect(page.get_by_text("/api/v1/performance")).to_be_visible()
