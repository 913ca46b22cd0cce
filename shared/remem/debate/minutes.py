"""All that a council remembers between bars, and how verdicts and outcomes change it."""

import math
from dataclasses import dataclass, field

from remem.contracts.memory import Note
from remem.contracts.reasoning import Review, SpeakerKind
from remem.debate.protocol import Ruling
from remem.debate.records import Skill, TrackRecord
from remem.debate.reflection import Call, Journal, judge
from remem.debate.schedule import Moment, Seat
from remem.debate.speakers import LEVEL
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
class Minutes:
    """Plain data: stored with the cursor, it lets a council go on as if it had never stopped."""

    debates: int = 0
    seats: dict[str, Seat] = field(default_factory=dict)
    open_calls: dict[str, list[Call]] = field(default_factory=dict)
    trends: dict[SpeakerKind, dict[str, Trend]] = field(default_factory=dict)
    llm_until: dict[str, int] = field(default_factory=dict)
    """By symbol: until when a language model's strategy is fresh."""
    records: dict[str, dict[str, TrackRecord]] = field(default_factory=dict)
    """By speaker and character, so that a new model does not inherit the last one's record."""
    skills: dict[str, Skill] = field(default_factory=dict)
    journal: Journal = field(default_factory=Journal)

    def seat(self, symbol: str) -> Seat:
        return self.seats.get(symbol) or self.seats.setdefault(symbol, Seat())

    def record(self, character: str, speaker: str) -> TrackRecord:
        return self.records.get(speaker, {}).get(character, _NO_RECORD)

    def weight(self, character: str, speaker: str) -> float:
        return self.record(character, speaker).weight

    def credibility(self, speaker: str) -> float:
        return self.skills[speaker].credibility if speaker in self.skills else 1.0

    def enter(self, debate_id: int, time: int, ruling: Ruling, horizon: int) -> float:
        """Open a call on the verdict. Answers the recent stance."""
        topic, verdict = ruling.topic, ruling.verdict
        call = Call(
            debate_id=debate_id,
            symbol=topic.symbol,
            time=time,
            close=topic.close,
            horizon_vol=topic.horizon_vol,
            regime=topic.regime,
            speaker=ruling.speaker,
            kind=ruling.kind,
            side=LEVEL[verdict.action],
            stance=verdict.stance,
            cited=verdict.cited,
            votes=ruling.votes,
        )
        calls = self.open_calls.setdefault(topic.symbol, [])
        calls.append(call)
        calls.sort(key=lambda call: call.time)  # a slow model's verdict may come after a later one
        trend = self.trends.setdefault(ruling.kind, {}).setdefault(topic.symbol, Trend())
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
            notes += self.journal.reflect(call, return_z, known_at, scale.horizon)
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
