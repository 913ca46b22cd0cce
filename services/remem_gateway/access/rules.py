"""Tells who is asking from a token or a cookie, and whether that caller may pass."""

import hmac
import secrets
import sqlite3
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import replace

from starlette.exceptions import HTTPException
from starlette.requests import HTTPConnection

from remem.errors import UserError
from remem.settings import Settings
from remem_gateway.access.callers import LOCAL, OWNER, STRANGER, Caller
from remem_gateway.access.grants import READS, Grant, allows, what_it_may_do
from remem_gateway.access.locality import is_behind_tls, is_from_another_site, why_not_local
from remem_gateway.access.sessions import Sessions
from remem_gateway.access.tokens import ScopedToken, Tokens

_SIGN_IN = "Send it as `Authorization: Bearer TOKEN`, or open the link that `remem login` prints."
_UNKNOWN = (
    "The token is not this bot's, or has been revoked. The owner's is in secrets/token in the bot's home, "
    "and `remem token create` makes the others."
)


def _same(given: str, expected: str) -> bool:
    return hmac.compare_digest(given.encode(errors="replace"), expected.encode())


class Access:
    def __init__(
        self, owners_token: str, tokens: Tokens, sessions: Sessions, settings: Callable[[], Settings]
    ) -> None:
        self._owners_token, self._tokens, self._sessions = owners_token, tokens, sessions
        self._settings, self._gateway = settings, settings().gateway
        # Cookies ignore ports. A name of its own lets two bots share a host, and the value is not the token.
        self.cookie_name = f"remem_{self._derive('name')[:8]}"

    def admit(
        self, request: HTTPConnection, grant: Grant, portfolios: Collection[str], given: str | None = None
    ) -> Caller:
        """Raises the refusal. `given` is a portfolio's token that came outside the headers."""
        if is_from_another_site(request, self._gateway):
            raise HTTPException(
                403, "Requests from other web pages are refused. Behind a proxy, set gateway.public_url."
            )
        caller = self._identify(request, given)
        if not allows(grant, caller, portfolios):
            raise self._refusal(request, caller, given)
        if caller.portfolio and not self._is_an_agents(caller.portfolio):
            raise HTTPException(403, f"Portfolio {caller.portfolio} is no longer run by an outside agent.")
        return caller

    def holder_of(self, text: str) -> Caller:
        if _same(text.strip(), self._owners_token):
            return OWNER
        return self._holder(lambda: self._tokens.find(text.strip()))

    def is_revoked(self, caller: Caller) -> bool:
        """Whether its token has been revoked, or its browser has signed out."""
        if caller.session:
            return self._signed_in_as(caller.session) is STRANGER
        token = caller.token
        return token is not None and self._holder(lambda: self._tokens.by_id(token.id)) is STRANGER

    def sign_in(self, request: HTTPConnection, holder: Caller) -> str:
        """Returns a new cookie. The one that it replaces is dead."""
        cookie = secrets.token_urlsafe(32)
        self._sessions.begin(self._key_of(cookie), holder.token.id if holder.token else None)
        with suppress(sqlite3.Error):
            self.sign_out(request)
        return cookie

    def sign_out(self, request: HTTPConnection) -> None:
        self._sessions.end(self._key_of(request.cookies.get(self.cookie_name, "")))

    def needs_secure_cookie(self, request: HTTPConnection) -> bool:
        return is_behind_tls(request, self._gateway)

    def _derive(self, purpose: str) -> str:
        return hmac.new(self._owners_token.encode(), purpose.encode(errors="replace"), "sha256").hexdigest()

    def _key_of(self, cookie: str) -> str:
        """Keyed with the owner's token, so that a new one signs every browser out."""
        return self._derive(f"session {cookie}")

    def _signed_in_as(self, key: str) -> Caller:
        if (session := self._sessions.find(key)) is None:
            return STRANGER
        token_id = session.token_id
        holder = OWNER if token_id is None else self._holder(lambda: self._tokens.by_id(token_id))
        return holder if holder is STRANGER else replace(holder, session=key)

    def _identify(self, request: HTTPConnection, given: str | None) -> Caller:
        if bearer := _bearer(request):
            return self.holder_of(bearer)
        if given:  # an address or an alert's text passes through other hands, so the owner's is not taken
            return self._holder(lambda: self._tokens.find(given))
        cookie = request.cookies.get(self.cookie_name)
        if cookie and (holder := self._signed_in_as(self._key_of(cookie))) is not STRANGER:
            return holder
        return STRANGER if why_not_local(request, self._gateway, self._tokens) else LOCAL

    @staticmethod
    def _holder(find: Callable[[], ScopedToken | None]) -> Caller:
        """While the tokens' file is damaged, none of them opens anything."""
        try:
            token = find()
        except UserError:
            return STRANGER
        return Caller(token.scope, token) if token else STRANGER

    def _is_an_agents(self, portfolio: str) -> bool:
        known = self._settings().portfolios.get(portfolio)
        return known is not None and known.strategy == "external"

    def _refusal(self, request: HTTPConnection, caller: Caller, given: str | None) -> HTTPException:
        if caller.token:
            asked = f"{request.scope['method']} {request.url.path[:100]}"
            return HTTPException(403, f"{asked} is refused. {what_it_may_do(caller)}")
        if _bearer(request):
            status, reason = 401, _UNKNOWN
        elif given is not None:
            status, reason = 401, "Give a portfolio's token that is in force, as ?token= or in the body."
        elif request.scope["method"] not in READS:
            status, reason = 401, f"Changes need a token. {_SIGN_IN}"
        else:
            only_owners = 401, "This needs the owner's token."
            status, why = why_not_local(request, self._gateway, self._tokens) or only_owners
            reason = f"{why} {_SIGN_IN}"
        return HTTPException(status, reason, {"WWW-Authenticate": "Bearer"} if status == 401 else None)


def _bearer(request: HTTPConnection) -> str:
    scheme, _, credentials = request.headers.get("authorization", "").partition(" ")
    return credentials if scheme.lower() == "bearer" else ""
