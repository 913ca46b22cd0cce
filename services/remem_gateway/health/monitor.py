"""Watches every service's health, and sums it up."""

import asyncio
import time
from collections.abc import Callable, Iterable
from typing import Literal, get_args

from remem.contracts.common import Health, Message, Monitored, Phase, Progress
from remem.contracts.executor import DecisionSummary, PortfolioStatus, TradingState
from remem.contracts.feed import MarketInfo, MarketSource
from remem.contracts.peers import APIS, Peers
from remem.runtime.lockstep import READERS
from remem.settings import Settings
from remem.times import interval_name, wall_ms
from remem_gateway import metrics
from remem_gateway.health.history import ErrorTally
from remem_gateway.health.undecided import Symptoms, Undecided, explain, sentences
from remem_gateway.health.watchdog import Heard, Pace, Watchdog, WatchState
from remem_gateway.optional_calls import if_available

SAMPLE_EVERY_S = 5.0
_PHASES: tuple[Phase, ...] = get_args(Phase)
_NEEDED_TO_TRADE = ("feed", "executor")
_CLOCK_ORIGIN_MS = wall_ms() - time.monotonic() * 1000


def steady_ms() -> int:
    """Wall time that no correction of the machine's clock moves."""
    return int(_CLOCK_ORIGIN_MS + time.monotonic() * 1000)


class ServiceHealth(Health):
    """`errors` goes on across restarts, and counts each time that the service died or fell silent."""

    up: bool = True


class Counts(Message):
    """A count is null while its owner does not answer."""

    decisions: int | None
    fills: int | None
    debates: int | None
    memories: int | None


class Status(Message):
    phase: Phase | Literal["waiting"]
    """A replay is waiting while it lacks a service or a server. `degraded` says which."""
    progress: Progress | None
    market_time: int | None
    venue: str
    """As `exchange.venue` names it."""
    source: MarketSource | None
    interval: str | None
    symbols: list[str]
    state: TradingState | None
    state_reason: str
    paused: bool | None
    degraded: list[str]
    notes: list[str]
    undecided: list[Undecided]
    """The symbols that have no timely decision. `degraded` says the same in sentences."""
    counts: Counts
    services: list[ServiceHealth]


def overall_phase(services: list[ServiceHealth]) -> Phase:
    """The earliest phase. Only the feed knows that a replay has run out."""
    # Trading goes on while any other service is stopped.
    counted = (each for each in services if each.phase != "stopped" or each.service in _NEEDED_TO_TRADE)
    earliest = min((health.phase for health in counted), key=_PHASES.index)
    ran_out = any(health.service == "feed" and health.phase == "finished" for health in services)
    return "finished" if ran_out and earliest == "trading" else earliest


def _holds_up_replay(health: ServiceHealth) -> bool:
    is_out = not health.up or health.phase == "stopped"
    return health.service in ("feed", *READERS) and (is_out or health.holds_up_replay)


def _progress(services: list[ServiceHealth]) -> Progress | None:
    in_order = sorted(services, key=lambda health: _PHASES.index(health.phase))
    return next((health.progress for health in in_order if health.progress), None)


class Monitor:
    def __init__(
        self,
        peers: Peers,
        gateway: Monitored,
        settings: Settings,
        watched: WatchState,
        errors: ErrorTally,
        clock: Callable[[], int] = steady_ms,
    ) -> None:
        self._peers, self._gateway, self._lockstep = peers, gateway, settings.exchange.lockstep
        self._venue, wanted = settings.exchange.venue, settings.market
        self._symbols = (
            [] if wanted.universe else [name for name in wanted.symbols if name not in wanted.watch]
        )
        """Those that the feed last named. A universe is not known before it has."""
        pace = Pace(
            settings.timescale.interval, settings.risk.stale_after_s * 1000, settings.exchange.lockstep
        )
        self.watchdog = Watchdog(pace, watched)
        self._errors, self._clock = errors, clock
        self.undecided: list[Undecided] = []
        """As of the last status."""
        self._last_phase: dict[str, Phase] = {}

    def hear(self, decisions: Iterable[DecisionSummary]) -> None:
        self.watchdog.hear(decisions, self._clock())

    async def survey(self) -> list[ServiceHealth]:
        services = {name: getattr(self._peers, name) for name in APIS} | {"gateway": self._gateway}
        return await asyncio.gather(*(self._check(name, service) for name, service in services.items()))

    async def _check(self, name: str, service: Monitored) -> ServiceHealth:
        health = await if_available(service.health())
        metrics.SERVICE_UP.labels(name).set(health is not None)
        if health is None:
            self._errors.was_silent(name, self._clock())
            phase = self._last_phase.get(name, "starting")
            silence = f"The {name} service does not answer."
            health = ServiceHealth(service=name, up=False, phase=phase, degraded=[silence])
        else:
            self._errors.answered(health)
            self._last_phase[name] = health.phase
        totals = {"errors": self._errors.total(name), "unusable_replies": self._errors.unusable_replies(name)}
        return ServiceHealth(**dict(health) | totals)

    async def health(self) -> Health:
        """The whole bot's health, for the probes. It also refreshes the gauges in this process."""
        services = await self.survey()
        is_down = any(not each.up for each in services if each.service in _NEEDED_TO_TRADE)
        return Health(service="gateway", phase="stopped" if is_down else overall_phase(services))

    async def status(self) -> Status:
        services, market, portfolio, memory, debates = await asyncio.gather(
            self.survey(),
            if_available(self._peers.feed.market()),
            if_available(self._peers.executor.portfolio()),
            if_available(self._peers.memory.stats()),
            if_available(self._peers.reasoning.debate_count()),
        )
        self.undecided = undecided = await self._find_undecided(services, market, portfolio)
        troubles = (sentence for health in services for sentence in health.degraded)
        phase = overall_phase(services)
        is_waiting = self._lockstep and phase == "trading" and any(map(_holds_up_replay, services))
        return Status(
            phase="waiting" if is_waiting else phase,
            progress=_progress(services),
            market_time=market.watermark if market else None,
            venue=self._venue,
            source=market.source if market else None,
            interval=interval_name(market.interval) if market else None,
            symbols=market.symbols if market else [],
            state=portfolio.state if portfolio else None,
            state_reason=portfolio.state_reason if portfolio else "",
            paused=portfolio.paused if portfolio else None,
            degraded=list(dict.fromkeys([*sentences(undecided), *troubles])),
            notes=[note for health in services for note in health.notes],
            undecided=undecided,
            counts=Counts(
                decisions=portfolio.decisions if portfolio else None,
                fills=portfolio.fills if portfolio else None,
                debates=debates,
                memories=sum(memory.layers.values()) if memory else None,
            ),
            services=services,
        )

    async def _find_undecided(
        self, services: list[ServiceHealth], market: MarketInfo | None, portfolio: PortfolioStatus | None
    ) -> list[Undecided]:
        held = [each.symbol for each in portfolio.positions if not each.dust] if portfolio else []
        if market:
            self._symbols = market.symbols
        symbols, now = list(dict.fromkeys([*self._symbols, *held])), self._clock()
        if market:
            self.watchdog.speed = market.speed
        if progress := _progress(services):
            self.watchdog.excuse_first_start(progress, now)
        overdue = self.watchdog.overdue(symbols, now, _market_time(market))
        if overall_phase(services) == "finished":
            overdue = {}
        for symbol in symbols:
            metrics.UNDECIDED.labels(symbol).set(symbol in overdue)
        healths = {health.service: health for health in services if health.up}
        waiting = await asyncio.gather(*(self._bars_wait(market, *each) for each in overdue.items()))
        return [
            explain(symbol, heard, Symptoms(healths, market, bars_are_waiting))
            for (symbol, heard), bars_are_waiting in zip(overdue.items(), waiting, strict=True)
        ]

    async def _bars_wait(self, market: MarketInfo | None, symbol: str, heard: Heard) -> bool:
        if market is None:
            return False
        call = self._peers.feed.candles(symbol, heard.latest or market.live_from, market.watermark, 2)
        return len(await if_available(call) or ()) > 1  # one bar may be on its way


def _market_time(market: MarketInfo | None) -> int | None:
    """A real market keeps this machine's time, so a feed whose clock is behind cannot hide a delay."""
    if market is None:
        return None
    return max(market.watermark, wall_ms()) if market.source == "exchange" else market.watermark
