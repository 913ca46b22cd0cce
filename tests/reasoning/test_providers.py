"""The real SDK and the real HTTP client, against a stand-in that fails in each documented way."""

import json
import time

import numpy as np
import pytest
from starlette.responses import JSONResponse, Response

from remem.contracts.memory import Briefing, Memory
from remem.debate.speakers import Case, Topic, Turn
from remem.errors import Unavailable
from remem.llm.budget import Budget
from remem.llm.client import RateLimitedClient
from remem.llm.connect import open_provider
from remem.llm.encoders import open_encoder
from remem.llm.speaker import GuardedChat, LlmSpeaker
from remem.llm.vectors import VectorSource
from remem.market.state import FEATURES
from remem.runtime.database import Database
from tests.support.bots import make_settings
from tests.support.servers import candidate, dropped, google_error, hanging, quota_error

GOOD = json.dumps({"opinions": {"asset_1": {"action": "decrease", "confidence": 0.6}}})
MEMORY = Memory(id=7, kind="note", layer="long", time=0, known_at=0, text="Beware.", importance=80)
CASE = Case(
    Topic("BTCUSDT", "schedule", 43210.98, [0.0] * len(FEATURES), 0, 0.01),
    Briefing(precedents=None, memories=[MEMORY]),
)


class Rig:
    def __init__(self, model, folder, /, now=None, **llm):
        given = {"api_key": "key", "base_url": model.url, "backoff_s": 0.001, "timeout_s": 20} | llm
        embedding = {"embedding.provider": given.get("provider", "gemini"), "embedding.model": "e"}
        settings = make_settings({f"llm.{name}": value for name, value in given.items()} | embedding)
        self.budget = Budget(settings.llm, Database(folder / "store", [""]), now or time.time)
        self.chat = GuardedChat(
            open_provider(settings.llm), RateLimitedClient("debates", settings.llm, self.budget), settings.llm
        )
        self.vectors = VectorSource(
            open_encoder(settings, lambda: RateLimitedClient("embeddings", settings.llm, self.budget))
        )
        self._speaker = LlmSpeaker(self.chat, settings.llm.model, settings.timescale, anonymous=True)
        self._turn = Turn(
            settings.debate.characters[0], settings.llm.model, 1.0, 1_704_067_200_000, 1, [CASE]
        )

    async def speak(self):
        self.answer = await self._speaker.speak(self._turn)
        return self.answer.opinions[0]


@pytest.mark.parametrize("provider", ["gemini", "openai"])
async def test_an_opinion_cites_only_what_it_was_shown_and_the_prompt_names_nothing(
    model, tmp_path, provider
):
    rig = Rig(model, tmp_path, provider=provider, model="m")
    opinion = await rig.speak()
    assert (opinion.action, opinion.cited, opinion.speaker) == ("increase", [7], "m")
    assert not any(word in json.dumps(model.chats) for word in ("BTC", "43210", "2024", "1704067"))
    assert rig.budget.spending().today == rig.answer.usage
    if provider == "gemini":
        assert rig.answer.usage.cost_usd == pytest.approx((1000 * 1.5 + 200 * 7.5) / 1e6)


UNUSABLE = {
    "blocked prompt": JSONResponse({"promptFeedback": {"blockReason": "SAFETY"}}),
    "cut off": candidate('{"action":"BUY","confid', "MAX_TOKENS"),
    "cut off, though it says it stopped": candidate(GOOD[:-3]),
    "no parts": JSONResponse({"candidates": [{"finishReason": "STOP", "content": {"role": "model"}}]}),
    "empty body": Response(b""),
    "unknown finish reason": candidate(GOOD, "NEW_REASON"),
    "unsafe": candidate(GOOD, "SAFETY"),
    "continuation": JSONResponse(
        {"candidates": [{"finishReason": "CONTINUATION", "continuationToken": "YQ=="}]}
    ),
    "out of range": candidate(GOOD.replace("0.6", "NaN")),
    "another asset": candidate(GOOD.replace("asset_1", "DOGE")),
}


@pytest.mark.parametrize("case", UNUSABLE)
async def test_field_fault_10_an_unusable_reply_is_retried_once_and_then_an_abstention(model, tmp_path, case):
    model.always = UNUSABLE[case]
    rig = Rig(model, tmp_path)
    assert (await rig.speak()).action is None
    assert len(model.chats) == rig.answer.usage.calls == 2
    assert "abstained" in rig.answer.problem


async def test_field_fault_10_json_is_found_after_other_brackets(model, tmp_path):
    model.script.append(candidate(f"The range is [-2099,-2181] {{roughly}}.\n```json\n{GOOD}\n```"))
    assert (await Rig(model, tmp_path).speak()).action == "decrease"


PASSING = {
    "overloaded": google_error(503, "UNAVAILABLE"),
    "a proxy's page": Response("<html>Bad gateway", 502),
    "not JSON": Response("<html>"),
    "dropped": dropped,
    "429 without details": google_error(429, "RESOURCE_EXHAUSTED"),
    "field fault 11, the minute's quota": quota_error("Minute"),
}


@pytest.mark.parametrize("provider", ["gemini", "openai"])
@pytest.mark.parametrize("case", PASSING)
async def test_a_passing_failure_is_retried(model, tmp_path, case, provider):
    model.script.append(PASSING[case])
    assert (await Rig(model, tmp_path, provider=provider, model="m").speak()).action == "increase"
    assert len(model.chats) == 2


async def test_a_hang_meets_its_deadline_and_opens_the_breaker(model, tmp_path):
    model.always = hanging
    rig = Rig(model, tmp_path, timeout_s=0.3)
    for _ in range(2):
        assert (await rig.speak()).action is None
    assert rig.budget.spending().today.calls == 3
    assert not rig.chat.can_afford(1)


@pytest.mark.parametrize(
    ("reply", "words"),
    [
        (google_error(404, "NOT_FOUND"), "llm.model"),
        (google_error(400, "INVALID_ARGUMENT"), "check the key"),
        (google_error(403, "PERMISSION_DENIED"), "check the key"),
        (google_error(400, "FAILED_PRECONDITION"), "region"),
        (google_error(429, "RESOURCE_EXHAUSTED", message="Quota exceeded, limit: 0"), "no quota"),
    ],
)
async def test_a_lasting_refusal_is_not_repeated_and_says_what_to_mend(model, tmp_path, reply, words):
    model.always = reply
    rig = Rig(model, tmp_path)
    await rig.speak()
    await rig.speak()
    assert (len(model.chats), words in rig.answer.problem) == (1, True)


PACIFIC_MIDNIGHT = 1_704_182_400


async def test_field_fault_11_the_days_quota_stops_calls_until_its_reset_even_across_a_restart(
    model, tmp_path
):
    model.script.append(quota_error("Day", "2s"))
    for now, action in ((-7200, None), (-1, None), (1, "increase")):
        assert (await Rig(model, tmp_path, lambda now=now: PACIFIC_MIDNIGHT + now).speak()).action == action
    assert len(model.chats) == 2


@pytest.mark.parametrize("limit", [{"daily_calls": 4}, {"daily_usd": 0.042}])
async def test_the_budget_is_hard_and_survives_restarts(model, tmp_path, limit):
    for _ in range(8):
        await (rig := Rig(model, tmp_path, lambda: PACIFIC_MIDNIGHT + 5, **limit)).speak()
    assert len(model.chats) == 4
    assert f"llm.{next(iter(limit))}" in rig.answer.problem


async def test_a_free_key_is_spread_over_the_day(model, tmp_path):
    now, hours = [PACIFIC_MIDNIGHT], []
    rig = Rig(model, tmp_path, lambda: now[0])
    for minute in range(0, 1440, 50):
        now[0] = PACIFIC_MIDNIGHT + 60 * minute
        if rig.budget.on_pace("debates") and rig.chat.can_afford(3):
            hours += [minute // 60]
            for _ in range(3):
                await rig.speak()
    assert (len(hours) >= 5, hours[0], hours[-1] >= 18, len(model.chats) <= 20) == (True, 0, True, True)


@pytest.mark.parametrize(("provider", "width"), [("gemini", 768), ("openai", 48)])
async def test_embeddings_are_batched_ordered_and_of_unit_length(model, tmp_path, provider, width):
    vectors = Rig(model, tmp_path, provider=provider, model="m").vectors
    many = await vectors.embed([f"text {n}" for n in range(150)], [])
    assert (len(model.embeddings), vectors.name) == (2, f"e@{width}")
    assert np.linalg.norm(many, axis=1) == pytest.approx(1, abs=1e-3)
    assert await vectors.embed(["text 120"], []) == [many[120]]


@pytest.mark.parametrize("vectors", [[], [[1.0] * 768], [[1.0] * 5] * 2, [[0.0] * 768] * 2])
async def test_the_wrong_number_or_kind_of_vectors_is_refused(model, tmp_path, vectors):
    model.script.append(JSONResponse({"embeddings": [{"values": values} for values in vectors]}))
    with pytest.raises(Unavailable, match="vectors"):
        await Rig(model, tmp_path).vectors.embed(["a", "b"], [])
