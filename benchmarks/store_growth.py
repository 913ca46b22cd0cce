"""How fast the stores grow, with ten portfolios and five symbols, over two days of the demo.

Run: python -m benchmarks.store_growth [CHECKOUT]. With another checkout, it measures that one's defaults.
"""

import sqlite3
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from benchmarks.rig import TWO_MORE
from remem.times import DAY, iso, parse_time
from remem_simulator.synthetic import symbol_names
from tests.support.bots import Demo
from tests.support.markets import scenario, write_market
from tests.support.processes import REMEM

MARKET = scenario(hours=72, history_days=6, symbols=symbol_names(5))
"""The demo trades the last third."""
IN_USE = """SELECT (page_count - freelist_count) * page_size
            FROM pragma_page_count, pragma_freelist_count, pragma_page_size"""


def sizes_at(demo, time):
    """The bot's time, and the bytes in use in each store."""
    demo.api.wait(lambda status: (status["market_time"] or "") >= iso(time), "that time", 1800)
    now, sizes = parse_time(demo.api.get("portfolio")["time"]), {}
    for path in sorted(demo.home.root.rglob("*.sqlite3")):
        with closing(sqlite3.connect(path)) as store:
            sizes[path.stem] = store.execute(IN_USE).fetchone()[0]
    return now, sizes


def main(checkout=None):
    command = ["env", f"PYTHONPATH={checkout}/shared:{checkout}/services", *REMEM] if checkout else REMEM
    with tempfile.TemporaryDirectory() as folder:
        flags = ["--data", write_market(Path(folder) / "data", MARKET.market), "--speed", "max"]
        with Demo(Path(folder), *flags, settings={} if checkout else TWO_MORE, command=command) as demo:
            (start, before), (end, after) = (
                sizes_at(demo, MARKET.live_from + int(days * DAY)) for days in (0.25, 2.25)
            )
    growth = {name: (after[name] - before.get(name, 0)) / (end - start) * DAY / 1e6 for name in after}
    print(*(f"{name}: {rate:.2f} MB a day" for name, rate in growth.items()), sep="\n")
    print(f"all: {sum(growth.values()):.2f} MB a day")


if __name__ == "__main__":
    main(*sys.argv[1:])
