"""A language model's whole line, from a turn to the provider, without a bot around it."""

import time
from dataclasses import replace

from remem.contracts.memory import Briefing, Memory
from remem.debate.panels import Panel
from remem.debate.speakers import Case, Topic, Turn
from remem.llm.budget import Budget
from remem.llm.chat import GuardedChat
from remem.llm.connect import open_provider
from remem.llm.encoders import open_encoder
from remem.llm.sample import sample_briefing, sample_topic
from remem.llm.speaker import LlmSpeaker, Voice
from remem.llm.vectors import VectorSource
from remem.market.state import FEATURES
from remem.runtime.database import Database
from remem.settings.reasoning import Character
from tests.support.bots import make_settings

PACIFIC_MIDNIGHT = 1_704_182_400
"""When Gemini's quota turns, in seconds."""
MEMORY = Memory(id=7, kind="note", layer="long", time=0, known_at=0, text="Beware.", importance=80)
CASE = Case(
    Topic("BTCUSDT", "schedule", 43210.98, [0.0] * len(FEATURES), 0, 0.01),
    Briefing(precedents=None, memories=[MEMORY]),
)


def full_cases(count):
    """With bars at both timescales, precedents and news."""
    return [Case(replace(sample_topic(), symbol=f"COIN{n}USDT"), sample_briefing()) for n in range(count)]


def full_turn():
    return Turn(Character(name="Analyst"), "m", 1.0, 0, 1, full_cases(1))


class Rig:
    def __init__(self, model, folder, /, now=None, **llm):
        given = {"api_key": "key", "base_url": model.url, "backoff_s": 0.001, "timeout_s": 20} | llm
        embedding = {"embedding.provider": given.get("provider", "gemini"), "embedding.model": "e"}
        self._settings = settings = make_settings(
            {f"llm.{key}": value for key, value in given.items()} | embedding
        )
        store, voice = (
            Database(folder / "store", [""]),
            Voice(Panel(llm="default"), settings, settings.timescale),
        )
        self.budget = Budget(settings.llm, store, clock=now or time.time)
        self.chat = GuardedChat(
            open_provider(settings.llm, "llm", store), self.budget.share(""), voice.models
        )
        self._speaker = LlmSpeaker(voice, self.chat)

    @property
    def vectors(self):
        return VectorSource(open_encoder(self._settings, self.budget))

    async def speak(self, cases=0):
        character, model = self._settings.debate.characters[0], self._settings.llm.model
        turn = Turn(character, model, 1.0, 1_704_067_200_000, 1, full_cases(cases) or [CASE])
        self.answer = await self._speaker.speak(turn)
        return self.answer.opinions[0]
