"""Thirty simulated days of five symbols through the running bot: memory, streams and disk.

It runs as one process, with Redis as its bus and weekly retraining. Run: python -m benchmarks.soak
"""

import redis

from benchmarks.rig import folder_and_redis, megabytes
from tests.support.bots import Demo
from tests.support.processes import remem


def main():
    with (
        folder_and_redis() as (folder, bus),
        Demo(folder, "--speed", "max", settings={"redis.url": bus.url}) as demo,
    ):
        client = redis.Redis.from_url(bus.url)
        for day in (1, 2, 5, 10, 15, 20, 25, 30):
            demo.api.wait_for_decisions(day * 5 * 1440, timeout_s=3600)
            stores = ", ".join(
                f"{p.stem} {p.stat().st_size / 1e6:.0f}" for p in sorted(demo.home.root.glob("*.sqlite3"))
            )
            longest = max(map(client.xlen, client.scan_iter()))
            print(
                f"day {day}: {megabytes(demo.process):.0f} MB resident, longest stream {longest}, "
                f"MB on disk: {stores}",
                flush=True,
            )
        status = demo.api.get("status")
        print(status["counts"], "errors:", sum(service["errors"] for service in status["services"]))
        print(remem("verify", "--home", demo.home.root).stdout)


if __name__ == "__main__":
    main()
