"""What the doctor says of models."""

from remem_cli.doctor_models import examine_models
from tests.support.bots import make_settings
from tests.support.servers import completion


async def findings(model, values=None, debate=False):
    local = {"llm.provider": "openai", "llm.base_url": model.url, "llm.model": "m"}
    return await examine_models(make_settings(local | (values or {})), debate=debate)


async def test_a_chat_or_embedding_model_that_the_server_does_not_list_is_a_fault(model):
    values = {"llm.model": "lama", "embedding.provider": "openai", "embedding.model": "nomic"}
    chat, embedder = await findings(model, values)
    assert (chat.level, embedder.level) == ("FAULT", "FAULT")
    assert "no such model as lama (it lists: m, stand-in); check llm.model" in chat.text
    assert "check embedding.model" in embedder.text
    assert model.chats == []


async def test_a_trial_debate_tells_a_working_model_from_one_that_is_cut_off(model):
    _, trial, _ = await findings(model, debate=True)
    assert trial.level == "ok"
    assert "3 of 3 replies could be used. The verdict was increase." in trial.text
    model.always = completion("{", "length")
    _, trial, _ = await findings(model, debate=True)
    assert trial.level == "FAULT"
    assert "raise llm.max_output_tokens" in trial.text
