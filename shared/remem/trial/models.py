"""The entrants that a language model speaks for, one round at a time. Backtests ask it the same way."""

import asyncio
import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from remem.contracts.feed import NewsItem
from remem.contracts.reasoning import RULES, Exchange
from remem.contracts.trial import Words
from remem.debate.forums import llm_named
from remem.debate.protocol import are_apart
from remem.llm.asking import ask_until_usable, unanswered
from remem.llm.chat import Chat
from remem.llm.names import public_name
from remem.llm.prompts import Prompt
from remem.llm.scores import AssetScore, read_scores
from remem.llm.speaker import with_symbols
from remem.llm.templates import TemplateFailed
from remem.llm.vectors import VectorSource
from remem.market.candles import Floats
from remem.market.panel import PanelScale, Rounds
from remem.policy.ranking.inputs import narrowed
from remem.settings import Settings
from remem.settings.reasoning import DEFAULT_LLM
from remem.trial.model_prompts import PROMPT_VERSION, Framing, RoundFacts
from remem.trial.names import unreserved
from remem.trial.rules import VOTE, vote_of


@dataclass(frozen=True)
class Spoken:
    """What one entrant said of one round."""

    entrant: str
    version: str
    """Changes with the model or the prompt."""
    values: dict[str, float]
    """By symbol. Empty: it missed the round."""
    reasons: dict[str, str]
    exchanges: list[Exchange]
    """A request that got no reply is among them, with why as its fault."""
    reads_memory: bool
    words: Words | None = None
    """For the network. At most one entrant of a round has them."""

    @property
    def failure(self) -> str:
        """Why it missed the round, if it was asked and did."""
        return self.exchanges[-1].fault if self.exchanges and not self.values else ""


@dataclass(frozen=True)
class _Answer:
    scores: dict[str, AssetScore] = field(default_factory=dict)
    """By symbol."""
    exchanges: list[Exchange] = field(default_factory=list)


class ModelForecaster:
    """The model of [llm], or of an [llms.NAME] table, as one entrant or several."""

    def __init__(self, table: str, settings: Settings, scale: PanelScale, *, variants: bool) -> None:
        self.name = entrant_name(table, settings)
        self._llm, self._debate = llm_named(table, settings), settings.debate
        self._scale, self._variants = scale, variants
        self.fewest_calls = 2 + len(self._debate.characters) if variants else 1
        self.most_calls = self.fewest_calls + variants * self._debate.second_round * (self.fewest_calls - 2)
        """For a round, if every reply can be used."""

    async def speak(
        self,
        chat: Chat,
        round: Rounds,
        recalled: Floats,
        news: Sequence[NewsItem],
        *,
        anonymous: bool,
        vectors: VectorSource | None,
    ) -> list[Spoken]:
        """The model as itself is asked first, so a short budget goes to it. `vectors` embeds its reasons."""
        facts = await asyncio.to_thread(RoundFacts, round, recalled, news, self._scale, anonymous=anonymous)
        own = self._entry(self.name, await self._ask(chat, facts, Framing()))
        if vectors and own.values:
            own = replace(own, words=await _words_of(own, facts, vectors))
        if not self._variants:
            return [own]
        forgetful = await self._ask(chat, facts, Framing(remembers=False))
        answers, debate = await self._debate_on(chat, facts), self._debate.model_dump_json(include=_DEBATED)
        return [
            own,
            self._entry(f"{self.name} without memory", forgetful, reads_memory=False),
            *(self._entry(f"{self.name} as {name}", each, debate) for name, each in answers.items()),
            self._entry(f"{self.name} {VOTE}", _vote(round.symbols, answers), debate),
        ]

    async def _debate_on(self, chat: Chat, facts: RoundFacts) -> dict[str, _Answer]:
        """Where a second answer fails, or cannot be paid for, the first stands."""
        characters = self._debate.characters
        answers = {each.name: await self._ask(chat, facts, Framing(character=each)) for each in characters}
        views = _disputed(answers)
        again = [each for each in characters if views[each.name] and self._debate.second_round]
        for character in again if again and chat.can_afford(len(again)) else ():
            first = answers[character.name]
            second = await self._ask(chat, facts, Framing(character=character, views=views))
            answers[character.name] = _Answer(
                first.scores | second.scores, first.exchanges + second.exchanges
            )
        return answers

    async def _ask(self, chat: Chat, facts: RoundFacts, framing: Framing) -> _Answer:
        if not facts.coins_for(framing):
            return _Answer()
        who, turn = framing.character.name if framing.character else "", 2 if framing.views else 1
        try:
            prompt = await asyncio.to_thread(facts.prompt_for, framing, self._llm)
        except TemplateFailed as error:
            blank = Prompt.blank(self._llm.model)
            return _Answer({}, [unanswered(who, turn, blank, blank.request, error)])
        asked = await ask_until_usable(chat, prompt, partial(_scores_in, prompt), who, turn)
        return _Answer(asked.said or {}, asked.exchanges)

    def _entry(self, name: str, answer: _Answer, debate: str = "", *, reads_memory: bool = True) -> Spoken:
        llm = self._llm
        asked = (llm.model, llm.temperature, llm.reasoning_effort, PROMPT_VERSION, debate)
        return Spoken(
            entrant=name,
            version=hashlib.sha256(repr(asked).encode()).hexdigest()[:12],
            values={symbol: score.value for symbol, score in answer.scores.items()},
            reasons={symbol: score.reason for symbol, score in answer.scores.items() if score.reason},
            exchanges=answer.exchanges,
            reads_memory=reads_memory,
        )


_DEBATED: dict[str, bool | dict[str, set[str]]] = {
    "second_round": True,
    "characters": {"__all__": {"name", "risk_attitude", "focus", "symbols"}},
}
"""The settings that bear on what the characters say."""


def entrant_name(table: str, settings: Settings) -> str:
    """The model's id. A table that repeats the id of one before it adds its own name."""
    tables = {DEFAULT_LLM: settings.llm, **settings.llms}
    model, earlier = tables[table].model, [*tables.values()][: [*tables].index(table)]
    if any(each.model == model and each.provider != RULES for each in earlier):
        return f"{public_name(model)} ({table})"
    return unreserved(public_name(model), "model", [each.name for each in settings.debate.characters])


def _scores_in(prompt: Prompt, reply: str) -> dict[str, AssetScore] | None:
    """By symbol. One score among several coins ranks nothing, and so is no answer."""
    said = read_scores(reply, [*prompt.names.values()])
    if len(said) < min(2, len(prompt.names)):
        return None
    return {
        symbol: AssetScore(said[name].value, with_symbols(said[name].reason, prompt))
        for symbol, name in prompt.names.items()
        if name in said
    }


def _disputed(answers: Mapping[str, _Answer]) -> dict[str, dict[str, AssetScore]]:
    """Each character's scores for the coins on which they are apart."""

    def is_disputed(symbol: str) -> bool:
        return are_apart([each.scores[symbol].value for each in answers.values() if symbol in each.scores])

    return {
        name: {symbol: score for symbol, score in answer.scores.items() if is_disputed(symbol)}
        for name, answer in answers.items()
    }


def _vote(symbols: list[str], answers: Mapping[str, _Answer]) -> _Answer:
    rows = {
        name: np.array([[answer.scores[each].value if each in answer.scores else np.nan for each in symbols]])
        for name, answer in answers.items()
    }
    ranks = zip(symbols, vote_of(rows)[0].tolist(), strict=True)
    return _Answer({symbol: AssetScore(rank, "") for symbol, rank in ranks if not np.isnan(rank)})


async def _words_of(spoken: Spoken, facts: RoundFacts, vectors: VectorSource) -> Words | None:
    """While the embedder is down, the network still gets the scores."""
    embedded, _ = await vectors.of_verdicts([*map(facts.without_names, spoken.reasons.values())])
    if not vectors.name:
        return None
    pairs = zip(spoken.reasons, embedded, strict=True)
    return Words(
        time=facts.time,
        source=f"{spoken.entrant} {spoken.version} {vectors.name}",
        scores=spoken.values,
        embeddings={symbol: narrowed(vector) for symbol, vector in pairs if vector},
    )
