"""From bytes to text."""

import re

import chardet

_UNICODE = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")
_CODE_PAGES = ("cp1252", "cp1251", "cp932", "gb18030", "cp949")
"""Those of Windows in the West, Russia, Japan, China and Korea. More candidates make more wrong guesses."""
_INSIDE_ASCII_RUNS = re.compile(rb"(?<=[\t-~]{6})[\t-~]+(?=[\t-~]{6})")


def encoding_of(content: bytes) -> str:
    """Judged without the long runs of ASCII, since a table's digits would drown its few words."""
    words = _INSIDE_ASCII_RUNS.sub(b"", content)
    return chardet.detect(words, include_encodings=_UNICODE + _CODE_PAGES)["encoding"] or "utf-8"


def decode(content: bytes) -> str:
    return content.decode(encoding_of(content), errors="replace")
