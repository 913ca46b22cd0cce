"""Seeded kills, freezes, duplicates and outages against one process for each service, over Redis.

In lockstep the result must equal an undisturbed backtest. With --free the market does not wait, so bars
are missed or late, and the audit must find a reason for each. Run: python -m benchmarks.fault_run
"""

import argparse

from benchmarks.rig import folder_and_redis, stack_on
from remem.times import parse_time
from remem_simulator import prepare
from tests.support.bots import BUSY, make_settings
from tests.support.fault_run import Saboteur, compare_with_backtest
from tests.support.processes import remem
from tests.support.servers import Qdrant, served


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--faults", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--free", action="store_true")
    options, qdrant = parser.parse_args(), Qdrant()
    simulate = ["--days", 30, "--live-from", "2024-01-05", "--speed", 300, *["--no-lockstep"] * options.free]
    settings = BUSY | ({"exchange.lockstep": False, "risk.stale_after_s": 300} if options.free else {})
    with (
        folder_and_redis() as (folder, bus),
        served(qdrant.app) as qdrant_url,
        stack_on(folder, bus, 5, simulate, settings, qdrant_url) as stack,
    ):
        saboteur = Saboteur(stack, bus, qdrant, options.seed)
        for fault in saboteur.plan(kills=options.faults // 2, others=options.faults - options.faults // 2):
            saboteur.strike(fault)
        stack.children["simulator"].stop()
        stack.api.wait(lambda status: all(each["up"] for each in status["services"]), "every service")
        print(dict(saboteur.done))
        print("set aside:", sum(each["set_aside"] for each in stack.api.get("status")["services"]))
        if options.free:
            print("late:", sum(each["reason"] == "late" for each in stack.api.all("decisions")))
        else:
            scenario = prepare(None, live_from=parse_time("2024-01-05"), days=30)
            counts = compare_with_backtest(stack.api, stack.home, make_settings(BUSY), scenario)
            print("{:,} decisions and {:,} fills equal the backtest's".format(*counts))
        audit = remem("verify", "--home", stack.home.root)
        print(audit.stdout)
        raise SystemExit(audit.returncode)


if __name__ == "__main__":
    main()
