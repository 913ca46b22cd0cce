"""The forecast trial in the reasoning service, off lockstep, with the other services made up."""

import asyncio
import sqlite3
from contextlib import AsyncExitStack, asynccontextmanager, closing

import numpy as np
import pytest
from prometheus_client import REGISTRY

from remem.contracts.executor import TRADES, Trades
from remem.contracts.feed import BAR_BATCHES, BarBatch, MarketInfo
from remem.contracts.memory import PrecedentSummary
from remem.contracts.peers import Peers
from remem.contracts.trial import DEADLINE_MS, PanelInfo, StrategyForecast
from remem.errors import UserError
from remem.home import Home
from remem.market.panel import PanelScale, rounds_of
from remem.policy.ranking.inputs import WIDTH
from remem.policy.ranking.network import RankingCard, RankingNetwork
from remem.runtime.bus import LocalBus
from remem.runtime.integrity import damage_of
from remem.runtime.service import Context
from remem.scoring.rounds import Scorecard
from remem.scoring.skill import head_to_head, skill_of
from remem.times import DAY, HOUR, MINUTE, NEVER, wall_ms
from remem.trial.rules import baselines
from remem_reasoning.service import ReasoningService
from remem_reasoning.trial import networks
from tests.support.bots import make_settings, until
from tests.support.markets import START
from tests.support.ranked_markets import coins

pytestmark = pytest.mark.slow

SCALE, ROUND = PanelScale(HOUR), 4 * HOUR
FIRST = START + 10 * DAY
ROUNDS = rounds_of(coins(8, 600, effect=lambda last: -0.5 * last), SCALE, FIRST, START + 25 * DAY)
MINE = {"portfolios.momentum.strategy": "mine.py"}


class Publisher:
    def __init__(self, topic, bus):
        self.topic, self.bus, self.messages = topic, bus, []

    async def publish(self, message):
        self.messages.append((len(self.messages) + 1, message.model_dump_json()))
        await self.bus.publish(self.topic, *self.messages[-1])

    async def outbox(self, after, limit):
        return self.messages[after:][:limit]


class Feed(Publisher):
    last_round = None

    async def market(self):
        times = dict.fromkeys(("history_start", "live_from", "watermark"), FIRST - HOUR)
        return MarketInfo(source="synthetic", interval=HOUR, instruments={}, symbols=[], **times)

    async def panel(self):
        return PanelInfo(symbols=ROUNDS.symbols, first_round=FIRST, last_round=self.last_round)

    async def rounds(self, start, end, limit):
        known = ROUNDS.known_at(self.last_round).between(start, end)[:limit]
        return [known.message(row) for row in range(len(known))]


class Executor(Publisher):
    async def evidence(self, after, limit):
        return None

    async def stopped(self):
        return []

    async def turns_in_force(self):
        return []


class Memory:
    async def recall_relative(self, time, states):
        return [PrecedentSummary(features=[-each[1] / 100], ids=[n, 99]) for n, each in enumerate(states)]


class Reverser:
    """In place of the child that fits: a network that bets against the last round's move."""

    fails = False

    def __init__(self, work, quiet):
        pass

    async def ask_async(self, job, seconds):
        if self.fails:
            raise MemoryError("no room")
        weights = {"linear": -np.eye(WIDTH)[1], "scale": np.arange(WIDTH) < 6.0}
        weights = {name: each.astype(float) for name, each in weights.items()}
        return [RankingNetwork(RankingCard(cut=job.cut, rounds=60), weights) for _ in job.variants]

    def close(self):
        pass


class Bot:
    def __init__(self, folder):
        self.home, self.bus, self.peers = Home(folder), LocalBus(100), Peers()
        self.peers.feed, self.peers.memory = Feed(BAR_BATCHES, self.bus), Memory()
        self.peers.executor = Executor(TRADES, self.bus)

    @asynccontextmanager
    async def running(self, values=None):
        settings = make_settings({"market.interval": "1h"} | (values or {}))
        self.service = service = ReasoningService(Context(settings, self.home, self.bus, self.peers))
        async with AsyncExitStack() as stack:
            stack.push_async_callback(service.close)
            group = await stack.enter_async_context(asyncio.TaskGroup())
            task = group.create_task(service.run())
            yield service
            task.cancel()

    async def announce(self, number, after_ms=5_000):
        self.peers.feed.last_round = time = FIRST + number * ROUND
        marker = BarBatch(time=time, watermark=time + after_ms, sent_at=wall_ms(), round=time)
        await self.peers.feed.publish(marker)

    async def hold(self, *numbers, after_ms=5_000):
        for number in numbers:
            await self.announce(number, after_ms)
            await self.settle()

    async def settle(self):
        await self.service._batches.reach(len(self.peers.feed.messages))
        await self.service._trades.reach(len(self.peers.executor.messages))
        await self.service._trial.wait_until_idle()

    async def say(self, number, version, values, **more):
        said = StrategyForecast(
            portfolio="momentum", version=version, time=FIRST + number * ROUND, values=values, **more
        )
        await self.peers.executor.publish(Trades(activities={}, forecasts=[said]))
        await self.settle()

    async def skills(self):
        return {each.name: each for each in (await self.service.skill()).items}

    async def forecasts(self, entrant=None):
        return (await self.service.forecasts(entrant, None, None, 500, None)).items[::-1]


@pytest.fixture
def bot(tmp_path, monkeypatch):
    monkeypatch.setattr(networks, "Child", Reverser)
    return Bot(tmp_path)


def with_model(server, name="llm"):
    given = {"provider": "openai", "base_url": f"{server.url}/v1", "model": "stand-in", "daily_calls": 1000}
    return {f"{name}.{key}": value for key, value in given.items()}


async def test_rounds_that_are_heard_of_late_or_never_are_missed_and_none_counts_twice(bot):
    async with bot.running():
        await bot.hold(*range(20), 19)
        await bot.hold(20, after_ms=DEADLINE_MS + 1)
    await bot.announce(21, after_ms=HOUR)
    async with bot.running() as service:
        await bot.hold(*range(25, 45))
        skills, rounds = await bot.skills(), ROUNDS.known_at(FIRST + 44 * ROUND)
        said = baselines(rounds, SCALE)
        for each in said.values():
            each[20:25] = np.nan
        cards = {name: Scorecard.of(rounds, said[name]) for name in ("reversal", "low_volatility")}
        for name, card in cards.items():
            assert skills[name] == skill_of(name, "baseline", card, cards["reversal"], 11)
        assert {(each.rounds, each.missed) for name, each in skills.items() if name != "momentum"} == {
            (39, 5)
        }
        assert (skills["momentum"].rounds, skills["momentum"].missed) == (0, 0), "no coin is 30 days old"
        assert skills["network"].score == skills["reversal"].score
        assert [*skills][-1] == "momentum"
        of_the_table = skills["low_volatility"].lead_interval
        assert (await service.head_to_head("low_volatility", "reversal")).interval == of_the_table
        assert await service.head_to_head("network", "low_volatility") == head_to_head(*cards.values(), 55)
        with pytest.raises(UserError, match=r"no entrant 'luck'\. Choose among reversal, momentum"):
            await service.head_to_head("reversal", "luck")

        band = next(each for each in await service.bands(5) if each.name == "reversal")
        assert (len(band.times), band.times[-1]) == (5, FIRST + 44 * ROUND)
        assert [band.lows[-1], band.highs[-1]] == skills["reversal"].interval
        assert (await service.health()).degraded == service.expected()
        gauges = ("score", "low", "high", "lead_low", "lead_high", "rounds", "missed", "break_even_fee_bps")
        own = skills["recall"]
        assert [
            REGISTRY.get_sample_value(f"remem_skill_{each}", {"entrant": "recall"}) for each in gauges
        ] == [*(own.score, *own.interval, *own.lead_interval, 39, 5, own.break_even_fee_bps)]
        assert damage_of(bot.home.store("reasoning")) is None, "the fits' weights end in zeros"


async def test_a_forecast_opens_with_its_outcomes_and_precedents_until_those_are_old(bot):
    async with bot.running({"debate.keep_days": 1}) as service:
        await bot.hold(0, 1)
        ended, current = await bot.forecasts("recall")
        best = int(ROUNDS.feature("return_4h")[0].argmin())
        coin = ended.coins[0]
        assert (coin.symbol, coin.memory_ids) == (ROUNDS.symbols[best], [best, 99])
        assert (coin.log_return, coin.outcome) == (ROUNDS.returns[0, best], ROUNDS.outcomes[0, best])
        assert ended.score == Scorecard.of(ROUNDS, -ROUNDS.feature("return_4h")).scores[0]
        assert (current.score, {each.outcome for each in current.coins}) == (None, {None})
        page = await service.forecasts("recall", None, None, 1, None)
        assert (await service.forecasts("recall", None, None, 1, page.next_cursor)).items == [ended]
        assert (await service.forecasts("recall", FIRST + 1, NEVER, 9, None)).items == page.items == [current]

        service._forget(FIRST + DAY + 1)
        assert (await service.forecast(ended.id)).coins[0] == coin.model_copy(update={"memory_ids": []})
        assert [await service.forecast(number) for number in (current.id, 9999)] == [current, None]


async def test_a_changed_entrant_starts_afresh_and_the_old_one_stops_missing_rounds(bot):
    values = {symbol: number for number, symbol in enumerate(ROUNDS.symbols)}
    async with bot.running(MINE | {"debate.characters": [{"name": "Ann"}]}):
        await bot.say(0, "a", values)
        await bot.hold(0, 1, 2)
        await bot.say(0, "a", {"C00USDT": 1})
        await bot.say(1, "a", values)
        await bot.say(2, "a", {})
    bot.peers.executor.messages = bot.peers.executor.messages[:1]  # as in a backup that copied it earlier
    changed = {"debate.characters": [{"name": "Ann", "risk_attitude": "averse"}]}
    async with bot.running(MINE | changed) as service:
        await until(lambda: service._trades.cursor == 1)
        await bot.say(3, "b", values)
        await bot.hold(3, 4)
    async with bot.running(changed) as service:
        await bot.hold(5, 6, 7)
        standings, skills = await service.skill(), await bot.skills()
        assert {name: (skills[name].rounds, skills[name].missed) for name in standings.retired} == {
            "Ann (version 1, retired)": (3, 0),
            "vote (version 1, retired)": (3, 0),
            "portfolio momentum (version 1, retired)": (2, 1),
            "portfolio momentum (version 2, retired)": (1, 1),
        }
        assert (skills["Ann"].rounds, standings.rounds, len(standings.ids)) == (4, 7, 13)
        first = (await bot.forecasts("portfolio momentum (version 1, retired)"))[0]
        assert {coin.symbol: coin.value for coin in first.coins} == values


async def test_a_strategy_that_has_lost_its_forecast_retires(bot):
    async with bot.running(MINE) as service:
        await bot.say(0, "a", {symbol: number for number, symbol in enumerate(ROUNDS.symbols)})
        await bot.hold(0)
        await bot.say(1, "b", {}, withdrawn=True)
        await bot.hold(1, 2)
        (name,) = (await service.skill()).retired
        assert ((skill := (await bot.skills())[name]).rounds, skill.missed) == (1, 0)


async def test_a_slow_model_misses_the_round_and_holds_up_only_the_network(bot, model):
    async with await asyncio.start_server(lambda *ends: silent.append(ends), "127.0.0.1", 0) as server:
        silent, slow = [], {"llms.slow.model": "slow", "llms.slow.provider": "openai"}
        slow["llms.slow.base_url"] = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/v1"
        slow |= {"portfolios.debate.llm": "slow"}
        async with bot.running(with_model(model) | slow) as service:
            await bot.announce(0, after_ms=DEADLINE_MS - MINUTE // 2 - 4_000)

            async def heard():
                return {each.entrant: each for each in await bot.forecasts()}

            await until(lambda: silent and service._record.entrants.all()[-1].name == "stand-in")
            assert {"vote", "stand-in", "network"} & (await heard()).keys() == {"vote", "stand-in"}
            await bot.settle()
            assert "network" in await heard()
            missed = (await heard())["slow"]
            assert {coin.value for coin in missed.coins} == {None}
            assert "too slow" in (await service.forecast_exchanges(missed.id))[-1].fault
            assert "slow missed the trial's last round: it is too slow" in " ".join(service.degraded())
            assert (await service.health()).errors > 0
            spoken = (await heard())["stand-in"]
            (exchange,) = await service.forecast_exchanges(spoken.id)
            assert spoken.coins[0].reason == "It looks calm." and "asset_8" in exchange.prompt
        for _, writer in silent:
            writer.close()


async def test_a_restart_finishes_the_round_without_asking_the_model_again(bot, model, monkeypatch):
    monkeypatch.setattr(Reverser, "ask_async", lambda *_, seconds: asyncio.Event().wait())
    async with bot.running(with_model(model)) as service:
        await bot.announce(0)
        await until(service._networks.delays)
        before = await bot.forecasts()
        assert "still being fitted" in " ".join(service.expected())
    monkeypatch.undo()
    monkeypatch.setattr(networks, "Child", Reverser)
    async with bot.running(with_model(model)):
        await bot.settle()
        after = await bot.forecasts()
    assert (after[: len(before)], before[-1].entrant, len(model.chats)) == (before, "stand-in", 1)
    assert [each.entrant for each in after[len(before) :]] == [
        *("network", "network without memory", "network without strategy")
    ]


async def test_a_refit_that_fails_leaves_the_old_fit_in_force_and_is_named(bot, monkeypatch):
    async with bot.running() as service:
        await bot.hold(0)
        monkeypatch.setattr(Reverser, "fails", True)
        await bot.hold(84)
        await until(lambda: "could not be fitted (MemoryError: no room)" in " ".join(service.degraded()))
        assert len(await bot.forecasts("network")) == 2
        monkeypatch.setattr(Reverser, "fails", False)
        await bot.hold(85)
        await until(lambda: service.degraded() == service.expected())
    with closing(sqlite3.connect(bot.home.store("reasoning"))) as store:
        assert store.execute("SELECT DISTINCT cut FROM fits ORDER BY 1").fetchall() == [
            *((FIRST,), (FIRST + 14 * DAY,))
        ]
