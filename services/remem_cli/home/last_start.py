"""The settings that a home's bot last ran with, less their secrets."""

import os
import tomllib
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from pydantic import SecretStr

from remem.errors import UserError
from remem.home import Home, write_atomically
from remem.settings import Settings
from remem.settings.listing import tree_as_toml
from remem.settings.loading import Tree, read_file
from remem.settings.passwords import HIDDEN, hide_passwords, hide_secret_parameters

FORMAT = 1
_PREFACE = "# The bot writes this at each start, for `remem backup`. Editing it changes no setting.\n"
_OF_THE_MACHINE = ("services", "redis.url", "qdrant.url", "gateway.host", "gateway.port")
"""Where servers are reached and listen. Unless the file says so, that is for each machine to say."""


@dataclass(frozen=True)
class LastStart:
    file: Path | None
    """The settings file, if there was one."""
    folder: Path
    """The working folder."""
    settings: Tree
    """What was set, in the file or the environment. Its paths are absolute."""
    secrets: list[str]
    """The keys that must be given again."""
    addresses: list[str]
    """The keys that were left out as being the machine's own."""
    from_environment: list[str]
    """The portfolios whose strategy, parameters or model the file alone would not give."""

    @classmethod
    def of(cls, settings: Settings, file: Path | None, passing: Collection[str] = ()) -> Self:
        """`passing` are the keys that hold for this start alone, such as the demo's exchange."""
        tree, written = (
            settings.model_dump(exclude_unset=True),
            read_file(file) if file and file.is_file() else {},
        )
        for key in passing:
            _take(tree, key)
        addresses = [key for key in _OF_THE_MACHINE if not _take(written, key) and _take(tree, key)]
        from_environment = _beyond_the_file(tree, written)
        secrets: list[str] = []
        tree = _without_secrets(tree, "", secrets)
        if "notify.telegram_token" in secrets and _take(tree, "notify.telegram_chat"):
            secrets.append("notify.telegram_chat")  # it is refused without the token
        return cls(file and file.absolute(), Path.cwd(), tree, secrets, addresses, from_environment)

    @classmethod
    def read(cls, home: Home) -> Self | None:
        """None for a home that no start has written it in. Raises `ValueError` if it is damaged."""
        try:
            stored = tomllib.loads(home.last_start.read_text(encoding="utf-8"))
            if (was := stored["start"].get("home")) and was != os.path.normpath(home.root):
                stored = _moved(stored, Path(was), home.root)
            start, settings = stored["start"], stored["settings"]
            file = Path(start["file"]) if start["file"] else None
            lists = start["secrets"], start["addresses"], start.get("from_environment", [])
            return cls(file, Path(start["folder"]), settings, *lists)
        except FileNotFoundError:
            return None
        except (LookupError, TypeError, AttributeError) as error:
            raise ValueError("it is cut short or overwritten") from error

    def write(self, home: Home) -> None:
        places = {"home": os.path.normpath(home.root), "file": self.file or "", "folder": self.folder}
        start = {"format": FORMAT} | {key: str(path) for key, path in places.items()}
        lists = {key: getattr(self, key) for key in ("from_environment", "secrets", "addresses")}
        # [start] comes last, so that a file that was cut short is known by its lack.
        text = _PREFACE + tree_as_toml({"settings": self.settings, "start": start | lists})
        try:
            write_atomically(home.last_start, text.encode(errors="replace"), mode=0o600)
        except OSError as error:
            raise UserError(
                f"Cannot write {home.last_start}: {error.strerror}. Check the disk and the permissions."
            ) from None


def _beyond_the_file(tree: Tree, written: Tree) -> list[str]:
    def choices(table: Tree) -> set[str]:
        return {key for key in ("strategy", "llm") if table.get(key)} | {
            f"params.{key}" for key in table.get("params", {})
        }

    in_file = written.get("portfolios", {})
    tables = tree.get("portfolios", {}).items()
    return [name for name, table in tables if choices(table) - choices(in_file.get(name, {}))]


def _moved(value: Any, was: Path, root: Path) -> Any:
    """A home that is moved, copied or mounted elsewhere takes its own files along."""
    if isinstance(value, dict):
        return {key: _moved(inner, was, root) for key, inner in value.items()}
    if isinstance(value, str) and (path := Path(os.path.normpath(value))).is_relative_to(was):
        return str(root / path.relative_to(was))
    return value


def _take(tree: Tree, dotted: str) -> bool:
    """Remove a key, and say whether it had a value."""
    section, _, key = dotted.rpartition(".")
    table = tree.get(section) if section else tree
    return isinstance(table, dict) and table.pop(key, None) not in (None, {})


def _without_secrets(table: Tree, prefix: str, secrets: list[str]) -> Tree:
    """Adds to `secrets` each key that it drops. A URL stays, without its password."""
    kept = {}
    for key, value in table.items():
        if key == "params" and prefix.count(".") == 2:
            kept[key] = _without_hidden(hide_secret_parameters(value), f"{prefix}{key}.", secrets)
        elif isinstance(value, dict):
            kept[key] = _without_secrets(value, f"{prefix}{key}.", secrets)
        elif found := [each for each in _items(value) if isinstance(each, SecretStr)]:
            secrets += [prefix + key] * any(each.get_secret_value() for each in found)
        else:
            kept |= _without_hidden(
                {key: hide_passwords(value) if isinstance(value, str) else value}, prefix, secrets
            )
    return kept


def _without_hidden(table: Tree, prefix: str, secrets: list[str]) -> Tree:
    kept = {}
    for key, value in table.items():
        if isinstance(value, dict):
            kept[key] = _without_hidden(value, f"{prefix}{key}.", secrets)
        elif value is not None:
            is_unwritable = HIDDEN in _items(value) or None in _items(value)  # TOML has no null
            secrets += [prefix + key] * (is_unwritable or HIDDEN in str(value))
            kept |= {} if is_unwritable else {key: value}
    return kept


def _items(value: Any) -> list[Any]:
    return [item for each in value for item in _items(each)] if isinstance(value, list | tuple) else [value]
