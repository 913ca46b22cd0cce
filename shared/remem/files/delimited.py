"""Text with separators, in any encoding."""

import codecs
import csv
import io
from collections.abc import Iterator
from itertools import islice

import polars as pl

from remem.errors import UserError
from remem.files.layout import HEAD_ROWS, Form, Layout, NoTable, find_bare_rows, find_header, no_table
from remem.files.table import Table, gather

# The comma comes late, because it may also be the decimal mark.
_SEPARATORS = "\t;|, "
_HEAD_BYTES = 1 << 16
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


def as_utf8(name: str, content: bytes) -> bytes:
    """UTF-8 without a mark, and with plain line ends."""
    encoding = _encoding(content)
    if encoding != "utf-8":
        content = content.decode(encoding, errors="replace").encode()
    if b"\0" in content[:_HEAD_BYTES]:
        raise NoTable(f"{name} is not in a known format. Save it as CSV, JSON, Parquet, Feather or Excel.")
    if b"\r" in content:
        content = content.replace(b"\r\r\n", b"\n").replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    return content.removeprefix(codecs.BOM_UTF8)


def _encoding(content: bytes) -> str:
    for mark, encoding in _MARKS:
        if content.startswith(mark):
            return encoding
    for start, encoding in ((1, "utf-16-le"), (0, "utf-16-be")):
        if content[start:8:2] == bytes(4):
            return encoding
    try:
        if not content.isascii():
            content.decode()
    except UnicodeDecodeError:
        return "cp1252"
    return "utf-8"


def read_delimited(name: str, content: bytes, form: Form) -> Table:
    separator, layout = _find_layout(name, content[:_HEAD_BYTES], form)
    frame = _read_clean(content, layout, form) if separator == "," else None
    if frame is None:
        frame = gather(name, _rows(name, content, separator), layout)
    return Table(name, frame, layout.time_title, separator)


def _find_layout(name: str, head: bytes, form: Form) -> tuple[str, Layout]:
    readings = {
        separator: list(islice(_rows(name, head, separator, strict=False), HEAD_ROWS))
        for separator in _SEPARATORS
        if separator == "," or separator.encode() in head
    }
    for find in (find_header, find_bare_rows):
        for separator, rows in readings.items():
            # Split at spaces, any sentence could pass for a header.
            if separator == " " and (form.what == "headlines" or len(readings) > 2 or b"," in head):
                continue
            if layout := find(rows, form):
                return separator, layout
    raise no_table(name, [row for separator in sorted(readings)[::-1] for row in readings[separator]], form)


def _rows(name: str, content: bytes, separator: str, strict: bool = True) -> Iterator[list[str]]:
    lines = io.TextIOWrapper(io.BytesIO(content), encoding="utf-8", errors="replace", newline="")
    number = 0
    try:
        for cells in csv.reader(lines, delimiter=separator, skipinitialspace=True):
            number += 1
            # A quote that is never closed swallows the rows after it.
            if strict and any(cell.count("\n") > 1 and cell.count(separator) > 3 for cell in cells[-1:]):
                raise csv.Error("a quote is never closed")
            yield cells
    except csv.Error as error:
        raise UserError(f"{name}, near row {number}: {error}. Check the quotes there.") from None


def _read_clean(content: bytes, layout: Layout, form: Form) -> pl.DataFrame | None:
    """The fast path, for a file with no quotes, no empty cells and the same width throughout."""
    start = 0
    for _ in range(layout.first_row):
        start = content.find(b"\n", start) + 1
    first = content[start : start + _HEAD_BYTES].partition(b"\n")[0].split(b",")
    if b'"' in content or len(first) != layout.width:
        return None
    types: list[type[pl.DataType]] = [pl.String] * layout.width
    for field, at in layout.columns.items():
        if field in form.numbers:
            types[at] = pl.Float64
        elif field == "time" and first[at].isdigit():
            types[at] = pl.Int64
    try:
        frame = (
            pl.scan_csv(
                content,
                has_header=False,
                skip_lines=layout.first_row,
                schema={str(at): kind for at, kind in enumerate(types)},
                quote_char=None,
            )
            .select(**{field: pl.col(str(at)) for field, at in layout.columns.items()})
            .collect()
        )
    except pl.exceptions.PolarsError:
        return None
    even = content.count(b",", start) == frame.height * (layout.width - 1)
    if not even or any(column.has_nulls() for column in frame):
        return None
    return frame.with_row_index("row", layout.first_row + 1)
