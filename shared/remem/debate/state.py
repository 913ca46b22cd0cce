"""All that a debate engine remembers between bars, and how verdicts and outcomes change it."""

import math
from dataclasses import dataclass, field
from typing import Annotated

from remem.contracts.common import formerly
from remem.contracts.memory import Note
from remem.contracts.reasoning import Review, SpeakerKind
from remem.debate.protocol import DebateResult
from remem.debate.reflection import Call, Reflections, judge
from remem.debate.schedule import DebateSchedule, Moment
from remem.debate.speakers import LEVEL
from remem.debate.track_records import Skill, TrackRecord
from remem.market.timescale import Timescale

_NO_RECORD = TrackRecord()


@dataclass(slots=True)
class Trend:
    """A speaker's stances on one symbol, fading by a factor of e in half a horizon."""

    time: int = 0
    total: float = 0.0
    weight: float = 0.0

    def add(self, time: int, stance: float, horizon: int) -> float:
        kept = math.exp(-2 * max(time - self.time, 0) / horizon)
        self.time, self.total, self.weight = time, self.total * kept + stance, self.weight * kept + 1
        return round(self.total / self.weight, 4)


@dataclass(slots=True)
class DebateState:
    """Plain data: stored with the cursor, it lets a debate engine go on as if it had never stopped."""

    debates: int = 0
    schedules: Annotated[dict[str, DebateSchedule], formerly("schedules", "seats")] = field(
        default_factory=dict
    )
    open_calls: dict[str, list[Call]] = field(default_factory=dict)
    trends: dict[SpeakerKind, dict[str, Trend]] = field(default_factory=dict)
    llm_until: dict[str, int] = field(default_factory=dict)
    """By symbol: until when a language model's advice is fresh."""
    records: dict[str, dict[str, TrackRecord]] = field(default_factory=dict)
    """By speaker and character, so that a new model does not inherit the last one's record."""
    skills: dict[str, Skill] = field(default_factory=dict)
    reflections: Annotated[Reflections, formerly("reflections", "journal")] = field(
        default_factory=Reflections
    )

    def schedule(self, symbol: str) -> DebateSchedule:
        return self.schedules.get(symbol) or self.schedules.setdefault(symbol, DebateSchedule())

    def record(self, character: str, speaker: str) -> TrackRecord:
        return self.records.get(speaker, {}).get(character, _NO_RECORD)

    def weight(self, character: str, speaker: str) -> float:
        return self.record(character, speaker).weight

    def credibility(self, speaker: str) -> float:
        return self.skills[speaker].credibility if speaker in self.skills else 1.0

    def enter(self, debate_id: int, time: int, result: DebateResult, horizon: int) -> float:
        """Open a call on the verdict. Answers the recent stance."""
        topic, verdict = result.topic, result.verdict
        call = Call(
            debate_id=debate_id,
            symbol=topic.symbol,
            time=time,
            close=topic.close,
            horizon_vol=topic.horizon_vol,
            regime=topic.regime,
            speaker=result.speaker,
            kind=result.kind,
            side=LEVEL[verdict.action],
            stance=verdict.stance,
            cited=verdict.cited,
            votes=result.votes,
        )
        calls = self.open_calls.setdefault(topic.symbol, [])
        calls.append(call)
        calls.sort(key=lambda call: call.time)  # a slow model's verdict may come after a later one
        trend = self.trends.setdefault(result.kind, {}).setdefault(topic.symbol, Trend())
        return trend.add(time, verdict.stance, horizon)

    def review(self, time: int, moment: Moment, scale: Timescale) -> tuple[list[Review], list[Note]]:
        """Judge the calls whose horizon this bar completes. One that ends in a hole is dropped unjudged."""
        reviews, notes = [], []
        calls = self.open_calls.get(moment.symbol)
        while calls and calls[0].time + scale.horizon <= time:
            call = calls.pop(0)
            if time - call.time - scale.horizon >= scale.longest_gap:
                continue
            log_return = math.log(moment.close / call.close)
            return_z = round(log_return / call.horizon_vol, 4)
            known_at = time + 1  # so that a recall at this very bar cannot depend on who was quicker
            self._score(call, return_z, scale.horizon)
            notes += self.reflections.reflect(call, return_z, known_at, scale.horizon)
            review = Review(
                debate_id=call.debate_id,
                symbol=call.symbol,
                known_at=known_at,
                log_return=round(log_return, 8),
                return_z=return_z,
                right=judge(call.side, return_z),
                cited=call.cited,
            )
            reviews.append(review)
        return reviews, notes

    def _score(self, call: Call, return_z: float, horizon: int) -> None:
        self.skills.setdefault(call.speaker, Skill()).add(call.time // horizon, call.stance, return_z)
        for vote in call.votes:
            if (right := judge(LEVEL[vote.action], return_z)) is not None:
                self.records.setdefault(vote.speaker, {}).setdefault(vote.character, TrackRecord()).add(right)
