"""Costs that a provider reports, and quotas that it declares spent."""

import json
from contextlib import suppress

import pytest
from starlette.responses import JSONResponse

from remem.errors import Unavailable
from remem.runtime.database import Database
from tests.support.servers import LanguageModel, openai_error, quota_error, served
from tests.support.speakers import PACIFIC_MIDNIGHT, Rig

pytestmark = pytest.mark.slow

OPENAI = {"provider": "openai", "model": "m"}
PRICES = {"input_usd_per_million": 1.5, "output_usd_per_million": 7.5}
FIVE_CENTS = {
    "plain": {"cost": 0.05},
    "own key": {"cost": 0, "is_byok": True, "cost_details": {"upstream_inference_cost": 0.05}},
    "own key and a fee": {"cost": 0.002, "is_byok": True, "cost_details": {"upstream_inference_cost": 0.048}},
    "own key and no fee": {"is_byok": True, "cost_details": {"upstream_inference_cost": 0.05}},
    "credits": {"cost": 0.05, "is_byok": False, "cost_details": {"upstream_inference_cost": 0.05}},
    "credits, unsaid": {"cost": 0.05, "cost_details": {"upstream_inference_cost": 0.05}},
    "empty details": {"cost": 0.05, "is_byok": None, "cost_details": {"upstream_inference_cost": None}},
}


def noon():
    return PACIFIC_MIDNIGHT + 12 * 3600


@pytest.mark.parametrize("prices", [{}, PRICES, dict.fromkeys(PRICES, 0)])
@pytest.mark.parametrize("usage", FIVE_CENTS)
async def test_a_reported_cost_binds_whatever_the_prices(model, tmp_path, usage, prices):
    model.usage = FIVE_CENTS[usage]
    rig = Rig(model, tmp_path, noon, daily_usd=0.15, **OPENAI, **prices)
    for _ in range(5):
        await rig.speak()
    assert (len(model.chats), rig.budget.account.today.cost_usd) == (3, 0.15)
    assert "today's budget of $0.15 is spent (llm.daily_usd)" in rig.answer.failure


async def test_no_call_is_made_that_would_pass_the_budget_even_after_a_restart_with_a_new_key(
    model, tmp_path
):
    model.usage = {"cost": 0.3}
    for number in range(5):
        await Rig(model, tmp_path, noon, api_key=f"key-{number}", **OPENAI).speak()
    assert len(model.chats) == 3
    assert (await Rig(model, tmp_path, lambda: noon() + 86_400, **OPENAI).speak()).action == "increase"


async def test_a_server_that_reports_no_cost_stays_free_with_no_dollars_left(model, tmp_path):
    model.usage = {"cost": 1}
    await Rig(model, tmp_path, noon, **OPENAI).speak()
    model.usage = {}
    rig = Rig(model, tmp_path, noon, provider="openai", model="local")
    assert (rig.budget.usd_left, (await rig.speak()).action) == (0, "increase")


async def test_with_an_own_key_and_no_upstream_cost_the_prices_are_added_to_the_fee(model, tmp_path):
    model.usage = {"cost": 0.001, "is_byok": True, "prompt_tokens": 2_000, "completion_tokens": 200}
    rig = Rig(model, tmp_path, **OPENAI, **PRICES)
    await rig.speak()
    assert rig.budget.account.today.cost_usd == pytest.approx(0.001 + 0.003 + 0.0015)


@pytest.mark.parametrize("body", [{"choices": []}, {"error": {"code": 502, "message": "Upstream broke."}}])
async def test_the_cost_of_an_answer_that_failed_is_charged(model, tmp_path, body):
    model.always = JSONResponse(body | {"usage": {"cost": 0.4}})
    rig = Rig(model, tmp_path, noon, **OPENAI)
    await rig.speak()
    assert (len(model.chats), rig.budget.account.today.cost_usd) == (2, 0.8)


@pytest.mark.parametrize("usage", ["plain", "own key"])
async def test_the_reported_cost_of_embeddings_binds_too(model, tmp_path, usage):
    model.usage = FIVE_CENTS[usage]
    vectors = Rig(model, tmp_path, noon, daily_usd=0.1, **OPENAI).vectors
    for text in "ab":
        await vectors.embed([text], [])
    with pytest.raises(Unavailable, match=r"llm\.daily_usd"):
        await vectors.embed(["c"], [])


async def chat(rig):
    await rig.speak()


async def embed(rig):
    with suppress(Unavailable):
        await rig.vectors.embed(["news"], [])


@pytest.fixture
def other_server():
    with served((server := LanguageModel()).app) as server.url:
        yield server


SPENT = {
    "gemini": quota_error("Day"),
    "openai": openai_error(429, "Rate limit exceeded: free-models-per-day. Your key is first-secret."),
}


@pytest.mark.parametrize("ask", [chat, embed])
@pytest.mark.parametrize("provider", SPENT)
async def test_a_spent_quota_is_that_of_one_key_model_and_server(
    model, other_server, tmp_path, provider, ask
):
    async def requests_after_a_restart(**changes):
        servers = (model, other_server)
        before = sum(len(each.chats + each.embeddings) for each in servers)
        given = {"provider": provider, "model": "m", "api_key": "first-secret"} | changes
        await ask(Rig(model, tmp_path, noon, **given))
        return sum(len(each.chats + each.embeddings) for each in servers) - before

    model.script.append(SPENT[provider])
    assert [await requests_after_a_restart(), await requests_after_a_restart(timeout_s=9)] == [1, 0]
    assert await requests_after_a_restart(api_key="second-secret") == 1
    assert await requests_after_a_restart(model="n", embedding={"model": "f"}) == 1
    assert await requests_after_a_restart(base_url=other_server.url) == 1
    assert await requests_after_a_restart() == 0
    account = Rig(model, tmp_path, noon, provider=provider, model="m").budget.account
    assert sum(each.calls for each in account.today_by_spender.values()) == 4
    assert not any(b"-secret" in path.read_bytes() for path in tmp_path.iterdir() if path.is_file())


async def test_the_quota_of_an_embedder_with_its_own_key_follows_that_key(model, tmp_path):
    model.script.append(SPENT["openai"])
    for chat_key, own_key, requests in (("a", "x", 1), ("b", "x", 1), ("b", "y", 2)):
        embedding = {"provider": "openai", "base_url": model.url, "api_key": own_key}
        await embed(Rig(model, tmp_path, noon, embedding, api_key=chat_key))
        assert len(model.embeddings) == requests


async def test_a_provider_whose_day_has_turned_does_not_renew_the_budget(model, tmp_path):
    for now, settings, chats in ((-3600, {}, 1), (-3000, OPENAI, 1), (1, OPENAI, 2)):
        await Rig(model, tmp_path, lambda now=now: PACIFIC_MIDNIGHT + now, daily_calls=1, **settings).speak()
        assert len(model.chats) == chats


async def test_a_released_account_keeps_its_spending_and_its_quota_is_asked_about_once(model, tmp_path):
    released = '{"day": "2024-01-02", "today": {"calls": 7}, "closed": {"gemini-3.8-flash": "it is spent"}}'
    Database(tmp_path / "store", [""]).put("budget", json.loads(released))
    model.always = quota_error("Day")
    for _ in range(2):
        await (rig := Rig(model, tmp_path, noon)).speak()
    assert (len(model.chats), rig.budget.account.today.calls) == (1, 8)
