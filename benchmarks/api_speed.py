"""How soon the demo shows decisions, and how the API bears a million of them.

Run: python -m benchmarks.api_speed
"""

import signal
import sqlite3
import tempfile
import time
from contextlib import closing
from pathlib import Path

import numpy as np

from benchmarks.rig import megabytes
from remem.times import DAY, MINUTE, iso
from tests.support.bots import Demo
from tests.support.processes import remem

MILLION = 1_000_000


def seconds(work):
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def add_a_million(store):
    """Copies of the first bar's five decisions, on the minutes before it. One in 500 is a trade."""
    with closing(sqlite3.connect(store)) as ledger, ledger:
        ledger.execute(f"UPDATE decisions SET id = id + {MILLION}")
        ledger.execute(f"UPDATE fills SET decision_id = decision_id + {MILLION}")
        ledger.execute(f"UPDATE sqlite_sequence SET seq = seq + {MILLION}")
        ledger.execute(
            "UPDATE books SET body = json_set(body, '$.decisions', json_extract(body, '$.decisions') + ?) "
            "WHERE portfolio = 'main'",
            (MILLION,),
        )
        counting = "WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i < ? - 1)"
        copied = "symbol, move, reason, price, exposure, target, share, missing, debate_id, detail"
        ledger.execute(
            f"""{counting} INSERT INTO decisions (id, time, action, {copied})
                SELECT i + 1, time - ({MILLION // 5} - i / 5) * {MINUTE},
                    iif(i % 501, 'HOLD', action), {copied}
                FROM n CROSS JOIN decisions ON id = {MILLION} + 1 + i % 5""",
            (MILLION,),
        )
        first, values = ledger.execute("SELECT * FROM equity ORDER BY time LIMIT 1").fetchone()
        ledger.execute(
            f"{counting} INSERT INTO equity SELECT ? - (i + 1) * {MINUTE}, ? FROM n",
            (MILLION // 5, first, values),
        )
    return first


def main():
    print(f"remem --help: {np.median([seconds(lambda: remem('--help')) for _ in range(9)]):.2f} s")
    started = time.perf_counter()
    with (
        tempfile.TemporaryDirectory() as folder,
        Demo(Path(folder), settings={"executor.keep_holds_days": 999}) as demo,
    ):
        for count in ("decisions", "fills", "debates"):
            demo.api.wait(lambda status, count=count: status["counts"][count], count)
            print(f"the demo's first {count}: {time.perf_counter() - started:.0f} s")
        demo.api.wait_for_decisions(500)
        print(f"one process, resident: {megabytes(demo.process):.0f} MB")
        demo.stop(signal.SIGINT)
        middle = iso(add_a_million(demo.home.store("executor")) - 70 * DAY)
        demo.start()
        demo.api.wait_for_decisions(MILLION + 600)
        for route in (
            *(
                "decisions",
                "decisions?symbol=SOLUSDT",
                "decisions?action=BUY",
                "decisions?symbol=SOLUSDT&action=BUY",
            ),
            *(
                "decisions?cursor=400000",
                f"decisions?end={middle}",
                "fills",
                "debates",
                "memories",
                "candles",
                "performance",
            ),
        ):
            times = [
                seconds(lambda route=route: demo.api.http.get(route).raise_for_status()) for _ in range(100)
            ]
            print(f"{route}: 95th percentile {1000 * np.percentile(times, 95):.0f} ms")


if __name__ == "__main__":
    main()
