"""Serves an ASGI app beside other tasks, and the routes that every service has."""

import asyncio
import os
import socket
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import uvicorn
from fastapi import APIRouter, Response
from fastapi.responses import JSONResponse
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.types import ASGIApp
from uvicorn.protocols.http.h11_impl import H11Protocol

from remem.contracts.common import Monitored
from remem.errors import UserError

_MOST_CONNECTIONS = 512
_ACCEPTED_AT_ONCE = 8
_WAITING_IN_THE_KERNEL = 2_048


def probe_router(service: Monitored) -> APIRouter:
    router = APIRouter(include_in_schema=False)

    @router.get("/healthz")
    async def healthz() -> dict[str, str]:
        return {"status": "ok"}

    @router.get("/readyz")
    async def readyz() -> Response:
        phase = (await service.health()).phase
        return JSONResponse({"phase": phase}, 200 if phase in ("trading", "finished") else 503)

    @router.get("/metrics")
    async def metrics() -> Response:
        await service.health()
        return Response(generate_latest(), media_type=CONTENT_TYPE_LATEST)

    return router


def listen(host: str, port: int, set_by: str = "--port") -> socket.socket:
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except OSError as error:
        reason = os.strerror(error.errno) if error.errno and error.errno > 0 else "unknown address"
        raise UserError(f"Cannot listen on {host}:{port} ({reason}). Choose another with {set_by}.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def local_url(listener: socket.socket) -> str:
    """Where a program on this machine reaches a listener."""
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def connection_limit() -> int:
    """A quarter of the files that this process may open. The stores and the exchange need the rest."""
    if sys.platform == "win32":
        return _MOST_CONNECTIONS
    import resource

    files, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
    return _MOST_CONNECTIONS if files == resource.RLIM_INFINITY else min(files // 4, _MOST_CONNECTIONS)


class _CappedConnection(H11Protocol):
    """At the limit, the connection that has been open longest without a request makes room."""

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self.opened_at = self.loop.time()
        if len(self.connections) > connection_limit():
            idle = (each for each in self.connections if isinstance(each, _CappedConnection) and each.is_idle)
            oldest = min(idle, key=lambda each: each.opened_at)  # this one, if all others are busy
            self.connections.discard(oldest)
            oldest.transport.abort()

    @property
    def is_idle(self) -> bool:
        return self.cycle is None or self.cycle.response_complete


class _Server(uvicorn.Server):
    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        """asyncio accepts a whole backlog before any is counted, so it is given a short one."""
        await super().startup(sockets)
        for listener in sockets or ():
            listener.listen(_WAITING_IN_THE_KERNEL)

    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Signals belong to the command that runs all the tasks."""
        yield


async def serve(app: ASGIApp, listener: socket.socket) -> None:
    """Serve until cancelled."""
    config = uvicorn.Config(
        app,
        http=_CappedConnection,
        backlog=_ACCEPTED_AT_ONCE,
        log_config=None,
        access_log=False,
        lifespan="off",
        proxy_headers=False,
        timeout_keep_alive=120,
        timeout_graceful_shutdown=1,
    )
    server = _Server(config)
    task = asyncio.create_task(server.serve([listener]))
    try:
        await asyncio.shield(task)
    finally:
        server.should_exit = True
        await task
