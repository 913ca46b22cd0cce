"""Reasoning's file: debates, their outcomes, and each forum's state."""

import json
import re
import sqlite3
from collections.abc import Sequence
from typing import Any

from pydantic import TypeAdapter

from remem.contracts.common import Page
from remem.contracts.reasoning import SHARED, Advice, Debate, Exchange, Review
from remem.debate.state import DebateState
from remem.debate.transcripts import export_line, reviewed
from remem.runtime.database import Database, Migration, rename_keys, rewrite_json
from remem.runtime.forgetting import EVIDENCE_MIGRATION, IN_FORCE
from remem.runtime.paging import conditions, page_of
from remem_reasoning.trial.schema import TRIAL_MIGRATION


def _complete_exchanges(connection: sqlite3.Connection) -> None:
    """Format 1 kept only usable replies, and not which memories their prompts showed."""
    rewrite_json(
        connection,
        "debates",
        "exchanges",
        lambda exchanges: [each | {"memory_ids": [], "fault": ""} for each in exchanges],
        where="exchanges != '[]' AND json_type(exchanges, '$[0].fault') IS NULL",
    )


def _name_failures(connection: sqlite3.Connection) -> None:
    """Before `failure`, only the sentences in `degraded` told that nothing came of a debate or a turn."""

    def with_failure(body: dict[str, Any]) -> dict[str, Any]:
        told = [each for each in body["degraded"] if re.search("not used|gave no answer", each)]
        if not told and not body["verdicts"] and body.get("answer") is None:
            told = [each for each in body["degraded"] if "gave no opinion" in each] or body["degraded"]
        speakers = body["speakers"] or sorted({each["speaker"] for each in body["opinions"]})
        return body | {"failure": told[-1], "speakers": speakers} if told else body

    rewrite_json(
        connection, "debates", "body", with_failure, where="json_array_length(body, '$.degraded') > 0"
    )


MIGRATIONS: list[Migration] = [
    """
    CREATE TABLE debates (
        id INTEGER PRIMARY KEY, time INTEGER NOT NULL, symbols TEXT NOT NULL, body TEXT NOT NULL,
        exchanges TEXT
    );
    CREATE INDEX debates_by_time ON debates (time);
    CREATE INDEX whole_debates ON debates (time) WHERE exchanges IS NOT NULL;
    CREATE TABLE reviews (debate_id INTEGER, symbol TEXT, body TEXT, PRIMARY KEY (debate_id, symbol));
    CREATE TABLE strategies (time INTEGER NOT NULL, body TEXT NOT NULL);
    CREATE INDEX strategies_by_time ON strategies (time);
    """,
    """
    ALTER TABLE debates ADD COLUMN portfolio TEXT NOT NULL DEFAULT '';
    CREATE INDEX debates_by_portfolio ON debates (portfolio, id);
    """,
    rename_keys("outbox", "body", {"strategies": "advice"}),
    rename_keys("meta", "value", {"seats": "schedules", "journal": "reflections"}, "key = 'minutes'"),
    _complete_exchanges,
    EVIDENCE_MIGRATION,
    TRIAL_MIGRATION,
    _name_failures,
]

_DEBATE_STATE = TypeAdapter(DebateState)
_EXCHANGES = TypeAdapter(list[Exchange])


class DebateArchive:
    """Writers hold the transaction."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def debate_state(self, portfolio: str) -> DebateState:
        return _DEBATE_STATE.validate_python(self._database.get(_state_key(portfolio), {}))

    def save_debate_state(self, portfolio: str, state: DebateState) -> None:
        self._database.put(_state_key(portfolio), _DEBATE_STATE.dump_python(state, mode="json"))

    def end_debate_state(self, portfolio: str) -> None:
        """Whoever debates for that portfolio next takes it over anew."""
        if (state := self.debate_state(portfolio)).speaker:
            self.save_debate_state(portfolio, state.taken_over_by("", ""))

    def next_id(self) -> int:
        return int(self._database.scalar("SELECT max(id) FROM debates") or 0) + 1

    def count(self, portfolio: str) -> int:
        return int(self._database.scalar("SELECT count(*) FROM debates WHERE portfolio = ?", (portfolio,)))

    def add(self, debate: Debate, exchanges: list[Exchange], advice: Sequence[Advice]) -> None:
        symbols, words = f" {' '.join(debate.symbols)} ", _EXCHANGES.dump_json(exchanges).decode()
        row = (debate.id, debate.time, symbols, debate.model_dump_json(), words, debate.portfolio)
        self._database.execute("INSERT INTO debates VALUES (?, ?, ?, ?, ?, ?)", row)
        if debate.portfolio == SHARED:
            spoken = [(each.time, each.model_dump_json()) for each in advice if each.speaker_kind == "llm"]
            self._database.executemany("INSERT INTO strategies VALUES (?, ?)", spoken)

    def add_reviews(self, reviews: Sequence[Review]) -> None:
        rows = [(each.debate_id, each.symbol, each.model_dump_json(exclude={"cited"})) for each in reviews]
        self._database.executemany("REPLACE INTO reviews VALUES (?, ?, ?)", rows)

    def compact(self, before: int, strategies_before: int) -> None:
        self._database.execute(
            """
            UPDATE debates SET exchanges = NULL,
                body = json_set(body, '$.opinions', json('[]'), '$.compacted', json('true'))
            WHERE exchanges IS NOT NULL AND time < ? AND id NOT IN evidence
                AND id NOT IN (SELECT value FROM json_each(?))
            """,
            (before, json.dumps(self._database.get(IN_FORCE, []))),
        )
        self._database.execute("DELETE FROM strategies WHERE time < ?", (strategies_before,))

    def page(
        self,
        portfolio: str,
        symbol: str | None,
        start: int | None,
        end: int | None,
        limit: int,
        cursor: int | None,
    ) -> Page[Debate]:
        tests = {"portfolio = ?": portfolio, "id < ?": cursor, "time >= ?": start, "time < ?": end}
        clause, values = conditions(tests | {"instr(symbols, ' ' || ? || ' ')": symbol})
        query = f"SELECT body FROM debates WHERE {clause} ORDER BY id DESC LIMIT ?"
        rows = self._database.execute(query, (*values, limit + 1)).fetchall()
        return page_of([self._reviewed(body) for (body,) in rows], limit)

    def get(self, number: int) -> Debate | None:
        body = self._database.scalar("SELECT body FROM debates WHERE id = ?", (number,))
        return self._reviewed(body) if body else None

    def exchanges(self, number: int) -> list[Exchange]:
        words = self._database.scalar("SELECT exchanges FROM debates WHERE id = ?", (number,))
        return _EXCHANGES.validate_json(words or "[]")

    def bill(self, portfolio: str, start: int, end: int) -> float:
        query = """SELECT total(json_extract(body, '$.usage.cost_usd')) FROM debates
                   WHERE portfolio = ? AND time BETWEEN ? AND ?"""
        return float(self._database.scalar(query, (portfolio, start, end)))

    def advice(self, start: int, end: int, limit: int) -> list[Advice]:
        query = "SELECT body FROM strategies WHERE time >= ? AND time < ? ORDER BY time, rowid LIMIT ?"
        return [
            Advice.model_validate_json(body) for (body,) in self._database.execute(query, (start, end, limit))
        ]

    def export(
        self, portfolio: str, limit: int, cursor: int | None, start: int | None = None, end: int | None = None
    ) -> Page[str]:
        tests = {"portfolio = ?": portfolio, "id < ?": cursor, "time >= ?": start, "time < ?": end}
        clause, values = conditions(tests)
        query = f"""
            SELECT id, body, exchanges FROM debates WHERE {clause} AND exchanges IS NOT NULL
                AND (json_type(body, '$.answer') = 'object' OR id IN (SELECT debate_id FROM reviews))
            ORDER BY id DESC LIMIT ?
        """
        page = page_of(
            self._database.execute(query, (*values, limit + 1)).fetchall(), limit, lambda row: row[0]
        )
        lines = [
            export_line(self._reviewed(body), _EXCHANGES.validate_json(words))
            for _, body, words in page.items
        ]
        return Page(items=lines, next_cursor=page.next_cursor)

    def _reviewed(self, body: str) -> Debate:
        debate = Debate.model_validate_json(body)
        rows = self._database.execute("SELECT body FROM reviews WHERE debate_id = ?", (debate.id,))
        return reviewed(debate, [Review.model_validate_json(body) for (body,) in rows])


def _state_key(portfolio: str) -> str:
    return "minutes" if portfolio == SHARED else f"debate:{portfolio}"
