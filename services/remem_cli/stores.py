"""Reads a home's stores from outside, without changing them or stopping their writers."""

import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from remem.errors import UserError
from remem.home import STORES, Home
from remem.runtime.database import Database
from remem_executor import schema
from remem_executor.audit import audit
from remem_executor.decision_log import DecisionLog
from remem_feed import store as feed
from remem_memory import store as memory
from remem_reasoning import archive

MIGRATIONS = {
    "feed": feed.MIGRATIONS,
    "memory": memory.MIGRATIONS,
    "reasoning": archive.MIGRATIONS,
    "executor": schema.MIGRATIONS,
}


def require_stores(home: Home) -> None:
    if not any(home.store(name).exists() for name in STORES):
        raise UserError(
            f"{home.root} holds no bot. Name its folder with --home; the demo's is ~/.remem/demo."
        )


def snapshot(store: Path, copy: Path) -> None:
    """As of one moment, even while it is being written."""
    try:
        with closing(sqlite3.connect(store)) as source, closing(sqlite3.connect(copy)) as target:
            source.backup(target)
    except sqlite3.Error as error:
        raise UserError(f"Cannot copy {store}: {error}. Check the disk, and run `remem doctor`.") from None


def store_faults(home: Home) -> Iterator[str]:
    present = [name for name in STORES if home.store(name).exists()]
    for name in STORES:
        if name in present:
            yield from _file_faults(home.store(name), len(MIGRATIONS[name]))
        elif "executor" in present:
            yield f"{home.store(name)} is missing."


def _file_faults(path: Path, newest: int) -> Iterator[str]:
    try:
        with closing(sqlite3.connect(path)) as connection:
            if (result := connection.execute("PRAGMA quick_check(1)").fetchone()[0]) != "ok":
                yield f"{path} is damaged: {' '.join(result.split())}."
            if (version := connection.execute("PRAGMA user_version").fetchone()[0]) > newest:
                yield f"{path} has format {version}, which needs a newer release."
    except sqlite3.Error as error:
        yield f"{path} cannot be read: {error}."


def verify_home(home: Home) -> tuple[list[str], str]:
    """The faults, and what to say if there are none."""
    require_stores(home)
    if (faults := list(store_faults(home))) or not home.store("executor").exists():
        return faults, "The stores are sound. There is no ledger yet."
    with tempfile.TemporaryDirectory() as folder:
        snapshot(home.store("executor"), copy := Path(folder) / "ledger")
        with closing(Database(copy, schema.MIGRATIONS, durable=False)) as ledger:
            try:
                faults = list(audit(ledger))
            except (ArithmeticError, LookupError, ValueError):
                faults = ["The ledger holds a value that cannot be read."]
            fills = ledger.scalar("SELECT count(*) FROM fills WHERE portfolio = 'main'")
            return faults, f"The books balance: {DecisionLog(ledger).count:,} decisions and {fills:,} fills."
