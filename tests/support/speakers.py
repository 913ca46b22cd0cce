"""A language model's whole line, from a turn to the provider, without a bot around it."""

import time
from dataclasses import replace

import numpy as np

from remem.contracts.common import FIVE_ACTIONS
from remem.contracts.memory import Briefing, Memory
from remem.debate.forums import Forum
from remem.debate.speakers import Case, Speaker, Speech, Standpoint, Topic, Turn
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
from remem.times import DAY, HOUR
from tests.support.bots import make_settings

PACIFIC_MIDNIGHT = 1_704_182_400
"""When Gemini's quota turns, in seconds."""
MEMORY = Memory(id=7, kind="note", layer="long", time=0, known_at=0, text="Beware.", importance=80)
CASE = Case(
    Topic("BTCUSDT", "schedule", 43210.98, [0.0] * len(FEATURES), 0, 0.01),
    Briefing(precedents=None, memories=[MEMORY]),
)
STANDPOINT = Standpoint(horizon=4 * HOUR)


def full_cases(count):
    """With bars at both timescales, precedents and news."""
    return [Case(replace(sample_topic(), symbol=f"COIN{n}USDT"), sample_briefing()) for n in range(count)]


def full_turn():
    return Turn(Character(name="Analyst"), "m", 1.0, 0, 1, full_cases(1), (), STANDPOINT)


class Rig:
    def __init__(self, model, folder, /, now=None, embedding=None, **llm):
        given = {"api_key": "key", "base_url": model.url, "backoff_s": 0.001, "timeout_s": 20} | llm
        embedding = {"provider": given.get("provider", "gemini"), "model": "e"} | (embedding or {})
        self._settings = settings = make_settings(
            {f"llm.{key}": value for key, value in given.items()}
            | {f"embedding.{key}": value for key, value in embedding.items()}
        )
        store, voice = (
            Database(folder / "store", [""]),
            Voice(Forum(llm="default"), settings, settings.timescale),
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
        turn = Turn(character, model, 1.0, 1_704_067_200_000, 1, full_cases(cases) or [CASE], (), STANDPOINT)
        self.answer = await self._speaker.speak(turn)
        return self.answer.opinions[0]


def named_model(name, server):
    """The settings of an [llms.NAME] table on a stand-in."""
    table = {"provider": "openai", "base_url": server.url, "model": name, "backoff_s": 0}
    return {f"llms.{name}.{key}": value for key, value in table.items()}


class Forecaster(Speaker):
    """Calls the direction of the next day, and is right with the chance `accuracy`."""

    def __init__(self, candles, accuracy, seed):
        bars = DAY // candles.interval
        moves = np.sign(candles.close[bars:] - candles.close[:-bars])
        right = np.where(np.random.default_rng([seed, 7]).random(len(moves)) < accuracy, 1, -1)
        self._sides = dict(zip(candles.known_at.tolist(), (moves * right).astype(int).tolist(), strict=False))

    def name_for(self, character):
        return "forecaster"

    def can_afford(self, turns):
        return True

    async def speak(self, turn):
        action = FIVE_ACTIONS[2 + 2 * self._sides.get(turn.time, 0)]
        return Speech([turn.opinion(case.topic.symbol, action, 1, "") for case in turn.cases])
