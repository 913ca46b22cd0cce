"""What the releases left in their stores, read through today's classes."""

import gzip
import json
import sqlite3
import tarfile
from contextlib import ExitStack, closing
from pathlib import Path

import pytest

from remem.contracts.executor import Trades
from remem.contracts.feed import BarBatch
from remem.contracts.reasoning import SHARED, DebateUpdate
from remem.errors import UserError
from remem.market.timescale import Timescale
from remem.memory.transfer import read_lines
from remem.runtime.database import Database
from remem.times import MINUTE, NEVER
from remem_cli.home.damage import MIGRATIONS
from remem_executor.decision_log import DecisionLog
from remem_executor.ledger import Ledger
from remem_reasoning.archive import DebateArchive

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
    DebateArchive(store).save_debate_state(SHARED, DebateArchive(store).debate_state(SHARED))
    after = store.get("minutes")
    assert before["seats"] and any(before["journal"].values())
    assert (after["schedules"], after["reflections"]) == (before["seats"], before["journal"])


def test_old_prompts_and_replies_are_read_as_usable_ones(stores):
    before = stores.stored("reasoning", "SELECT exchanges FROM debates ORDER BY id")
    archive = DebateArchive(stores.open("reasoning"))
    after = [[each.model_dump() for each in archive.exchanges(n + 1)] for n in range(len(before))]
    assert after == [[each | {"memory_ids": [], "fault": ""} for each in debate] for debate in before]
    assert any(after)


def test_old_episodes_are_given_their_feature_set_and_nothing_else_changes(stores):
    before = stores.stored("memory", "SELECT body FROM memories")
    stores.open("memory", version=6)
    named = {"feature_set": "fast-1"}
    assert stores.stored("memory", "SELECT body FROM memories") == [
        each | named if each["kind"] == "episode" else each for each in before
    ]


@pytest.mark.parametrize(
    ("change", "refusal"),
    [
        ({"feature_set": "fast-9"}, "unknown feature set 'fast-9'; upgrade"),
        ({"feature_set": "slow-1"}, r"its state must have \d+ numbers"),
        ({"kind": "note", "state": None, "result": None, "feature_set": "slow-1"}, "has a feature set"),
    ],
)
def test_an_old_exports_episode_is_given_its_feature_set_and_a_wrong_one_is_refused(change, refusal):
    with gzip.open(FIRST_RELEASE.with_name("memory.jsonl.gz")) as export:
        line = next(each for each in map(json.loads, export) if each["memory"]["kind"] == "episode")
    scale = Timescale(15 * MINUTE)
    assert [each.feature_set for each in read_lines([json.dumps(line)], scale)] == ["fast-1"]
    line["memory"] |= change
    with pytest.raises(UserError, match=refusal):
        read_lines([json.dumps(line)], scale)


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
    assert [each.model_dump(mode="json", exclude_unset=True)["activities"] for each in after[-2:]] == [
        {"main": activity("main"), "hold": activity("hold")},
        {"hold": activity("hold")},
    ]


def test_a_home_that_kept_no_changes_of_symbols_starts_with_its_last_ones(stores):
    ledger = Ledger(stores.open("executor"))
    assert ledger.listings() == [(ledger.market().live_from, ["AAAUSDT", "BBBUSDT"])]


def test_an_old_homes_fills_name_their_evidence_which_is_then_spared(stores):
    evidence = DecisionLog(stores.open("executor")).evidence(0, 10_000)
    assert evidence.debates
    assert evidence.memories
    assert stores.open("memory").scalar("SELECT count(*) FROM evidence") == 0
    reasoning = stores.open("reasoning")
    reasoning.executemany("INSERT INTO evidence VALUES (?)", [(key,) for key in evidence.debates])
    (archive := DebateArchive(reasoning)).compact(NEVER, NEVER)
    assert [key for key in range(1, archive.next_id()) if archive.get(key).opinions] == evidence.debates
