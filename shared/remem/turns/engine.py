"""The turns of one `model` portfolio. The service and backtests drive this same code, with time passed in."""

import math
from collections.abc import Iterable

from remem.contracts.answers import PostedAnswer, PostedTarget
from remem.contracts.reasoning import DebateUpdate, ModelAnswer, ModelPosition
from remem.debate.engine import next_close
from remem.debate.evidence import EvidenceSources, holdings_for
from remem.debate.forums import Forum
from remem.debate.protocol import Agenda, Transcript
from remem.debate.schedule import SCHEDULE, UNCLEAR, Moment
from remem.debate.speakers import Topic
from remem.debate.state import DebateState
from remem.market.timescale import Timescale
from remem.settings.reasoning import DebateSettings
from remem.times import YEAR
from remem.turns.scenes import Scenes
from remem.turns.speaker import TurnSpeaker

WHOLE = ""
"""In place of a symbol, in the schedule: a turn is about them all."""
_TURNS_KEPT = 4
_UNUSABLE = "Your reply was not the JSON object that was asked for, so nothing was traded."
_TOO_LATE = "Your reply came too late, so nothing was traded."


class TurnEngine:
    """For each bar: `hold` its `agenda`, then `conclude`."""

    def __init__(
        self,
        forum: Forum,
        settings: DebateSettings,
        timescale: Timescale,
        sources: EvidenceSources,
        scenes: Scenes,
        state: DebateState,
    ) -> None:
        self.forum, self.state, self.cadence = forum, state, forum.cadence(settings, timescale)
        self._scale, self._sources, self._scenes = timescale, sources, scenes

    def agenda(self, time: int, moments: Iterable[Moment], *, postpone: bool = False) -> Agenda | None:
        """A turn is due on the first bar of each period on which some symbol has a state."""
        if not (moments := sorted(moments)):
            return None
        if not self.state.schedule(WHOLE).advance(time, UNCLEAR, self.cadence, postpone=postpone):
            return None
        to_horizon = math.sqrt(self._scale.horizon / YEAR)
        topics = [
            Topic(m.symbol, SCHEDULE, m.close, m.state, m.regime, m.annual_vol * to_horizon) for m in moments
        ]
        return Agenda(time, topics)

    async def hold(self, agenda: Agenda, speaker: TurnSpeaker) -> Transcript:
        """Changes nothing, so it may run beside later bars."""
        transcript, name = Transcript(agenda, speakers=[self.state.speaker]), self.state.speaker
        if (holdings := await holdings_for(transcript, self._sources)) is None:
            return transcript
        scene = await self._scenes.of(agenda)
        speech = await speaker.answer(scene, holdings, self.state.answers)
        transcript.degraded += scene.lacks
        transcript.take_in(speech, name)
        transcript.answer = speech.answer or ModelAnswer(mistakes=[_UNUSABLE] * speech.replied)
        transcript.has_a_round = scene.round is not None
        if speech.failure:
            transcript.mark(f"The portfolio holds, as {name} gave no answer: {speech.failure}.")
        return transcript

    def conclude(self, transcript: Transcript, now: int, debate_id: int) -> DebateUpdate:
        """Its answer applies from the bar after `now`, unless that is later than the next turn's would."""
        time, interval, answer = (
            transcript.agenda.time,
            self._scale.interval,
            transcript.answer or ModelAnswer(),
        )
        effective_at, expires_at = next_close(time, now, interval), time + self.cadence.period + 2 * interval
        if effective_at >= expires_at and not transcript.failure:
            transcript.expired, answer = True, ModelAnswer(note=answer.note, mistakes=[_TOO_LATE])
            transcript.mark("The answer arrived after it had expired, and was not used.")
        if transcript.replied:
            self._remember(time, answer, has_failed=bool(transcript.failure))
        if transcript.failure or transcript.expired:
            return DebateUpdate(portfolio=self.forum.portfolio)
        posted = PostedAnswer(
            targets={each.symbol: _target_of(each) for each in answer.positions},
            keep_others=True,
            effective_at=effective_at,
            expires_at=expires_at,
            debate_id=debate_id,
        )
        return DebateUpdate(portfolio=self.forum.portfolio, answer=posted)

    def _remember(self, time: int, answer: ModelAnswer, *, has_failed: bool) -> None:
        """Its note outlasts a reply that could not be read."""
        earlier = self.state.answers
        note = earlier[-1][1].note if earlier and has_failed else answer.note
        self.state.answers = [*earlier, (time, answer.model_copy(update={"note": note, "scores": {}}))][
            -_TURNS_KEPT:
        ]


def _target_of(position: ModelPosition) -> PostedTarget:
    def level(distance: float | None, way: int) -> float | None:
        return float(f"{position.price * (1 + way * distance):.10g}") if distance else None

    gaining = -1 if position.weight < 0 else 1
    return PostedTarget(
        weight=position.weight,
        stop=level(position.stop_loss, -gaining),
        take_profit=level(position.take_profit, gaining),
        reason=position.rationale,
    )
