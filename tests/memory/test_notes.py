"""A user's notes in the bank and its store."""

import asyncio

import pytest

from remem.contracts.embedding import Embeddings
from remem.contracts.memory import BriefingRequest, MemoryFilter, Note, NoteChange, Search
from remem.contracts.reasoning import DebateUpdate, Review
from remem.errors import UserError
from remem.market.state import FEATURES
from remem.market.timescale import Timescale
from remem.memory.bank import MemoryBank
from remem.memory.notes import note_record
from remem.memory.search import by_text
from remem.memory.users_notes import UsersNotes, known_character, known_symbols
from remem.runtime.database import Database
from remem.runtime.integrity import damage_of
from remem.settings.memory import MemorySettings
from remem.times import DAY, HOUR, MINUTE, parse_time
from remem_memory.store import MIGRATIONS, MemoryStore, _row
from remem_memory.word_index import WORDS_MIGRATION

NOW = parse_time("2024-01-01")
SYMBOLS = ["BTCUSDT", "ETHUSDT"]


class RiseOrFall:
    async def embed(self, texts):
        return Embeddings(embedder="model@2", vectors=[[1, 0] if "rise" in t else [0, 1] for t in texts])


class Memory:
    def __init__(self, path):
        self.database = Database(path, MIGRATIONS, durable=False)
        self.bank = MemoryBank(MemorySettings(), Timescale(MINUTE))
        self.store, self.notes = MemoryStore(self.database, self.bank), UsersNotes(self.bank.repository)
        self.bank.advance(NOW)

    def saved(self, result=None):
        with self.database.transaction():
            self.store.save()
        return result

    def add(self, text, at=NOW, **more):
        note = Note(**{"kind": "note", "layer": "middle", "text": text, "source": "user"} | more)
        return self.saved(self.notes.add([note], at))[0]

    def correct(self, note, **change):
        return self.saved(self.notes.correct(note, NoteChange(**change), NOW))

    def embed(self):
        notes = self.bank.note_embeddings.next_batch()
        asyncio.run(self.bank.embed_pending(RiseOrFall()))
        with self.database.transaction():
            self.store.save_vectors(notes)

    def found(self, words, **where):
        search, by_words = (
            Search(text=words, where=MemoryFilter(**where)),
            self.store.words.relevancies(words),
        )
        return [memory.text for memory in by_text(self.bank, search, None, by_words, NOW).items]

    def told(self, symbol, character="Seeker"):
        request = BriefingRequest(symbol=symbol, state=[0] * len(FEATURES), character=character, per_layer=9)
        return sorted(memory.text for memory in self.bank.brief([request])[0].memories)

    def reopened(self):
        self.database.close()
        return Memory(self.database.path)


@pytest.fixture
def memory(tmp_path):
    return Memory(tmp_path / "memory.db")


def test_a_corrected_note_keeps_its_id_and_is_found_by_its_new_words_alone(memory):
    wrong = memory.add("The unlock is on Friday")
    right = memory.correct(wrong, text="The unlock is on Monday")
    assert right.id == wrong.id
    assert right.history[-1] == (NOW, "corrected", "it said: The unlock is on Friday")
    for each in (lambda: memory, memory.reopened):
        opened = each()
        assert opened.found("friday") == []
        assert opened.found("monday") == opened.told("BTCUSDT") == ["The unlock is on Monday"]


def test_a_corrected_note_is_embedded_again_even_across_a_restart(memory):
    note = memory.add("Fees rise")
    memory.embed()
    memory.correct(note, text="Fees fall")
    memory = memory.reopened()
    assert list(memory.bank.note_embeddings.waiting) == [note.id]
    memory.embed()
    assert memory.bank.note_embeddings.vectors[note.id].tolist() == [0, 512]


def test_the_index_holds_a_corrected_notes_new_vector_and_drops_a_removed_one(memory):
    def distances():
        embeddings = memory.bank.note_embeddings
        nearest = embeddings.collection.nearest(embeddings.query([0, 1], "model@2")[None], 5, NOW)
        return dict(zip(nearest.ids[0].tolist(), nearest.squared_distances[0].tolist(), strict=True))

    note, other = memory.add("Fees rise"), memory.add("Rates rise")
    memory.embed()
    assert distances() == {note.id: 2 * 512**2, other.id: 2 * 512**2}
    memory.correct(note, text="Fees fall")
    memory.notes.remove(other, NOW)
    memory.embed()
    assert distances() == {note.id: 0}


def test_an_embedding_that_arrives_after_a_correction_is_not_taken_for_the_new_text(memory):
    note, embeddings = memory.add("Fees rise"), memory.bank.note_embeddings
    under_way = embeddings.next_batch()
    memory.correct(note, text="Fees fall")
    embeddings.take(under_way, Embeddings(embedder="model@2", vectors=[[1, 0]]))
    assert [record.text for record in embeddings.next_batch()] == ["Fees fall"]


def test_a_note_given_a_symbol_and_a_character_leaves_everyone_elses_briefing(memory):
    note = memory.add("Mind the fork")
    assert memory.told("BTCUSDT") == ["Mind the fork"]
    note = memory.correct(note, symbols=["ETHUSDT"], character="Guardian")
    assert memory.told("BTCUSDT", "Guardian") == memory.told("ETHUSDT") == []
    assert memory.told("ETHUSDT", "Guardian") == ["Mind the fork"]
    memory.correct(note, symbols=[], character="")
    assert memory.told("BTCUSDT") == ["Mind the fork"]


def test_a_terminals_colours_are_taken_off_a_note(memory):
    assert memory.add("\x1b[31mSell\x1b[0m the news\0").text == "Sell the news"


def test_a_removed_note_is_told_and_found_no_more_but_still_opens(memory):
    note = memory.add("The exchange was hacked")
    memory.saved(memory.notes.remove(note, NOW))
    assert memory.told("BTCUSDT") == []
    memory = memory.reopened()
    assert memory.store.words.relevancies("hacked") == {}
    assert memory.store.get(note.id).text == note.text
    assert not memory.store.get(note.id).live
    with pytest.raises(UserError, match="no longer in use"):
        memory.correct(memory.store.get(note.id), text="It was not")
    assert memory.add("The exchange was hacked").id != note.id


def test_what_cannot_be_corrected_is_refused_and_left_as_it_was(memory):
    headline, first, second = memory.add("News", kind="headline"), memory.add("One"), memory.add("Two")
    for record, text, why in (
        (headline, "Fake", "Only your own notes"),
        (second, "One", f"Memory {first.id} already says this"),
        (second, " \n", "empty"),
        (second, "x" * 200_001, "200,000 characters"),
    ):
        with pytest.raises(UserError, match=why):
            memory.correct(record, text=text)
    assert memory.told("BTCUSDT") == ["News", "One", "Two"]


def test_a_note_sent_twice_is_stored_once_though_market_time_has_moved(memory):
    note = memory.add("Mind the fees")
    assert memory.add("Mind the fees", at=NOW + 3 * HOUR) is note
    longer = memory.add("Mind the fees", at=NOW + 3 * HOUR, layer="long")
    assert (longer.id, longer.layer, longer.importance) == (note.id, "long", 80)
    assert memory.add("Mind the fees", symbols=["BTCUSDT"]).id == note.id + 1
    assert memory.add("Mind the fees", at=NOW + 30 * DAY).id == note.id + 2


@pytest.mark.parametrize(("kind", "edits"), [("note", []), ("headline", ["retire", "merge"])])
def test_refine_neither_merges_nor_retires_a_users_notes(memory, kind, edits):
    story = "The fund's lock-up ends on Friday the twelfth"
    ids = [memory.add(text, kind=kind).id for text in (story, f"{story} probably", "Buy every dip")]
    reviews = [
        Review.model_construct(
            debate_id=n, symbol="BTCUSDT", known_at=NOW + 4 * n * HOUR, right=False, cited=ids[2:]
        )
        for n in range(5)
    ]
    memory.bank.learn(DebateUpdate.model_construct(notes=[], reviews=reviews))
    assert [edit.operation for edit in memory.bank.advance(NOW + DAY)] == edits
    assert len(memory.told("BTCUSDT")) == 3 - len(edits)


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("hack", ["The exchange was hacked"]),
        ("the rate cuts", ["Rates were cut", "A rate rise is near"]),
        ("CAFE", ["Un café paie en BTC/USDT"]),
        ("btc/usdt", ["Un café paie en BTC/USDT"]),
        ("биткоин", ["Биткоин вырос"]),
        ("規制", ["暗号資産の規制が強化"]),
        ("banana", []),
        ('hacked" OR "rates', ["The exchange was hacked", "A rate rise is near", "Rates were cut"]),
        ("NOT hacked", ["The exchange was hacked"]),
        ("ha* text:cut NEAR( ^ ) \0 '; --", ["A rate rise is near"]),
        ('"', []),
    ],
)
def test_words_find_the_notes_that_hold_them_and_are_never_operators(memory, words, expected):
    texts = ("The exchange was hacked", "Rates were cut", "A rate rise is near", "Un café paie en BTC/USDT")
    for text in (*texts, "Биткоин вырос", "暗号資産の規制が強化"):
        memory.add(text)
    assert memory.found(words) == expected


def test_a_symbol_filter_keeps_the_notes_on_the_whole_market(memory):
    ids = [memory.add(f"Risk {symbols}", symbols=symbols).id for symbols in ([], ["BTCUSDT"], ["ETHUSDT"])]
    assert memory.store.page(MemoryFilter(symbol="BTCUSDT"), 10, None, NOW).items == [ids[1], ids[0]]
    assert sorted(memory.found("risk", symbol="BTCUSDT")) == ["Risk ['BTCUSDT']", "Risk []"]


def test_the_live_notes_of_an_older_store_are_indexed_when_it_opens(tmp_path):
    older = Database(tmp_path / "memory.db", MIGRATIONS[: MIGRATIONS.index(WORDS_MIGRATION)])
    for key, ended_at in ((1, None), (2, NOW)):
        record = note_record(Note(kind="note", layer="long", text=f"Upgrade {key}"), NOW)
        record.id, record.ended_at = key, ended_at
        older.execute("INSERT INTO memories VALUES (?, ?, ?, ?, ?, ?, ?, ?)", _row(record))
    older.close()
    assert Memory(older.path).store.words.relevancies("upgrades") == {1: 1}
    assert damage_of(older.path) is None


def test_symbols_and_characters_are_spelt_as_the_bot_spells_them_or_refused():
    assert known_symbols(["btc", "eth/usdt", "BTC-USDT"], SYMBOLS) == SYMBOLS
    assert known_character("seeker", ["Seeker", "Analyst"]) == "Seeker"
    with pytest.raises(UserError, match=r"does not follow DOGEUSDT.*BTCUSDT, ETHUSDT"):
        known_symbols(["DOGEUSDT"], SYMBOLS)
    with pytest.raises(UserError, match=r"no character Seker.*Seeker, Analyst"):
        known_character("Seker", ["Seeker", "Analyst"])
