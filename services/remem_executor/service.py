"""The executor service: one committed decision for each portfolio, symbol and bar."""

import asyncio
import sqlite3
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

import structlog

from remem.contracts.answers import ForecastReceipt, TargetsReceipt, TargetsRequest
from remem.contracts.executor import MAIN, TRADES, Activity, Command, Holdings, Obeyed, Trades
from remem.contracts.feed import BAR_BATCHES, BarBatch, MarketInfo, fetch_candles, trace_id
from remem.contracts.reasoning import DEBATE_UPDATES, DebateUpdate
from remem.errors import Unavailable, UserError
from remem.market.candles import Candles
from remem.policy.slow.policy import cut_in_force
from remem.runtime.outbox import Outbox
from remem.runtime.service import Context, retry_until_available, together
from remem.settings.entries import EntryBook
from remem.strategies.data import MarketData, sentiment_reading
from remem.strategies.hybrid import TOO_FEW_DAYS
from remem.strategies.relay import RelayedAnswer
from remem.times import DAY
from remem_executor import metrics
from remem_executor.advice import AdviceStore
from remem_executor.agents import OutsideAgents
from remem_executor.audit import audit_balances
from remem_executor.books import Bookkeeper
from remem_executor.checkpoint_watch import CheckpointWatch
from remem_executor.forecasts import Forecasting
from remem_executor.market_watch import MarketWatch
from remem_executor.panel_watch import PanelWatch
from remem_executor.plans import plan_portfolios
from remem_executor.portfolios import Portfolios
from remem_executor.series_watch import SeriesWatch
from remem_executor.steering import Steering
from remem_executor.step_record import as_trades
from remem_executor.trading import Trading

log = structlog.get_logger()

_MISSING = {
    "memory": "The last decisions were made without memory.",
    "slow_memory": "The last decisions were made without slow memory.",
    "strategy": "The last decisions were made without a signal from the debate.",
    "embedding": "The signal's embedding is masked until retraining: the policy learnt another embedder's.",
}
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
    agents: OutsideAgents


class ExecutorService(Bookkeeper):
    name = "executor"

    def __init__(self, context: Context) -> None:
        self._entries = entries = EntryBook(context.home, context.settings)
        super().__init__(replace(context, settings=entries.settings), plan_portfolios(entries.settings))
        self._outbox = Outbox(self._store, TRADES, self.bus)
        self._checkpoints = CheckpointWatch(self.home.checkpoint, self.settings.prior)
        self._batches = self.follow(BAR_BATCHES, BarBatch, lambda: self.peers.feed, self._on_batch)
        self._debates = self.follow(
            DEBATE_UPDATES, DebateUpdate, lambda: self.peers.reasoning, self._on_debate
        )
        self._running: _Running | None = None
        self._batch_in_hand: BarBatch | None = None
        self._clock: BarBatch | None = None
        """The newest batch that it knows of, which tells the market's time."""
        self._traded_until = 0
        self._between_batches = asyncio.Lock()
        """Held through each batch, so that no portfolio comes or goes within one."""
        self._turn = asyncio.Lock()
        """Held while answers are on their way to the books, which a forecast's state must not overtake."""
        self._missing: set[str] = set()
        self._awaits_refit = False

    @property
    def _need_policy(self) -> list[str]:
        return [name for name, plan in self._plans.items() if plan.traits.needs_policy]

    async def run(self) -> None:
        if fault := next(audit_balances(self._store), None):
            raise UserError(f"The books do not balance, so trading has stopped. {fault} Run `remem verify`.")
        self._running, self._advice = None, AdviceStore(self._store)
        async with self._between_batches:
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
        self._traded_until = max(state.time for state in self._ledger.states().values())
        watch.data.every_lean, panel = self._advice.leans, PanelWatch(self.peers.feed, watch.data)
        trading = Trading(self._plans, portfolios, watch.data, self.settings, self.count_error)
        if trading.processes:
            await panel.load()
        forecasting = Forecasting(
            self._plans,
            trading.processes,
            portfolios,
            panel,
            watch.data,
            self._store,
            self._outbox,
            self._turn,
        )
        for _, newest in await retry_until_available(lambda: self.peers.feed.outbox(-1, 1)):
            self._clock = BarBatch.model_validate_json(newest)
        agents = OutsideAgents(self._store, portfolios, watch.data)
        return _Running(watch, portfolios, trading, series, panel, forecasting, agents)

    async def _follow_market(self, watch: MarketWatch, market: MarketInfo) -> None:
        """As far as any books have come, since those of `main` may have been opened anew."""
        decided_at: dict[str, int] = defaultdict(int)
        for state in self._ledger.states().values():
            for symbol, holding in state.holdings.items():
                decided_at[symbol] = max(decided_at[symbol], holding.decided_at)
        await watch.load(market, decided_at)
        self._ledger.save_market(market)

    async def _wait_for_a_first_policy(self, running: _Running) -> None:
        """Wait only at the first start, so that all portfolios begin on one bar. Later, stops must run."""
        await self._refresh_policy(running)
        while self._need_policy and not running.watch.data.policy() and not self._traded_until:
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
        sentences += filter(None, [self._checkpoints.refusal, *self._entries.troubles])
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
        if not self._running or self.phase != "trading":
            return {}
        waiting = [] if self._running.watch.data.policy() else self._need_policy
        return dict.fromkeys(waiting, "There is no trained model yet.") | self._running.trading.troubles

    async def update_gauges(self) -> None:
        states = self._running.portfolios.states if self._running else self._states()
        metrics.gauge(states, self._plans, self._troubles())

    async def _on_debate(self, seq: int, update: DebateUpdate) -> None:
        """A new speaker comes first, so that its advice is not forgotten with its predecessor's."""
        portfolios = self._loaded().portfolios
        with self._store.transaction():
            if update.speaker_news:
                portfolios.adopt_speaker(update.portfolio, update.speaker_news.speaker)
            self._advice.take(update)
            if update.answer:
                portfolios.post(update.portfolio, update.answer)
            self._store.set_cursor(DEBATE_UPDATES, seq)

    def _loaded(self) -> _Running:
        if self._running is None:
            raise RuntimeError("messages are followed only once the portfolios are loaded")
        return self._running

    async def _on_batch(self, seq: int, batch: BarBatch) -> None:
        async with self._between_batches:
            self._follow_entries()
            await self._trade(self._loaded(), seq, batch)

    async def _trade(self, running: _Running, seq: int, batch: BarBatch) -> None:
        self._batch_in_hand = batch
        if not self._clock or batch.sent_at >= self._clock.sent_at:
            self._clock = batch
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
                running.forecasting.note_announced(batch)
                self._store.set_cursor(BAR_BATCHES, seq)

    def _sentiment(self, batch: BarBatch) -> float | None:
        for item in batch.news:
            if item.kind == "sentiment":
                self._store.put("sentiment", sentiment_reading(item.text))
        reading: float | None = self._store.get("sentiment")
        return reading

    async def _catch_up_across_gaps(self, running: _Running, batch: BarBatch) -> None:
        """Give each portfolio the bars that no batch carried, or that came while it was not running."""
        feed, interval = self.peers.feed, running.watch.market.interval
        fetched: dict[tuple[str, int], Candles] = {}
        for name in self._plans:
            for symbol, since in (gaps := running.portfolios.behind(name, batch).items()):
                if (symbol, since) not in fetched:
                    span = since - interval, batch.time - interval
                    fetched[symbol, since] = await fetch_candles(feed, symbol, interval, *span)
            if gaps:
                with self._store.transaction():
                    missed = [fetched[gap] for gap in gaps]
                    trades = as_trades({name: running.portfolios.catch_up(name, missed, batch.time)})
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
            if batch.round and (forecasts := running.agents.release_forecasts(batch.round, self._plans)):
                trades = trades.model_copy(update={"forecasts": forecasts})
            if trades.activities or trades.forecasts:
                self._outbox.append(trades)
            if is_last:
                self._log.compact(batch.time - keep_holds)
            if is_last and seq is not None:
                self._store.set_cursor(BAR_BATCHES, seq)
        if batch.bars:
            self._traded_until = max(self._traded_until, batch.time)
        if decisions := trades.of(MAIN).decisions:
            self._missing = {name for decision in decisions for name in decision.missing}
        metrics.count(trades.of(MAIN), batch, is_last and bool(batch.bars))
        await self._outbox.flush()
        for activity in trades.activities.values():
            _log(activity)

    async def outbox(self, after: int, limit: int) -> list[tuple[int, str]]:
        return self._outbox.page(after, limit)

    async def holdings(self, name: str, time: int, speaker: str) -> Holdings | None:
        """Books that were opened after that bar was traded will never see it."""
        state = self._running.portfolios.states.get(name) if self._running else None
        has_come = ((state and state.time) or self._traded_until) >= time
        if not (self._running and has_come) or (state and state.speaker not in ("", speaker)):
            raise Unavailable("The executor has not come that far yet.")
        return self._running.portfolios.holdings(name) if state else None

    async def stopped(self) -> list[str]:
        states = self._running.portfolios.states if self._running else self._states()
        return [name for name, state in states.items() if state.is_stopped]

    async def post_targets(self, portfolio: str, request: TargetsRequest) -> TargetsReceipt:
        running = self._running_for_an_agent(portfolio)
        try:
            with self._store.transaction():
                return running.agents.take_targets(portfolio, request, self._market_time(running))
        except sqlite3.Error:
            running.portfolios.reload(portfolio)  # an answer that was not stored must not be traded
            raise

    async def post_forecast(self, portfolio: str, scores: dict[str, float]) -> ForecastReceipt:
        panel = await self.peers.feed.panel()
        running = self._running_for_an_agent(portfolio)
        with self._store.transaction():
            return running.agents.take_forecast(portfolio, scores, panel, self._market_time(running))

    def _running_for_an_agent(self, name: str) -> _Running:
        if not (plan := self._plans[self._running_name(name)]).traits.is_external:
            raise UserError(
                f'Portfolio {name} is run by {plan.label}. Only one with strategy = "external" takes an '
                "agent's targets and forecasts."
            )
        if self._running is None or self.phase != "trading":
            raise Unavailable("The bot is not trading yet. Try again in a moment.")
        return self._running

    def _market_time(self, running: _Running) -> int:
        return self._clock.now() if self._clock else running.watch.market.watermark

    async def follow_entries(self) -> None:
        async with self._between_batches:
            self._follow_entries()

    def _follow_entries(self) -> None:
        """The portfolios of the settings file keep the plans that they started with."""
        if (settings := self._entries.refresh()) is self.settings:
            return
        plans = plan_portfolios(settings, self._plans)
        if self._running:
            with self._store.transaction():
                self._running.portfolios.follow(plans)
        metrics.forget(self._plans.keys() - plans.keys())
        self.settings, self._plans = settings, plans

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


def _log(activity: Activity) -> None:
    """A hundred portfolios may trade on one bar, so of the others' decisions only the fills are told."""
    for each in activity.decisions:
        write = log.info if each.action != "HOLD" and each.portfolio == MAIN else log.debug
        write("Decided", decision=each.id, portfolio=each.portfolio, symbol=each.symbol, action=each.action)
    for fill in activity.fills:
        log.info("Filled", **fill.model_dump(mode="json"), trace_id=trace_id(fill.decided_at))
    for event in activity.events:
        log.info(event.text, kind=event.kind, portfolio=event.portfolio)
