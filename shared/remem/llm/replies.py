"""Reads a model's reply. Whatever has a clear meaning is read, nothing is guessed, and nothing is trusted."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import json_repair

from remem.contracts.common import FIVE_ACTIONS, FiveAction
from remem.text import one_line

LONGEST_ANSWER = 100_000
_LONGEST_TEXT, _MOST_CITED, _DEEPEST_WRAPPER = 600, 5, 3

_THINKING_ENDS = re.compile(r"[<\[◁]/(?:think|thinking|thought|reasoning)[>\]▷]|<\|channel\|>final", re.I)
_THINKING_STARTS = re.compile(r"[<\[◁](?:think|thinking|thought|reasoning)[>\]▷]", re.I)
_OBJECT_STARTS = re.compile(r"""\{\s*(?:["'“]|//|\w+\s*:|$)""")
_STRING_OR_BRACE = re.compile(r'"(?:[^"\\]|\\.)*+"?|[{}]', re.S)
_ABOUT_ACTIONS = re.compile(r"action|opinions", re.I)
_NUMBER = re.compile(r"(\d*[.,]?\d+)\s*(%|percent|/\s*100?)?")

_SIDES = {
    **dict.fromkeys(("increase", "buy", "add", "accumulate"), 1),
    **dict.fromkeys(("decrease", "sell", "reduce", "trim"), -1),
    **dict.fromkeys(("hold", "keep", "maintain", "wait", "neutral", "unchanged"), 0),
}
_EMPHASIS = {"significantly", "significant", "strongly", "strong", "sharply"}
_FILLER = {"exposure", "position", "the", "slightly", "slight", "moderately"}
_CONFIDENCE_IN_WORDS = {"low": 0.25, "medium": 0.5, "moderate": 0.5, "high": 0.75}


class View(NamedTuple):
    action: FiveAction
    confidence: float
    rationale: str
    cited: list[int]
    feedback: str


class Views(NamedTuple):
    opinions: dict[str, View]
    """By the asset's name in the prompt. Empty if the reply cannot be used."""
    lesson: str = ""


def read_views(text: str, names: Sequence[str]) -> Views:
    """The reply's final answer. A draft is never fallen back on, even if the answer is unusable."""
    objects = _final_objects(text)
    if len(objects) > 1 and all(_name_in(each) for each in objects):
        objects = [{"opinions": objects}]
    if not objects:
        return Views({})
    given = _by_asset(objects[-1], names, _DEEPEST_WRAPPER)
    opinions = {name: view for name in names if (view := _view(given.get(_plain(name))))}
    return Views(opinions, _tidy(objects[-1].get("lesson")))


def _final_objects(text: str) -> list[dict[str, Any]]:
    """The JSON objects about actions that follow the model's thinking. Empty if it is still thinking."""
    spans: list[str] = []
    thinking = False
    for piece, is_object in _pieces(text[-LONGEST_ANSWER:]):
        if is_object and _ABOUT_ACTIONS.search(piece):
            spans.append(piece)
        elif not is_object:
            *before, after = _THINKING_ENDS.split(piece)
            if before:
                spans, thinking = [], False
            thinking = thinking or bool(_THINKING_STARTS.search(after))
    if thinking:
        return []
    return [_loaded(span) for span in spans]


def _pieces(text: str) -> Iterator[tuple[str, bool]]:
    """Prose and outermost objects in turn. An object that never closes reads as an empty answer."""
    position = 0
    while start := _OBJECT_STARTS.search(text, position):
        yield text[position : start.start()], False
        if end := _end_of_object(text, start.start()):
            yield text[start.start() : end], True
            position = end
            continue
        yield '{"opinions": {}}', True
        rest_of_thought = list(_THINKING_ENDS.finditer(text, start.start()))
        position = rest_of_thought[-1].start() if rest_of_thought else len(text)
    yield text[position:], False


def _end_of_object(text: str, start: int) -> int | None:
    depth = 0
    for token in _STRING_OR_BRACE.finditer(text, start):
        depth += {"{": 1, "}": -1}.get(token[0], 0)
        if depth == 0:
            return token.end()
    return None


def _loaded(span: str) -> dict[str, Any]:
    with suppress(ValueError, RecursionError):
        return _fields(json_repair.loads(span))
    return {}


def _fields(value: object) -> dict[str, Any]:
    return {_plain(key): item for key, item in value.items()} if isinstance(value, dict) else {}


def _plain(name: object) -> str:
    """ "Asset 1" and "asset_1" are the same name, as are "BTC/USDT" and "BTCUSDT"."""
    return re.sub(r"[\W_]", "", str(name)).lower()


def _name_in(fields: dict[str, Any]) -> str:
    return _plain(fields.get("asset") or fields.get("symbol") or fields.get("name") or "")


def _by_asset(value: object, names: Sequence[str], depth: int) -> dict[str, Any]:
    """Opinions may come with their wrapper, without it, in another one, or as a list."""
    if isinstance(value, list):
        rows = [_fields(row) for row in value]
        return _by_asset(value[0], names, depth) if len(rows) == 1 else {_name_in(row): row for row in rows}
    fields = _fields(value)
    if "action" in fields and "opinions" not in fields:
        return {_name_in(fields) or (_plain(names[0]) if len(names) == 1 else ""): fields}
    if not depth or ("opinions" not in fields and fields.keys() & map(_plain, names)):
        return fields
    wrapped = [inner for inner in fields.values() if isinstance(inner, dict | list)]
    if "opinions" in fields:
        return _by_asset(fields["opinions"], names, depth - 1)
    is_wrapper = len(wrapped) == 1 and not _looks_like_an_opinion(wrapped[0])
    return _by_asset(wrapped[0], names, depth - 1) if is_wrapper else {}


def _looks_like_an_opinion(value: object) -> bool:
    """An opinion under an unknown name is about another asset, and must not pass for a wrapper."""
    return "action" in _fields(value)


def _view(given: object) -> View | None:
    fields = _fields(given)
    action, confidence = _action(fields.get("action")), _confidence(fields.get("confidence"))
    if action is None or confidence is None:
        return None
    rationale = fields.get("rationale") or fields.get("reason") or fields.get("reasoning")
    cited = [int(number) for number in re.findall(r"\d{1,9}", str(fields.get("cited") or ""))]
    cited = list(dict.fromkeys(cited))[:_MOST_CITED]
    return View(action, confidence, _tidy(rationale), cited, _tidy(fields.get("feedback")))


def _action(given: object) -> FiveAction | None:
    """One word for the side, and at most emphasis beside it: "do not sell" is not a sale."""
    text = re.sub(r"([a-z])([A-Z])", r"\1 \2", given).lower() if isinstance(given, str) else ""
    words = set(re.findall(r"[^\W_]+", text.replace("no change", "hold").replace("no_change", "hold")))
    side_words = words - _EMPHASIS - _FILLER
    if len(side_words) != 1 or (side := _SIDES.get(side_words.pop())) is None:
        return None
    return FIVE_ACTIONS[2 + side * (2 if words & _EMPHASIS else 1)]


def _confidence(given: object) -> float | None:
    """Above 10 it is a percentage. Between 1 and 10 it may be one or a mark out of ten, so it is refused."""
    text = str(given).strip().lower()
    if not (match := _NUMBER.fullmatch(text[:40])):
        return _CONFIDENCE_IN_WORDS.get(text)
    number, unit = float(match[1].replace(",", ".")), match[2]
    if unit:
        number /= 10 if unit.endswith("10") else 100
    elif number > 10:
        number /= 100
    return round(number, 4) if number <= 1 else None


def _tidy(given: object) -> str:
    return one_line(given, _LONGEST_TEXT) if isinstance(given, str) else ""
