"""The bus over Redis Streams, with one consumer group for each reader."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from typing import Any

from redis.asyncio import Redis
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff
from redis.exceptions import RedisError, ResponseError

from remem.contracts.common import CONTRACT_VERSION
from remem.errors import UserError, described
from remem.runtime.bus import Delivery
from remem.runtime.outage import Outage
from remem.settings.passwords import HIDDEN, passwords_in

_TIMEOUT_S = 3.0
_LONGEST_QUOTE = 300
_LONGEST_BLOCK_S = 2.0  # a blocking read must end before the timeout


def client_of(url: str) -> Any:
    try:
        return Redis.from_url(
            url,
            protocol=2,
            decode_responses=True,
            encoding_errors="replace",
            socket_timeout=None,
            socket_connect_timeout=_TIMEOUT_S,
            retry=Retry(NoBackoff(), 0),
            # A protected server hangs up as it refuses, and a greeting's second write would lose its words.
            driver_info=None,
        )
    except ValueError:
        raise UserError("Setting redis.url must look like redis://127.0.0.1:6379.") from None


class RedisBus:
    def __init__(self, url: str, cap: int, namespace: str) -> None:
        """`namespace` keeps apart the bots that share a server."""
        self._redis = client_of(url)
        self._cap = cap
        self._prefix = f"remem:{namespace}:{CONTRACT_VERSION}:"
        self._joined: set[tuple[str, str]] = set()
        self._retry_at = 0.0
        self._url, self.up, self.trouble = url, True, ""
        self._outage = Outage("Redis is unavailable", "Redis is back")
        self._refuses_messages = False
        """A full or read-only server still answers reads, and is not back until it takes a message."""

    async def publish(self, topic: str, seq: int, body: str) -> None:
        # A frozen server would cost a timeout a message, so it is tried again only now and then.
        if self.up or time.monotonic() >= self._retry_at:
            async with self._watching(is_a_message=True):
                await self._redis.xadd(self._prefix + topic, {"seq": seq, "body": body}, maxlen=self._cap)

    async def receive(self, topic: str, group: str, wait_s: float) -> list[Delivery]:
        async with self._watching():
            await self._join(topic, group)
            block_ms = max(1, int(min(wait_s, _LONGEST_BLOCK_S) * 1000))
            streams = {self._prefix + topic: ">"}
            reply = await self._redis.xreadgroup(group, group, streams, count=200, block=block_ms)
            return [_delivery(receipt, fields) for _, entries in reply or [] for receipt, fields in entries]
        await asyncio.sleep(min(wait_s, 0.25))
        return []

    async def acknowledge(self, topic: str, group: str, deliveries: list[Delivery]) -> None:
        if deliveries and self.up:
            async with self._watching():
                await self._redis.xack(self._prefix + topic, group, *(each.receipt for each in deliveries))

    async def close(self) -> None:
        await self._redis.aclose()

    async def _join(self, topic: str, group: str) -> None:
        """Start the group afresh at the stream's end. What it missed, it reads from the owner."""
        if (topic, group) not in self._joined:
            create = partial(self._redis.xgroup_create, self._prefix + topic, group, id="$", mkstream=True)
            try:
                await create()
            except ResponseError as error:
                if not str(error).startswith("BUSYGROUP"):
                    raise
                await self._redis.xgroup_destroy(self._prefix + topic, group)
                await create()
            self._joined.add((topic, group))

    @asynccontextmanager
    async def _watching(self, *, is_a_message: bool = False) -> AsyncIterator[None]:
        """The client's own timeout uses `wait_for`, which can swallow a cancellation and so hang a stop."""
        try:
            async with asyncio.timeout(_TIMEOUT_S):
                yield
        except (RedisError, OSError) as error:
            self.up, self.trouble = False, trouble_of(error, self._url)
            self._refuses_messages |= is_a_message and isinstance(error, ResponseError)
            self._outage.begin(self.trouble)
            self._retry_at = time.monotonic() + _TIMEOUT_S
            self._joined.clear()
        else:
            self.up = True
            self._refuses_messages &= not is_a_message
            if not self._refuses_messages:
                self._outage.end()


def trouble_of(error: Exception, url: str) -> str:
    """The server's or the client's own words, without the password."""
    text = " ".join(described(error).split())
    for password in passwords_in(url):
        text = text.replace(password, HIDDEN)
    return text[:_LONGEST_QUOTE].removesuffix(".")


def _delivery(receipt: str, fields: dict[str, str]) -> Delivery:
    """A foreign entry gets number 0, which every reader is already past."""
    seq = fields.get("seq", "")
    return Delivery(int(seq) if seq.isdecimal() else 0, fields.get("body", ""), receipt)
