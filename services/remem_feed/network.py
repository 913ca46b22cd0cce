"""The feed's time-outs, and how it waits between attempts."""

import httpx2
from tenacity import AsyncRetrying, retry_if_exception_type, wait_exponential

from remem.errors import Unavailable, UserError
from remem.runtime.http import http_client

CONNECT_TIMEOUT_S = 5.0
_READ_TIMEOUT_S = 20.0

REST_FAILURES = (Unavailable, UserError)
"""While the stream runs, even a refusal that needs a person is only shown in status."""


def feed_client(url: str) -> httpx2.AsyncClient:
    return http_client(
        url,
        timeout=httpx2.Timeout(_READ_TIMEOUT_S, connect=CONNECT_TIMEOUT_S),
        headers={"user-agent": "remem-trader"},
        follow_redirects=True,
    )


def whole_header(reply: httpx2.Response, name: str) -> int:
    """Zero if it is absent or no whole number."""
    text = reply.headers.get(name, "")
    return int(text) if text.isdecimal() else 0


def until_rest_answers() -> AsyncRetrying:
    """For the work beside a running stream, which no failure of REST may end."""
    return AsyncRetrying(retry=retry_if_exception_type(REST_FAILURES), wait=wait_exponential(0.25, max=10))
