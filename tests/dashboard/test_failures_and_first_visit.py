"""A model whose replies cannot be used, signing in, the API page, and the chart before Plotly has loaded."""

import itertools
import re

import pytest
from playwright.sync_api import expect

from remem.settings.portfolios import DEFAULT_PORTFOLIOS
from remem.times import DAY, HOUR, MINUTE, iso
from tests.dashboard.reading import card, refresh, visit
from tests.support.bots import home_with, settings_for
from tests.support.markets import START, scenario, simulator_of
from tests.support.processes import eventually
from tests.support.servers import LanguageModel, completion, served
from tests.support.watched_bot import WatchedBot

UNUSABLE = 6
"""Each of three characters is asked twice."""
MEASURE = """(chart, [labels, curves]) => {
    const box = (node) => ["x", "y", "width", "height"].map((key) => node.getBoundingClientRect()[key]);
    const isShown = (node) => node.checkVisibility({ opacityProperty: true });
    const shown = [...chart.querySelectorAll(labels)].filter(isShown);
    return {
        labels: Object.fromEntries(shown.map((node) => [node.textContent, box(node)])),
        boxes: [...chart.querySelectorAll(curves), chart.nextElementSibling].map(box),
    };
}"""


@pytest.fixture(scope="module")
def bot(tmp_path_factory, checkpoint):
    """The first debate of the portfolio `model` fails, and the others cite by number."""
    home, model, calls = (
        home_with(tmp_path_factory.mktemp("home"), checkpoint),
        LanguageModel(),
        itertools.count(),
    )
    model.rationale = "It is like [1], and unlike [99]."
    model.refuse = lambda body: next(calls) < UNUSABLE and completion("I would rather not say.")
    with served(model.app) as model_url, served(simulator_of(scenario(hours=3))) as url:
        values = {f"portfolios.{name}.enabled": False for name in DEFAULT_PORTFOLIOS if name != "main"} | {
            "training.retrain_days": 0,
            "llms.local": {"provider": "openai", "base_url": model_url, "model": "m"},
            "portfolios.model": {"strategy": "debate", "llm": "local"},
        }
        with WatchedBot(settings_for(url, ["BTCUSDT"], values), home) as bot:
            bot.api.wait_for_the_end()
            yield bot


@pytest.fixture
def stranger(tab, bot):
    """Another browser. Its requests seem to come through a proxy, so it must sign in to read."""
    with tab.context.browser.new_context(
        base_url=bot.api.url, extra_http_headers={"via": "a proxy"}
    ) as context:
        yield context.new_page()


def test_unusable_replies_are_errors_now_and_over_time(page, bot):
    def counted():
        reasoning = bot.api.get("status/history")["items"][0]["services"]["reasoning"]
        return (reasoning["errors"], reasoning["unusable_replies"]) == (UNUSABLE, UNUSABLE)

    eventually(counted, what="a sample with the errors")
    visit(page, "services", "Every service answers")
    expect(page.locator(".intro")).to_contain_text("6 errors so far. 6 of them were replies")
    errors = page.get_by_role("row", name="reasoning").locator("[data-label=Errors]")
    assert errors.inner_text().split("\n") == ["6", "6 unusable replies"]
    series = page.get_by_role("figure", name="Errors so far").evaluate("chart => chart.figure().data")
    assert {each["name"]: each["y"][-1] for each in series if each["y"][-1]} == {"reasoning": UNUSABLE}


def test_a_failed_debate_says_why_in_the_list_and_on_its_page(page, bot):
    failed, *others = bot.api.all("debates", portfolio="model")
    why = "The model gave no answer: its reply could not be used: it was not in the form asked for."
    assert (failed["failure"], failed["speakers"], {each["failure"] for each in others}) == (why, ["m"], {""})
    visit(page, "debates?portfolio=model", "Debates of model")
    row = page.get_by_role("row").filter(has=page.locator(f"a[href='#/debates/{failed['id']}']"))
    expect(row.locator("td.prose")).to_have_text(why)
    expect(row.locator("[data-label=Outcome]")).to_have_text("failed")
    row.get_by_role("link").click()
    expect(page.locator(".banner.bad")).to_have_text(f"This debate failed. {why}")
    expect(card(page, "BTCUSDT").get_by_text("Its reply could not be used")).to_have_count(3)
    assert not re.search("verdict|judged yet", page.locator("main").inner_text(), re.I)


def test_each_citation_leads_to_the_memory_that_had_its_number(page, bot, answer):
    held = bot.api.get(f"debates/{bot.api.get('debates', portfolio='model')['items'][0]['id']}")
    exchange = held["exchanges"][0]
    pages = [f"#/memory/{each}" for each in exchange["memory_ids"] if each]
    visit(page, f"debates/{held['id']}", f"Debate {held['id']},")
    opinion = page.locator("article").first
    _, prompt, reply = card(page, "The prompts").locator("details").first.locator("pre").all()

    def links(part):
        return part.locator("a").evaluate_all("links => links.map(link => link.getAttribute('href'))")

    assert (links(opinion), links(prompt), links(reply)) == (
        [pages[0], *pages[:2]],
        pages,
        [pages[0], *pages[:2]],
    )
    assert (prompt.text_content(), reply.text_content()) == (exchange["prompt"], exchange["reply"])
    expect(opinion.get_by_title("The prompt has no memory with this number")).to_have_text("99")
    opinion.get_by_role("link", name="1", exact=True).click()
    expect(page.locator("h1")).to_contain_text(str(exchange["memory_ids"][0]))

    answer("memory", "lookup", [])
    visit(page, f"debates/{held['id']}", f"Debate {held['id']},")
    expect(opinion).to_contain_text(f"[1] memory {exchange['memory_ids'][0]} (no longer stored)")
    assert links(page.locator("main")) == []


def test_a_citation_is_a_link_on_the_decision_and_market_pages_too(page, bot):
    made = bot.api.get("decisions", portfolio="model")["items"][0]
    for address, title in (
        (f"decisions/{made['id']}", "The debate"),
        ("market?portfolio=model", "Latest signal in view"),
    ):
        visit(page, address, "BTCUSDT")
        shown = card(page, title)
        debate = shown.locator("a[href^='#/debates/']").get_attribute("href").removeprefix("#/")
        cited = {f"#/memory/{each['memory_ids'][0]}" for each in bot.api.get(debate)["exchanges"]}
        links = shown.locator("a.citation").evaluate_all("links => links.map((each) => each.hash)")
        assert len(links) == shown.text_content().count("It is like [1]") > 0
        assert set(links) <= cited


def sign_in(page, token):
    page.get_by_label("Link or token").fill(token)
    page.get_by_role("button", name="Sign in").click()


def test_signing_in_comes_back_to_the_page_even_after_a_wrong_token(stranger, bot):
    place = f"{bot.api.url}/#/debates?portfolio=model"
    stranger.goto(place)
    sign_in(stranger, "not the token")
    expect(stranger.locator("#refused")).to_be_visible()
    sign_in(stranger, bot.api.token)
    expect(stranger.locator("h1")).to_have_text("Debates of model")
    assert stranger.url == place

    stranger.request.post("/logout", max_redirects=0)  # as in another tab
    refresh(stranger)
    expect(stranger.locator("#clock")).to_have_text("signed out")
    stranger.get_by_role("link", name="Sign in again").click()
    stranger.wait_for_url("**/login?*")
    sign_in(stranger, bot.api.token)
    stranger.get_by_role("button", name="Sign out").click()
    expect(stranger.locator("h1")).to_have_text("Sign in to ReMem Trader")
    assert stranger.url == place


def test_the_api_page_follows_the_theme_and_runs_an_example(stranger, bot):
    stranger.emulate_media(color_scheme="dark")
    stranger.goto("/docs")
    sign_in(stranger, bot.api.token)
    operation = stranger.locator(".opblock-post").filter(
        has=stranger.locator("[data-path='/api/v1/memories']")
    )
    operation.locator(".opblock-summary-control").click()
    operation.get_by_role("button", name="Try it out").click()
    operation.get_by_role("button", name="Execute").click()
    expect(operation.locator(".live-responses-table tbody .response-col_status")).to_have_text("201")
    expect(stranger.locator("#docs .swagger-ui").first).to_have_css("background-color", "rgb(15, 18, 24)")
    stranger.get_by_label("Switch between light and dark").click()
    expect(stranger.locator("html")).not_to_have_class("dark-mode")
    expect(stranger.locator("body")).to_have_css("background-color", "rgb(245, 246, 249)")


def test_the_first_chart_shows_before_plotly_and_nothing_moves_when_that_takes_over(stranger, bot):
    held = []
    stranger.route("**/plotly.min.js", lambda route: held.append(route))
    stranger.goto(f"/login?token={bot.api.token}", wait_until="commit")
    expect(stranger.locator(".sketch .curve")).to_have_count(3)
    spans = [5 * MINUTE, 20 * HOUR, 70 * DAY, 365 * DAY, 2_000 * DAY]
    stranger.evaluate(
        """async (cases) => {
            const { PERCENT_AXIS, lineChart } = await import("/static/js/charts/lines.js");
            for (const [index, times] of cases.entries()) for (const width of [340, 1100]) {
                const values = [0, 3, -1.3, 2.2].map((value) => value * 7 ** index / 1e4);
                const frame = document.body.appendChild(document.createElement("div"));
                frame.style.width = `${width}px`;
                const series = [{ name: "a", values, colour: "up" }];
                frame.append(...lineChart("A case", times, series, PERCENT_AXIS));
            }
        }""",
        [[iso(START + 7 * MINUTE + span * step // 3) for step in range(4)] for span in spans],
    )
    charts = stranger.locator("remem-chart")
    expect(charts.locator(".sketch")).to_have_count(1 + 2 * len(spans))
    sketched = [each.evaluate(MEASURE, ["text", ".curve"]) for each in charts.all()]
    while not held:
        stranger.wait_for_timeout(20)
    held[0].continue_()
    expect(charts.filter(has=stranger.locator(".xtick"))).to_have_count(len(sketched))
    expect(charts.locator(".sketch")).to_have_count(0)
    for chart, before in zip(charts.all(), sketched, strict=True):
        after = chart.evaluate(MEASURE, [".xtick text, .ytick text", ".js-line"])
        assert after["labels"] == {text: pytest.approx(box, abs=1) for text, box in before["labels"].items()}
        assert after["boxes"] == [pytest.approx(box, abs=1) for box in before["boxes"]]
