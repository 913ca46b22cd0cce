"""Learns which parts of a request a model refuses, so that it is asked in a form that it accepts."""

import re
from typing import Literal

from remem.runtime.database import Database
from remem.settings.reasoning import LlmSettings

Feature = Literal[
    "max_tokens",
    "temperature",
    "reasoning_effort",
    "nearest_effort",
    "system_message",
    "schema_bounds",
    "schema",
    "json_mode",
]

_NEAREST_EFFORT = {"none": "low", "minimal": "low", "medium": "low", "xhigh": "high"}
"""For the efforts that only some models take. Sent no effort, a model thinks at medium or high."""
_ABOUT_EFFORT = r"reasoning.effort|think(ing)?\b|thinking.(level|config)|reasoning is mandatory"
_COMPLAINTS: dict[Feature, str] = {
    "max_tokens": r"max_tokens\W.*(not |un)supported|unsupported\W.*max_tokens|use \W?max_completion_tokens",
    "temperature": r"temperature",
    "reasoning_effort": _ABOUT_EFFORT,
    "nearest_effort": _ABOUT_EFFORT,
    "system_message": r"(system|developer).(role|instruction|message)|role\W.*\Wsystem\W",
    "schema_bounds": r"maxLength|maxItems",
    "schema": r"response.?format|schema|structured.output|json.mode|\bstrict\b",
    "json_mode": r"response.?format|json.(object|mode)",
}
_BAD_REQUEST = (400, 422)


class Dialect:
    """The features that one server's models refuse. With a `database`, they survive a restart."""

    def __init__(self, url: str, settings: LlmSettings, database: Database | None) -> None:
        """A refusal may be of one value alone, so another temperature or effort is tried afresh."""
        self._key = f"refused:{url}:{settings.temperature}:{settings.reasoning_effort}"
        self._database = database
        self._refused: dict[str, list[Feature]] = database.get(self._key, {}) if database else {}

    def features(self, model: str, wanted: set[Feature]) -> set[Feature]:
        return wanted - set(self._refused.get(model, ()))

    def learn(self, model: str, used: set[Feature], status: int, reason: str) -> Feature | None:
        """The feature that a refusal complains of, which is not used again."""
        if status not in _BAD_REQUEST:
            return None
        for feature, complaint in _COMPLAINTS.items():
            if feature in used and re.search(complaint, reason[:1_000], re.I):
                self._refused[model] = sorted({*self._refused.get(model, ()), feature})
                if self._database:
                    self._database.put(self._key, self._refused)
                return feature
        return None


def ways_to_send(effort: str) -> set[Feature]:
    if effort in _NEAREST_EFFORT:
        return {"reasoning_effort", "nearest_effort"}
    return {"reasoning_effort"} if effort else set()


def accepted_effort(effort: str, features: set[Feature]) -> str:
    """That effort, or else the nearest that the model takes. Empty if it takes neither."""
    if "reasoning_effort" in features:
        return effort
    return _NEAREST_EFFORT[effort] if "nearest_effort" in features else ""
