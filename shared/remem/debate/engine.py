"""The debate engine. The service and backtests drive this same code, with time passed in."""

import heapq
import math
from collections.abc import AsyncIterator, Callable, Collection, Iterable
from dataclasses import replace
from itertools import count

import numpy as np

from remem.contracts.memory import Note
from remem.contracts.reasoning import Advice, DebateUpdate
from remem.debate.evidence import Evidence, Sources, Vectors
from remem.debate.panels import Panel
from remem.debate.protocol import Agenda, DebateResult, Discussion, Transcript
from remem.debate.rules import RuleSpeaker
from remem.debate.schedule import REGIME_CHANGE, Moment
from remem.debate.speakers import Briefings, Speaker, Standpoint, Topic
from remem.debate.state import DebateState
from remem.debate.stretches import Stretch
from remem.market.frame import FeatureFrame
from remem.market.regime import regime_of
from remem.market.state import annual_vol
from remem.market.timescale import Timescale
from remem.settings.reasoning import DebateSettings
from remem.times import YEAR

_RULES = RuleSpeaker()


class DebateEngine:
    """Of one panel. For each bar: `observe`, then `debate` what is due, then `conclude`."""

    def __init__(
        self,
        panel: Panel,
        settings: DebateSettings,
        timescale: Timescale,
        sources: Sources,
        vectors: Vectors | None = None,
        state: DebateState | None = None,
    ) -> None:
        self.panel, self.state = panel, state or DebateState()
        self._settings, self._scale, self._vectors = settings, timescale, vectors
        self._evidence = Evidence(settings.characters, timescale, sources, vectors, in_charge=panel.in_charge)
        self.cadence, self.horizon = panel.cadence(settings, timescale), panel.horizon(settings, timescale)
        self._ids = count(1)
        self._lifetime = max(self.horizon, self.cadence.period + timescale.step)

    async def replay(
        self,
        frames: Iterable[FeatureFrame],
        start: int,
        end: int,
        speaker: Speaker | None,
        listed: Callable[[int], Collection[str]] | None = None,
    ) -> AsyncIterator[tuple[DebateUpdate, Transcript | None]]:
        """Go through the bars with `start <= known_at < end`, stopping only where something happens.

        `listed` gives the symbols that may be debated at a time. None: all.
        """
        stretches = [stretch for frame in frames if (stretch := Stretch(frame, start, end)).times.size]
        stops: list[int] = []
        for stretch in stretches:
            stops += stretch.turning_points(self.state.schedule(stretch.symbol), self.cadence)
            for call in self.state.open_calls.get(stretch.symbol, ()):
                stops += stretch.first_from(call.time + self.horizon)
        heapq.heapify(stops)
        last = None
        while stops:
            if (time := heapq.heappop(stops)) == last:
                continue
            last = time
            moments = [moment for stretch in stretches if (moment := stretch.moment(time))]
            if listed:
                moments = [
                    each if each.symbol in listed(time) else replace(each, state=None) for each in moments
                ]
            update, agenda = self.observe(time, moments)
            if update:
                yield update, None
            if agenda:
                transcript = await self.debate(agenda, speaker)
                yield self.conclude(transcript, time, next(self._ids)), transcript
                for stretch in stretches:
                    for stop in stretch.first_from(time + self.horizon):
                        heapq.heappush(stops, stop)

    def observe(
        self, time: int, moments: Iterable[Moment], *, postpone: bool = False
    ) -> tuple[DebateUpdate | None, Agenda | None]:
        """Take in the bars that closed at `time`: review the calls they complete, and see what is due."""
        reviews, notes, topics = [], [], []
        for moment in sorted(moments, key=lambda moment: moment.symbol):
            new_reviews, new_notes = self.state.review(time, moment, self.horizon, self._scale.longest_gap)
            reviews += new_reviews
            notes += new_notes
            if topic := self._topic_due(time, moment, postpone):
                topics.append(topic)
        if self.panel.in_charge:  # so that they credit no memory
            reviews = [review.model_copy(update={"cited": []}) for review in reviews]
        update = None
        if reviews:
            update = DebateUpdate(portfolio=self.panel.portfolio, reviews=reviews, notes=self._filed(notes))
        return update, Agenda(time, topics) if topics else None

    def left_to_rules(self, agenda: Agenda) -> list[Topic]:
        """Rules do not overwrite a model's advice while it is fresh, unless the regime has changed."""
        fresh_until, next_debate = self.state.llm_until, agenda.time + self.cadence.period
        return [
            topic
            for topic in agenda.topics
            if topic.trigger == REGIME_CHANGE or fresh_until.get(topic.symbol, 0) <= next_debate
        ]

    async def debate(self, agenda: Agenda, speaker: Speaker | None) -> Transcript:
        """Changes nothing, so it may run beside later bars. Without a `speaker` the rules speak."""
        transcript, for_a_model = Transcript(agenda), speaker is not None
        topics = await self._evidence.topics(transcript, for_a_model=for_a_model)
        briefings = await self._evidence.briefings(transcript, topics, self.state, for_a_model=for_a_model)
        if speaker:
            standpoint = await self._standpoint(transcript)
            await self._discussion(speaker, briefings, transcript, standpoint).hold(topics)
            topics = self._stand_in_for(Agenda(agenda.time, topics), transcript)
        if topics:
            await self._discussion(_RULES, briefings, transcript, None).hold(topics)
        if self._vectors and not self.panel.in_charge:  # only the hybrid's policy reads embeddings
            await _embed(transcript, self._vectors)
        return transcript

    def conclude(self, transcript: Transcript, now: int, debate_id: int) -> DebateUpdate:
        """Turn a debate's verdicts into advice that applies from the bar after `now`."""
        time, interval = transcript.agenda.time, self._scale.interval
        effective_at = time + interval * (1 + max(now - time, 0) // interval)
        results = transcript.results
        if effective_at >= time + self._lifetime:
            results, transcript.expired = [], True
            transcript.mark("The verdicts arrived after they had expired, and were not used.")
        advice = [self.advise(result, debate_id, time, effective_at) for result in results]
        learn, known_at = self.state.reflections.learn, max(now, time) + 1
        notes = [learn(name, *lesson, known_at) for name, lesson in transcript.lessons.items()]
        return DebateUpdate(portfolio=self.panel.portfolio, advice=advice, notes=self._filed(notes))

    def _topic_due(self, time: int, moment: Moment, postpone: bool) -> Topic | None:
        if moment.state is None:
            return None
        schedule = self.state.schedule(moment.symbol)
        trigger = schedule.advance(time, moment.clear_regime, self.cadence, postpone=postpone)
        if not trigger or not any(each.speaks_on(moment.symbol) for each in self._settings.characters):
            return None
        state = np.array(moment.state)
        regime = moment.clear_regime if moment.clear_regime >= 0 else int(regime_of(state))
        volatility = float(annual_vol(state)) * math.sqrt(self.horizon / YEAR)
        return Topic(moment.symbol, trigger, moment.close, moment.state, regime, volatility)

    def _filed(self, notes: list[Note]) -> list[Note]:
        """Answers those that are for memory."""
        if not self.panel.in_charge:
            return notes
        self.state.notebook.write(notes)
        return []

    def _stand_in_for(self, agenda: Agenda, transcript: Transcript) -> list[Topic]:
        """The topics that the rules take over from a model. They never do in its own portfolio."""
        ruled = {result.topic.symbol for result in transcript.results}
        if self.panel.in_charge:
            if len(ruled) < len(agenda.topics):
                transcript.mark("Where the model gave no usable opinion, the portfolio holds.")
            return []
        if topics := [topic for topic in self.left_to_rules(agenda) if topic.symbol not in ruled]:
            transcript.mark("The model gave no usable opinion, so the rules took over.")
        return topics

    async def _standpoint(self, transcript: Transcript) -> Standpoint:
        return Standpoint(
            horizon=self.horizon,
            symbols=sorted(self.state.schedules),
            past_calls=dict(self.state.past_calls),
            targets=dict(self.state.targets) if self.panel.in_charge else None,
            holdings=await self._evidence.holdings(transcript),
        )

    def advise(self, result: DebateResult, debate_id: int, time: int, effective_at: int) -> Advice:
        """Open a call on one verdict."""
        state, expires_at = self.state, time + self._lifetime
        state.llm_until[result.topic.symbol] = expires_at if result.kind == "llm" else 0
        advice = Advice(
            debate_id=debate_id,
            verdict=result.verdict,
            time=time,
            effective_at=effective_at,
            expires_at=expires_at,
            speaker=result.speaker,
            speaker_kind=result.kind,
            recent_stance=state.enter(debate_id, time, result, self.horizon),
            credibility=state.credibility(result.speaker),
            target=state.move_target(result.verdict) if self.panel.in_charge else None,
            embedder=result.embedder,
        )
        if result.embedding:  # past validation, so that all advice with one fixed text share one list
            vars(advice)["embedding"] = result.embedding
            advice.model_fields_set.add("embedding")
        return advice

    def _discussion(
        self, speaker: Speaker, briefings: Briefings, transcript: Transcript, standpoint: Standpoint | None
    ) -> Discussion:
        weight, outcomes = self.state.weight, self.state.reflections.outcomes
        return Discussion(self._settings, speaker, briefings, weight, outcomes, transcript, standpoint)


async def _embed(transcript: Transcript, vectors: Vectors) -> None:
    """The rules' verdicts are fixed texts, whose embeddings are at hand."""
    texts = [result.verdict.text for result in transcript.results if result.kind == "llm"]
    found: dict[str, list[float] | None] = {}
    if texts:
        embeddings, usage = await vectors.of_verdicts(texts)
        found = dict(zip(texts, embeddings, strict=True))
        transcript.usage += usage
    if None in found.values():
        transcript.mark("The verdicts could not be embedded, so the policy has only their numbers.")
    for result in transcript.results:
        if vector := found.get(result.verdict.text) or vectors.known(result.verdict.text):
            result.embedder, result.embedding = vectors.name, vector
