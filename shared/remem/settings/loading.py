"""Reads the settings from their sources, and explains what is wrong with them."""

import difflib
import json
import os
import tomllib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from remem.errors import UserError
from remem.settings.root import Settings

FILE_NAME = "remem.toml"
_PREFIX = "REMEM_"

Tree = dict[str, Any]


def load_settings(
    file: Path | None = None,
    overrides: Mapping[str, object] | None = None,
    *,
    defaults: Mapping[str, object] | None = None,
    home: Path | None = None,
) -> Settings:
    """`overrides` and `defaults` have dotted keys, such as "broker.fee_bps", and skip None values.

    Without `file`, the working folder's `remem.toml` is read, or else the home's.
    """
    tree: Tree = {}
    _assign_all(tree, defaults or {})
    file = file or _find(home)
    _merge(tree, _read(file))
    _assign_all(tree, dict(_environment()))
    _assign_all(tree, overrides or {})
    if tree.get("llm", {}).get("provider", "gemini") == "gemini" and os.environ.get("GEMINI_API_KEY"):
        _assign_all(tree, {"llm.api_key": os.environ["GEMINI_API_KEY"]})
    return _validate(tree, file.parent if file else None)


def with_overrides(settings: Settings, overrides: Mapping[str, object]) -> Settings:
    """A copy with some dotted keys changed, checked like any other source."""
    tree = settings.model_dump(exclude_unset=True)
    _assign_all(tree, overrides)
    return _validate(tree)


def _find(home: Path | None) -> Path | None:
    candidates = [Path(FILE_NAME), *([home / FILE_NAME] if home else [])]
    return next((path for path in candidates if path.is_file()), None)


def _read(file: Path | None) -> Tree:
    if file is None:
        return {}
    try:
        tree = tomllib.loads(file.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise UserError(f"Cannot read the settings file {file}: {error.strerror}.") from None
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise UserError(f"{file} is not valid TOML in UTF-8: {error}. Text values need quotes.") from None
    for key, value in tree.items():
        if not isinstance(value, dict):
            raise UserError(f"{file}: {key} must be inside a [section].{_suggest(key)}")
    return tree


def _environment() -> Iterator[tuple[str, object]]:
    for name, text in os.environ.items():
        if name.startswith(_PREFIX) and "__" in name:
            yield name.removeprefix(_PREFIX).lower().replace("__", "."), _decode(text)


def _decode(text: str) -> object:
    try:
        return json.loads(text) if text.startswith(("[", "{")) else text
    except json.JSONDecodeError:
        return text


def _assign_all(tree: Tree, values: Mapping[str, object]) -> None:
    for dotted, value in values.items():
        if value is not None:
            for key in reversed(dotted.split(".")):
                value = {key: value}
            _merge(tree, value)  # type: ignore[arg-type]


def _merge(tree: Tree, update: Tree) -> None:
    for key, value in update.items():
        if isinstance(value, dict) and isinstance(tree.get(key), dict):
            _merge(tree[key], value)
        else:
            tree[key] = value


def _validate(tree: Tree, folder: Path | None = None) -> Settings:
    try:
        return Settings.model_validate(tree, context=folder)
    except ValidationError as error:
        raise UserError("\n".join(_explain(problem) for problem in error.errors())) from None


def _explain(problem: ErrorDetails) -> str:
    """Never repeats the value, which may be a key."""
    name = ".".join(str(part) for part in problem["loc"] if not isinstance(part, int))
    if problem["type"] != "extra_forbidden":
        return f"Setting {name}: {problem['msg'].removeprefix('Value error, ').rstrip('.')}."
    if "." not in name and isinstance(problem["input"], dict) and problem["input"]:
        name += f".{next(iter(problem['input']))}"
    return f"Unknown setting {name}.{_suggest(name)}"


def _suggest(name: str) -> str:
    known = list(_names(Settings))
    same_key = [other for other in known if other.rpartition(".")[2] == name.rpartition(".")[2]]
    matches = difflib.get_close_matches(name, same_key, 1, 0) or difflib.get_close_matches(name, known, 1)
    return f" Did you mean {matches[0]}?" if matches else " `remem config` lists the settings."


def _names(model: type[BaseModel]) -> Iterator[str]:
    for key, field in model.model_fields.items():
        kinds = (field.annotation, *get_args(field.annotation))
        inner = next((kind for kind in kinds if isinstance(kind, type) and issubclass(kind, BaseModel)), None)
        if inner is None:
            yield key
        else:
            yield from (f"{key}.{name}" for name in _names(inner))
