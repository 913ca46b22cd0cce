"""All that have ever entered the trial. A changed strategy, model or character is another entrant."""

from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

from remem.contracts.trial import EntrantKind
from remem.errors import UserError
from remem.runtime.database import Database


class EntrantVersion(NamedTuple):
    name: str
    kind: EntrantKind
    version: str = ""


class Enrolment(NamedTuple):
    id: int
    entrant: EntrantVersion
    retired_at: int | None
    """The first round that it was no longer asked about."""
    name: str
    """As it is shown. No two have the same."""


class Entrants:
    """Writers hold the transaction."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def all(self) -> list[Enrolment]:
        enrolments, versions = [], Counter[str]()
        query = "SELECT id, retired_at, name, kind, version FROM entrants ORDER BY id"
        for number, retired_at, name, kind, version in self._database.execute(query):
            versions[name] += 1
            shown = name if retired_at is None else f"{name} (version {versions[name]}, retired)"
            enrolments.append(Enrolment(number, EntrantVersion(name, kind, version), retired_at, shown))
        return enrolments

    def named(self, name: str) -> Enrolment:
        by_name = {each.name: each for each in self.all()}
        if name not in by_name:
            way_out = f"Choose among {', '.join(by_name)}." if by_name else "No round has begun yet."
            raise UserError(f"The forecast trial has no entrant {name!r}. {way_out}")
        return by_name[name]

    def enrol(self, entrant: EntrantVersion, time: int) -> int:
        """Answers its id. It takes its name from any other. One that comes back goes on with its record."""
        query = (
            "INSERT INTO entrants VALUES (NULL, ?, ?, ?, NULL) ON CONFLICT DO UPDATE SET retired_at = NULL"
        )
        ((number,),) = self._database.execute(f"{query} RETURNING id", entrant).fetchall()
        query = "UPDATE entrants SET retired_at = ? WHERE name = ? AND id != ? AND retired_at IS NULL"
        self._database.execute(query, (time, entrant.name, number))
        return int(number)

    def retire(self, has_left: Callable[[EntrantVersion], bool], time: int) -> None:
        gone = [(time, each.id) for each in self.all() if each.retired_at is None and has_left(each.entrant)]
        self._database.executemany("UPDATE entrants SET retired_at = ? WHERE id = ?", gone)
