"""What a backup holds of the user's own: the settings, and the files that they lead to."""

import copy
import os
import re
import tomllib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from remem.errors import UserError
from remem.home import Home
from remem.privacy import BOTS_OWN
from remem.settings import load_settings
from remem.settings.listing import tree_as_toml
from remem.settings.loading import FILE_NAME, RESTORED, Tree, find_file, home_files, read_file
from remem.settings.portfolios import FILE_PARAMETERS
from remem.text import first_few
from remem_cli.home.continuity import lost_portfolios
from remem_cli.home.last_start import LastStart
from remem_cli.home.private import is_private, runs_in_clear
from remem_cli.home.strategy_files import files_in, tidy, used_by

MANIFEST = "backup.json"
_OWN_SUFFIXES = (".py", ".jinja", ".safetensors")
_MOST_NAMED = 50
_COMMENTED_SECRET = re.compile(rb"#.*(key|token|secret|pass|://)", re.IGNORECASE)


@dataclass
class Belongings:
    files: dict[str, Path | bytes] = field(default_factory=dict)
    """By their names in the backup."""
    notes: list[str] = field(default_factory=list)
    """What the backup lacks, to be told when it is made and when it is restored."""


def gather(home: Home, config: Path | None, out: Path | None) -> Belongings:
    """The home's files keep their places. Those from elsewhere go to `restored/`, laid out as they were."""
    found, root, out = Belongings(), tidy(home.root), out and tidy(out.absolute())
    start = _start_to_keep(home, config, found.notes)
    tree = copy.deepcopy(start.settings) if start else {}
    file = tidy(start.file) if start and start.file else None
    named = [tidy(Path(table[key])) for table, key in _paths_in(tree) if key != "folder"]
    folders = list(dict.fromkeys([root, *(path.parent for path in filter(None, [file]))]))

    def is_barred(path: Path) -> bool:
        if path in (file, root, out) or path.name == FILE_NAME:
            return True
        top = path.relative_to(root).parts[0] if path.is_relative_to(root) else ""
        return top == MANIFEST or (top != RESTORED and bool(BOTS_OWN.fullmatch(top)))

    paths = {path for path in root.iterdir() if path.suffix in _OWN_SUFFIXES and path.is_file()}
    for folder in (root / RESTORED, *(each / "strategies" for each in folders)):
        paths.update(files_in(folder, is_barred))
    series_folders = set(filter(Path.is_dir, named))
    named = [path for path in named if path not in series_folders]
    paths.update(path for folder in series_folders for path in files_in(folder, is_barred))
    in_use, fixed = (
        {*named, *(path for path in paths if series_folders.intersection(path.parents))},
        set[Path](),
    )
    for portfolio in tree.get("portfolios", {}).values():
        if start and (strategy := tidy(Path(portfolio.get("strategy", "")))).suffix == ".py":
            working = tidy(Path(portfolio.pop("folder", "") or start.folder))
            folders.append(strategy.parent)
            texts = _texts_in(portfolio.get("params", {}))
            used, far = used_by(strategy, texts, [*folders, working], is_barred)
            paths |= used
            in_use |= used
            fixed |= far
            if any(_may_be_read_from(working, path, root) for path in used - {strategy}):
                portfolio["folder"] = str(working)
    if private := {path for path in paths - {*named} if is_private(path, folders)}:
        found.notes.append(f"Left out, since they seem to hold secrets: {_listed(private)}.")
    paths = paths - private | {*named}
    if fixed := fixed - paths - private:
        found.notes.append(f"Left out, since a strategy looks for them on this machine: {_listed(fixed)}.")
    if runs := set(runs_in_clear(home)):
        found.notes.append(f"These runs are kept with a secret parameter in clear: {_listed(runs)}.")
    if unread := {path for path in paths if not os.access(path, os.R_OK)}:
        found.notes.append(f"Left out, since they are missing or cannot be read: {_listed(unread)}.")
    working_folders = {
        Path(each["folder"]) for each in tree.get("portfolios", {}).values() if each.get("folder")
    }
    places = working_folders | series_folders | ({file.parent} if file else set())
    names = _names_in_backup(paths - unread, places, root, in_use)
    found.files |= {name: path for path, name in names.items() if path in paths}
    if start:
        _add_settings(found, start, tree, names, root)
        found.notes += _files_to_point_at(start, names)
    if home.model_keys.exists() or home.scoped_tokens.exists():
        found.notes.append("Left out: the keys of entered models, and the agents' and read-only tokens.")
    held = {*paths, *private, *filter(None, [file, out])}
    if others := {path for folder in folders for path in _left_out(folder, held, root)}:
        found.notes.append(f"Left out, since no setting or strategy was seen to use them: {_listed(others)}.")
    return found


def _may_be_read_from(working: Path, path: Path, root: Path) -> bool:
    """Whether a path from the working folder can lead to it, there and in the backup."""
    is_data = path.suffix != ".py" and path.is_relative_to(working)
    return is_data and path.is_relative_to(root) == working.is_relative_to(root)


def _start_to_keep(home: Home, config: Path | None, notes: list[str]) -> LastStart | None:
    """Without a record of the last start: the first settings at hand that have all the stored portfolios."""
    if not config and (last := LastStart.read(home)):
        with suppress(OSError):
            if last.file and last.file.stat().st_mtime > home.last_start.stat().st_mtime:
                notes.append(f"Left out: what has been changed in {last.file} since the bot last started.")
        return last
    own = [path for path in home_files(home.root) if path.is_file()]
    choices = []
    for file in [config] if config else dict.fromkeys([*own, find_file(home.root)]):
        try:
            settings = load_settings(file)
        except UserError as error:
            notes.append(f"Left out: the settings, which cannot be used. {error}")
        else:
            choices.append((lost_portfolios(home, settings, None), LastStart.of(settings, file)))
    lost, start = min(choices, key=lambda choice: len(choice[0]), default=({}, None))
    if lost:
        notes.append(
            f"Left out: the settings and strategies of {', '.join(lost)}, which were not found. "
            "Name their settings file with `remem backup --config`."
        )
    return start


def _paths_in(tree: Tree) -> Iterator[tuple[Tree, str]]:
    """The table and the key of each setting that names a file or a folder."""
    for model in (tree.get("llm", {}), *tree.get("llms", {}).values()):
        if model.get("template"):
            yield model, "template"
    yield from ((series, "path") for series in tree.get("series", {}).values() if series.get("path"))
    for portfolio in tree.get("portfolios", {}).values():
        if portfolio.get("strategy", "").endswith(".py"):
            yield from ((portfolio, key) for key in ("strategy", "folder") if portfolio.get(key))
        key = FILE_PARAMETERS.get(portfolio.get("strategy", ""), "")
        if key and isinstance(path := portfolio.get("params", {}).get(key), str) and path:
            yield portfolio["params"], key


def _texts_in(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _texts_in(each)


def _names_in_backup(files: set[Path], folders: set[Path], root: Path, in_use: set[Path]) -> dict[Path, str]:
    """A file from elsewhere replaces the copy of it that an earlier restore left, unless that is in use."""
    paths = files | folders
    inside = {path: path.relative_to(root).as_posix() for path in sorted(paths) if path.is_relative_to(root)}
    if not (outside := sorted(paths - inside.keys())):
        return inside
    base = os.path.commonpath([path if path in folders else path.parent for path in outside])
    taken, place = {name for path, name in inside.items() if path in in_use}, Path(RESTORED)
    while any((place / path.relative_to(base)).as_posix() in taken for path in outside):
        place /= "added"
    return inside | {path: (place / path.relative_to(base)).as_posix() for path in outside}


def _add_settings(
    found: Belongings, start: LastStart, tree: Tree, names: dict[Path, str], root: Path
) -> None:
    """The home's own file keeps its rank. Settings from elsewhere yield to any that the user has at hand."""
    is_the_homes = start.file is not None and tidy(start.file) == root / FILE_NAME
    if not (is_the_homes or any(tree.values())):
        return
    name = FILE_NAME if is_the_homes else f"{RESTORED}/{FILE_NAME}"
    for table, key in _paths_in(tree):
        if kept_as := names.get(tidy(Path(table[key]))):
            table[key] = Path(os.path.relpath(kept_as, Path(name).parent)).as_posix()
    lacking = []
    if start.secrets:
        lacking.append(f"Give these again, in the settings or the environment: {', '.join(start.secrets)}.")
    if start.addresses:
        lacking.append(f"Left out, as the old machine's own addresses: {', '.join(start.addresses)}.")
    found.notes += lacking
    preface = "".join(f"# {line}\n" for line in ["The settings that the bot last ran with.", *lacking])
    text = preface + tree_as_toml({section: table for section, table in tree.items() if table})
    found.files[name] = _as_written(start.file, text) or text.encode(errors="replace")


def _as_written(file: Path | None, text: str) -> Path | None:
    """The user's own file, with its comments, if it says just what `text` does."""
    with suppress(UserError):
        if (
            file
            and read_file(file) == tomllib.loads(text)
            and not _COMMENTED_SECRET.search(file.read_bytes())
        ):
            return file
    return None


def _files_to_point_at(start: LastStart, names: dict[Path, str]) -> Iterator[str]:
    """A strategy's parameter is only text to the bot, so an absolute path in one is not rewritten."""
    for name, portfolio in start.settings.get("portfolios", {}).items():
        if portfolio.get("strategy", "").endswith(".py"):
            for text in _texts_in(portfolio.get("params", {})):
                if kept_as := names.get(tidy(Path(text))):
                    yield f"A parameter of {name} names {text}. In a restored home, that file is {kept_as}."


def _left_out(folder: Path, held: set[Path], root: Path) -> Iterator[Path]:
    """A folder of which nothing is held is named as a whole."""
    parents = {parent for path in held for parent in path.parents}
    with suppress(OSError):
        for path in folder.iterdir():
            is_the_bots = folder == root and BOTS_OWN.fullmatch(path.name) and path.name != RESTORED
            if path in held or path == root or is_the_bots or path.name in ("__pycache__", ".git", ".venv"):
                continue
            yield from _left_out(path, held, root) if path in parents else [path]


def _listed(paths: set[Path]) -> str:
    """By folder, each with its first few names."""
    lists = []
    for folder in sorted({path.parent for path in paths}):
        names = sorted(path.name for path in paths if path.parent == folder)
        lists.append(f"in {folder}, {first_few(names, _MOST_NAMED)}")
    return "; ".join(lists)
