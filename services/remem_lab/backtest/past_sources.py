"""Answers a debate over past bars as the other services would."""

from collections.abc import Callable, Collection, Container, Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np

from remem.contracts.embedding import Embeddings
from remem.contracts.executor import Holdings
from remem.contracts.memory import RECALL_FEATURES, Briefing, BriefingRequest
from remem.debate.engine import DebateEngine
from remem.debate.evidence import BLANK, SHOWN_TO_THE_RULES, slow_states
from remem.debate.notebook import Notebook
from remem.debate.protocol import Agenda
from remem.debate.rules import Motion, Recollection, motions
from remem.debate.signals import Readings
from remem.errors import Unavailable
from remem.llm.vectors import VectorSource
from remem.market.candles import Candles, Floats, Ints
from remem.market.frame import FeatureFrame
from remem.market.slow import SlowFrame
from remem.memory.past import PastMemory
from remem.memory.ranking import Candidate, best
from remem.memory.recall import state_vectors
from remem.memory.slow.recall import no_recall
from remem.settings.reasoning import Character
from remem.times import DAY
from remem.trial.past import PastTrial
from remem.turns.scenes import BeginningRound


@dataclass
class PastSources:
    frames: Mapping[str, FeatureFrame]
    days: Mapping[str, SlowFrame]
    """Of the same symbols."""
    memory: PastMemory | None
    vectors: VectorSource
    holdings_at: Callable[[int], Holdings] | None
    trial: PastTrial | None = None

    async def brief(self, boundary: int, requests: list[BriefingRequest]) -> list[Briefing]:
        if self.memory is None:
            return [BLANK] * len(requests)
        if any(request.query for request in requests):
            await self.memory.embed_pending(self)
        return self.memory.brief(requests, boundary)

    async def embed(self, texts: list[str]) -> Embeddings:
        return Embeddings(embedder=self.vectors.name, vectors=await self.vectors.embed(texts, []))

    async def candles(self, symbol: str, start: int, end: int) -> Candles:
        return self.frames[symbol].candles.between(start, end)

    async def slow_frames(self, time: int) -> Mapping[str, SlowFrame]:
        return self.days

    async def holdings(self, time: int) -> Holdings:
        if self.holdings_at is None:
            raise Unavailable("The shared debate has no portfolio.")
        return self.holdings_at(time)

    async def round(self, time: int) -> BeginningRound | None:
        if self.trial is None or not len(self.trial.rounds.between(time, time + 1)):
            return None
        row = int(self.trial.every_round.times.searchsorted(time))
        return BeginningRound(self.trial.every_round[row : row + 1], self.trial.recalled[row : row + 1])

    def motions(self, agendas: Collection[Agenda], engine: DebateEngine) -> list[Motion]:
        """Every topic of the coming debates, for the rules. No briefing is written for them."""
        topics = [topic for agenda in agendas for topic in agenda.topics]
        if not topics:
            return []
        times = np.array([agenda.time for agenda in agendas for _ in agenda.topics])
        states = np.array([topic.state for topic in topics])
        slow = slow_states(self.days, [topic.symbol for topic in topics], times)
        recall, slow_recall = np.full((len(topics), len(RECALL_FEATURES)), np.nan), no_recall(len(topics))
        memories: list[Recollection] = [
            _FromNotebook(engine.state.notebook, topic.symbol) for topic in topics
        ]
        if memory := self.memory:
            queries, as_of = state_vectors(states), times - times % memory.timescale.step
            found, recall = memory.recall.in_sample(queries, as_of)
            slow_recall = _slow_recall(memory, slow, as_of)
            if not engine.forum.in_charge:
                memories = [
                    _FromMemory(
                        memory, topic.symbol, partial(memory.recall.precedents, found, row, queries[row])
                    )
                    for row, topic in enumerate(topics)
                ]
        return motions(topics, memories, Readings(states, recall, slow, slow_recall), explained=False)


def _slow_recall(memory: PastMemory, states: Floats, as_of: Ints) -> Floats:
    """Each state is asked about once a day, however often it is debated."""
    days = as_of // DAY * DAY
    questions = [*zip(days.tolist(), map(np.ndarray.tobytes, states), strict=True)]
    row_of = {question: row for row, question in enumerate(questions)}
    rows, which = np.unique([row_of[question] for question in questions], return_inverse=True)
    return memory.slow.recall_block(states[rows], days[rows])[which]


@dataclass(slots=True)
class _FromMemory:
    """Slow episodes are left out, since citing them earns them nothing."""

    memory: PastMemory
    symbol: str
    find_precedents: Callable[[], list[tuple[Candidate, float]]]
    _precedents: list[tuple[Candidate, float]] | None = None

    def reflections(self, character: Character, texts: Container[str]) -> list[tuple[int, str]]:
        now = self.memory.boundary
        shown = self.memory.briefings.reflections(character, self.symbol, texts, SHOWN_TO_THE_RULES, now)
        return [(note.id, note.text) for note in shown]

    def episodes(self, character: Character) -> list[tuple[int, float]]:
        self._precedents = self._precedents or self.find_precedents()
        shown = best(self._precedents, character, SHOWN_TO_THE_RULES, self.memory.boundary)
        return [(episode.id, episode.result.return_z) for episode in shown if episode.result]


@dataclass(slots=True)
class _FromNotebook:
    """In a portfolio's own debate, whose citations credit nothing."""

    notebook: Notebook
    symbol: str

    def reflections(self, character: Character, texts: Container[str]) -> list[tuple[int, str]]:
        shown = self.notebook.shown(character.name, self.symbol, SHOWN_TO_THE_RULES)
        return [(note.id, note.text) for note in shown if note.kind == "reflection" and note.text in texts]

    def episodes(self, character: Character) -> list[tuple[int, float]]:
        return []
