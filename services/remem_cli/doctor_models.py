"""The doctor's check of the language model."""

import asyncio

from remem.errors import Unavailable, UserError
from remem.home import Home
from remem.llm.connect import open_provider
from remem.settings import Settings
from remem_cli.findings import Finding

_SUBJECT = "Language model"
_DEADLINE_S = 20


async def examine_models(settings: Settings, home: Home, *, debate: bool) -> list[Finding]:
    try:
        async with asyncio.timeout(_DEADLINE_S):
            return [await _reach(settings)]
    except UserError as error:
        return [Finding(_SUBJECT, "FAULT", str(error))]
    except TimeoutError:
        return [Finding(_SUBJECT, "FAULT", f"No answer in {_DEADLINE_S} s. Check the network and any proxy.")]


async def _reach(settings: Settings) -> Finding:
    llm = settings.llm
    if not llm.enabled:
        text = 'None: rules speak. For one, set GEMINI_API_KEY, or llm.provider = "openai".'
        return Finding(_SUBJECT, "note", text)
    provider = open_provider(llm)
    try:
        for model in dict.fromkeys(each.model or llm.model for each in settings.debate.characters):
            await provider.check(model)
    except Unavailable as error:
        text = f"The provider fails: {error}. Check the llm settings. Until then, rules speak."
        return Finding(_SUBJECT, "FAULT", text)
    finally:
        await provider.close()
    text = f"{llm.model} answers. The budget is {llm.call_limit} calls and ${llm.daily_usd:g} a day."
    return Finding(_SUBJECT, "ok", text)
