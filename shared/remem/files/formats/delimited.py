"""Text with separators."""

import csv
import io
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

import polars as pl

from remem.errors import UserError
from remem.files.columns.forms import HEADLINES, Form
from remem.files.columns.layout import HEAD_ROWS, Layout, NoTable, find_layout, no_table
from remem.files.columns.table import Table, gather, split_lines, table_of
from remem.files.limits import MAX_LINE_BYTES, check_lines

_SEPARATORS = "\t;|,"
"""The comma comes last, because it may also be the decimal mark."""
_HEAD_BYTES = 1 << 18


def read_delimited(name: str, content: bytes, form: Form) -> Table:
    _check_line_lengths(name, content)
    separator, layout = _separator_and_layout(name, content[:_HEAD_BYTES], form)
    check_lines(name, content, len(layout.columns))
    if b'"' in content or separator == " ":
        frame = gather(name, _rows(name, content, separator), layout)
    else:
        frame = split_lines(name, content, separator, layout)
        frame = _with_plain_numbers(frame, form) if separator == "," else frame
    return replace(table_of(name, frame, layout), separator=separator)


def _check_line_lengths(name: str, content: bytes) -> None:
    start = 0
    while len(content) - start > MAX_LINE_BYTES:
        start = content.rfind(b"\n", start, start + MAX_LINE_BYTES + 1) + 1
        if not start:
            raise NoTable(f"{name} has a line past the limit of 1 MB, so it is no table. Export it again.")


def _separator_and_layout(name: str, head: bytes, form: Form) -> tuple[str, Layout]:
    """The separator is the one that shows the form's columns. A header counts for more than bare rows."""
    # Split at spaces, any sentence could pass for a header of headlines.
    plain = "," if form.what == HEADLINES.what else " "
    separators = [each for each in _SEPARATORS if each.encode() in head] or [plain]
    rows = {each: list(islice(_rows(name, head, each, strict=False), HEAD_ROWS)) for each in separators}
    found = [(each, layout) for each in separators if (layout := find_layout(name, rows[each], form))]
    if not found:
        raise no_table(name, [row for each in separators for row in rows[each]], form)
    return min(found, key=lambda each: each[1].is_assumed)


def _rows(name: str, content: bytes, separator: str, strict: bool = True) -> Iterator[list[str]]:
    """By `csv`, because polars cannot read a stray quote or a space before one."""
    lines = io.TextIOWrapper(io.BytesIO(content), encoding="utf-8", errors="replace")
    number = 0
    try:
        for cells in csv.reader(lines, delimiter=separator, skipinitialspace=True):
            number += 1
            # A quote that is never closed swallows the rows after it.
            if strict and cells and cells[-1].count("\n") > 1 and cells[-1].count(separator) > 3:
                raise csv.Error("a quote is never closed")
            yield cells
    except csv.Error as error:
        raise UserError(f"{name}, near row {number}: {error}. Check the quotes there.") from None


def _with_plain_numbers(text: pl.DataFrame, form: Form) -> pl.DataFrame:
    """Numbers as programs write them need none of the slow tidying that text gets."""
    fields = [field for field in text.columns if field.partition(" ")[0] in form.numbers]
    numbers = [text[field].cast(pl.Float64, strict=False) for field in fields]
    if any(column.has_nulls() for column in (*text, *numbers)):
        return text
    times = text["time"].cast(pl.Int64, strict=False)
    numbers += [] if times.has_nulls() else [times]
    return pl.DataFrame({column.name: column for column in (*text, *numbers)})
