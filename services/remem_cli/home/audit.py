"""Audits a home from outside, without changing it or stopping its writers."""

import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from remem.contracts.executor import MAIN, TRADES
from remem.contracts.feed import BAR_BATCHES
from remem.contracts.reasoning import DEBATE_UPDATES
from remem.errors import UserError
from remem.home import STORES, Home
from remem.runtime.database import Database
from remem.runtime.integrity import reading
from remem_cli.home.damage import MIGRATIONS, Fault, home_faults
from remem_executor.audit import audit
from remem_executor.decision_log import DecisionLog

READERS_FIRST = ("memory", "executor", "reasoning", "feed")
"""Read in this order, no store of a running bot can be ahead of one that it follows."""
_TOPICS = {"feed": BAR_BATCHES, "reasoning": DEBATE_UPDATES, "executor": TRADES}


def require_stores(home: Home) -> None:
    if not home.runs.exists() and not any(home.store(name).exists() for name in STORES):
        raise UserError(
            f"{home.root} holds no bot. Name its folder with --home; the demo's is ~/.remem/demo."
        )


def snapshot(store: Path, copy: Path) -> None:
    """Make a consistent copy of a store, even while it is being written."""
    try:
        with reading(store) as source, closing(sqlite3.connect(copy)) as target:
            source.backup(target)
    except sqlite3.Error as error:
        raise UserError(f"Cannot copy {store}: {error}. Check the disk, and run `remem verify`.") from None


def audit_home(home: Home) -> tuple[list[Fault], str]:
    """The faults, and what to say if there are none."""
    require_stores(home)
    faults = home_faults(home)
    damaged = {fault.path for fault in faults}
    sound = [name for name in READERS_FIRST if home.store(name).exists() and home.store(name) not in damaged]
    faults += [*_missing_stores(home), *_stores_out_of_step(home, sound)]
    if "executor" not in sound:
        return faults, "The stores are sound. There is no ledger yet."
    ledger_faults, summary = _audit_ledger(home.store("executor"))
    return faults + ledger_faults, summary


def _missing_stores(home: Home) -> Iterator[Fault]:
    """A home that was only given history or memories lacks the other stores. One that has run has all."""
    if home.store("executor").exists() or home.store("gateway").exists():
        for path in map(home.store, STORES):
            if not path.exists():
                yield Fault(path, "is missing", "restore")


def _stores_out_of_step(home: Home, names: list[str]) -> Iterator[Fault]:
    """A store that lost its write-ahead log, or was swapped for an older copy, is sound in itself."""
    read_up_to = dict.fromkeys(_TOPICS, 0)
    for name in names:
        with reading(home.store(name)) as store:
            head = store.execute("SELECT max(seq) FROM outbox").fetchone()[0] or 0
            cursors = dict(store.execute("SELECT key, value FROM meta WHERE key LIKE 'cursor:%'"))
        if (lost := read_up_to.get(name, 0) - head) > 0:
            problem = f"is older than the other stores: it lacks the last {lost:,} messages that they read"
            yield Fault(home.store(name), problem, "restore")
        for owner, topic in _TOPICS.items():
            read_up_to[owner] = max(read_up_to[owner], int(cursors.get(f"cursor:{topic}", 0)))


def _audit_ledger(store: Path) -> tuple[list[Fault], str]:
    with tempfile.TemporaryDirectory() as folder:
        snapshot(store, copy := Path(folder) / "ledger")
        with closing(Database(copy, MIGRATIONS["executor"], durable=False)) as ledger:
            try:
                findings = list(audit(ledger))
            except (ArithmeticError, LookupError, ValueError, sqlite3.DatabaseError):
                findings = ["It holds a value that cannot be read."]
            fills = ledger.scalar("SELECT count(*) FROM fills WHERE portfolio = ?", (MAIN,))
            summary = f"The books balance: {DecisionLog(ledger).count:,} decisions and {fills:,} fills."
            if others := [name for (name,) in ledger.execute("SELECT portfolio FROM books") if name != MAIN]:
                summary += f" So do those of {', '.join(sorted(others))}."
    return [
        Fault(store, f"fails the audit. {text.removesuffix('.')}", "restore") for text in findings
    ], summary
