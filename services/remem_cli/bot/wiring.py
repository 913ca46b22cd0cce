"""Builds services, and connects each to its peers: directly within a process, otherwise over HTTP."""

from collections.abc import AsyncIterator, Collection
from contextlib import AsyncExitStack, asynccontextmanager

from remem.contracts.peers import APIS, Peers
from remem.home import Home
from remem.runtime.bus import Bus, LocalBus
from remem.runtime.rpc import RpcClient
from remem.runtime.service import Context, Service
from remem.settings import Settings
from remem_executor.service import ExecutorService
from remem_feed.service import FeedService
from remem_gateway.service import GatewayService
from remem_lab.trainer.service import TrainerService
from remem_memory.service import MemoryService
from remem_reasoning.service import ReasoningService

SERVICES: dict[str, type[Service]] = {
    service.name: service
    for service in (
        FeedService,
        MemoryService,
        ReasoningService,
        ExecutorService,
        TrainerService,
        GatewayService,
    )
}


def peer_token(home: Home) -> str:
    """What services show each other. A user's token opens the gateway alone."""
    return home.secret("peers")


@asynccontextmanager
async def wired(names: Collection[str], settings: Settings, home: Home) -> AsyncIterator[dict[str, Service]]:
    """The named services, not yet running. The caller holds their claims on the home."""
    async with AsyncExitStack() as stack:
        bus, peers = open_bus(settings, home), Peers()
        stack.push_async_callback(bus.close)
        services = {}
        for name in SERVICES:
            peer: Service | RpcClient
            if name in names:
                services[name] = peer = SERVICES[name](Context(settings, home, bus, peers))
            elif name in APIS:
                peer = RpcClient(APIS[name], name, settings.services.url(name), peer_token(home))
            else:
                continue
            stack.push_async_callback(peer.close)
            if name in APIS:
                setattr(peers, name, peer)
        yield services


def open_bus(settings: Settings, home: Home) -> Bus:
    if not settings.redis.url:
        return LocalBus(settings.redis.stream_cap)
    from remem.runtime.redis_bus import RedisBus

    return RedisBus(settings.redis.url.get_secret_value(), settings.redis.stream_cap, home.secret("id"))
