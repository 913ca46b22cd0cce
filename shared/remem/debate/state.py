"""All that a debate engine remembers between bars, and how verdicts and outcomes change it."""

import math
from dataclasses import dataclass, field

from remem.contracts.memory import Note
from remem.contracts.reasoning import CharacterRecord, ModelAnswer, Review, SpeakerKind, Verdict
from remem.debate.notebook import Notebook
from remem.debate.protocol import DebateResult
from remem.debate.reflection import Call, Reflections, judge
from remem.debate.schedule import DebateSchedule
from remem.debate.speakers import LEVEL, PastCall
from remem.debate.track_records import Skill, TrackRecord
from remem.settings.reasoning import Character

_NO_RECORD = TrackRecord()
_PAST_CALLS_KEPT = 4
_LARGEST_STEP = 0.5
"""Of a symbol's share: how far a significant verdict moves the target."""


@dataclass(slots=True)
class RecentStance:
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

    speaker: str = ""
    """In a portfolio's own debate: who speaks for the characters."""
    version: str = ""
    """That of its forum. Empty until it is known."""
    schedules: dict[str, DebateSchedule] = field(default_factory=dict)
    open_calls: dict[str, list[Call]] = field(default_factory=dict)
    trends: dict[SpeakerKind, dict[str, RecentStance]] = field(default_factory=dict)
    llm_until: dict[str, int] = field(default_factory=dict)
    """By symbol: until when a language model's advice is fresh."""
    records: dict[str, dict[str, TrackRecord]] = field(default_factory=dict)
    """By speaker and character, so that a new model does not inherit the last one's record."""
    skills: dict[str, Skill] = field(default_factory=dict)
    reflections: Reflections = field(default_factory=Reflections)
    past_calls: dict[str, list[PastCall]] = field(default_factory=dict)
    """By symbol: a language model's latest verdicts, oldest first."""
    notebook: Notebook = field(default_factory=Notebook)
    targets: dict[str, float] = field(default_factory=dict)
    """In a portfolio's own debate: the part of each symbol's share that it wants."""

    answers: list[tuple[int, ModelAnswer]] = field(default_factory=list)
    """Where one model decides alone: its last turns, oldest first."""

    with_the_model: list[str] = field(default_factory=list)
    """The symbols that a model is debating now. After a crash they are due again."""

    @property
    def regimes(self) -> list[int]:
        return [schedule.regime for schedule in self.schedules.values()]

    def taken_over_by(self, speaker: str, version: str) -> "DebateState":
        """A new standing inherits no target, call or note. Each speaker's record is kept."""
        return DebateState(speaker, version, records=self.records, skills=self.skills)

    def reopen(self, symbols: list[str]) -> None:
        """Make them due again."""
        for symbol in symbols:
            self.schedule(symbol).reopen()
        self.with_the_model = []

    def describe(self, character: Character, speaker: str) -> CharacterRecord:
        record = self.record(character.name, speaker)
        return CharacterRecord(
            name=character.name,
            risk_attitude=character.risk_attitude,
            focus=character.focus,
            speaker=speaker,
            calls=record.calls,
            right=record.right,
            weight=record.weight,
            reflections=[note.text for note in self.notebook.notes if note.character == character.name],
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
        """Record the verdict as a call to be judged later. Returns the recent stance."""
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
        if result.kind == "llm":
            votes = {opinion.character: opinion.action for opinion in result.votes}
            past = [
                *self.past_calls.get(topic.symbol, ()),
                PastCall(time, topic.close, verdict.action, votes),
            ]
            self.past_calls[topic.symbol] = past[-_PAST_CALLS_KEPT:]
        recent = self.trends.setdefault(result.kind, {}).setdefault(topic.symbol, RecentStance())
        return recent.add(time, verdict.stance, horizon)

    def move_target(self, verdict: Verdict) -> float:
        moved = self.targets.get(verdict.symbol, 0.0) + _LARGEST_STEP * LEVEL[verdict.action]
        self.targets[verdict.symbol] = min(max(moved, 0.0), 1.0)
        return self.targets[verdict.symbol]

    def review(
        self, time: int, symbol: str, close: float, horizon: int, longest_gap: int
    ) -> tuple[list[Review], list[Note]]:
        """Judge the calls whose horizon this bar completes. One that ends in a hole is dropped unjudged."""
        reviews, notes = [], []
        calls = self.open_calls.get(symbol)
        while calls and calls[0].time + horizon <= time:
            call = calls.pop(0)
            if time - call.time - horizon >= longest_gap:
                continue
            log_return = math.log(close / call.close)
            return_z = round(log_return / call.horizon_vol, 4)
            known_at = time + 1  # so that a recall at this very bar cannot depend on who was quicker
            self._score(call, return_z, horizon)
            notes += self.reflections.reflect(call, return_z, known_at, horizon)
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
