"""Puts the web application together."""

from importlib.metadata import version

from fastapi import Depends, FastAPI
from starlette.routing import Route

from remem.runtime.web import probe_router
from remem_gateway.access.guard import Guard
from remem_gateway.agents.mcp_door import McpDoor
from remem_gateway.pages import add_pages
from remem_gateway.routes import (
    agents,
    debates,
    entries,
    examples,
    market,
    memory,
    payments,
    round_trips,
    standings,
    system,
    tokens,
    trading,
    trial,
)
from remem_gateway.routes.parameters import Backend
from remem_gateway.routes.problems import Problem, handle_errors
from remem_gateway.routes.unknown_parameters import NameIgnoredParameters, check_parameters

_DESCRIPTION = """What the bot holds, what it decided, and why. No real order is ever placed.

Times are ISO 8601 in UTC. Money, prices and quantities are decimal strings. Lists are newest first:
pass `next_cursor` back as `cursor` until it is null. Changes need the token, as a bearer token or
through the login link. A portfolio's token and a read-only token open only some routes.

A change with an unknown parameter is refused. A read answers, and names such parameters in
`ignored_parameters` and in the header `X-Ignored-Parameters`.

The examples name this bot's own coins, and "Execute" really sends them. Take an `id` from a list.
The examples of models assume Ollama on the bot's machine."""


def build_app(backend: Backend) -> FastAPI:
    app = FastAPI(
        title="ReMem Trader",
        version=version("remem-trader"),
        description=_DESCRIPTION,
        openapi_url=None,  # `examples` serves the document
        responses={
            "4XX": {"model": Problem, "description": "The request was refused, and the message says why"},
            503: {"model": Problem, "description": "The service that has the answer is down or not ready"},
        },
    )
    app.state.backend = backend
    of_portfolios = trading, standings, entries, agents, tokens, round_trips, payments
    for area in (system, *of_portfolios, market, debates, trial, memory):
        app.include_router(area.router, prefix="/api/v1", dependencies=[Depends(check_parameters)])
    app.include_router(examples.router)
    app.include_router(probe_router(backend.monitor))
    door = McpDoor(backend.peers, backend.leaderboard, backend.entries.settings.exchange)
    app.router.routes.append(Route("/mcp", door, methods=["POST"]))
    add_pages(app, backend.access)
    handle_errors(app)
    app.add_middleware(NameIgnoredParameters)
    app.add_middleware(Guard, access=backend.access)
    return app
