"""A running memory service, with the services that it needs."""

import asyncio
from contextlib import asynccontextmanager

from remem.runtime.web import serve
from tests.support.bots import running, settings_for, until
from tests.support.markets import scenario, simulator_of
from tests.support.servers import served

MARKET = scenario(hours=40, history_days=3)


@asynccontextmanager
async def memory_on(home, values=None, listener=None):
    """With a `listener`, a gateway answers on it."""
    names = ["feed", "memory", "reasoning", *(["gateway"] if listener else [])]
    with served(simulator_of(MARKET)) as url:
        async with running(settings_for(url, MARKET.symbols, values), home, names) as bot:
            await until(lambda: bot["memory"].phase == "trading")
            server = asyncio.create_task(
                serve(bot["gateway"].app, listener) if listener else asyncio.sleep(0)
            )
            yield bot["memory"]
            server.cancel()
            await asyncio.wait([server])


async def embedded_by(memory, name):
    async def done():
        return (await memory.stats()).embedder == name and not memory._bank.note_embeddings.waiting

    await until(done, name)
