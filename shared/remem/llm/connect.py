"""Opens the provider that the settings choose."""

from remem.llm.provider import Provider
from remem.settings.reasoning import LlmSettings


def open_provider(settings: LlmSettings) -> Provider:
    """Google's SDK is slow to import, so it is imported only when chosen."""
    if settings.provider == "openai":
        from remem.llm.openai import OpenAiProvider

        return OpenAiProvider(settings)
    from remem.llm.gemini import GeminiProvider

    return GeminiProvider(settings)
