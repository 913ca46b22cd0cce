"""Settings of the reasoning service."""

from pydantic import Field, SecretStr

from remem.settings.section import Section


class DebateSettings(Section):
    every_bars: int = Field(default=50, ge=1)
    """Bars between debates, unless the regime changes first."""


class LlmSettings(Section):
    api_key: SecretStr | None = None
    """The provider's key. `GEMINI_API_KEY` sets it too."""


class EmbeddingSettings(Section):
    provider: str = "auto"
    """Who embeds text."""
