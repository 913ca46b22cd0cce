"""The debate engine. The service and backtests drive this same code, with time passed in."""

import math
from collections.abc import Iterable, Mapping

from remem.contracts.executor import Holdings
from remem.contracts.memory import Note
from remem.contracts.reasoning import Advice, DebateUpdate
from remem.debate import rules
from remem.debate.evidence import EvidenceGatherer, EvidenceSources, Vectors, holdings_for, motions_of
from remem.debate.forums import Forum
from remem.debate.protocol import Agenda, DebateResult, Discussion, Transcript
from remem.debate.schedule import REGIME_CHANGE, Moment
from remem.debate.speakers import Speaker, Standpoint, Topic
from remem.debate.state import DebateState
from remem.market.timescale import Timescale
from remem.settings.reasoning import DebateSettings
from remem.times import YEAR


class DebateEngine:
    """Runs one forum's debates. For each bar: `review`, then `debate` its `agenda`, then `conclude`."""

    def __init__(
        self,
        forum: Forum,
        settings: DebateSettings,
        timescale: Timescale,
        sources: EvidenceSources,
        vectors: Vectors | None = None,
        state: DebateState | None = None,
    ) -> None:
        self.forum, self.state = forum, state or DebateState()
        self._settings, self._scale, self._sources = settings, timescale, sources
        self._vectors = None if forum.in_charge else vectors  # only the hybrid's policy reads embeddings
        self._seats = {character.name: seat for seat, character in enumerate(settings.characters)}
        self._evidence = EvidenceGatherer(
            settings.characters, timescale, sources, vectors, in_charge=forum.in_charge
        )
        self.cadence, self.horizon = forum.cadence(settings, timescale), forum.horizon(settings, timescale)
        self._lifetime = max(self.horizon, self.cadence.period + timescale.step)

    def review(self, time: int, closes: Mapping[str, float]) -> DebateUpdate | None:
        """Judge the calls that the bars which closed at `time` complete."""
        reviews, notes = [], []
        for symbol, close in sorted(closes.items()):
            new_reviews, new_notes = self.state.review(
                time, symbol, close, self.horizon, self._scale.longest_gap
            )
            reviews += new_reviews
            notes += new_notes
        if not reviews:
            return None
        if self.forum.in_charge:  # so that they credit no memory
            reviews = [review.model_copy(update={"cited": []}) for review in reviews]
        return DebateUpdate(
            portfolio=self.forum.portfolio, advice=[], reviews=reviews, notes=self._filed(notes)
        )

    def agenda(self, time: int, moments: Iterable[Moment], *, postpone: bool = False) -> Agenda | None:
        """Move the schedule on to the bars that closed at `time`, and see what is due."""
        topics = [topic for moment in sorted(moments) if (topic := self._topic_due(time, moment, postpone))]
        return Agenda(time, topics) if topics else None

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
        sees_its_own = for_a_model and self.forum.in_charge
        holdings = await holdings_for(transcript, self._sources) if sees_its_own else None
        if transcript.withheld:
            return transcript
        topics = await self._evidence.topics(transcript, for_a_model=for_a_model)
        briefings = await self._evidence.briefings(transcript, topics, self.state, for_a_model=for_a_model)
        if speaker:
            weight, outcomes = self.state.weight, self.state.reflections.outcomes
            standpoint = self._standpoint(holdings)
            await Discussion(
                self._settings, speaker, briefings, weight, outcomes, transcript, standpoint
            ).hold(topics)
            if self._vectors:
                await _embed(transcript, self._vectors)
            topics = self._stand_in_for(Agenda(agenda.time, topics), transcript)
        if topics:
            self.let_rules_speak(transcript, motions_of(topics, briefings))
        return transcript

    def let_rules_speak(self, transcript: Transcript, motions: Iterable[rules.Motion]) -> None:
        said = []
        for motion in motions:
            opinions, result = rules.debate(motion, self._settings, self.state.weight)
            if self._vectors and (vector := self._vectors.known(result.verdict.text)):  # a fixed text
                result.embedder, result.embedding = self._vectors.name, vector
            transcript.results.append(result)
            said += opinions
        transcript.opinions += sorted(said, key=lambda each: (each.round, self._seats[each.character]))

    def conclude(self, transcript: Transcript, now: int, debate_id: int) -> DebateUpdate:
        """Turn a debate's verdicts into advice that applies from the bar after `now`."""
        time, results = transcript.agenda.time, transcript.results
        effective_at = next_close(time, now, self._scale.interval)
        if effective_at >= time + self._lifetime:
            results, transcript.expired = [], True
            transcript.mark("The signals arrived after they had expired, and were not used.")
        advice = [self._advise(result, debate_id, time, effective_at) for result in results]
        learn, known_at = self.state.reflections.learn, max(now, time) + 1
        notes = [learn(name, *lesson, known_at) for name, lesson in transcript.lessons.items()]
        return DebateUpdate(
            portfolio=self.forum.portfolio, advice=advice, reviews=[], notes=self._filed(notes)
        )

    def _topic_due(self, time: int, moment: Moment, postpone: bool) -> Topic | None:
        schedule = self.state.schedule(moment.symbol)
        trigger = schedule.advance(time, moment.clear_regime, self.cadence, postpone=postpone)
        if not trigger or not any(each.speaks_on(moment.symbol) for each in self._settings.characters):
            return None
        volatility = moment.annual_vol * math.sqrt(self.horizon / YEAR)
        return Topic(moment.symbol, trigger, moment.close, moment.state, moment.regime, volatility)

    def _filed(self, notes: list[Note]) -> list[Note]:
        """Return the notes to send to memory. A portfolio's own forum keeps them in its notebook."""
        if not self.forum.in_charge:
            return notes
        self.state.notebook.write(notes)
        return []

    def _stand_in_for(self, agenda: Agenda, transcript: Transcript) -> list[Topic]:
        """The topics that the rules take over from a model. They never do in its own portfolio."""
        ruled = {result.topic.symbol for result in transcript.results}
        if self.forum.in_charge:
            if len(ruled) < len(agenda.topics):
                transcript.mark("Where the model gave no usable opinion, the portfolio holds.")
            return []
        if topics := [topic for topic in self.left_to_rules(agenda) if topic.symbol not in ruled]:
            transcript.mark("The model gave no usable opinion, so the rules took over.")
        return topics

    def _standpoint(self, holdings: Holdings | None) -> Standpoint:
        return Standpoint(
            horizon=self.horizon,
            symbols=sorted(self.state.schedules),
            past_calls=dict(self.state.past_calls),
            targets=dict(self.state.targets) if self.forum.in_charge else None,
            holdings=holdings,
        )

    def _advise(self, result: DebateResult, debate_id: int, time: int, effective_at: int) -> Advice:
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
            target=state.move_target(result.verdict) if self.forum.in_charge else None,
            embedder=result.embedder,
        )
        if result.embedding:  # past validation, so that all advice with one fixed text share one list
            vars(advice)["embedding"] = result.embedding
            advice.model_fields_set.add("embedding")
        return advice


def next_close(time: int, now: int, interval: int) -> int:
    """The first after `now`, where a bar closed at `time`."""
    return time + interval * (1 + max(now - time, 0) // interval)


async def _embed(transcript: Transcript, vectors: Vectors) -> None:
    if not transcript.results:
        return
    embeddings, usage = await vectors.of_verdicts([result.verdict.text for result in transcript.results])
    transcript.usage += usage
    if None in embeddings:
        transcript.mark("The signals could not be embedded, so the policy has only their numbers.")
    for result, embedding in zip(transcript.results, embeddings, strict=True):
        if vector := embedding or vectors.known(result.verdict.text):
            result.embedder, result.embedding = vectors.name, vector
