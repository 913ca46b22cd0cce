"""Watches every service's health, and sums it up."""

import asyncio
from collections import deque
from typing import Literal, get_args

from remem.contracts.common import Health, Message, Monitored, Phase, Progress
from remem.contracts.peers import APIS, Peers
from remem.times import interval_name, wall_ms
from remem_gateway import metrics
from remem_gateway.optional_calls import if_available

SAMPLE_EVERY_S = 5.0
_SAMPLES_KEPT = 720
_PHASES: tuple[Phase, ...] = get_args(Phase)


class ServiceHealth(Health):
    up: bool = True


class HealthSample(Message):
    up: bool
    lag_ms: int
    latency_ms: float
    errors: int
    memory_bytes: int


class Sample(Message):
    time: int
    services: dict[str, HealthSample]


class Counts(Message):
    """A count is null while its owner does not answer."""

    decisions: int | None
    fills: int | None
    debates: int | None
    memories: int | None


class Status(Message):
    phase: Phase
    progress: Progress | None
    market_time: int | None
    source: Literal["exchange", "replay", "synthetic"] | None
    interval: str | None
    symbols: list[str]
    state: Literal["active", "reducing", "halted"] | None
    state_reason: str
    paused: bool | None
    degraded: list[str]
    counts: Counts
    services: list[ServiceHealth]


def overall_phase(services: list[ServiceHealth]) -> Phase:
    """The earliest phase. Only the feed knows that a replay has run out."""
    earliest = min((health.phase for health in services), key=_PHASES.index)
    ran_out = any(health.service == "feed" and health.phase == "finished" for health in services)
    return "finished" if ran_out and earliest == "trading" else earliest


def _progress(services: list[ServiceHealth]) -> Progress | None:
    in_order = sorted(services, key=lambda health: _PHASES.index(health.phase))
    return next((health.progress for health in in_order if health.progress), None)


class Monitor:
    def __init__(self, peers: Peers, gateway: Monitored) -> None:
        self._peers, self._gateway = peers, gateway
        self._last_phase: dict[str, Phase] = {}
        self.history: deque[Sample] = deque(maxlen=_SAMPLES_KEPT)

    async def survey(self) -> list[ServiceHealth]:
        services = {name: getattr(self._peers, name) for name in APIS} | {"gateway": self._gateway}
        return await asyncio.gather(*(self._check(name, service) for name, service in services.items()))

    async def _check(self, name: str, service: Monitored) -> ServiceHealth:
        health = await if_available(service.health())
        metrics.SERVICE_UP.labels(name).set(health is not None)
        if health is None:
            phase = self._last_phase.get(name, "starting")
            silence = f"The {name} service does not answer."
            return ServiceHealth(service=name, up=False, phase=phase, degraded=[silence])
        self._last_phase[name] = health.phase
        return ServiceHealth(**dict(health))

    async def sample(self) -> list[ServiceHealth]:
        services = await self.survey()
        readings = {
            each.service: HealthSample.model_validate(each, from_attributes=True) for each in services
        }
        self.history.append(Sample(time=wall_ms(), services=readings))
        return services

    async def health(self) -> Health:
        """The whole bot's, for the probes. Asking also refreshes the gauges of services in this process."""
        return Health(service="gateway", phase=overall_phase(await self.survey()))

    async def status(self) -> Status:
        services, market, portfolio, memory, debates = await asyncio.gather(
            self.survey(),
            if_available(self._peers.feed.market()),
            if_available(self._peers.executor.portfolio()),
            if_available(self._peers.memory.stats()),
            if_available(self._peers.reasoning.debates(None, None, None, 1, None)),
        )
        return Status(
            phase=overall_phase(services),
            progress=_progress(services),
            market_time=market.watermark if market else None,
            source=market.source if market else None,
            interval=interval_name(market.interval) if market else None,
            symbols=market.symbols if market else [],
            state=portfolio.state if portfolio else None,
            state_reason=portfolio.state_reason if portfolio else "",
            paused=portfolio.paused if portfolio else None,
            degraded=list(dict.fromkeys(sentence for health in services for sentence in health.degraded)),
            counts=Counts(
                decisions=portfolio.decisions if portfolio else None,
                fills=portfolio.fills if portfolio else None,
                debates=max((debate.id for debate in debates.items), default=0) if debates else None,
                memories=sum(memory.layers.values()) if memory else None,
            ),
            services=services,
        )
