"""The debate where no language model speaks. The rules go by their signals and their own reflections.

Signals are worked out for many topics at once. The rounds take one at a time, as each vote is weighted by
how the calls before it turned out.
"""

from collections.abc import Callable, Container, Iterable, Sequence
from typing import NamedTuple, Protocol, get_args

import numpy as np

from remem.contracts.reasoning import RULES, Opinion
from remem.debate.protocol import DebateResult, are_apart, backers_of, cited_by, vote, weighted_vote
from remem.debate.signals import Readings, reason, signal, slow_signal
from remem.debate.speakers import ACTION, LEVEL, Topic, Values, level_for
from remem.debate.wording import call_text
from remem.market.candles import Floats
from remem.settings.reasoning import Character, DebateSettings, RiskAttitude

VERDICT_FEATURES = ("stance", "confidence", "disagreement")

_ATTITUDES: tuple[RiskAttitude, ...] = get_args(RiskAttitude)
_SOME, _STRONG = 0.35, 1.2
"""The signals at which a character asks for a change, and for a significant one."""
_SUREST, _LESSON_STEP = 0.85, 0.1
_MOST_CITED = 3


class _Temper(NamedTuple):
    openness: float
    """How far it moves towards its peers in the second round."""
    feedback: str


_TEMPERS: dict[RiskAttitude, _Temper] = {
    "seeking": _Temper(0.2, "Do not stand against a move while it is still running."),
    "neutral": _Temper(0.4, "Look at what followed similar moments, not only at the last move."),
    "averse": _Temper(0.25, "Weigh volatility, and how stretched the price already is."),
}


class Recollection(Protocol):
    """What a character is shown of memory on one topic, best first."""

    def reflections(self, character: Character, texts: Container[str]) -> Iterable[tuple[int, str]]:
        """The id and text of those of its own that have one of these texts."""

    def episodes(self, character: Character) -> Iterable[tuple[int, float]]:
        """The id of each, and the move that followed it."""


class Motion(NamedTuple):
    """A topic with what the rules need to debate it: its signals and memories."""

    topic: Topic
    memory: Recollection
    signals: dict[RiskAttitude, float]
    reasons: dict[RiskAttitude, str] | None
    """None where nobody will read the transcript."""


def motions(
    topics: Sequence[Topic], memories: Sequence[Recollection], readings: Readings, *, explained: bool
) -> list[Motion]:
    signals = np.transpose([signal(attitude, readings) for attitude in _ATTITUDES]).tolist()
    return [
        Motion(
            topic,
            memory,
            dict(zip(_ATTITUDES, signals[row], strict=True)),
            {attitude: reason(attitude, readings, row) for attitude in _ATTITUDES} if explained else None,
        )
        for row, (topic, memory) in enumerate(zip(topics, memories, strict=True))
    ]


def debate(
    motion: Motion, settings: DebateSettings, weight_of: Callable[[str, str], float]
) -> tuple[list[Opinion], DebateResult]:
    """Every opinion, and the verdict. Without reasons, only what can change the verdict or earn credit."""
    topic, explained = motion.topic, motion.reasons is not None
    cast = [character for character in settings.characters if character.speaks_on(topic.symbol)]
    weights = [weight_of(character.name, RULES) for character in cast]
    levels = [level_for(motion.signals[character.risk_attitude], _SOME, _STRONG) for character in cast]
    rounds: list[Sequence[float | None]] = [[None] * len(cast)]
    if settings.second_round and are_apart(levels):
        rounds.append([_peers_lean(place, levels, weights) for place in range(len(cast))])
    said = [
        (character, _opinion(motion, character, weight, lean))
        for leans in (rounds if explained else rounds[-1:])
        for character, weight, lean in zip(cast, weights, leans, strict=True)
    ]
    opinions = [opinion for _, opinion in said]
    votes = opinions[-len(cast) :]
    verdict = vote(topic, votes, len(votes), quote=False)
    for character, opinion in said:
        side = LEVEL[opinion.action]
        if side and (explained or side * LEVEL[verdict.action] > 0):
            alike = [key for key, move in motion.memory.episodes(character) if move * side > 0]
            opinion.cited[:0] = alike[:_MOST_CITED]
    verdict.cited[:] = cited_by(backers_of(verdict.action, votes))
    return opinions, DebateResult(topic, verdict, votes, RULES, "rules")


def slow_verdicts(states: Floats, recall: Floats) -> Floats:
    """A row of `VERDICT_FEATURES` for each slow state: one round, in which each attitude has one vote.

    The slow network reads them. It is trained on years of verdicts, and only rules can speak on the past
    without knowing what came next.
    """
    signals = [slow_signal(attitude, states, recall) for attitude in _ATTITUDES]
    ballots = [
        (1.0, level_for(each, _SOME, _STRONG), _conviction(each).clip(max=_SUREST)) for each in signals
    ]
    return np.column_stack(weighted_vote(ballots)).round(4)


def _conviction(signal: Values) -> Values:
    """A character's confidence, before it is capped at `_SUREST`."""
    return 0.4 + 0.25 * abs(signal)


def _peers_lean(place: int, levels: Sequence[float], weights: Sequence[float]) -> float:
    peers = [other for other in range(len(levels)) if other != place]
    return sum([levels[peer] * weights[peer] for peer in peers]) / sum([weights[peer] for peer in peers])


def _opinion(motion: Motion, character: Character, weight: float, peers_lean: float | None) -> Opinion:
    """In the first round it has heard no peer. The episodes that it cites are added after the vote."""
    attitude, feedback, cited = character.risk_attitude, "", []
    view, rationale = motion.signals[attitude], motion.reasons[attitude] if motion.reasons else ""
    if peers_lean is not None:
        openness, feedback = _TEMPERS[attitude]
        view += openness * (_STRONG * peers_lean - view)
        rationale += f" My peers lean {peers_lean:+.1f}."
    level, confidence = level_for(view, _SOME, _STRONG), min(_conviction(view), _SUREST)
    if level and (lesson := _lesson(motion, character, level > 0)):
        key, worked = lesson
        confidence += _LESSON_STEP if worked else -_LESSON_STEP
        rationale += " This reading has worked before." if worked else " This reading has misled me."
        cited = [key] if key > 0 else []  # the others are in a notebook
    return Opinion(
        character=character.name,
        symbol=motion.topic.symbol,
        round=1 if peers_lean is None else 2,
        speaker=RULES,
        action=ACTION[level],
        confidence=round(confidence, 3),
        rationale=rationale,
        cited=cited,
        feedback=feedback,
        weight=weight,
    )


def _lesson(motion: Motion, character: Character, bullish: bool) -> tuple[int, bool] | None:
    """The best reflection on the same call in the same regime, and whether that call was right."""
    regime = motion.topic.regime
    worked, misled = call_text(regime, bullish, True), call_text(regime, bullish, False)
    for key, text in motion.memory.reflections(character, (worked, misled)):
        return key, text == worked
    return None
