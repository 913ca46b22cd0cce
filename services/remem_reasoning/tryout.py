"""Tries a model with one real call, before or after it is entered."""

import asyncio
import time
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from remem.contracts.reasoning import ModelTest, Usage
from remem.debate.forums import Forum
from remem.llm.budget import Budget, table_of
from remem.llm.chat import GuardedChat
from remem.llm.connect import import_sdk, open_provider
from remem.runtime.database import Database
from remem.settings import Settings
from remem.settings.reasoning import LlmSettings
from remem.turns.instructions import DEFAULT_EVERY
from remem.turns.sample import sample_holdings, sample_scene
from remem.turns.speaker import ModelSpeaker, ModelVoice

_LONGEST_WAIT_S = 25.0
"""A call between services may take 30."""


async def try_model(name: str, llm: LlmSettings, settings: Settings) -> ModelTest:
    """What it spends is told, and is counted in no budget."""
    if not llm.enabled:
        return ModelTest(works=False, text="It has no key. Paste one, and test it again.")
    await import_sdk(llm)
    settings = settings.model_copy(update={"llms": {"tried": llm}})
    voice = ModelVoice(Forum("(test)", "tried", DEFAULT_EVERY, ""), settings, settings.timescale)
    scene = sample_scene(settings.timescale)
    holdings = sample_holdings(scene, settings.broker)
    provider, started = open_provider(llm, table_of(name)), time.monotonic()
    try:
        with (
            TemporaryDirectory() as folder,
            closing(Database(Path(folder, "budget"), [""], durable=False)) as scratch,
        ):
            chat = GuardedChat(provider, Budget(llm, scratch, name).share("(test)"), voice.models)
            async with asyncio.timeout(_LONGEST_WAIT_S):
                speech = await ModelSpeaker(voice, chat).answer(scene, holdings, ())
    except TimeoutError:
        text = f"{llm.model} gave no answer within {_LONGEST_WAIT_S:g} s. It may still do in a real turn."
        return ModelTest(works=False, text=text)
    finally:
        await provider.close()
    usage = speech.usage or Usage()
    if speech.answer is None:
        return ModelTest(works=False, text=f"{llm.model} gave no answer: {speech.failure}.", usage=usage)
    seconds = time.monotonic() - started
    text = f"{llm.model} took a turn on a made-up market in {seconds:.1f} s, for ${usage.cost_usd:.4f}."
    slips = f" It slipped, and would be told: {speech.answer.mistakes[0]}" if speech.answer.mistakes else ""
    return ModelTest(works=True, text=text + slips, usage=usage)
