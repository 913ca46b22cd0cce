"""Rule-based speakers. They read both states, precedents and their own reflections, and nothing else."""

from collections.abc import Mapping, Sequence
from functools import cache, lru_cache
from typing import NamedTuple, TypeVar

import numpy as np

from remem.contracts.memory import RECALL_FEATURES, SLOW_RECALL_FEATURES, Memory
from remem.contracts.reasoning import RULES, Opinion, SpeakerKind
from remem.debate.slow_rules import SOME, STRONG, slow_reason, slow_signal
from remem.debate.speakers import LEVEL, Answer, Case, Speaker, Turn, action_for
from remem.debate.wording import call_text
from remem.market.candles import Floats
from remem.market.state import COLUMN
from remem.settings.reasoning import Character, RiskAttitude

_RECALL = {name: index for index, name in enumerate(RECALL_FEATURES)}
_NO_PRECEDENTS = [0.0] * len(RECALL_FEATURES)
_NO_SLOW_PRECEDENTS = [np.nan] * len(SLOW_RECALL_FEATURES)
_FAST_WEIGHT, _SLOW_WEIGHT = 0.5, 0.7
"""Of the two timescales, where there are both."""
_LESSON_STEP = 0.1
MOST_CITED = 3

_Values = TypeVar("_Values", float, Floats)
"""Of one topic, or of many."""


class _Temper(NamedTuple):
    openness: float
    """How far it moves towards its peers in the second round."""
    feedback: str


_TEMPERS: dict[RiskAttitude, _Temper] = {
    "seeking": _Temper(0.2, "Do not stand against a move while it is still running."),
    "neutral": _Temper(0.4, "Look at what followed similar moments, not only at the last move."),
    "averse": _Temper(0.25, "Weigh volatility, and how stretched the price already is."),
}


def fast_signal(attitude: RiskAttitude, state: Sequence[_Values], recall: Sequence[_Values]) -> _Values:
    """Of about unit size, and above zero for more."""
    match attitude:
        case "seeking":
            hour, horizon, day = _momentum(state)
            return 0.25 * hour + 0.45 * horizon + 0.3 * day + 0.1
        case "neutral":
            followed, trend = _precedent(state, recall)
            return 2 * followed + 0.35 * trend
        case "averse":
            turbulence, expected, stretch = _caution(state, recall)
            return -0.8 * turbulence - 0.8 * expected - 0.2 * stretch - 0.25


def _fast_reason(attitude: RiskAttitude, state: Sequence[float], recall: Sequence[float]) -> str:
    match attitude:
        case "seeking":
            return "Momentum, in deviations: {:+.1f} short, {:+.1f} medium, {:+.1f} long.".format(
                *_momentum(state)
            )
        case "neutral":
            followed, trend = _precedent(state, recall)
            like = (
                "No precedents yet"
                if recall is _NO_PRECEDENTS
                else f"Precedents moved {followed:+.2f} deviations"
            )
            return f"{like}, and the longer trend stands at {trend:+.1f}."
        case "averse":
            turbulence, expected, stretch = _caution(state, recall)
            return (
                f"Volatility is {turbulence:+.2f} against its norm in logs, precedents expect "
                f"{expected:+.2f} more, and the price is stretched {stretch:+.1f} deviations."
            )


def _momentum(state: Sequence[_Values]) -> list[_Values]:
    return [state[COLUMN[name]] for name in ("return_1h", "return_4h", "return_1d")]


def _precedent(state: Sequence[_Values], recall: Sequence[_Values]) -> tuple[_Values, _Values]:
    return recall[_RECALL["return_z"]], (state[COLUMN["return_3d"]] + state[COLUMN["return_7d"]]) / 2


def _caution(state: Sequence[_Values], recall: Sequence[_Values]) -> tuple[_Values, _Values, _Values]:
    turbulence = state[COLUMN["vol_4h"]] - state[COLUMN["vol_7d"]]
    return turbulence, recall[_RECALL["log_vol_ratio"]], state[COLUMN["return_8h"]]


def of_both_timescales(fast: _Values, slow: _Values) -> _Values:
    return _FAST_WEIGHT * fast + _SLOW_WEIGHT * slow


def leaning(peers: Sequence[tuple[float, float]]) -> float:
    """From each one's level and weight."""
    return sum([level * weight for level, weight in peers]) / sum([weight for _, weight in peers])


def swayed(attitude: RiskAttitude, signal: float, peers_lean: float) -> float:
    return signal + _TEMPERS[attitude].openness * (STRONG * peers_lean - signal)


def feedback_of(attitude: RiskAttitude) -> str:
    return _TEMPERS[attitude].feedback


def confidence_of(signal: float) -> float:
    return min(0.4 + 0.25 * abs(signal), 0.85)


@cache
def lesson_steps(regime: int, bullish: bool) -> Mapping[str, float]:
    """The reflections on the same call in the same regime, and how each changes the confidence."""
    return {call_text(regime, bullish, True): _LESSON_STEP, call_text(regime, bullish, False): -_LESSON_STEP}


class RuleSpeaker(Speaker):
    kind: SpeakerKind = "rules"

    def name_for(self, character: Character) -> str:
        return RULES

    def can_afford(self, turns: int) -> bool:
        return True

    async def speak(self, turn: Turn) -> Answer:
        return Answer([_opinion(turn, case) for case in turn.cases])


def _opinion(turn: Turn, case: Case) -> Opinion:
    attitude, precedents = turn.character.risk_attitude, case.briefing.precedents
    read = attitude, case.topic.state, precedents.features if precedents else _NO_PRECEDENTS
    signal, rationale = fast_signal(*read), _fast_reason(*read)
    if case.topic.slow_state:
        slow = case.briefing.slow_precedents
        followed = tuple(slow.features if slow else _NO_SLOW_PRECEDENTS)
        slow_view, reason = _slow_view(attitude, tuple(case.topic.slow_state), followed)
        signal, rationale = of_both_timescales(signal, slow_view), f"{rationale} {reason}"
    feedback = ""
    if peers := [opinion for opinion in case.heard if opinion.character != turn.character.name]:
        theirs = leaning([(LEVEL[peer.action], peer.weight) for peer in peers])
        signal, feedback = swayed(attitude, signal, theirs), feedback_of(attitude)
        rationale += f" My peers lean {theirs:+.1f}."
    action, confidence = action_for(signal, SOME, STRONG), confidence_of(signal)
    cited = []
    if side := LEVEL[action]:
        memories = case.briefing.memories
        cited = [m.id for m in memories if m.outcome and m.outcome.return_z * side > 0][:MOST_CITED]
        for lesson, step in _lessons(memories, case.topic.regime, side > 0):
            confidence += step
            cited.append(lesson.id)
            rationale += " This reading has worked before." if step > 0 else " This reading has misled me."
    return turn.opinion(case.topic.symbol, action, round(confidence, 3), rationale, cited, feedback)


@lru_cache(maxsize=256)
def _slow_view(
    attitude: RiskAttitude, state: tuple[float, ...], followed: tuple[float, ...]
) -> tuple[float, str]:
    """It changes once a day, and is asked for at every debate."""
    inputs = np.array(state), np.array(followed)
    return float(slow_signal(attitude, *inputs)), slow_reason(attitude, *inputs)


def _lessons(memories: list[Memory], regime: int, bullish: bool) -> list[tuple[Memory, float]]:
    """The best-ranked reflection on the same call in the same regime, if one was recalled."""
    steps = lesson_steps(regime, bullish)
    return [(m, steps[m.text]) for m in memories if m.kind == "reflection" and m.text in steps][:1]
