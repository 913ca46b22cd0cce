"""The debate engine. The service and backtests drive this same code, with time passed in."""

import heapq
from collections.abc import Iterable, Sequence
from typing import Protocol

import numpy as np

from remem.contracts.memory import Briefer, Briefing, BriefingRequest, Weights
from remem.contracts.reasoning import Advice, DebateUpdate, Usage
from remem.debate.protocol import Agenda, DebateResult, Discussion, Transcript
from remem.debate.rules import RuleSpeaker
from remem.debate.schedule import REGIME_CHANGE, Moment, clear_regimes
from remem.debate.speakers import Briefings, Speaker, Topic
from remem.debate.state import DebateState
from remem.debate.wording import query_text
from remem.errors import Unavailable
from remem.market.frame import FeatureFrame
from remem.market.regime import regime_of
from remem.market.state import horizon_vol
from remem.market.timescale import Timescale
from remem.settings.reasoning import DebateSettings

_RULES = RuleSpeaker()
_SHOWN_TO_A_MODEL, _SHOWN_TO_THE_RULES = 3, 2
_BLANK = Briefing(precedents=None, memories=[])


class Vectors(Protocol):
    """Embeddings as a debate needs them: a missing one is None, never a failure."""

    @property
    def name(self) -> str: ...

    def known(self, text: str) -> list[float] | None:
        """The embedding of a fixed text, at once."""

    async def of_verdicts(self, texts: list[str]) -> tuple[Sequence[list[float] | None], Usage]: ...


class DebateEngine:
    def __init__(
        self,
        settings: DebateSettings,
        timescale: Timescale,
        briefer: Briefer | None,
        *,
        speaker: Speaker | None = None,
        vectors: Vectors | None = None,
        debate_state: DebateState | None = None,
    ) -> None:
        """Without a `briefer` it debates without memory, and without a `speaker` the rules speak."""
        self.debate_state = debate_state or DebateState()
        self._settings, self._scale, self._briefer = settings, timescale, briefer
        self._speaker, self._vectors = speaker, vectors
        self._period = settings.every_bars * timescale.interval
        self._lifetime = max(timescale.horizon, self._period + timescale.step)
        self._weights = {
            c.name: Weights(recency=c.recency, relevancy=c.relevancy, importance=c.importance)
            for c in settings.characters
        }

    async def replay(self, frames: Iterable[FeatureFrame], start: int, end: int) -> list[DebateUpdate]:
        """Go through the bars with `start <= known_at < end`, stopping only where something happens."""
        stretches = [stretch for frame in frames if (stretch := _Stretch(frame, start, end)).times.size]
        stops: list[int] = []
        for stretch in stretches:
            stops += stretch.turning_points(self.debate_state, self._period)
            for call in self.debate_state.open_calls.get(stretch.symbol, ()):
                stops += stretch.first_from(call.time + self._scale.horizon)
        heapq.heapify(stops)
        updates, last = [], None
        while stops:
            if (time := heapq.heappop(stops)) == last:
                continue
            last = time
            update, agenda = self.observe(time, [m for stretch in stretches if (m := stretch.moment(time))])
            updates += [update] if update else []
            if agenda:
                updates.append(self.conclude(await self.debate(agenda, self._speaker), time))
                for stretch in stretches:
                    for stop in stretch.first_from(time + self._scale.horizon):
                        heapq.heappush(stops, stop)
        return updates

    def observe(
        self, time: int, moments: Iterable[Moment], *, late: bool = False
    ) -> tuple[DebateUpdate | None, Agenda | None]:
        """Take in the bars that closed at `time`: review the calls they complete, and see what is due."""
        reviews, notes, topics = [], [], []
        for moment in sorted(moments, key=lambda moment: moment.symbol):
            new_reviews, new_notes = self.debate_state.review(time, moment, self._scale)
            reviews += new_reviews
            notes += new_notes
            if moment.state is None:
                continue
            schedule = self.debate_state.schedule(moment.symbol)
            trigger = schedule.advance(time, moment.clear_regime, self._period, late=late)
            if trigger and any(_covers(c.symbols, moment.symbol) for c in self._settings.characters):
                state = np.array(moment.state)
                regime = moment.clear_regime if moment.clear_regime >= 0 else int(regime_of(state))
                vol = float(horizon_vol(state, self._scale))
                topics.append(Topic(moment.symbol, trigger, moment.close, moment.state, regime, vol))
        update = DebateUpdate(reviews=reviews, notes=notes) if reviews else None
        return update, Agenda(time, topics) if topics else None

    def left_to_rules(self, agenda: Agenda) -> list[Topic]:
        """Rules do not overwrite a model's advice while it is fresh, unless the regime has changed."""
        fresh_until, next_debate = self.debate_state.llm_until, agenda.time + self._period
        return [
            topic
            for topic in agenda.topics
            if topic.trigger == REGIME_CHANGE or fresh_until.get(topic.symbol, 0) <= next_debate
        ]

    async def debate(self, agenda: Agenda, speaker: Speaker | None) -> Transcript:
        """Changes nothing, so it may run beside later bars. Rules take over where `speaker` gives no view."""
        transcript = Transcript(agenda)
        briefings = await self._brief(transcript, by_meaning=speaker is not None)
        topics = agenda.topics
        if speaker:
            await self._discussion(speaker, briefings, transcript).hold(topics)
            await self._embed(transcript)
            ruled = {result.topic.symbol for result in transcript.results}
            if topics := [topic for topic in self.left_to_rules(agenda) if topic.symbol not in ruled]:
                transcript.mark("The model gave no usable opinion, so the rules took over.")
        if topics:
            await self._discussion(_RULES, briefings, transcript).hold(topics)
        for result in transcript.results:
            if self._vectors and result.kind == "rules":
                self._attach(result, self._vectors.known(result.verdict.text))
        return transcript

    def conclude(self, transcript: Transcript, now: int) -> DebateUpdate:
        """Number the debate, and turn its verdicts into advice that apply from the bar after `now`."""
        self.debate_state.debates += 1
        time, interval = transcript.agenda.time, self._scale.interval
        effective_at = time + interval * (1 + max(now - time, 0) // interval)
        results = transcript.results
        if effective_at >= time + self._lifetime:
            results = []
            transcript.mark("The verdicts arrived after they had expired, and were not used.")
        advice = [self._advice(result, time, effective_at) for result in results]
        learn, known_at = self.debate_state.reflections.learn, max(now, time) + 1
        notes = [learn(name, *lesson, known_at) for name, lesson in transcript.lessons.items()]
        return DebateUpdate(advice=advice, notes=notes)

    def _advice(self, result: DebateResult, time: int, effective_at: int) -> Advice:
        debate_state, expires_at = self.debate_state, time + self._lifetime
        debate_state.llm_until[result.topic.symbol] = expires_at if result.kind == "llm" else 0
        advice = Advice(
            debate_id=debate_state.debates,
            verdict=result.verdict,
            time=time,
            effective_at=effective_at,
            expires_at=expires_at,
            speaker=result.speaker,
            speaker_kind=result.kind,
            recent_stance=debate_state.enter(debate_state.debates, time, result, self._scale.horizon),
            credibility=debate_state.credibility(result.speaker),
            embedder=result.embedder,
        )
        # A copy skips validation, so all advice with one fixed text share one list.
        return advice.model_copy(update={"embedding": result.embedding}) if result.embedding else advice

    def _discussion(self, speaker: Speaker, briefings: Briefings, transcript: Transcript) -> Discussion:
        outcomes = self.debate_state.reflections.outcomes
        return Discussion(self._settings, speaker, briefings, self.debate_state.weight, outcomes, transcript)

    async def _brief(self, transcript: Transcript, *, by_meaning: bool) -> Briefings:
        """Rules ask without a query, so that their verdicts do not depend on an embedder."""
        vectors = self._vectors if by_meaning else None
        requests = [
            BriefingRequest(
                symbol=topic.symbol,
                state=topic.state,
                character=character.name,
                weights=self._weights[character.name],
                per_layer=_SHOWN_TO_A_MODEL if by_meaning else _SHOWN_TO_THE_RULES,
                scores=by_meaning,
                query=vectors.known(query_text(character, topic.regime)) if vectors else None,
                embedder=vectors.name if vectors else "",
            )
            for topic in transcript.agenda.topics
            for character in self._settings.characters
            if _covers(character.symbols, topic.symbol)
        ]
        briefings = [_BLANK] * len(requests)
        try:
            if self._briefer:
                briefings = await self._briefer.brief(self._scale.boundary(transcript.agenda.time), requests)
        except Unavailable:
            transcript.mark("Memory did not answer, so the characters spoke without it.")
        return {(r.character, r.symbol): briefing for r, briefing in zip(requests, briefings, strict=True)}

    async def _embed(self, transcript: Transcript) -> None:
        if self._vectors and transcript.results:
            vectors, usage = await self._vectors.of_verdicts([r.verdict.text for r in transcript.results])
            transcript.usage += usage
            for result, vector in zip(transcript.results, vectors, strict=True):
                self._attach(result, vector)
            if None in vectors:
                transcript.mark("The verdicts could not be embedded, so the policy has only their numbers.")

    def _attach(self, result: DebateResult, vector: list[float] | None) -> None:
        if self._vectors and vector:
            result.embedder, result.embedding = self._vectors.name, vector


def _covers(symbols: list[str], symbol: str) -> bool:
    return not symbols or symbol in symbols


class _Stretch:
    """The part of a frame that one replay goes through."""

    def __init__(self, frame: FeatureFrame, start: int, end: int) -> None:
        part = slice(*frame.known_at.searchsorted((start, end)).tolist())
        self.symbol, self.times = frame.symbol, frame.known_at[part]
        self._closes, self._states, self._ready = (
            frame.candles.close[part],
            frame.states[part],
            frame.ready[part],
        )
        self._regimes = clear_regimes(self._states)
        self._last = int(self.times[-1]) if self.times.size else start

    def turning_points(self, debate_state: DebateState, period: int) -> list[int]:
        ready = self._ready
        return debate_state.schedule(self.symbol).turning_points(
            self.times[ready], self._regimes[ready], period
        )

    def first_from(self, time: int) -> list[int]:
        """The time of the first bar at or after `time`, if there is one."""
        return [int(self.times[self.times.searchsorted(time)])] if time <= self._last else []

    def moment(self, time: int) -> Moment | None:
        if time > self._last or self.times[at := self.times.searchsorted(time)] != time:
            return None
        state = self._states[at].tolist() if self._ready[at] else None
        return Moment(self.symbol, float(self._closes[at]), state, int(self._regimes[at]))
