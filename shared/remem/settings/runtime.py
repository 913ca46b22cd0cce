"""Settings of how the services run and reach each other."""

from typing import Literal

from pydantic import Field, SecretStr

from remem.settings.section import Section


class RedisSettings(Section):
    url: SecretStr | None = None
    """A Redis server for the bus, such as redis://127.0.0.1:6379. Unset: an in-process bus."""
    stream_cap: int = Field(default=2_000, ge=10)
    """About how many messages each stream keeps. A reader further behind asks the owner."""


class ServicesSettings(Section):
    host: str = "127.0.0.1"
    """The address that `remem serve` listens on. The gateway has its own."""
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


class LogSettings(Section):
    level: Literal["debug", "info", "warning", "error"] = "info"
    """The least serious message to log."""
