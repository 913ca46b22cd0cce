"""What the doctor says of models."""

import re
import tomllib

import pytest

from remem.settings import Settings
from remem_cli.doctor.models import examine_models
from tests.support.bots import ROOT, make_settings
from tests.support.servers import completion, openai_error


async def findings(model, values=None, debate=False):
    local = {"llm.provider": "openai", "llm.base_url": model.url, "llm.model": "m"}
    return await examine_models(make_settings(local | (values or {})), debate=debate)


async def test_a_chat_or_embedding_model_that_the_server_does_not_have_is_a_fault(model):
    model.refuse = lambda body: openai_error(404, f"model '{body['model']}' not found")
    values = {"llm.model": "lama", "embedding.provider": "openai", "embedding.model": "nomic"}
    chat, embedder = await findings(model, values)
    assert (chat.level, embedder.level) == ("FAULT", "FAULT")
    assert "no such model as lama (it lists: m, stand-in); check llm.model" in chat.text
    assert "check embedding.model" in embedder.text


async def test_a_listed_model_is_not_asked_anything(model):
    found = await findings(model, {"embedding.provider": "openai", "embedding.model": "stand-in"})
    assert [each.level for each in found] == ["ok", "ok"]
    assert model.chats == model.embeddings == []


@pytest.mark.parametrize("refusal", [None, openai_error(400, "Unsupported parameter: 'max_tokens'.")])
async def test_an_alias_that_the_list_omits_is_tried_with_a_few_tokens(model, refusal):
    model.always = refusal
    values = {"llm.model": "alias", "embedding.provider": "openai", "embedding.model": "other"}
    chat, embedder = await findings(model, values)
    assert (chat.level, embedder.level) == ("ok", "ok")
    assert "it does not list alias, but answers to that name" in chat.text
    assert ([each["max_tokens"] for each in model.chats], len(model.embeddings)) == ([16], 1)


async def test_an_unlisted_model_that_is_refused_for_another_reason_says_that_reason(model):
    model.always = openai_error(402, "Insufficient Balance")
    chat, _ = await findings(model, {"llm.model": "alias"})
    assert (chat.level, "no credit" in chat.text) == ("FAULT", True)


async def test_a_trial_debate_tells_a_working_model_from_one_that_is_cut_off(model):
    _, trial, _ = await findings(model, debate=True)
    assert trial.level == "ok"
    assert "3 of 3 replies could be used. The signal was increase." in trial.text
    model.always = completion("{", "length")
    _, trial, _ = await findings(model, debate=True)
    assert trial.level == "FAULT"
    assert "raise llm.max_output_tokens" in trial.text


def documented_tables():
    page = (ROOT / "docs/models.md").read_text()
    return [tomllib.loads(block) for block in re.findall(r"```toml\n(.*?)```", page, re.S)]


def as_its_provider_would(body):
    if body.get("model") in ("gpt-5-mini", "openai/gpt-5-mini", "deepseek-chat"):
        return openai_error(404, "This model is no longer available.")
    if body.get("model") == "deepseek-flash" and body["response_format"]["type"] == "json_schema":
        return openai_error(400, "This response_format type is unavailable now")
    if body.get("model") == "gpt-6-luna" and "max_tokens" in body:
        return openai_error(400, "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.")
    return None


async def test_each_providers_settings_in_the_manual_hold_a_debate_with_its_stand_in(model):
    comparison, providers = documented_tables()
    assert {"flash", "lite"} < Settings.model_validate(comparison).running_portfolios.keys()
    tables = {
        name: table | {"base_url": model.url, "api_key": "k"} for name, table in providers["llms"].items()
    }
    model.offered, model.refuse = [table["model"] for table in tables.values()], as_its_provider_would
    found = await examine_models(make_settings({"llms": tables}), debate=True)
    assert [each.level for each in found[1:-1]] == ["ok"] * 2 * 6
