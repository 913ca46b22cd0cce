"""The executor service: one committed decision for each portfolio, symbol and bar."""

import asyncio
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import structlog

from remem.contracts.common import Page
from remem.contracts.executor import (
    MAIN,
    TRADES,
    Activity,
    Command,
    Decision,
    DecisionSummary,
    Event,
    Evidence,
    Fill,
    Holdings,
    Obeyed,
    Performance,
    PortfolioRoundTrip,
    PortfolioStatus,
    TradeFilter,
    Trades,
)
from remem.contracts.feed import BAR_BATCHES, BarBatch, MarketInfo, fetch_candles, trace_id
from remem.contracts.reasoning import DEBATE_UPDATES, DebateUpdate
from remem.contracts.trial import StrategyForecast
from remem.errors import Unavailable, UserError
from remem.policy.slow.policy import cut_in_force
from remem.portfolio.state import Kept, PortfolioState
from remem.runtime.outbox import Outbox
from remem.runtime.service import Context, Service, retry_until_available, together
from remem.strategies.data import MarketData, sentiment_reading
from remem.strategies.hybrid import TOO_FEW_DAYS
from remem.strategies.relay import RelayedAnswer
from remem.times import DAY
from remem_executor import metrics, views
from remem_executor.advice import AdviceStore
from remem_executor.audit import audit_balances
from remem_executor.checkpoint_watch import CheckpointWatch
from remem_executor.decision_log import DecisionLog
from remem_executor.forecasts import Forecasting
from remem_executor.ledger import Ledger
from remem_executor.market_watch import MarketWatch
from remem_executor.panel_watch import PanelWatch
from remem_executor.plans import plan_portfolios
from remem_executor.portfolios import Portfolios, as_trades
from remem_executor.schema import MIGRATIONS
from remem_executor.series_watch import SeriesWatch
from remem_executor.steering import Steering
from remem_executor.trading import Trading

log = structlog.get_logger()

_MISSING = {
    "memory": "The last decisions were made without memory.",
    "slow_memory": "The last decisions were made without slow memory.",
    "strategy": "The last decisions were made without a verdict from the debate.",
    "embedding": "The verdict's embedding is masked until retraining: the policy learnt another embedder's.",
}
_ANNOUNCED = "trial_announced"
_FEED_PATIENCE_S, _SERIES_PATIENCE_S = 1.0, 0.2


@dataclass(frozen=True)
class _Running:
    """What is loaded afresh at each start."""

    watch: MarketWatch
    portfolios: Portfolios
    trading: Trading
    series: SeriesWatch
    panel: PanelWatch
    forecasting: Forecasting


class ExecutorService(Service):
    name = "executor"

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._plans = plan_portfolios(self.settings)
        self._need_policy = [name for name, plan in self._plans.items() if plan.traits.needs_policy]
        self._store = store = self.open_store(MIGRATIONS)
        self._ledger, self._log = Ledger(store), DecisionLog(store)
        self._outbox = Outbox(store, TRADES, self.bus)
        self._checkpoints = CheckpointWatch(self.home.checkpoint, self.settings.prior)
        self._batches = self.follow(BAR_BATCHES, BarBatch, lambda: self.peers.feed, self._on_batch)
        self._debates = self.follow(
            DEBATE_UPDATES, DebateUpdate, lambda: self.peers.reasoning, self._on_debate
        )
        self._advice = AdviceStore(store)
        self._running: _Running | None = None
        self._batch_in_hand: BarBatch | None = None
        self._turn = asyncio.Lock()
        """Held while answers are on their way to the books, which a forecast's state must not overtake."""
        self._missing: set[str] = set()
        self._awaits_refit = False

    async def run(self) -> None:
        if fault := next(audit_balances(self._store), None):
            raise UserError(f"The books do not balance, so trading has stopped. {fault} Run `remem verify`.")
        self._running, self._advice = None, AdviceStore(self._store)
        self._running = running = await self._load()
        try:
            await together(running.trading.start(), self._wait_for_a_first_policy(running))
            self.phase = "trading"
            await together(
                self._batches.run(lambda: self.report_committed(self._batches.cursor)),
                self._debates.run(),
                running.series.keep_up(),
                running.forecasting.run(),
            )
        finally:
            await running.trading.close()

    async def _load(self) -> _Running:
        market = await retry_until_available(self.peers.feed.market)
        whole_history = any(plan.is_users_own for plan in self._plans.values())
        watch = MarketWatch(market, self.peers, self.settings, whole_history=whole_history)
        series = SeriesWatch(self.settings.series, watch.data)
        await series.refresh()
        if self._ledger.state(MAIN) is None:  # later, stops must run
            series.require_readable()
        await self._follow_market(watch, market)
        with self._store.transaction():
            portfolios = Portfolios(self._plans, watch, self._ledger, self._log, self._advice)
        watch.data.every_lean, panel = self._advice.leans, PanelWatch(self.peers.feed, watch.data)
        trading = Trading(self._plans, portfolios, watch.data, self.settings)
        if trading.processes:
            await panel.load()
        unfinished = (marker := self._store.get(_ANNOUNCED)) and BarBatch.model_validate(marker)
        forecasting = Forecasting(
            trading.processes, portfolios, panel, watch.data, self._commit_forecast, unfinished
        )
        return _Running(watch, portfolios, trading, series, panel, forecasting)

    async def _follow_market(self, watch: MarketWatch, market: MarketInfo) -> None:
        holdings = main.holdings if (main := self._ledger.state(MAIN)) else {}
        await watch.load(market, {symbol: holding.decided_at for symbol, holding in holdings.items()})
        self._ledger.save_market(market)

    async def _wait_for_a_first_policy(self, running: _Running) -> None:
        """Wait only at the first start, so that all portfolios begin on one bar. Later, stops must run."""
        await self._refresh_policy(running)
        while (
            self._need_policy and not running.watch.data.policy() and not running.portfolios.states[MAIN].time
        ):
            self.phase = "training"
            await asyncio.sleep(0.2)
            await self._refresh_policy(running)

    async def _wait_for_the_refit(self, running: _Running, batch: BarBatch) -> None:
        """In lockstep a refit applies on the same bar as in a backtest. Live, the old one serves on."""
        while batch.lockstep and self._refit_is_overdue(running.watch.data, batch.time):
            self._awaits_refit = True
            await asyncio.sleep(0.1)
            await self._refresh_policy(running)
        self._awaits_refit = False

    def _refit_is_overdue(self, data: MarketData, time: int) -> bool:
        if not ((policy := data.policy()) and time >= data.slow_since):
            return False
        return bool(self.settings.slow.refit_days) and policy.slow.newest_cut < cut_in_force(
            time, self.settings.slow
        )

    async def _refresh_policy(self, running: _Running) -> None:
        data = running.watch.data
        if self._need_policy:
            await self._checkpoints.refresh(data.timescale)
        data.checkpoint = policy = self._checkpoints.policy
        if policy and self._store.get("policy", {}).get("name") != policy.name:
            time = running.portfolios.states[MAIN].time or running.watch.market.watermark
            text = f"Checkpoint {policy.name} is in force, with a trust of {policy.trust:.2f} in its tilt."
            with self._store.transaction():
                self._store.put("policy", {"name": policy.name, "trust": policy.trust})
                event = self._ledger.add_event(MAIN, time, "checkpoint", text)
                self._outbox.append(Trades(activities={MAIN: Activity(events=[event])}))

    def degraded(self) -> list[str]:
        sentences = [text for name, text in _MISSING.items() if name in self._missing]
        sentences += filter(None, [self._checkpoints.refusal])
        sentences += self._running.series.troubles if self._running else ()
        for name, trouble in self._troubles().items():
            sentences.append(f"Portfolio {name} holds its positions, but its limits still sell. {trouble}")
        for name, trouble in self._running.forecasting.troubles.items() if self._running else ():
            sentences.append(f"Portfolio {name} missed the last round of the forecast trial. {trouble}")
        return sentences + (self._running.forecasting.work.faults if self._running else [])

    def expected(self) -> list[str]:
        return [_MISSING["embedding"]]

    def notes(self) -> list[str]:
        data = self._running.watch.data if self._running else None
        if not (data and data.policy()):
            return []
        if self._awaits_refit:
            return ["The replay waits for the trainer to refit the slow network."]
        return [f"{TOO_FEW_DAYS}."] if data.latest.time < data.slow_since else []

    def _troubles(self) -> dict[str, str]:
        """By portfolio: why its strategy is silent."""
        if not self._running or self.phase != "trading":
            return {}
        waiting = [] if self._running.watch.data.policy() else self._need_policy
        return dict.fromkeys(waiting, "There is no trained model yet.") | self._running.trading.troubles

    async def update_gauges(self) -> None:
        metrics.gauge(self._running_states(), self._troubles())

    async def _on_debate(self, seq: int, update: DebateUpdate) -> None:
        with self._store.transaction():
            self._advice.take(update)
            if update.speaker_news and self._running:
                self._running.portfolios.adopt_speaker(update.portfolio, update.speaker_news.speaker)
            self._store.set_cursor(DEBATE_UPDATES, seq)

    async def _on_batch(self, seq: int, batch: BarBatch) -> None:
        if not (running := self._running):
            raise RuntimeError("batches are followed only once the portfolios are loaded")
        self._batch_in_hand = batch
        with self.handling(batch):
            if batch.market_revision > running.watch.market.revision:
                await self._follow_market(running.watch, await retry_until_available(self.peers.feed.market))
                running.portfolios.follow_listing()
            await self._refresh_policy(running)
            await self._debates.reach(batch.debate_seq)
            await running.watch.take(batch, self._advice.by_symbol, self._sentiment(batch))
            await running.series.refresh(None if batch.lockstep else _SERIES_PATIENCE_S)
            await self._wait_for_the_refit(running, batch)
            await self._catch_up_across_gaps(running, batch)
            has_a_round = bool(batch.round and running.trading.processes)
            if has_a_round:
                await running.panel.follow(batch.round)
            async with self._turn:
                await running.trading.take(
                    batch, partial(self._commit, running, None if has_a_round else seq, batch)
                )
        self._batch_in_hand = None
        if has_a_round:
            await running.forecasting.take(batch)
            with self._store.transaction():
                self._store.put(_ANNOUNCED, batch.marker())
                self._store.set_cursor(BAR_BATCHES, seq)

    async def _commit_forecast(
        self, name: str, time: int, values: dict[str, float] | None, kept: Kept | None
    ) -> None:
        """While a late answer waits for its bar, the strategy's state is stored with that."""
        if not (running := self._running):
            raise RuntimeError("strategies are asked only once the portfolios are loaded")
        version, process = self._plans[name].version, running.trading.processes[name]
        forecast = StrategyForecast(
            portfolio=name, version=version, time=time, values=values or {}, withdrawn=values is None
        )
        async with self._turn:
            if kept and (late := process.late_answer):
                process.late_answer, kept = late._replace(kept=kept), None
            with self._store.transaction():
                running.portfolios.note_forecast(name, 0 if values is None else time, kept)
                self._outbox.append(Trades(activities={}, forecasts=[forecast]))
        await self._outbox.flush()

    def _sentiment(self, batch: BarBatch) -> float | None:
        for item in batch.news:
            if item.kind == "sentiment":
                self._store.put("sentiment", sentiment_reading(item.text))
        reading: float | None = self._store.get("sentiment")
        return reading

    async def _catch_up_across_gaps(self, running: _Running, batch: BarBatch) -> None:
        """Give each portfolio the bars that no batch carried, or that came while it was not running."""
        feed, interval = self.peers.feed, running.watch.market.interval
        behind: dict[tuple[str, int], list[str]] = defaultdict(list)
        for name in self._plans:
            for gap in running.portfolios.gaps(name, batch, interval).items():
                behind[gap].append(name)
        for (symbol, since), names in behind.items():
            candles = await fetch_candles(feed, symbol, interval, since - interval, batch.time - interval)
            with self._store.transaction():
                trades = as_trades({name: running.portfolios.catch_up(name, candles) for name in names})
                if trades.activities:
                    self._outbox.append(trades)
            metrics.count(trades.of(MAIN), batch, all_decided=False)

    async def _commit(
        self,
        running: _Running,
        seq: int | None,
        batch: BarBatch,
        answers: Mapping[str, RelayedAnswer | None],
        is_last: bool,
    ) -> None:
        """Without `seq`, the batch is not yet done with."""
        keep_holds = round(self.settings.executor.keep_holds_days * DAY)
        trades = Trades(activities={})
        with self._store.transaction():
            if batch.bars:
                trades = running.portfolios.trade(batch, answers, running.trading.troubles)
            if trades.activities:
                self._outbox.append(trades)
            if is_last:
                self._log.compact(self._plans, batch.time - keep_holds)
            if is_last and seq is not None:
                self._store.set_cursor(BAR_BATCHES, seq)
        if decisions := trades.of(MAIN).decisions:
            self._missing = {name for decision in decisions for name in decision.missing}
        metrics.count(trades.of(MAIN), batch, is_last and bool(batch.bars))
        for activity in trades.activities.values():
            _log(activity)
        await self._outbox.flush()

    async def outbox(self, after: int, limit: int) -> list[tuple[int, str]]:
        return self._outbox.page(after, limit)

    async def portfolio(self, name: str = MAIN) -> PortfolioStatus:
        plan = self._plans[self._running_name(name)]
        state = self._ledger.state(name) or PortfolioState.opened("", plan.rules.broker.cash)
        policy = self._store.get("policy", {}) if plan.traits.needs_policy else {}
        silence = self._advice.own(name).silence if state.speaker else ""
        problem = self._troubles().get(name, silence)
        return views.portfolio_of(name, plan, state, self._ledger.market(), policy, problem)

    async def holdings(self, name: str) -> Holdings:
        if self._running is None or name not in self._plans:
            raise Unavailable(f"Portfolio {name} is not loaded.")
        return self._running.portfolios.holdings(name)

    async def portfolios(self) -> list[PortfolioStatus]:
        return [await self.portfolio(name) for name in self._plans]

    async def performance(self, points: int) -> Performance:
        return views.performance_of(self._running_states(), self._ledger.equity_curve(points))

    async def equity_at(self, times: list[int]) -> dict[str, list[float]]:
        return views.curves_of(self._running_states(), [self._ledger.snapshot_by(time)[1] for time in times])

    async def listings(self) -> list[tuple[int, list[str]]]:
        return self._ledger.listings()

    def _running_states(self) -> dict[str, PortfolioState]:
        states = self._ledger.states()
        return {name: states[name] for name in self._plans if name in states}

    async def decisions(self, where: TradeFilter, limit: int, cursor: int | None) -> Page[DecisionSummary]:
        self._require_books(where.portfolio)
        return self._log.page(where, limit, cursor)

    async def decision(self, decision_id: int) -> Decision | None:
        return self._log.get(decision_id, self._ledger.fill_of(decision_id), self.settings.timescale)

    async def fills(self, where: TradeFilter, limit: int, cursor: int | None) -> Page[Fill]:
        self._require_books(where.portfolio)
        return self._ledger.fills(where, limit, cursor)

    async def round_trips(
        self, where: TradeFilter, limit: int, cursor: int | None
    ) -> Page[PortfolioRoundTrip]:
        self._require_books(where.portfolio)
        return self._ledger.round_trips(where, limit, cursor)

    async def evidence(self, after: int, limit: int) -> Evidence | None:
        return self._log.evidence(after, limit)

    async def events(self, limit: int, cursor: int | None, portfolio: str = MAIN) -> Page[Event]:
        self._require_books(portfolio)
        return self._ledger.events(portfolio, limit, cursor)

    async def control(self, command: Command, portfolio: str = MAIN, symbol: str | None = None) -> Obeyed:
        """The stored books change first, so a command that cannot be written has no effect."""
        market, has_ended = await self._market_now()
        if market is None or self._ledger.state(self._running_name(portfolio)) is None:
            raise Unavailable("There is no portfolio until the history is fetched. Try again in a moment.")
        steering = Steering(
            self.settings, self._plans, self._ledger, self._log, market, has_ended, self._batch_in_hand
        )
        with self._store.transaction():
            message, activities = steering.obey(command, portfolio, symbol)
            self._outbox.append(as_trades(activities))
        if self._running:
            for name in activities:
                self._running.portfolios.reload(name)
        await self._outbox.flush()
        return Obeyed(**dict(await self.portfolio(portfolio)), message=message)

    async def _market_now(self) -> tuple[MarketInfo | None, bool]:
        """The market, and whether its bars have run out. Without the feed, it is the stored one."""
        with suppress(Unavailable, TimeoutError):
            async with asyncio.timeout(_FEED_PATIENCE_S):
                return await self.peers.feed.market(), (await self.peers.feed.health()).phase == "finished"
        return self._ledger.market(), False

    def _running_name(self, name: str) -> str:
        if name not in self._plans:
            raise UserError(
                f"No portfolio called {name!r} is running. Choose among {', '.join(self._plans)}."
            )
        return name

    def _require_books(self, name: str) -> None:
        """What a portfolio did stays readable after it is taken out of the settings."""
        if name not in self._plans and self._ledger.state(name) is None:
            self._running_name(name)


def _log(activity: Activity) -> None:
    for decision in activity.decisions:
        write = log.debug if decision.action == "HOLD" else log.info
        write(
            "Decided", decision=decision.id, **decision.model_dump(include={"portfolio", "symbol", "action"})
        )
    for fill in activity.fills:
        log.info("Filled", **fill.model_dump(mode="json"), trace_id=trace_id(fill.decided_at))
    for event in activity.events:
        log.info(event.text, kind=event.kind, portfolio=event.portfolio)
