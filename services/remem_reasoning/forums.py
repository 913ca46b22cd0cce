"""The forums at work: each is taken through every batch, and its model is asked off the trading path."""

import asyncio
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import NoReturn

import numpy as np
import structlog
from prometheus_client import Counter

from remem.contracts.feed import BarBatch
from remem.contracts.peers import Peers
from remem.contracts.reasoning import RULES, DebateUpdate, SpeakerNews
from remem.contracts.trial import DEADLINE_MS, StrategyForecast
from remem.debate.engine import DebateEngine
from remem.debate.forums import Forum
from remem.debate.protocol import Agenda, Transcript
from remem.debate.schedule import Moment, moments_of
from remem.debate.transcripts import SUPERSEDED, debate_of
from remem.errors import Unavailable
from remem.llm.speaker import LlmSpeaker, Voice
from remem.llm.vectors import VectorSource
from remem.market.state import FEATURES
from remem.runtime.database import Database
from remem.runtime.outbox import Outbox
from remem.runtime.service import task_group
from remem.settings import Settings
from remem.strategies.forums import reads_the_shared_debate
from remem.turns.engine import WHOLE, TurnEngine
from remem.turns.scenes import Scenes
from remem.turns.speaker import ModelSpeaker, ModelVoice
from remem_reasoning.archive import DebateArchive
from remem_reasoning.forum_model import ForumModel
from remem_reasoning.models import Models
from remem_reasoning.sources import LiveSources, TradedDays
from remem_reasoning.trial.running import RunningTrial
from remem_reasoning.trial.store import ForecastGrounds, TrialStore

log = structlog.get_logger()

DEBATES = Counter("remem_reasoning_debates", "Shared debates held", ["speaker"])
for _kind in ("llm", RULES):
    DEBATES.labels(_kind)

_EXECUTOR_PATIENCE_S = 1.0

Commit = Callable[[], None]
"""Stores an outcome. It is called in a transaction."""


@dataclass(eq=False)
class _Session:
    engine: DebateEngine | TurnEngine
    model: ForumModel | None
    told: SpeakerNews | None = None


@dataclass(frozen=True)
class ForumParts:
    peers: Peers
    store: Database
    archive: DebateArchive
    outbox: Outbox
    models: Models
    vectors: VectorSource
    days: TradedDays
    trial: RunningTrial
    record: TrialStore


class LiveForums:
    def __init__(self, settings: Settings, parts: ForumParts) -> None:
        """Loads each forum's state from the store."""
        self._parts, self._sessions = parts, dict[str, _Session]()
        self.anonymous = True
        """Whether prompts hide symbols and price levels, as they do on any market but the real one."""
        self._scenes = Scenes(settings.timescale, LiveSources(parts.peers, settings, parts.days))
        self._due: asyncio.Queue[tuple[_Session, Agenda]] = asyncio.Queue()
        self._latest: dict[str, tuple[int, Moment]] = {}
        self.turn = asyncio.Lock()
        """Held from a change of a forum's state until it is committed."""
        self.follow(settings)

    def follow(self, settings: Settings) -> None:
        """After `Models.follow`, and with `turn` held. A forum that has changed starts afresh."""
        self._settings, models, earlier = settings, self._parts.models, self._sessions
        self._sessions = {}
        for name, forum in models.forums.items():
            was, model = earlier.get(name), models.by_portfolio.get(name)
            goes_on = was and was.engine.forum == forum and was.model is model
            self._sessions[name] = earlier.pop(name) if goes_on else self._open(forum, model)
        for name in settings.running_portfolios.keys() - models.forums.keys():
            self._parts.archive.end_debate_state(name)
        for ended in earlier.values():
            if ended.model:
                ended.model.give_up()

    def _open(self, forum: Forum, model: ForumModel | None) -> _Session:
        settings, parts = self._settings, self._parts
        state, speaker = parts.archive.debate_state(forum.portfolio), model.voice.name if model else RULES
        if forum.in_charge and (speaker, forum.version) != (state.speaker, state.version or forum.version):
            state = state.taken_over_by(speaker, forum.version)
            if model:
                model.start_a_new_bill()
        state.version = forum.version
        state.reopen(state.with_the_model)
        if model:
            model.reset()
        sources = LiveSources(parts.peers, settings, parts.days, forum.portfolio, speaker)
        given = forum, settings.debate, settings.timescale, sources
        if forum.instructions is None:
            return _Session(DebateEngine(*given, parts.vectors, state), model)
        return _Session(TurnEngine(*given, self._scenes, state), model)

    async def run(self) -> NoReturn:
        async with task_group() as calls:
            while True:
                session, agenda = await self._due.get()
                if self._is_current(session):
                    calls.create_task(self._let_speak(session, agenda))

    def _is_current(self, session: _Session) -> bool:
        return self._sessions.get(session.engine.forum.portfolio) is session

    async def step(self, batch: BarBatch) -> list[Commit]:
        """With `turn` held."""
        self._batch, moments = batch, _moments(batch)
        await self._learn_who_is_stopped()
        whole_market = self._with_stragglers(batch, moments)
        return [
            await self._step(each, batch, moments if isinstance(each.engine, DebateEngine) else whole_market)
            for each in self._sessions.values()
        ]

    async def _learn_who_is_stopped(self) -> None:
        """While the executor does not answer, what it last said holds."""
        if models := self._parts.models.by_portfolio:
            with suppress(Unavailable, TimeoutError):
                async with asyncio.timeout(_EXECUTOR_PATIENCE_S):
                    stopped = set(await self._parts.peers.executor.stopped())
                for name, model in models.items():
                    model.is_stopped = name in stopped if model.forum.in_charge else self._none_reads(stopped)

    def _none_reads(self, stopped: Collection[str]) -> bool:
        """Whether the shared debate's readers are all stopped. If it has none, whether all portfolios are."""
        running = self._settings.running_portfolios
        readers = [
            name for name, each in running.items() if reads_the_shared_debate(each.strategy, each.params)
        ]
        return all(name in stopped for name in readers or running)

    def _with_stragglers(self, batch: BarBatch, moments: list[Moment]) -> list[Moment]:
        """A turn is about every symbol. Live, one whose bar is still on its way is shown as of the last."""
        self._latest |= {each.symbol: (batch.time, each) for each in moments}
        if batch.lockstep or not moments:
            return moments
        since = batch.time - self._settings.timescale.interval
        return [moment for time, moment in self._latest.values() if time >= since]

    async def _step(self, session: _Session, batch: BarBatch, moments: list[Moment]) -> Commit:
        engine, model, regimes = session.engine, session.model, session.engine.state.regimes
        must_wait = engine.forum.in_charge and model is not None and not model.is_free
        late = self._settings.risk.is_late(batch.time, batch.now())
        update = transcript = None
        if isinstance(engine, DebateEngine):
            update = engine.review(batch.time, {bar.symbol: bar.close for bar in batch.bars})
        agenda = engine.agenda(batch.time, moments, postpone=late or must_wait)
        if agenda and model and (engine.forum.in_charge or model.is_free):
            is_a_turn = isinstance(engine, TurnEngine)
            engine.state.with_the_model = [WHOLE] if is_a_turn else [topic.symbol for topic in agenda.topics]
            model.begin()
            self._due.put_nowait((session, agenda))
        elif agenda and isinstance(engine, DebateEngine) and (topics := engine.left_to_rules(agenda)):
            transcript = await engine.debate(replace(agenda, topics=topics), None)

        def commit() -> None:
            self._tell_who_speaks(session)
            if update:
                self._parts.archive.add_reviews(update.reviews)
                self._parts.outbox.append(update)
            if transcript:
                self._conclude(session, transcript)
            if update or agenda or regimes != engine.state.regimes:
                self._parts.archive.save_debate_state(engine.forum.portfolio, engine.state)

        return commit

    async def _let_speak(self, session: _Session, agenda: Agenda) -> None:
        state, model, portfolio = session.engine.state, session.model, session.engine.forum.portfolio
        if model is None:
            raise RuntimeError("only a model is waited for")
        model.voice.anonymous = self.anonymous
        transcript = await _heard(session.engine, model, agenda)
        async with self.turn:
            if not self._is_current(session):
                self._keep_unused(transcript, portfolio)
                return
            if transcript.withheld or (model.forum.in_charge and not transcript.replied and model.silence()):
                state.reopen(state.with_the_model)
            state.with_the_model = []
            with self._parts.record.transaction() if transcript.answer else self._parts.store.transaction():
                if transcript.withheld:
                    model.give_up()
                else:
                    self._conclude(session, transcript)
                    model.finish(transcript)
                self._parts.archive.save_debate_state(portfolio, state)
                self._tell_who_speaks(session)
        await self._parts.outbox.flush()

    def _keep_unused(self, transcript: Transcript, portfolio: str) -> None:
        """It has been paid for, so it stays on the record."""
        if transcript.exchanges:
            transcript.superseded = True
            transcript.mark(SUPERSEDED)
            archive, boundary = self._parts.archive, self._settings.timescale.boundary(transcript.agenda.time)
            with self._parts.store.transaction():
                archive.add(
                    debate_of(transcript, archive.next_id(), portfolio, boundary), transcript.exchanges, []
                )

    def _news_of(self, session: _Session) -> SpeakerNews:
        silence = session.model.why_silent() if session.model else ""
        return SpeakerNews(speaker=session.engine.state.speaker, silence=silence)

    def _tell_who_speaks(self, session: _Session) -> None:
        if session.engine.forum.in_charge and (news := self._news_of(session)) != session.told:
            self._parts.outbox.append(
                DebateUpdate(portfolio=session.engine.forum.portfolio, speaker_news=news)
            )
            session.told = news

    def _conclude(self, session: _Session, transcript: Transcript) -> None:
        engine, archive, time = session.engine, self._parts.archive, transcript.agenda.time
        update = engine.conclude(transcript, self._batch.now(), number := archive.next_id())
        debate = debate_of(
            transcript, number, engine.forum.portfolio, self._settings.timescale.boundary(time)
        )
        archive.add(debate, transcript.exchanges, update.advice)
        if engine.forum.in_charge:  # an executor that has just opened new books does not know yet
            update = update.model_copy(update={"speaker_news": session.told or self._news_of(session)})
        else:
            DEBATES.labels("llm" if transcript.model_spoke else RULES).inc()
        self._parts.outbox.append(update)
        if transcript.answer and (transcript.has_a_round or self._parts.trial.last_panel.first_round):
            self._enter_scores(engine, transcript, transcript.answer.scores)
        log.debug("Debated", **debate.model_dump(include={"id", "portfolio", "speakers", "degraded"}))

    def _enter_scores(
        self, engine: DebateEngine | TurnEngine, transcript: Transcript, scores: dict[str, float]
    ) -> None:
        """A turn between two rounds has none, and only makes it an entrant."""
        time, state = transcript.agenda.time, engine.state
        forecast = StrategyForecast(
            portfolio=engine.forum.portfolio,
            version=f"{state.speaker} {state.version}",
            time=time,
            values=scores if self._batch.now() <= time + DEADLINE_MS else {},
        )
        grounds = ForecastGrounds(exchanges=transcript.exchanges) if transcript.has_a_round else None
        self._parts.trial.enter(forecast, grounds)


async def _heard(engine: DebateEngine | TurnEngine, model: ForumModel, agenda: Agenda) -> Transcript:
    match engine, model.voice, model.chat:
        case TurnEngine() as turns, ModelVoice() as voice, chat if chat:
            return await turns.hold(agenda, ModelSpeaker(voice, chat))
        case DebateEngine() as debates, Voice() as voice, chat if chat:
            return await debates.debate(agenda, LlmSpeaker(voice, chat))
    raise RuntimeError("a model without a key is never due")


def _moments(batch: BarBatch) -> list[Moment]:
    bars = [bar for bar in batch.bars if bar.state]
    states = np.array([bar.state for bar in bars]).reshape(-1, len(FEATURES))
    return moments_of([bar.symbol for bar in bars], [bar.close for bar in bars], states)
