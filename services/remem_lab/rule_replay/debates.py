"""The shared debate's rounds and vote, for topics whose first signals are worked out already."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from remem.contracts.reasoning import RULES, Advice, DebateUpdate, Opinion
from remem.debate import rules
from remem.debate.engine import DebateEngine
from remem.debate.evidence import Vectors
from remem.debate.protocol import DebateResult, are_apart, vote
from remem.debate.schedule import Moment
from remem.debate.slow_rules import SOME, STRONG
from remem.debate.speakers import LEVEL, Topic, action_for
from remem.memory.records import Record
from remem.settings.reasoning import Character, DebateSettings
from remem_lab.rule_replay.recollection import Recollection, cited_episodes
from remem_lab.rule_replay.sparse_memory import SparseMemory


class Motion(NamedTuple):
    topic: Topic
    characters: Sequence[Character]
    """Those who speak on it."""
    signals: Sequence[float]
    """What each of them makes of it alone."""
    precedents: Callable[[], dict[Record, int]]
    """Finds the episodes near it, with their squared distances."""


class RuleDebates:
    """Its verdicts cite nothing where they take no side, and never a slow episode: neither earns credit."""

    def __init__(
        self, engine: DebateEngine, settings: DebateSettings, memory: SparseMemory, vectors: Vectors
    ) -> None:
        self._engine, self._settings, self._memory, self._vectors = engine, settings, memory, vectors
        self._recollection = Recollection(memory)
        self._debates = 0

    def review(self, time: int, moments: Sequence[Moment]) -> None:
        update: DebateUpdate | None = self._engine.observe(time, moments)[0]
        if update:
            self._memory.learn(update)

    def hold(self, time: int, motions: Sequence[Motion]) -> list[Advice]:
        self._debates += 1
        effective_at = time + self._memory.timescale.interval
        return [
            self._engine.advise(self._result(each), self._debates, time, effective_at) for each in motions
        ]

    def _result(self, motion: Motion) -> DebateResult:
        topic, characters, signals, _ = motion
        weights = [self._engine.state.weight(each.name, RULES) for each in characters]
        levels = [LEVEL[action_for(signal, SOME, STRONG)] for signal in signals]
        if disputed := self._settings.second_round and are_apart(levels):
            heard = list(zip(levels, weights, strict=True))
            signals = [
                rules.swayed(each.risk_attitude, signal, rules.leaning(heard[:place] + heard[place + 1 :]))
                for place, (each, signal) in enumerate(zip(characters, signals, strict=True))
            ]
        votes = [
            self._opinion(topic, *each, disputed) for each in zip(characters, signals, weights, strict=True)
        ]
        verdict = vote(topic, votes, len(votes), quote=False)
        if side := LEVEL[verdict.action]:
            verdict.cited.extend(self._cite(motion, votes, side))
        else:
            verdict.cited.clear()
        embedding = self._vectors.known(verdict.text)
        return DebateResult(
            topic, verdict, votes, RULES, "rules", self._vectors.name if embedding else "", embedding
        )

    def _cite(self, motion: Motion, votes: Sequence[Opinion], side: float) -> list[int]:
        """The episodes that those on the verdict's side would have cited."""
        candidates = self._recollection.candidates(motion.precedents())
        cited = {
            record.id: record
            for character, opinion in zip(motion.characters, votes, strict=True)
            if LEVEL[opinion.action] * side > 0
            for record in cited_episodes(character, side, candidates)
        }
        for record in cited.values():
            self._memory.keep(record)
        return list(cited)

    def _opinion(
        self, topic: Topic, character: Character, signal: float, weight: float, disputed: bool
    ) -> Opinion:
        action, confidence, cited = action_for(signal, SOME, STRONG), rules.confidence_of(signal), []
        if side := LEVEL[action]:
            steps = rules.lesson_steps(topic.regime, side > 0)
            if lesson := self._recollection.lesson(character, topic.symbol, steps):
                confidence, cited = confidence + steps[lesson.text], [lesson.id]
        return Opinion(
            character=character.name,
            symbol=topic.symbol,
            round=1 + disputed,
            speaker=RULES,
            action=action,
            confidence=round(confidence, 3),
            rationale="",
            cited=cited,
            feedback=rules.feedback_of(character.risk_attitude) if disputed else "",
            weight=weight,
        )
