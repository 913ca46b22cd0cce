"""Text with separators."""

import csv
import io
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

import polars as pl

from remem.errors import UserError
from remem.files.forms import Form
from remem.files.layout import HEAD_ROWS, Layout, NoTable, find_bare_rows, find_header, no_table
from remem.files.limits import MAX_LINE_BYTES, MAX_ROWS, check_count, check_row_density, check_width
from remem.files.table import Table, gather, table_of

# The comma comes late, because it may also be the decimal mark.
_SEPARATORS = "\t;|, "
_HEAD_BYTES = 1 << 18


def read_delimited(name: str, content: bytes, form: Form) -> Table:
    check_count(name, content.count(b"\n") - 1, MAX_ROWS, "rows")
    _check_line_lengths(name, content)
    separator, layout = _find_layout(name, content[:_HEAD_BYTES], form)
    frame = _read_clean(content, layout, form) if separator == "," else None
    if frame is None:
        frame = gather(name, _rows(name, content, separator), layout, text_bytes=len(content))
    check_row_density(name, frame.height, len(content))
    return replace(table_of(name, frame, layout), separator=separator)


def _check_line_lengths(name: str, content: bytes) -> None:
    start = 0
    while len(content) - start > MAX_LINE_BYTES:
        start = content.rfind(b"\n", start, start + MAX_LINE_BYTES + 1) + 1
        if not start:
            raise NoTable(f"{name} has a line past the limit of 1 MB, so it is no table. Export it again.")


def _find_layout(name: str, head: bytes, form: Form) -> tuple[str, Layout]:
    readings = {
        separator: list(islice(_rows(name, head, separator, strict=False), HEAD_ROWS))
        for separator in _SEPARATORS
        if separator == "," or _may_separate(separator, head, form)
    }
    check_width(name, max((len(row) for rows in readings.values() for row in rows), default=0))
    for find in (find_header, find_bare_rows):
        for separator, rows in readings.items():
            if layout := find(rows, form):
                return separator, layout
    raise no_table(name, [row for separator in sorted(readings)[::-1] for row in readings[separator]], form)


def _may_separate(separator: str, head: bytes, form: Form) -> bool:
    # Split at spaces, any sentence could pass for a header.
    others = _SEPARATORS.strip(" ").encode()
    if separator == " " and (form.what == "headlines" or any(other in head for other in others)):
        return False
    return separator.encode() in head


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
        if field.partition(" ")[0] in form.numbers:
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
