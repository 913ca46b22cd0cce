"""Precedents, searches and notes, on the pages and behind them."""

import numpy as np
import pytest
from playwright.sync_api import expect

from remem.memory.recall import state_vectors
from remem.times import DAY, parse_time
from tests.dashboard.reading import card, refresh, visit

REPORT = "\n\n".join(f"Part {number}.\n" + "word " * 150 + "ends." for number in range(3))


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
