"""Opens the provider that the settings choose."""

import asyncio
import importlib

from remem.llm.provider import Provider
from remem.runtime.database import Database
from remem.settings.reasoning import LlmSettings


def open_provider(settings: LlmSettings, table: str = "llm", database: Database | None = None) -> Provider:
    """`table` is where errors say its settings are. Each SDK is slow to import, so only one is."""
    if settings.provider == "openai":
        from remem.llm.openai import OpenAiProvider

        return OpenAiProvider(settings, table, database)
    from remem.llm.gemini import GeminiProvider

    return GeminiProvider(settings, table, database)


async def import_sdk(settings: LlmSettings) -> None:
    """Before `open_provider`, in a process that has bars to handle meanwhile."""
    await asyncio.to_thread(
        importlib.import_module, f"remem.llm.{'openai' if settings.provider == 'openai' else 'gemini'}"
    )
