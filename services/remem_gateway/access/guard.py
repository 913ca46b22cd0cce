"""What every request passes through: the access rules, the limits, and the safety headers."""

import asyncio
import time
from contextlib import suppress
from urllib.parse import urlencode

from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from remem.settings.passwords import SCOPED_TOKEN
from remem_gateway import metrics
from remem_gateway.access import bodies
from remem_gateway.access.allowances import GuestAllowances, TokenBucket
from remem_gateway.access.grants import READS, WEBHOOK, grant_for
from remem_gateway.access.rules import Access
from remem_gateway.pages import sign_in_page
from remem_gateway.routes.problems import problem

_QUICK_REFUSALS_PER_S, _QUICK_REFUSALS_AT_ONCE = 20, 500
_SLOW_REFUSAL_S = 0.5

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
    """The routes find the caller as `request.user`."""

    def __init__(self, app: ASGIApp, access: Access) -> None:
        self._app, self._access, self._allowances = app, access, GuestAllowances()
        self._refusals = TokenBucket(_QUICK_REFUSALS_PER_S, _QUICK_REFUSALS_AT_ONCE)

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

        try:
            with suppress(ClientDisconnect):
                await self._let_in(Request(scope, receive), answer)
        except HTTPException as refusal:
            await self._slow_a_flood()
            await _refused(scope["path"], refusal)(scope, receive, answer)

    async def _let_in(self, request: Request, send: Send) -> None:
        scope, given = request.scope, None
        grant, portfolios = grant_for(request.method, scope["path"])
        if (request.method, scope["path"]) == ("POST", WEBHOOK):
            body, receive = await bodies.read_ahead(request)
            request, given = Request(scope, receive), _token_of_alert(request, body)
        if grant.of_one_portfolio:
            portfolios = request.query_params.getlist("portfolio")
        scope["user"] = caller = self._access.admit(request, grant, portfolios, given)
        if grant.of_one_portfolio and caller.portfolio and not portfolios:
            scope["query_string"] += f"&{urlencode({'portfolio': caller.portfolio})}".encode()
        receive = bodies.limited(request, bodies.limit_for(scope["path"], grant))
        if not (caller.is_guest and grant.is_limited):
            await self._app(scope, receive, send)
            return
        allowance = self._allowances.of(caller)
        with allowance.request(grant.takes_turns):
            if request.method not in READS:
                # A body that trickles in must hold no turn, and must not outlast its token.
                _, receive = await bodies.read_ahead(request)
                self._access.admit(request, grant, portfolios, given)
            if grant.takes_turns:
                await allowance.in_turn(self._app, scope, receive, send)
            else:
                await self._app(scope, receive, send)

    async def _slow_a_flood(self) -> None:
        """A client that retries without a pause would otherwise keep the event loop busy with refusals."""
        if self._refusals.wait_s(1):
            await asyncio.sleep(_SLOW_REFUSAL_S)
        else:
            self._refusals.spend(1)


def _token_of_alert(request: Request, body: bytes) -> str:
    """Found by its look, so that nothing is parsed for a caller who has none."""
    in_body = SCOPED_TOKEN.search(body.decode(errors="replace"))
    return request.query_params.get("token") or (in_body[0] if in_body else "")


def _refused(path: str, refusal: HTTPException) -> Response:
    if path in ("/", "/docs") and refusal.status_code in (401, 403):
        return sign_in_page(refusal.status_code)
    return problem(refusal.status_code, refusal.detail, refusal.headers)
