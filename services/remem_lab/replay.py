"""Runs memory and the debate engine over past bars, as the services would, and gives the policy's inputs."""

import asyncio
from collections import defaultdict
from collections.abc import Coroutine, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np

from remem.contracts.embedding import Embeddings
from remem.contracts.memory import RECALL_FEATURES, Briefing, BriefingRequest, Note
from remem.contracts.reasoning import Advice
from remem.debate.engine import DebateEngine
from remem.debate.speakers import Speaker
from remem.debate.wording import fixed_texts
from remem.errors import Unavailable, UserError
from remem.llm.encoders import open_encoder
from remem.llm.vectors import VectorSource
from remem.market.candles import Ints
from remem.market.frame import FeatureFrame
from remem.memory.bank import MemoryBank
from remem.policy.history import PolicyInputs
from remem.policy.training.samples import sampled
from remem.progress import Report, silent
from remem.settings import Settings

T = TypeVar("T")

NEVER = 2**62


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

    def run(
        self, frames: Sequence[FeatureFrame], start: int = 0, every_bar_from: int = NEVER
    ) -> list[PolicyInputs]:
        """Bars that open before `start` only fill memory. Until `every_bar_from`, recall is for training."""
        return run_to_end(self._run(frames, start, every_bar_from))

    async def _run(
        self, frames: Sequence[FeatureFrame], start: int, every_bar_from: int
    ) -> list[PolicyInputs]:
        scale, vectors = frames[0].timescale, await self._prepared_vectors()
        bank = MemoryBank(self.settings.memory, scale)
        if self.remembers:
            bank.add_notes(self.notes)
            for frame in frames:
                bank.observe(frame)
        peers = _Peers(bank, vectors)
        briefer = peers if self.remembers else None
        debates = DebateEngine(self.settings.debate, scale, briefer, speaker=self.speaker, vectors=vectors)

        first = start + scale.interval
        steps = np.unique(np.concatenate([t.known_at[t.known_at >= first] // scale.step for t in frames]))
        boundaries = steps * scale.step
        recalls = [_Recalls(frame, first, every_bar_from, boundaries) for frame in frames]
        by_symbol: dict[str, list[Advice]] = defaultdict(list)
        for number, boundary in enumerate(boundaries.tolist()):
            if number % 24 == 0:
                self.report("Remembering and debating", number, len(boundaries))
            if self.remembers:
                bank.advance(boundary)
                _recall_step(bank, recalls, number)
                if self.speaker:
                    await bank.embed_pending(peers)
            for update in await debates.replay(frames, max(boundary, first), boundary + scale.step):
                bank.learn(update)
                for advice in update.advice:
                    by_symbol[advice.verdict.symbol].append(advice)
        return [PolicyInputs(each.frame, each.features, by_symbol[each.frame.symbol]) for each in recalls]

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


@dataclass(frozen=True)
class _Peers:
    """The bank and the embedder, as each would reach the other's service."""

    bank: MemoryBank
    vectors: VectorSource

    async def brief(self, boundary: int, requests: list[BriefingRequest]) -> list[Briefing]:
        return self.bank.brief(requests)

    async def embed(self, texts: list[str]) -> Embeddings:
        return Embeddings(embedder=self.vectors.name, vectors=await self.vectors.embed(texts, []))


class _Recalls:
    def __init__(self, frame: FeatureFrame, first: int, every_bar_from: int, boundaries: Ints) -> None:
        self.frame, self.features = frame, np.full((len(frame), len(RECALL_FEATURES)), np.nan)
        wanted = sampled(frame) | (frame.candles.open_time >= every_bar_from)
        self._rows = np.flatnonzero(wanted & frame.ready & (frame.known_at >= first))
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
