"""Standings that began at different times, on a worked example that runs through a whole bot."""

import numpy as np
import pytest

from remem.times import HOUR, iso
from remem_cli.output.status_view import print_status
from remem_gateway.standings.leaderboard import shared_start
from tests.support.arena import COINS, LIVE_FROM, TRADED, arena
from tests.support.markets import START, from_closes

FREE = {"broker.fee_bps": 0, "broker.slippage_bps": 0, "broker.spread_ticks": 0}
MONEY = 2e-4
"""What lots and ticks leave over, as a fraction of equity."""


def market(*moves):
    """Both traded coins stand at 100, and take each (bar after the start, price) in turn."""
    closes = np.full(len(COINS[0]), 100.0)
    for bar, price in moves:
        closes[(LIVE_FROM - START) // HOUR + bar - 1 :] = price
    return [*(from_closes(closes, symbol, HOUR) for symbol in TRADED), *COINS[2:]]


def at(bar):
    return iso(LIVE_FROM + bar * HOUR)


async def hold(bot, name, weight):
    weights = dict.fromkeys(TRADED, weight / 2)
    (await bot.http.put(f"portfolios/{name}/targets", json={"weights": weights})).raise_for_status()


async def standings(bot, **query):
    performance = await bot.get("performance", **query)
    return performance, {each["portfolio"]: each for each in performance["standings"]}


async def test_a_veterans_early_luck_does_not_outrank_a_newcomer_and_is_not_lost(tmp_path, capsys):
    values = FREE | {"portfolios.veteran.strategy": "external"}
    async with arena(tmp_path, values, market((4, 120), (12, 132))) as bot:
        await hold(bot, "veteran", 0.9)
        await bot.advance(4)  # it gains 18% in the rise to 120
        await hold(bot, "veteran", 0)
        await bot.advance(2)
        await bot.enter("newcomer", "external")
        await bot.advance(1)
        assert (await standings(bot))[1]["newcomer"]["shared"] is None  # it shares no time yet
        await bot.advance(1)
        await hold(bot, "newcomer", 0.5)
        await bot.advance(3)  # on bar 12 it gains 5% in the rise to 132
        await hold(bot, "newcomer", 0)
        await bot.advance(4)
        performance, found = await standings(bot)
        earlier, by_the_first = await standings(bot, since=at(3))
        print_status("", await bot.get("status"), None, performance)

        await bot.http.delete("portfolios/newcomer")
        await bot.advance(2)
        after, running = await standings(bot)
        _, with_ended = await standings(bot, ended=True, curves=1)
        alone, by_itself = await standings(bot, portfolio="newcomer")

    assert (performance["shared_since"], performance["start_times"]) == (at(8), [at(1), at(8)])
    veteran, newcomer = found["veteran"], found["newcomer"]
    assert veteran["net_return"] == pytest.approx(0.18, abs=MONEY)
    assert veteran["lead"]["value"] > newcomer["lead"]["value"]
    # From bar 8 the veteran was in cash, whatever its mean exposure before.
    shared = veteran["shared"]
    assert [shared[key] for key in ("net_return", "mean_exposure", "lead")] == pytest.approx(
        [0] * 3, abs=MONEY
    )
    assert not shared["is_estimate"]
    # The newcomer held a half on bar 11, and 0.55 / 1.05 on bars 12 and 13, of the eight after its start.
    exposure = (0.5 + 2 * 0.55 / 1.05) / 8
    assert newcomer["shared"]["net_return"] == pytest.approx(0.05, abs=MONEY)
    assert newcomer["shared"]["constant_return"] == pytest.approx(0.1 * exposure, abs=1e-3)
    assert newcomer["shared"]["lead"] == newcomer["lead"]["value"]
    assert newcomer["shared"]["rank"] == 1
    # A constant holding has no lead on any stretch.
    assert found["main"]["shared"]["net_return"] > 0.03
    assert found["main"]["shared"]["lead"] == pytest.approx(0, abs=MONEY)

    assert earlier["shared_since"] == at(1)
    assert by_the_first["newcomer"]["shared"] is None
    assert by_the_first["veteran"]["shared"]["rank"] == 1
    assert by_the_first["veteran"]["shared"]["lead"] == veteran["lead"]["value"]
    ranking = capsys.readouterr().out.partition(f"Ranked on the shared time, since {at(8)}")[2]
    assert 0 < ranking.index("newcomer") < ranking.index("veteran")

    assert (list(running), after["shared_since"], after["tried"]) == (["main", "veteran"], at(1), 3)
    ended = with_ended["newcomer"]
    assert (ended["ended_at"], ended["shared"]) == (at(16), None)
    assert ended["lead"] == newcomer["lead"] == by_itself["newcomer"]["lead"]
    assert alone["times"] == [at(bar) for bar in range(8, 17)]


async def test_a_model_pays_only_for_its_turns_in_the_shared_time(tmp_path, model):
    model.usage = {"prompt_tokens": 1_000, "completion_tokens": 1_000}
    prices = {"input_usd_per_million": 0, "output_usd_per_million": 1_000, "daily_usd": 1_000}
    async with arena(tmp_path, FREE, market()) as bot:
        await bot.enter_model("dear", model, **prices)
        await bot.enter("talker", "model", llm="dear", params={"every": "1h"})
        await bot.advance(3)
        await bot.enter("late", "hold")
        await bot.advance(2)
        _, found = await standings(bot)
        await bot.http.delete("portfolios/talker")
        _, with_ended = await standings(bot, ended=True)
    talker = found["talker"]
    assert (talker["model_bill"], talker["shared"]["model_bill"]) == pytest.approx((5, 2))
    assert (talker["lead"]["value"], talker["shared"]["lead"]) == pytest.approx((-5e-4, -2e-4))
    assert [found[name]["shared"]["rank"] for name in ("main", "late", "talker")] == [1, 1, 3]
    assert with_ended["talker"]["model_bill"] == pytest.approx(5)


@pytest.mark.parametrize(("now", "asked", "start"), [(9, None, 7), (7, None, 4), (9, 6, 4), (9, 0, 1)])
def test_the_ranking_begins_at_a_start(now, asked, start):
    assert shared_start([1, 4, 7], now, asked) == start
