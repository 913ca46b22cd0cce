"""The reasoning service: debates on schedule, with a language model off the trading path."""

import asyncio
from contextlib import suppress
from dataclasses import replace
from typing import NoReturn

import numpy as np
import structlog
from prometheus_client import Counter, Gauge

from remem.contracts.common import Health, Page
from remem.contracts.embedding import Embeddings
from remem.contracts.feed import BAR_BATCHES, BarBatch
from remem.contracts.memory import Briefing, BriefingRequest
from remem.contracts.reasoning import DEBATE_UPDATES, RULES, Advice, CharacterRecord, Debate, Spending
from remem.debate.engine import DebateEngine
from remem.debate.protocol import Agenda, Transcript
from remem.debate.schedule import UNCLEAR, Moment, clear_regimes
from remem.debate.wording import fixed_texts
from remem.errors import Unavailable
from remem.llm.budget import Budget
from remem.llm.client import RateLimitedClient
from remem.llm.connect import open_provider
from remem.llm.encoders import HashingEncoder, RemoteEncoder, open_encoder
from remem.llm.speaker import GuardedChat, LlmSpeaker
from remem.llm.vectors import VectorSource
from remem.runtime.outbox import Outbox
from remem.runtime.service import Context, Service, retry_until_available, together
from remem.times import DAY
from remem_reasoning.archive import MIGRATIONS, Archive

log = structlog.get_logger()

DEBATES = Counter("remem_reasoning_debates", "Debates held", ["speaker"])
SPENT = Gauge("remem_llm_spent_today", "Today's spending", ["unit"])
LIMIT = Gauge("remem_llm_daily_limit", "The daily budget", ["unit"])

_BRIEF_TIMEOUT_S = 5.0
_VECTORS_WAIT_S = 20.0
_VECTORS_RETRY_S = 60.0


class ReasoningService(Service):
    name = "reasoning"

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        llm, self._scale = self.settings.llm, self.settings.timescale
        self._store = store = self.open_store(MIGRATIONS)
        self._archive, self._outbox = Archive(store), Outbox(store, DEBATE_UPDATES, self.bus)
        self._batches = self.follow(BAR_BATCHES, BarBatch, lambda: self.peers.feed, self._on_batch)
        self._budget = Budget(llm, store)
        self._client = RateLimitedClient("debates", llm, self._budget)
        self._provider = open_provider(llm) if llm.enabled else None
        self._chat = GuardedChat(self._provider, self._client, llm) if self._provider else None
        encoder = open_encoder(self.settings, lambda: RateLimitedClient("embeddings", llm, self._budget))
        kept = store.get("fixed_vectors", {})
        self._vectors = VectorSource(encoder, kept.get(encoder.model))
        self._turn = asyncio.Lock()
        """Held from a change of the minutes until it is committed."""
        self._reset()
        for kind in ("llm", RULES):
            DEBATES.labels(kind)

    def _reset(self) -> None:
        debate_state = self._archive.debate_state()
        self._debates = DebateEngine(
            self.settings.debate, self._scale, self, vectors=self._vectors, debate_state=debate_state
        )
        self._for_the_model: asyncio.Queue[Agenda] = asyncio.Queue()
        self._model_is_busy = False
        self._last_problem = ""

    async def run(self) -> None:
        self._reset()
        market = await retry_until_available(self.peers.feed.market)
        tried = asyncio.Event()

        async def follow() -> None:
            with suppress(TimeoutError):
                async with asyncio.timeout(_VECTORS_WAIT_S):
                    await tried.wait()
            self.phase = "trading"
            await self._batches.run(lambda: self.report_committed(self._batches.cursor, self._outbox.head))

        await together(
            follow(), self._embed_fixed_texts(tried), self._let_model_speak(market.source != "exchange")
        )

    async def close(self) -> None:
        await self._vectors.encoder.close()
        if self._provider:
            await self._provider.close()
        await super().close()

    async def _embed_fixed_texts(self, tried: asyncio.Event) -> None:
        while True:
            with suppress(Unavailable):
                await self._vectors.prepare(fixed_texts(self.settings.debate.characters))
                self._store.put("fixed_vectors", {self._vectors.encoder.model: self._vectors.fixed})
                tried.set()
                return
            tried.set()
            await asyncio.sleep(_VECTORS_RETRY_S)

    async def brief(self, boundary: int, requests: list[BriefingRequest]) -> list[Briefing]:
        """A live debate goes on without memory. A replay waits for it, and so equals a backtest."""
        if self.settings.exchange.lockstep:
            return await retry_until_available(lambda: self.peers.memory.brief(boundary, requests))
        try:
            async with asyncio.timeout(_BRIEF_TIMEOUT_S):
                return await self.peers.memory.brief(boundary, requests)
        except TimeoutError:
            raise Unavailable("Memory is slow.") from None

    async def _on_batch(self, seq: int, batch: BarBatch) -> None:
        with self.handling(batch):
            async with self._turn:
                self._batch, debates = batch, self._debates
                regimes = [schedule.regime for schedule in debates.debate_state.schedules.values()]
                late = self.settings.risk.is_late(batch.time, batch.now())
                update, agenda = debates.observe(batch.time, _moments(batch), late=late)
                for_rules = agenda and self._delegate(agenda)
                transcript = await debates.debate(for_rules, None) if for_rules else None
                with self._store.transaction():
                    if update:
                        self._archive.add_reviews(update.reviews)
                        self._outbox.append(update)
                    if transcript:
                        self._conclude(transcript)
                    if (
                        update
                        or agenda
                        or regimes
                        != [schedule.regime for schedule in debates.debate_state.schedules.values()]
                    ):
                        self._archive.save_debate_state(debates.debate_state)
                    self._store.set_cursor(BAR_BATCHES, seq)
        await self._outbox.flush()

    def _delegate(self, agenda: Agenda) -> Agenda | None:
        """Give the debate to the model if it can take it. Answers what is left for the rules."""
        turns = len(self.settings.debate.characters)
        if self._chat and not self._model_is_busy and self._client.on_pace and self._chat.can_afford(turns):
            self._model_is_busy = True
            self._for_the_model.put_nowait(agenda)
            return None
        topics = self._debates.left_to_rules(agenda)
        return replace(agenda, topics=topics) if topics else None

    async def _let_model_speak(self, anonymous: bool) -> NoReturn:
        model = self.settings.llm.model
        speaker = LlmSpeaker(self._chat, model, self._scale, anonymous=anonymous) if self._chat else None
        while True:
            transcript = await self._debates.debate(await self._for_the_model.get(), speaker)
            async with self._turn:
                with self._store.transaction():
                    self._conclude(transcript)
                    self._archive.save_debate_state(self._debates.debate_state)
            self._model_is_busy = False
            self._last_problem = "" if transcript.model_spoke else "its last replies could not be used"
            await self._outbox.flush()

    def _conclude(self, transcript: Transcript) -> None:
        time, settings = transcript.agenda.time, self.settings
        update = self._debates.conclude(transcript, self._batch.now())
        number = self._debates.debate_state.debates
        self._archive.add(number, self._scale.boundary(time), transcript, update.advice)
        days = (settings.debate.keep_days, settings.market.keep_days * self._scale.stretch)
        self._archive.compact(*(time - int(count * DAY) for count in days))
        self._outbox.append(update)
        kind = "llm" if transcript.model_spoke else RULES
        DEBATES.labels(kind).inc()
        log.debug("Debated", debate=number, speaker=kind, degraded=transcript.degraded)

    def degraded(self) -> list[str]:
        sentences, llm = [], self.settings.llm
        if self._chat is None:
            if llm.provider != RULES:
                sentences.append(
                    "No language model: rules speak for the characters. Set GEMINI_API_KEY for one."
                )
        elif (
            why := self._chat.obstacle(len(self.settings.debate.characters))
            or self._client.failure
            or self._last_problem
        ):
            sentences.append(f"Rules stand in for {llm.model}: {why}.")
        if self._vectors.failure:
            sentences.append(f"New text is not being embedded: {self._vectors.failure}.")
        if isinstance(self._vectors.encoder, HashingEncoder) and self.settings.embedding.provider == "auto":
            sentences.append(
                'No embedding model: notes match by words alone. Set embedding.provider = "local".'
            )
        return sentences

    async def health(self) -> Health:
        spending = self._budget.spending()
        SPENT.labels("calls").set(spending.today.calls)
        SPENT.labels("usd").set(spending.today.cost_usd)
        LIMIT.labels("calls").set(spending.daily_calls)
        LIMIT.labels("usd").set(spending.daily_usd)
        return await super().health()

    async def outbox(self, after: int, limit: int) -> list[tuple[int, str]]:
        return self._outbox.page(after, limit)

    async def embed(self, texts: list[str]) -> Embeddings:
        encoder = self._vectors.encoder
        if not self._vectors.name or not self._vectors.fixed:
            raise Unavailable("The embedder is not ready.")
        costs = isinstance(encoder, RemoteEncoder) and not all(map(self._vectors.known, texts))
        if costs and not self._budget.on_pace("embeddings"):
            raise Unavailable("Embeddings are waiting for their share of the budget.")
        return Embeddings(embedder=self._vectors.name, vectors=await self._vectors.embed(texts, []))

    async def debates(
        self, symbol: str | None, start: int | None, end: int | None, limit: int, cursor: int | None
    ) -> Page[Debate]:
        return self._archive.page(symbol, start, end, limit, cursor)

    async def debate(self, debate_id: int) -> Debate | None:
        return self._archive.get(debate_id)

    async def advice(self, start: int, end: int, limit: int) -> list[Advice]:
        return self._archive.advice(start, end, limit)

    async def characters(self) -> list[CharacterRecord]:
        records = []
        for character in self.settings.debate.characters:
            for speaker in (character.model or self.settings.llm.model, RULES) if self._chat else (RULES,):
                record = self._debates.debate_state.record(character.name, speaker)
                traits = character.model_dump(include={"name", "risk_attitude", "focus"})
                score = {"calls": record.calls, "right": record.right, "weight": record.weight}
                records.append(CharacterRecord.model_validate(traits | score | {"speaker": speaker}))
        return records

    async def spending(self) -> Spending:
        return self._budget.spending()

    async def export_debates(self, limit: int, cursor: int | None) -> Page[str]:
        return self._archive.export(limit, cursor)


def _moments(batch: BarBatch) -> list[Moment]:
    states = [bar.state for bar in batch.bars if bar.state]
    regimes = iter(clear_regimes(np.array(states)).tolist() if states else ())
    return [
        Moment(bar.symbol, bar.close, bar.state, next(regimes) if bar.state else UNCLEAR)
        for bar in batch.bars
    ]
