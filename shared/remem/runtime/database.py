"""A service's SQLite file: one writer, a format version, and a migration path."""

import json
import sqlite3
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from remem.errors import UserError
from remem.privacy import close_to_others

Migration = str | Callable[[sqlite3.Connection], None]
"""An SQL script, or a function. Each is one transaction, so a function neither commits nor runs scripts.

A function works on rows and plain JSON, never on the product's classes, which later releases change.
"""

# Part of every store's first format. Changing these tables takes a migration in each store.
_COMMON = """
CREATE TABLE meta (key TEXT PRIMARY KEY, value TEXT NOT NULL) WITHOUT ROWID;
CREATE TABLE outbox (seq INTEGER PRIMARY KEY, body TEXT NOT NULL);
CREATE TABLE set_aside (topic TEXT, seq INTEGER, body TEXT, error TEXT, PRIMARY KEY (topic, seq));
"""


class Database:
    """Format version n is the result of the first n `migrations`. Released ones are never edited."""

    def __init__(
        self, path: Path, migrations: Sequence[Migration], *, durable: bool = True, any_thread: bool = False
    ) -> None:
        """A store that is not `durable` survives a kill but not a power cut, which suits replays.

        With `any_thread`, threads may use it, one after another.
        """
        self.path = path
        self._committed: list[Callable[[], None]] = []
        self.commits = 0
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            if not path.exists():
                _create(path, migrations[0])
            # SQLite gives a new log the store's own permissions.
            close_to_others(path, Path(f"{path}-wal"), Path(f"{path}-shm"))
            self._connection = sqlite3.connect(
                path, isolation_level=None, timeout=10, check_same_thread=not any_thread
            )
            self.execute("PRAGMA journal_mode = WAL")
            self.execute(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}")
            self.execute("PRAGMA journal_size_limit = 16777216")
            self._migrate(migrations)
        except sqlite3.DatabaseError as error:
            raise UserError(
                f"Cannot open {path}: {error}. Check the disk's space and permissions, "
                "or bring back a backup with `remem restore`."
            ) from None

    def _migrate(self, migrations: Sequence[Migration]) -> None:
        version = self.scalar("PRAGMA user_version")
        if version > len(migrations):
            raise UserError(
                f"{self.path} has format {version}, and this release reads up to {len(migrations)}. "
                "Upgrade ReMem Trader. The file was not changed."
            )
        for number, migration in enumerate(migrations[version:], start=version + 1):
            _apply(self._connection, number, migration)

    def execute(self, sql: str, parameters: Sequence[object] | dict[str, object] = ()) -> sqlite3.Cursor:
        return self._connection.execute(sql, parameters)

    def executemany(self, sql: str, rows: Sequence[Sequence[object]]) -> sqlite3.Cursor:
        return self._connection.executemany(sql, rows)

    def scalar(self, sql: str, parameters: Sequence[object] = ()) -> Any:
        row = self.execute(sql, parameters).fetchone()
        return None if row is None else row[0]

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """All or nothing. Never await inside one: the service's other tasks share the connection."""
        self.execute("BEGIN IMMEDIATE")
        self._committed = []
        try:
            yield
            self.execute("COMMIT")
        except BaseException:
            self._connection.rollback()
            raise
        self.commits += 1
        for callback in self._committed:
            callback()

    def after_commit(self, callback: Callable[[], None]) -> None:
        """Call it if the current transaction commits."""
        self._committed.append(callback)

    def get(self, key: str, default: Any = None) -> Any:
        text = self.scalar("SELECT value FROM meta WHERE key = ?", (key,))
        return default if text is None else json.loads(text)

    def put(self, key: str, value: object) -> None:
        self.execute("INSERT OR REPLACE INTO meta VALUES (?, ?)", (key, json.dumps(value)))

    def cursor(self, topic: str) -> int:
        """The number of the last message of `topic` whose effect this store holds."""
        return int(self.get(f"cursor:{topic}", 0))

    def set_cursor(self, topic: str, seq: int) -> None:
        self.put(f"cursor:{topic}", seq)

    def close(self) -> None:
        self._connection.close()


def rewrite_json(
    connection: sqlite3.Connection, table: str, column: str, change: Callable[[Any], Any], where: str = "true"
) -> None:
    """For migrations: replace each JSON value by `change(value)`. One that is not JSON is left as it is."""
    connection.create_function(
        "changed", 1, lambda text: json.dumps(change(json.loads(text)), separators=(",", ":"))
    )
    connection.execute(
        f"UPDATE {table} SET {column} = changed({column}) WHERE json_valid({column}) AND ({where})"
    )


def rename_keys(table: str, column: str, names: Mapping[str, str], where: str = "true") -> Migration:
    """A migration that renames the top-level keys of JSON objects, by `names` from old to new."""

    def renamed(stored: Any) -> Any:
        return {names.get(key, key): value for key, value in stored.items()}

    return lambda connection: rewrite_json(connection, table, column, renamed, where)


def _create(path: Path, first_migration: Migration) -> None:
    """A store appears whole or not at all, so one without tables is known to be damaged."""
    draft = path.with_name(f".{path.name}.{uuid.uuid4().hex}")
    try:
        with closing(sqlite3.connect(draft, isolation_level=None)) as connection:
            _apply(connection, 1, first_migration)
            connection.execute("PRAGMA journal_mode = WAL")
        if not path.exists():
            for leftover in ("wal", "shm"):  # of a store that was deleted
                Path(f"{path}-{leftover}").unlink(missing_ok=True)
            draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _apply(connection: sqlite3.Connection, number: int, migration: Migration) -> None:
    opening = f"BEGIN IMMEDIATE; {_COMMON if number == 1 else ''}"
    with connection:  # commits, or rolls back
        if isinstance(migration, str):
            connection.executescript(opening + migration)
        else:
            connection.executescript(opening)
            migration(connection)
        connection.execute(f"PRAGMA user_version = {number}")
