"""A backup made by each release, restored and run."""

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


@pytest.fixture
def held(release):
    return release.read("home.json.gz")


@pytest.fixture
def kept(release):
    """What the portfolios beside `main` held."""
    return release.read("portfolios.json.gz")


def in_todays_words(decisions):
    """Only the symbol is compared: an order that had not filled was once told of as "Bought"."""
    return [each | {"why": each["why"].split(":")[0].split()[-1]} for each in decisions]


def by_portfolio(seen, route):
    return {name: book[route] for name, book in seen["books"].items()}


def added(traded_on, kept, portfolio, route):
    """Oldest first."""
    return traded_on["books"][portfolio][route][: -len(kept["books"][portfolio][route]) or None][::-1]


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
    for judged in (old, *old["standings"]):  # from prices, by today's rules
        for key in ("yardsticks", "yardstick_times", "constant_return", "lead"):
            judged.pop(key, None)
    for before, now in zip(old["standings"], standings, strict=True):
        if now["halted_at"]:  # the idle time after a halt no longer thins it
            assert before.pop("mean_exposure") < now["mean_exposure"] <= 1
    assert release.changes(old, new | {"standings": standings}) == []


def test_a_restored_decision_has_all_that_it_had_and_is_explained_in_todays_words(opened_home, held, release):
    old, new = held["decisions/{id}"], opened_home["contents"]["decisions/{id}"]
    assert release.changes(in_todays_words(old), in_todays_words(new)) == []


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


@pytest.mark.release("release-2")
@pytest.mark.parametrize("route", ["fills", "decisions"])
def test_every_other_portfolio_lists_every_released_key_and_value(opened_home, kept, release, route):
    assert release.changes(by_portfolio(kept, route), by_portfolio(opened_home, route)) == []


@pytest.mark.release("release-2")
def test_every_other_portfolio_has_its_cash_positions_and_state(opened_home, kept, release):
    """A position's stop follows the limits in force, and only `stopped` has set one."""
    old = by_portfolio(kept, "portfolio")
    del old["paper"]["params"]["model"]  # a path in the home, which has moved
    for name in old.keys() - {"stopped"}:
        for position in old[name]["positions"]:
            del position["stop"]
    assert release.changes(old, by_portfolio(opened_home, "portfolio")) == []


@pytest.mark.release("release-2")
def test_every_other_portfolio_has_its_events_and_no_change_of_strategy(opened_home, kept, release):
    """But for `paper`: that its checkpoint has moved with the home counts as such a change."""
    new = by_portfolio(opened_home, "events")
    new["paper"] = [event for event in new["paper"] if event["kind"] != "strategy"]
    assert release.changes(by_portfolio(kept, "events"), new) == []


@pytest.mark.release("release-2")
def test_the_decisions_of_every_other_portfolio_have_all_that_they_had(opened_home, kept, release):
    old, new = (
        {name: in_todays_words(each) for name, each in side["stories"].items()}
        for side in (kept, opened_home)
    )
    assert "stop_loss" in {each["reason"] for each in old["stopped"]}
    assert release.changes(old, new) == []


@pytest.mark.release("release-2")
def test_fills_in_messages_that_the_gateway_had_not_read_are_told_of(opened_home, kept, release):
    assert {each["portfolio"] for each in kept["told"]} == {"main", "mine"}
    assert release.changes(kept["told"], opened_home["told"]) == []


@pytest.mark.release("release-2")
def test_orders_that_were_pending_fill_at_the_next_open(traded_on, kept):
    pending = [each for each in kept["stories"]["mine"] if each["order_status"] == "pending"]
    fills = {fill["decision_id"]: fill for fill in added(traded_on, kept, "mine", "fills")}
    assert {each["action"] for each in pending} == {"BUY", "SELL"}
    for order in pending:
        fill = fills[order["id"]]
        assert (fill["side"], fill["symbol"], fill["time"]) == (
            order["action"],
            order["symbol"],
            order["time"],
        )
    assert len(fills) > len(pending)


@pytest.mark.release("release-2")
def test_a_halt_a_paused_symbol_and_a_flatten_still_hold(traded_on, kept):
    def trades(portfolio):
        return [(fill["side"], fill["symbol"]) for fill in added(traded_on, kept, portfolio, "fills")]

    assert traded_on["books"]["halted"]["portfolio"]["state"] == "halted"
    assert trades("halted") == []
    assert set(trades("paper")) == {("BUY", "AAAUSDT"), ("SELL", "AAAUSDT")}
    assert sorted(trades("constant")) == [("SELL", "AAAUSDT"), ("SELL", "BBBUSDT")]
