"""A whole bot as one file. Secrets, logs and what can be rebuilt are left out."""

import filecmp
import gzip
import json
import os
import shutil
import sqlite3
import stat
import tarfile
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from remem.errors import UserError
from remem.home import STORES, Home
from remem.privacy import close_to_others
from remem.settings.loading import RESTORED
from remem_cli.home.audit import READERS_FIRST, audit_home, require_stores, snapshot
from remem_cli.home.belongings import MANIFEST, gather
from remem_cli.home.damage import (
    Fault,
    advice,
    checkpoint_files,
    last_start_faults,
    run_files,
    settings_faults,
    store_faults,
)
from remem_cli.home.private import drop_versions_in_clear

FORMAT = 2
_OWNER_READS_AND_WRITES = 0o600


def back_up(home: Home, out: Path, config: Path | None = None) -> list[str]:
    """The copy is audited before it replaces anything, so a backup that is saved can be restored.

    Returns what to tell the user.
    """
    with _packed(home, config, out, out.parent) as (draft, notes):
        draft.replace(out)
    return notes


def back_up_to_stream(home: Home, out: BinaryIO, config: Path | None = None) -> list[str]:
    """Nothing is written unless the copy is sound."""
    with _packed(home, config, "standard output", None) as (draft, notes), draft.open("rb") as file:
        shutil.copyfileobj(file, out)
        out.flush()
    return notes


@contextmanager
def _packed(
    home: Home, config: Path | None, out: Path | str, scratch: Path | None
) -> Iterator[tuple[Path, list[str]]]:
    require_stores(home)
    _refuse_to_save([*store_faults(home, STORES), *settings_faults(home), *last_start_faults(home)], out)
    try:
        belongings = gather(home, config, out if isinstance(out, Path) else None)
        if scratch:
            scratch.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=scratch, prefix=".") as folder:
            copy = Home(Path(folder, "home"))
            names = _copy_home(home, copy, belongings.files)
            faults = audit_home(copy)[0]
            _refuse_to_save([_moved(fault, copy, home) for fault in faults], out)
            _pack(copy.root, names, belongings.notes, draft := Path(folder, "draft"))
            yield draft, belongings.notes
    except OSError as error:
        raise UserError(f"Cannot back up to {out}: {error}. The home was not changed.") from None


def _refuse_to_save(faults: list[Fault], out: Path | str) -> None:
    if faults:
        raise UserError("\n".join([f"Nothing was saved to {out}.", *map(str, faults), advice(faults)]))


def _moved(fault: Fault, source: Home, target: Home) -> Fault:
    return fault._replace(path=target.root / fault.path.relative_to(source.root))


def _copy_home(home: Home, copy: Home, belongings: dict[str, Path | bytes]) -> list[str]:
    """Returns the names of the files."""
    copy.runs.mkdir(parents=True)
    for name in READERS_FIRST:
        if home.store(name).exists():
            snapshot(home.store(name), copy.store(name))
            copy.store(name).chmod(_OWNER_READS_AND_WRITES)
    if copy.store("executor").exists():
        with suppress(sqlite3.Error):  # the audit names a store that cannot be read
            drop_versions_in_clear(copy.store("executor"))
    names = [path.name for path in copy.root.glob("*.sqlite3")]
    kept_as_they_are = (*checkpoint_files(home), *run_files(home), home.entries)
    own = {path.relative_to(home.root).as_posix(): path for path in kept_as_they_are}
    for name, source in (belongings | own).items():
        (target := copy.root / name).parent.mkdir(parents=True, exist_ok=True)
        with suppress(FileNotFoundError):  # the lab deletes old checkpoints, and there may be no entries
            if isinstance(source, Path):
                shutil.copy2(source, target)
            else:
                target.write_bytes(source)
                target.chmod(_OWNER_READS_AND_WRITES)
            names.append(name)
    return sorted(names)


def _set_mode(path: Path, mode: int) -> None:
    """The permissions for others are kept. The owner's are widened, so that a read-only home's copy runs."""
    path.chmod(stat.S_IMODE(mode) & 0o777 | _OWNER_READS_AND_WRITES)


def _pack(folder: Path, names: list[str], notes: list[str], out: Path) -> None:
    (folder / MANIFEST).write_text(json.dumps({"format": FORMAT, "files": names, "notes": notes}))
    with out.open("wb") as file:
        out.chmod(_OWNER_READS_AND_WRITES)  # a strategy's source may hold a key
        with tarfile.open(fileobj=file, mode="w:gz", compresslevel=3) as archive:
            for name in (MANIFEST, *names):
                archive.add(folder / name, name, filter=_ownerless)
        file.flush()
        os.fsync(file.fileno())


def _ownerless(member: tarfile.TarInfo) -> tarfile.TarInfo:
    member.uid, member.gid, member.uname, member.gname = 0, 0, "", ""
    return member


def restore(archive: Path, home: Home) -> list[str]:
    """Returns what to tell the user."""
    try:
        file = archive.open("rb")
    except OSError as error:
        raise UserError(f"Cannot restore {archive}: {error.strerror}.") from None
    with file:
        return restore_from_stream(file, home, str(archive))


def restore_from_stream(file: BinaryIO, home: Home, archive: str = "standard input") -> list[str]:
    home.create()
    if any(home.root.glob("*.sqlite3")) or home.checkpoint.parent.exists():
        raise UserError(f"{home.root} holds a bot already, and is never overwritten. Give another --home.")
    with home.claim("feed"), tempfile.TemporaryDirectory(dir=home.root, prefix=".") as folder:
        staged = Home(Path(folder))
        notes = _unpack(file, archive, staged.root)
        # A start rebuilds or names the other files, and they must not keep a user from a sound ledger.
        if faults := [fault for fault in audit_home(staged)[0] if fault.path.suffix == ".sqlite3"]:
            fault = _moved(faults[0], staged, Home(Path()))
            raise UserError(f"{archive} does not pass the audit, so nothing was restored. Its {fault}")
        for name, what in (
            ("runs", "stored runs"),
            ("strategies", "strategies"),
            (RESTORED, "restored files"),
        ):
            if (staged.root / name).exists() and (home.root / name).exists():
                raise UserError(f"{home.root} holds {what}, and so does the backup. Give another --home.")
        (staged.root / MANIFEST).unlink()
        close_to_others(*staged.root.glob("*/"))
        notes += _move_in(staged.root, home.root)
    home.make_private()
    return notes


def _move_in(source: Path, target: Path) -> Iterator[str]:
    for path in sorted(source.iterdir()):
        if not (there := target / path.name).exists():
            path.rename(there)
        elif path.is_dir() and there.is_dir():
            yield from _move_in(path, there)
        elif not filecmp.cmp(path, there, shallow=False):
            yield f"{there} was there already, and is kept. The backup's differs from it."


def _unpack(file: BinaryIO, archive: str, folder: Path) -> list[str]:
    """Returns the backup's notes."""
    try:
        with gzip.open(file) as unzipped, tarfile.open(fileobj=unzipped, mode="r|") as members:
            for member in members:
                _extract(archive, members, member, folder)
            names = set(members.getnames())
            while unzipped.read(2**20):  # gzip checks its sum only at the very end
                pass
        manifest = json.loads((folder / MANIFEST).read_bytes())
        if manifest["format"] > FORMAT:
            raise UserError(f"{archive} has format {manifest['format']}. Upgrade ReMem Trader to restore it.")
        if missing := [name for name in manifest["files"] if not (folder / name).exists()]:
            raise _not_a_backup(archive, f"{missing[0]} is missing from it")
        if unlisted := sorted(names - {MANIFEST, *manifest["files"]}):
            raise _not_a_backup(archive, f"it holds {unlisted[0]!r}, which is not on its list")
        return [*map(str, manifest.get("notes", []))]
    except (OSError, EOFError, LookupError, TypeError, ValueError, tarfile.TarError, zlib.error) as error:
        if isinstance(error, OSError) and error.strerror and error.filename != str(folder / MANIFEST):
            raise UserError(f"Cannot restore {archive}: {error.strerror}.") from None
        raise _not_a_backup(archive, "it is damaged or no backup") from None


def _extract(archive: str, members: tarfile.TarFile, member: tarfile.TarInfo, folder: Path) -> None:
    path = (folder / member.name).resolve()
    is_in_place = folder.resolve() in path.parents and Home(folder.resolve()).secrets not in path.parents
    source = members.extractfile(member) if member.isfile() and is_in_place else None
    if source is None:
        raise _not_a_backup(archive, f"it holds {member.name!r}, which no backup does")
    if member.size > shutil.disk_usage(folder).free:
        raise UserError(f"Cannot restore {archive}: it unpacks to more than the disk has free.")
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as target:
        shutil.copyfileobj(source, target)
    _set_mode(path, member.mode)
    os.utime(path, (member.mtime, member.mtime))


def _not_a_backup(archive: str, why: str) -> UserError:
    return UserError(f"Cannot restore {archive}: {why}. Give a whole file made by `remem backup`.")
