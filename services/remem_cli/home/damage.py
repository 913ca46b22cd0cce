"""Finds what is damaged in a home. It changes nothing, and the bot may be running."""

import hashlib
import json
import re
import sqlite3
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Literal, NamedTuple

import safetensors.numpy

from remem.errors import UserError
from remem.home import SECRET, Home
from remem.runtime.database import Migration
from remem.runtime.integrity import damage_of, reading
from remem.settings.entries import read_entries
from remem.settings.loading import home_files
from remem.settings.loading import read_file as read_settings_file
from remem_cli.home.last_start import LastStart
from remem_executor import schema
from remem_feed import store as feed
from remem_gateway import service as gateway
from remem_memory import store as memory
from remem_reasoning import archive

MIGRATIONS: dict[str, Sequence[Migration]] = {
    "feed": feed.MIGRATIONS,
    "memory": memory.MIGRATIONS,
    "reasoning": archive.MIGRATIONS,
    "executor": schema.MIGRATIONS,
    "gateway": gateway.MIGRATIONS,
}

Remedy = Literal["rebuild", "restore", "by hand", "discard"]
_ADVICE: dict[Remedy, str] = {
    "restore": "Keep this home as it is, and bring back a backup with `remem restore FILE --home NEW`.",
    "by hand": "The bot cannot mend that. Correct it, or bring the file back from a backup.",
    "discard": "The bot does not need it. Delete that run's folder, or bring it back from a backup.",
    "rebuild": "No record is lost. Restart the bot, which rebuilds that.",
}
"""The gravest first."""

_DIGEST = re.compile(r"[0-9a-f]{12}$")


class Fault(NamedTuple):
    path: Path
    problem: str
    """Completes a sentence that starts with the path."""
    remedy: Remedy

    def __str__(self) -> str:
        return f"{self.path} {self.problem}."


def advice(faults: Collection[Fault]) -> str:
    return next(text for remedy, text in _ADVICE.items() if any(fault.remedy == remedy for fault in faults))


def home_faults(home: Home) -> list[Fault]:
    return [
        *store_faults(home, MIGRATIONS),
        *checkpoint_faults(home),
        *secret_faults(home),
        *_faults(home.gateway_url, _address_damage, "rebuild"),
        *settings_faults(home),
        *last_start_faults(home),
        *_run_faults(home),
    ]


def store_faults(home: Home, names: Collection[str]) -> Iterator[Fault]:
    for name in filter(names.__contains__, MIGRATIONS):
        path = home.store(name)
        if faults := list(_faults(path, damage_of, "rebuild" if name == "gateway" else "restore")):
            yield from faults
        elif path.exists():
            with reading(path) as connection:
                version = connection.execute("PRAGMA user_version").fetchone()[0]
            if version > len(MIGRATIONS[name]):
                yield Fault(path, f"has format {version}, which needs a newer release", "by hand")


def checkpoint_faults(home: Home) -> Iterator[Fault]:
    for path in checkpoint_files(home):
        yield from _faults(path, _checkpoint_damage, "rebuild")


def checkpoint_files(home: Home) -> list[Path]:
    """Without the drafts that are being written, whose names start with a dot."""
    return sorted(path for path in home.checkpoint.parent.rglob("[!.]*") if path.is_file())


def secret_faults(home: Home) -> Iterator[Fault]:
    for path in sorted(home.secrets.glob("[!.]*")):
        if path.suffix != ".lock":
            yield from _faults(path, _json_damage if path.suffix == ".json" else _secret_damage, "rebuild")


def settings_faults(home: Home) -> Iterator[Fault]:
    for path in home_files(home.root):
        yield from _faults(path, _settings_damage, "by hand")
    yield from _faults(home.entries, _entries_damage, "by hand")


def last_start_faults(home: Home) -> Iterator[Fault]:
    return _faults(home.last_start, _last_start_damage, "rebuild")


def run_files(home: Home) -> list[Path]:
    from remem_lab.research.runs.store import RunStore  # a service's start has no need of the lab's libraries

    return RunStore(home.runs).files()


def _run_faults(home: Home) -> Iterator[Fault]:
    from remem_lab.research.runs.store import RunStore

    for path in RunStore(home.runs).damaged_files():
        yield Fault(path, "is damaged: it is not as the run stored it", "discard")


def _faults(path: Path, damage: Callable[[Path], str | None], remedy: Remedy) -> Iterator[Fault]:
    try:
        if found := damage(path) if path.stat().st_size else "it is empty":
            yield Fault(path, f"is damaged: {found}", remedy)
    except (FileNotFoundError, NotADirectoryError):
        return
    except (OSError, sqlite3.Error) as error:
        yield Fault(path, f"cannot be read: {getattr(error, 'strerror', None) or error}", "by hand")


def _checkpoint_damage(path: Path) -> str | None:
    content = path.read_bytes()
    try:
        if path.suffix == ".json":
            json.loads(content)
        elif path.suffix == ".safetensors":
            safetensors.numpy.load(content)
            return _weights_damage(path, content)
    except (ValueError, safetensors.SafetensorError):
        return "it is cut short or overwritten"
    return None


def _weights_damage(path: Path, content: bytes) -> str | None:
    """Zeroed weights still load. The lab keeps each checkpoint under its digest, and that shows them."""
    if _DIGEST.search(path.stem):
        return None if _is_named_for(path, content) else "its content no longer has the digest in its name"
    originals = [copy for copy in sound_copies(path.parent).values() if _header(copy) == _header(content)]
    return "its weights differ from those that were saved" if originals and content not in originals else None


def sound_copies(folder: Path) -> dict[Path, bytes]:
    """The contents of the checkpoints that are kept under their digest, and still have it."""
    contents = {path: path.read_bytes() for path in folder.glob("*.safetensors") if _DIGEST.search(path.stem)}
    return {path: content for path, content in contents.items() if _is_named_for(path, content)}


def _is_named_for(path: Path, content: bytes) -> bool:
    return path.stem.endswith(digest(content))


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:12]


def _header(content: bytes) -> bytes:
    """A safetensors file starts with its header's length. The header holds the card of the training."""
    return content[: 8 + int.from_bytes(content[:8], "little")]


def _secret_damage(path: Path) -> str | None:
    return (
        None if SECRET.fullmatch(path.read_bytes().strip()) else "it is not 32 or more printable characters"
    )


def _json_damage(path: Path) -> str | None:
    with suppress(ValueError):
        if isinstance(json.loads(path.read_bytes()), dict):
            return None
    return "it is cut short or overwritten"


def _entries_damage(path: Path) -> str | None:
    try:
        read_entries(path)
    except UserError as error:
        return str(error).removeprefix(f"{path} is damaged. ").removesuffix(".")
    return None


def _address_damage(path: Path) -> str | None:
    return None if re.fullmatch(rb"http://\S+:\d+\s*", path.read_bytes()) else "it holds no address"


def _last_start_damage(path: Path) -> str | None:
    try:
        LastStart.read(Home(path.parent))
    except ValueError:
        return "it is cut short or overwritten"
    return None


def _settings_damage(path: Path) -> str | None:
    try:
        read_settings_file(path)
    except UserError as error:
        return str(error).removesuffix(".")
    return None
