"""A language model as the characters' voice."""

import re
from dataclasses import replace

from remem.contracts.reasoning import Exchange, Opinion, Usage
from remem.debate.forums import Forum, llm_named
from remem.debate.speakers import Case, Speaker, Speech, Turn
from remem.errors import Unavailable
from remem.llm.chat import Chat
from remem.llm.facts import Setting
from remem.llm.prompts import MOST_SYMBOLS, Prompt, attempts_at, prompt_for
from remem.llm.provider import Reply, Request
from remem.llm.replies import LONGEST_ANSWER, Views, read_views
from remem.llm.sample import sample_turns
from remem.llm.templates import PromptTemplate, TemplateFailed
from remem.market.timescale import Timescale
from remem.settings import Settings
from remem.settings.reasoning import DEFAULT_LLM, Character

_MALFORMED = "it was not in the form asked for"


class Voice:
    """Which model speaks for each of a forum's characters, and what it is asked."""

    def __init__(self, forum: Forum, settings: Settings, timescale: Timescale) -> None:
        """A user's template is tried here, so that a mistake in it shows before anything is spent."""
        self._llm, self._is_default = llm_named(forum.llm, settings), forum.llm == DEFAULT_LLM
        running = forum.portfolio in settings.running_portfolios
        broker = (settings.of_portfolio(forum.portfolio) if running else settings).broker
        round_trip_cost = 2 * broker.fee_and_slippage_bps / 10_000
        self._setting = Setting(timescale, True, round_trip_cost)
        self.anonymous = True
        """Whether prompts hide symbols and price levels, as they do on any market but the real one."""
        self._template = PromptTemplate.load(self._llm.template)
        characters = settings.debate.characters
        self.turns = len(characters)
        """How many calls the first round takes."""
        self.models = {self.model_for(character) for character in characters}
        self.name = "+".join(sorted({self.name_for(character) for character in characters}))
        if self._llm.template:
            for turn in sample_turns(characters[0], timescale, in_charge=forum.in_charge):
                self.prompt_for(turn)

    def model_for(self, character: Character) -> str:
        return character.model if character.model and self._is_default else self._llm.model

    def name_for(self, character: Character) -> str:
        model = self.model_for(character)
        return f"{model} ({self._template.name})" if self._template.name else model

    def prompt_for(self, turn: Turn) -> Prompt:
        model = self.model_for(turn.character)
        setting = self._setting._replace(anonymous=self.anonymous)
        return prompt_for(turn, model, self._template, setting, self._llm.max_prompt_tokens)


class LlmSpeaker(Speaker):
    def __init__(self, voice: Voice, chat: Chat) -> None:
        self._voice, self._chat = voice, chat

    def name_for(self, character: Character) -> str:
        return self._voice.name_for(character)

    def can_afford(self, turns: int) -> bool:
        return self._chat.can_afford(turns)

    async def speak(self, turn: Turn) -> Speech:
        """An unusable reply is asked for once more."""
        spent: list[Usage] = []
        exchanges: list[Exchange] = []
        try:
            prompt = self._voice.prompt_for(turn)
            for attempt, request in enumerate(attempts_at(prompt.request)):
                reply = await self._chat.ask(request, attempt, spent)
                views = Views({}) if reply.fault else read_views(reply.text, list(prompt.names.values()))
                exchanges.append(
                    exchange_of(turn.character.name, turn.round, prompt, request, reply, bool(views.opinions))
                )
                if views.opinions:
                    answer = _answer(turn, prompt, views, sum(spent, Usage()), exchanges)
                    return replace(answer, doubt=reply.doubt)
            why = f"its reply could not be used: {exchanges[-1].fault}"
        except (Unavailable, TemplateFailed) as error:
            why = str(error).rstrip(".")
        abstentions = [_abstention(turn, case) for case in turn.cases]
        return Speech(abstentions, usage=sum(spent, Usage()), exchanges=exchanges, failure=why)


def exchange_of(
    character: str, round: int, prompt: Prompt, request: Request, reply: Reply, is_usable: bool
) -> Exchange:
    return Exchange(
        character=character,
        round=round,
        model=reply.model,
        system=request.system,
        prompt=request.prompt,
        reply=reply.text[-LONGEST_ANSWER:].encode(errors="replace").decode(),
        names=prompt.names,
        memory_ids=[memory_id if memory_id > 0 else None for memory_id in prompt.memory_ids],
        fault="" if is_usable else reply.fault or _MALFORMED,
    )


def _answer(turn: Turn, prompt: Prompt, views: Views, usage: Usage, exchanges: list[Exchange]) -> Speech:
    opinions = [_opinion(turn, case, prompt, views) for case in turn.cases]
    lesson = with_symbols(views.lesson, prompt)
    return Speech(opinions, lesson, usage, exchanges, left_out=_left_out(len(prompt.names), len(turn.cases)))


def _left_out(asked: int, due: int) -> str:
    if asked == due:
        return ""
    way_out = "Trade fewer" if asked == MOST_SYMBOLS else "Raise max_prompt_tokens, or trade fewer"
    return f"Only {asked} of {due} symbols fit in a prompt. {way_out}."


def _opinion(turn: Turn, case: Case, prompt: Prompt, views: Views) -> Opinion:
    """Only memories that the prompt showed on this symbol can be cited."""
    symbol = case.topic.symbol
    if (view := views.opinions.get(prompt.names.get(symbol, ""))) is None:
        return _abstention(turn, case)
    numbered = dict(enumerate(prompt.memory_ids, start=1))
    shown = {memory.id for memory in (*case.briefing.memories, *case.shared)}
    cited = [numbered[number] for number in view.cited if numbered.get(number) in shown]
    rationale, feedback = with_symbols(view.rationale, prompt), with_symbols(view.feedback, prompt)
    return turn.opinion(symbol, view.action, view.confidence, rationale, cited, feedback)


def _abstention(turn: Turn, case: Case) -> Opinion:
    return turn.opinion(case.topic.symbol, None, 0.0, "")


def with_symbols(text: str, prompt: Prompt) -> str:
    """Replace `asset_1` and the like with the real symbols, as a later prompt may number them otherwise."""
    symbols = {name: symbol for symbol, name in prompt.names.items()}
    return re.sub(
        r"\basset[_ ]?(\d+)\b", lambda match: symbols.get(f"asset_{match[1]}", match[0]), text, flags=re.I
    )
