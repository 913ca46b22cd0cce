"""The strategy `model` in a running bot."""

import asyncio
import json
import zlib
from dataclasses import replace

import pytest

from remem.contracts.reasoning import DEBATE_UPDATES
from remem.home import Home
from remem.money import plain
from remem.times import DAY, HOUR
from remem_lab.backtest.backtesting import Backtest
from remem_lab.llm.with_model import run_with_model
from tests.support.arena import COINS, LIVE_FROM, TRADED, VALUES, arena, closes_at
from tests.support.bots import make_settings, until
from tests.support.homes import verify_home
from tests.support.servers import completion, openai_error, position, prompt_in
from tests.support.speakers import named_model

FILL = ("symbol", "side", "quantity", "price")


def run_by(name, server, **params):
    table = {"strategy": "model", "llm": name, **{f"params.{key}": each for key, each in params.items()}}
    return named_model(name, server) | {f"portfolios.{name}.{key}": each for key, each in table.items()}


def swayed_by_every_byte(body, assets):
    """Its exits are near enough to fill, and now and then it asks for too much."""
    number = zlib.crc32(json.dumps(body["messages"]).encode())
    chosen = position(number % 9 / 10, 0.004 + number % 5 / 500, 0.004 + number % 7 / 500)
    return {"positions": {assets[number % 2]: chosen}, "note": f"{assets[0]} drew {number}."}


async def test_a_replay_with_a_restart_sends_a_backtests_prompts_and_has_its_fills_and_scores(
    tmp_path, model
):
    model.turn, model.forecast = swayed_by_every_byte, lambda body, name: (zlib.crc32(name.encode()) % 9, "")
    values = run_by("mine", model, instructions="Follow the trend.")
    values |= {"portfolios.mine.risk.max_symbol_exposure": 0.6}
    async with arena(tmp_path / "home", values) as bot:
        await bot.advance(21)
    async with arena(tmp_path / "home", values) as bot:
        while (await bot.executor.portfolio()).time < (end := LIVE_FROM + 2 * DAY + 2 * HOUR):
            await bot.advance()
        fills = await bot.items("fills", portfolio="mine")
        skills = {each["name"]: each for each in await bot.items("skill")}
    live, model.chats = model.chats, []
    plan = replace(Backtest.of_portfolio(make_settings(VALUES | values), "mine"), start=LIVE_FROM, end=end)
    result = run_with_model(plan, COINS, tmp_path / "replies", lambda estimate: None)

    assert len(live) == 13, "one call at its start and one a round, which also gives its scores"
    assert [chat["messages"] for chat in model.chats] == [chat["messages"] for chat in live]
    assert result.exact_fills.select(FILL).rows() == [tuple(map(each.get, FILL)) for each in fills]
    assert {each["priced_by"] for each in fills} == {"open", "stop", "take_profit"}
    own = result.summary["skill"]["strategy"]
    assert (own["rounds"], own["score"]) == (11, pytest.approx(skills["mine"]["score"]))
    assert [name for name, each in skills.items() if each["kind"] == "model"] == []
    for words in ("Your last fills", "by a stop", "the exposure limit left it at 0.600", "Your past calls"):
        assert any(words in prompt_in(chat) for chat in live), words
    assert not any("C0" in json.dumps(chat) or "2024" in prompt_in(chat).split() for chat in live)


async def test_a_model_sizes_its_trade_and_the_fill_and_its_stop_lead_to_its_prompt(tmp_path, model):
    first = {"asset_1": position(0.4, 0.02, 0.5, "Asset_1 <b>leads</b>."), "asset_9": position(0.1)}
    model.turn = lambda body, assets: {"positions": first if len(model.chats) == 1 else {}, "note": "Wait."}
    async with arena(tmp_path, run_by("mine", model) | {"debate.keep_days": 1}) as bot:
        await bot.advance()
        orders = {each["kind"]: each for each in await bot.items("orders", portfolio="mine")}
        await bot.advance(48)
        bought, stopped = await bot.items("fills", portfolio="mine")
        stories = [await bot.get(f"decisions/{each['decision_id']}") for each in (bought, stopped)]
        turns = await bot.items("debates", portfolio="mine")
        await until(lambda: _is_compacted(bot, turns[1]["id"]), "the old turns to be compacted")
        turn = await bot.get(f"debates/{turns[0]['id']}")

    price = closes_at(1)[0]
    assert float(orders["stop"]["price"]) == pytest.approx(price * 0.98)
    assert float(orders["take_profit"]["price"]) == pytest.approx(price * 1.5)
    assert float(bought["quantity"]) * float(bought["price"]) == pytest.approx(4_000, rel=0.01)
    assert (stopped["priced_by"], [each["debate_id"] for each in stories]) == ("stop", [turn["id"]] * 2)
    assert stories[0]["note"] == f"{TRADED[0]} <b>leads</b>."
    assert turn["exchanges"][0]["prompt"] == prompt_in(model.chats[0]), "kept as long as its fill"
    second = prompt_in(model.chats[1])
    assert '"asset9" is none of the assets that you can trade' in second
    assert 'Your note from last time: "Wait."' in second
    assert "is none of" not in prompt_in(model.chats[2])


async def _is_compacted(bot, number):
    return (await bot.get(f"debates/{number}"))["compacted"]


async def test_a_failed_call_keeps_its_prompt_and_its_error_and_an_unusable_reply_is_named_next(
    tmp_path, model
):
    model.script += [completion("I would buy."), completion("Yes, buy.")]
    values = run_by("mine", model) | named_model("chatty", model) | {"portfolios.talk.strategy": "debate"}
    values |= {"portfolios.talk.llm": "chatty", "trial.models": False}
    script, model.script = model.script, type(model.script)()
    model.refuse = lambda body: (
        openai_error(402, "No credit.") if body["model"] == "chatty" else script.popleft() if script else None
    )
    async with arena(tmp_path, values) as bot:
        await bot.advance(3)
        unusable, _ = [
            await bot.get(f"debates/{each['id']}") for each in await bot.items("debates", portfolio="mine")
        ]
        (failed,) = await bot.items("debates", portfolio="talk")
        exchange = (await bot.get(f"debates/{failed['id']}"))["exchanges"][0]
    assert [each["reply"] for each in unusable["exchanges"]] == ["I would buy.", "Yes, buy."]
    assert "its reply could not be used" in unusable["degraded"][0]
    asked = [prompt_in(chat) for chat in model.chats if chat["model"] == "mine"]
    assert "Your reply was not the JSON object that was asked for" in asked[-1]
    assert exchange["prompt"] == next(prompt_in(chat) for chat in model.chats if chat["model"] == "chatty")
    assert (exchange["reply"], "No credit." in exchange["fault"]) == ("", True)


@pytest.mark.parametrize("strategy", ["model", "debate"])
async def test_the_model_of_a_paused_or_halted_portfolio_is_not_called(tmp_path, model, strategy):
    values = named_model("m", model) | {"portfolios.mine.strategy": strategy, "portfolios.mine.llm": "m"}
    values |= {"portfolios.mine.params.every": "2h", "portfolios.mine.risk.max_drawdown": 1e-5}
    async with arena(tmp_path, values) as bot:
        await bot.post("control/pause", portfolio="mine")
        at_the_pause = len(model.chats)
        await bot.advance(8)
        assert (len(model.chats), await bot.items("fills", portfolio="mine")) == (at_the_pause, [])
        assert "paused or halted, so it is not called" in " ".join((await bot.reasoning.health()).notes)

        await bot.post("control/resume", portfolio="mine")
        await bot.advance()
        assert len(model.chats) > at_the_pause, "its turn is due, and need not wait for the next period"
        while (await bot.executor.portfolio("mine")).state != "halted":
            await bot.advance()
        at_the_halt = len(model.chats)
        await bot.advance(8)
        assert len(model.chats) == at_the_halt
        assert not (await bot.get("skill"))["retired"]


async def test_a_changed_prompt_starts_from_fresh_cash_and_the_old_standing_stays_readable(tmp_path, model):
    (file := tmp_path / "told.txt").write_text("Buy.")
    model.usage = {"cost": 0.01}
    model.turn = lambda body, assets: {
        "positions": {assets[0]: position(0.5, None, None)} if "Buy." in str(body) else {}
    }
    values = run_by("mine", model, instructions_file=str(file))
    async with arena(home := tmp_path / "home", values) as bot:
        await bot.advance(5)
        before = await bot.get("portfolio", portfolio="mine")
    file.write_text("Wait.")
    async with arena(home, values) as bot:
        await bot.advance(4)
        old, new = [await bot.get("portfolio", portfolio=name) for name in ("mine@1", "mine")]
        fills = [len(await bot.items("fills", portfolio=name)) for name in ("mine@1", "mine")]
        performance = await bot.executor.performance(100, with_ended=True)
        standing = next(each for each in performance.standings if each.portfolio == "mine@1")
        bill = await bot.reasoning.bill("mine@1", standing.started_at, standing.ended_at)
        (event,) = await bot.items("events", portfolio="mine")

    assert (new["equity"], new["positions"], fills) == ("10000", [], [before["fills"], 0])
    assert (old["equity"], old["speaker"], old["ended_at"]) == (
        before["equity"],
        before["speaker"],
        before["time"],
    )
    assert new["speaker"] not in ("", old["speaker"]) and "kept as mine@1" in event["text"]
    assert (set(performance.equity["mine"]), performance.tried) == ({10_000}, 3)
    assert performance.equity["mine@1"][-1] == pytest.approx(float(before["equity"]))
    assert (plain(standing.equity), bill) == (before["equity"], pytest.approx(0.02))
    first_of_the_new = next(prompt_in(chat) for chat in model.chats if "Wait." in str(chat["messages"][0]))
    assert "You hold no asset" in first_of_the_new and "Your past calls" not in first_of_the_new
    assert verify_home(Home(home))[0] == []


async def test_the_shared_debates_model_rests_while_every_portfolio_that_reads_it_is_paused(tmp_path, model):
    (reader := tmp_path / "reader.py").write_text(
        "from remem.strategies import Strategy\n"
        "class Reader(Strategy):\n    def targets(self, market, portfolio): ...\n"
    )
    values = {"llm.provider": "openai", "llm.base_url": model.url, "llm.model": "m", "debate.every_bars": 2}
    async with arena(tmp_path / "home", values | {"portfolios.reader.strategy": str(reader)}) as bot:
        await bot.post("control/pause", portfolio="main")
        await bot.advance(2)
        assert len(model.chats) == 6, "main does not read it"
        await bot.post("control/pause", portfolio="reader")
        await bot.advance(6)
        assert len(model.chats) == 6


def buys_once(model, weight=0.9):
    return lambda _, assets: {
        "positions": {assets[0]: position(weight, None, None)} if len(model.chats) == 1 else {}
    }


async def test_an_answer_expires_while_its_portfolio_is_off_and_the_model_is_told(tmp_path, model):
    model.turn, values = buys_once(model), run_by("mine", model)
    async with arena(tmp_path, values):
        assert len(model.chats) == 1
    async with arena(tmp_path, values | {"portfolios.mine.enabled": False}) as bot:
        await bot.advance(6)
    async with arena(tmp_path, values) as bot:
        await bot.advance(2)
        assert await bot.items("fills", portfolio="mine") == []
        assert (
            "expired before it could be traded" in (await bot.items("events", portfolio="mine"))[-1]["text"]
        )
    assert "You asked for 0.900 of asset_" in (prompt := prompt_in(model.chats[1])) and "expired" in prompt


async def test_a_new_prompt_does_not_trade_an_answer_to_the_last_that_a_kill_left_unread(tmp_path, model):
    model.turn = buys_once(model)
    async with arena(tmp_path, run_by("mine", model, instructions="Buy.")) as bot:
        (seq,) = [seq for seq, body in await bot.reasoning.outbox(0, 100) if json.loads(body).get("answer")]
        await until(lambda: bot.executor._store.cursor(DEBATE_UPDATES) >= seq)
        bot.executor._store.set_cursor(DEBATE_UPDATES, seq - 1)
    async with arena(tmp_path, run_by("mine", model, instructions="Wait.")) as bot:
        await bot.advance(3)
        assert await bot.items("fills", portfolio="mine") == []


async def test_the_prompt_of_a_stop_that_rests_for_longer_than_debates_are_kept_is_kept(tmp_path, model):
    stops = {1: None, 2: 0.3}
    model.turn = lambda _, assets: {
        "positions": {assets[0]: position(0.01, stops[turn], None)}
        if (turn := len(model.chats)) in stops
        else {}
    }
    async with arena(tmp_path, run_by("mine", model) | {"debate.keep_days": 1}) as bot:
        await bot.advance(49)
        turns = await bot.items("debates", portfolio="mine")
        assert [each["compacted"] for each in turns[:4]] == [False, False, True, True]


async def test_each_standing_has_its_own_turns_and_one_that_was_cut_off_is_kept_unused(tmp_path, model):
    model.turn = buys_once(model)
    async with arena(tmp_path) as bot:
        await bot.enter_model("first", model, daily_calls=8)
        await bot.enter_model("second", model)
        await bot.enter("mine", "model", llm="first", risk={"stop_loss": 0.025})
        cost = await bot.post("portfolios/cost", {"name": "more", "strategy": "model", "llm": "first"})
        assert "split 2 ways" in cost["text"] and "would skip some turns" in cost["text"]
        await bot.advance(1)
        assert "falls 2.5% below" in prompt_in(model.chats[0])

        loop, answer = asyncio.get_running_loop(), model.turn

        def retires_meanwhile(*asked):
            asyncio.run_coroutine_threadsafe(bot.http.delete("portfolios/mine"), loop).result()
            return answer(*asked)

        model.turn = retires_meanwhile
        await bot.advance(2)
        await until(lambda: bot.reasoning._archive.count("mine") == 2)
        model.turn = answer
        await bot.enter("mine", "model", llm="second")
        await bot.advance(1)
        before, now = [await bot.items("debates", portfolio=name) for name in ("mine@1", "mine")]
        assert [each["speakers"] for each in before + now] == [["first"], ["first"], ["second"]]
        cut_off = await bot.get(f"debates/{before[1]['id']}")
        assert "not used" in cut_off["degraded"][-1] and len(cut_off["exchanges"]) == 1


async def test_a_shared_debate_that_nobody_reads_rests_while_every_portfolio_is_paused(tmp_path, model):
    values = {"llm.provider": "openai", "llm.base_url": model.url, "llm.model": "m", "debate.every_bars": 2}
    async with arena(tmp_path, values) as bot:
        await bot.post("control/pause", portfolio="main")
        calls = len(model.chats)
        await bot.advance(4)
        assert len(model.chats) == calls > 0
