"""Runs the whole bot, or one service of it, until it is told to stop."""

import asyncio
import os
import signal
import socket
from collections.abc import Callable, Collection, Coroutine, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, cast

from fastapi import FastAPI

from remem.contracts.peers import APIS
from remem.errors import UserError
from remem.home import Home
from remem.runtime.logs import configure_logs
from remem.runtime.rpc import rpc_router
from remem.runtime.service import together
from remem.runtime.web import listen, local_url, probe_router, serve
from remem.settings import Settings
from remem.settings.loading import find_file
from remem_cli.bot.wiring import SERVICES, peer_token, wired
from remem_cli.home.continuity import check_start
from remem_cli.home.last_start import LastStart
from remem_cli.home.repair import repair
from remem_cli.output.printing import warn, write_file
from remem_cli.output.terminal import Terminal
from remem_gateway.access.tokens import login_link
from remem_gateway.service import GatewayService

Job = Coroutine[Any, Any, object]


def run_bot(
    settings: Settings,
    home: Home,
    config: Path | None,
    beside: Callable[[], Job] | None = None,
    passing: Collection[str] = (),
    may_stop: bool = False,
) -> None:
    """Every service in this process, with progress on the terminal and the log in a file.

    `passing` are the keys of the settings that hold for this start alone. `may_stop` is `check_start`'s.
    """

    async def run(public: socket.socket) -> None:
        async with wired(SERVICES, settings, home) as services:
            start.write(home)
            gateway = cast(GatewayService, services["gateway"])
            terminal = Terminal(gateway, login_link(local_url(public), home.secret()), home)
            jobs = [serve(gateway.app, public), terminal.run()]
            try:
                await together(*jobs, *(each.supervise() for each in services.values()))
            except Exception as error:
                await gateway.tell_of_the_end(str(error) if isinstance(error, UserError) else "See its log.")
                raise

    claim = _claimed(SERVICES, settings, home, config, passing, may_stop)
    with claim as start, _public_port(settings, home) as public:
        configure_logs(settings.log.level, _secrets(settings, home), home.log)
        _until_stopped(run(public), *([beside()] if beside else []))
    with suppress(OSError):
        print(f"Stopped. The same command resumes from {home.root}.", flush=True)


def run_service(name: str, settings: Settings, home: Home, config: Path | None) -> None:
    """One service, which reaches the others over Redis and HTTP, and logs to standard error."""

    async def run(private: socket.socket, public: socket.socket | None) -> None:
        async with wired([name], settings, home) as services:
            if name == "executor":
                start.write(home)
            service = services[name]
            app = FastAPI(openapi_url=None)
            app.include_router(probe_router(service))
            if name in APIS:
                app.include_router(rpc_router(APIS[name], service, peer_token(home)))
            jobs: list[Job] = [serve(app, private), service.supervise()]
            if public:
                print(f"Dashboard: {login_link(local_url(public), home.secret())}", flush=True)
                jobs.append(serve(cast(GatewayService, service).app, public))
            await together(*jobs)

    if name not in SERVICES:
        raise UserError(f"There is no service called {name!r}. Choose among {', '.join(SERVICES)}.")
    if not settings.redis.url:
        raise UserError(
            "Separate services talk over Redis. Set redis.url (REMEM_REDIS__URL=redis://127.0.0.1:6379), "
            "or use `remem run`, which needs none."
        )
    with _claimed([name], settings, home, config) as start, ExitStack() as stack:
        configure_logs(settings.log.level, _secrets(settings, home))
        private = listen(settings.services.host, settings.services.port(name), f"services.{name}")
        public = stack.enter_context(_public_port(settings, home)) if name == "gateway" else None
        _until_stopped(run(private, public))


@contextmanager
def _claimed(
    names: Collection[str],
    settings: Settings,
    home: Home,
    config: Path | None,
    passing: Collection[str] = (),
    may_stop: bool = False,
) -> Iterator[LastStart]:
    """Gives the record of this start, to be written once the services have accepted the settings."""
    os.umask(0o077)  # whatever the bot and its children write is for its owner alone
    with ExitStack() as stack:
        for name in names:
            stack.enter_context(home.claim(name))
        warn(repair(home, names))
        start = LastStart.of(settings, config or find_file(home.root), passing)
        warn(check_start(home, settings, start, is_chosen=config is not None, may_stop=may_stop))
        yield start


@contextmanager
def _public_port(settings: Settings, home: Home) -> Iterator[socket.socket]:
    with listen(settings.gateway.host, settings.gateway.port) as listener:
        write_file(home.gateway_url, local_url(listener).encode())
        try:
            yield listener
        finally:
            home.gateway_url.unlink(missing_ok=True)


def _secrets(settings: Settings, home: Home) -> list[str]:
    return [*settings.secrets(), home.secret(), peer_token(home)]


def _until_stopped(*jobs: Job) -> None:
    """Ctrl-C and SIGTERM cancel the jobs between commits. A second signal ends the process at once."""

    async def run() -> None:
        task, loop = asyncio.ensure_future(together(*jobs)), asyncio.get_running_loop()

        def stop(number: int, _frame: object) -> None:
            signal.signal(number, signal.SIG_DFL)
            loop.call_soon_threadsafe(task.cancel)

        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, stop)
        with suppress(asyncio.CancelledError):
            await task

    asyncio.run(run())
