"""A backup made by the release, restored and run."""

from decimal import Decimal

import pytest

HELD = [
    "portfolio",
    "fills",
    "fills.csv",
    "events",
    "decisions",
    "decisions.csv",
    "candles",
    "debates",
    "debates/{id}",
    "characters",
    "spending",
    "memories",
    "memories/{id}",
    "memories/edits",
    "memories/stats",
]


@pytest.fixture(scope="module")
def held(release):
    return release.read("home.json.gz")


def test_a_restored_backup_passes_the_audit_with_every_decision_and_fill(opened_home, held):
    assert f"{len(held['decisions'])} decisions" in opened_home["verify"]
    assert f"{len(held['fills'])} fills" in opened_home["verify"]


@pytest.mark.parametrize("route", HELD)
def test_a_restored_home_gives_every_released_key_and_value(opened_home, held, release, route):
    assert release.changes(held[route], opened_home["contents"][route]) == []


def test_a_restored_home_keeps_its_standings_beside_those_of_newer_portfolios(opened_home, held, release):
    old, new = held["performance"], opened_home["contents"]["performance"]
    by_name = {standing["portfolio"]: standing for standing in new["standings"]}
    standings = [by_name[standing["portfolio"]] for standing in old["standings"]]
    assert release.changes(old, new | {"standings": standings}) == []


def test_a_restored_decision_has_all_that_it_had_and_is_explained_in_todays_words(opened_home, held, release):
    old, new = held["decisions/{id}"], opened_home["contents"]["decisions/{id}"]
    openings = [[each | {"why": each["why"].split(":")[0]} for each in side] for side in (old, new)]
    assert release.changes(*openings) == []


def test_a_restored_home_decides_each_new_bar_once_and_its_books_balance(traded_on, held):
    decided = [(each["time"], each["symbol"]) for each in traded_on["decisions"]]
    assert len(set(decided)) == len(decided) == len(held["decisions"]) + 2 * 48
    assert f"{len(decided)} decisions" in traded_on["verify"]


@pytest.mark.parametrize("route", ["fills", "decisions", "debates"])
def test_trading_on_adds_to_the_history_and_keeps_what_was_there(traded_on, held, route):
    old, new = ([(each["id"], each["time"]) for each in side[route]] for side in (held, traded_on))
    assert len(new) > len(old)
    assert new[-len(old) :] == old


def test_trading_on_starts_from_the_released_cash_and_checkpoint(traded_on, held):
    cash = Decimal(held["portfolio"]["cash"])
    for fill in traded_on["fills"][: -len(held["fills"])]:
        value = Decimal(fill["quantity"]) * Decimal(fill["price"])
        cash += value - Decimal(fill["fee"]) if fill["side"] == "SELL" else -value
    assert Decimal(traded_on["portfolio"]["cash"]) == pytest.approx(cash, abs=Decimal("0.01"))
    assert traded_on["portfolio"]["checkpoint"] == held["portfolio"]["checkpoint"]


def test_an_edit_that_the_release_made_can_be_undone(traded_on, held, release):
    assert release.changes(held["memories/edits"][-1] | {"undone": True}, traded_on["undone"]) == []
