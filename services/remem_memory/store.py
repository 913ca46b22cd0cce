"""Memory's file: the record from which the bank and its index are rebuilt."""

from collections.abc import Sequence

import numpy as np
from pydantic import TypeAdapter

from remem.contracts.common import Page
from remem.contracts.executor import DecisionSummary
from remem.contracts.feed import NewsItem
from remem.contracts.memory import Edit, MemoryFilter
from remem.contracts.reasoning import DebateUpdate
from remem.market.candles import Ints
from remem.memory.bank import MemoryBank
from remem.memory.lifecycle import BEGINNING
from remem.memory.records import RECORD, Record
from remem.memory.slow.memory import LOWEST_SLOW_ID
from remem.runtime.database import Database, Migration
from remem.runtime.forgetting import EVIDENCE_MIGRATION
from remem.runtime.paging import conditions, page_of
from remem_memory.census import CENSUS_MIGRATION, CensusStore
from remem_memory.notes_migration import upgrade_notes
from remem_memory.slow_store import SLOW_MIGRATION, SlowStore
from remem_memory.word_index import WORDS_MIGRATION, WordIndex

MIGRATIONS: list[Migration] = [
    """
    CREATE TABLE memories (
        id INTEGER PRIMARY KEY, kind TEXT NOT NULL, layer TEXT NOT NULL, character TEXT,
        symbols TEXT NOT NULL, held INTEGER NOT NULL, ended_at INTEGER, body TEXT NOT NULL
    );
    CREATE INDEX live_memories ON memories (id, layer, kind, character, symbols) WHERE ended_at IS NULL;
    CREATE INDEX ended_memories ON memories (ended_at) WHERE NOT held;
    CREATE TABLE vectors (id INTEGER PRIMARY KEY, embedder TEXT NOT NULL, vector BLOB NOT NULL);
    CREATE TABLE edits (id INTEGER PRIMARY KEY, time INTEGER NOT NULL, body TEXT NOT NULL);
    CREATE TABLE inbox (due INTEGER NOT NULL, kind TEXT NOT NULL, body TEXT NOT NULL);
    CREATE TABLE deeds (
        symbol TEXT, step INTEGER, action TEXT, exposures REAL, bars INTEGER, PRIMARY KEY (step, symbol)
    ) WITHOUT ROWID;
    """,
    SLOW_MIGRATION,
    WORDS_MIGRATION,
    CENSUS_MIGRATION,
    # Every episode names its feature set.
    """
    UPDATE memories SET body = json_set(body, '$.feature_set', 'fast-1')
    WHERE kind = 'episode' AND json_extract(body, '$.feature_set') IS NULL
    """,
    EVIDENCE_MIGRATION,
    upgrade_notes,
]

ENDED_KEPT_DAYS = 400
"""For this long, a memory that has ended can be looked up, and an edit undone. A fill's precedents stay."""
_NEWS = TypeAdapter(list[NewsItem])


class MemoryStore:
    """Keeps one bank durable. Callers hold the transaction."""

    def __init__(self, database: Database, bank: MemoryBank) -> None:
        """Fills an empty `bank` from the file."""
        self._database, self._bank = database, bank
        marks = database.get("marks", {})
        bank.boundary, bank.last_episodes = marks.get("boundary", BEGINNING), marks.get("episodes", {})
        bank.repository.last_id, bank.refiner.last_id = marks.get("memory", 0), marks.get("edit", 0)
        for (body,) in database.execute("SELECT body FROM memories WHERE held ORDER BY id"):
            bank.repository.update(RECORD.validate_json(body))
        bank.note_embeddings.use(database.get("embedder", ""))
        query = "SELECT id, vector FROM vectors WHERE embedder = ?"
        for key, vector in database.execute(query, (bank.note_embeddings.embedder,)):
            bank.note_embeddings.put(key, np.frombuffer(vector, "<i2").astype(np.float32))
        for kind, body in database.execute("SELECT kind, body FROM inbox ORDER BY rowid"):
            if kind == "news":
                bank.add_news(_NEWS.validate_json(body))
            else:
                bank.learn(DebateUpdate.model_validate_json(body))
        self._slow = SlowStore(database, bank.slow)
        self.words = WordIndex(database)
        self.census = CensusStore(database, bank)
        self._changed: dict[int, Record] = {}
        self._outdated: set[int] = set()
        """The notes that have ended or been corrected, and so lose their stored vector and words."""
        bank.repository.watchers.append(self._notice)

    def _notice(self, record: Record) -> None:
        self._changed[record.id] = record
        if not record.live and not record.result:
            self._outdated.add(record.id)

    def expect_news(self, items: list[NewsItem]) -> None:
        self._bank.add_news(items)
        due = self._bank.due(max(item.known_at for item in items))
        self._database.execute("INSERT INTO inbox VALUES (?, 'news', ?)", (due, _NEWS.dump_json(items)))

    def expect_debate_update(self, update: DebateUpdate) -> None:
        times = [
            *(each.known_at for each in update.reviews),
            *(each.known_at or 0 for each in update.notes),
        ]
        if times:
            self._bank.learn(update)
            row = (self._bank.due(max(times) + 1), update.model_dump_json(exclude={"advice"}))
            self._database.execute("INSERT INTO inbox VALUES (?, 'debate', ?)", row)

    def note_actions(self, decisions: Sequence[DecisionSummary]) -> None:
        """What the bot did waits here until the step's episode is made."""
        self._database.executemany(
            """
            INSERT INTO deeds VALUES (?, ?, ?, ?, 1) ON CONFLICT DO UPDATE SET bars = bars + 1,
                exposures = exposures + excluded.exposures,
                action = CASE excluded.action WHEN 'HOLD' THEN action ELSE excluded.action END
            """,
            [(d.symbol, self._bank.timescale.boundary(d.time), _action_of(d), d.exposure) for d in decisions],
        )

    def save(self, edits: Sequence[Edit] = ()) -> None:
        """Write down all that has changed in the bank."""
        bank, write = self._bank, self._database
        changed = list(self._changed.values())
        for record in changed:
            self._attach_action(record)
        write.executemany("REPLACE INTO memories VALUES (?, ?, ?, ?, ?, ?, ?, ?)", [*map(_row, changed)])
        write.executemany("DELETE FROM vectors WHERE id = ?", [(key,) for key in self._outdated])
        self.words.discard(self._outdated)
        self.words.include([each for each in changed if each.live and not each.result and not each.part_of])
        rows = [(edit.id, edit.time, edit.model_dump_json()) for edit in edits]
        write.executemany("REPLACE INTO edits VALUES (?, ?, ?)", rows)
        marks = {"boundary": bank.boundary, "episodes": bank.last_episodes}
        write.put("marks", marks | {"memory": bank.repository.last_id, "edit": bank.refiner.last_id})
        write.execute("DELETE FROM inbox WHERE due <= ?", (bank.boundary,))
        write.execute("DELETE FROM deeds WHERE step < ?", (bank.boundary - bank.layers.days(2),))
        write.after_commit(self._changed.clear)
        write.after_commit(self._outdated.clear)
        self._slow.save()
        self.census.take_if_due()

    def forget(self, now: int) -> None:
        write, before = self._database, now - self._bank.layers.days(ENDED_KEPT_DAYS)
        write.execute(
            "DELETE FROM memories WHERE NOT held AND ended_at < ? AND id NOT IN evidence", (before,)
        )
        write.execute("DELETE FROM edits WHERE time < ?", (before,))

    def save_vectors(self, records: Sequence[Record]) -> None:
        """A note keeps its old embedder's vector until it has the new one's."""
        note_embeddings = self._bank.note_embeddings
        self._database.put("embedder", note_embeddings.embedder)
        rows = [
            (record.id, note_embeddings.embedder, note_embeddings.vectors[record.id].astype("<i2").tobytes())
            for record in records
            if record.id in note_embeddings.vectors
        ]
        self._database.executemany("REPLACE INTO vectors VALUES (?, ?, ?)", rows)

    def get(self, key: int) -> Record | None:
        if held := self._bank.repository.records.get(key) or self._bank.slow.get(key):
            return held
        body = self._database.scalar("SELECT body FROM memories WHERE id = ?", (key,))
        return body and RECORD.validate_json(body)

    def page(self, where: MemoryFilter, limit: int, cursor: int | None, now: int) -> Page[int]:
        """The ids of live memories. The slow episodes come last, or they would bury today's."""
        if where.timescale == "relative":
            relative_ids = self._bank.relative.episodes.ids[self._bank.relative.matching(where, now)]
            return page_of(_last_before(relative_ids, cursor, limit + 1), limit, int)
        among_slow = cursor is not None and cursor >= LOWEST_SLOW_ID
        ids = [] if among_slow or where.timescale == "slow" else self._newest(where, limit + 1, cursor)
        if len(ids) <= limit:
            slow_ids = self._bank.slow.ids[self._bank.slow.matching(where, now)]
            ids += _last_before(slow_ids, cursor if among_slow else None, limit + 1 - len(ids))
        return page_of(ids, limit, int)

    def _newest(self, where: MemoryFilter, count: int, cursor: int | None) -> list[int]:
        tests = {"id < ?": cursor, "layer = ?": where.layer, "kind = ?": where.kind}
        about = "(instr(symbols, ' ' || ? || ' ') OR trim(symbols) = '')"
        clause, values = conditions(tests | {"character = ?": where.character, about: where.symbol})
        query = f"""
            SELECT id FROM memories INDEXED BY live_memories
            WHERE ended_at IS NULL AND kind != 'passage' AND {clause} ORDER BY id DESC LIMIT ?
        """
        return [key for (key,) in self._database.execute(query, (*values, count))]

    def counts(self) -> list[tuple[str, str, int]]:
        query = """
            SELECT layer, kind, count(*) FROM memories
            WHERE ended_at IS NULL AND kind != 'passage' GROUP BY 1, 2
        """
        return self._database.execute(query).fetchall()

    def edits(self, limit: int, cursor: int | None) -> Page[Edit]:
        clause, values = conditions({"id < ?": cursor})
        query = f"SELECT body FROM edits WHERE {clause} ORDER BY id DESC LIMIT ?"
        rows = self._database.execute(query, (*values, limit + 1))
        return page_of([Edit.model_validate_json(body) for (body,) in rows], limit)

    def edit(self, key: int) -> Edit | None:
        body = self._database.scalar("SELECT body FROM edits WHERE id = ?", (key,))
        return body and Edit.model_validate_json(body)

    def _attach_action(self, record: Record) -> None:
        if record.result and record.action is None:
            query = "SELECT action, exposures / bars FROM deeds WHERE step = ? AND symbol = ?"
            step = self._bank.timescale.boundary(record.time)
            if done := self._database.execute(query, (step, record.symbols[0])).fetchone():
                record.action, record.reward = done[0], round(done[1] * record.result.log_return, 8)


def _last_before(ids: Ints, cursor: int | None, count: int) -> list[int]:
    """Of ascending ids, the highest first."""
    return list((ids if cursor is None else ids[ids < cursor])[::-1][:count].tolist())


def _row(record: Record) -> tuple[object, ...]:
    """A note's later passages have a kind of their own here, by which lists and counts leave them out."""
    kind = "passage" if record.part_of else record.kind
    symbols, body = f" {' '.join(record.symbols)} ", RECORD.dump_json(record).decode()
    return record.id, kind, record.layer, record.character, symbols, record.held, record.ended_at, body


def _action_of(decision: DecisionSummary) -> str:
    """A limit order is no deed until it fills, and the exposures show that."""
    return "HOLD" if decision.reason == "limit_order" else decision.action
