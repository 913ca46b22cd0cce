"""The size of the default demo's stores after a year, from each table's growth before and past its retention.

Run: python -m benchmarks.store_growth [DAYS [CHECKOUT]]. With another checkout, it measures that one.

Holds and debates are kept for one day here, and DAYS (2) more are measured once they have begun to go.
"""

import sqlite3
import sys
import tempfile
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from remem.runtime.outbox import KEPT
from remem.settings import Settings
from remem.times import DAY, iso, parse_time
from remem_simulator.scenario import SYNTHETIC_LIVE_FROM
from tests.support.bots import Demo
from tests.support.processes import REMEM

SHORTENED = {"executor.keep_holds_days": 1, "debate.keep_days": 1}
HOLDS, DEBATES = Settings().executor.keep_holds_days, Settings().debate.keep_days
RETENTIONS = {
    **dict.fromkeys(("executor.decisions", "executor.equity", "executor.compacted_holds"), HOLDS),
    "reasoning.debates": DEBATES,
}
"""In days. No other table loses a row to its age within a year."""
TABLES = "SELECT tbl_name, sum(pgsize) FROM dbstat JOIN sqlite_schema USING (name) GROUP BY 1"


class Reading(NamedTuple):
    day: float
    megabytes: dict[str, float]
    """By table, with its indexes and the unused parts of its pages."""
    messages: dict[str, int]
    """How many each outbox has been given."""


def read_at(demo, day):
    time = iso(SYNTHETIC_LIVE_FROM + int(day * DAY))
    demo.api.wait(lambda status: (status["market_time"] or "") >= time, "that time", 3600)
    now, megabytes, messages = parse_time(demo.api.get("portfolio")["time"]), {}, {}
    for path in sorted(demo.home.root.glob("*.sqlite3")):
        with closing(sqlite3.connect(path)) as store:
            store.execute("BEGIN")
            megabytes |= {f"{path.stem}.{table}": size / 1e6 for table, size in store.execute(TABLES)}
            messages[f"{path.stem}.outbox"] = store.execute("SELECT max(seq) FROM outbox").fetchone()[0]
    return Reading((now - SYNTHETIC_LIVE_FROM) / DAY, megabytes, messages)


def growth(table, start, end):
    return (end.megabytes[table] - start.megabytes[table]) / (end.day - start.day)


def after_a_year(table, early, late, last):
    if sent := last.messages.get(table):
        return last.megabytes[table] / min(sent, KEPT) * min(sent / last.day * 365, KEPT)
    if days := RETENTIONS.get(table):
        return early * days + late * (365 - days)
    return last.megabytes[table] + max(late, 0) * (365 - last.day)


def main(days=2, checkout=None):
    command = ["env", f"PYTHONPATH={checkout}/shared:{checkout}/services", *REMEM] if checkout else REMEM
    with (
        tempfile.TemporaryDirectory() as folder,
        Demo(Path(folder), "--speed", "max", settings=SHORTENED, command=command) as demo,
    ):
        first, full, past, last = (read_at(demo, day) for day in (0.25, 1, 1.25, 1.25 + int(days)))
        logs = sum(path.stat().st_size for path in demo.home.root.glob("*.sqlite3-wal")) / 1e6
    rows = {"write-ahead logs": (0, 0, logs)}
    for table in last.megabytes:
        early, late = growth(table, first, full), growth(table, past, last)
        rows[table] = early, late, after_a_year(table, early, late, last)
    rows["all"] = tuple(map(sum, zip(*rows.values(), strict=True)))
    print(f"{'MB':28}{'a day at first':>16}{'a day later':>16}{'after a year':>16}")
    for name, figures in sorted(rows.items(), key=lambda row: row[1][-1]):
        if figures[-1] >= 1:
            print(f"{name:28}" + "".join(f"{figure:16.2f}" for figure in figures))


if __name__ == "__main__":
    main(*sys.argv[1:])
