"""The gateway: the REST API, the dashboard and notifications. Its store holds nothing that must be kept."""

import asyncio
import sqlite3
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any, TypeVar

from pydantic import BaseModel

from remem.contracts.common import Publisher
from remem.contracts.executor import MAIN, TRADES, Activity, Fill, Trades
from remem.contracts.reasoning import DEBATE_UPDATES, DebateUpdate
from remem.runtime.follower import Follower
from remem.runtime.service import Context, Service, retry_until_available, together
from remem.settings.entries import EntryBook
from remem.times import wall_ms
from remem_gateway.access.rules import Access
from remem_gateway.access.sessions import SESSIONS_TABLE, Sessions
from remem_gateway.access.tokens import Tokens
from remem_gateway.app import build_app
from remem_gateway.entries import EntryDesk
from remem_gateway.health.history import SAMPLES_TABLE, ErrorCount, ErrorTally, HealthHistory
from remem_gateway.health.monitor import SAMPLE_EVERY_S, Monitor, Status
from remem_gateway.health.outages import Outages
from remem_gateway.health.watchdog import WatchState
from remem_gateway.notifications import notices
from remem_gateway.notifications.first_verdicts import FirstVerdicts
from remem_gateway.notifications.notices import Notice
from remem_gateway.notifications.notifier import Notifier
from remem_gateway.optional_calls import if_available
from remem_gateway.routes.parameters import Backend
from remem_gateway.standings.daily_summaries import DailySummaries
from remem_gateway.standings.leaderboard import Leaderboard
from remem_gateway.stream import Broadcast

M = TypeVar("M", bound=BaseModel)

MIGRATIONS = ["", SAMPLES_TABLE, SESSIONS_TABLE]


class GatewayService(Service):
    name = "gateway"

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._store = self.open_store(MIGRATIONS)
        watched = WatchState.model_validate(self._store.get("watched", {}))
        self._tally, self._history = self._load_errors(), HealthHistory(self._store)
        self.monitor = Monitor(self.peers, self, self.settings, watched, self._tally)
        entries = EntryDesk(EntryBook(self.home, self.settings), self.peers)
        self._broadcast = Broadcast(lambda: entries.settings.running_portfolios)
        self._notifier = Notifier(self.settings.notify)
        self._outages, self._dashboard_url = Outages(), self._find_dashboard()
        cost_bps = self.settings.broker.fee_and_slippage_bps
        self._verdicts = FirstVerdicts(self._store.get("verdicts", []), cost_bps)
        self._followers: dict[str, Follower[Any]] = {
            TRADES: self._follower(TRADES, Trades, lambda: self.peers.executor, self._on_trades),
            DEBATE_UPDATES: self._follower(
                DEBATE_UPDATES, DebateUpdate, lambda: self.peers.reasoning, self._on_debate_update
            ),
        }
        leaderboard = Leaderboard(self.peers, lambda: entries.settings)
        self._summaries = DailySummaries(self.peers, leaderboard)
        tokens = Tokens(self.home)
        self.app = build_app(
            Backend(
                self.peers,
                self.monitor,
                self._history,
                self._broadcast,
                Access(self.home.secret(), tokens, Sessions(self._store), lambda: entries.settings),
                tokens,
                entries,
                leaderboard,
                cost_bps,
            )
        )

    def _find_dashboard(self) -> str:
        """Never with the token: a notification passes through other people's servers."""
        given = self.settings.notify.dashboard_url or self.settings.gateway.public_url
        with suppress(OSError):
            return (given or self.home.gateway_url.read_text()).rstrip("/\n")
        return ""

    def _load_errors(self) -> ErrorTally:
        stored = self._store.get("errors", {})
        tally = ErrorTally({name: ErrorCount.model_validate(count) for name, count in stored.items()})
        if self._store.get("running"):  # nobody else watches the gateway
            tally.died(self.name)
        self._remember("running", True)
        return tally

    async def close(self) -> None:
        self._remember_health()
        self._remember("running", False)
        await super().close()

    async def tell_of_the_end(self, reason: str) -> None:
        """A bot that has exited has no status, so this is the only word of it that a user gets."""
        await self._notifier.tell_now(Notice("outage", wall_ms(), f"The bot has stopped. {reason}"))

    def degraded(self) -> list[str]:
        return self._notifier.degraded()

    async def run(self) -> None:
        self.phase = "trading"
        try:
            await together(
                self._follow(TRADES, self.peers.executor),
                self._follow(DEBATE_UPDATES, self.peers.reasoning),
                self._watch(),
                self._learn_source(),
                self._notifier.run(),
            )
        finally:
            self._broadcast.hang_up()

    def _follower(
        self, topic: str, kind: type[M], owner: Callable[[], Publisher], relay: Callable[[M], Awaitable[None]]
    ) -> Follower[M]:
        async def handle(seq: int, message: M) -> None:
            self._remember(f"cursor:{topic}", seq)  # first, so that nothing is told twice
            await relay(message)

        return self.follow(topic, kind, owner, handle)

    async def _follow(self, topic: str, owner: Publisher) -> None:
        """A gateway that is new to a home, or ahead of a restored one, starts from the present."""
        newest = await retry_until_available(lambda: owner.outbox(-1, 1))
        head = newest[0][0] if newest else 0
        if not self._store.get(f"joined:{topic}") or self._store.cursor(topic) > head:
            with self._store.transaction():
                self._store.set_cursor(topic, head)
                self._store.put(f"joined:{topic}", True)
        await self._followers[topic].run()

    def _remember(self, key: str, value: object) -> None:
        """A full disk is when the user most needs telling, so the gateway goes on without its store."""
        with suppress(sqlite3.Error):
            self._store.put(key, value)

    async def _on_trades(self, trades: Trades) -> None:
        self.monitor.hear(trades.of(MAIN).decisions)
        for portfolio, activity in trades.activities.items():
            self._broadcast.publish("decision", activity.decisions, portfolio)
            self._broadcast.publish("fill", activity.fills, portfolio)
            self._broadcast.publish("payment", activity.payments, portfolio)
            events = [await self._summaries.complete(event) for event in activity.events]
            self._broadcast.publish("event", events, portfolio)
            await self._notify(portfolio, activity.model_copy(update={"events": events}))

    async def _notify(self, portfolio: str, activity: Activity) -> None:
        for fill in activity.fills if self._notifier.wants("fill", portfolio) else ():
            why, left = await self._why(fill), notices.left_by(fill, activity)
            self._notifier.tell(notices.of_fill(fill, why, left, self._dashboard_url))
        for notice in notices.of_events(activity, self._dashboard_url):
            self._notifier.tell(notice)

    async def _why(self, fill: Fill) -> str:
        if fill.decision_id is None:
            return ""
        decision = await if_available(self.peers.executor.decision(fill.decision_id))
        return decision.why if decision else ""

    async def _on_debate_update(self, update: DebateUpdate) -> None:
        self._broadcast.publish("verdict", update.advice, update.portfolio or None)
        self._broadcast.publish("review", update.reviews, update.portfolio or None)

    async def _learn_source(self) -> None:
        self._notifier.source = (await retry_until_available(self.peers.feed.market)).source

    async def _watch(self) -> None:
        while True:
            await self.look()
            await asyncio.sleep(SAMPLE_EVERY_S)

    async def look(self) -> None:
        """Survey the services, keep a sample, and tell the user what has changed."""
        status = await self.monitor.status()
        self._history.add(wall_ms(), status.services)
        for text in self._outages.observe(status):
            self._notifier.tell(Notice("outage", wall_ms(), text))
        self._remember_health()
        if self._notifier.wants("skill"):
            await self._tell_of_verdicts(status)

    async def _tell_of_verdicts(self, status: Status) -> None:
        if not (standings := await if_available(self.peers.reasoning.skill())):
            return
        if text := self._verdicts.observe(standings, time.monotonic(), is_over=status.phase == "finished"):
            self._remember("verdicts", sorted(self._verdicts.told))  # first, so that nothing is told twice
            link = self._dashboard_url and f"{self._dashboard_url}/#/skill"
            self._notifier.tell(Notice("skill", standings.panel.last_round or wall_ms(), text, link=link))

    def _remember_health(self) -> None:
        self._remember("watched", self.monitor.watchdog.state.model_dump())
        self._remember("errors", {name: count.model_dump() for name, count in self._tally.counts.items()})
