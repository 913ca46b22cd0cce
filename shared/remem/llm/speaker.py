"""A language model as the characters' voice."""

import re
from dataclasses import replace
from typing import Any

from remem.contracts.reasoning import Opinion
from remem.debate.forums import Forum, llm_named
from remem.debate.speakers import Case, Speaker, Speech, Turn
from remem.errors import UserError
from remem.llm.asking import Asked, ask_until_usable
from remem.llm.chat import Chat
from remem.llm.facts import Setting
from remem.llm.names import public_name
from remem.llm.prompts import MOST_SYMBOLS, Prompt, prompt_for
from remem.llm.replies import Views, read_views
from remem.llm.sample import in_another_market, sample_turns
from remem.llm.templates import PromptTemplate, TemplateFailed
from remem.market.timescale import Timescale
from remem.settings import Settings
from remem.settings.reasoning import DEFAULT_LLM, Character
from remem.settings.trading import BrokerSettings


def broker_of(forum: Forum, settings: Settings) -> BrokerSettings:
    is_running = forum.portfolio in settings.running_portfolios
    return (settings.of_portfolio(forum.portfolio) if is_running else settings).broker


def round_trip_cost(forum: Forum, settings: Settings) -> float:
    return 2 * broker_of(forum, settings).fee_and_slippage_bps / 10_000


class Voice:
    """Which model speaks for each of a forum's characters, and what it is asked."""

    def __init__(self, forum: Forum, settings: Settings, timescale: Timescale) -> None:
        """A user's template is tried here, so that a mistake in it shows before anything is spent."""
        self._llm, self._is_default = llm_named(forum.llm, settings), forum.llm == DEFAULT_LLM
        self._setting = Setting(
            timescale, True, round_trip_cost(forum, settings), settings.exchange.is_futures
        )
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
                self._require_market_data(turn)

    def _require_market_data(self, turn: Turn) -> None:
        """Tried with prices as they are, which a past market would hide."""
        setting, most = self._setting._replace(anonymous=False), self._llm.max_prompt_tokens
        one, other = (
            prompt_for(each, "", self._template, setting, most) for each in (turn, in_another_market(turn))
        )
        if one.request == other.request:
            raise UserError(
                f"The template {self._llm.template} shows no market data, so the model would trade blind. "
                'For a prompt in plain words, use strategy = "model" with params.instructions_file. '
                "For a debate, start from `remem template FILE`."
            )

    def model_for(self, character: Character) -> str:
        return character.model if character.model and self._is_default else self._llm.model

    def name_for(self, character: Character) -> str:
        model = public_name(self.model_for(character))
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
        abstentions = [_abstention(turn, case) for case in turn.cases]
        try:
            prompt = self._voice.prompt_for(turn)
        except TemplateFailed as error:
            return Speech(abstentions, failure=str(error).rstrip("."), replied=False)

        def read(text: str) -> Views | None:
            views = read_views(text, list(prompt.names.values()))
            return views if views.opinions else None

        asked = await ask_until_usable(self._chat, prompt, read, turn.character.name, turn.round)
        speech = speech_of(asked, len(prompt.names), len(turn.cases))
        if (views := asked.said) is None:
            return replace(speech, opinions=abstentions)
        opinions = [_opinion(turn, case, prompt, views) for case in turn.cases]
        return replace(speech, opinions=opinions, lesson=with_symbols(views.lesson, prompt))


def speech_of(asked: Asked[Any], shown: int, due: int) -> Speech:
    """Without what was said. The prompt showed so many of the symbols that were due."""
    return Speech(
        [],
        usage=asked.usage,
        exchanges=asked.exchanges,
        failure=asked.failure,
        left_out="" if asked.failure else _left_out(shown, due),
        doubt=asked.doubt,
        replied=asked.replied,
    )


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
