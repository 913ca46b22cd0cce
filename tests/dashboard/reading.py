"""What a user does on any page."""

import re

from playwright.sync_api import expect


def visit(page, address, heading):
    page.goto(f"/#/{address}")
    expect(page.locator("h1")).to_contain_text(heading)


def card(page, title):
    return page.locator("section.card").filter(has=page.get_by_role("heading", name=title, exact=True))


def figure(text):
    return float(re.search(r"[-+]?[\d.]+", text.replace("\N{MINUS SIGN}", "-").replace(",", ""))[0])


def refresh(page):
    with page.expect_response("**/api/v1/status"):
        page.evaluate("dispatchEvent(new Event('botchange'))")


def traces(chart):
    expect(chart.locator(".main-svg").first).to_be_visible()
    return chart.evaluate("chart => chart.data")
