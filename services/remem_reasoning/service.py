"""The reasoning service: debates on schedule, with language models off the trading path."""

import asyncio
from contextlib import suppress
from dataclasses import replace
from typing import Any

from prometheus_client import Gauge

from remem.contracts.common import Message, Page
from remem.contracts.embedding import Embeddings
from remem.contracts.executor import EARLIER, MAIN, TRADES
from remem.contracts.feed import BAR_BATCHES, BarBatch
from remem.contracts.reasoning import (
    DEBATE_UPDATES,
    RULES,
    SHARED,
    Advice,
    CharacterRecord,
    Debate,
    Exchange,
    ModelTest,
    Spending,
)
from remem.contracts.trial import (
    HeadToHead,
    RoundForecast,
    SkillBand,
    StrategyForecast,
    TrialStandings,
)
from remem.debate.forums import debate_read_by, llm_named
from remem.errors import Unavailable, UserError
from remem.llm.connect import import_sdk
from remem.market.panel import PanelScale
from remem.runtime.forgetting import Forgetting
from remem.runtime.outbox import Outbox
from remem.runtime.service import Context, Service, retry_until_available, together
from remem.settings.entries import EntryBook
from remem.settings.reasoning import DEFAULT_LLM, LlmSettings
from remem.times import DAY, NEVER
from remem.turns.speaker import ModelVoice
from remem_reasoning import tryout
from remem_reasoning.archive import MIGRATIONS, DebateArchive
from remem_reasoning.embedding import SharedEmbedder
from remem_reasoning.forums import ForumParts, LiveForums
from remem_reasoning.models import Models
from remem_reasoning.sources import TradedDays
from remem_reasoning.trial.forecasting import Forecasters
from remem_reasoning.trial.networks import TrialNetworks
from remem_reasoning.trial.running import RunningTrial
from remem_reasoning.trial.standings import SkillTable
from remem_reasoning.trial.store import TrialStore
from remem_reasoning.trial_models import TrialModels

SPENT = Gauge("remem_llm_spent_today", "Today's spending", ["unit"])
LIMIT = Gauge("remem_llm_daily_limit", "The daily budget", ["unit"])

_VECTORS_WAIT_S = 20.0
_TRADES_REREAD = 200
"""So many messages without a forecast may be read again after a restart. That spares a write at each bar."""


class _Forecasts(Message):
    """All that is read here of the executor's `Trades`."""

    forecasts: list[StrategyForecast] = []


class ReasoningService(Service):
    name = "reasoning"

    def __init__(self, context: Context) -> None:
        self._entries = EntryBook(context.home, context.settings)
        super().__init__(replace(context, settings=self._entries.settings))
        self._store = store = self.open_store(MIGRATIONS)
        self._archive, self._outbox = DebateArchive(store), Outbox(store, DEBATE_UPDATES, self.bus)
        self._batches = self.follow(BAR_BATCHES, BarBatch, lambda: self.peers.feed, self._on_batch)
        self._models, self._days = Models(self.settings, store, count_error=self.count_error), TradedDays()
        self._embedder = SharedEmbedder(self.settings, store, self._models.budgets[DEFAULT_LLM])
        self._forgetting = Forgetting(store, self.peers, "debates", self._forget)
        self._trades = self.follow(TRADES, _Forecasts, lambda: self.peers.executor, self._on_trades)
        self._open_trial()
        self._forums = self._load_forums()

    def _open_trial(self) -> None:
        settings, peers, store = self.settings, self.peers, self._store
        self._record = record = TrialStore(store)
        self._skill = SkillTable(record, PanelScale(settings.timescale.interval).round)
        self._trial_models = models = TrialModels(settings, self._models, self._embedder)
        self._networks = networks = TrialNetworks(settings, peers, store, self.count_error)
        forecasters = Forecasters(settings, peers, store, self._outbox, record, self._skill, models, networks)
        self._trial = RunningTrial(forecasters, self.count_error)

    def _load_forums(self) -> LiveForums:
        parts = ForumParts(
            self.peers,
            self._store,
            self._archive,
            self._outbox,
            self._models,
            self._embedder.vectors,
            self._days,
            self._trial,
            self._record,
        )
        return LiveForums(self.settings, parts)

    async def run(self) -> None:
        self._forums = forums = self._load_forums()
        market = await retry_until_available(self.peers.feed.market)
        await self._days.load(self.peers, market)
        forums.anonymous = anonymous = market.source != "exchange"
        embedder_tried = asyncio.Event()
        await together(
            self._follow_batches(embedder_tried),
            self._embedder.prepare(embedder_tried),
            self._forgetting.run(),
            self._trial.run(anonymous=anonymous),
            self._follow_trades(),
            forums.run(),
        )

    async def follow_entries(self) -> None:
        if (settings := self._entries.refresh()) is self.settings:
            return
        for name in settings.llms.keys() - self._models.providers.keys():
            await import_sdk(settings.llms[name])
        async with self._forums.turn:
            self.settings = self._entries.settings
            self._models.follow(self.settings)
            self._trial.follow(self.settings)
            self._forums.follow(self.settings)

    async def close(self) -> None:
        await self._embedder.close()
        await self._models.close()
        await super().close()

    async def _follow_batches(self, embedder_tried: asyncio.Event) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(_VECTORS_WAIT_S):
                await embedder_tried.wait()
        self.phase = "trading"
        await self._batches.run(self._settle)

    async def _follow_trades(self) -> None:
        """The executor reads this store's messages too, so a running bot's backup may have this one ahead."""
        if cursor := self._store.cursor(TRADES):
            newest = await retry_until_available(lambda: self.peers.executor.outbox(-1, 1))
            self._store.set_cursor(TRADES, min(cursor, newest[0][0] if newest else 0))
        await self._trades.run()

    async def _on_trades(self, seq: int, trades: _Forecasts) -> None:
        if trades.forecasts:
            with self._record.transaction():
                for forecast in trades.forecasts:
                    self._trial.enter(forecast)
                self._store.set_cursor(TRADES, seq)
        elif seq % _TRADES_REREAD == 0:
            self._store.set_cursor(TRADES, seq)

    async def _settle(self) -> None:
        """A replay stands still for the models and the trial, so that it equals a backtest."""
        if self.settings.exchange.lockstep:
            await self._trial.wait_until_idle()
            for model in list(self._models.by_portfolio.values()):
                await model.wait_for_its_verdict()
        await self.report_committed(self._batches.cursor, self._outbox.head)

    async def _on_batch(self, seq: int, batch: BarBatch) -> None:
        with self.handling(batch):
            await self.follow_entries()
            await self._days.take(batch)
            async with self._forums.turn:
                commits = await self._forums.step(batch)
                with self._store.transaction():
                    for commit in commits:
                        commit()
                    self._trial.take(batch)
                    self._store.set_cursor(BAR_BATCHES, seq)
        self._forgetting.reach(batch.time)
        await self._outbox.flush()

    def _forget(self, now: int) -> None:
        settings = self.settings
        days = (settings.debate.keep_days, settings.market.keep_days * settings.timescale.stretch)
        debates_before, advice_before = (now - int(count * DAY) for count in days)
        self._archive.compact(debates_before, advice_before)
        self._record.compact(debates_before)

    def degraded(self) -> list[str]:
        faults = [fault for model in self._models.by_portfolio.values() for fault in model.faults()]
        return faults + self._embedder.faults() + self._trial.faults() + self.expected()

    def expected(self) -> list[str]:
        models = self._models.by_portfolio.values()
        sentences = [pause for model in models for pause in model.pauses()]
        if not models and self.settings.llm.provider != RULES:
            sentences.append("No language model: rules speak for the characters. Set GEMINI_API_KEY for one.")
        return sentences + self._embedder.lacks() + self._networks.delays()

    def notes(self) -> list[str]:
        notes = [note for model in self._models.by_portfolio.values() for note in model.notes()]
        return notes + self._trial_models.notes() + self._models.hints()

    def unusable_replies(self) -> int:
        return sum(budget.unusable_replies for budget in self._models.budgets.values())

    async def update_gauges(self) -> None:
        spending = self._models.spending()
        SPENT.labels("calls").set(spending.today.calls)
        SPENT.labels("usd").set(spending.today.cost_usd)
        LIMIT.labels("calls").set(spending.daily_calls)
        LIMIT.labels("usd").set(spending.daily_usd)
        await self._skill.update_gauges()

    async def outbox(self, after: int, limit: int) -> list[tuple[int, str]]:
        return self._outbox.page(after, limit)

    async def embed(self, texts: list[str]) -> Embeddings:
        return await self._embedder.embed(texts)

    async def debates(
        self,
        symbol: str | None,
        start: int | None,
        end: int | None,
        limit: int,
        cursor: int | None,
        portfolio: str = MAIN,
    ) -> Page[Debate]:
        name, (first, last) = self._debate_read_by(portfolio), await self._span_of(portfolio)
        start, end = max(start or 0, first or 0), min(NEVER if end is None else end, last or NEVER)
        return self._archive.page(name, symbol, start, end, limit, cursor)

    async def debate_count(self) -> int:
        return self._archive.count(self._debate_read_by(MAIN))

    async def debate(self, debate_id: int) -> Debate | None:
        return self._archive.get(debate_id)

    async def exchanges(self, debate_id: int) -> list[Exchange]:
        return self._archive.exchanges(debate_id)

    async def advice(self, start: int, end: int, limit: int) -> list[Advice]:
        return self._archive.advice(start, end, limit)

    async def characters(self, portfolio: str = MAIN) -> list[CharacterRecord]:
        name = self._debate_read_by(portfolio)
        state, model = self._archive.debate_state(name), self._models.by_portfolio.get(name)
        voice, records = model.voice if model else None, list[CharacterRecord]()
        if isinstance(voice, ModelVoice):
            return records
        for character in self.settings.debate.characters:
            speakers = [voice.name_for(character)] if voice else []
            speakers += [RULES] if name == SHARED or not model else []
            records += [state.describe(character, speaker) for speaker in speakers]
        return records

    async def skill(self) -> TrialStandings:
        try:
            panel = await self.peers.feed.panel()
        except Unavailable as error:
            panel = self._trial.last_panel.model_copy(update={"trouble": str(error)})
        return await self._skill.standings(panel)

    async def bands(self, points: int) -> list[SkillBand]:
        return await self._skill.bands(points)

    async def head_to_head(self, name: str, other: str) -> HeadToHead:
        return await self._skill.head_to_head(name, other)

    async def forecasts(
        self, entrant: str | None, start: int | None, end: int | None, limit: int, cursor: int | None
    ) -> Page[RoundForecast]:
        page, items = self._record.page(entrant, start, end, limit, cursor), []
        for forecast in page.items:
            items.append(self._record.opened(forecast))
            await asyncio.sleep(0)
        return Page(items=items, next_cursor=page.next_cursor)

    async def forecast(self, forecast_id: int) -> RoundForecast | None:
        forecast = self._record.get(forecast_id)
        return None if forecast is None else self._record.opened(forecast)

    async def forecast_exchanges(self, forecast_id: int) -> list[Exchange]:
        return self._record.grounds(forecast_id).exchanges

    async def spending(self) -> Spending:
        return self._models.spending()

    async def bill(self, portfolio: str, start: int, end: int) -> float:
        return self._archive.bill(portfolio.partition(EARLIER)[0], start, end)

    async def try_model(self, name: str, table: dict[str, Any] | None, key: str) -> ModelTest:
        settings = self._entries.refresh()
        if table is not None:
            return await tryout.try_model(
                name, LlmSettings.model_validate(table | {"api_key": key}), settings
            )
        if name not in (DEFAULT_LLM, *settings.llms):
            raise UserError(
                f"There is no model {name!r}. Choose among {', '.join([DEFAULT_LLM, *settings.llms])}."
            )
        return await tryout.try_model(name, llm_named(name, settings), settings)

    async def export_debates(self, limit: int, cursor: int | None, portfolio: str = MAIN) -> Page[str]:
        return self._archive.export(
            self._debate_read_by(portfolio), limit, cursor, *await self._span_of(portfolio)
        )

    async def _span_of(self, portfolio: str) -> tuple[int | None, int | None]:
        """A portfolio's standings keep their debates under one name. Without the executor, all are shown."""
        if self._debate_read_by(portfolio) != SHARED:
            with suppress(Unavailable):
                return await self.peers.executor.turns_span(portfolio)
        return None, None

    def _debate_read_by(self, portfolio: str) -> str:
        running, name = self.settings.running_portfolios, debate_read_by(portfolio, self.settings)
        if portfolio in running or self._archive.count(name):
            return name
        if portfolio.partition(EARLIER)[0] in running:  # an earlier standing that held none of its own
            return SHARED
        raise UserError(f"There is no portfolio {portfolio!r}. Choose among {', '.join(running)}.")
