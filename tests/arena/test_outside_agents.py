"""What the executor makes of an outside agent's targets and forecasts."""

import pytest

from remem.contracts.answers import PostedTarget, TargetsRequest
from remem.errors import UserError
from remem.times import HOUR, iso
from tests.support.arena import COINS, LIVE_FROM, TRADED, arena, closes_at

A, B = TRADED
AGENT = {"portfolios.agent.strategy": "external"}


def request(weights, **fields):
    targets = {
        s: PostedTarget(**each if isinstance(each, dict) else {"weight": each}) for s, each in weights.items()
    }
    return TargetsRequest(targets=targets, **fields)


async def weights_of(bot):
    return {
        each.symbol: round(each.weight, 1)
        for each in (await bot.executor.portfolio("agent")).positions
        if not each.dust
    }


async def test_an_answer_trades_on_the_next_bar_outlasts_a_restart_and_a_repeat_trades_once(tmp_path):
    first = request({A: {"weight": 0.5, "stop": closes_at(1)[0] / 2}, B: 0.2}, reason="Up <i>now</i>")
    async with arena(tmp_path, AGENT) as bot:
        receipt = await bot.executor.post_targets("agent", first)
        assert (receipt.effective_at, receipt.repeated) == (LIVE_FROM + 2 * HOUR, False)
    async with arena(tmp_path, AGENT) as bot:
        await bot.advance(6)
        again = await bot.executor.post_targets("agent", first)
        await bot.advance(2)
        fills = await bot.items("fills", portfolio="agent")
        story = await bot.get(f"decisions/{fills[0]['decision_id']}")
        assert (again.repeated, again.effective_at, await weights_of(bot)) == (
            True,
            receipt.effective_at,
            {A: 0.5, B: 0.2},
        )
        assert [each["decided_at"] for each in fills] == [iso(receipt.effective_at)] * 2
        assert story["note"] == "Up <i>now</i>"

        for each in (request({B: 0.4}, keep_others=True, id="x"), request({B: 0.1}, keep_others=True)):
            await bot.executor.post_targets("agent", each)
        assert (
            await bot.executor.post_targets("agent", request({B: 0.4}, keep_others=True, id="x"))
        ).repeated
        await bot.advance(2)
        assert await weights_of(bot) == {A: 0.5, B: 0.1}
        assert [each["kind"] for each in await bot.items("orders", portfolio="agent")] == ["stop"]
        assert len(await bot.items("fills", portfolio="agent")) == 3

        assert not (await bot.executor.post_targets("agent", first)).repeated, "it has said otherwise since"
        for each in (request({}), request({A: 0.3}, keep_others=True), request({B: 0.6}, keep_others=True)):
            await bot.executor.post_targets("agent", each)
        await bot.advance(2)
        assert (await weights_of(bot), await bot.items("orders", portfolio="agent")) == ({A: 0.3, B: 0.6}, [])


async def test_a_bad_answer_is_refused_and_leaves_the_last_one_standing(tmp_path):
    price = closes_at(1)[0]
    refused = [
        (request({"NOPE": 0.1}), f"unknown symbol 'NOPE'. The traded symbols are {A}, {B}"),
        (request({COINS[5].symbol: 0.1}), "is watched and never traded"),
        (request({A: 0.7, B: 0.7}), "add up to 1.4"),
        (request({B: 0.7}, keep_others=True), "add up to 1.1"),
        (request({A: -0.2}), "nothing is sold short"),
        (request({A: {"weight": 0.1, "stop": 0.05}}), "looks like a fraction"),
        (request({A: {"weight": 0.1, "stop": 2 * price}}), "not below the price"),
        (request({A: 0.1}, id="first"), "was used for other targets"),
    ]
    async with arena(tmp_path, AGENT) as bot:
        await bot.executor.post_targets("agent", request({A: 0.4}, id="first"))
        for wrong, words in refused:
            with pytest.raises(UserError, match=words):
                await bot.executor.post_targets("agent", wrong)
        with pytest.raises(UserError, match="main is run by constant"):
            await bot.executor.post_targets("main", request({A: 0.4}))
        await bot.advance(2)
        assert await weights_of(bot) == {A: 0.4}

        await bot.executor.post_targets("agent", request({A: 0.9}))
        await bot.post("control/pause", portfolio="agent")
        with pytest.raises(UserError, match="agent is paused"):
            await bot.executor.post_targets("agent", request({B: 0.4}))
        await bot.post("control/resume", portfolio="agent")
        await bot.advance(2)
        assert await weights_of(bot) == {A: 0.4}


async def test_a_forecast_counts_for_the_next_round_and_cannot_be_read_before(tmp_path):
    row = (LIVE_FROM - COINS[0].open_time[0]) // HOUR + 7
    moves = {each.symbol: float(each.close[row + 4] / each.close[row]) for each in COINS}
    async with arena(tmp_path, AGENT) as bot:
        await bot.advance(3)
        for scores, words in (({"NOPE": 1, A: 2}, "no coin 'NOPE'"), ({A: 1}, "at least two")):
            with pytest.raises(UserError, match=words):
                await bot.executor.post_forecast("agent", scores)
        await bot.executor.post_forecast("agent", {symbol: -move for symbol, move in moves.items()})
        receipt = await bot.executor.post_forecast("agent", moves)
        assert (receipt.time, receipt.coins) == (LIVE_FROM + 8 * HOUR, 8), (
            "the round of this very bar has begun"
        )
        await bot.advance(3)
        assert "agent" not in {each["entrant"] for each in await bot.items("forecasts", limit=100)}
        await bot.advance(10)
        (forecast,) = await bot.items("forecasts", entrant="agent")
        skill = next(each for each in await bot.items("skill") if each["name"] == "agent")
    assert (forecast["time"], forecast["score"] > 0.9) == (iso(receipt.time), True)
    assert (skill["rounds"], skill["missed"]) == (1, 1)


async def test_a_second_half_is_cut_to_what_the_gains_of_the_first_leave(tmp_path):
    async with arena(tmp_path) as bot:
        await bot.enter("agent", "external")
        await bot.executor.post_targets("agent", request({A: 0.5}))
        while (held := bot.executor._running.portfolios.states["agent"].weights()[A]) < 0.501:
            await bot.advance()
        await bot.executor.post_targets("agent", request({B: 0.5}, keep_others=True))
        (answer,) = bot.executor._running.portfolios.states["agent"].posted
        assert answer.targets[B].weight == pytest.approx(1 - held)
