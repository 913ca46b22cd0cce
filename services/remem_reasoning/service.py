"""The reasoning service: debates on schedule, with language models off the trading path."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import NoReturn

import numpy as np
import structlog
from prometheus_client import Counter, Gauge

from remem.contracts.common import Message, Page
from remem.contracts.embedding import Embeddings
from remem.contracts.executor import MAIN, TRADES
from remem.contracts.feed import BAR_BATCHES, BarBatch
from remem.contracts.reasoning import (
    DEBATE_UPDATES,
    RULES,
    SHARED,
    Advice,
    CharacterRecord,
    Debate,
    DebateUpdate,
    Exchange,
    SpeakerNews,
    Spending,
)
from remem.contracts.trial import (
    HeadToHead,
    RoundForecast,
    SkillBand,
    StrategyForecast,
    TrialStandings,
)
from remem.debate.engine import DebateEngine
from remem.debate.forums import Forum, debate_read_by, forums
from remem.debate.protocol import Agenda, Transcript
from remem.debate.schedule import Moment, moments_of
from remem.debate.transcripts import debate_of
from remem.errors import Unavailable, UserError
from remem.market.panel import PanelScale
from remem.market.state import FEATURES
from remem.runtime.forgetting import Forgetting
from remem.runtime.outbox import Outbox
from remem.runtime.service import Context, Service, retry_until_available, together
from remem.settings.reasoning import DEFAULT_LLM
from remem.times import DAY
from remem_reasoning.archive import MIGRATIONS, DebateArchive
from remem_reasoning.embedding import SharedEmbedder
from remem_reasoning.forum_model import ForumModel
from remem_reasoning.models import Models
from remem_reasoning.sources import LiveSources, TradedDays
from remem_reasoning.trial.forecasting import Forecasters
from remem_reasoning.trial.networks import TrialNetworks
from remem_reasoning.trial.running import RunningTrial
from remem_reasoning.trial.standings import SkillTable
from remem_reasoning.trial.store import TrialStore
from remem_reasoning.trial_models import TrialModels

log = structlog.get_logger()

DEBATES = Counter("remem_reasoning_debates", "Shared debates held", ["speaker"])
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
        super().__init__(context)
        self._store = store = self.open_store(MIGRATIONS)
        self._archive, self._outbox = DebateArchive(store), Outbox(store, DEBATE_UPDATES, self.bus)
        self._batches = self.follow(BAR_BATCHES, BarBatch, lambda: self.peers.feed, self._on_batch)
        self._models, self._days = Models(self.settings, store), TradedDays()
        self._embedder = SharedEmbedder(self.settings, store, self._models.budgets[DEFAULT_LLM])
        self._forgetting = Forgetting(store, self.peers, "debates", self._forget)
        self._trades = self.follow(TRADES, _Forecasts, lambda: self.peers.executor, self._on_trades)
        self._open_trial()
        self._turn = asyncio.Lock()
        """Held from a change of a debate's state until it is committed."""
        self._load()
        for kind in ("llm", RULES):
            DEBATES.labels(kind)
        for budget in self._models.budgets.values():
            budget.failure_watchers.append(self.count_error)

    def _open_trial(self) -> None:
        settings, peers, store = self.settings, self.peers, self._store
        self._record = record = TrialStore(store)
        self._skill = SkillTable(record, PanelScale(settings.timescale.interval).round)
        self._trial_models = models = TrialModels(settings, self._models, self._embedder)
        self._networks = networks = TrialNetworks(settings, peers, store, self.count_error)
        forecasters = Forecasters(settings, peers, store, self._outbox, record, self._skill, models, networks)
        self._trial = RunningTrial(forecasters, self.count_error)

    def _load(self) -> None:
        self._told: dict[str, SpeakerNews] = {}
        self._engines = {forum.portfolio: self._engine(forum) for forum in forums(self.settings)}
        for model in self._models.by_portfolio.values():
            model.reset()

    def _engine(self, forum: Forum) -> DebateEngine:
        settings, model = self.settings, self._models.by_portfolio.get(forum.portfolio)
        state = self._archive.debate_state(forum.portfolio)
        if forum.in_charge and (speaker := model.voice.name if model else RULES) != state.speaker:
            state = state.taken_over_by(speaker)
            if model:
                model.start_a_new_bill()
        state.reopen(state.with_the_model)
        sources = LiveSources(self.peers, settings, self._days, forum.portfolio)
        return DebateEngine(
            forum, settings.debate, settings.timescale, sources, self._embedder.vectors, state
        )

    async def run(self) -> None:
        self._load()
        market = await retry_until_available(self.peers.feed.market)
        await self._days.load(self.peers, market)
        models, embedder_tried = self._models.by_portfolio.values(), asyncio.Event()
        anonymous = market.source != "exchange"
        for model in models:
            model.voice.anonymous = anonymous
        await together(
            self._follow_batches(embedder_tried),
            self._embedder.prepare(embedder_tried),
            self._forgetting.run(),
            self._trial.run(anonymous=anonymous),
            self._follow_trades(),
            *map(self._let_speak, models),
        )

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
            for model in self._models.by_portfolio.values():
                await model.wait_for_its_verdict()
        await self.report_committed(self._batches.cursor, self._outbox.head)

    async def _on_batch(self, seq: int, batch: BarBatch) -> None:
        with self.handling(batch):
            await self._days.take(batch)
            async with self._turn:
                self._batch, moments = batch, _moments(batch)
                commits = [await self._step(engine, batch, moments) for engine in self._engines.values()]
                with self._store.transaction():
                    for commit in commits:
                        commit()
                    self._trial.take(batch)
                    self._store.set_cursor(BAR_BATCHES, seq)
        self._forgetting.reach(batch.time)
        await self._outbox.flush()

    async def _step(self, engine: DebateEngine, batch: BarBatch, moments: list[Moment]) -> Callable[[], None]:
        """Take one forum through a batch. Answers what stores the outcome, to be called in a transaction."""
        model, regimes = self._models.by_portfolio.get(engine.forum.portfolio), engine.state.regimes
        must_wait = engine.forum.in_charge and model is not None and not model.is_free
        late = self.settings.risk.is_late(batch.time, batch.now())
        update = engine.review(batch.time, {bar.symbol: bar.close for bar in batch.bars})
        agenda = engine.agenda(batch.time, moments, postpone=late or must_wait)
        for_rules = agenda and _delegate(agenda, engine, model)
        transcript = await engine.debate(for_rules, None) if for_rules else None

        def commit() -> None:
            self._tell_who_speaks(engine)
            if update:
                self._archive.add_reviews(update.reviews)
                self._outbox.append(update)
            if transcript:
                self._conclude(engine, transcript)
            if update or agenda or regimes != engine.state.regimes:
                self._archive.save_debate_state(engine.forum.portfolio, engine.state)

        return commit

    async def _let_speak(self, model: ForumModel) -> NoReturn:
        engine = self._engines[model.forum.portfolio]
        while True:
            transcript = await engine.debate(await model.agendas.get(), model.speaker)
            async with self._turn:
                if engine.forum.in_charge and not transcript.exchanges and model.silence():
                    engine.state.reopen(engine.state.with_the_model)
                engine.state.with_the_model = []
                with self._store.transaction():
                    self._conclude(engine, transcript)
                    self._archive.save_debate_state(engine.forum.portfolio, engine.state)
                    model.finish(transcript)
                    self._tell_who_speaks(engine)
            await self._outbox.flush()

    def _tell_who_speaks(self, engine: DebateEngine) -> None:
        portfolio, model = engine.forum.portfolio, self._models.by_portfolio.get(engine.forum.portfolio)
        if engine.forum.in_charge:
            news = SpeakerNews(speaker=engine.state.speaker, silence=model.why_silent() if model else "")
            if news != self._told.get(portfolio):
                self._outbox.append(DebateUpdate(portfolio=portfolio, speaker_news=news))
                self._told[portfolio] = news

    def _conclude(self, engine: DebateEngine, transcript: Transcript) -> None:
        time, settings, number = transcript.agenda.time, self.settings, self._archive.next_id()
        update = engine.conclude(transcript, self._batch.now(), number)
        debate = debate_of(transcript, number, engine.forum.portfolio, settings.timescale.boundary(time))
        self._archive.add(debate, transcript.exchanges, update.advice)
        self._outbox.append(update)
        if not engine.forum.in_charge:
            DEBATES.labels("llm" if transcript.model_spoke else RULES).inc()
        log.debug("Debated", **debate.model_dump(include={"id", "portfolio", "speakers", "degraded"}))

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
        return self._archive.page(self._debate_read_by(portfolio), symbol, start, end, limit, cursor)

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
        records = []
        for character in self.settings.debate.characters:
            speakers = [model.voice.name_for(character)] if model else []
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

    async def export_debates(self, limit: int, cursor: int | None, portfolio: str = MAIN) -> Page[str]:
        return self._archive.export(self._debate_read_by(portfolio), limit, cursor)

    def _debate_read_by(self, portfolio: str) -> str:
        running = self.settings.running_portfolios
        if portfolio not in running and not self._archive.count(portfolio):
            raise UserError(f"There is no portfolio {portfolio!r}. Choose among {', '.join(running)}.")
        return debate_read_by(portfolio, self.settings)


def _delegate(agenda: Agenda, engine: DebateEngine, model: ForumModel | None) -> Agenda | None:
    """Give the debate to the model if it can take it. Answers what is left for the rules."""
    if model and (engine.forum.in_charge or model.is_free):
        engine.state.with_the_model = [topic.symbol for topic in agenda.topics]
        model.begin(agenda)
        return None
    topics = engine.left_to_rules(agenda)
    return replace(agenda, topics=topics) if topics else None


def _moments(batch: BarBatch) -> list[Moment]:
    bars = [bar for bar in batch.bars if bar.state]
    states = np.array([bar.state for bar in bars]).reshape(-1, len(FEATURES))
    return moments_of([bar.symbol for bar in bars], [bar.close for bar in bars], states)
