"""How the feed reaches out: through the user's proxy, unless the host is this machine."""

import httpx

from remem.settings.feed import is_loopback

CONNECT_TIMEOUT_S = 5.0
_READ_TIMEOUT_S = 20.0


def http_client(url: str) -> httpx.AsyncClient:
    """A client for requests to `url`'s host."""
    return httpx.AsyncClient(
        timeout=httpx.Timeout(_READ_TIMEOUT_S, connect=CONNECT_TIMEOUT_S),
        headers={"user-agent": "remem-trader"},
        follow_redirects=True,
        trust_env=not is_loopback(url),
    )


def host_of(url: str) -> str:
    """For messages: never the path, query or password, which may hold a key."""
    return httpx.URL(url).netloc.decode()
