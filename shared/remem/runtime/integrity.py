"""Reads a SQLite store from outside, and tells whether it is damaged."""

import os
import shutil
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

_DAMAGE_CODES = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
_ZERO_TAIL = bytes(256)
_MAY_END_IN_ZEROS = ("vector",)


@contextmanager
def reading(store: Path) -> Iterator[sqlite3.Connection]:
    """A connection that sees every commit, whether or not a writer is running or the folder is read-only."""
    log, log_index = Path(f"{store}-wal"), Path(f"{store}-shm")
    with ExitStack() as stack:
        if os.access(store, os.W_OK) and os.access(store.parent, os.W_OK):
            options = "mode=rw"
        elif not log.exists():
            options = "immutable=1"
        elif log_index.exists():
            options = "mode=ro"
        else:  # SQLite reads a write-ahead log only through its index, which it cannot make here
            folder = stack.enter_context(tempfile.TemporaryDirectory())
            shutil.copyfile(log, Path(folder, log.name))
            store, options = shutil.copyfile(store, Path(folder, store.name)), "mode=rw"
        yield stack.enter_context(
            closing(sqlite3.connect(f"{store.absolute().as_uri()}?{options}", uri=True))
        )


def damage_of(store: Path) -> str | None:
    """What is wrong with the file's content. Raises if it cannot be read for another reason."""
    if not store.stat().st_size:  # opening it would delete the log, which may hold all that is left
        return "it is empty"
    try:
        with reading(store) as connection:
            if (verdict := connection.execute("PRAGMA quick_check(1)").fetchone()[0]) != "ok":
                return str(verdict.splitlines()[-1])
            if not connection.execute("PRAGMA user_version").fetchone()[0]:
                return "it holds no tables"
            return next(_zeroed_values(connection), None)
    except sqlite3.DatabaseError as error:
        if is_damage(error):
            return str(error)
        raise


def _zeroed_values(connection: sqlite3.Connection) -> Iterator[str]:
    """The last page of a long value has no structure, so SQLite's own check passes it when it is zeroed."""
    columns = connection.execute(
        """SELECT t.name, c.name FROM sqlite_master t, pragma_table_info(t.name) c
           WHERE t.type = 'table' AND c.type IN ('TEXT', 'BLOB')"""
    ).fetchall()
    for table, column in columns:
        query = f'SELECT 1 FROM "{table}" WHERE substr(CAST("{column}" AS BLOB), ?) = ?'
        if (
            column not in _MAY_END_IN_ZEROS
            and connection.execute(query, (-len(_ZERO_TAIL), _ZERO_TAIL)).fetchone()
        ):
            yield f"part of a row in {table} is zeroed"


def is_damage(error: BaseException) -> bool:
    primary_code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    return primary_code in _DAMAGE_CODES


def is_store_failure(error: BaseException) -> bool:
    """A fault of the disk or the file, and not of the statement."""
    return isinstance(error, sqlite3.OperationalError) or is_damage(error)


def describe_store_failure(error: sqlite3.Error) -> str:
    if is_damage(error):
        return f"A store is damaged ({error}). Run `remem verify`, which names it."
    return (
        f"The bot cannot use its store ({error}), so nothing was changed. "
        "Check the disk's space and permissions, and try again."
    )
