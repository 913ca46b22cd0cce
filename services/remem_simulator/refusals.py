"""The simulator's error replies, and the rate limit that earns some of them."""

import math
import time

from starlette.responses import HTMLResponse, JSONResponse, Response

from remem_simulator.faults import Faults

_IGNORED_WARNINGS = 3
_BAN_S = 120


class Refused(Exception):
    """A bad request, with Binance's code for it."""

    def __init__(self, code: int, text: str) -> None:
        self.response = error(400, code, text)


def error(status: int, code: int, text: str, retry_after_s: float | None = None) -> Response:
    headers = None if retry_after_s is None else {"Retry-After": str(math.ceil(retry_after_s))}
    return JSONResponse({"code": code, "msg": text}, status, headers)


def blocked(status: int, retry_after_s: float = 1) -> Response:
    if status in (418, 429):
        return error(status, -1003, "Too much request weight used.", retry_after_s)
    if status == 403:
        return HTMLResponse("<html><body><h1>403 ERROR</h1>Request blocked.</body></html>", status)
    if status == 451:
        return error(status, 0, "Service unavailable from a restricted location.")
    return error(status, -1008, "Server is currently overloaded with other requests.")


class RateLimit:
    """With `faults.rate_limit` set: 429 after that many requests, and 418 for those who do not wait."""

    def __init__(self) -> None:
        self._requests = self._ignored = 0
        self._wait_until = 0.0

    def refusal(self, faults: Faults) -> Response | None:
        if faults.refuse_rest:
            return blocked(faults.refuse_rest, faults.retry_after_s)
        if faults.rate_limit is None:
            self._requests, self._wait_until = 0, 0.0
            return None
        now = time.monotonic()
        if now < self._wait_until:
            self._ignored += 1
            if self._ignored == _IGNORED_WARNINGS:
                self._wait_until = now + _BAN_S
        elif self._requests >= faults.rate_limit:
            self._requests, self._ignored, self._wait_until = 0, 0, now + faults.retry_after_s
        else:
            self._requests += 1
            return None
        status = 418 if self._ignored >= _IGNORED_WARNINGS else 429
        return blocked(status, self._wait_until - now)
