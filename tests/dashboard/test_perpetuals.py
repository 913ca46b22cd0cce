"""The pages on perpetuals, where `main` is long and short, and `reckless` has been wiped out."""

import pytest
from playwright.sync_api import expect

from remem.home import Home
from remem_simulator import Scenario
from tests.dashboard.reading import card, figure, visit
from tests.support import squeeze
from tests.support.arena import LIVE_FROM, TRADED, VALUES
from tests.support.bots import settings_for
from tests.support.markets import simulator_of
from tests.support.orders import FUTURES
from tests.support.servers import served
from tests.support.watched_bot import WatchedBot

A, B = TRADED
STRATEGY = f"""
from remem.strategies import Strategy

class Once(Strategy):
    size: float = 0.5

    def targets(self, market, portfolio):
        return None if portfolio.targets else {{"{A}": -self.size, "{B}": 1}}
"""


@pytest.fixture(scope="module")
def bot(tmp_path_factory):
    (file := tmp_path_factory.mktemp("strategy") / "once.py").write_text(STRATEGY)
    values = VALUES | FUTURES
    values |= {
        "broker.max_leverage": 5,
        "portfolios.main.strategy": str(file),
        "portfolios.reckless.strategy": str(file),
        "portfolios.reckless.params": {"size": 4},
    }
    with (
        served(simulator_of(Scenario(squeeze.MARKET, LIVE_FROM, funding=squeeze.FUNDING))) as url,
        WatchedBot(settings_for(url, [], values), Home(tmp_path_factory.mktemp("home"))) as bot,
    ):
        bot.api.wait_for_the_end()
        yield bot


def tile(page, name):
    return page.locator(".tile").filter(has=page.get_by_text(name, exact=True))


def fits_a_phone(page):
    page.set_viewport_size({"width": 390, "height": 800})
    page.wait_for_function(
        "() => [...document.querySelectorAll('html, .scroll')].every(n => n.scrollWidth <= n.clientWidth)"
    )


def test_a_portfolio_shows_sides_leverage_funding_and_how_far_liquidation_is(page, bot):
    held = bot.api.get("portfolio")
    visit(page, "portfolios/main", "main")
    shown = [
        figure(tile(page, name).locator("strong").inner_text()) for name in ("Leverage", "To liquidation")
    ]
    assert shown == pytest.approx(
        [held["margin"]["leverage"], 100 * held["margin"]["liquidation_distance"]], abs=0.05
    )
    expect(tile(page, "Equity")).to_contain_text("free margin")
    assert figure(tile(page, "Costs").inner_text().split("funding paid")[1]) == pytest.approx(
        float(held["funding"]), abs=0.005
    )
    short = card(page, "Positions").locator("tr", has_text=A)
    expect(short.locator(".pill")).to_have_text("short")
    # 50 coins were paid 0.1% at 100 and at 150.
    assert figure(short.locator("[data-label='Funding paid']").inner_text()) == pytest.approx(-12.5, abs=0.01)
    assert figure(short.locator("[data-label='Liquidation price']").inner_text()) == pytest.approx(
        float(held["positions"][0]["liquidation_price"]), abs=0.001
    )
    expect(card(page, "Latest payments").locator("tbody tr")).to_have_count(4)
    fits_a_phone(page)
    for width in (360, 390):
        page.set_viewport_size({"width": width, "height": 800})
        brand, theme = (page.locator(each).bounding_box() for each in (".brand", "#theme"))
        assert theme["y"] < brand["y"] + brand["height"] and theme["x"] + theme["width"] <= width

    card(page, "Latest fills").locator("tr", has_text="opened a short").get_by_role("link").click()
    expect(page.locator("h1")).to_contain_text(
        f"Opened a short in {A}, from 0.00% of equity to \N{MINUS SIGN}"
    )
    track = page.get_by_role("table", name="To the target").locator(".track").last
    zero, bar = (track.locator(each).bounding_box() for each in ("i.zero", "i.accent"))
    assert bar["width"] > 30 and bar["x"] + bar["width"] == pytest.approx(zero["x"], abs=2)


def test_a_portfolio_that_was_wiped_out_is_last_and_its_pages_hold_no_nonsense(page, bot):
    visit(page, "", "main")
    expect(card(page, "Leaderboard").locator("tbody tr").last).to_contain_text("reckless wiped out")
    fits_a_phone(page)
    liquidation = bot.api.get("fills", portfolio="reckless", symbol=A)["items"][0]["decision_id"]
    for address, heading, words in (
        ("portfolios/reckless", "reckless was wiped out", "Insurance fund"),
        ("trades?portfolio=reckless&reason=liquidation", "Round trips", f"{A} short"),
        (f"decisions/{liquidation}", "Short liquidated in", "Equity fell to the maintenance margin"),
    ):
        visit(page, address, heading)
        expect(page.locator("main")).to_contain_text(words)
        assert not [each for each in ("NaN", "\N{INFINITY}", "undefined") if each in page.inner_text("main")]


def test_the_form_enters_neutral_with_its_own_leverage(page, bot):
    visit(page, "enter", "Enter")
    page.get_by_label("Who decides").select_option("built-in")
    page.get_by_label("Strategy", exact=True).select_option("neutral")
    page.get_by_label("Name", exact=True).fill("ranks")
    page.get_by_label("Most leverage").fill("2")
    page.get_by_role("button", name="Start").click()
    expect(page.get_by_text("is entered")).to_be_visible()
    entered = bot.api.get("portfolio", portfolio="ranks")
    assert (entered["strategy"], entered["margin"]["max_leverage"]) == ("neutral", 2)
