"""What every request passes through: the access rules, the size limit, and the safety headers."""

import time

from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import HTTPConnection
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from remem_gateway import metrics
from remem_gateway.access.rules import Access
from remem_gateway.pages import sign_in_page
from remem_gateway.routes.problems import problem

LARGEST_BODY = 2 * 2**20
LARGEST_IMPORT = 48 * 2**20

_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; style-src 'self' 'unsafe-inline'; "  # Plotly writes its own styles
        "img-src 'self' data:; object-src 'none'; base-uri 'none'; "
        "form-action 'self'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
    "Cache-Control": "private, no-cache",
}


class Guard:
    def __init__(self, app: ASGIApp, access: Access) -> None:
        self._app, self._access = app, access

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        started = time.perf_counter()

        async def answer(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
                metrics.REQUESTS.labels(str(message["status"])).inc()
                metrics.REQUEST_SECONDS.observe(time.perf_counter() - started)
            await send(message)

        limit = LARGEST_IMPORT if scope["path"].endswith("/memories/import") else LARGEST_BODY
        handler = self._refuse(HTTPConnection(scope), limit) or self._app
        await handler(scope, _limited(receive, limit), answer)

    def _refuse(self, request: HTTPConnection, limit: int) -> Response | None:
        if refusal := self._access.refusal(request):
            status, reason = refusal
            if request.scope["path"] in ("/", "/docs"):
                return sign_in_page(status)
            return problem(status, reason, {"WWW-Authenticate": "Bearer"} if status == 401 else None)
        if int(request.headers.get("content-length", 0)) > limit:
            return problem(413, _too_large(limit))
        return None


def _too_large(limit: int) -> str:
    return f"This route takes a body of up to {limit >> 20} MB. Send it in parts."


def _limited(receive: Receive, limit: int) -> Receive:
    """A chunked body states no length, so it is counted as it comes."""
    received = 0

    async def counting() -> Message:
        nonlocal received
        message = await receive()
        received += len(message.get("body", b""))
        if received > limit:
            raise HTTPException(413, _too_large(limit))
        return message

    return counting
