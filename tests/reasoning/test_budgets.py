"""Budgets through days of made-up wall time."""

import asyncio
from collections import Counter
from itertools import pairwise

import pytest

from remem.debate.engine import DebateEngine
from remem.debate.protocol import Agenda, Discussion, Transcript
from remem.errors import Unavailable
from remem.llm.speaker import LlmSpeaker
from remem.runtime.database import Database
from remem.settings.reasoning import LlmSettings
from remem_reasoning.embedding import SharedEmbedder
from remem_reasoning.models import Models
from tests.support.bots import make_settings
from tests.support.servers import google_error
from tests.support.speakers import PACIFIC_MIDNIGHT, STANDPOINT, full_cases, full_turn

pytestmark = pytest.mark.slow

HOUR_S, DAY_S = 3600, 86_400


class FreeKey:
    """The default settings with a Gemini key, and a clock that the test moves."""

    def __init__(self, server, folder, values=None, now=PACIFIC_MIDNIGHT):
        given = {
            "llm.api_key": "k",
            "llm.base_url": server.url,
            "llm.backoff_s": 0,
            "embedding.provider": "auto",
        }
        settings, store = (
            make_settings(given | (values or {})),
            Database(folder / "store", [""], durable=False),
        )
        self.now, self.models = now, Models(settings, store, lambda: self.now)
        self.settings = settings
        self.model = self.models.by_portfolio[""]
        self.speaker = LlmSpeaker(self.model.voice, self.model.chat)
        self.embedder = SharedEmbedder(settings, store, self.models.budgets["default"])

    async def debate(self, turns=3):
        for _ in range(turns):
            await self.speaker.speak(full_turn())

    async def hold_whole_debate(self, symbols=1, taking_hours=0):
        debate, cases = self.settings.debate, full_cases(symbols)
        transcript = Transcript(Agenda(0, topics := [case.topic for case in cases]))
        briefings = {(debate.characters[0].name, case.topic.symbol): case.briefing for case in cases}
        speaker = self.speaker
        await Discussion(debate, speaker, briefings, lambda *_: 1, {}, transcript, STANDPOINT).hold(topics)
        engine = DebateEngine(self.model.forum, debate, self.settings.timescale, sources=None)
        engine.conclude(transcript, taking_hours * HOUR_S * 1000, 1)
        self.model.finish(transcript)


async def test_a_week_on_a_free_key_embeds_all_news_spreads_its_debates_and_explains_each_silence(
    model, tmp_path
):
    bot, debated = FreeKey(model, tmp_path), []
    await bot.embedder.prepare(asyncio.Event())
    for minute in range(0, 7 * 1440, 10):
        bot.now = PACIFIC_MIDNIGHT + 60 * minute
        if minute % 60 == 0:  # memory takes in the hour's headlines
            assert len((await bot.embedder.embed([f"headline {minute} {n}" for n in range(2)])).vectors) == 2
        if not bot.model.is_free:
            (sentence,) = bot.model.pauses()
            assert " until 2024-" in sentence
            assert bot.now < bot.model.status().silent_until / 1000 <= bot.now + 8 * HOUR_S
        elif minute % 50 == 0:
            await bot.debate()
            debated.append(minute)
    assert bot.model.faults() + bot.embedder.faults() == []
    assert Counter(minute // 1440 for minute in debated) == dict.fromkeys(range(7), 6)
    assert max(later - earlier for earlier, later in pairwise(debated)) < 8 * 60


async def test_raising_the_budget_lifts_the_pace_at_once(model, tmp_path):
    await (bot := FreeKey(model, tmp_path)).debate()
    assert "being spread over the day (llm.daily_calls)" in bot.model.pauses()[0]
    assert FreeKey(model, tmp_path, {"llm.daily_calls": 200}).model.is_free


async def test_spent_dollars_are_told_with_the_time_at_which_they_return(model, tmp_path):
    bot = FreeKey(model, tmp_path, {"llm.daily_usd": 0.045}, PACIFIC_MIDNIGHT + 23 * HOUR_S)
    await bot.debate(turns=1)
    status = bot.model.status()
    assert status.reason == "today's budget of $0.045 is spent (llm.daily_usd)"
    assert status.silent_until == (PACIFIC_MIDNIGHT + DAY_S) * 1000


async def test_reported_costs_spend_the_budget_of_a_server_without_prices(model, tmp_path):
    model.usage = {"cost": 0, "is_byok": True, "cost_details": {"upstream_inference_cost": 0.05}}
    bot = FreeKey(model, tmp_path, {"llm.provider": "openai", "llm.model": "m"})
    await bot.debate(turns=25)
    assert len(model.chats) == 20
    assert bot.model.status().reason == "today's budget of $1 is spent (llm.daily_usd)"


async def test_a_model_whose_verdicts_come_too_late_is_a_fault_until_one_is_in_time(model, tmp_path):
    bot = FreeKey(model, tmp_path, {"llm.daily_calls": 500})
    await bot.hold_whole_debate(taking_hours=5)
    assert "its answers came after they had expired" in bot.model.faults()[0]
    assert "gave no answer" in bot.model.why_silent()
    assert bot.model.allowance.budget.unusable_replies == len(model.chats) > 0
    await bot.hold_whole_debate(taking_hours=1)
    assert bot.model.faults() == []


async def test_symbols_that_never_reach_a_model_are_a_fault(model, tmp_path):
    bot = FreeKey(model, tmp_path, {"llm.max_prompt_tokens": 50_000})
    await bot.hold_whole_debate(symbols=21)
    assert bot.model.faults()[0].endswith("Only 20 of 21 symbols fit in a prompt. Trade fewer.")


async def test_a_failing_embedder_takes_no_call_from_the_debates(model, tmp_path):
    bot = FreeKey(model, tmp_path)
    await bot.embedder.prepare(asyncio.Event())
    model.refuse = lambda body: google_error(503, "UNAVAILABLE")
    for minute in range(240):
        bot.now = PACIFIC_MIDNIGHT + 60 * minute
        with pytest.raises(Unavailable):
            await bot.embedder.embed(["news"])
    assert bot.model.status().calls_left == 20
    assert len(model.embeddings) < 50
    assert "HTTP 503" in bot.embedder.faults()[0]


@pytest.mark.parametrize(
    ("url", "usd"),
    [("https://llm.example.com/v1", 9.0), ("http://localhost:11434/v1", 0), ("http://192.168.1.5/v1", 0)],
)
def test_only_a_server_nearby_is_taken_to_be_free(url, usd):
    assert LlmSettings(provider="openai", base_url=url, model="m").cost_usd(10**6, 10**6) == usd
