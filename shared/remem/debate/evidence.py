"""Gathers what the characters are told. Live and in a backtest only its `Sources` differ."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Protocol

import numpy as np

from remem.contracts.executor import Holdings
from remem.contracts.memory import Briefer, Briefing, BriefingRequest, Weights
from remem.contracts.reasoning import Usage
from remem.debate.protocol import Transcript
from remem.debate.speakers import Briefings, Charts, Topic
from remem.debate.state import DebateState
from remem.debate.wording import query_text
from remem.errors import Unavailable
from remem.market.candles import Candles
from remem.market.slow import HISTORY_NEEDED_DAYS, SlowFrame
from remem.market.timescale import Timescale
from remem.settings.reasoning import Character
from remem.times import DAY, HOUR

_SHOWN_TO_A_MODEL, SHOWN_TO_THE_RULES = 3, 2
_FAST_BARS, _DAILY_BARS = 60, 200
BLANK = Briefing(precedents=None, memories=[])


class Sources(Briefer, Protocol):
    """Each call may raise `Unavailable`."""

    async def candles(self, symbol: str, start: int, end: int) -> Candles:
        """Those that open at or after `start` and before `end`."""

    async def slow_frames(self, time: int) -> Mapping[str, SlowFrame]:
        """Of the traded symbols, with at least the days that had closed by `time`."""

    async def holdings(self, time: int) -> Holdings:
        """The portfolio whose debate this is, once it has traded the bar that closed at `time`."""


class Vectors(Protocol):
    """Embeddings as a debate needs them: a missing one is None, never a failure."""

    @property
    def name(self) -> str: ...

    def known(self, text: str) -> list[float] | None:
        """The embedding of a fixed text, at once."""

    async def of_verdicts(self, texts: list[str]) -> tuple[Sequence[list[float] | None], Usage]: ...


class Evidence:
    """What only a language model would read is gathered only for one."""

    def __init__(
        self,
        characters: Sequence[Character],
        timescale: Timescale,
        sources: Sources,
        vectors: Vectors | None,
        *,
        in_charge: bool,
    ) -> None:
        self._characters, self._scale, self._sources = characters, timescale, sources
        self._vectors, self._in_charge = vectors, in_charge
        self._weights = {
            each.name: Weights(recency=each.recency, relevancy=each.relevancy, importance=each.importance)
            for each in characters
        }

    async def topics(self, transcript: Transcript, *, for_a_model: bool) -> list[Topic]:
        """The agenda's topics with their slow states, and for a model with their bars."""
        time, topics = transcript.agenda.time, transcript.agenda.topics
        try:
            frames = await self._sources.slow_frames(time)
            if any(_days_known(frame, time) >= HISTORY_NEEDED_DAYS for frame in frames.values()):
                topics = [replace(each, slow_state=_state(frames.get(each.symbol), time)) for each in topics]
            if for_a_model:
                topics = [replace(each, charts=await self._charts(each, frames, time)) for each in topics]
        except Unavailable:
            transcript.mark("The feed did not answer, so the characters spoke without its bars.")
        return topics

    async def holdings(self, transcript: Transcript) -> Holdings | None:
        try:
            return await self._sources.holdings(transcript.agenda.time) if self._in_charge else None
        except Unavailable:
            transcript.mark("The executor did not answer, so the characters did not see their portfolio.")
            return None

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
            weights=self._weights[character.name],
            per_layer=_SHOWN_TO_A_MODEL if for_a_model else SHOWN_TO_THE_RULES,
            scores=for_a_model,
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
        daily = None
        if interval < DAY and (frame := frames.get(topic.symbol)):
            daily = frame.candles[: _days_known(frame, time)][-_DAILY_BARS:]
        if interval == DAY and (frame := frames.get(topic.symbol)):
            fast = fast.filled_from(frame.candles[: _days_known(frame, time)])[-_DAILY_BARS:]
        return Charts(fast.resampled(length), daily)


def _days_known(frame: SlowFrame, time: int) -> int:
    return int(frame.known_at.searchsorted(time, "right"))


def _state(frame: SlowFrame | None, time: int) -> list[float] | None:
    if frame is None or (row := int(frame.rows_at(np.array([time]))[0])) < 0:
        return None
    return list(frame.states[row].tolist())
