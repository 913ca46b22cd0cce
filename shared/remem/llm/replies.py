"""Reads a model's reply. Whatever has a clear meaning is read, nothing is guessed, and nothing is trusted."""

# ruff: noqa: RUF001

import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from remem.contracts.common import FIVE_ACTIONS, FiveAction
from remem.llm.loose_json import Fields, load_object, plain_name, plain_text
from remem.text import one_line

LONGEST_ANSWER = 100_000
_LONGEST_TEXT, _MOST_CITED, _DEEPEST_WRAPPER = 600, 5, 3

_THINKING_ENDS = re.compile(r"[<\[◁]/(?:think|thinking|thought|reasoning)[>\]▷]|<\|channel\|>final", re.I)
_THINKING_STARTS = re.compile(r"[<\[◁](?:think|thinking|thought|reasoning)[>\]▷]", re.I)
_OBJECT_STARTS = re.compile(r"""[{｛]\s*(?:["'“”＂‘＇]|//|\w+\s*[:：]|$)""")
_STRING_OR_BRACE = re.compile(r'"(?:[^"\\]|\\.)*+"?|[{}｛｝]', re.S)
_UNFINISHED = '{"opinions": {}}'
_COMMENT = re.compile(r"//.*")
_WORD = re.compile(r"[^\W\d_]+")
_JOINING_WORDS = {"json", "and", "or"}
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
    answers = answers_in(text, names, _ABOUT_ACTIONS) or [[{}]]
    if not all(names_in(each) for answer in answers for each in answer):
        answers = answers[-1:]  # only objects that each name their asset may have prose between them
    given: dict[str, list[Fields]] = {}
    for answer in answers:
        by_asset: dict[str, list[Fields]] = {}
        for name, opinion in _opinions_in(answer, [*map(plain_name, names)], _DEEPEST_WRAPPER):
            by_asset.setdefault(name, []).append(opinion)
        given |= by_asset
    opinions = {name: view for name in names if (view := _view(given.get(plain_name(name), [])))}
    return Views(opinions, _last_text(answers[-1], "lesson"))


def answers_in(text: str, names: Sequence[str], about: re.Pattern[str]) -> list[list[Fields]]:
    """The JSON objects that match `about`, after the model's thinking. Empty if it is still thinking.

    Objects with no prose between them are one answer, since nothing says that the later is a correction.
    """
    joining = _JOINING_WORDS | set(_WORD.findall(" ".join(names).lower()))
    answers: list[list[str]] = [[]]
    thinking = False
    for piece, is_object in _pieces(text[-LONGEST_ANSWER:]):
        if piece == _UNFINISHED:
            answers.append([piece])
        elif is_object and about.search(plain_text(piece)):
            answers[-1].append(piece)
        elif not is_object:
            *before, after = _THINKING_ENDS.split(piece)
            if before:
                answers, thinking = [[]], False
            thinking = thinking or bool(_THINKING_STARTS.search(after))
            if set(_WORD.findall(_COMMENT.sub("", after).lower())) - joining:
                answers.append([])
    return [] if thinking else [[*map(load_object, spans)] for spans in answers if spans]


def _pieces(text: str) -> Iterator[tuple[str, bool]]:
    """Prose and outermost objects in turn. An object that never closes reads as an empty answer."""
    position = 0
    while start := _OBJECT_STARTS.search(text, position):
        yield text[position : start.start()], False
        if end := _end_of_object(text, start.start()):
            yield text[start.start() : end], True
            position = end
            continue
        yield _UNFINISHED, True
        rest_of_thought = list(_THINKING_ENDS.finditer(text, start.start()))
        position = rest_of_thought[-1].start() if rest_of_thought else len(text)
    yield text[position:], False


def _end_of_object(text: str, start: int) -> int | None:
    depth = 0
    for token in _STRING_OR_BRACE.finditer(text, start):
        depth += {"{": 1, "｛": 1, "}": -1, "｝": -1}.get(token[0], 0)
        if depth == 0:
            return token.end()
    return None


def names_in(fields: Fields) -> set[str]:
    """The asset that an opinion says it is about. Several, if it says so twice."""
    said = ({plain_name(name) for name in fields.get(key, []) if name} for key in ("asset", "symbol", "name"))
    return next(filter(None, said), set())


def objects_in(value: object) -> Iterator[Fields]:
    if isinstance(value, dict):
        yield value
    elif isinstance(value, list):
        for item in value:
            yield from objects_in(item)


def _opinions_in(value: object, names: Sequence[str], depth: int) -> Iterator[tuple[str, Fields]]:
    """Each with its asset. They may come with their wrapper, without it, in another one, or as a list."""
    for fields in objects_in(value):
        if "action" in fields and "opinions" not in fields:
            about = names_in(fields) or set(names if len(names) == 1 else ())
            yield from ((name, fields if len(about) == 1 else {"action": [None]}) for name in about)
            continue
        yield from ((name, opinion) for name in names for opinion in objects_in(fields.get(name)))
        if depth and "opinions" in fields:
            yield from _opinions_in(fields["opinions"], names, depth - 1)
        elif depth and not fields.keys() & names:
            yield from _opinions_in(_wrapped_in(fields), names, depth - 1)


def _wrapped_in(fields: Fields) -> list[Any]:
    """An opinion under an unknown name is about another asset, and must not pass for a wrapper."""
    wrapped = [values for values in fields.values() if any(isinstance(each, dict | list) for each in values)]
    if len(wrapped) != 1 or any(isinstance(each, dict) and "action" in each for each in wrapped[0]):
        return []
    return wrapped[0]


def _view(opinions: list[Fields]) -> View | None:
    """All that was said of one asset. Repeats must agree on the action, and the lowest confidence counts."""
    actions = {_action(given) for given in values_of(opinions, "action")}
    confidences = [each for each in map(_confidence, values_of(opinions, "confidence")) if each is not None]
    if len(actions) != 1 or (action := actions.pop()) is None or not confidences:
        return None
    cited = [
        int(number) for number in re.findall(r"\d{1,9}", str([*filter(None, values_of(opinions, "cited"))]))
    ]
    cited = list(dict.fromkeys(cited))[:_MOST_CITED]
    rationale = _last_text(opinions, "reasoning", "reason", "rationale")
    return View(action, min(confidences), rationale, cited, _last_text(opinions, "feedback"))


def values_of(objects: list[Fields], *keys: str) -> list[Any]:
    return [value for key in keys for fields in objects for value in fields.get(key, [])]


def _action(given: object) -> FiveAction | None:
    """One word for the side, and at most emphasis beside it: "do not sell" is not a sale."""
    text = re.sub(r"([a-z])([A-Z])", r"\1 \2", plain_text(given)).lower() if isinstance(given, str) else ""
    words = set(re.findall(r"[^\W_]+", text.replace("no change", "hold").replace("no_change", "hold")))
    side_words = words - _EMPHASIS - _FILLER
    if len(side_words) != 1 or (side := _SIDES.get(side_words.pop())) is None:
        return None
    return FIVE_ACTIONS[2 + side * (2 if words & _EMPHASIS else 1)]


def _confidence(given: object) -> float | None:
    """Above 10 it is a percentage. Between 1 and 10 it may be one or a mark out of ten, so it is refused."""
    text = plain_text(given).strip().lower()
    if not (match := _NUMBER.fullmatch(text[:40])):
        return _CONFIDENCE_IN_WORDS.get(text)
    number, unit = float(match[1].replace(",", ".")), match[2]
    if unit:
        number /= 10 if unit.endswith("10") else 100
    elif number > 10:
        number /= 100
    return round(number, 4) if number <= 1 else None


def _last_text(objects: list[Fields], *keys: str) -> str:
    texts = [value for value in values_of(objects, *keys) if value and isinstance(value, str)]
    return one_line(texts[-1], _LONGEST_TEXT) if texts else ""
