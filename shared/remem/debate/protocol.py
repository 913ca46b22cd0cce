"""One debate: independent opinions, a second round where they disagree, and a weighted vote."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from remem.contracts.common import FiveAction
from remem.contracts.memory import USERS_KINDS, Memory
from remem.contracts.reasoning import Exchange, ModelAnswer, Opinion, SpeakerKind, Usage, Verdict
from remem.debate.speakers import (
    ACTION,
    LEVEL,
    Briefings,
    Case,
    Speaker,
    Speech,
    Standpoint,
    Topic,
    Turn,
    Values,
    level_for,
)
from remem.debate.wording import verdict_text
from remem.settings.reasoning import DebateSettings

_SOME, _STRONG = 0.1, 0.45
_APART = 1.0
"""Two steps on the scale of five actions."""
_SHARED_MEMORIES = 2
_NOTHING = Usage()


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
    """A warning, if some symbols did not fit in a model's prompt."""
    expired: bool = False
    """Whether the verdicts came too late to be used."""
    superseded: bool = False
    """Whether its portfolio or its model was changed while it was held."""
    replied: bool = False
    """Whether any request was answered, usably or not."""
    withheld: bool = False
    """The model was not asked, as its portfolio is stopped or could not be seen."""
    answer: ModelAnswer | None = None
    speakers: list[str] = field(default_factory=list)
    has_a_round: bool = False
    """These three are set where one model decides alone. With a round, it was asked for scores."""

    @property
    def model_spoke(self) -> bool:
        if self.answer:
            return not self.failure
        return any(result.kind == "llm" for result in self.results)

    def take_in(self, speech: Speech, speaker: str) -> None:
        """What a call to the model cost, and what was amiss with it."""
        if speech.left_out:
            self.left_out = speech.left_out
            self.mark(speech.left_out)
        if speech.doubt:
            self.doubt = speech.doubt
            self.mark(f"{speaker} may not have read its whole prompt: {speech.doubt}.")
        if speech.usage:
            self.usage += speech.usage
        self.failure, self.replied = speech.failure or self.failure, speech.replied or self.replied
        self.exchanges += speech.exchanges

    def mark(self, problem: str) -> None:
        if problem and problem not in self.degraded:
            self.degraded.append(problem)


@dataclass(slots=True)
class Discussion:
    """Lets a language model voice every character, and writes what is said into the transcript."""

    settings: DebateSettings
    speaker: Speaker
    briefings: Briefings
    weight_of: Callable[[str, str], float]
    outcomes: Mapping[str, Sequence[str]]
    transcript: Transcript
    standpoint: Standpoint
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
        if not heard:
            return Case(topic, briefing, heard)
        shared = {m.id: m for peer in heard if peer.character != name for m in self._best_memories(peer)}
        own = {memory.id for memory in briefing.memories}
        return Case(topic, briefing, heard, [memory for memory in shared.values() if memory.id not in own])

    def _best_memories(self, peer: Opinion) -> list[Memory]:
        """Never what the user told that peer alone."""
        briefed = self.briefings[peer.character, peer.symbol].memories
        memories = [each for each in briefed if not (each.character and each.kind in USERS_KINDS)]
        ranked = sorted(memories, key=lambda m: (m.id not in peer.cited, -(m.score.total if m.score else 0)))
        return ranked[:_SHARED_MEMORIES]

    async def _hear(self, turn: Turn) -> None:
        speech, transcript = await self.speaker.speak(turn), self.transcript
        transcript.opinions += speech.opinions
        transcript.take_in(speech, turn.speaker)
        if speech.failure:
            name = turn.character.name
            transcript.mark(f"{name} abstained, as {turn.speaker} gave no opinion: {speech.failure}.")
        for opinion in speech.opinions:
            if opinion.action:  # after an abstention in the second round, the first opinion stands
                self._votes[opinion.symbol][opinion.character] = opinion
        if speech.lesson and turn.outcomes:
            transcript.lessons[turn.character.name] = speech.lesson, turn.outcomes

    def _result_on(self, topic: Topic) -> DebateResult:
        votes = list(self._votes[topic.symbol].values())
        voters = sum(symbol == topic.symbol for _, symbol in self.briefings)
        verdict = vote(topic, votes, voters, quote=True)
        speaker = "+".join(sorted({opinion.speaker for opinion in votes}))
        return DebateResult(topic, verdict, votes, speaker, "llm")


def are_apart(levels: Sequence[float]) -> bool:
    return bool(levels) and max(levels) - min(levels) >= _APART


def _apart(opinions: list[Opinion]) -> bool:
    return are_apart([LEVEL[opinion.action] for opinion in opinions])


def _no_stronger_than(levels: Sequence[float], side: float) -> float:
    """Cap the verdict at the strongest vote: confident mild votes must not add up to a significant move."""
    strongest = max(levels) if side > 0 else min(levels)
    return strongest if 0 < strongest * side < side * side else side


def weighted_vote(ballots: Sequence[tuple[float, Values, Values]]) -> tuple[Values, Values, Values]:
    """The stance, confidence and disagreement, from each voter's weight, level and confidence."""
    total = 0.0
    stance = mean_level = confidence = variance = 0.0 * ballots[0][2]
    for weight, level, sureness in ballots:
        total += weight
        stance = stance + weight * (level * sureness)
        mean_level = mean_level + weight * level
        confidence = confidence + weight * sureness
    for weight, level, _ in ballots:
        variance = variance + weight * (level - mean_level / total) ** 2
    return stance / total, confidence / total, (variance / total) ** 0.5


def backers_of(action: FiveAction, votes: list[Opinion]) -> list[Opinion]:
    """The votes on the action's side. For a hold, all of them."""
    return [opinion for opinion in votes if LEVEL[opinion.action] * LEVEL[action] > 0] or votes


def cited_by(opinions: list[Opinion]) -> list[int]:
    return list(dict.fromkeys([memory_id for opinion in opinions for memory_id in opinion.cited]))


def vote(topic: Topic, votes: list[Opinion], voters: int, *, quote: bool) -> Verdict:
    """Abstentions lower the confidence and leave the stance alone. `quote` adds the leading reasons."""
    ballots = [(opinion.weight, LEVEL[opinion.action], opinion.confidence) for opinion in votes]
    levels = [level for _, level, _ in ballots]
    stance, confidence, disagreement = weighted_vote(ballots)
    stance = round(stance, 4)
    action = ACTION[_no_stronger_than(levels, level_for(stance, _SOME, _STRONG))]
    backers = backers_of(action, votes)
    text = verdict_text(action, topic.regime, are_apart(levels))
    if quote:
        text = f"{text} {max(backers, key=lambda opinion: opinion.weight * opinion.confidence).rationale}"
    return Verdict(
        symbol=topic.symbol,
        action=action,
        stance=stance,
        confidence=round(confidence * len(votes) / voters, 4),
        disagreement=round(disagreement, 4),
        text=text.strip(),
        cited=cited_by(backers),
    )
