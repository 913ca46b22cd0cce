"""Reasoning's file: debates, their outcomes, and the debates' state."""

import json
from collections.abc import Sequence
from dataclasses import asdict

from pydantic import TypeAdapter

from remem.contracts.common import Page
from remem.contracts.reasoning import Advice, Debate, Review
from remem.debate.protocol import Transcript
from remem.debate.state import DebateState
from remem.runtime.database import Database
from remem.runtime.paging import conditions, page_of
from remem.times import iso

MIGRATIONS = [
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
    """
]

EXPORT_FORMAT = 1
_DEBATE_STATE = TypeAdapter(DebateState)


class Archive:
    """Writers hold the transaction."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def debate_state(self) -> DebateState:
        return _DEBATE_STATE.validate_python(self._database.get("minutes", {}))

    def save_debate_state(self, debate_state: DebateState) -> None:
        self._database.put("minutes", _DEBATE_STATE.dump_python(debate_state, mode="json"))

    def add(self, number: int, boundary: int, transcript: Transcript, advice: Sequence[Advice]) -> None:
        agenda = transcript.agenda
        debate = Debate(
            id=number,
            time=agenda.time,
            boundary=boundary,
            trigger=" and ".join(sorted({topic.trigger for topic in agenda.topics}, reverse=True)),
            symbols=[topic.symbol for topic in agenda.topics],
            speakers=sorted({result.speaker for result in transcript.results}),
            opinions=transcript.opinions,
            verdicts=[result.verdict for result in transcript.results],
            usage=transcript.usage,
            degraded=transcript.degraded,
        )
        exchanges = json.dumps([asdict(exchange) for exchange in transcript.exchanges])
        row = (number, debate.time, f" {' '.join(debate.symbols)} ", debate.model_dump_json(), exchanges)
        self._database.execute("INSERT INTO debates VALUES (?, ?, ?, ?, ?)", row)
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
            WHERE exchanges IS NOT NULL AND time < ?
            """,
            (before,),
        )
        self._database.execute("DELETE FROM strategies WHERE time < ?", (strategies_before,))

    def page(
        self, symbol: str | None, start: int | None, end: int | None, limit: int, cursor: int | None
    ) -> Page[Debate]:
        tests = {"id < ?": cursor, "time >= ?": start, "time < ?": end}
        clause, values = conditions(tests | {"instr(symbols, ' ' || ? || ' ')": symbol})
        query = f"SELECT body FROM debates WHERE {clause} ORDER BY id DESC LIMIT ?"
        rows = self._database.execute(query, (*values, limit + 1)).fetchall()
        return page_of([self._reviewed(body) for (body,) in rows], limit)

    def get(self, number: int) -> Debate | None:
        body = self._database.scalar("SELECT body FROM debates WHERE id = ?", (number,))
        return self._reviewed(body) if body else None

    def advice(self, start: int, end: int, limit: int) -> list[Advice]:
        query = "SELECT body FROM strategies WHERE time >= ? AND time < ? ORDER BY time, rowid LIMIT ?"
        return [
            Advice.model_validate_json(body) for (body,) in self._database.execute(query, (start, end, limit))
        ]

    def export(self, limit: int, cursor: int | None) -> Page[str]:
        clause, values = conditions({"id < ?": cursor})
        query = f"""
            SELECT id, body, exchanges FROM debates WHERE {clause} AND exchanges IS NOT NULL
                AND EXISTS (SELECT 1 FROM reviews WHERE debate_id = id) ORDER BY id DESC LIMIT ?
        """
        page = page_of(
            self._database.execute(query, (*values, limit + 1)).fetchall(), limit, lambda row: row[0]
        )
        lines = [
            _export_line(self._reviewed(body), json.loads(exchanges)) for _, body, exchanges in page.items
        ]
        return Page(items=lines, next_cursor=page.next_cursor)

    def _reviewed(self, body: str) -> Debate:
        debate = Debate.model_validate_json(body)
        rows = self._database.execute("SELECT body FROM reviews WHERE debate_id = ?", (debate.id,))
        return debate.model_copy(update={"reviews": [Review.model_validate_json(body) for (body,) in rows]})


def _export_line(debate: Debate, exchanges: list[dict[str, object]]) -> str:
    """Each exchange has its words as chat messages, the form that fine-tuning tools read."""
    for exchange in exchanges:
        roles = {"system": "system", "user": "prompt", "assistant": "reply"}
        exchange["messages"] = [{"role": role, "content": exchange.pop(key)} for role, key in roles.items()]
    facts = debate.model_dump(mode="json", exclude={"boundary", "compacted"})
    facts["time"] = iso(debate.time)
    for review in facts["reviews"]:
        review["known_at"] = iso(review["known_at"])
    return json.dumps({"format": EXPORT_FORMAT, **facts, "exchanges": exchanges})
