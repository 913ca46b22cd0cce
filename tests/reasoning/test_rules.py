"""The rule-based characters' numbers, on one topic."""

from dataclasses import dataclass, field

import pytest

from remem.debate.rules import Motion, debate
from remem.debate.wording import call_text
from remem.settings.reasoning import DebateSettings
from tests.support.speakers import CASE

SETTINGS = DebateSettings()
NAME = {character.risk_attitude: character.name for character in SETTINGS.characters}
REASONS = dict.fromkeys(NAME, "Because.")


@dataclass
class Shown:
    notes: dict = field(default_factory=dict)
    moves: list = field(default_factory=list)

    def reflections(self, character, texts):
        return [note for note in self.notes.get(character.risk_attitude, []) if note[1] in texts]

    def episodes(self, character):
        return self.moves


def debated(seeking, neutral, averse, memory, reasons=REASONS):
    signals = {"seeking": seeking, "neutral": neutral, "averse": averse}
    return debate(Motion(CASE.topic, memory, signals, reasons), SETTINGS, lambda *_: 1.0)


def views(opinions):
    by_name = {each.character: (each.action, each.confidence) for each in opinions}
    return [by_name[NAME[attitude]] for attitude in ("seeking", "neutral", "averse")]


def test_characters_that_nearly_agree_speak_once():
    opinions, result = debated(1.0, 0.4, 0.2, Shown())
    assert len(opinions) == 3
    assert views(opinions) == [("increase", 0.65), ("increase", 0.5), ("hold", 0.45)]
    assert (result.verdict.action, result.verdict.stance) == ("increase", round(0.5 * (0.65 + 0.5) / 3, 4))


def test_characters_that_are_apart_move_towards_their_peers():
    opinions, result = debated(2.0, 0.4, -0.4, Shown())
    assert views(opinions[:3]) == [("significantly_increase", 0.85), ("increase", 0.5), ("decrease", 0.5)]
    # The peers lean 0, 0.25 and 0.75, which moves the signals to 1.6, 0.36 and -0.075.
    assert views(result.votes) == [("significantly_increase", 0.8), ("increase", 0.49), ("hold", 0.419)]


@pytest.mark.parametrize("reasons", [REASONS, None])
def test_the_best_lesson_moves_confidence_and_is_cited_after_three_episodes_that_agree(reasons):
    worked, misled = (call_text(CASE.topic.regime, True, right) for right in (True, False))
    notes = {"seeking": [(20, "Of no use."), (21, misled), (22, worked)], "neutral": [(23, worked)]}
    moves = [(1, 0.5), (2, -1.0), (3, 2.0), (4, 0.1), (5, 1.0)]
    _, result = debated(1.0, 0.4, 0.2, Shown(notes, moves), reasons)
    assert views(result.votes) == [("increase", 0.55), ("increase", 0.6), ("hold", 0.45)]
    assert result.verdict.cited == [1, 3, 4, 21, 23]
