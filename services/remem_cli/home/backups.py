"""A whole home as one file. Login secrets, logs and what can be rebuilt are left out."""

import json
import os
import re
import shutil
import stat
import tarfile
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from remem.errors import UserError
from remem.home import STORES, Home
from remem.settings.loading import FILE_NAME
from remem_cli.home.audit import READERS_FIRST, audit_home, require_stores, snapshot
from remem_cli.home.damage import Fault, advice, checkpoint_files, run_files, store_faults

FORMAT = 1
_MANIFEST = "backup.json"
_OWN_SUFFIXES = ("py", "jinja", "safetensors")
"""Of the strategies, templates and agents that a home's settings may name."""
_NAME = r"\w[\w ().+-]*"
_MEMBER = re.compile(
    rf"\w+\.sqlite3|{FILE_NAME}|{_MANIFEST}|{_NAME}\.({'|'.join(_OWN_SUFFIXES)})"
    rf"|(checkpoints|runs|strategies)(/{_NAME})+"
)
_OWNER_READS_AND_WRITES = 0o600


def back_up(home: Home, out: Path) -> None:
    """The copy is audited before it replaces anything, so a backup that is saved can be restored."""
    require_stores(home)
    _refuse_to_save(list(store_faults(home, STORES)), out)
    try:
        out.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=out.parent, prefix=".") as folder:
            copy = Home(Path(folder))
            names = _copy_home(home, copy)
            faults = audit_home(copy)[0]
            _refuse_to_save([_moved(fault, copy, home) for fault in faults], out)
            _pack(copy.root, names, draft := copy.root / "draft")
            draft.replace(out)
    except OSError as error:
        raise UserError(f"Cannot back up to {out}: {error}. The home was not changed.") from None


def _refuse_to_save(faults: list[Fault], out: Path) -> None:
    if faults:
        raise UserError("\n".join([f"Nothing was saved to {out}.", *map(str, faults), advice(faults)]))


def _moved(fault: Fault, source: Home, target: Home) -> Fault:
    return fault._replace(path=target.root / fault.path.relative_to(source.root))


def _copy_home(home: Home, copy: Home) -> list[str]:
    """Returns the names of the files."""
    for name in READERS_FIRST:
        if home.store(name).exists():
            snapshot(home.store(name), copy.store(name))
            _set_mode(copy.store(name), home.store(name).stat().st_mode)
    names = [path.name for path in copy.root.glob("*.sqlite3")]
    for path in (*checkpoint_files(home), *run_files(home), *_users_files(home)):
        if _MEMBER.fullmatch(name := path.relative_to(home.root).as_posix()):
            (copy.root / name).parent.mkdir(parents=True, exist_ok=True)
            with suppress(FileNotFoundError):  # the lab deletes old checkpoints
                shutil.copy2(path, copy.root / name)
                names.append(name)
    return sorted(names)


def _users_files(home: Home) -> Iterator[Path]:
    yield from home.root.glob(FILE_NAME)
    for suffix in _OWN_SUFFIXES:
        yield from home.root.glob(f"*.{suffix}")
        yield from home.root.glob(f"strategies/**/*.{suffix}")


def _set_mode(path: Path, mode: int) -> None:
    """The permissions for others are kept. The owner's are widened, so that a read-only home's copy runs."""
    path.chmod(stat.S_IMODE(mode) & 0o777 | _OWNER_READS_AND_WRITES)


def _pack(folder: Path, names: list[str], out: Path) -> None:
    (folder / _MANIFEST).write_text(json.dumps({"format": FORMAT, "files": names}))
    with out.open("wb") as file:
        out.chmod(_OWNER_READS_AND_WRITES)  # the settings file may hold a key
        with tarfile.open(fileobj=file, mode="w:gz", compresslevel=3) as archive:
            for name in (_MANIFEST, *names):
                archive.add(folder / name, name, filter=_ownerless)
        file.flush()
        os.fsync(file.fileno())


def _ownerless(member: tarfile.TarInfo) -> tarfile.TarInfo:
    member.uid, member.gid, member.uname, member.gname = 0, 0, "", ""
    return member


def restore(archive: Path, home: Home) -> None:
    home.create()
    if any(home.root.glob("*.sqlite3")) or home.checkpoint.parent.exists():
        raise UserError(f"{home.root} holds a bot already, and is never overwritten. Give another --home.")
    with home.claim("feed"), tempfile.TemporaryDirectory(dir=home.root, prefix=".") as folder:
        staged = Home(Path(folder))
        _unpack(archive, staged.root)
        # A start rebuilds or names the other files, and they must not keep a user from a sound ledger.
        if faults := [fault for fault in audit_home(staged)[0] if fault.path.suffix == ".sqlite3"]:
            fault = _moved(faults[0], staged, Home(Path()))
            raise UserError(f"{archive} does not pass the audit, so nothing was restored. Its {fault}")
        for name, what in (("runs", "stored runs"), ("strategies", "strategies")):
            if (staged.root / name).exists() and (home.root / name).exists():
                raise UserError(f"{home.root} holds {what}, and so does the backup. Give another --home.")
        for run in staged.runs.glob("*/"):
            run.chmod(0o700)  # as it was stored, since a strategy's source may hold a key
        for path in staged.root.iterdir():
            if path.name != _MANIFEST and not (home.root / path.name).exists():
                path.rename(home.root / path.name)


def _unpack(archive: Path, folder: Path) -> None:
    try:
        with tarfile.open(archive, "r:gz") as members:
            for member in members:
                _extract(archive, members, member, folder)
            while members.fileobj.read(2**20):  # gzip checks its sum only at the very end
                pass
        manifest = json.loads((folder / _MANIFEST).read_bytes())
        if manifest["format"] > FORMAT:
            raise UserError(f"{archive} has format {manifest['format']}. Upgrade ReMem Trader to restore it.")
        if missing := [name for name in manifest["files"] if not (folder / name).exists()]:
            raise _not_a_backup(archive, f"{missing[0]} is missing from it")
    except (OSError, EOFError, LookupError, TypeError, ValueError, tarfile.TarError, zlib.error) as error:
        if isinstance(error, OSError) and error.strerror and error.filename != str(folder / _MANIFEST):
            raise UserError(f"Cannot restore {archive}: {error.strerror}.") from None
        raise _not_a_backup(archive, "it is damaged or no backup") from None


def _extract(archive: Path, members: tarfile.TarFile, member: tarfile.TarInfo, folder: Path) -> None:
    source = members.extractfile(member) if member.isfile() and _MEMBER.fullmatch(member.name) else None
    if source is None:
        raise _not_a_backup(archive, f"it holds {member.name!r}, which no backup does")
    if member.size > shutil.disk_usage(folder).free:
        raise UserError(f"Cannot restore {archive}: it unpacks to more than the disk has free.")
    path = folder / member.name
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as target:
        shutil.copyfileobj(source, target)
    _set_mode(path, member.mode)
    os.utime(path, (member.mtime, member.mtime))


def _not_a_backup(archive: Path, why: str) -> UserError:
    return UserError(f"Cannot restore {archive}: {why}. Give a whole file made by `remem backup`.")
