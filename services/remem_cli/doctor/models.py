"""The doctor's check of each language model, and of the embedder."""

import asyncio
import time
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from remem.contracts.reasoning import SHARED
from remem.debate.forums import Forum, llm_named
from remem.errors import UserError
from remem.llm.budget import Budget
from remem.llm.chat import GuardedChat
from remem.llm.connect import open_provider
from remem.llm.encoders import HashingEncoder, RemoteEncoder, open_encoder
from remem.llm.provider import Provider
from remem.llm.sample import sample_debate
from remem.llm.speaker import LlmSpeaker, Voice
from remem.runtime.database import Database
from remem.settings import Settings
from remem.settings.reasoning import DEFAULT_LLM, is_nearby
from remem_cli.doctor.findings import Diagnosis, Finding, finding_of


async def examine_models(settings: Settings, *, debate: bool) -> list[Finding]:
    """A running bot owns the home's budget, so what a trial debate spends is counted apart."""
    with TemporaryDirectory() as folder, closing(Database(Path(folder) / "budget", [""])) as scratch:
        names = [DEFAULT_LLM, *settings.llms]
        budgets = [Budget(llm_named(name, settings), scratch, name) for name in names]
        checks = [_examine(settings, *each, debate) for each in zip(names, budgets, strict=True)]
        embedder = finding_of("Embedding model", _embedder(settings, budgets[0]))
        found = await asyncio.gather(*checks)
        return [*(finding for each in found for finding in each), await embedder]


async def _examine(settings: Settings, name: str, budget: Budget, debate: bool) -> list[Finding]:
    llm, subject = budget.settings, "Language model" if name == DEFAULT_LLM else f"Language model {name}"
    if not llm.enabled and name == DEFAULT_LLM:
        text = 'None: rules speak. For one, set GEMINI_API_KEY, or llm.provider = "openai".'
        return [Finding(subject, "note", text)]
    if llm.provider == "rules":
        return [Finding(subject, "note", "The rules speak for it.")]
    if not llm.enabled:
        return [Finding(subject, "FAULT", f"It has no key. Set GEMINI_API_KEY or {budget.table}.api_key.")]
    try:
        voice = Voice(Forum(SHARED if name == DEFAULT_LLM else name, name), settings, settings.timescale)
    except UserError as error:
        return [Finding(subject, "FAULT", str(error))]
    provider = open_provider(llm, budget.table)
    try:
        found = [await finding_of(subject, _exists(provider, voice, budget))]
        if debate:
            found.append(await _trial(subject, settings, provider, voice, budget))
    finally:
        await provider.close()
    return found


async def _exists(provider: Provider, voice: Voice, budget: Budget) -> Diagnosis:
    llm = budget.settings
    doubts = {await provider.check(model) for model in sorted(voice.models)} - {""}
    text = f"{voice.name} is offered. The budget is {llm.call_limit} calls and ${llm.daily_usd:g} a day."
    text += "".join(f" Note that {doubt}." for doubt in doubts)
    if llm.assumes_prices:
        text += (
            f" Its prices are assumed: set {budget.table}.input_usd_per_million and output_usd_per_million."
        )
    elif is_nearby(llm.base_url):
        text += f" Give its server a context of {llm.max_prompt_tokens + llm.max_output_tokens:,} tokens."
    return "ok", text


async def _trial(
    subject: str, settings: Settings, provider: Provider, voice: Voice, budget: Budget
) -> Finding:
    speaker = LlmSpeaker(voice, GuardedChat(provider, budget.share(SHARED), voice.models))
    started = time.monotonic()
    transcript = await sample_debate(settings.debate, settings.timescale, speaker)
    usage, usable = transcript.usage, sum(not exchange.fault for exchange in transcript.exchanges)
    text = (
        f"A debate on a made-up market took {usage.calls} calls, {time.monotonic() - started:.0f} s and "
        f"${usage.cost_usd:.4f}, and {usable} of {len(transcript.exchanges)} replies could be used."
    )
    if not transcript.results:
        return Finding(subject, "FAULT", f"{text} There is no signal: {transcript.failure}.")
    signal = f"The signal was {transcript.results[0].verdict.action}."
    return Finding(
        subject, "note" if transcript.degraded else "ok", " ".join([text, signal, *transcript.degraded])
    )


async def _embedder(settings: Settings, budget: Budget) -> Diagnosis:
    encoder = open_encoder(settings, budget)
    try:
        if isinstance(encoder, HashingEncoder):
            return "note", 'None: notes match by words. Set embedding.provider = "local".'
        if not isinstance(encoder, RemoteEncoder):
            return "ok", f"{encoder.model} runs on this machine."
        doubt = await encoder.provider.check(encoder.model)
        return "ok", f"{encoder.model} is offered." + (doubt and f" Note that {doubt}.")
    finally:
        await encoder.close()
