"""Gathers what the characters are told. Live and in a backtest only its `EvidenceSources` differ."""

from collections.abc import Container, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple, Protocol

import numpy as np

from remem.contracts.executor import Holdings
from remem.contracts.memory import (
    RECALL_FEATURES,
    SLOW_RECALL_FEATURES,
    Briefer,
    Briefing,
    BriefingRequest,
    Weights,
)
from remem.contracts.reasoning import Usage
from remem.debate.protocol import Transcript
from remem.debate.rules import Motion, motions
from remem.debate.signals import Readings
from remem.debate.speakers import Briefings, Charts, Topic
from remem.debate.state import DebateState
from remem.debate.wording import query_text
from remem.errors import Unavailable
from remem.market.candles import Candles, Floats, Ints
from remem.market.slow import HISTORY_NEEDED_DAYS, SLOW_FEATURES, SlowFrame
from remem.market.timescale import Timescale
from remem.settings.reasoning import Character
from remem.times import DAY, HOUR, NEVER

_SHOWN_TO_A_MODEL, SHOWN_TO_THE_RULES = 3, 2
_FAST_BARS, _DAILY_BARS = 60, 200
BLANK = Briefing(precedents=None, memories=[])


class EvidenceSources(Briefer, Protocol):
    """Each call may raise `Unavailable`."""

    async def candles(self, symbol: str, start: int, end: int) -> Candles:
        """Those that open at or after `start` and before `end`."""

    async def slow_frames(self, time: int) -> Mapping[str, SlowFrame]:
        """Of the traded symbols, with at least the days that had closed by `time`."""

    async def holdings(self, time: int) -> Holdings | None:
        """The portfolio whose debate this is, once it has traded that bar. None if it does not run."""


class Vectors(Protocol):
    """Embeddings as a debate needs them: a missing one is None, never a failure."""

    @property
    def name(self) -> str: ...

    def known(self, text: str) -> list[float] | None:
        """The embedding of a fixed text, at once."""

    async def of_verdicts(self, texts: list[str]) -> tuple[Sequence[list[float] | None], Usage]: ...


class EvidenceGatherer:
    """What only a language model would read is gathered only for one."""

    def __init__(
        self,
        characters: Sequence[Character],
        timescale: Timescale,
        sources: EvidenceSources,
        vectors: Vectors | None,
        *,
        in_charge: bool,
    ) -> None:
        self._characters, self._scale, self._sources = characters, timescale, sources
        self._vectors, self._in_charge = vectors, in_charge

    async def topics(self, transcript: Transcript, *, for_a_model: bool) -> list[Topic]:
        """The agenda's topics with their slow states, and for a model with their bars."""
        time, topics = transcript.agenda.time, transcript.agenda.topics
        try:
            frames = await self._sources.slow_frames(time)
            states = slow_states(frames, [each.symbol for each in topics], np.full(len(topics), time))
            topics = [
                each if np.isnan(state[0]) else replace(each, slow_state=state.tolist())
                for each, state in zip(topics, states, strict=True)
            ]
            if for_a_model:
                topics = [replace(each, charts=await self._charts(each, frames, time)) for each in topics]
        except Unavailable:
            transcript.mark("The feed did not answer, so no prompt showed its bars.")
        return topics

    async def briefings(
        self, transcript: Transcript, topics: list[Topic], state: DebateState, *, for_a_model: bool
    ) -> Briefings:
        requests = [
            self._request(character, topic, for_a_model)
            for topic in topics
            for character in self._characters
            if character.speaks_on(topic.symbol)
        ]
        boundary = self._scale.boundary(transcript.agenda.time)
        try:
            briefings = await self._sources.brief(boundary, requests)
        except Unavailable:
            briefings = [BLANK] * len(requests)
            transcript.mark("Memory did not answer, so the characters spoke without it.")
        return {
            (request.character, request.symbol): state.notebook.added_to(briefing, request)
            for request, briefing in zip(requests, briefings, strict=True)
        }

    def _request(self, character: Character, topic: Topic, for_a_model: bool) -> BriefingRequest:
        """Rules ask without a query, so that their verdicts do not depend on an embedder."""
        vectors = self._vectors if for_a_model else None
        return BriefingRequest(
            symbol=topic.symbol,
            state=topic.state,
            slow_state=topic.slow_state,
            character=character.name,
            weights=Weights(
                recency=character.recency, relevancy=character.relevancy, importance=character.importance
            ),
            per_layer=_SHOWN_TO_A_MODEL if for_a_model else SHOWN_TO_THE_RULES,
            with_news=for_a_model,
            query=vectors.known(query_text(character, topic.regime)) if vectors else None,
            embedder=vectors.name if vectors else "",
            impartial=self._in_charge,
        )

    async def _charts(self, topic: Topic, frames: Mapping[str, SlowFrame], time: int) -> Charts:
        """Hourly bars where they can be made, the last of which may be unfinished, and closed days."""
        interval = self._scale.interval
        length = HOUR if HOUR % interval == 0 else interval
        start = ((time - 1) // length - _FAST_BARS + 1) * length
        fast = await self._sources.candles(topic.symbol, start, time - interval + 1)
        if interval > DAY or not (frame := frames.get(topic.symbol)):
            return Charts(fast.resampled(length), None)
        days = frame.candles[: int(frame.known_at.searchsorted(time, "right"))]
        if interval == DAY:
            return Charts(fast.filled_from(days)[-_DAILY_BARS:], None)
        return Charts(fast.resampled(length), days[-_DAILY_BARS:])


async def holdings_for(transcript: Transcript, sources: EvidenceSources) -> Holdings | None:
    """None withholds the call: nothing is spent on a portfolio that is stopped, or may be."""
    try:
        holdings = await sources.holdings(transcript.agenda.time)
    except Unavailable:
        holdings = None
    transcript.withheld = holdings is None or holdings.is_stopped
    return None if transcript.withheld else holdings


def slow_states(frames: Mapping[str, SlowFrame], symbols: Sequence[str], times: Ints) -> Floats:
    """A row for each symbol and time. All are NaN until some traded symbol has enough days."""
    grown = [
        each.known_at[HISTORY_NEEDED_DAYS - 1] for each in frames.values() if len(each) >= HISTORY_NEEDED_DAYS
    ]
    states, names = np.full((len(times), len(SLOW_FEATURES)), np.nan), np.array(symbols)
    for symbol in frames.keys() & symbols:
        own = (names == symbol) & (times >= min(grown, default=NEVER))
        states[own] = frames[symbol].states_at(times[own])
    return states


def motions_of(topics: Sequence[Topic], briefings: Briefings) -> list[Motion]:
    """The topics for the rules, as the characters were briefed on them."""
    briefed = {symbol: each for (_, symbol), each in briefings.items()}  # precedents are the same for all
    fast = [briefed[topic.symbol].precedents for topic in topics]
    slow = [briefed[topic.symbol].slow_precedents for topic in topics]
    readings = Readings(
        np.array([topic.state for topic in topics]),
        _rows([each.features if each else None for each in fast], RECALL_FEATURES),
        _rows([topic.slow_state for topic in topics], SLOW_FEATURES),
        _rows([each.features if each else None for each in slow], SLOW_RECALL_FEATURES),
    )
    return motions(topics, [_Briefed(briefings, topic.symbol) for topic in topics], readings, explained=True)


def _rows(rows: Sequence[list[float] | None], names: Sequence[str]) -> Floats:
    return np.array([row or [np.nan] * len(names) for row in rows])


class _Briefed(NamedTuple):
    briefings: Briefings
    symbol: str

    def reflections(self, character: Character, texts: Container[str]) -> list[tuple[int, str]]:
        shown = self.briefings[character.name, self.symbol].memories
        own = [each for each in shown if each.kind == "reflection" and each.character]
        return [(each.id, each.text) for each in own if each.text in texts]

    def episodes(self, character: Character) -> list[tuple[int, float]]:
        shown = self.briefings[character.name, self.symbol].memories
        return [(each.id, each.outcome.return_z) for each in shown if each.outcome]
