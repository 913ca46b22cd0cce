"""How every client reaches another host: one TLS context, one choice of proxy, and reads with a size cap."""

import os
import ssl
from functools import cache
from typing import Any
from urllib.request import getproxies, proxy_bypass

import certifi
import httpx2
from socksio import SOCKSError

from remem.errors import UserError
from remem.settings.feed import is_loopback


class TooLarge(Exception):
    """A reply is over its size limit."""


@cache
def tls_context() -> ssl.SSLContext:
    """Trusts certifi's authorities, or those in SSL_CERT_FILE or SSL_CERT_DIR."""
    if not (os.environ.get("SSL_CERT_FILE") or os.environ.get("SSL_CERT_DIR")):
        return ssl.create_default_context(cafile=certifi.where())  # httpx2 would take the system's
    try:
        return httpx2.create_ssl_context()
    except OSError as error:
        raise UserError(
            f"Cannot read the certificates that SSL_CERT_FILE names ({error.strerror}). "
            "Point it at a PEM file, or unset it."
        ) from None


def proxy_for(url: str) -> str | None:
    """The user's proxy for an HTTP or WebSocket URL. This machine is always reached directly."""
    proxies, target = getproxies(), httpx2.URL(url)
    kind = "https" if target.scheme in ("https", "wss") else "http"
    kind = kind if kind in proxies else "all"
    if kind not in proxies or is_loopback(url) or proxy_bypass(target.netloc.decode()):
        return None
    proxy = proxies[kind] if "://" in proxies[kind] else f"http://{proxies[kind]}"
    proxy = proxy.replace("socks://", "socks5h://", 1)  # as desktops write it
    try:
        httpx2.Proxy(proxy)
    except (ValueError, httpx2.InvalidURL):
        variable = f"{kind}_proxy" if f"{kind}_proxy" in os.environ else f"{kind.upper()}_PROXY"
        raise UserError(
            f"{variable} is not a proxy that can be used. "
            "Write it as http://host:port or socks5://host:port, or unset it."
        ) from None
    return proxy


class _Client(httpx2.AsyncClient):
    async def send(self, request: httpx2.Request, **options: Any) -> httpx2.Response:
        try:
            return await super().send(request, **options)
        except SOCKSError as error:  # httpx2 lets this one through untranslated
            raise httpx2.ProxyError(str(error), request=request) from error


def connection_options(url: str) -> dict[str, Any]:
    """What any `httpx2` client needs to reach `url`'s host. For an SDK that makes its own clients."""
    return {"verify": tls_context(), "proxy": proxy_for(url), "trust_env": False}


def http_client(url: str, **options: Any) -> httpx2.AsyncClient:
    """A client for requests to `url`'s host. `options` are those of `httpx2.AsyncClient`."""
    return _Client(**connection_options(url), **options)


async def read_capped(reply: httpx2.Response, limit_bytes: int) -> bytes:
    """The body of a streamed reply. Raises `TooLarge` as soon as it passes the limit."""
    body = bytearray()
    async for chunk in reply.aiter_bytes():
        body += chunk
        if len(body) > limit_bytes:
            raise TooLarge
    return bytes(body)


def host_of(url: str) -> str:
    """For messages: never the path, query or password, which may hold a key."""
    return httpx2.URL(url).netloc.decode()


def cannot_reach(what: str, url: str, error: BaseException) -> str:
    """A sentence for a failed connection, with the cause where the user can do something about it."""
    through = " through the proxy" if proxy_for(url) else ""
    failure = f"Cannot reach {what} at {host_of(url)}{through}"
    cause: BaseException | None = error
    while cause and not isinstance(cause, ssl.SSLError):
        cause = cause.__cause__ or cause.__context__
    if isinstance(cause, ssl.SSLCertVerificationError):
        return (
            f"{failure}: its certificate is not trusted ({cause.verify_message.rstrip('.')}). Check this "
            "machine's date; if your network inspects TLS, set SSL_CERT_FILE to its authority's certificate."
        )
    if isinstance(cause, ssl.SSLError) and cause.reason:
        return f"{failure}: TLS failed ({cause.reason})."
    return f"{failure}."
