"""Decodes bytes as text, and shortens text for messages."""

from collections.abc import Collection
from itertools import islice
from typing import NamedTuple

import chardet

_ENCODINGS = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("cp1252", "cp1251", "koi8-r", "cp1253", "cp1255", "cp1256", "cp874"),
    *("cp932", "euc-jp", "gb18030", "big5", "cp949"),
)
"""One code page for Latin letters: given a choice, chardet takes Western files for Baltic or Czech ones."""
CONTROL_CODES = r"\x1b\[[0-9;]*[A-Za-z]|[\x00-\x08\x0e-\x1f\x7f]"
"""A terminal's colours and the like, which come along with copied text."""


class Decoded(NamedTuple):
    text: str
    encoding: str


def decode(content: bytes, encoding: str | None = None) -> Decoded:
    """Without an `encoding`, chardet tells it. Lines end in \\n, and bytes that are no text become U+FFFD."""
    if encoding is None:
        found = chardet.detect(content, max_bytes=len(content) + 1, include_encodings=_ENCODINGS)
        encoding = found["encoding"] or "utf-8"
    text = content.decode(encoding, "replace").removeprefix("\ufeff")
    if "\r" in text:  # Python's `csv` writes two on Windows
        text = text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
    return Decoded(text, encoding)


def one_line(text: str, longest: int) -> str:
    """Join the lines, drop what cannot be printed, and cut it to `longest` characters."""
    return "".join(filter(str.isprintable, " ".join(text.split())))[:longest]


def first_few(items: Collection[object], most: int) -> str:
    """Such as "a, b and 3 more"."""
    named = ", ".join(map(str, islice(items, most)))
    return f"{named} and {len(items) - most:,} more" if len(items) > most else named
