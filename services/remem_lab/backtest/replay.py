"""Runs memory and a debate engine over past bars, as the services would."""

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator, Callable, Collection, Coroutine, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

import numpy as np

from remem.contracts.embedding import Embeddings
from remem.contracts.executor import Holdings
from remem.contracts.memory import RECALL_FEATURES, Briefing, BriefingRequest, Note
from remem.contracts.reasoning import Advice, DebateUpdate
from remem.debate.engine import DebateEngine
from remem.debate.evidence import BLANK
from remem.debate.panels import Panel
from remem.debate.protocol import Transcript
from remem.debate.speakers import Speaker
from remem.debate.wording import fixed_texts
from remem.errors import Unavailable, UserError
from remem.llm.encoders import open_encoder
from remem.llm.vectors import VectorSource
from remem.market.candles import Bools, Candles, Ints
from remem.market.daily import daily_bars
from remem.market.frame import FeatureFrame
from remem.market.slow import SlowFrame
from remem.market.slow_frames import SlowFrames
from remem.memory.bank import MemoryBank
from remem.policy.history import PolicyInputs
from remem.policy.training.samples import sampled
from remem.progress import Report, silent
from remem.settings import Settings
from remem.times import NEVER
from remem_lab.rule_replay.replay import RuleReplay, boundaries_of

T = TypeVar("T")

_STEPS_A_SPAN = 240

Listener = Callable[[DebateUpdate, Transcript | None], None]
"""Is told of each debate, and of each review."""


@dataclass(frozen=True)
class HistoricalReplay:
    settings: Settings
    notes: Sequence[Note] = ()
    speaker: Speaker | None = None
    """None: the rules."""
    vectors: VectorSource | None = None
    """None: an embedder that costs nothing."""
    remembers: bool = True
    report: Report = field(default=silent, compare=False)
    history: Sequence[Candles] = ()
    """Daily bars, of any symbol and date."""
    listener: Listener | None = None

    def run(
        self, frames: Sequence[FeatureFrame], start: int = 0, every_bar_from: int = NEVER
    ) -> list[PolicyInputs]:
        """The shared debate, and the policy's inputs.

        Bars that open before `start` only fill memory. Until `every_bar_from`, recall is for training.
        """
        if (
            self.speaker
            or self.listener
            or not self.remembers
            or any(map(_is_a_shared_reflection, self.notes))
        ):
            return run_to_end(self._resting_after(self._policy_inputs(frames, start, every_bar_from)))
        return self._by_rules_alone(frames, start, every_bar_from)

    def _by_rules_alone(
        self, frames: Sequence[FeatureFrame], start: int, every_bar_from: int
    ) -> list[PolicyInputs]:
        vectors = run_to_end(self._prepared_vectors())
        sources = _PastSources(replace(self, remembers=False), frames, start, vectors)
        engine = DebateEngine(Panel(), self.settings.debate, frames[0].timescale, sources)
        wanted = {frame.symbol: _asks_memory(frame, sources.first, every_bar_from) for frame in frames}
        replay = RuleReplay(self.settings, engine, vectors, frames, sources.first)
        found = replay.run(self.notes, sources.days, wanted, self.report)
        return [found[frame.symbol] for frame in frames]

    def run_own_debate(
        self,
        panel: Panel,
        frames: Sequence[FeatureFrame],
        start: int,
        *,
        holdings: Callable[[int], Holdings],
        listed: Callable[[int], Collection[str]],
        advise: Callable[[Advice], None],
    ) -> None:
        """A portfolio's debate. `holdings` trades up to a time, on what `advise` was given before."""

        async def run() -> None:
            sources = _PastSources(self, frames, start, await self._prepared_vectors())
            sources.holdings_at = holdings
            async for advice in self._debates(panel, frames, sources, listed):
                advise(advice)

        run_to_end(self._resting_after(run()))

    async def _resting_after(self, job: Coroutine[Any, Any, T]) -> T:
        try:
            return await job
        finally:
            if self.speaker:
                await self.speaker.rest()

    async def _policy_inputs(
        self, frames: Sequence[FeatureFrame], start: int, every_bar_from: int
    ) -> list[PolicyInputs]:
        sources = _PastSources(self, frames, start, await self._prepared_vectors())
        sources.recalls = [
            _Recalls(each, sources.first, every_bar_from, sources.boundaries) for each in frames
        ]
        by_symbol: dict[str, list[Advice]] = defaultdict(list)
        async for advice in self._debates(Panel(), frames, sources):
            by_symbol[advice.verdict.symbol].append(advice)
        sources.reach(NEVER)
        return [
            PolicyInputs(each.frame, each.features, by_symbol[each.frame.symbol]) for each in sources.recalls
        ]

    async def _debates(
        self,
        panel: Panel,
        frames: Sequence[FeatureFrame],
        sources: "_PastSources",
        listed: Callable[[int], Collection[str]] | None = None,
    ) -> AsyncIterator[Advice]:
        scale, boundaries = frames[0].timescale, sources.boundaries.tolist()
        engine = DebateEngine(panel, self.settings.debate, scale, sources, sources.vectors)
        for done in range(0, len(boundaries), _STEPS_A_SPAN):
            self.report("Remembering and debating", done, len(boundaries))
            span = boundaries[done : done + _STEPS_A_SPAN]
            start, end = max(span[0], sources.first), span[-1] + scale.step
            async for update, transcript in engine.replay(frames, start, end, self.speaker, listed):
                if sources.bank and not panel.in_charge:
                    sources.bank.learn(update)
                if self.listener:
                    self.listener(update, transcript)
                for advice in update.advice:
                    yield advice

    async def _prepared_vectors(self) -> VectorSource:
        if self.vectors:
            return self.vectors
        vectors = VectorSource(open_encoder(self.settings, None))
        try:
            await vectors.prepare(fixed_texts(self.settings.debate.characters))
        except Unavailable as error:
            raise UserError(
                f'Cannot embed: {error}. Set embedding.provider = "hashing" to do without.'
            ) from None
        return vectors


class _PastSources:
    """Answers a debate as the other services would. Memory moves on only as far as it is asked about."""

    def __init__(
        self, replay: HistoricalReplay, frames: Sequence[FeatureFrame], start: int, vectors: VectorSource
    ) -> None:
        scale = frames[0].timescale
        self.vectors, self.first = vectors, start + scale.interval
        self.boundaries = boundaries_of(frames, self.first)
        self.recalls: list[_Recalls] = []
        self.holdings_at: Callable[[int], Holdings] | None = None
        self._candles, self._recalled_steps = {each.symbol: each.candles for each in frames}, 0
        self.days = days = SlowFrames.of(daily_bars(list(self._candles.values()), replay.history))
        self._traded_days = {symbol: frame for symbol, frame in days.items() if symbol in self._candles}
        self.bank = _filled_bank(replay, frames, days) if replay.remembers else None

    def reach(self, boundary: int) -> None:
        """Recall for the policy in each step up to that boundary's, as memory then stood."""
        steps = int(self.boundaries.searchsorted(boundary, "right"))
        while self.bank and self.recalls and self._recalled_steps < steps:
            self.bank.advance(int(self.boundaries[self._recalled_steps]))
            _recall_step(self.bank, self.recalls, self._recalled_steps)
            self._recalled_steps += 1

    async def brief(self, boundary: int, requests: list[BriefingRequest]) -> list[Briefing]:
        if self.bank is None:
            return [BLANK] * len(requests)
        self.reach(boundary)
        self.bank.advance(boundary)
        if any(request.query for request in requests):
            await self.bank.embed_pending(self)
        return self.bank.brief(requests)

    async def embed(self, texts: list[str]) -> Embeddings:
        return Embeddings(embedder=self.vectors.name, vectors=await self.vectors.embed(texts, []))

    async def candles(self, symbol: str, start: int, end: int) -> Candles:
        return self._candles[symbol].between(start, end)

    async def slow_frames(self, time: int) -> Mapping[str, SlowFrame]:
        return self._traded_days

    async def holdings(self, time: int) -> Holdings:
        if self.holdings_at is None:
            raise Unavailable("The shared debate has no portfolio.")
        return self.holdings_at(time)


def _filled_bank(replay: HistoricalReplay, frames: Sequence[FeatureFrame], days: SlowFrames) -> MemoryBank:
    """All is given ahead of time, and comes to light when it became known."""
    bank = MemoryBank(replay.settings.memory, frames[0].timescale, slow=replay.settings.slow)
    bank.add_notes(replay.notes)
    bank.slow.observe(days.values())
    for frame in frames:
        bank.observe(frame)
    return bank


def _asks_memory(frame: FeatureFrame, first: int, every_bar_from: int) -> Bools:
    wanted = sampled(frame) | (frame.candles.open_time >= every_bar_from)
    return wanted & frame.ready & (frame.known_at >= first)


def _is_a_shared_reflection(note: Note) -> bool:
    """The rules would learn from it, and only the engine looks for one."""
    return note.kind == "reflection" and note.character is None


class _Recalls:
    def __init__(self, frame: FeatureFrame, first: int, every_bar_from: int, boundaries: Ints) -> None:
        self.frame, self.features = frame, np.full((len(frame), len(RECALL_FEATURES)), np.nan)
        self._rows = np.flatnonzero(_asks_memory(frame, first, every_bar_from))
        self._edges = [*frame.known_at[self._rows].searchsorted(boundaries).tolist(), len(self._rows)]

    def rows(self, step: int) -> Ints:
        return self._rows[self._edges[step] : self._edges[step + 1]]


def _recall_step(bank: MemoryBank, recalls: list[_Recalls], step: int) -> None:
    """All symbols in one block, which is much quicker than one by one."""
    rows = [each.rows(step) for each in recalls]
    states = np.concatenate([each.frame.states[own] for each, own in zip(recalls, rows, strict=True)])
    features, done = bank.recall_block(states), 0
    for each, own in zip(recalls, rows, strict=True):
        each.features[own] = features[done : done + len(own)]
        done += len(own)


def run_to_end(job: Coroutine[Any, Any, T]) -> T:
    """A notebook's thread runs an event loop already, so there the job gets a thread of its own."""
    results: list[T] = []

    async def keep_result() -> None:  # `asyncio.run` takes the repr of a task's result, which is slow
        results.append(await job)

    try:
        asyncio.get_running_loop()
    except RuntimeError:
        in_a_loop = False
    else:
        in_a_loop = True
    if in_a_loop:
        with ThreadPoolExecutor(1) as thread:
            thread.submit(asyncio.run, keep_result()).result()
    else:
        asyncio.run(keep_result())
    return results[0]
