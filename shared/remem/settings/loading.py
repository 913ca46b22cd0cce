"""Reads the settings from their sources: the file, the environment and flags."""

import json
import os
import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from remem.errors import UserError
from remem.settings.limits import check_depth, read_toml, too_deep
from remem.settings.mistakes import explain_syntax, explain_values, suggestion
from remem.settings.passwords import SHORTEST_SECRET
from remem.settings.root import Settings
from remem.text import decode

FILE_NAME = "remem.toml"
RESTORED = "restored"
"""The folder of a home for what a backup brought from outside it."""
MAX_FILE_BYTES = 1_000_000
_PREFIX = "REMEM_"
_TYPED = "A value in a flag or a REMEM_ variable"
_ITEM = re.compile(r"""(?:"(?:\\.|[^"\\])*"|'[^']*'|[^,\s])[^,]*""")
"""One item of a list. A comma within its quotes belongs to it."""
_SPELLINGS: dict[str, Callable[[str], object]] = {
    r"true|false": lambda word: word.lower() == "true",
    r"[-+]?(0|[1-9][0-9_]{0,30})": int,
    r"[-+]?([0-9]+\.[0-9]*|\.[0-9]+|[0-9]+(?=e))(e[-+]?[0-9]{1,2})?": float,
    r'(\[[^{]*)?\{\s*"[^"]*"\s*:.*|\[(.*,)?\s*+null\s*[],].*': json.loads,
    r"\[[^][{]*\]": lambda items: [parse_value(item.strip()) for item in _ITEM.findall(items[1:-1])],
    r"[\[{\"'].*": lambda value: read_toml(f"value = {value}", _TYPED)["value"],
}
"""How a typed value looks, and what reads it: a boolean, numbers, JSON, a flat list and TOML."""

Tree = dict[str, Any]


def load_settings(
    file: Path | None = None,
    overrides: Mapping[str, object] | None = None,
    *,
    defaults: Mapping[str, object] | None = None,
    home: Path | None = None,
) -> Settings:
    """`overrides` and `defaults` have dotted keys, such as "broker.fee_bps", and skip None values.

    Without `file`, the one that `find_file` gives is read.
    """
    tree: Tree = {}
    _assign_all(tree, defaults or {})
    file = file or find_file(home)
    _merge(tree, read_file(file) if file else {})
    _assign_environment(tree)
    _assign_all(tree, overrides or {})
    _assign_gemini_key(tree)
    return _validate(tree, file.parent if file else None)


def with_overrides(settings: Settings, overrides: Mapping[str, object]) -> Settings:
    """A copy with some dotted keys changed, checked like any other source."""
    tree = settings.model_dump(exclude_unset=True)
    _assign_all(tree, overrides)
    return _validate(tree)


def own_variables(settings: Settings) -> set[str]:
    """The names in the environment that hold a setting or a secret of the bot's, for a strategy to lack."""
    secrets = [secret for secret in settings.secrets() if len(secret) >= SHORTEST_SECRET]
    return {
        name
        for name, value in os.environ.items()
        if (name.startswith(_PREFIX) and "__" in name)
        or name == "GEMINI_API_KEY"
        or any(secret in value for secret in secrets)
    }


def parse_value(text: str) -> object:
    """A value as typed on a command line: a number, a boolean, a [list] or a {table}, and otherwise text.

    Quotes keep a number as text. The words in a list need none.
    """
    typed = text.strip()
    readers = (read for look, read in _SPELLINGS.items() if re.fullmatch(look, typed, re.I | re.S))
    try:
        value = read(typed) if (read := next(readers, None)) else text
    except RecursionError:
        raise too_deep(_TYPED) from None
    except ValueError:
        return text
    check_depth(value, _TYPED)
    return value


def home_files(home: Path) -> list[Path]:
    """Where a home may have settings: its own, and those that a backup brought from outside it."""
    return [home / FILE_NAME, home / RESTORED / FILE_NAME]


def find_file(home: Path | None) -> Path | None:
    """The working folder's `remem.toml`, or else the home's, REMEM_CONFIG_DIR's, or a restored one."""
    own, restored = home_files(home) if home else (None, None)
    working, fallback = Path(FILE_NAME), None
    if folder := os.environ.get("REMEM_CONFIG_DIR"):
        fallback = Path(folder, FILE_NAME)
    # Under Compose the working folder is REMEM_CONFIG_DIR, and keeps that rank.
    first = None if fallback and fallback.absolute() == working.absolute() else working
    for path in filter(None, [first, own, fallback, restored]):
        try:
            if path.is_file():
                return path
        except OSError as error:
            raise UserError(
                f"Cannot look for {FILE_NAME} in {path.absolute().parent}: {error.strerror}. "
                "Let the bot's user enter that folder. Under Compose, run `chmod o+rx .` in the checkout."
            ) from None
    return None


def read_file(file: Path) -> Tree:
    text = _text_of(file)
    try:
        tree = read_toml(text, file)
    except ValueError as error:
        raise UserError(explain_syntax(file, text, error)) from None
    for key, value in tree.items():
        if not isinstance(value, dict | list):
            raise UserError(f"{file}: {key} must be inside a [section]. {suggestion(key)}")
    return tree


def _text_of(file: Path) -> str:
    try:
        with file.open("rb") as stream:
            content = stream.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise UserError(f"Cannot read the settings file {file}: {error.strerror}.") from None
    if len(content) > MAX_FILE_BYTES:
        raise UserError(f"{file} is over the limit of 1 MB for a settings file. Check the path.")
    return decode(content).text


def _assign_environment(tree: Tree) -> None:
    for name, text in sorted(os.environ.items()):
        if name.startswith(_PREFIX) and "__" in name:
            keys = _spelt_as_in(tree, name.removeprefix(_PREFIX).lower().split("__"))
            # A portfolio's params have no declared types that would turn text into numbers.
            is_untyped = keys[0] == "portfolios" and len(keys) > 3
            _assign(tree, keys, parse_value(text) if is_untyped or text.startswith(("[", "{")) else text)


def _spelt_as_in(tree: Tree, keys: list[str]) -> list[str]:
    """A variable's name has one letter case and no dashes, yet must reach [portfolios.My-idea]."""
    first, *rest = keys
    if first not in tree:
        first = next((key for key in tree if key.lower().replace("-", "_") == first), first)
    inner = tree.get(first)
    return [first, *(_spelt_as_in(inner, rest) if rest and isinstance(inner, dict) else rest)]


def _assign_gemini_key(tree: Tree) -> None:
    """`GEMINI_API_KEY` is the key of [llm], and of each named model without its own, if they are Gemini."""
    key = os.environ.get("GEMINI_API_KEY")
    if not key:
        return
    if _is_gemini(tree.setdefault("llm", {})):
        tree["llm"]["api_key"] = key
    named = tree.get("llms")
    for model in named.values() if isinstance(named, dict) else ():
        if _is_gemini(model):
            model.setdefault("api_key", key)


def _is_gemini(model: object) -> bool:
    return isinstance(model, dict) and str(model.get("provider", "gemini")).strip().lower() == "gemini"


def _assign_all(tree: Tree, values: Mapping[str, object]) -> None:
    for dotted, value in values.items():
        if value is not None:
            _assign(tree, dotted.split("."), value)


def _assign(tree: Tree, keys: Sequence[str], value: Any) -> None:
    for key in reversed(keys):
        value = {key: value}
    check_depth(value, f"The setting {'.'.join(keys)[:60]}")
    _merge(tree, value)


def _merge(tree: Tree, update: Tree) -> None:
    for key, value in update.items():
        if isinstance(value, dict):
            if not isinstance(tree.get(key), dict):
                tree[key] = {}
            _merge(tree[key], value)
        else:
            tree[key] = value


def _validate(tree: Tree, folder: Path | None = None) -> Settings:
    try:
        return Settings.model_validate(tree, context=folder)
    except ValidationError as error:
        raise UserError(explain_values(tree, error)) from None
