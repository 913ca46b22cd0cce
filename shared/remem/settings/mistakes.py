"""Says in words what is wrong with some settings. It never repeats a value, which may be a key."""

import difflib
import re
import unicodedata
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any, get_args, get_origin

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from remem.settings.portfolios import PORTFOLIO_SECTIONS
from remem.settings.root import Settings

_PROBLEMS_NAMED = 20
_ADVICE_ON_SYNTAX = {
    r"twice|overwrite": "It is there twice. Put its keys under one [header], each once.",
    r"Unescaped|hex value": "Put a Windows path in single quotes, or write it with forward slashes.",
    r"Invalid value": "Text needs quotes, and true and false are in lower case.",
    r"Expected newline": "Text needs quotes. A number takes a decimal point, and no unit or percent sign.",
    r"Expected '='": "Write it as key = value. A comment starts with #.",
    r"Illegal character|Unterminated|Unclosed": "Check that each quote and bracket is closed.",
}
_IN_WORDS = {
    "model_type": "it must be a table, with its keys under [{name}]",
    "dict_type": "it must be a table, with its keys under [{name}]",
    "string_pattern_mismatch": "it is empty, too long, or holds a character that it cannot. "
    "Keep to letters and digits",
}


def explain_syntax(file: Path, text: str, error: Exception) -> str:
    if stray := _stray_character(text, error):
        line, character = stray
        name = unicodedata.name(character, "control character").lower()
        return (
            f"{file}, line {line} holds a {name} (U+{ord(character):04X}), as text copied from a page or a "
            "word processor may. Type the line again, with plain spaces, straight quotes and hyphens."
        )
    advice = [advice for symptom, advice in _ADVICE_ON_SYNTAX.items() if re.search(symptom, str(error))]
    return " ".join([f"{file} is not valid TOML: {error}.", *advice[:1]])


def _stray_character(text: str, error: Exception) -> tuple[int, str] | None:
    """The line and the character at which reading stopped, if it only looks like one of TOML's."""
    place = re.search(r"line (\d+), column (\d+)", str(error))
    if not place:
        return None
    line, column = int(place[1]), int(place[2])
    character = text.split("\n")[line - 1][column - 1 : column]
    return None if character.isascii() or character.isalpha() else (line, character)


def explain_values(tree: dict[str, Any], error: ValidationError) -> str:
    problems = error.errors()
    # The check across sections has no place of its own, and runs only once each section is sound.
    unknown = [] if problems[0]["loc"] else [*islice(_unknown_in_portfolios(tree), _PROBLEMS_NAMED)]
    lines = [*map(_unknown, unknown)] or [*map(_explain, problems[:_PROBLEMS_NAMED])]
    return "\n".join(dict.fromkeys(lines))


def _explain(problem: ErrorDetails) -> str:
    name = ".".join(part for part in problem["loc"] if isinstance(part, str))
    if problem["type"] == "extra_forbidden":
        return _unknown(_down_to_a_key(name, problem["input"]))
    reason = problem["msg"].removeprefix("Value error, ").replace("Input should", "it should").rstrip(".")
    if problem["type"] in _IN_WORDS:
        reason = _IN_WORDS[problem["type"]].format(name=name)
    return f"Setting {name}: {reason}." if name else f"Setting {reason}."


def _down_to_a_key(name: str, value: object) -> str:
    """An unknown table is named with its first key, which shows best what was meant."""
    while value and isinstance(value, dict):
        key, value = next(iter(value.items()))
        name += f".{key}"
    return name


def _unknown_in_portfolios(tree: dict[str, Any]) -> Iterator[str]:
    for name, portfolio in tree.get("portfolios", {}).items():
        known = set(_names(Settings, name))
        for section in PORTFOLIO_SECTIONS:
            written = (f"portfolios.{name}.{section}.{key}" for key in dict(portfolio).get(section, {}))
            yield from (key for key in written if key not in known)


def _unknown(name: str) -> str:
    return f"Unknown setting {name}. {suggestion(name)}"


def suggestion(name: str) -> str:
    *tables, key = name.split(".")
    known = list(_names(Settings, tables[1] if len(tables) > 1 else None))
    # Within one named table every name is alike, so there only the keys are compared.
    if len(tables) > 1 and (own := [other for other in known if other.startswith(f"{'.'.join(tables)}.")]):
        by_key = {other.rpartition(".")[2]: other for other in own}
        if close := difflib.get_close_matches(key.lower(), by_key, 1, 0.7):
            return f"Did you mean {by_key[close[0]]}?"
        if tables[0] == "portfolios" and len(tables) == 2:
            return f"A strategy's own parameters go in params = {{ {key} = ... }}."
        known = [other for other in known if other.startswith(f"{tables[0]}.") and other.endswith(f".{key}")]
    same_key = [other for other in known if other.rpartition(".")[2] == key.lower()]
    close = difflib.get_close_matches(name.lower(), same_key or known, 1, 0 if same_key else 0.6)
    return f"Did you mean {close[0]}?" if close else "`remem config` lists the settings."


def _names(model: type[BaseModel], table: str | None) -> Iterator[str]:
    """Every dotted key. Those of named tables, such as [llms.NAME], are included if `table` gives a NAME."""
    for key, field in model.model_fields.items():
        inner = _model_in(field.annotation)
        if inner is None and key in PORTFOLIO_SECTIONS:
            yield key
            inner = _model_in(Settings.model_fields[key].annotation)
            yield from (f"{key}.{name}" for name in (inner.model_fields if inner else ()))
        elif inner is None:
            yield key
        elif get_origin(field.annotation) is not dict:
            yield from (f"{key}.{name}" for name in _names(inner, table))
        elif table:
            yield from (f"{key}.{table}.{name}" for name in _names(inner, table))


def _model_in(annotation: object) -> type[BaseModel] | None:
    kinds = (annotation, *get_args(annotation))
    return next((kind for kind in kinds if isinstance(kind, type) and issubclass(kind, BaseModel)), None)
