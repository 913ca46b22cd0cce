"""The characters in session. The service and backtests drive this same code, with time passed in."""

import heapq
from collections.abc import Iterable, Sequence
from typing import Protocol

import numpy as np

from remem.contracts.memory import Briefer, Briefing, BriefingRequest, Weights
from remem.contracts.reasoning import Counsel, Strategy, Usage
from remem.debate.minutes import Minutes
from remem.debate.protocol import Agenda, Hearing, Ruling, Transcript
from remem.debate.rules import RuleSpeaker
from remem.debate.schedule import REGIME_CHANGE, Moment, clear_regimes
from remem.debate.speakers import Briefings, Speaker, Topic
from remem.debate.wording import query_text
from remem.errors import Unavailable
from remem.market.regime import regime_of
from remem.market.state import horizon_vol
from remem.market.tape import Tape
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


class Council:
    def __init__(
        self,
        settings: DebateSettings,
        timescale: Timescale,
        briefer: Briefer | None,
        *,
        speaker: Speaker | None = None,
        vectors: Vectors | None = None,
        minutes: Minutes | None = None,
    ) -> None:
        """Without a `briefer` it debates without memory, and without a `speaker` the rules speak."""
        self.minutes = minutes or Minutes()
        self._settings, self._scale, self._briefer = settings, timescale, briefer
        self._speaker, self._vectors = speaker, vectors
        self._period = settings.every_bars * timescale.interval
        self._lifetime = max(timescale.horizon, self._period + timescale.step)
        self._weights = {
            c.name: Weights(recency=c.recency, relevancy=c.relevancy, importance=c.importance)
            for c in settings.characters
        }

    async def replay(self, tapes: Iterable[Tape], start: int, end: int) -> list[Counsel]:
        """Go through the bars with `start <= known_at < end`, stopping only where something happens."""
        stretches = [stretch for tape in tapes if (stretch := _Stretch(tape, start, end)).times.size]
        stops: list[int] = []
        for stretch in stretches:
            stops += stretch.turning_points(self.minutes, self._period)
            for call in self.minutes.open_calls.get(stretch.symbol, ()):
                stops += stretch.first_from(call.time + self._scale.horizon)
        heapq.heapify(stops)
        counsels, last = [], None
        while stops:
            if (time := heapq.heappop(stops)) == last:
                continue
            last = time
            counsel, agenda = self.observe(time, [m for stretch in stretches if (m := stretch.moment(time))])
            counsels += [counsel] if counsel else []
            if agenda:
                counsels.append(self.conclude(await self.debate(agenda, self._speaker), time))
                for stretch in stretches:
                    for stop in stretch.first_from(time + self._scale.horizon):
                        heapq.heappush(stops, stop)
        return counsels

    def observe(
        self, time: int, moments: Iterable[Moment], *, late: bool = False
    ) -> tuple[Counsel | None, Agenda | None]:
        """Take in the bars that closed at `time`: review the calls they complete, and see what is due."""
        reviews, notes, topics = [], [], []
        for moment in sorted(moments, key=lambda moment: moment.symbol):
            new_reviews, new_notes = self.minutes.review(time, moment, self._scale)
            reviews += new_reviews
            notes += new_notes
            if moment.state is None:
                continue
            seat = self.minutes.seat(moment.symbol)
            trigger = seat.advance(time, moment.clear_regime, self._period, late=late)
            if trigger and any(_covers(c.symbols, moment.symbol) for c in self._settings.characters):
                state = np.array(moment.state)
                regime = moment.clear_regime if moment.clear_regime >= 0 else int(regime_of(state))
                vol = float(horizon_vol(state, self._scale))
                topics.append(Topic(moment.symbol, trigger, moment.close, moment.state, regime, vol))
        counsel = Counsel(reviews=reviews, notes=notes) if reviews else None
        return counsel, Agenda(time, topics) if topics else None

    def left_to_rules(self, agenda: Agenda) -> list[Topic]:
        """Rules do not overwrite a model's strategy while it is fresh, unless the regime has changed."""
        fresh_until, next_debate = self.minutes.llm_until, agenda.time + self._period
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
            await self._hearing(speaker, briefings, transcript).hold(topics)
            await self._embed(transcript)
            ruled = {ruling.topic.symbol for ruling in transcript.rulings}
            if topics := [topic for topic in self.left_to_rules(agenda) if topic.symbol not in ruled]:
                transcript.mark("The model gave no usable opinion, so the rules took over.")
        if topics:
            await self._hearing(_RULES, briefings, transcript).hold(topics)
        for ruling in transcript.rulings:
            if self._vectors and ruling.kind == "rules":
                self._attach(ruling, self._vectors.known(ruling.verdict.text))
        return transcript

    def conclude(self, transcript: Transcript, now: int) -> Counsel:
        """Number the debate, and turn its verdicts into strategies that apply from the bar after `now`."""
        self.minutes.debates += 1
        time, interval = transcript.agenda.time, self._scale.interval
        effective_at = time + interval * (1 + max(now - time, 0) // interval)
        rulings = transcript.rulings
        if effective_at >= time + self._lifetime:
            rulings = []
            transcript.mark("The verdicts arrived after they had expired, and were not used.")
        strategies = [self._strategy(ruling, time, effective_at) for ruling in rulings]
        learn, known_at = self.minutes.journal.learn, max(now, time) + 1
        notes = [learn(name, *lesson, known_at) for name, lesson in transcript.lessons.items()]
        return Counsel(strategies=strategies, notes=notes)

    def _strategy(self, ruling: Ruling, time: int, effective_at: int) -> Strategy:
        minutes, expires_at = self.minutes, time + self._lifetime
        minutes.llm_until[ruling.topic.symbol] = expires_at if ruling.kind == "llm" else 0
        strategy = Strategy(
            debate_id=minutes.debates,
            verdict=ruling.verdict,
            time=time,
            effective_at=effective_at,
            expires_at=expires_at,
            speaker=ruling.speaker,
            speaker_kind=ruling.kind,
            recent_stance=minutes.enter(minutes.debates, time, ruling, self._scale.horizon),
            credibility=minutes.credibility(ruling.speaker),
            embedder=ruling.embedder,
        )
        # A copy skips validation, so all strategies with one fixed text share one list.
        return strategy.model_copy(update={"embedding": ruling.embedding}) if ruling.embedding else strategy

    def _hearing(self, speaker: Speaker, briefings: Briefings, transcript: Transcript) -> Hearing:
        outcomes = self.minutes.journal.outcomes
        return Hearing(self._settings, speaker, briefings, self.minutes.weight, outcomes, transcript)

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
        if self._vectors and transcript.rulings:
            vectors, usage = await self._vectors.of_verdicts([r.verdict.text for r in transcript.rulings])
            transcript.usage += usage
            for ruling, vector in zip(transcript.rulings, vectors, strict=True):
                self._attach(ruling, vector)
            if None in vectors:
                transcript.mark("The verdicts could not be embedded, so the policy has only their numbers.")

    def _attach(self, ruling: Ruling, vector: list[float] | None) -> None:
        if self._vectors and vector:
            ruling.embedder, ruling.embedding = self._vectors.name, vector


def _covers(symbols: list[str], symbol: str) -> bool:
    return not symbols or symbol in symbols


class _Stretch:
    """The part of a tape that one replay goes through."""

    def __init__(self, tape: Tape, start: int, end: int) -> None:
        part = slice(*tape.known_at.searchsorted((start, end)).tolist())
        self.symbol, self.times = tape.symbol, tape.known_at[part]
        self._closes, self._states, self._ready = (
            tape.candles.close[part],
            tape.states[part],
            tape.ready[part],
        )
        self._regimes = clear_regimes(self._states)
        self._last = int(self.times[-1]) if self.times.size else start

    def turning_points(self, minutes: Minutes, period: int) -> list[int]:
        ready = self._ready
        return minutes.seat(self.symbol).turning_points(self.times[ready], self._regimes[ready], period)

    def first_from(self, time: int) -> list[int]:
        """The time of the first bar at or after `time`, if there is one."""
        return [int(self.times[self.times.searchsorted(time)])] if time <= self._last else []

    def moment(self, time: int) -> Moment | None:
        if time > self._last or self.times[at := self.times.searchsorted(time)] != time:
            return None
        state = self._states[at].tolist() if self._ready[at] else None
        return Moment(self.symbol, float(self._closes[at]), state, int(self._regimes[at]))
