"""Asks a model until its reply can be used, and keeps every request with what came of it."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Generic, TypeVar

from remem.contracts.reasoning import Exchange, Usage
from remem.errors import Unavailable
from remem.llm.chat import Chat
from remem.llm.prompts import Prompt, attempts_at
from remem.llm.provider import Reply, Request
from remem.llm.replies import LONGEST_ANSWER

T = TypeVar("T")

_MALFORMED = "it was not in the form asked for"


@dataclass
class Asked(Generic[T]):
    said: T | None = None
    exchanges: list[Exchange] = field(default_factory=list)
    """A request that got no reply is among them, with its error as the fault."""
    usage: Usage = field(default_factory=Usage)
    failure: str = ""
    doubt: str = ""
    replied: bool = False


async def ask_until_usable(
    chat: Chat,
    prompt: Prompt,
    read: Callable[[str], T | None],
    character: str = "",
    round: int = 1,
) -> Asked[T]:
    """`read` answers None for a reply that cannot be used, which is then asked for once more."""
    asked, spent = Asked[T](), list[Usage]()
    for attempt, request in enumerate(attempts_at(prompt.request)):
        try:
            reply = await chat.ask(request, attempt, spent)
        except Unavailable as error:
            asked.exchanges.append(unanswered(character, round, prompt, request, error))
            asked.failure = asked.exchanges[-1].fault
            break
        asked.replied = True
        asked.said = None if reply.fault else await asyncio.to_thread(read, reply.text)
        fault = "" if asked.said is not None else reply.fault or _MALFORMED
        asked.exchanges.append(_exchange(character, round, prompt, request, reply._replace(fault=fault)))
        asked.failure = fault and f"its reply could not be used: {fault}"
        if not fault:
            asked.doubt = reply.doubt
            break
        chat.count_unusable_reply()
    asked.usage = sum(spent, Usage())
    return asked


def unanswered(character: str, round: int, prompt: Prompt, request: Request, error: Exception) -> Exchange:
    reply = Reply("", request.model, 0, 0, fault=str(error).rstrip("."))
    return _exchange(character, round, prompt, request, reply)


def _exchange(character: str, round: int, prompt: Prompt, request: Request, reply: Reply) -> Exchange:
    return Exchange(
        character=character,
        round=round,
        model=reply.model,
        system=request.system,
        prompt=request.prompt,
        reply=reply.text[-LONGEST_ANSWER:].encode(errors="replace").decode(),
        names=prompt.names,
        memory_ids=[memory_id if memory_id > 0 else None for memory_id in prompt.memory_ids],
        fault=reply.fault,
    )
