"""The providers' real SDKs, against a stand-in that fails in each documented way."""

import json

import numpy as np
import pytest
from starlette.responses import JSONResponse, Response

from remem.errors import Unavailable
from remem.llm.encoders import _embedding_server
from remem.runtime.database import Database
from tests.support.bots import make_settings
from tests.support.processes import free_port
from tests.support.servers import (
    candidate,
    completion,
    dropped,
    google_error,
    hanging,
    openai_error,
    quota_error,
)
from tests.support.speakers import PACIFIC_MIDNIGHT, Rig

pytestmark = pytest.mark.slow

GOOD = json.dumps({"opinions": {"asset_1": {"action": "decrease", "confidence": 0.6}}})
OPENAI = {"provider": "openai", "model": "m"}


@pytest.mark.parametrize("provider", ["gemini", "openai"])
async def test_an_opinion_cites_only_what_it_was_shown_and_the_prompt_names_nothing(
    model, tmp_path, provider
):
    rig = Rig(model, tmp_path, provider=provider, model="m")
    opinion = await rig.speak()
    assert (opinion.action, opinion.cited, opinion.speaker) == ("increase", [7], "m")
    assert not any(word in json.dumps(model.chats) for word in ("BTC", "43210", "2024", "1704067"))
    assert rig.budget.account.today == rig.answer.usage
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
async def test_an_unusable_reply_is_retried_once_and_then_an_abstention(model, tmp_path, case):
    model.always = UNUSABLE[case]
    rig = Rig(model, tmp_path)
    assert (await rig.speak()).action is None
    assert len(model.chats) == rig.answer.usage.calls == 2
    assert "could not be used" in rig.answer.failure


async def test_json_is_found_after_other_brackets(model, tmp_path):
    model.script.append(candidate(f"The range is [-2099,-2181] {{roughly}}.\n```json\n{GOOD}\n```"))
    assert (await Rig(model, tmp_path).speak()).action == "decrease"


PASSING = {
    "overloaded": google_error(503, "UNAVAILABLE"),
    "a proxy's page": Response("<html>Bad gateway", 502),
    "not JSON": Response("<html>"),
    "dropped": dropped,
    "429 without details": google_error(429, "RESOURCE_EXHAUSTED"),
    "the minute's quota": quota_error("Minute"),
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
    assert rig.budget.account.today.calls == 3
    assert not rig.chat.can_afford(1)


@pytest.mark.parametrize(
    ("reply", "words"),
    [
        (google_error(404, "NOT_FOUND"), "llm.model"),
        (google_error(400, "INVALID_ARGUMENT", message="API key not valid."), "check llm.api_key"),
        (google_error(403, "PERMISSION_DENIED", message="No access."), 'HTTP 403: "No access."'),
        (google_error(400, "FAILED_PRECONDITION", message="User location is not supported."), "location"),
        (google_error(429, "RESOURCE_EXHAUSTED", message="Quota exceeded, limit: 0"), "no quota"),
    ],
)
async def test_a_lasting_refusal_is_not_repeated_and_says_what_to_mend(model, tmp_path, reply, words):
    model.always = reply
    rig = Rig(model, tmp_path)
    await rig.speak()
    await rig.speak()
    assert len(model.chats) == 1
    assert words in rig.answer.failure


async def test_the_days_quota_stops_calls_until_its_reset_even_across_a_restart(model, tmp_path):
    model.script.append(quota_error("Day", "2s"))
    for now, action in ((-7200, None), (-1, None), (1, "increase")):
        assert (await Rig(model, tmp_path, lambda now=now: PACIFIC_MIDNIGHT + now).speak()).action == action
    assert len(model.chats) == 2


@pytest.mark.parametrize("limit", [{"daily_calls": 4}, {"daily_usd": 0.042}])
async def test_the_budget_is_hard_and_survives_restarts(model, tmp_path, limit):
    for _ in range(8):
        await (rig := Rig(model, tmp_path, lambda: PACIFIC_MIDNIGHT + 5, **limit)).speak()
    assert len(model.chats) == 4
    assert f"llm.{next(iter(limit))}" in rig.answer.failure


def unless(accepts, message):
    return lambda body: None if accepts(body) else openai_error(400, message)


FORMS = {
    "DeepSeek has no schemas": (
        lambda body: body["response_format"] == {"type": "json_object"},
        "This response_format type is unavailable now",
    ),
    "OpenAI's reasoning models name the limit otherwise": (
        lambda body: "max_tokens" not in body and body["max_completion_tokens"] == 4096,
        "Unsupported parameter: 'max_tokens' is not supported with this model. "
        "Use 'max_completion_tokens' instead.",
    ),
    "they take no temperature": (
        lambda body: "temperature" not in body,
        "Unsupported value: 'temperature' does not support 0.2 with this model.",
    ),
    "Ollama's plain models do not think": (
        lambda body: "reasoning_effort" not in body,
        '"m" does not support thinking',
    ),
}


@pytest.mark.parametrize("case", FORMS)
async def test_a_refused_form_is_changed_and_the_change_outlives_a_restart(model, tmp_path, case):
    model.refuse = unless(*FORMS[case])
    settings = OPENAI | {"temperature": 0.2, "reasoning_effort": "low"}
    assert (await Rig(model, tmp_path, **settings).speak()).action == "increase"
    model.chats.clear()
    assert (await Rig(model, tmp_path, **settings).speak()).action == "increase"
    assert len(model.chats) == 1


async def test_an_effort_that_was_refused_and_then_corrected_is_sent(model, tmp_path):
    model.refuse = unless(
        lambda body: body.get("reasoning_effort") != "minimal", "reasoning_effort cannot be 'minimal'"
    )
    for effort in ("minimal", "high"):
        await Rig(model, tmp_path, reasoning_effort=effort, **OPENAI).speak()
    assert model.chats[-1]["reasoning_effort"] == "high"


async def test_openai_is_sent_a_strict_schema_and_gemini_no_bounds_on_lists(model, tmp_path):
    await Rig(model, tmp_path, temperature=0.3, **OPENAI).speak()
    await Rig(model, tmp_path, reasoning_effort="xhigh").speak()
    openai, gemini = model.chats[0], model.chats[1]["generationConfig"]
    assert openai["response_format"]["json_schema"]["strict"] is True
    assert (openai["max_tokens"], openai["temperature"]) == (4096, 0.3)
    assert "maxItems" not in json.dumps(gemini["responseJsonSchema"])
    assert "temperature" not in gemini
    assert gemini["thinkingConfig"] == {"thinking_level": "HIGH"}


async def test_an_address_without_its_version_is_named(model, tmp_path):
    model.always = Response("404 page not found", 404)
    rig = Rig(model, tmp_path, **OPENAI)
    await rig.speak()
    assert f"{model.url}/chat/completions is not served" in rig.answer.failure
    assert "usually ends in /v1" in rig.answer.failure


async def test_a_local_server_that_is_down_gets_the_advice_for_compose(model, tmp_path):
    rig = Rig(model, tmp_path, base_url=f"http://127.0.0.1:{free_port()}/v1", **OPENAI)
    await rig.speak()
    assert "host.docker.internal" in rig.answer.failure


async def test_an_error_quotes_the_provider_without_the_key(model, tmp_path):
    model.always = openai_error(401, "Incorrect API key provided: my-secret-key.")
    rig = Rig(model, tmp_path, api_key="my-secret-key", **OPENAI)
    await rig.speak()
    assert (
        rig.answer.failure
        == 'it refuses the key (HTTP 401: "Incorrect API key provided: ***."); check llm.api_key'
    )


async def test_a_prompt_that_ollama_cut_is_noticed_from_its_count_of_tokens(model, tmp_path):
    rig = Rig(model, tmp_path, **OPENAI)
    model.always = completion(GOOD, prompt_tokens=1024)
    assert (await rig.speak(cases=4)).action is None
    assert "OLLAMA_CONTEXT_LENGTH to 12,096" in rig.answer.failure
    model.always = completion(GOOD, prompt_tokens=300)
    assert (await rig.speak(cases=4)).action == "decrease"
    assert "OLLAMA_CONTEXT_LENGTH" in rig.answer.doubt


@pytest.mark.parametrize(
    ("symbols", "counted", "was_cut"),
    [
        *((4, counted, True) for counted in (2050, 2051, 2060, 1026, 1027, 1538, 2002, 2048, 4095, 4096)),
        *((4, counted, False) for counted in (3071, 3072, 3074, 4000, 4098, 4099)),
        *((2, counted, False) for counted in (2050, 2051)),
        *((8, counted, True) for counted in (3074, 3003, 2000)),
        *((8, counted, False) for counted in (5119, 5120, 6144, 4098)),
    ],
)
async def test_a_cut_prompt_is_told_from_a_whole_one_of_a_like_count(
    model, tmp_path, symbols, counted, was_cut
):
    """By our estimate, the prompts on 2, 4 and 8 symbols take 2,500, 4,700 and 6,700 tokens."""
    model.always = completion(GOOD, prompt_tokens=counted)
    rig = Rig(model, tmp_path, **OPENAI)
    assert (await rig.speak(cases=symbols)).action == (None if was_cut else "decrease")
    assert ("OLLAMA_CONTEXT_LENGTH" in rig.answer.failure, rig.answer.doubt) == (was_cut, "")


@pytest.mark.parametrize("kind", ["insufficient_quota", None])
@pytest.mark.parametrize(
    ("code", "way_out"),
    [
        ("insufficient_quota", "add some"),
        ("credit_balance_exhausted", "add some"),
        ("organization_usage_limit_exceeded", "raise that limit"),
        *(
            (f"{whose}_spend_limit_exceeded", "raise that limit")
            for whose in ("organization", "project", "api_key")
        ),
    ],
)
async def test_a_429_about_billing_is_not_retried(model, tmp_path, code, kind, way_out):
    model.always = openai_error(429, "Refused.", code=code, type=kind)
    rig = Rig(model, tmp_path, **OPENAI)
    await rig.speak()
    assert len(model.chats) == 1
    assert rig.answer.failure.startswith("the account has no credit")
    assert way_out in rig.answer.failure


async def test_a_429_is_told_by_its_type_where_its_code_is_new(model, tmp_path):
    model.script.append(openai_error(429, "Slow down.", code="rate_limit_exceeded", type="requests"))
    model.script.append(openai_error(429, "Refused.", code="not_yet_invented", type="insufficient_quota"))
    rig = Rig(model, tmp_path, **OPENAI)
    await rig.speak()
    assert len(model.chats) == 2
    assert "no credit" in rig.answer.failure


@pytest.mark.parametrize(
    ("reply", "words"),
    [
        (openai_error(404, "No endpoints found for openai/m.", code=404), "no such model"),
        (openai_error(404, "This model is no longer available."), "no such model"),
        (openai_error(404, "Gone.", code="model_not_found"), "no such model"),
        (openai_error(410, "m has reached its end of life."), "no such model"),
        (openai_error(400, "The model `m` has been decommissioned."), "no such model"),
        (openai_error(200, "No endpoints found.", code=404), "no such model"),
        (openai_error(404, "No endpoints found matching your data policy."), "the account's settings"),
    ],
)
async def test_a_model_that_is_not_served_is_not_blamed_on_the_address(model, tmp_path, reply, words):
    model.always = reply
    rig = Rig(model, tmp_path, **OPENAI)
    await rig.speak()
    assert len(model.chats) == 1
    assert words in rig.answer.failure
    assert rig.answer.failure.endswith("llm.model")


@pytest.mark.parametrize(
    ("reply", "action"),
    [
        (completion("", message={"reasoning_content": GOOD}), "decrease"),
        (completion(None, message={"reasoning": f"{GOOD}\n"}), "decrease"),
        (completion("\n\n", message={"reasoning_content": GOOD}), "decrease"),
        (completion(GOOD.replace("decrease", "hold"), message={"reasoning_content": GOOD}), "hold"),
        (completion(GOOD, message={"reasoning": {"effort": "low"}}), "decrease"),
        (completion("", message={"reasoning_content": f"A draft: {GOOD}"}), None),
        (completion("", message={"reasoning_content": f"{GOOD} No, wait."}), None),
        (completion("", "length", message={"reasoning_content": GOOD}), None),
        (completion("I cannot say.", message={"reasoning_content": GOOD}), None),
    ],
)
async def test_thinking_is_the_answer_only_if_it_is_json_alone_and_nothing_follows(
    model, tmp_path, reply, action
):
    model.always = reply
    assert (await Rig(model, tmp_path, **OPENAI).speak()).action == action


def effort_in(body):
    level = body.get("generationConfig", {}).get("thinkingConfig", {}).get("thinking_level", "")
    return body.get("reasoning_effort", level.lower())


@pytest.mark.parametrize(
    ("provider", "effort", "taken", "sent"),
    [
        ("gemini", "none", {"low", "high"}, ["minimal", "low"]),
        ("gemini", "minimal", {"low", "high"}, ["minimal", "low"]),
        ("gemini", "medium", {"low", "high"}, ["medium", "low"]),
        ("gemini", "minimal", {"minimal", "low"}, ["minimal"]),
        ("gemini", "minimal", set(), ["minimal", "low", ""]),
        ("gemini", "", set(), ["low", ""]),
        ("openai", "minimal", {"low", "high"}, ["minimal", "low"]),
        ("openai", "none", {"low", "high"}, ["none", "low"]),
        ("openai", "xhigh", {"low", "high"}, ["xhigh", "high"]),
    ],
)
async def test_a_refused_effort_gives_way_to_the_nearest(model, tmp_path, provider, effort, taken, sent):
    refusal = {
        "gemini": google_error(400, "INVALID_ARGUMENT", message="Thinking level MINIMAL is not supported."),
        "openai": openai_error(400, "Unsupported value for this model.", param="reasoning_effort"),
    }[provider]
    model.refuse = lambda body: None if effort_in(body) in {"", *taken} else refusal
    for _ in range(2):
        rig = Rig(model, tmp_path, provider=provider, model="m", reasoning_effort=effort)
        assert (await rig.speak()).action == "increase"
    assert [*map(effort_in, model.chats)] == [*sent, sent[-1]]


async def test_a_level_that_the_release_learnt_to_leave_out_becomes_the_nearest(model, tmp_path):
    Database(tmp_path / "store", [""]).put(f"refused:{model.url}:None:none", {"m": ["reasoning_effort"]})
    await Rig(model, tmp_path, model="m", reasoning_effort="none").speak()
    assert [*map(effort_in, model.chats)] == ["low"]


async def test_thinking_that_is_counted_only_in_the_total_is_charged(model, tmp_path):
    model.always = completion(GOOD, prompt_tokens=900, completion_tokens=50, total_tokens=3_950)
    rig = Rig(model, tmp_path, output_usd_per_million=10, **OPENAI)
    await rig.speak()
    assert rig.budget.account.today.cost_usd == pytest.approx(0.0305)


async def test_the_cost_that_openrouter_reports_is_what_is_charged(model, tmp_path):
    model.always = completion(GOOD, prompt_tokens=900, completion_tokens=50, cost=0.0123)
    rig = Rig(model, tmp_path, **OPENAI)
    await rig.speak()
    assert rig.budget.account.today.cost_usd == 0.0123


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


@pytest.mark.parametrize(
    ("chat_url", "own_key", "sent"),
    [
        ("https://embed.example/v1", None, "chat-key"),
        ("http://localhost:11434/v1", None, "chat-key"),
        ("https://chat.example/v1", None, None),
        ("https://chat.example/v1", "own-key", "own-key"),
    ],
)
def test_one_providers_key_is_not_sent_to_another_that_embeds(chat_url, own_key, sent):
    llm = OPENAI | {"base_url": chat_url, "api_key": "chat-key"}
    embedding = OPENAI | {"base_url": "https://embed.example/v1", "api_key": own_key}
    values = {f"llm.{name}": value for name, value in llm.items()}
    values |= {f"embedding.{name}": value for name, value in embedding.items() if value}
    key = _embedding_server(make_settings(values)).api_key
    assert (key and key.get_secret_value()) == sent
