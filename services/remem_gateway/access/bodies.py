"""How large a request's body may be, and reading it within that."""

import asyncio

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.types import Message, Receive

from remem_gateway.access.grants import Grant

AGENTS_BODY = 64 * 2**10
LARGEST_BODY = 2 * 2**20
LARGEST_IMPORT = 48 * 2**20
_PATIENCE_S = 10


def limit_for(path: str, grant: Grant) -> int:
    if "portfolio" in grant.scopes or "read" in grant.scopes:
        return AGENTS_BODY
    return LARGEST_IMPORT if path.endswith("/memories/import") else LARGEST_BODY


def limited(request: Request, limit: int) -> Receive:
    """A chunked body states no length, so it is counted as it comes."""
    if int(request.headers.get("content-length", 0)) > limit:
        raise _too_large(limit)
    received = 0

    async def counting() -> Message:
        nonlocal received
        message = await request.receive()
        received += len(message.get("body", b""))
        if received > limit:
            raise _too_large(limit)
        return message

    return counting


async def read_ahead(request: Request) -> tuple[bytes, Receive]:
    """An agent's whole body, and a way to receive it again."""
    try:
        async with asyncio.timeout(_PATIENCE_S):
            body = await Request(request.scope, limited(request, AGENTS_BODY)).body()
    except TimeoutError:
        raise HTTPException(408, f"The body did not arrive within {_PATIENCE_S} s. Send it again.") from None
    unread: list[Message] = [{"type": "http.request", "body": body}]

    async def again() -> Message:
        return unread.pop() if unread else await request.receive()

    return body, again


def _too_large(limit: int) -> HTTPException:
    if limit == AGENTS_BODY:
        return HTTPException(413, f"This route takes a body of up to {limit >> 10} kB. Send less.")
    return HTTPException(413, f"This route takes a body of up to {limit >> 20} MB. Send it in parts.")
