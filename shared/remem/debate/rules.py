"""Rule-based speakers. They read both states, precedents and their own reflections, and nothing else."""

from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from remem.contracts.memory import RECALL_FEATURES, SLOW_RECALL_FEATURES, Memory
from remem.contracts.reasoning import RULES, Opinion, SpeakerKind
from remem.debate.slow_rules import SOME, STRONG, slow_reason, slow_signal
from remem.debate.speakers import LEVEL, Answer, Case, Speaker, Turn, action_for
from remem.debate.wording import call_text
from remem.market.state import COLUMN
from remem.settings.reasoning import Character, RiskAttitude

_RECALL = {name: index for index, name in enumerate(RECALL_FEATURES)}
_NO_PRECEDENTS = [0.0] * len(RECALL_FEATURES)
_NO_SLOW_PRECEDENTS = [np.nan] * len(SLOW_RECALL_FEATURES)
_FAST_WEIGHT, _SLOW_WEIGHT = 0.5, 0.7
"""Of the two timescales, where there are both."""
_LESSON_STEP = 0.1
_MOST_CITED = 3

_Signal = tuple[float, str]
"""A signal of about unit size, and the reason for it."""


def _momentum(state: list[float], recall: list[float]) -> _Signal:
    hour, horizon, day = (state[COLUMN[name]] for name in ("return_1h", "return_4h", "return_1d"))
    signal = 0.25 * hour + 0.45 * horizon + 0.3 * day + 0.1
    return signal, f"Momentum, in deviations: {hour:+.1f} short, {horizon:+.1f} medium, {day:+.1f} long."


def _precedent(state: list[float], recall: list[float]) -> _Signal:
    followed = recall[_RECALL["return_z"]]
    trend = (state[COLUMN["return_3d"]] + state[COLUMN["return_7d"]]) / 2
    like = "No precedents yet" if recall is _NO_PRECEDENTS else f"Precedents moved {followed:+.2f} deviations"
    return 2 * followed + 0.35 * trend, f"{like}, and the longer trend stands at {trend:+.1f}."


def _caution(state: list[float], recall: list[float]) -> _Signal:
    turbulence = state[COLUMN["vol_4h"]] - state[COLUMN["vol_7d"]]
    expected, stretch = recall[_RECALL["log_vol_ratio"]], state[COLUMN["return_8h"]]
    signal = -0.8 * turbulence - 0.8 * expected - 0.2 * stretch - 0.25
    return signal, (
        f"Volatility is {turbulence:+.2f} against its norm in logs, precedents expect {expected:+.2f} more, "
        f"and the price is stretched {stretch:+.1f} deviations."
    )


class _Temper(NamedTuple):
    read: Callable[[list[float], list[float]], _Signal]
    openness: float
    """How far it moves towards its peers in the second round."""
    feedback: str


_TEMPERS: dict[RiskAttitude, _Temper] = {
    "seeking": _Temper(_momentum, 0.2, "Do not stand against a move while it is still running."),
    "neutral": _Temper(_precedent, 0.4, "Look at what followed similar moments, not only at the last move."),
    "averse": _Temper(_caution, 0.25, "Weigh volatility, and how stretched the price already is."),
}


class RuleSpeaker(Speaker):
    kind: SpeakerKind = "rules"

    def name_for(self, character: Character) -> str:
        return RULES

    def can_afford(self, turns: int) -> bool:
        return True

    async def speak(self, turn: Turn) -> Answer:
        return Answer([_opinion(turn, case) for case in turn.cases])


def _opinion(turn: Turn, case: Case) -> Opinion:
    temper, precedents = _TEMPERS[turn.character.risk_attitude], case.briefing.precedents
    signal, rationale = temper.read(case.topic.state, precedents.features if precedents else _NO_PRECEDENTS)
    if case.topic.slow_state:
        slow = case.briefing.slow_precedents
        followed = tuple(slow.features if slow else _NO_SLOW_PRECEDENTS)
        slow_view, reason = _slow_view(turn.character.risk_attitude, tuple(case.topic.slow_state), followed)
        signal, rationale = _FAST_WEIGHT * signal + _SLOW_WEIGHT * slow_view, f"{rationale} {reason}"
    feedback = ""
    if peers := [opinion for opinion in case.heard if opinion.character != turn.character.name]:
        theirs = sum(LEVEL[peer.action] * peer.weight for peer in peers) / sum(peer.weight for peer in peers)
        signal += temper.openness * (STRONG * theirs - signal)
        rationale += f" My peers lean {theirs:+.1f}."
        feedback = temper.feedback
    action = action_for(signal, SOME, STRONG)
    confidence = min(0.4 + 0.25 * abs(signal), 0.85)
    cited = []
    if side := LEVEL[action]:
        memories = case.briefing.memories
        cited = [m.id for m in memories if m.outcome and m.outcome.return_z * side > 0][:_MOST_CITED]
        for lesson, step in _lessons(memories, case.topic.regime, side > 0):
            confidence += step
            cited.append(lesson.id)
            rationale += " This reading has worked before." if step > 0 else " This reading has misled me."
    return turn.opinion(case.topic.symbol, action, round(confidence, 3), rationale, cited, feedback)


@lru_cache(maxsize=256)
def _slow_view(attitude: RiskAttitude, state: tuple[float, ...], followed: tuple[float, ...]) -> _Signal:
    """It changes once a day, and is asked for at every debate."""
    inputs = np.array(state), np.array(followed)
    return float(slow_signal(attitude, *inputs)), slow_reason(attitude, *inputs)


def _lessons(memories: list[Memory], regime: int, bullish: bool) -> list[tuple[Memory, float]]:
    """The best-ranked reflection on the same call in the same regime, if one was recalled."""
    steps = {call_text(regime, bullish, True): _LESSON_STEP, call_text(regime, bullish, False): -_LESSON_STEP}
    return [(m, steps[m.text]) for m in memories if m.kind == "reflection" and m.text in steps][:1]
