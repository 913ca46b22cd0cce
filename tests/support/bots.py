"""Whole bots: in this process, as a child process, or one process for each service."""

import asyncio
import os
import re
import signal
import subprocess
import time
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import httpx2
import yaml

from remem.errors import Unavailable
from remem.home import Home, write_atomically
from remem.settings import Settings
from remem.settings.loading import with_overrides
from remem_cli.bot.wiring import SERVICES, wired
from tests.support.processes import REMEM, eventually, free_port

ROOT = Path(__file__).parents[2]
BUSY = {"gate.band": 0.02, "gate.min_band": 0.005}
"""A narrow no-trade band, so that a few hours hold many fills."""


def as_environment(settings):
    return {f"REMEM_{key.upper().replace('.', '__')}": str(value) for key, value in settings.items()}


def make_settings(values=None):
    """Services that a test leaves out are looked for on ports that nothing uses."""
    absent = {f"services.{name}": f"http://127.0.0.1:{free_port()}" for name in SERVICES}
    return with_overrides(Settings(), absent | {"embedding.provider": "hashing"} | (values or {}))


def settings_for(url, symbols, values=None, lockstep=True):
    market = {"exchange.rest_url": url, "exchange.lockstep": lockstep, "market.symbols": list(symbols)}
    return make_settings(market | (values or {}))


def home_with(folder, checkpoint):
    home = Home(folder)
    write_atomically(home.checkpoint, checkpoint.read_bytes())
    return home


@asynccontextmanager
async def running(settings, home, names=("feed", "memory", "reasoning", "executor")):
    async with wired(names, settings, home) as services:
        try:
            async with asyncio.TaskGroup() as group:
                tasks = [group.create_task(service.supervise()) for service in services.values()]
                yield services
                for task in tasks:
                    task.cancel()
        except ExceptionGroup as failures:
            raise failures.exceptions[0] from None


async def until(check, what="the condition", timeout_s=90):
    """`eventually`, for a bot in this event loop."""
    deadline = time.monotonic() + timeout_s
    while True:
        with suppress(Unavailable):
            result = check()
            if result := await result if asyncio.iscoroutine(result) else result:
                return result
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        await asyncio.sleep(0.02)


class Api:
    def __init__(self, url, home):
        self.url, self.token = url, home.secret()
        headers = {"authorization": f"Bearer {self.token}"}
        self.http = httpx2.Client(base_url=f"{url}/api/v1/", headers=headers, timeout=60, trust_env=False)

    def get(self, path, **query):
        return self.http.get(path, params=query).raise_for_status().json()

    def post(self, path, **options):
        return self.http.post(path, **options).raise_for_status().json()

    def all(self, path, limit=500, **query):
        """Oldest first."""
        page = self.get(path, limit=limit, **query)
        items = page["items"]
        while page["next_cursor"]:
            page = self.get(path, limit=limit, cursor=page["next_cursor"], **query)
            items += page["items"]
        return items[::-1]

    def wait(self, check, what, timeout_s=240):
        def holds():
            with suppress(httpx2.HTTPError):
                return check(self.get("status"))

        return eventually(holds, timeout_s, what)

    def wait_for_the_end(self, timeout_s=240):
        self.wait(lambda status: status["phase"] == "finished", "the replay's end", timeout_s)

    def wait_for_decisions(self, count, timeout_s=240):
        self.wait(lambda status: (status["counts"]["decisions"] or 0) >= count, "decisions", timeout_s)


class Child:
    def __init__(self, arguments, log, environment=None, command=REMEM):
        self._command, self.log = [*map(str, command), *map(str, arguments)], log
        self._environment = os.environ | (environment or {})
        self.start()

    def start(self):
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(
                self._command, stdout=log, stderr=log, env=self._environment, cwd=self.log.parent
            )

    def stop(self, how=signal.SIGKILL):
        self.process.send_signal(how)
        return self.process.wait(60)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()


class Demo(Child):
    def __init__(self, folder, *arguments, settings=None, command=REMEM):
        self.home, port = Home(folder / "home"), free_port()
        arguments = ["demo", "--home", self.home.root, "--port", port, *arguments]
        super().__init__(arguments, folder / "demo.log", as_environment(settings or {}), command)
        self.api = Api(f"http://127.0.0.1:{port}", self.home)


class Stack:
    """The compose file's demo variant, from its own commands and environment, moved to loopback ports."""

    def __init__(self, folder, redis_url, qdrant_url, simulate=(), settings=None):
        base = yaml.safe_load((ROOT / "docker-compose.yml").read_text())["services"]
        demo = yaml.safe_load((ROOT / "deploy/compose.demo.yml").read_text())["services"]
        self.home, self.children = Home(folder / "home"), {}
        self.ports = {str(port): free_port() for port in (8000, *range(8100, 8107))}
        self._names = {"8100": "simulator"} | {
            base[name]["healthcheck"]["test"][-1]: name for name in SERVICES
        }
        self._urls = {
            "redis://redis:6379": redis_url,
            "http://qdrant:6333": qdrant_url,
            "/data": self.home.root,
            "/project": folder,
        }
        for name in demo:
            service = base.get(name, demo[name])
            given = service.get("environment", {}) | demo[name].get("environment", {})
            environment = {key: self.moved(value) for key, value in given.items()}
            environment |= as_environment({"gateway.port": self.ports["8000"]} | (settings or {}))
            command = [*map(self.moved, service["command"]), *(simulate if name == "simulator" else ())]
            self.children[name] = Child(command, folder / f"{name}.log", environment)
        self.api = Api(f"http://127.0.0.1:{self.ports['8000']}", self.home)
        self.simulator_url = f"http://127.0.0.1:{self.ports['8100']}"

    def moved(self, text):
        def local(match):
            assert self._names[match[2]] == match[1], f"{match[0]} is not where that service listens"
            return f"127.0.0.1:{self.ports[match[2]]}"

        if text in self._urls or text in self.ports:
            return str((self._urls | self.ports)[text])
        text = re.sub(r"\$\{\w+:-\}", "", text).replace("0.0.0.0", "127.0.0.1")
        return re.sub(r"([a-z]+):(\d{4})", local, text)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for child in self.children.values():
            child.stop()
