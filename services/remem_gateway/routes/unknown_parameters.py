"""No parameter is dropped in silence: a change is refused, and a read names what it ignored."""

import json
from collections import Counter
from urllib.parse import quote

from fastapi import Request
from fastapi.dependencies.utils import get_flat_params
from fastapi.params import Query
from fastapi.routing import APIRoute
from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from remem.errors import UserError
from remem_gateway.access.grants import READS

HEADER = "X-Ignored-Parameters"
KEY = "ignored_parameters"

_EMPTY_BODIES = (b"", b"{}", b"null")
_MOST_NAMES = 20
_LONGEST_NAME = 60


async def check_parameters(request: Request) -> None:
    """A dependency of every route. It learns what the route takes from the route's signature."""
    route: APIRoute = request.scope["route"]
    is_read = request.method in READS
    if request.query_params:
        known = [
            each.alias for each in get_flat_params(route.dependant) if isinstance(each.field_info, Query)
        ]
        given = Counter(name for name, _ in request.query_params.multi_items())
        unknown = [name[:_LONGEST_NAME] for name in given if name not in known][:_MOST_NAMES]
        if is_read:
            request.scope[KEY] = unknown
        elif unknown:
            takes = f"It takes {', '.join(known)}." if known else "It takes none."
            raise _refusal(f"This route has no parameter {', '.join(map(repr, unknown))}. {takes}")
        elif repeated := [name for name, count in given.items() if count > 1]:
            raise _refusal(f"Give {repeated[0]} once, and send one request for each value.")
    if (
        not is_read
        and not _takes_a_body(route)
        and b"".join((await request.body()).split()) not in _EMPTY_BODIES
    ):
        raise _refusal("This route takes no body. Give its parameters in the address, as ?name=value.")


def _takes_a_body(route: APIRoute) -> bool:
    return route.body_field is not None or "requestBody" in (route.openapi_extra or {})


def _refusal(why: str) -> UserError:
    return UserError(f"{why} Nothing was changed.")


class NameIgnoredParameters:
    """Adds what `check_parameters` found to the answer: in a header, and in the body of a JSON object."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        held_start: Message | None = None

        async def answer(message: Message) -> None:
            nonlocal held_start
            if message["type"] == "http.response.start" and scope.get(KEY):
                headers = MutableHeaders(scope=message)
                headers[HEADER] = ", ".join(quote(name, safe="") or '""' for name in scope[KEY])
                if headers.get("content-type") == "application/json" and "content-length" in headers:
                    held_start = message
                    return
            elif held_start:
                message["body"] = _with_names(message["body"], scope[KEY])
                MutableHeaders(scope=held_start)["content-length"] = str(len(message["body"]))
                await send(held_start)
            await send(message)

        await self._app(scope, receive, answer)


def _with_names(body: bytes, names: list[str]) -> bytes:
    content = json.loads(body)
    return json.dumps({KEY: names} | content).encode() if isinstance(content, dict) else body
