"""Settings of the gateway."""

import re
from typing import Annotated, Literal, Self, get_args

from pydantic import BeforeValidator, Field, SecretStr, field_validator, model_validator
from pydantic_core import from_json

from remem.settings.section import Section, Words

EVERY_PORTFOLIO = "*"
NoticeKind = Literal["fill", "halt", "outage", "summary", "skill"]


def _split_addresses(value: object) -> object:
    """An address may hold commas itself, as a mail's list of recipients does."""
    if isinstance(value, str) and not value.lstrip().startswith("["):
        return [address for address in re.split(r"[\s,]+(?=\w+://)", value.strip()) if address]
    return from_json(value) if isinstance(value, str) else value


class GatewaySettings(Section):
    host: str = "127.0.0.1"
    """The address to listen on. Off loopback, reading needs the token too."""
    port: int = Field(default=8000, ge=0, le=65535)
    """The port of the dashboard and the API. 0 takes any free one."""
    public_url: str = ""
    """The address of a proxy that leads here, such as https://bot.example.com. Reading then needs a token."""
    keep_local_reads: bool = False
    """Whether local reading stays open after a read-only token or a webhook. Never set it with a proxy."""

    @field_validator("public_url")
    @classmethod
    def _is_an_origin(cls, url: str) -> str:
        """Written as a browser writes its Origin header."""
        origin = url.strip().lower().rstrip("/")
        if origin and not re.fullmatch(r"https?://([a-z0-9._-]+|\[[0-9a-f:]+\])(:\d{1,5})?", origin):
            raise ValueError("give only a scheme and a host, such as https://bot.example.com")
        return origin.removesuffix(":443" if origin.startswith("https") else ":80")


class NotifySettings(Section):
    urls: Annotated[list[SecretStr], BeforeValidator(_split_addresses)] = []
    """Apprise addresses: discord://ID/TOKEN, ntfy://TOPIC, slack://A/B/C, mailtos://USER:PASSWORD@HOST..."""
    webhook_url: SecretStr | None = None
    """Each notification is posted here as JSON."""
    telegram_token: SecretStr | None = None
    """A Telegram bot's token, from BotFather."""
    telegram_chat: Annotated[str, BeforeValidator(str)] = ""
    """The id of the chat that the bot writes to."""
    telegram_url: str = "https://api.telegram.org"
    """The host of Telegram's Bot API."""
    kinds: Words = ["fill", "halt", "outage", "summary", "skill"]
    """What to be told of: any of fill, halt, outage, summary and skill."""
    portfolios: Words = ["main"]
    """Whose fills and halts to be told of. "*" is all of them."""
    dashboard_url: str = ""
    """Where links in notifications lead. Empty: the gateway's public address, or the one it listens on."""

    @field_validator("webhook_url", "telegram_url", "dashboard_url")
    @classmethod
    def _is_a_web_address(cls, url: SecretStr | str | None) -> SecretStr | str | None:
        text = url.get_secret_value() if isinstance(url, SecretStr) else url
        if text and not text.startswith(("http://", "https://")):
            raise ValueError("it must start with http:// or https://")
        return url

    @field_validator("kinds")
    @classmethod
    def _are_known(cls, kinds: list[str]) -> list[str]:
        if not set(kinds) <= set(get_args(NoticeKind)):
            raise ValueError(f"choose among {', '.join(get_args(NoticeKind))}")
        return kinds

    @model_validator(mode="after")
    def _telegram_is_whole(self) -> Self:
        if bool(self.telegram_token) != bool(self.telegram_chat):
            raise ValueError("Telegram needs both telegram_token and telegram_chat")
        return self
