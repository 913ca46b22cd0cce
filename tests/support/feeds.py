"""A feed that follows a simulator, and what it has published."""

from contextlib import asynccontextmanager
from types import SimpleNamespace

from remem.contracts.executor import TradeFilter
from remem.contracts.feed import BarBatch
from remem.home import Home
from remem.settings.portfolios import DEFAULT_PORTFOLIOS
from tests.support.bots import home_with, running, settings_for, until
from tests.support.markets import scenario, simulator_of
from tests.support.servers import served

MARKET = scenario(hours=80, history_days=3)
LIVE = MARKET.live_from


@asynccontextmanager
async def following(folder, speed=300, faults=None, values=None, checkpoint=None, symbols=MARKET.symbols):
    simulator = simulator_of(MARKET, speed)
    simulator.inject(**faults or {})
    home = home_with(folder, checkpoint) if checkpoint else Home(folder)
    names = ("feed", "memory", "reasoning", "executor") if checkpoint else ("feed",)
    with served(simulator) as url:
        async with running(settings_for(url, symbols, values, lockstep=False), home, names) as services:
            yield SimpleNamespace(simulator=simulator, **services)


async def batches(feed):
    found = []
    while page := await feed.outbox(len(found), 500):
        found += [BarBatch.model_validate_json(body) for _, body in page]
    return found


async def bars(feed, symbol="BTCUSDT"):
    return [bar for batch in await batches(feed) for bar in batch.bars if bar.symbol == symbol]


async def reach(feed, open_time, symbol="BTCUSDT"):
    async def published():
        return (found := await bars(feed, symbol)) and found[-1].open_time >= open_time and found

    return await until(published, "bars")


def assert_true_to_the_market(found, missing=lambda time: False):
    truth = MARKET.market[MARKET.symbols.index(found[0].symbol)]
    rows = truth.between(LIVE, found[-1].open_time + 1).rows()
    expected = [row for row in rows if not missing(row[0])]
    assert [(b.open_time, b.open, b.high, b.low, b.close, b.volume) for b in found] == expected


async def decided(bot, time):
    return await until(lambda: _decisions_up_to(bot, time), "decisions")


async def _decisions_up_to(bot, time):
    found = (await bot.executor.decisions(TradeFilter(symbol="BTCUSDT"), 5000, None)).items
    return found and found[0].time >= time and found[::-1]


@asynccontextmanager
async def feed_of(simulator, folder, symbols, values=None):
    """The feed alone. In lockstep it needs the `no_readers` fixture."""
    with served(simulator) as url:
        settings = settings_for(url, symbols, values, simulator.lockstep)
        async with running(settings, Home(folder), ["feed"]) as services:
            yield services["feed"]


async def says(feed, words):
    """The sentence of the feed's status that holds these words, once there is one."""
    return await until(lambda: next((text for text in feed.degraded() if words in text), ""), repr(words))


def portfolios(**strategies):
    """Settings under which just these run."""
    others = {f"portfolios.{name}.enabled": False for name in DEFAULT_PORTFOLIOS if name not in strategies}
    return others | {f"portfolios.{name}.strategy": strategy for name, strategy in strategies.items()}


@asynccontextmanager
async def replayed(simulator, folder, symbols, values):
    """A bot without a trainer, once it has come to the end of a lockstep market."""
    with served(simulator) as url:
        async with running(settings := settings_for(url, symbols, values), Home(folder)) as services:
            await until(lambda: services["feed"].phase == "finished", "the replay's end")
            yield SimpleNamespace(settings=settings, **services)
