"""Settings of the gateway."""

from pydantic import Field

from remem.settings.section import Section


class GatewaySettings(Section):
    host: str = "127.0.0.1"
    """The address to listen on. Off loopback, reading needs the token too."""
    port: int = Field(default=8000, ge=0, le=65535)
    """The port of the dashboard and the API. 0 takes any free one."""


class NotifySettings(Section):
    pass
