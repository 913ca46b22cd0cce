"""A reply that gives each asset a number and a reason: its schema, and how it is read."""

import math
import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from remem.llm.loose_json import Fields, plain_name, plain_text
from remem.llm.prompts import object_schema
from remem.llm.replies import answers_in, names_in, objects_in, values_of
from remem.text import one_line

_ABOUT_SCORES = re.compile(r"score|reasons", re.I)
_NUMBER = re.compile(r"[+-]?\d*[.,]?\d+(?:e[+-]?\d+)?", re.I)
_LONGEST_REASON, _DEEPEST_WRAPPER = 200, 2


class AssetScore(NamedTuple):
    value: float
    reason: str


def scores_schema(names: Sequence[str]) -> dict[str, Any]:
    """The reasons come first, so that a model writes them before it commits to a number."""
    reasons, scores = ({name: {"type": kind} for name in names} for kind in ("string", "number"))
    return object_schema(reasons=object_schema(**reasons), scores=object_schema(**scores))


def read_scores(text: str, names: Sequence[str]) -> dict[str, AssetScore]:
    """By name, from the reply's final answer. An asset with no number, or with two, is left out."""
    return scores_of(final_answer(text, names, _ABOUT_SCORES), names)


def final_answer(text: str, names: Sequence[str], about: re.Pattern[str]) -> list[Fields]:
    """Its objects, and those within them."""
    return [*_unwrapped((answers_in(text, names, about) or [[]])[-1], _DEEPEST_WRAPPER)]


def scores_of(answer: list[Fields], names: Sequence[str]) -> dict[str, AssetScore]:
    scores = {}
    for name in names:
        numbers = {*map(number_in, _said_of(plain_name(name), answer, "scores", "score"))}
        if len(numbers) == 1 and (number := numbers.pop()) is not None:
            said = _said_of(plain_name(name), answer, "reasons", "reason", "rationale")
            texts = [each for each in said if isinstance(each, str) and number_in(each) is None]
            scores[name] = AssetScore(number, one_line(texts[-1], _LONGEST_REASON) if texts else "")
    return scores


def _unwrapped(objects: list[Any], depth: int) -> Iterator[Fields]:
    """The objects, and those within them."""
    for fields in objects_in(objects):
        yield fields
        if depth:
            yield from _unwrapped([*fields.values()], depth - 1)


def _said_of(name: str, answer: list[Fields], table: str, *keys: str) -> list[Any]:
    """Its entries in a table by asset, and under `keys` of an object that is about it alone."""
    listed = values_of([*objects_in(values_of(answer, table))], name)
    own = [*objects_in(values_of(answer, name)), *(each for each in answer if names_in(each) == {name})]
    return [*(each for each in listed if not isinstance(each, dict)), *values_of(own, *keys)]


def number_in(given: object) -> float | None:
    """None unless it is one finite number."""
    text = plain_text(given).strip().replace("\N{MINUS SIGN}", "-")
    number = float(text.replace(",", ".")) if _NUMBER.fullmatch(text) else math.nan
    return number if math.isfinite(number) else None
