"""A bot with its gateway in this process, on hourly bars of eight coins. Its replay moves when told to."""

import asyncio
from contextlib import asynccontextmanager
from unittest import mock

import httpx2

from remem.home import Home
from remem.runtime.lockstep import Barrier
from remem.runtime.web import listen, local_url, serve
from remem.settings.portfolios import DEFAULT_PORTFOLIOS
from remem.times import DAY, HOUR
from remem_simulator import Scenario
from tests.support.bots import running, settings_for
from tests.support.markets import START, simulator_of
from tests.support.ranked_markets import coins
from tests.support.servers import served

LIVE_FROM = START + 12 * DAY
"""A round begins then, so the first is four bars later."""
COINS = coins(8, 16 * 24)
TRADED = [candles.symbol for candles in COINS[:2]]
VALUES = {f"portfolios.{name}.enabled": False for name in DEFAULT_PORTFOLIOS if name != "main"} | {
    "portfolios.main.strategy": "constant",
    "market.interval": "1h",
    "market.symbols": TRADED,
    "market.watch": [candles.symbol for candles in COINS[2:]],
}


class Arena:
    def __init__(self, services, home, url, brake):
        self.services, self.home, self.url, self._brake = services, home, url, brake
        self.executor, self.reasoning = services["executor"], services["reasoning"]
        self._clients = []
        self.http = self.client(home.secret())

    def client(self, token=None):
        headers = {"authorization": f"Bearer {token}"} if token else {}
        self._clients.append(
            httpx2.AsyncClient(base_url=f"{self.url}/api/v1/", headers=headers, trust_env=False, timeout=60)
        )
        return self._clients[-1]

    async def close(self):
        for client in self._clients:
            await client.aclose()

    async def advance(self, bars=1):
        """Returns once every service has finished with the last of them, a model's turn included."""
        for _ in range(bars):
            await self._brake.release_once()

    async def get(self, path, **query):
        return _checked(await self.http.get(path, params=query))

    async def post(self, path, json=None, **query):
        return _checked(await self.http.post(path, json=json, params=query))

    async def items(self, path, **query):
        """Oldest first."""
        return (await self.get(path, **query))["items"][::-1]

    async def enter(self, name, strategy, **table):
        return await self.post("portfolios", {"name": name, "strategy": strategy, **table})

    async def enter_model(self, name, server, **table):
        """A model of that name on a stand-in."""
        described = {"name": name, "provider": "openai", "base_url": server.url, "model": name}
        return await self.post("models", described | table)


def _checked(reply):
    assert reply.is_success, reply.text
    return reply.json()


class _Brake:
    """Holds the feed each time that all services have committed a bar."""

    def __init__(self):
        self.holds, self._go = asyncio.Event(), asyncio.Event()

    async def hold(self):
        self.holds.set()
        await self._go.wait()
        self._go.clear()

    async def release_once(self):
        self.holds.clear()
        self._go.set()
        async with asyncio.timeout(60):
            await self.holds.wait()


@asynccontextmanager
async def arena(folder, values=None, market=COINS, funding=None):
    """In a new home it has traded the bar that closes an hour after `LIVE_FROM`. Otherwise it goes on."""
    home, brake, wait = Home(folder), _Brake(), Barrier.wait

    async def wait_and_hold(barrier, seq):
        head = await wait(barrier, seq)
        if seq:
            await brake.hold()
        return head

    names = ("feed", "memory", "reasoning", "executor", "gateway")
    with (
        served(simulator_of(Scenario(market, LIVE_FROM, "synthetic", funding=funding))) as exchange,
        mock.patch.object(Barrier, "wait", wait_and_hold),
        listen("127.0.0.1", 0) as listener,
    ):
        async with running(settings_for(exchange, [], VALUES | (values or {})), home, names) as services:
            server = asyncio.create_task(serve(services["gateway"].app, listener))
            bot = Arena(services, home, local_url(listener), brake)
            try:
                async with asyncio.timeout(60):
                    await brake.holds.wait()
                yield bot
            finally:
                await bot.close()
                server.cancel()
                await asyncio.wait([server])


def closes_at(bars):
    """Of the traded coins, so many bars after `LIVE_FROM`."""
    row = (LIVE_FROM - START) // HOUR + bars - 1
    return [candles.close[row].item() for candles in COINS[:2]]
