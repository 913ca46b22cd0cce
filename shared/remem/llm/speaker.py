"""A language model as the characters' voice."""

from dataclasses import replace
from typing import Protocol

from remem.contracts.reasoning import Opinion, SpeakerKind, Usage
from remem.debate.speakers import Answer, Case, Exchange, Turn
from remem.errors import Unavailable
from remem.llm.client import RateLimitedClient
from remem.llm.prompts import names_for, request_for
from remem.llm.provider import Provider, Reply, Request, estimate_tokens
from remem.llm.replies import View, read_views
from remem.market.timescale import Timescale
from remem.settings.reasoning import Character, LlmSettings

MOST_SYMBOLS = 20
"""More would not fit in one reply. The rules speak on the rest."""
_TRIES = 2


class Chat(Protocol):
    def can_afford(self, turns: int) -> bool: ...

    async def ask(self, request: Request, attempt: int, spent: list[Usage]) -> Reply:
        """Raises `Unavailable`."""


class GuardedChat:
    def __init__(self, provider: Provider, client: RateLimitedClient, settings: LlmSettings) -> None:
        self._provider, self._client, self._settings = provider, client, settings

    def obstacle(self, turns: int) -> str:
        return self._client.obstacle(turns, self._settings.cost_usd(0, self._settings.max_output_tokens))

    def can_afford(self, turns: int) -> bool:
        return not self.obstacle(turns)

    async def ask(self, request: Request, attempt: int, spent: list[Usage]) -> Reply:
        most = estimate_tokens(request.system, request.prompt), self._settings.max_output_tokens
        return await self._client.call(
            lambda: self._provider.chat(request), self._settings.cost_usd, most, spent
        )


class LlmSpeaker:
    kind: SpeakerKind = "llm"

    def __init__(self, chat: Chat, model: str, timescale: Timescale, *, anonymous: bool) -> None:
        self._chat, self._model, self._scale, self._anonymous = chat, model, timescale, anonymous

    def name_for(self, character: Character) -> str:
        return character.model or self._model

    def can_afford(self, turns: int) -> bool:
        return self._chat.can_afford(turns)

    async def speak(self, turn: Turn) -> Answer:
        turn = replace(turn, cases=turn.cases[:MOST_SYMBOLS])
        names, spent = names_for(turn, self._anonymous), list[Usage]()
        request = request_for(turn, names, self._scale, turn.speaker)
        why = "its reply was blocked, cut off or not in the form asked for"
        try:
            for attempt in range(_TRIES):
                reply = await self._chat.ask(request, attempt, spent)
                if (views := read_views(reply.text)) and views.opinions.keys() & names.values():
                    opinions = [
                        _opinion(turn, c, views.opinions.get(names[c.topic.symbol])) for c in turn.cases
                    ]
                    said = (reply.model, request.system, request.prompt, views.model_dump_json(), names)
                    exchange = Exchange(turn.character.name, turn.round, *said)
                    return Answer(opinions, views.lesson, sum(spent, Usage()), exchange)
        except Unavailable as error:
            why = str(error)
        problem = f"{turn.character.name} abstained, as {turn.speaker} gave no opinion: {why}."
        abstentions = [_opinion(turn, case, None) for case in turn.cases]
        return Answer(abstentions, usage=sum(spent, Usage()), problem=problem)


def _opinion(turn: Turn, case: Case, view: View | None) -> Opinion:
    """Only memories that the prompt showed can be cited."""
    if view is None:
        return turn.opinion(case.topic.symbol, None, 0.0, "")
    claimed = {str(key) for key in view.cited}
    cited = [memory.id for memory in (*case.briefing.memories, *case.shared) if str(memory.id) in claimed]
    return turn.opinion(case.topic.symbol, view.action, view.confidence, view.rationale, cited, view.feedback)
