"""From paths to plain bytes: folders, compression, and the limits on size."""

import bz2
import gzip
import io
import lzma
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import IO, Any

from remem.errors import UserError
from remem.files.delimited import as_utf8

MAX_FILE_BYTES = 1_000_000_000
MAX_UNPACKED_BYTES = 1_000_000_000
_MAX_NESTING = 3
_CHUNK_BYTES = 1 << 22

DATA_SUFFIXES = frozenset(
    f".{suffix}"
    for group in ("csv tsv txt dat json jsonl ndjson", "feather arrow ipc parquet pq", "xlsx xlsm xls ods")
    for suffix in group.split()
) | {".gz", ".bz2", ".xz", ".zip"}
_NOT_DATA = re.compile(r"[.~]|__MACOSX|(readme|licen[cs]e|changelog)\b", re.IGNORECASE)
_GZIP = b"\x1f\x8b"
_STREAMS: dict[bytes, Callable[[IO[bytes]], Any]] = {
    _GZIP: gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ": lzma.open,
}
_DAMAGE = (OSError, EOFError, ValueError, RuntimeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile)


@dataclass(frozen=True)
class Source:
    path: PurePath
    """A member of a zip has the zip as its folder."""
    content: bytes
    asked_for: bool
    """False for one of a folder's or a zip's many files, which may hold something else."""


def sources_at(path: Path) -> Iterator[Source]:
    path = path.expanduser()
    if not path.is_dir():
        yield from unpack(Source(path, _read(path), asked_for=True))
        return
    for file in sorted(path.rglob("*")):
        if _may_be_data(file.relative_to(path)) and file.is_file():
            yield from unpack(Source(file, _read(file), asked_for=False))


def read_text(path: Path) -> str:
    """A text file in any common encoding, packed or not."""
    parts = unpack(Source(path, _read(path.expanduser()), asked_for=True))
    try:
        return "\n".join(as_utf8(str(path), part.content).decode() for part in parts)
    except UserError:
        raise UserError(f"{path} is not plain text, or is damaged. Save it as a text file.") from None


def _may_be_data(path: PurePath) -> bool:
    return path.suffix.lower() in DATA_SUFFIXES and not any(_NOT_DATA.match(part) for part in path.parts)


def _read(path: Path) -> bytes:
    try:
        _check_size(path, path.stat().st_size, MAX_FILE_BYTES, "is larger than")
        with path.open("rb") as file:
            return _drain(file, path, MAX_FILE_BYTES, "is larger than")
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}. Check the path.") from None


def unpack(source: Source, limit: int = MAX_UNPACKED_BYTES) -> Iterator[Source]:
    """The plain files inside, told by content and not by name. `limit` is for all of them together."""
    total = 0
    try:
        for inner in _unpack(source, limit, _MAX_NESTING):
            total += len(inner.content)
            _check_size(source.path, total, limit)
            yield inner
    except _DAMAGE as error:
        raise UserError(
            f"Cannot unpack {source.path}: {error}. It is damaged, cut short or locked; fetch it again."
        ) from None


def _unpack(source: Source, limit: int, depth: int) -> Iterator[Source]:
    path, content = source.path, source.content
    opener = next((opener for magic, opener in _STREAMS.items() if content.startswith(magic)), None)
    if depth < 0:
        raise UserError(f"{path} is packed more than {_MAX_NESTING} times over. Unpack it first.")
    if opener:
        plain = _drain(opener(io.BytesIO(content)), path, limit)
        yield from _unpack(Source(path, plain, source.asked_for), limit, depth - 1)
    elif content.startswith(b"PK\x03\x04"):
        yield from _members(source, limit, depth)
    else:
        yield source


def _members(source: Source, limit: int, depth: int) -> Iterator[Source]:
    with zipfile.ZipFile(io.BytesIO(source.content)) as archive:
        _check_size(source.path, sum(member.file_size for member in archive.infolist()), limit)
        names = archive.namelist()
        if "[Content_Types].xml" in names or "mimetype" in names:  # a workbook
            yield source
            return
        names = sorted(name for name in names if _may_be_data(PurePath(name)))
        for name in names:
            with archive.open(name) as member:
                content = _drain(member, source.path, limit)
            inner = Source(source.path / name.lstrip("/"), content, source.asked_for and len(names) == 1)
            yield from _unpack(inner, limit, depth - 1)


def _drain(stream: IO[bytes], path: PurePath, limit: int, how: str = "unpacks to more than") -> bytes:
    buffer = io.BytesIO()
    while chunk := stream.read(_CHUNK_BYTES):
        _check_size(path, buffer.tell() + len(chunk), limit, how)
        buffer.write(chunk)
    return buffer.getvalue()


def _check_size(path: PurePath, size: int, limit: int, how: str = "unpacks to more than") -> None:
    if size > limit:
        raise UserError(
            f"{path} {how} the limit of {limit / 1e6:,g} MB. Split it into several files in one folder."
        )
