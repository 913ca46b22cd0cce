"""One debate: independent opinions, a second round where they disagree, and a weighted vote."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from remem.contracts.common import FiveAction
from remem.contracts.memory import Memory
from remem.contracts.reasoning import Exchange, Opinion, SpeakerKind, Usage, Verdict
from remem.debate.speakers import (
    LEVEL,
    Briefings,
    Case,
    Speaker,
    Standpoint,
    Topic,
    Turn,
    action_for,
)
from remem.debate.wording import verdict_text
from remem.settings.reasoning import DebateSettings

_SOME, _STRONG = 0.1, 0.45
_APART = 1.0
"""Two steps on the scale of five actions."""
_SHARED_MEMORIES = 2
_NOTHING = Usage()
_ACTION = {level: action for action, level in LEVEL.items() if action}


@dataclass(frozen=True, slots=True)
class Agenda:
    time: int
    topics: list[Topic]


@dataclass(slots=True)
class DebateResult:
    """The verdict on one topic, with the opinions that were counted."""

    topic: Topic
    verdict: Verdict
    votes: list[Opinion]
    speaker: str
    kind: SpeakerKind
    embedder: str = ""
    embedding: list[float] | None = None


@dataclass(slots=True)
class Transcript:
    agenda: Agenda
    opinions: list[Opinion] = field(default_factory=list)
    results: list[DebateResult] = field(default_factory=list)
    exchanges: list[Exchange] = field(default_factory=list)
    lessons: dict[str, tuple[str, Sequence[str]]] = field(default_factory=dict)
    """By character: what it learnt, and from which outcomes."""
    usage: Usage = _NOTHING
    degraded: list[str] = field(default_factory=list)
    failure: str = ""
    """Why a model last abstained, if one did."""
    doubt: str = ""
    """Why a model may have read only a part of its prompt."""
    left_out: str = ""
    """That symbols did not fit in a model's prompt, if some did not."""
    expired: bool = False
    """Whether the verdicts came too late to be used."""

    @property
    def model_spoke(self) -> bool:
        return any(result.kind == "llm" for result in self.results)

    def mark(self, problem: str) -> None:
        if problem and problem not in self.degraded:
            self.degraded.append(problem)


@dataclass(slots=True)
class Discussion:
    """Lets one speaker voice every character, and writes what is said into the transcript."""

    settings: DebateSettings
    speaker: Speaker
    briefings: Briefings
    weight_of: Callable[[str, str], float]
    outcomes: Mapping[str, Sequence[str]]
    transcript: Transcript
    standpoint: Standpoint | None
    _votes: dict[str, dict[str, Opinion]] = field(default_factory=dict)

    async def hold(self, topics: list[Topic]) -> None:
        """A topic on which everyone abstains gets no verdict."""
        self._votes = {topic.symbol: {} for topic in topics}
        for turn in self._turns(1, topics):
            await self._hear(turn)
        disputed = [topic for topic in topics if _apart(list(self._votes[topic.symbol].values()))]
        if disputed and self.settings.second_round:
            turns = self._turns(2, disputed)
            if not self.speaker.can_afford(len(turns)):
                turns = []
                self.transcript.mark("The second round was left out: the model could not be called again.")
            for turn in turns:
                await self._hear(turn)
        self.transcript.results += [self._result_on(topic) for topic in topics if self._votes[topic.symbol]]

    def _turns(self, round: int, topics: list[Topic]) -> list[Turn]:
        """Made before anyone speaks, so that the order of speaking changes nothing."""
        turns = []
        for character in self.settings.characters:
            name, speaker = character.name, self.speaker.name_for(character)
            if cases := [self._case(name, topic) for topic in topics if self._has_say(name, topic, round)]:
                outcomes = tuple(self.outcomes.get(name, ())) if round == 1 else ()
                weight, time = self.weight_of(name, speaker), self.transcript.agenda.time
                turns.append(Turn(character, speaker, weight, time, round, cases, outcomes, self.standpoint))
        return turns

    def _has_say(self, name: str, topic: Topic, round: int) -> bool:
        return (name, topic.symbol) in self.briefings if round == 1 else name in self._votes[topic.symbol]

    def _case(self, name: str, topic: Topic) -> Case:
        briefing, heard = self.briefings[name, topic.symbol], list(self._votes[topic.symbol].values())
        if self.speaker.kind == "rules" or not heard:
            return Case(topic, briefing, heard)
        shared = {m.id: m for peer in heard if peer.character != name for m in self._best_memories(peer)}
        own = {memory.id for memory in briefing.memories}
        return Case(topic, briefing, heard, [memory for memory in shared.values() if memory.id not in own])

    def _best_memories(self, peer: Opinion) -> list[Memory]:
        memories = self.briefings[peer.character, peer.symbol].memories
        ranked = sorted(memories, key=lambda m: (m.id not in peer.cited, -(m.score.total if m.score else 0)))
        return ranked[:_SHARED_MEMORIES]

    async def _hear(self, turn: Turn) -> None:
        answer, transcript = await self.speaker.speak(turn), self.transcript
        transcript.opinions += answer.opinions
        if answer.left_out:
            transcript.left_out = answer.left_out
            transcript.mark(answer.left_out)
        if answer.doubt:
            transcript.doubt = answer.doubt
            transcript.mark(f"{turn.speaker} may not have read its whole prompt: {answer.doubt}.")
        if answer.failure:
            transcript.failure = answer.failure
            name = turn.character.name
            transcript.mark(f"{name} abstained, as {turn.speaker} gave no opinion: {answer.failure}.")
        for opinion in answer.opinions:
            if opinion.action:  # after an abstention in the second round, the first opinion stands
                self._votes[opinion.symbol][opinion.character] = opinion
        if answer.usage:
            transcript.usage += answer.usage
        transcript.exchanges += answer.exchanges
        if answer.lesson and turn.outcomes:
            transcript.lessons[turn.character.name] = answer.lesson, turn.outcomes

    def _result_on(self, topic: Topic) -> DebateResult:
        votes = list(self._votes[topic.symbol].values())
        voters = sum(symbol == topic.symbol for _, symbol in self.briefings)
        verdict = vote(topic, votes, voters, quote=self.speaker.kind == "llm")
        speaker = "+".join(sorted({opinion.speaker for opinion in votes}))
        return DebateResult(topic, verdict, votes, speaker, self.speaker.kind)


def are_apart(levels: Sequence[float]) -> bool:
    return bool(levels) and max(levels) - min(levels) >= _APART


def _apart(opinions: list[Opinion]) -> bool:
    return are_apart([LEVEL[opinion.action] for opinion in opinions])


def _no_stronger_than(levels: Sequence[float], action: FiveAction) -> FiveAction:
    """Sure votes for a plain change add up to a high stance, but nobody asked for a significant one."""
    side = LEVEL[action]
    strongest = max(levels) if side > 0 else min(levels)
    return _ACTION[strongest] if 0 < strongest * side < side * side else action


def vote(topic: Topic, votes: list[Opinion], voters: int, *, quote: bool) -> Verdict:
    """Abstentions lower the confidence and leave the stance alone. `quote` adds the leading reasons."""
    levels = [LEVEL[opinion.action] for opinion in votes]
    total = stance = mean_level = confidence = variance = 0.0
    for opinion, level in zip(votes, levels, strict=True):
        total += opinion.weight
        stance += opinion.weight * (level * opinion.confidence)
        mean_level += opinion.weight * level
        confidence += opinion.weight * opinion.confidence
    for opinion, level in zip(votes, levels, strict=True):
        variance += opinion.weight * (level - mean_level / total) ** 2
    stance = round(stance / total, 4)
    action = _no_stronger_than(levels, action_for(stance, _SOME, _STRONG))
    backers = [
        opinion for opinion, level in zip(votes, levels, strict=True) if level * LEVEL[action] > 0
    ] or votes
    text = verdict_text(action, topic.regime, are_apart(levels))
    if quote:
        text = f"{text} {max(backers, key=lambda opinion: opinion.weight * opinion.confidence).rationale}"
    return Verdict(
        symbol=topic.symbol,
        action=action,
        stance=stance,
        confidence=round(confidence / total * len(votes) / voters, 4),
        disagreement=round((variance / total) ** 0.5, 4),
        text=text.strip(),
        cited=list(dict.fromkeys([memory_id for opinion in backers for memory_id in opinion.cited])),
    )
