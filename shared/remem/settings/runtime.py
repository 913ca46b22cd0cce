"""Settings of how the services run and reach each other."""

import re
from typing import Literal
from urllib.parse import urlsplit

from pydantic import Field, SecretStr, field_validator

from remem.settings.section import Section


class RedisSettings(Section):
    url: SecretStr | None = None
    """A Redis server for the bus, such as redis://127.0.0.1:6379. Unset: an in-process bus."""
    stream_cap: int = Field(default=2_000, ge=10)
    """About how many messages each stream keeps. A reader further behind asks the owner."""


class ServicesSettings(Section):
    host: str = "127.0.0.1"
    """The address that `remem serve` listens on. The dashboard has its own, `gateway.host`."""
    feed: str = "http://127.0.0.1:8101"
    """Where the feed is reached. It listens on this URL's port."""
    memory: str = "http://127.0.0.1:8102"
    """The same for memory."""
    reasoning: str = "http://127.0.0.1:8103"
    """The same for reasoning."""
    executor: str = "http://127.0.0.1:8104"
    """The same for the executor."""
    lab: str = "http://127.0.0.1:8105"
    """The same for the trainer."""
    gateway: str = "http://127.0.0.1:8106"
    """The same for the gateway's health and metrics, which need no token on this port."""

    @field_validator("feed", "memory", "reasoning", "executor", "lab", "gateway")
    @classmethod
    def _names_a_port(cls, url: str) -> str:
        if not re.fullmatch(r"https?://[^/\s]+:[0-9]{1,5}/?", url) or not urlsplit(url).port:
            raise ValueError("it must be a URL with a port, such as http://127.0.0.1:8101")
        return url

    def url(self, service: str) -> str:
        return str(getattr(self, service))

    def port(self, service: str) -> int:
        return urlsplit(self.url(service)).port or 0


class LogSettings(Section):
    level: Literal["debug", "info", "warning", "error"] = "info"
    """The least serious message to log."""
