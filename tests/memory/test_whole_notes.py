"""A user's note is one thing however long it is, lasts as long as it says, and has only its own readers."""

import json
from dataclasses import replace

import pytest

from remem.contracts.memory import BriefingRequest, MemoryFilter, Note, Search
from remem.contracts.reasoning import DebateUpdate, Review
from remem.debate.protocol import Agenda, Discussion, Transcript
from remem.debate.speakers import Speech
from remem.errors import UserError
from remem.market.state import FEATURES
from remem.market.timescale import Timescale
from remem.memory.bank import MemoryBank
from remem.memory.notes import note_record, passages
from remem.memory.search import by_text
from remem.memory.transfer import export_line, note_line, read_lines
from remem.memory.users_notes import UsersNotes
from remem.memory.views import whole_memory_of
from remem.runtime.database import Database
from remem.runtime.integrity import damage_of
from remem.settings.memory import MemorySettings
from remem.settings.reasoning import Character, DebateSettings
from remem.times import DAY, HOUR, MINUTE
from remem.turns.scenes import _READER
from remem_memory.notes_migration import upgrade_notes
from remem_memory.store import MIGRATIONS, _row
from tests.memory.test_notes import NOW, Memory
from tests.support.speakers import CASE, STANDPOINT, Forecaster

PARTS = [f"{word} " * 130 + "ends." for word in ("alpha", "gamma", "omega")]
REPORT = "\n\n".join(PARTS)


@pytest.fixture
def memory(tmp_path):
    return Memory(tmp_path / "memory.db")


def listed(memory):
    ids = memory.store.page(MemoryFilter(), 20, None, NOW).items
    return [whole_memory_of(memory.store.get(key), memory.bank.layers, NOW) for key in reversed(ids)]


def test_a_long_note_is_listed_counted_and_found_once_as_written_and_told_in_passages(memory):
    text = f"Two\nlines.\n\n{REPORT}"
    memory.add(text)
    memory = memory.reopened()
    assert [each.text for each in listed(memory)] == memory.found("omega") == [text]
    assert memory.store.words.relevancies("alpha omega") == {1: 1}
    assert memory.store.counts() == [("middle", "note", 1)]
    assert sum(layer.counts[-1] for layer in memory.store.census.read(NOW).layers) == 1
    assert memory.told("BTCUSDT") == [f"Two lines.\n{PARTS[0]}", *PARTS[1:]]


def test_a_long_note_is_found_by_the_meaning_of_a_later_passage(memory):
    note = memory.add(f"{REPORT} Fees rise.")
    memory.embed()
    query = memory.bank.note_embeddings.query([1, 0], "model@2")
    found = by_text(memory.bank, Search(text="up"), query, {}, NOW)
    assert [(each.id, each.score.relevancy) for each in found.items] == [(note.id, 1)]


def test_a_correction_reaches_every_passage_and_embeds_only_those_that_changed(memory):
    note = memory.add(REPORT)
    memory.embed()
    note = memory.correct(note, text=REPORT.replace("omega", "sigma"))
    assert memory.told("BTCUSDT") == [*PARTS[:2], PARTS[2].replace("omega", "sigma")]
    assert sorted(memory.bank.note_embeddings.waiting) == [1, 4]
    assert (memory.found("omega"), "omega" in note.history[-1][2]) == ([], True)
    note = memory.correct(note, character="Guardian")
    assert (memory.told("BTCUSDT"), len(memory.told("BTCUSDT", "Guardian"))) == ([], 3)
    with pytest.raises(UserError, match="a passage of note 1"):
        memory.correct(memory.store.get(6), text="Less")
    memory.correct(note, text="Less")
    assert memory.reopened().told("BTCUSDT", "Guardian") == ["Less"]


@pytest.mark.parametrize("key", [1, 3])
def test_removing_a_note_or_one_of_its_passages_removes_it_all_and_no_other(memory, key):
    memory.add(REPORT)
    memory.add(f"{PARTS[0]}\n\n{PARTS[2]}")
    memory.saved(memory.notes.remove(memory.store.get(key), NOW))
    assert memory.reopened().told("BTCUSDT") == [PARTS[0], PARTS[2]]


def test_a_long_note_is_exported_as_one_line_and_imported_once(memory, tmp_path):
    scale, other = memory.bank.timescale, Memory(tmp_path / "other.db")
    line = export_line(memory.add(REPORT), scale)
    assert json.loads(line)["memory"]["text"] == REPORT
    assert [other.saved(other.notes.add_exported(read_lines([line], scale))) for _ in range(2)] == [1, 0]
    older = note_line(Note(kind="note", layer="middle", text=PARTS[1], known_at=NOW, source="user"))
    assert other.notes.add_exported(read_lines([older], scale)) == 0
    assert ([each.text for each in listed(other)], other.told("BTCUSDT")) == ([REPORT], PARTS)


def test_the_passages_of_an_older_store_become_one_note_where_that_can_be_told(tmp_path):
    def stored(text, at=NOW, **more):
        note = Note(kind="note", layer="long", text=text, source="user")
        return [replace(note_record(each, at), **more) for each in passages(note)]

    unbroken = " ".join(f"word{number}" for number in range(300))
    records = [
        *stored(REPORT),
        *stored("Short, and in the same minute."),
        *stored(unbroken, NOW - HOUR),
        *stored("Sunk.", NOW - 120 * DAY, layer="middle", history=((NOW, "demoted", "to middle"),)),
        *stored(PARTS[0], NOW - DAY, history=((NOW, "corrected", "it goes on in memory 11; it said: a"),)),
        *stored(PARTS[1], NOW - 2 * HOUR),
        *stored(PARTS[2], NOW - 3 * HOUR),
    ]
    older = Database(tmp_path / "memory.db", MIGRATIONS[: MIGRATIONS.index(upgrade_notes)])
    older.put("now", NOW)
    for key, record in enumerate(records, start=1):
        older.execute("INSERT INTO memories VALUES (?, ?, ?, ?, ?, ?, ?, ?)", _row(replace(record, id=key)))
    older.close()
    memory = Memory(older.path)
    assert {each.id: each.text for each in listed(memory)} == {
        1: REPORT,
        4: "Short, and in the same minute.",
        5: unbroken,
        8: "Sunk.",
        9: f"{PARTS[0]}\n\n{PARTS[2]}",
        10: PARTS[1],
    }
    assert {(each.layer, each.kept_until) for each in listed(memory)} == {("long", NOW + 365 * DAY)}
    assert memory.found("word299") == [unbroken]
    memory.saved(memory.notes.remove(memory.store.get(5), NOW))
    assert not any(memory.store.get(key).live for key in (5, 6, 7))
    assert damage_of(older.path) is None


@pytest.mark.parametrize("interval", [MINUTE, DAY])
@pytest.mark.parametrize(("layer", "days"), [("short", 7), ("middle", 90), ("long", 365)])
@pytest.mark.parametrize("right", [True, False])
def test_a_note_lasts_just_as_long_as_it_says_however_it_is_judged(interval, layer, days, right):
    bank = MemoryBank(MemorySettings(), scale := Timescale(interval))
    bank.advance(NOW)
    (note,) = UsersNotes(bank.repository).add([Note(kind="note", layer=layer, text=REPORT)], NOW)
    until = whole_memory_of(note, bank.layers, NOW).kept_until
    assert 0 <= until - NOW - days * DAY < scale.step
    reviews = [
        Review.model_construct(
            debate_id=n, symbol="", known_at=NOW + n * scale.horizon, right=right, cited=[1]
        )
        for n in range(20)
    ]
    bank.learn(DebateUpdate.model_construct(notes=[], reviews=reviews))
    bank.advance(until - 1)
    assert [each.layer for each in bank.repository.records.values()] == [layer] * 3
    for impartial in (True, False):
        request = BriefingRequest(symbol="A", state=[0] * len(FEATURES), character="B", impartial=impartial)
        assert len(bank.brief([request])[0].memories) == 3
    bank.advance(until)
    assert not bank.repository.records


def test_a_note_that_is_sent_again_or_given_a_layer_lasts_from_then(memory):
    memory.add(REPORT, layer="long")
    note = memory.add(REPORT, at=NOW + DAY, layer="long")
    assert listed(memory)[0].kept_until == NOW + 366 * DAY
    memory.correct(note, layer="short")
    assert listed(memory)[0].kept_until == NOW + 7 * DAY
    memory.bank.advance(NOW + 7 * DAY)
    assert memory.told("BTCUSDT") == []


class Quarrellers(Forecaster):
    """They disagree, and each cites all that it was shown."""

    def __init__(self):
        self.shown = {}

    async def speak(self, turn):
        (case,), name = turn.cases, turn.character.name
        self.shown[name, turn.round] = {each.text for each in (*case.briefing.memories, *case.shared)}
        action = "increase" if name == "Guardian" else "decrease"
        cited = [each.id for each in case.briefing.memories]
        return Speech([turn.opinion(case.topic.symbol, action, 1, "", cited)])


async def test_a_characters_note_is_not_passed_to_its_peers_in_the_second_round(memory):
    memory.add("Secret", character="Guardian")
    memory.add("My own lesson", character="Guardian", kind="reflection")
    settings, speaker, topic = DebateSettings(), Quarrellers(), CASE.topic
    names = [each.name for each in settings.characters]
    requests = [BriefingRequest(symbol=topic.symbol, state=topic.state, character=name) for name in names]
    briefings = dict(zip([(name, topic.symbol) for name in names], memory.bank.brief(requests), strict=True))
    transcript = Transcript(Agenda(NOW, [topic]))
    await Discussion(settings, speaker, briefings, lambda *_: 1, {}, transcript, STANDPOINT).hold([topic])
    assert [key for key, texts in speaker.shown.items() if "Secret" in texts] == [
        ("Guardian", 1),
        ("Guardian", 2),
    ]
    assert speaker.shown["Seeker", 2] == {"My own lesson"}


def test_a_model_that_trades_alone_reads_the_notes_for_everyone_and_no_characters(memory):
    memory.add("For all", at=NOW - HOUR)
    for number in range(40):
        memory.add(f"Secret {number}", character="Model")
    request = BriefingRequest(symbol="A", state=[0] * len(FEATURES), character=_READER.name, impartial=True)
    assert [each.text for each in memory.bank.brief([request])[0].memories] == ["For all"]
    with pytest.raises(ValueError, match="name"):
        Character(name=_READER.name)
