"""Who may read, who may steer, and how a foreign web page is kept out."""

import hmac
from urllib.parse import urlencode

from starlette.requests import HTTPConnection

from remem.home import Home
from remem.settings.feed import is_loopback_host

READS = ("GET", "HEAD")
_OPEN_PATHS = ("/healthz", "/readyz", "/login")
_SIGN_IN = "Send it as `Authorization: Bearer TOKEN`, or open the link that `remem login` prints."


def login_link(url: str, home: Home) -> str:
    return f"{url.rstrip('/')}/login?{urlencode({'token': home.secret()})}"


def _without_port(authority: str) -> str:
    return authority[1:].partition("]")[0] if authority.startswith("[") else authority.partition(":")[0]


def _same(given: str, expected: str) -> bool:
    return hmac.compare_digest(given.encode(errors="replace"), expected.encode())


class Access:
    def __init__(self, token: str, listen_host: str) -> None:
        self._token = token
        self._reads_are_open = is_loopback_host(listen_host)
        # Cookies ignore ports. A name of its own lets two bots share a host, and the value is not the token.
        self.cookie_name = f"remem_{self._derive('name')[:8]}"
        self.cookie_value = self._derive("session")

    def _derive(self, purpose: str) -> str:
        return hmac.new(self._token.encode(), purpose.encode(), "sha256").hexdigest()

    def is_token(self, text: str) -> bool:
        return _same(text.strip(), self._token)

    def signed_in(self, request: HTTPConnection) -> bool:
        if bearer := _bearer(request):
            return self.is_token(bearer)
        return _same(request.cookies.get(self.cookie_name, ""), self.cookie_value)

    def refusal(self, request: HTTPConnection) -> tuple[int, str] | None:
        """The status and the reason, or None for a request that may pass."""
        path, reads = request.scope["path"], request.scope["method"] in READS
        if _from_another_site(request):
            return 403, "Requests from other web pages are refused."
        if (reads and (path in _OPEN_PATHS or path.startswith("/static/"))) or self.signed_in(request):
            return None
        if _bearer(request):
            return 401, "The token is not this bot's. It is in secrets/token in the bot's home."
        if not reads:
            return 401, f"Changes need the token. {_SIGN_IN}"
        if not self._reads_are_open:
            return 401, f"The gateway listens beyond loopback, so reading needs the token. {_SIGN_IN}"
        # A page that points its own name at 127.0.0.1 (DNS rebinding) still sends that name.
        if not is_loopback_host(_without_port(request.headers.get("host", "").lower())):
            return 403, f"Under a name other than localhost, reading needs the token. {_SIGN_IN}"
        return None


def _bearer(request: HTTPConnection) -> str:
    scheme, _, credentials = request.headers.get("authorization", "").partition(" ")
    return credentials if scheme.lower() == "bearer" else ""


def _from_another_site(request: HTTPConnection) -> bool:
    """Following a link here is harmless. Another port of this machine counts as another site."""
    headers = request.headers
    if "origin" in headers and headers["origin"].partition("://")[2] != headers.get("host"):
        return True
    follows_a_link = headers.get("sec-fetch-dest") == "document" and request.scope["method"] in READS
    return headers.get("sec-fetch-site") in ("cross-site", "same-site") and not follows_a_link
