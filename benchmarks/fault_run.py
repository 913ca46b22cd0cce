"""Seeded faults against one process for each service, over Redis. Run: python -m benchmarks.fault_run

The market runs free, and the faults are of every kind. The books must balance, the status must name each
symbol that goes undecided, and a notification must follow. With --lockstep the market waits, the faults are
kills, freezes and outages, and the result must equal an undisturbed backtest.
"""

import argparse
import time
from contextlib import suppress

from benchmarks.rig import folder_and_redis, stack_on
from remem.times import parse_time
from remem_simulator import prepare
from remem_simulator.scenario import SYNTHETIC_YEARS
from tests.support.bots import BUSY, make_settings
from tests.support.fault_run import PATIENCE_BARS, Witness, compare_with_backtest, free_run_settings
from tests.support.processes import remem
from tests.support.receivers import Chats
from tests.support.saboteur import FreeRunSaboteur, Saboteur
from tests.support.servers import Qdrant, served

LIVE_FROM, DAYS = "2024-01-05", 20


def strike_all(saboteur, count):
    """Ctrl-C ends the faults early, and the run so far is still judged."""
    started = time.monotonic()
    with suppress(KeyboardInterrupt):
        for faults in saboteur.plan(count):
            saboteur.strike(*faults)
            print(f"{saboteur.done.total():>5} {time.monotonic() - started:7.1f} s ", *faults, flush=True)
    print(f"{saboteur.done.total():,} faults:", dict(saboteur.done.most_common()))


def run_free(folder, bus, qdrant, options):
    simulate = ["--days", DAYS, "--live-from", LIVE_FROM, "--speed", options.speed, "--no-lockstep"]
    with (
        served((chats := Chats()).app) as webhook_url,
        stack_on(folder, bus, 2, simulate, free_run_settings(folder, webhook_url), qdrant.url) as stack,
    ):
        with Witness(stack) as witness:
            saboteur = FreeRunSaboteur(stack, bus, qdrant, options.seed, witness, bar_s=60 / options.speed)
            strike_all(saboteur, options.faults)
        decisions, status = stack.api.all("decisions"), stack.api.get("status")
    silences = list(witness.silences(decisions))
    overdue = sum(bars > 1 + PATIENCE_BARS for _, _, bars in silences)
    print(
        f"{len(witness.looks):,} looks at the status, {sum(look.is_green for look in witness.looks):,} green"
    )
    print(f"{len(decisions):,} decisions, {sum(each['reason'] == 'late' for each in decisions):,} late")
    print(f"{sum(each['set_aside'] for each in status['services'])} messages set aside")
    longest = max((bars for look, _, bars in silences if look.is_green), default=0)
    print(f"Longest time since a timely decision, under a green status: {longest:.2f} bars")
    unnamed, unnotified = witness.unnamed(decisions), witness.unnotified(chats)
    print(f"{overdue:,} sightings of an overdue symbol, {len(unnamed)} not named", *unnamed[:20], sep="\n")
    print(
        f"{len(list(witness.long_outages()))} long outages, {len(unnotified)} not notified",
        *unnotified,
        sep="\n",
    )
    return not (unnamed or unnotified)


def run_in_lockstep(folder, bus, qdrant, options):
    simulate = ["--days", DAYS, "--live-from", LIVE_FROM, "--speed", 300]
    with stack_on(folder, bus, 5, simulate, BUSY, qdrant.url) as stack:
        strike_all(Saboteur(stack, bus, qdrant, options.seed), options.faults)
        stack.children["simulator"].stop()
        stack.api.wait(lambda status: all(each["up"] for each in status["services"]), "every service")
        scenario = prepare(None, live_from=parse_time(LIVE_FROM), days=DAYS, years=SYNTHETIC_YEARS)
        counts = compare_with_backtest(stack.api, stack.home, make_settings(BUSY), scenario)
    print("{:,} decisions and {:,} fills equal the backtest's".format(*counts))
    return True


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--faults", type=int, default=1_000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--speed", type=float, default=120, help="market seconds per second, running free")
    parser.add_argument("--lockstep", action="store_true")
    options, qdrant = parser.parse_args(), Qdrant()
    with folder_and_redis() as (folder, bus), served(qdrant.app) as qdrant.url:
        print(f"Seed {options.seed}. The home and the logs are in {folder} until the run ends.", flush=True)
        has_held = (run_in_lockstep if options.lockstep else run_free)(folder, bus, qdrant, options)
        audit = remem("verify", "--home", folder / "home")
    print(audit.stdout, end="")
    raise SystemExit(audit.returncode or not has_held)


if __name__ == "__main__":
    main()
