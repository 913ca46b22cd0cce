"""Where a request comes from: this machine, a proxy, or another site's page."""

from starlette.requests import HTTPConnection

from remem.settings.feed import is_loopback_host
from remem.settings.gateway import GatewaySettings
from remem_gateway.access.grants import READS
from remem_gateway.access.tokens import Tokens

_FORWARDING_HEADERS = (
    *("forwarded", "x-forwarded", "x-original-", "via", "cdn-loop"),
    *("x-real-ip", "x-client-ip", "client-ip", "true-client-ip", "x-cluster-client-ip", "fastly-client-ip"),
    *("cf-", "fly-", "ngrok-", "tailscale-", "x-envoy-", "x-amzn-trace-id", "x-azure-"),
)
"""How their names begin."""


def why_not_local(
    request: HTTPConnection, settings: GatewaySettings, tokens: Tokens
) -> tuple[int, str] | None:
    """The status and the reason for refusing a read without a token. None if it needs none."""
    if not is_loopback_host(settings.host):
        return 401, "The gateway listens beyond loopback, so reading needs a token."
    if settings.public_url:
        return 401, "The gateway has a public address, so reading needs a token."
    if _is_forwarded(request):
        return 401, "This request came through a proxy, or as HTTP/1.0, so reading needs a token."
    # A page that points its own name at 127.0.0.1 (DNS rebinding) still sends that name.
    if not is_loopback_host(_without_port(request.headers.get("host", "").lower())):
        return 403, "Under a name other than localhost, reading needs a token."
    # A proxy that rewrites Host and adds no header looks just like curl. Only its purpose gives it away.
    if not settings.keep_local_reads and tokens.suggest_a_proxy():
        return 401, (
            "This bot has had a read-only token or a webhook, so a proxy may lead here, and reading needs a "
            "token. If none does, set gateway.keep_local_reads = true."
        )
    return None


def is_from_another_site(request: HTTPConnection, settings: GatewaySettings) -> bool:
    """Following a link here is harmless. Another port of this machine counts as another site."""
    headers = request.headers
    if (origin := headers.get("origin")) is not None:
        is_public = bool(origin) and origin == settings.public_url
        if not is_public and origin.partition("://")[2] != headers.get("host"):
            return True
    follows_a_link = headers.get("sec-fetch-dest") == "document" and request.scope["method"] in READS
    return headers.get("sec-fetch-site") in ("cross-site", "same-site") and not follows_a_link


def is_behind_tls(request: HTTPConnection, settings: GatewaySettings) -> bool:
    return settings.public_url.startswith("https:") or request.headers.get("x-forwarded-proto") == "https"


def _is_forwarded(request: HTTPConnection) -> bool:
    """Before 1.29.7, nginx speaks HTTP/1.0 upstream unless told otherwise."""
    is_marked = any(name.startswith(_FORWARDING_HEADERS) for name in request.headers)
    return is_marked or request.scope["http_version"] == "1.0"


def _without_port(authority: str) -> str:
    return authority[1:].partition("]")[0] if authority.startswith("[") else authority.partition(":")[0]
