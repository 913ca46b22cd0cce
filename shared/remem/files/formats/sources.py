"""From paths to plain bytes: folders, compression, and the limits on size."""

import bz2
import gzip
import io
import lzma
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path, PurePath
from typing import IO, Any

from remem.errors import UserError
from remem.files.limits import MAX_FILE_BYTES, MAX_MEMBERS, SPLIT_IT, check_count, unpacked_limit
from remem.text import decode

_MAX_NESTING = 3
_CHUNK_BYTES = 1 << 18

DATA_SUFFIXES = frozenset(
    f".{suffix}"
    for group in ("csv tsv txt dat json jsonl ndjson", "feather arrow ipc parquet pq", "xlsx xlsm xls ods")
    for suffix in group.split()
) | {".gz", ".bz2", ".xz", ".zip"}
_NOT_DATA = re.compile(r"[.~]|__MACOSX|(readme|licen[cs]e|changelog)\b", re.IGNORECASE)
_STREAMS: dict[bytes, Callable[[IO[bytes]], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ": lzma.open,
}
_DAMAGE = (
    *(OSError, EOFError, ValueError, RuntimeError, OverflowError, MemoryError),
    *(zlib.error, lzma.LZMAError, zipfile.BadZipFile),
)


@dataclass(frozen=True)
class Source:
    path: PurePath
    """A member of a zip has the zip as its folder."""
    content: bytes
    asked_for: bool
    """False for one of a folder's or a zip's many files, which may hold something else."""
    size_on_disk: int = 0
    """Of the file that it came in, packed or not. `unpack` fills it in."""


@dataclass
class _Allowance:
    """What one file may unpack to, over all its members and layers."""

    path: PurePath
    limit: int
    used: int = 0
    members: int = 0

    def check(self, size: int) -> None:
        if self.used + size > self.limit:
            raise UserError(
                f"{self.path} unpacks to more than the limit of {self.limit / 1e6:,.0f} MB for a file of its "
                f"size. If it is sound, unpack it yourself. {SPLIT_IT}"
            )

    def drain(self, stream: IO[bytes]) -> bytes:
        self.members += 1
        check_count(self.path, self.members, MAX_MEMBERS, "files", "Unpack it into a folder.")
        content = _read_up_to(stream, self.limit - self.used)
        self.check(len(content))
        self.used += len(content)
        return content


def _read_up_to(stream: IO[bytes], limit: int) -> bytes:
    """It stops soon after the limit. A pipe or a packed stream states no size beforehand."""
    buffer = io.BytesIO()
    while buffer.tell() <= limit and (chunk := stream.read(_CHUNK_BYTES)):
        buffer.write(chunk)
    return buffer.getvalue()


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
    text = "\n".join(decode(part.content).text for part in parts)
    if is_binary(text):
        raise UserError(f"{path} is not plain text, or is damaged. Save it as a text file.")
    return text


def is_binary(text: str) -> bool:
    return "\0" in text[: 1 << 16]


def _may_be_data(path: PurePath) -> bool:
    return path.suffix.lower() in DATA_SUFFIXES and not any(_NOT_DATA.match(part) for part in path.parts)


def _read(path: Path) -> bytes:
    try:
        if path.stat().st_size <= MAX_FILE_BYTES:
            with path.open("rb") as file:
                if len(content := _read_up_to(file, MAX_FILE_BYTES)) <= MAX_FILE_BYTES:
                    return content
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    raise UserError(f"{path} is larger than the limit of {MAX_FILE_BYTES / 1e6:,g} MB. {SPLIT_IT}")


def unpack(source: Source) -> Iterator[Source]:
    """The plain files inside, told by content and not by name."""
    source = replace(source, size_on_disk=len(source.content))
    try:
        yield from _unpack(source, _Allowance(source.path, unpacked_limit(source.size_on_disk)), _MAX_NESTING)
    except _DAMAGE as error:
        raise UserError(
            f"Cannot unpack {source.path}: {error}. It is damaged, cut short or locked; fetch it again."
        ) from None


def _unpack(source: Source, allowance: _Allowance, depth: int) -> Iterator[Source]:
    content = source.content
    opener = next((opener for magic, opener in _STREAMS.items() if content.startswith(magic)), None)
    if depth < 0:
        raise UserError(f"{source.path} is packed more than {_MAX_NESTING} times over. Unpack it first.")
    if opener:
        plain = allowance.drain(opener(io.BytesIO(content)))
        yield from _unpack(replace(source, content=plain), allowance, depth - 1)
    elif content.startswith(b"PK\x03\x04"):
        yield from _members(source, allowance, depth)
    else:
        yield source


def _members(source: Source, allowance: _Allowance, depth: int) -> Iterator[Source]:
    with zipfile.ZipFile(io.BytesIO(source.content)) as archive:
        names = archive.namelist()
        check_count(source.path, len(names), MAX_MEMBERS, "files", "Unpack it into a folder.")
        allowance.check(sum(member.file_size for member in archive.infolist()))
        if "[Content_Types].xml" in names or "mimetype" in names:  # a workbook
            yield source
            return
        names = sorted(name for name in names if _may_be_data(PurePath(name)))
        for name in names:
            with archive.open(name) as member:
                content = allowance.drain(member)
            asked_for = source.asked_for and len(names) == 1
            inner = replace(source, path=source.path / name.lstrip("/"), content=content, asked_for=asked_for)
            yield from _unpack(inner, allowance, depth - 1)
