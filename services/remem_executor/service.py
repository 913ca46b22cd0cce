"""The executor service: one committed decision for each symbol and bar."""

import asyncio
from collections.abc import Sequence

import structlog

from remem.contracts.common import Health, Page
from remem.contracts.executor import (
    MAIN,
    TRADES,
    Command,
    Decision,
    DecisionSummary,
    Event,
    Fill,
    Performance,
    Portfolio,
    TradeFilter,
    Trades,
)
from remem.contracts.feed import BAR_BATCHES, Bar, BarBatch, candle_pages, trace_id
from remem.contracts.memory import Precedents
from remem.contracts.reasoning import DEBATE_UPDATES, DebateUpdate
from remem.errors import Unavailable, UserError
from remem.policy import Policy
from remem.portfolio import risk
from remem.portfolio.state import PortfolioState
from remem.runtime.outbox import Outbox
from remem.runtime.service import Context, Service, retry_until_available, together
from remem.times import wall_ms
from remem_executor import metrics, views
from remem_executor.advice import AdviceStore
from remem_executor.audit import audit_balances
from remem_executor.checkpoint_watch import CheckpointWatch
from remem_executor.decision_log import DecisionLog
from remem_executor.engine import Engine
from remem_executor.ledger import Ledger
from remem_executor.schema import MIGRATIONS
from remem_executor.signals import PolicyOutput, read_bars

log = structlog.get_logger()

_MISSING = {
    "memory": "The last decisions were made without memory.",
    "strategy": "The last decisions were made without a verdict from the debate.",
    "embedding": "The verdict's embedding is masked until retraining: the policy learnt another embedder's.",
}
_OBEYED = {
    "pause": "Paused: only stops and other risk exits trade.",
    "resume": "Resumed.",
    "flatten": "Selling everything at the next bar, and pausing.",
    "clear-halt": "Any halt is cleared, and its drawdown is measured afresh.",
}


class ExecutorService(Service):
    name = "executor"

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._store = store = self.open_store(MIGRATIONS)
        self._ledger, self._decision_log = Ledger(store), DecisionLog(store)
        self._outbox = Outbox(store, TRADES, self.bus)
        self._checkpoints = CheckpointWatch(self.home.checkpoint, self.settings.prior)
        self._batches = self.follow(BAR_BATCHES, BarBatch, lambda: self.peers.feed, self._on_batch)
        self._debate_updates = self.follow(
            DEBATE_UPDATES, DebateUpdate, lambda: self.peers.reasoning, self._on_debate_update
        )
        self._advice = AdviceStore(store)
        self._engine: Engine | None = None
        self._missing: set[str] = set()

    async def run(self) -> None:
        if fault := next(audit_balances(self._store), None):
            raise UserError(f"The books do not balance, so trading has stopped. {fault} Run `remem verify`.")
        self._engine, self._advice = None, AdviceStore(self._store)
        engine = await self._open_engine()
        self.phase = "training"
        self._adopt(await self._checkpoints.current(engine.timescale), engine)
        self.phase = "trading"
        await together(
            self._batches.run(lambda: self.report_committed(self._batches.cursor)), self._debate_updates.run()
        )

    def degraded(self) -> list[str]:
        sentences = [text for name, text in _MISSING.items() if name in self._missing]
        return [*sentences, self._checkpoints.refusal] if self._checkpoints.refusal else sentences

    async def health(self) -> Health:
        metrics.gauge(self._ledger.books())
        return await super().health()

    async def _open_engine(self) -> Engine:
        market = await retry_until_available(self.peers.feed.market)
        with self._store.transaction():
            self._engine = Engine(market, self.settings, self._ledger, self._decision_log)
        return self._engine

    def _adopt(self, policy: Policy, engine: Engine) -> None:
        if self._store.get("policy", {}).get("name") != policy.name:
            with self._store.transaction():
                self._store.put("policy", {"name": policy.name, "trust": policy.trust})
                text = (
                    f"Checkpoint {policy.name} is in force, with a trust of {policy.trust:.2f} in its tilt."
                )
                self._announce(engine.books[MAIN].time or engine.market.watermark, "checkpoint", text)

    def _announce(self, time: int, kind: str, text: str) -> None:
        self._outbox.append(Trades(time=time, events=[self._ledger.add_event(time, kind, text)]))

    async def _on_debate_update(self, seq: int, update: DebateUpdate) -> None:
        with self._store.transaction():
            for advice in update.advice:
                self._advice.add(advice)
            self._store.set_cursor(DEBATE_UPDATES, seq)

    async def _on_batch(self, seq: int, batch: BarBatch) -> None:
        with self.handling(batch):
            engine = self._engine
            if engine is None or batch.market_revision > engine.market.revision:
                engine = await self._open_engine()
            policy = await self._checkpoints.current(engine.timescale)
            self._adopt(policy, engine)
            await self._debate_updates.reach(batch.debate_seq)
            bars = engine.undecided(batch.time, batch.bars)
            await self._check_stops_across_gaps(engine, batch.time, bars)
            readings = await self._read(engine, policy, batch, bars)
            with self._store.transaction():
                if bars:
                    trades = engine.trade(batch.time, batch.now(), bars, readings, policy.name)
                    self._outbox.append(trades)
                self._store.set_cursor(BAR_BATCHES, seq)
            if bars:
                self._tell_of(trades, batch)
        await self._outbox.flush()

    async def _check_stops_across_gaps(self, engine: Engine, time: int, bars: Sequence[Bar]) -> None:
        interval = engine.timescale.interval
        for symbol, since in engine.gaps(time, bars).items():
            async for candles in candle_pages(self.peers.feed, symbol, interval, since, time - interval):
                engine.saw_low(symbol, float(candles.low.min()))

    async def _read(
        self, engine: Engine, policy: Policy, batch: BarBatch, bars: Sequence[Bar]
    ) -> dict[str, PolicyOutput]:
        if self.settings.risk.is_late(batch.time, batch.now()):
            return {}
        ready = [bar for bar in bars if bar.state]
        precedents = await self._recall(engine.timescale.boundary(batch.time), ready, batch.lockstep)
        return read_bars(policy, batch.time, ready, precedents, self._advice.by_symbol)

    async def _recall(self, boundary: int, bars: Sequence[Bar], lockstep: bool) -> list[Precedents | None]:
        states = [bar.state for bar in bars if bar.state]
        if not states:
            return []
        if lockstep:
            return await retry_until_available(lambda: self.peers.memory.recall(boundary, states))
        try:
            async with asyncio.timeout(self.settings.executor.recall_timeout_s):
                return await self.peers.memory.recall(boundary, states)
        except Exception as error:  # whatever is wrong with memory, the decision is still due
            log.warning("Deciding without memory", error=repr(error))
            return [None] * len(states)

    def _tell_of(self, trades: Trades, batch: BarBatch) -> None:
        self._missing = {name for decision in trades.decisions for name in decision.missing}
        metrics.count(trades)
        metrics.LATENCY.observe(max(0, wall_ms() - batch.sent_at) / 1000)
        for decision in trades.decisions:
            write = log.debug if decision.action == "HOLD" else log.info
            write("Decided", decision=decision.id, symbol=decision.symbol, action=decision.action)
        for fill in trades.fills:
            log.info("Filled", **fill.model_dump(mode="json"), trace_id=trace_id(fill.decided_at))
        for event in trades.events:
            log.info(event.text, kind=event.kind)

    async def outbox(self, after: int, limit: int) -> list[tuple[int, str]]:
        return self._outbox.page(after, limit)

    async def portfolio(self) -> Portfolio:
        book = self._ledger.book() or PortfolioState.opened("", self.settings.broker.cash)
        market, policy = self._ledger.market(), self._store.get("policy", {})
        return Portfolio(
            time=book.time or None,
            currency=book.currency,
            starting_cash=book.starting_cash,
            cash=book.cash,
            reserved=book.reserved,
            equity=views.equity_of(book),
            peak_equity=views.rounded(book.peak_equity),
            drawdown=max(0.0, 1 - book.equity / book.peak_equity),
            fees=book.fees,
            costs=book.costs,
            positions=views.positions_of(book, market, self.settings) if market else [],
            state=risk.trading_state(book),
            state_reason=book.halted or book.reducing,
            paused=book.paused,
            checkpoint=policy.get("name"),
            trust=policy.get("trust", 0.0),
            decisions=self._decision_log.count,
            fills=book.fills,
        )

    async def performance(self, points: int) -> Performance:
        books, curve = self._ledger.books(), self._ledger.equity_curve(points)
        return Performance(
            standings=[views.standing_of(name, book) for name, book in books.items()],
            times=list(curve),
            equity={name: [snapshot[name] for snapshot in curve.values()] for name in books},
        )

    async def decisions(self, where: TradeFilter, limit: int, cursor: int | None) -> Page[DecisionSummary]:
        return self._decision_log.page(where, limit, cursor)

    async def decision(self, decision_id: int) -> Decision | None:
        return self._decision_log.get(decision_id, self._ledger.fill_of(decision_id))

    async def fills(self, where: TradeFilter, limit: int, cursor: int | None) -> Page[Fill]:
        return self._ledger.fills(where, limit, cursor)

    async def events(self, limit: int, cursor: int | None) -> Page[Event]:
        return self._ledger.events(limit, cursor)

    async def control(self, command: Command) -> Portfolio:
        """The stored book changes first, so a command that cannot be written has no effect."""
        book, market = self._ledger.book(), self._ledger.market()
        if book is None or market is None:
            raise Unavailable("There is no portfolio until the history is fetched. Try again in a moment.")
        risk.obey(book, command)
        with self._store.transaction():
            self._ledger.save_book(MAIN, book)
            self._announce(book.time or market.watermark, "control", _OBEYED[command])
        if self._engine:
            risk.obey(self._engine.books[MAIN], command)
        await self._outbox.flush()
        return await self.portfolio()
