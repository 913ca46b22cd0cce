"""Tells once of each entrant's first verdict against chance, and once if it ever beats reversal."""

import math
from collections.abc import Iterable

from remem.contracts.trial import EntrantSkill, TrialStandings
from remem.scoring import wording

GATHER_S, BETWEEN_MESSAGES_S = 30.0, 600.0
"""A fast replay reaches its verdicts seconds apart, and they should come as one message."""
_MOST_LINES = 8
"""Discord takes 2,000 characters."""


class FirstVerdicts:
    def __init__(self, told: Iterable[str], cost_bps: float) -> None:
        self.told, self._cost_bps = set(told), cost_bps
        self._due_s: float | None = None
        self._last_s = -math.inf

    def observe(self, standings: TrialStandings, now_s: float, *, is_over: bool = False) -> str:
        """The message that is due, if any. When a replay `is_over`, there is nothing more to wait for."""
        reached = {each.name: _reached(each, standings.ids[each.name]) for each in standings.items}
        if not (news := [each for each in standings.items if reached[each.name] - self.told]):
            self._due_s = None
            return ""
        if self._due_s is None:
            self._due_s = max(now_s + GATHER_S, self._last_s + BETWEEN_MESSAGES_S)
        if now_s < self._due_s and not is_over:
            return ""
        self.told.update(*reached.values())
        self._due_s, self._last_s = None, now_s
        lines = (
            f"The forecast trial has a verdict on {len(news)} entrant{'s' * (len(news) > 1)}.",
            wording.simulated(standings.panel.planted),
            wording.whether_it_pays(news, self._cost_bps),
            *map(wording.skill_sentence, news[:_MOST_LINES]),
            f"`remem status` lists the other {len(news) - _MOST_LINES}." * (len(news) > _MOST_LINES),
        )
        return "\n".join(filter(None, lines))


def _reached(skill: EntrantSkill, entrant_id: int) -> set[str]:
    marks = {"chance": skill.verdict != "too_early", "reversal": skill.against_reversal == "ahead"}
    return {f"{against}:{entrant_id}" for against, is_reached in marks.items() if is_reached}
