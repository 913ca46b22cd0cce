"""Delivers notices by webhook and Telegram. Nothing ever waits for a receiver."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, field

import httpx
import structlog

from remem.runtime.http import http_client
from remem.runtime.service import together
from remem.settings.gateway import NotifySettings
from remem.times import iso
from remem_gateway import metrics
from remem_gateway.notices import Notice
from remem_gateway.views import shown

log = structlog.get_logger()

QUEUE_LENGTH = 200
_TIMEOUT_S = 10.0
_RETRY_PAUSES_S = (2.0, 10.0, 30.0)
_TELEGRAM_CHARACTERS = 2_000  # its limit is 4,096 UTF-16 units
_SOURCE_LABELS = {"synthetic": "synthetic market", "replay": "replay"}


@dataclass
class _Channel:
    name: str
    url: str = field(repr=False)
    body: Callable[[Notice, str], dict[str, object]]
    waiting: list[Notice] = field(default_factory=list)
    woken: asyncio.Event = field(default_factory=asyncio.Event)
    failure: str = ""

    def offer(self, notice: Notice) -> None:
        """When the queue is full, the oldest fill makes room: a halt must outlive a flood of fills."""
        self.waiting.append(notice)
        self.woken.set()
        if len(self.waiting) > QUEUE_LENGTH:
            self.waiting.remove(next((old for old in self.waiting if old.kind == "fill"), self.waiting[0]))
            metrics.NOTIFICATIONS.labels(self.name, "dropped").inc()


def _webhook_body(notice: Notice, text: str) -> dict[str, object]:
    # Slack and its likes read <...> in "text" as links and mentions, and undo exactly these three escapes.
    escaped = text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    fill = shown(notice.fill).model_dump(mode="json") if notice.fill else None
    return {"kind": notice.kind, "time": iso(notice.time), "text": escaped, "fill": fill}


def _channels(settings: NotifySettings) -> list[_Channel]:
    def telegram_body(_: Notice, text: str) -> dict[str, object]:
        """Without a `parse_mode`, Telegram shows markup as it is written."""
        return {
            "chat_id": settings.telegram_chat,
            "text": text[:_TELEGRAM_CHARACTERS],
            "link_preview_options": {"is_disabled": True},
        }

    channels = []
    if settings.webhook_url:
        channels.append(_Channel("webhook", settings.webhook_url.get_secret_value(), _webhook_body))
    if settings.telegram_token:
        url = f"{settings.telegram_url.rstrip('/')}/bot{settings.telegram_token.get_secret_value()}"
        channels.append(_Channel("Telegram", f"{url}/sendMessage", telegram_body))
    return channels


class Notifier:
    def __init__(self, settings: NotifySettings) -> None:
        self._kinds = settings.kinds
        self._channels = _channels(settings)
        self.source: str | None = None
        """Where the market comes from, so that a notice about a made-up one says so."""

    def tell(self, notice: Notice) -> None:
        for channel in self._channels if notice.kind in self._kinds else ():
            channel.offer(notice)

    def degraded(self) -> list[str]:
        return [
            f"Notifications by {channel.name} are not getting through ({channel.failure})."
            for channel in self._channels
            if channel.failure
        ]

    async def run(self) -> None:
        await together(*(self._serve(channel) for channel in self._channels))

    async def _serve(self, channel: _Channel) -> None:
        try:
            http = http_client(channel.url, timeout=_TIMEOUT_S)
        except httpx.InvalidURL:
            channel.failure = "its address is not valid"
            return
        async with http:
            while True:
                while channel.waiting:
                    await self._deliver(http, channel, channel.waiting.pop(0))
                channel.woken.clear()
                await channel.woken.wait()

    async def _deliver(self, http: httpx.AsyncClient, channel: _Channel, notice: Notice) -> None:
        label = _SOURCE_LABELS.get(self.source or "", "paper trading")
        body = channel.body(notice, f"ReMem Trader ({label}): {notice.text}")
        for pause_s in (0, *_RETRY_PAUSES_S):
            await asyncio.sleep(pause_s)
            channel.failure, worth_retrying = await _post(http, channel.url, body)
            if not worth_retrying:
                break
        metrics.NOTIFICATIONS.labels(channel.name, "failed" if channel.failure else "sent").inc()
        if channel.failure:
            log.warning("A notification was not delivered", channel=channel.name, reason=channel.failure)


async def _post(http: httpx.AsyncClient, url: str, body: dict[str, object]) -> tuple[str, bool]:
    """What went wrong, if anything, and whether to try again. Never the error's text: it holds the URL."""
    try:
        async with asyncio.timeout(_TIMEOUT_S), http.stream("POST", url, json=body) as reply:
            status = reply.status_code
    except (httpx.HTTPError, TimeoutError):
        return "no answer", True
    return ("", False) if status < 300 else (f"HTTP {status}", status == 429 or status >= 500)
