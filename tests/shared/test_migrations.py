"""What the releases left in their stores, read through today's classes."""

import json
import sqlite3
import tarfile
from contextlib import ExitStack, closing
from pathlib import Path

import pytest

from remem.contracts.executor import Trades
from remem.contracts.feed import BarBatch
from remem.contracts.reasoning import SHARED, DebateUpdate
from remem.runtime.database import Database
from remem_cli.home.damage import MIGRATIONS
from remem_executor.ledger import Ledger
from remem_reasoning.archive import Archive

FIRST_RELEASE = Path(__file__).parents[1] / "fixtures/release-1/home.tar.gz"


class Stores:
    """The first release's stores, which can be read as they are until they are opened."""

    def __init__(self, folder, stack):
        self._folder, self._stack = folder, stack

    def stored(self, name, query):
        with closing(sqlite3.connect(self._folder / f"{name}.sqlite3")) as connection:
            return [json.loads(body) for (body,) in connection.execute(query)]

    def open(self, name, version=None):
        store = Database(self._folder / f"{name}.sqlite3", MIGRATIONS[name][:version], durable=False)
        return self._stack.enter_context(closing(store))

    def messages(self, name, kind):
        """As they were stored, and as they are read now."""
        before = self.stored(name, "SELECT body FROM outbox")
        after = self.open(name).execute("SELECT body FROM outbox")
        return before, [kind.model_validate_json(body) for (body,) in after]


@pytest.fixture
def stores(tmp_path):
    with tarfile.open(FIRST_RELEASE) as backup, ExitStack() as stack:
        backup.extractall(tmp_path, filter="data")
        yield Stores(tmp_path, stack)


def test_old_batches_still_say_which_debates_came_before_them(stores):
    before, after = stores.messages("feed", BarBatch)
    assert [each.debate_seq for each in after] == [each["counsel_seq"] for each in before]
    assert after[-1].debate_seq > 0


def test_old_debate_updates_keep_their_advice(stores):
    before, after = stores.messages("reasoning", DebateUpdate)
    advice = [[one.model_dump(exclude_unset=True) for one in each.advice] for each in after]
    assert advice == [each["strategies"] for each in before]
    assert any(advice)


def test_an_old_debate_goes_on_with_its_schedules_and_reflections(stores):
    (before,) = stores.stored("reasoning", "SELECT value FROM meta WHERE key = 'minutes'")
    store = stores.open("reasoning")
    Archive(store).save_debate_state(SHARED, Archive(store).debate_state(SHARED))
    after = store.get("minutes")
    assert before["seats"] and any(before["journal"].values())
    assert (after["schedules"], after["reflections"]) == (before["seats"], before["journal"])


def test_the_first_releases_trades_become_those_of_main(stores):
    before, after = stores.messages("executor", Trades)
    assert {name for each in after for name in each.activities} == {"main"}
    for part in ("decisions", "fills", "events"):
        old = [[one["id"] for one in each[part]] for each in before]
        assert [[one.id for one in getattr(each.of("main"), part)] for each in after] == old
        assert any(old)
    held = after[-1].of("main").decisions[0]
    assert (held.exposure, held.weight, held.target_weight) == (1.0194, 0.5097, 0.5)  # one of two symbols


def test_the_second_releases_trades_keep_each_portfolios_activity(stores):
    def activity(name):
        event = {"id": 1, "time": 5, "kind": "control", "text": "Paused.", "portfolio": name}
        positions = {"AAAUSDT": {"quantity": "1.5", "weight": 0.25}}
        return {"decisions": [], "fills": [], "events": [event], "positions": positions}

    idle = {"decisions": [], "fills": [], "events": [], "positions": {}}
    store = stores.open("executor", version=3)
    for main in (activity("main"), idle):
        message = main | {"time": 5, "others": {"hold": activity("hold")}}
        store.execute("INSERT INTO outbox (body) VALUES (?)", (json.dumps(message),))
    _, after = stores.messages("executor", Trades)
    assert [each.model_dump(mode="json")["activities"] for each in after[-2:]] == [
        {"main": activity("main"), "hold": activity("hold")},
        {"hold": activity("hold")},
    ]


def test_a_home_that_kept_no_changes_of_symbols_starts_with_its_last_ones(stores):
    ledger = Ledger(stores.open("executor"))
    assert ledger.listings() == [(ledger.market().live_from, ["AAAUSDT", "BBBUSDT"])]
