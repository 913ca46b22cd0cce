"""A small client of the running gateway, for the commands that ask or steer a bot."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Self

import httpx2

from remem.errors import Unanswered, Unavailable, UserError
from remem.home import Home

_TIMEOUT = httpx2.Timeout(120, connect=3)


class NotRunning(Unavailable):
    def __init__(self, home: Home) -> None:
        self.home = home
        super().__init__(
            f"No bot is running on {home.root}. "
            "Start one with `remem run` or `remem demo`, or name its folder with --home."
        )


class GatewayClient:
    """Paths are relative to /api/v1. A refusal is raised as `UserError`, in the gateway's own words."""

    def __init__(self, home: Home) -> None:
        """Raises `NotRunning` unless this home's own gateway answers."""
        self.home = home
        try:
            self.url = home.gateway_url.read_text().strip()
        except (OSError, ValueError):
            raise NotRunning(home) from None
        self.get("session")

    @classmethod
    def find(cls, folder: Path | None) -> Self:
        """The bot in `folder`. Without one: the live bot, or else the demo."""
        try:
            return cls(Home.at(folder))
        except NotRunning as live_is_not:
            for demo in [] if folder else sorted(live_is_not.home.root.parent.glob("demo*")):
                with suppress(NotRunning):
                    return cls(Home(demo))
            raise

    def get(self, path: str, **query: object) -> Any:
        return self.send("GET", path, params=_given(query))

    def post(self, path: str, json: object = None, content: bytes | None = None, **query: object) -> Any:
        return self.send("POST", path, json=json, content=content, params=_given(query))

    def download(self, path: str, **query: object) -> Iterator[bytes]:
        with self._request("GET", path, params=_given(query)) as reply:
            yield from reply.iter_bytes()

    def send(self, method: str, path: str, **options: Any) -> Any:
        with self._request(method, path, **options) as reply:
            reply.read()
            return reply.json()

    @contextmanager
    def _request(self, method: str, path: str, **options: Any) -> Iterator[httpx2.Response]:
        headers = {"Authorization": f"Bearer {self.home.secret()}"}
        url = f"{self.url}/api/v1/{path}"
        try:
            with httpx2.stream(
                method, url, headers=headers, timeout=_TIMEOUT, trust_env=False, **options
            ) as reply:
                if not reply.is_success:
                    raise self._refusal(reply)
                yield reply
        except (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.UnsupportedProtocol, httpx2.InvalidURL):
            raise NotRunning(self.home) from None
        except httpx2.HTTPError:
            advice = "Try again." if method == "GET" else Unanswered.ADVICE
            raise Unanswered(f"The gateway at {self.url} stopped answering. {advice}") from None

    def _refusal(self, reply: httpx2.Response) -> Exception:
        """After a crash the address may belong to another bot, or to another program."""
        reply.read()
        try:
            message = reply.json()["error"]["message"]
        except (ValueError, KeyError, TypeError):
            return NotRunning(self.home)
        if reply.status_code == 401:
            return NotRunning(self.home)
        return Unavailable(message) if reply.status_code >= 500 else UserError(message)


def _given(query: dict[str, object]) -> dict[str, object]:
    return {name: value for name, value in query.items() if value is not None}
