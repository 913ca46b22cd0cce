"""Portfolios and models that are entered over REST while the bot runs."""

import json

import pytest
from starlette.responses import RedirectResponse

from remem.errors import UserError
from remem.home import Home
from remem.settings.entries import EntryBook
from remem.times import HOUR, iso
from remem_cli.home.backups import back_up, restore
from tests.support.arena import LIVE_FROM, arena
from tests.support.bots import make_settings
from tests.support.homes import verify_home
from tests.support.servers import LanguageModel, served

KEY = "sk-a-very-secret-key"


async def test_entries_trade_at_once_outlast_a_restart_and_a_backup_and_retire(tmp_path, model):
    async with arena(home := tmp_path / "home") as bot:
        await bot.advance()
        added = await bot.enter_model("m", model, api_key=KEY)
        await bot.enter("alone", "model", llm="m", params={"instructions": "{{ 7 * 7 }} {% if"})
        await bot.enter("talk", "debate", llm="m")
        await bot.enter("half", "constant", broker={"cash": 500})
        await bot.advance(3)
        standings = {each["portfolio"]: each for each in (await bot.get("performance"))["standings"]}
        shown = json.dumps(
            [added, await bot.get("models"), await bot.get("portfolios"), await bot.get("status")]
        )
    assert [standings[name]["fills"] for name in ("alone", "talk", "half")] == [1, 2, 2]
    assert (standings["half"]["started_at"], standings["half"]["starting_equity"]) == (
        iso(LIVE_FROM + 3 * HOUR),
        "500",
    )
    assert "{{ 7 * 7 }} {% if" in str(model.chats), "instructions are text, and no template"
    assert (model.keys, added["has_key"], KEY in shown) == ({f"Bearer {KEY}"}, True, False)

    async with arena(home) as bot:
        await bot.advance(4)
        assert {"alone", "m"} <= {each["name"] for each in await bot.items("skill")}
        refused = await bot.http.delete("models/m")
        assert "runs alone, talk" in refused.json()["error"]["message"]
        for path in ("portfolios/alone", "portfolios/talk"):
            (await bot.http.delete(path)).raise_for_status()
        calls = len(model.chats)
        await bot.advance(4)
        ended = await bot.get("portfolio", portfolio="alone")
        assert (len(model.chats), ended["orders"], bool(ended["ended_at"])) == (calls, [], True)
        assert [each["name"] for each in await bot.items("portfolios")] == ["half", "main"]
        assert len((await bot.get("skill"))["retired"]) == 2

        await bot.enter("alone", "model", llm="m", params={"instructions": "{{ 7 * 7 }} {% if"})
        await bot.advance()
        assert (await bot.get("portfolio", portfolio="alone"))["equity"] == "10000"
        assert (await bot.get("portfolio", portfolio="alone@1"))["equity"] == ended["equity"]
        assert "Your note" not in str(model.chats[-1])
    assert verify_home(Home(home))[0] == []

    notes = back_up(Home(home), tmp_path / "backup.tar.gz")
    restore(tmp_path / "backup.tar.gz", restored := Home(tmp_path / "restored"))
    assert "the keys of entered models" in " ".join(notes)
    assert not any(KEY.encode() in path.read_bytes() for path in restored.root.rglob("*") if path.is_file())
    async with arena(restored.root) as bot:
        (await bot.http.put("models/m/key", json={"api_key": "sk-the-second-key"})).raise_for_status()
        await bot.advance(4)
        assert (await bot.get("portfolio", portfolio="alone"))["fills"] >= 1
    assert "Bearer sk-the-second-key" in model.keys


REFUSED = {
    "an endless wait": (
        {"name": "a", "strategy": "hold", "risk": {"min_hold_minutes": 1e308}},
        "min_hold_minutes",
    ),
    "next to no cash": ({"name": "a", "strategy": "hold", "broker": {"cash": "1e-400"}}, "cash"),
    "main": ({"name": "main", "strategy": "hold"}, "is the settings file's"),
    "disabled": ({"name": "trend", "strategy": "hold"}, "is the settings file's"),
    "name": ({"name": "a@1", "strategy": "hold"}, "letters, digits"),
    "code": ({"name": "a", "strategy": "/etc/a.py"}, "A .py file or rl goes in the settings file"),
    "checkpoint": ({"name": "a", "strategy": "rl", "params": {"model": "a"}}, "goes in the settings file"),
    "path": ({"name": "a", "strategy": "model", "params": {"instructions_file": "a"}}, "names no file"),
    "folder": ({"name": "a", "strategy": "hold", "folder": "/"}, "folder: Extra inputs"),
    "parameter": ({"name": "a", "strategy": "hold", "params": {"days": 1}}, "no parameter 'days'"),
    "period": ({"name": "a", "strategy": "model", "params": {"every": "often"}}, "Model.every"),
    "limit": ({"name": "a", "strategy": "hold", "risk": {"stop_loss": 7}}, "sets stop_loss"),
    "unknown model": ({"name": "a", "strategy": "model", "llm": "none"}, "there is no [llms.none]"),
    "no key": ({"name": "a", "strategy": "model"}, "has no key"),
    "too long": (
        {"name": "a", "strategy": "model", "llm": "m", "params": {"instructions": "7" * 19_000}},
        "its shortest prompt takes",
    ),
}


async def test_what_cannot_run_or_is_the_files_is_refused_and_nothing_is_kept(tmp_path, model):
    async with arena(tmp_path) as bot:
        await bot.enter_model("m", model)
        for case, (entry, words) in REFUSED.items():
            reply = await bot.http.post("portfolios", json=entry)
            assert (reply.status_code, words in reply.json()["error"]["message"]) == (422, True), (
                case,
                reply.text,
            )
        for path in ("portfolios/main", "portfolios/hold", "models/default"):
            assert "the settings file's" in (await bot.http.delete(path)).json()["error"]["message"]
        described = {"name": "n", "provider": "openai", "model": "m", "base_url": model.url}
        for wrong in ({"template": "a"}, {"base_url": ""}, {"name": "default"}, {"api_key": f"{KEY}\x07"}):
            reply = await bot.http.post("models", json=described | wrong)
            assert (reply.status_code, KEY in reply.text) == (422, False), wrong
    entries = EntryBook(Home(tmp_path), make_settings()).entries
    assert (entries.portfolios, list(entries.models)) == ({}, ["m"])


async def test_a_model_is_tested_and_priced_before_it_is_entered(tmp_path, model):
    prices = {"input_usd_per_million": 2, "output_usd_per_million": 10}
    described = {"provider": "openai", "model": "m", "base_url": model.url, "api_key": KEY} | prices
    async with arena(tmp_path) as bot:
        tested = await bot.post("models/test", described)
        planned = {"name": "a", "strategy": "model", "model": described}
        cost, daily = [
            await bot.post("portfolios/cost", planned | {"params": {"every": each}}) for each in ("4h", "1d")
        ]
        model.always = RedirectResponse("/elsewhere", 401)
        refused = await bot.post("models/test", described)
        assert await bot.items("models") == [(await bot.get("models"))["items"][0]]
    assert (tested["works"], tested["usage"]["calls"], refused["works"]) == (True, 1, False)
    assert "it refuses the key" in refused["text"]
    assert (cost["calls"], cost["usd"]) == (6, pytest.approx(6 * daily["usd"], rel=0.01))
    assert cost["most_usd"] == pytest.approx(6 * 2 * (8_000 * 2 + 4_096 * 10) / 1e6)
    assert 6 * tested["usage"]["cost_usd"] < cost["usd"] < cost["most_usd"] / 4


@pytest.mark.parametrize("provider", ["gemini", "openai"])
async def test_a_key_reaches_no_other_server_than_its_own(tmp_path, model, provider):
    other, own = LanguageModel(), {"llm.provider": provider, "llm.base_url": model.url, "llm.model": "m"}
    with served(other.app) as other.url:
        async with arena(tmp_path, own | {"llm.api_key": "the-files-key"}) as bot:
            await bot.enter_model("m", model, provider=provider, api_key=KEY)
            await bot.post("models/test", {"provider": provider, "model": "m", "base_url": other.url})
            await bot.http.post(
                "models", json={"name": "o", "provider": provider, "model": "m", "base_url": other.url}
            )
            await bot.http.post("models/o/test")
            model.always = RedirectResponse(f"{other.url}/v1/models/m:generateContent", 307)
            assert not (await bot.post("models/m/test"))["works"]

            (entries := bot.home.entries).write_text(entries.read_text().replace(model.url, other.url))
            await bot.post("models/m/test")
    assert other.keys <= {"Bearer none"}


def test_the_settings_file_wins_and_an_entry_that_it_breaks_stops_no_other(tmp_path):
    tables = {"a": {"strategy": "hold"}, "b": {"strategy": "model", "llm": "gone"}, "c": {"strategy": "hold"}}
    (home := Home(tmp_path)).entries.write_text(
        json.dumps({"portfolios": {name: table | {"entered_at": 1} for name, table in tables.items()}})
    )
    book = EntryBook(home, make_settings({"portfolios.a.strategy": "sma"}))
    assert {name: each.strategy for name, each in book.settings.portfolios.items()} == {
        "a": "sma",
        "c": "hold",
    }
    assert ["gives way" in book.troubles[0], "[llms.gone]" in book.troubles[1]] == [True, True]

    settings = book.settings
    home.entries.write_text('{"portfolios": ')
    assert book.refresh() is settings and "is damaged" in book.troubles[0]
    with pytest.raises(UserError, match="Put back a copy"):
        EntryBook(home, make_settings())
