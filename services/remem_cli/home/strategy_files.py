"""Finds the modules and data that a strategy uses, by reading its source. None of it is run."""

import ast
import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

_LARGEST_FOLDER_BYTES = 256 * 2**20
_LIKE_A_PATH = re.compile(r"[^\0\n]{1,250}")
_NOT_THE_USERS = re.compile(r"\..*|__pycache__|node_modules")


def tidy(path: Path) -> Path:
    """Without its `..`. Links stay as they are, since a strategy finds its files from its own path."""
    return Path(os.path.normpath(path))


def files_in(path: Path, is_barred: Callable[[Path], bool]) -> list[Path]:
    """A file, or those in a folder. None of a folder that is too large, and no hidden file or virtualenv."""

    def is_wanted(each: Path) -> bool:
        if _NOT_THE_USERS.fullmatch(each.name) or is_barred(each):
            return False
        return not os.access(each / "pyvenv.cfg", os.F_OK)

    found, size = [], 0
    with suppress(OSError):
        if not is_wanted(path):
            return []
        if path.is_file():
            return [path]
        for folder, inner, names in os.walk(path):
            inner[:] = [name for name in inner if is_wanted(Path(folder, name))]
            for file in (Path(folder, name) for name in names):
                if is_wanted(file) and file.is_file():
                    found.append(file)
                    if (size := size + file.stat().st_size) > _LARGEST_FOLDER_BYTES:
                        return []
    return found


def used_by(
    strategy: Path, texts: Iterable[str], folders: Sequence[Path], is_barred: Callable[[Path], bool]
) -> tuple[set[Path], set[Path]]:
    """All that it imports or names, and all that those do. `texts` are its parameters' values.

    A name is looked for beside the file that has it, beside the strategy, and in `folders`.
    What lies elsewhere, and is named by its whole path, is given apart: the code would never read a copy.
    Only a file in a parameter can be pointed at anew.
    """
    found: set[Path] = set()
    far: set[Path] = set()
    given = set(texts)
    waiting = [(strategy, [*given, *_names_in(strategy)])]
    while waiting:
        source, names = waiting.pop()
        places = list(dict.fromkeys([source.parent, strategy.parent, *folders]))
        for name, path in {(each, tidy(to)) for each in set(names) for to in _matches(each, places)}:
            if any(place.is_relative_to(path) for place in places):
                continue  # such as "." or "/"
            is_far = name.startswith(("/", "~")) and not any(map(path.is_relative_to, places))
            if is_far and not (name in given and path.is_file()):
                far.add(path)
                continue
            for file in set(files_in(path, is_barred)) - found:
                found.add(file)
                if file.suffix == ".py":
                    waiting.append((file, list(_names_in(file))))
    return found, far


def _matches(name: str, places: Sequence[Path]) -> Iterator[Path]:
    if not _LIKE_A_PATH.fullmatch(name):
        return
    with suppress(OSError, ValueError, RuntimeError):
        if (path := Path(name).expanduser()).is_absolute():
            yield from [path] * (path.is_dir() or path.stat().st_size > 0)  # not a device
            return
        for place in places:
            if "*" not in name:
                yield from (each for each in (place / name, place / f"{name}.py") if each.exists())
            elif re.search(r"\w/|\.\w+$", name) and "**" not in name:
                yield from filter(Path.is_file, place.glob(name))


def _names_in(source: Path) -> Iterator[str]:
    """Its texts, and its imports as paths. A value in an f-string stands for any name."""
    try:
        tree = ast.parse(source.read_bytes())
    except (OSError, SyntaxError, ValueError, RecursionError):
        return
    for node in ast.walk(tree):
        match node:
            case ast.Import(names):
                yield from (each.name.partition(".")[0] for each in names)
            case ast.ImportFrom(module, names, level):
                for name in [module] if module else [each.name for each in names]:
                    yield "../" * max(level - 1, 0) + name.partition(".")[0]
            case ast.Constant(str(text)):
                yield from (text, re.sub(r"\{\w*\}|%[sd]|^(?=\.\w+$)", "*", text))
            case ast.JoinedStr(parts):
                pattern = "".join(
                    str(part.value) if isinstance(part, ast.Constant) else "*" for part in parts
                )
                yield re.sub(r"\*+", "*", pattern).removeprefix("*/")
