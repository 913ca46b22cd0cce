"""The ways in which a notice reaches a user: a webhook, Telegram, and whatever Apprise can write to."""

import asyncio
import logging
import re
from collections.abc import Callable
from html import escape
from typing import Protocol

import httpx2

from remem.errors import UserError
from remem.runtime.http import http_client
from remem.runtime.retries import RequestFailed
from remem.settings.gateway import NotifySettings
from remem.times import iso
from remem_gateway.notifications.notices import URGENT, Notice
from remem_gateway.views import shown

_TIMEOUT_S = 10.0
_APPRISE_TIMEOUT_S = 30.0  # it waits out a service's rate limit itself
_TELEGRAM_CHARACTERS = 2_000  # its limit is 4,096 UTF-16 units
_MENTION = re.compile(r"@(?=everyone|here|channel|all|[!&]?\d)")
_STATUS_IN_LOG = re.compile(r"error=(\d{3})\b")


class Undelivered(RequestFailed):
    """Never holds a library's own message, which would show the address and its key."""

    def __init__(self, status: int | None = None) -> None:
        text = f"HTTP {status}" if status else "no answer, or a refusal"
        super().__init__(text, will_pass=status is None or status == 429 or status >= 500)


class Channel(Protocol):
    name: str

    async def send(self, notice: Notice, text: str) -> None:
        """Raises `Undelivered`."""


def open_channels(settings: NotifySettings) -> list[Channel]:
    channels: list[Channel] = []
    if settings.webhook_url:
        channels.append(_JsonPost("webhook", settings.webhook_url.get_secret_value(), _webhook_body))
    if settings.telegram_token:
        bot = f"{settings.telegram_url.rstrip('/')}/bot{settings.telegram_token.get_secret_value()}"
        channels.append(
            _JsonPost("Telegram", f"{bot}/sendMessage", lambda _, text: _telegram_body(settings, text))
        )
    for number, secret in enumerate(settings.urls, start=1):
        channel = _Apprise(secret.get_secret_value(), number)
        if any(other.name == channel.name for other in channels):
            channel.name += f" (address {number})"
        channels.append(channel)
    return channels


def _webhook_body(notice: Notice, text: str) -> dict[str, object]:
    return {
        "kind": notice.kind,
        "time": iso(notice.time),
        # Slack and its likes read <...> in "text" as links and mentions, and undo exactly these escapes.
        "text": escape(text, quote=False),
        "fill": shown(notice.fill).model_dump(mode="json") if notice.fill else None,
        "portfolio": notice.portfolio,
        "link": notice.link or None,
    }


def _telegram_body(settings: NotifySettings, text: str) -> dict[str, object]:
    """Without a `parse_mode`, Telegram shows markup as it is written."""
    return {
        "chat_id": settings.telegram_chat,
        "text": text[:_TELEGRAM_CHARACTERS],
        "link_preview_options": {"is_disabled": True},
    }


class _JsonPost:
    def __init__(self, name: str, url: str, body: Callable[[Notice, str], dict[str, object]]) -> None:
        self.name, self._url, self._body = name, url, body

    async def send(self, notice: Notice, text: str) -> None:
        try:
            async with (
                asyncio.timeout(_TIMEOUT_S),
                http_client(self._url, timeout=_TIMEOUT_S) as http,
                http.stream("POST", self._url, json=self._body(notice, text)) as reply,
            ):
                if not reply.is_success:
                    raise Undelivered(reply.status_code)
        except (httpx2.HTTPError, httpx2.InvalidURL, TimeoutError, UserError):
            raise Undelivered from None


class _Apprise:
    def __init__(self, url: str, number: int) -> None:
        import apprise  # slow to load, and most bots have no use for it

        log = logging.getLogger("apprise")
        log.propagate = False  # its lines hold topics, addresses and tokens
        log.setLevel(logging.WARNING)
        asset = apprise.AppriseAsset(app_id="ReMem Trader", app_url="", image_url_mask="", image_url_logo="")
        self._apprise = apprise.Apprise(asset=asset)
        if not self._apprise.add(url):
            raise UserError(
                f"Address {number} of notify.urls is not one that Apprise can write to. It looks like "
                "discord://ID/TOKEN, ntfy://TOPIC, slack://A/B/C or mailtos://USER:PASSWORD@HOST; "
                "Apprise's manual has more."
            )
        self.name = str(self._apprise[0].service_name)

    async def send(self, notice: Notice, text: str) -> None:
        result = await self._apprise.async_notify(
            _MENTION.sub("@\N{ZERO WIDTH SPACE}", text),  # chats ring their members even for plain text
            title=notice.title,
            notify_type="warning" if notice.kind in URGENT else "info",
            body_format="text",
            timeout=_APPRISE_TIMEOUT_S,
        )
        if not result:
            status = _STATUS_IN_LOG.search(" ".join(entry.message for entry in result.logs()))
            raise Undelivered(int(status[1]) if status else None)
