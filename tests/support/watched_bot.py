"""A whole bot on a thread of this process, so that a test in a browser can take its parts away."""

import asyncio
import copy
import threading
from contextlib import contextmanager

from remem.contracts.peers import APIS
from remem.runtime.rpc import RpcClient
from remem.runtime.web import listen, local_url, serve
from remem_cli.bot.wiring import SERVICES
from tests.support.bots import Api, running
from tests.support.processes import eventually, free_port


class WatchedBot:
    def __init__(self, settings, home):
        self._listener = listen("127.0.0.1", 0)
        self.api, self.services = Api(local_url(self._listener), home), None
        self._thread = threading.Thread(target=lambda: asyncio.run(self._run(settings, home)), daemon=True)

    async def _run(self, settings, home):
        self._loop, self._stopping = asyncio.get_running_loop(), asyncio.Event()
        async with running(settings, home, SERVICES) as services:
            # The trainer would keep retrying a client of `without` after that has been closed.
            services["lab"].peers = copy.copy(services["lab"].peers)
            server = asyncio.create_task(serve(services["gateway"].app, self._listener))
            self.services = services
            await self._stopping.wait()
            server.cancel()
            await asyncio.wait([server])

    def __enter__(self):
        self._thread.start()
        eventually(lambda: self.services, what="the bot's start")
        return self

    def __exit__(self, *_):
        self._loop.call_soon_threadsafe(self._stopping.set)
        self._thread.join(60)

    @contextmanager
    def without(self, name):
        """The others look for that service on a port where nothing listens."""
        peers = self.services["gateway"].peers
        nobody = RpcClient(APIS[name], name, f"http://127.0.0.1:{free_port()}", "token")
        setattr(peers, name, nobody)
        try:
            yield
        finally:
            setattr(peers, name, self.services[name])
            self.on_its_loop(nobody.close())

    def on_its_loop(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result()
