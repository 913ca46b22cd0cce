"""One model that decides alone: its prompt for a turn, and the call."""

import asyncio
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Protocol

from remem.contracts.executor import Holdings
from remem.contracts.reasoning import ModelAnswer, ModelPosition
from remem.debate.forums import Forum, llm_named
from remem.debate.speakers import Speech
from remem.llm.asking import ask_until_usable
from remem.llm.chat import Chat
from remem.llm.facts import DETAILS, length_text
from remem.llm.names import public_name
from remem.llm.prompts import MOST_SYMBOLS, REMINDER, Prompt
from remem.llm.provider import Request, estimate_tokens
from remem.llm.speaker import round_trip_cost, speech_of
from remem.llm.templates import PromptTemplate, TemplateFailed, built_in_source
from remem.market.panel import PanelScale
from remem.market.timescale import Timescale
from remem.settings import Settings
from remem.turns.account import AccountFacts
from remem.turns.instructions import Instructions
from remem.turns.replies import TurnPrompt, read_answer, reply_schema
from remem.turns.scenes import Scene, SceneView

Turns = Sequence[tuple[int, ModelAnswer]]
"""A model's earlier ones, each with its time. Oldest first."""

_TEMPLATE = PromptTemplate(built_in_source("model.jinja"))


class ModelVoice:
    """Which model runs a portfolio, and what it is asked."""

    turns = 1
    """How many calls a turn takes."""

    def __init__(self, forum: Forum, settings: Settings, timescale: Timescale) -> None:
        self._forum, self._llm = forum, llm_named(forum.llm, settings)
        self._period = forum.cadence(settings.debate, timescale).period
        self._round_trip_cost = round_trip_cost(forum, settings)
        self.models = {self._llm.model}
        self.name = public_name(self._llm.model)
        if forum.instructions:
            self.name += f" (instructions {Instructions(forum.instructions).digest})"
        self.anonymous = True
        """Whether prompts hide symbols and price levels, as they do on any market but the real one."""

    async def question(self, scene: Scene, holdings: Holdings, turns: Turns) -> TurnPrompt:
        """The fullest that fits, with room for the reminder. Raises `TemplateFailed`."""
        for view in self._ever_shorter(len(scene.cases)):
            await asyncio.sleep(0)  # many models take their turns at once, and a bar may be waiting
            question = self._shown_as(scene, holdings, turns, view)
            request = question.prompt.request
            if (
                tokens := estimate_tokens(request.system, request.prompt, REMINDER)
            ) <= self._llm.max_prompt_tokens:
                return question
        raise TemplateFailed(
            f"its shortest prompt takes {tokens:,} tokens; raise max_prompt_tokens, or cut the instructions"
        )

    def _ever_shorter(self, symbols: int) -> Iterator[SceneView]:
        assets, remembers = min(symbols, MOST_SYMBOLS), self._forum.remembers
        yield from (SceneView(detail, assets, remembers, self.anonymous) for detail in DETAILS)
        yield from (
            SceneView(DETAILS[-1], count, remembers, self.anonymous) for count in range(assets - 1, 0, -1)
        )

    def _shown_as(self, scene: Scene, holdings: Holdings, turns: Turns, view: SceneView) -> TurnPrompt:
        facts, (columns, rows) = scene.facts(view), scene.table(remembers=view.remembers)
        closes, names = {case.topic.symbol: case.topic.close for case in scene.cases}, facts.names
        past_calls = view.detail.calls if view.remembers else 0
        variables = {
            **facts.variables,
            "instructions": self._forum.instructions,
            "period": length_text(self._period),
            "round": length_text(PanelScale(scene.timescale.interval).round),
            "round_trip_cost": f"{self._round_trip_cost:.2%}",
            "account": AccountFacts(holdings, closes, facts, scene.time).variables(turns, past_calls),
            "columns": columns,
            "rows": {names[symbol]: cells for symbol, cells in rows.items()},
        }
        shown = dict([*closes.items()][: view.assets])
        schema = reply_schema([names[symbol] for symbol in shown], [names[symbol] for symbol in rows])
        request = Request(self._llm.model, *_TEMPLATE.render(variables), schema)
        return TurnPrompt(Prompt(request, names, facts.memory_ids), shown, [*rows], holdings)


class TurnSpeaker(Protocol):
    async def answer(self, scene: Scene, holdings: Holdings, turns: Turns) -> Speech:
        """A failure is a speech without an answer, not an exception."""


class ModelSpeaker:
    def __init__(self, voice: ModelVoice, chat: Chat) -> None:
        self._voice, self._chat = voice, chat

    async def answer(self, scene: Scene, holdings: Holdings, turns: Turns) -> Speech:
        try:
            question = await self._voice.question(scene, holdings, turns)
        except TemplateFailed as error:
            return Speech([], failure=str(error), replied=False)
        asked = await ask_until_usable(self._chat, question.prompt, partial(read_answer, question))
        return replace(speech_of(asked, len(question.closes), len(scene.cases)), answer=asked.said)


class PromptEcho:
    """Stands in for a model in the look-ahead check. Its weights change with any character of its prompt."""

    def __init__(self, voice: ModelVoice) -> None:
        self._voice = voice

    async def answer(self, scene: Scene, holdings: Holdings, turns: Turns) -> Speech:
        question = await self._voice.question(scene, holdings, turns)
        weight = zlib.crc32(question.prompt.request.prompt.encode()) / 2**32 / len(question.closes)
        positions = [
            ModelPosition(symbol=each, weight=weight, price=close) for each, close in question.closes.items()
        ]
        return Speech([], answer=ModelAnswer(positions=positions))
