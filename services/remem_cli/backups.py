"""A whole home as one file. Login secrets, logs and what can be rebuilt are left out."""

import json
import re
import shutil
import tarfile
import tempfile
import zlib
from pathlib import Path

from remem.errors import UserError
from remem.home import Home
from remem.settings.loading import FILE_NAME
from remem_cli.stores import require_stores, snapshot, verify_home

FORMAT = 1
_MANIFEST = "backup.json"
_READERS_FIRST = ("memory", "executor", "reasoning", "feed")
"""Copied in this order, no store of a running bot can be ahead of one that it reads."""
_MEMBER = re.compile(rf"\w+\.sqlite3|checkpoints/\w+\.(safetensors|json)|{FILE_NAME}|{_MANIFEST}")


def back_up(home: Home, out: Path) -> None:
    require_stores(home)
    try:
        out.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=out.parent, prefix=".") as folder:
            copy = Home(Path(folder))
            for name in _READERS_FIRST:
                if home.store(name).exists():
                    snapshot(home.store(name), copy.store(name))
            files = {path.name: path for path in copy.root.glob("*.sqlite3")}
            for path in (*home.checkpoint.parent.glob("[!.]*"), *home.root.glob(FILE_NAME)):
                if _MEMBER.fullmatch(name := path.relative_to(home.root).as_posix()):
                    files[name] = path
            (copy.root / _MANIFEST).write_text(json.dumps({"format": FORMAT, "files": sorted(files)}))
            with tarfile.open(
                draft := copy.root / "draft", "w:gz", compresslevel=3, dereference=True
            ) as archive:
                for name, path in ({_MANIFEST: copy.root / _MANIFEST} | files).items():
                    archive.add(path, name, filter=_ownerless)
            draft.chmod(0o600)  # the settings file may hold a key
            draft.replace(out)
    except OSError as error:
        raise UserError(f"Cannot write {out}: {error.strerror}. The home was not changed.") from None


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
        if faults := verify_home(staged)[0]:
            raise UserError(f"{archive} does not pass the audit, so nothing was restored. {faults[0]}")
        for path in staged.root.iterdir():
            if path.name != _MANIFEST and not (home.root / path.name).exists():
                path.rename(home.root / path.name)


def _unpack(archive: Path, folder: Path) -> None:
    refusal = f"Cannot restore {archive}: {{}}. Give a whole file made by `remem backup`."
    try:
        with tarfile.open(archive, "r:gz") as members:
            for member in members:
                if not (
                    member.isfile()
                    and _MEMBER.fullmatch(member.name)
                    and (source := members.extractfile(member))
                ):
                    raise UserError(refusal.format(f"it holds {member.name!r}, which no backup does"))
                if member.size > shutil.disk_usage(folder).free:
                    raise UserError(f"Cannot restore {archive}: it unpacks to more than the disk has free.")
                (folder / member.name).parent.mkdir(exist_ok=True)
                with (folder / member.name).open("wb") as target:
                    shutil.copyfileobj(source, target)
            while members.fileobj.read(2**20):  # gzip checks its sum only at the very end
                pass
        manifest = json.loads((folder / _MANIFEST).read_bytes())
        if manifest["format"] > FORMAT:
            raise UserError(f"{archive} has format {manifest['format']}. Upgrade ReMem Trader to restore it.")
        if missing := [name for name in manifest["files"] if not (folder / name).exists()]:
            raise UserError(refusal.format(f"{missing[0]} is missing from it"))
    except (OSError, EOFError, LookupError, TypeError, ValueError, tarfile.TarError, zlib.error) as error:
        why = (
            error.strerror
            if isinstance(error, OSError) and not archive.is_file()
            else "it is damaged or no backup"
        )
        raise UserError(refusal.format(why)) from None
