"""A file's wanted columns, whatever format they came in."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain, islice
from typing import Self

import polars as pl

from remem.errors import UserError
from remem.files.findings import Findings
from remem.files.forms import Cells, Form
from remem.files.layout import HEAD_ROWS, Layout, find_bare_rows, find_header, no_table
from remem.files.limits import MAX_ROWS, MAX_SYMBOLS, check_count, check_row_density, check_width

_BATCH_CELLS = 150_000
_MOST_CELLS = 9 * MAX_ROWS
_SUMMARY = r"(?i)^(grand )?(totals?|sum|summe|average|mean|count)\b"


@dataclass(frozen=True)
class Table:
    name: str
    frame: pl.DataFrame
    """A column for each field found, typed or as text, and `row`, numbered as a spreadsheet shows it."""
    layout: Layout
    separator: str = ""
    symbol: str = ""
    """What the file says of all its rows, if anything. Likewise `zone`."""
    zone: str = ""

    def where(self, index: int) -> str:
        return f"{self.name}, row {self.frame['row'][index]}"

    def keep(self, wanted: pl.Series) -> Self:
        return self if wanted.all() else replace(self, frame=self.frame.filter(wanted))

    def drop(self, unwanted: pl.Series, findings: Findings, why: str) -> Self:
        if not unwanted.any():
            return self
        findings.note_rows(self.name, self.frame["row"].filter(unwanted), why)
        return self.keep(~unwanted)


def damaged(name: str, error: object) -> UserError:
    reason = str(error).partition("\n")[0][:200]
    return UserError(f"Cannot read {name}: {reason}. It is damaged or cut short; export or fetch it again.")


def table_of(name: str, frame: pl.DataFrame, layout: Layout) -> Table:
    """Symbols that stand side by side are put one under another."""
    if not layout.symbols:
        return Table(name, frame, layout)
    check_count(name, len(layout.symbols), MAX_SYMBOLS, "symbols")
    check_count(name, len(layout.symbols) * frame.height, MAX_ROWS, "rows")
    parts = {symbol: [frame["row"], frame["time"]] for symbol in layout.symbols}
    for column in frame.drop("row", "time"):
        field, _, symbol = column.name.partition(" ")
        parts[symbol].append(column.alias(field))
    if len(parts) == 1:
        return Table(name, pl.DataFrame(parts[layout.symbols[0]]), layout, symbol=layout.symbols[0])
    frames = [pl.DataFrame(columns).with_columns(symbol=pl.lit(symbol)) for symbol, columns in parts.items()]
    return Table(name, pl.concat(frames, how="diagonal_relaxed"), layout)


def table_from_rows(name: str, rows: Iterable[Cells], form: Form) -> Table:
    rows = iter(rows)
    head = list(islice(rows, HEAD_ROWS))
    check_width(name, max(map(len, head), default=0))
    layout = find_header(head, form) or find_bare_rows(head, form)
    if layout is None:
        raise no_table(name, head, form)
    return table_of(name, gather(name, chain(head, rows), layout), layout)


def table_from_frame(name: str, frame: pl.DataFrame, form: Form) -> Table:
    titles = [title.replace("__index_level_0__", "datetime") for title in frame.columns]
    layout = find_header([titles], form)
    if layout is None and frame.height:
        first = [column.head(1).cast(pl.String).item() if _is_plain(column) else None for column in frame]
        head: list[Cells] = [titles, first]
        layout = find_header(head, form) if form.given_order else find_bare_rows(head, form)
    if layout is None or max(layout.columns.values()) >= frame.width:
        raise no_table(name, [titles], form)
    columns = {field: frame.to_series(at) for field, at in layout.columns.items()}
    for field, column in columns.items():
        if not _is_plain(column):
            raise UserError(f"{name}: the {field} column holds {column.dtype}. Save it as numbers or text.")
    return table_of(name, pl.DataFrame(columns).with_row_index("row", 1), layout)


def _is_plain(column: pl.Series) -> bool:
    kinds = pl.String | pl.Categorical | pl.Enum | pl.Boolean | pl.Null | pl.Date | pl.Datetime | pl.Time
    return column.dtype.is_numeric() or isinstance(column.dtype, kinds)


def gather(
    name: str, rows: Iterable[Cells], layout: Layout, comments: bool = True, text_bytes: int = 0
) -> pl.DataFrame:
    """The wanted cells as text, in batches, so that few Python strings live at once."""
    schema = {"row": pl.UInt32, **dict.fromkeys(layout.columns, pl.String)}
    numbered = islice(enumerate(rows, 1), layout.first_row, None)
    records = _records(name, (row for row in numbered if not (comments and _is_no_record(row[1]))), layout)
    batches, cells = [pl.DataFrame(schema=schema)], 0
    while batch := list(islice(records, max(_BATCH_CELLS // len(schema), 1))):
        cells += len(batch) * len(schema)
        check_count(name, cells, _MOST_CELLS, "cells")
        if text_bytes:
            check_row_density(name, cells // len(schema), text_bytes)
        batches.append(pl.DataFrame(batch, schema=schema, orient="row"))
    return pl.concat(batches)


def _is_no_record(cells: Cells) -> bool:
    """An empty row or a comment. `#N/A` and `#VALUE!` are a spreadsheet's errors, to be named."""
    if not any(cells):
        return True
    first = cells[0] or ""
    return first.startswith("#") and not first[1:2].isupper()


def _records(name: str, rows: Iterable[tuple[int, Cells]], layout: Layout) -> Iterator[list[object]]:
    places = list(layout.columns.values())
    for number, cells in rows:
        width = len(cells)
        if width > layout.width and any(cell and cell.strip() for cell in cells[layout.width :]):
            raise UserError(
                f"{name}, row {number} has {width} fields where the table has {layout.width}. "
                "Put quotes around values that contain the separator."
            )
        yield [number, *[cells[at] if at < width else None for at in places]]


def without_filler(table: Table, findings: Findings) -> Table:
    """Drop empty rows, and those that are plainly not records: units, totals, footers, a repeated header."""
    for title in table.layout.repeated:
        findings.notes.append(
            f"{table.name} has several columns named {title[:40]!r}, and the first was read. "
            "Choose another by its number, as in --columns close=7."
        )
    if all(column.dtype.is_numeric() and not column.has_nulls() for column in table.frame):
        return table
    frame = table.frame.with_columns(pl.col(pl.Categorical, pl.Enum, pl.Null).cast(pl.String))
    frame = frame.with_columns(pl.col(pl.String).str.strip_chars(" \t\xa0\ufeff\x1a").replace("", None))
    table = replace(table, frame=frame)
    fields = pl.exclude("row")
    table = table.keep(frame.select(pl.any_horizontal(fields.is_not_null())).to_series())
    if frame["time"].dtype != pl.String:
        return table
    text, time = fields.cast(pl.String), pl.col("time")
    undated = ~time.str.contains(r"\d").fill_null(False)
    wordy = time.is_not_null() & ~pl.any_horizontal(text.str.contains(r"^\W*\d").fill_null(False))
    summary = pl.any_horizontal(text.str.contains(_SUMMARY).fill_null(False))
    alone = pl.sum_horizontal(fields.is_not_null()) == 1
    filler = table.frame.select((undated & (wordy | summary)) | (alone & wordy)).to_series()
    return table.drop(filler, findings, "not data, skipped")
