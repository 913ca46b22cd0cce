"""The simulator as one ASGI app: REST, streams, the archive and its own controls."""

from collections import Counter
from typing import Any, get_args

from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route, WebSocketRoute
from starlette.types import Receive, Scope, Send
from starlette.websockets import WebSocket

from remem.errors import UserError
from remem.times import YEAR
from remem_simulator.archive import SimulatedArchive
from remem_simulator.exchange import SimulatedExchange
from remem_simulator.faults import Cut
from remem_simulator.refusals import error
from remem_simulator.rest import Rest
from remem_simulator.scenario import Scenario
from remem_simulator.streams import Connection

_COUNTED = ("/stream", "/klines", "/exchangeInfo", "/fundingRate")


class Simulator:
    """`speed` is market seconds per wall second. None is no limit, and implies lockstep.

    Quotes are sent when running free, and not in lockstep, unless `quotes` says otherwise.
    """

    def __init__(
        self,
        scenario: Scenario,
        speed: float | None = None,
        *,
        lockstep: bool | None = None,
        quotes: bool | None = None,
    ) -> None:
        self.lockstep = speed is None if lockstep is None else lockstep
        if speed is None and not self.lockstep:
            raise UserError("At --speed max the bot sets the pace. Drop --no-lockstep, or give a number.")
        self._quotes = not self.lockstep if quotes is None else quotes
        self._exchange = SimulatedExchange(scenario, speed, self.lockstep)
        self.digests: dict[str, str] = self._exchange.description["digests"]
        self.daily_digests: dict[str, str] = self._exchange.description["daily_digests"]
        self.funding_digests: dict[str, str] = self._exchange.description["funding_digests"]
        self._archive = SimulatedArchive(self._exchange)
        self._connections: set[Connection] = set()
        self.requests: Counter[str] = Counter()
        """How often each route has been called: the archive counts as "/data"."""
        routes = ("", "/market", "/public") if self._exchange.is_futures else ("",)
        streams = (route + path for route in routes for path in ("/stream", "/ws", "/ws/{names:path}"))
        self._app = Starlette(
            routes=[
                *Rest(self._exchange).routes,
                *self._archive.routes,
                *(WebSocketRoute(path, self._stream) for path in streams),
                Route("/healthz", JSONResponse({"status": "ok"})),
                Route("/simulator", self._state),
                Route("/simulator/{action}", self._control, methods=["POST"]),
            ]
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        path = scope.get("path", "")
        if path.startswith("/data/") or path.endswith(_COUNTED):
            self.requests["/data" if path.startswith("/data/") else path] += 1
        # ASGI has no pings, so they are set on uvicorn's connection, which owns `receive`.
        connection = getattr(receive, "__self__", None)
        if connection is not None and hasattr(connection, "ping_interval"):
            faults = self._exchange.faults
            connection.ping_interval, connection.ping_timeout = faults.ping_s, faults.pong_deadline_s
        await self._app(scope, receive, send)

    def now(self) -> int:
        return self._exchange.now()

    def inject(self, **changes: Any) -> None:
        """Change some of the `Faults`, and leave the rest as they are."""
        self._exchange.inject(self._exchange.faults.changed(changes))
        self._archive.zipped.cache_clear()

    def disconnect(self, manner: Cut = "drop") -> None:
        for connection in self._connections:
            connection.cut = manner

    def jump(self, ms: int) -> None:
        """Move a free-running clock on at once, as a sleeping client would find it."""
        self._exchange.jump(ms)

    async def _stream(self, socket: WebSocket) -> None:
        connection = Connection(socket, self._exchange, self._quotes)
        self._connections.add(connection)
        try:
            await connection.serve()
        finally:
            self._connections.discard(connection)

    async def _state(self, request: Request) -> Response:
        faults = self._exchange.faults.model_dump(exclude_defaults=True)
        counts = {"connections": len(self._connections), "requests": self.requests}
        return JSONResponse({"time": self.now(), "faults": faults, **counts, **self._exchange.description})

    async def _control(self, request: Request) -> Response:
        if "origin" in request.headers:
            return error(403, -1000, "The simulator takes no orders from web pages.")
        try:
            match request.path_params["action"], await request.json():
                case "faults", dict(changes):
                    self.inject(**changes)
                case "disconnect", {"manner": manner} if manner in get_args(Cut):
                    self.disconnect(manner)
                case "jump", {"ms": int(ms)} if 0 <= ms <= 10 * YEAR:
                    self.jump(ms)
                case "resume", {"time": int(time)} if time < 2**46:
                    self._exchange.resume(time)
                case _:
                    raise UserError(
                        "Post a JSON object to faults, disconnect (manner), jump (ms) or resume (time)."
                    )
        except (UserError, ValueError, TypeError) as problem:
            return error(400, -1130, str(problem))
        return await self._state(request)
