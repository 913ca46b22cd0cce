"""A file's wanted columns, whatever format they came in."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain, islice
from typing import Self

import polars as pl

from remem.errors import UserError
from remem.files.findings import Findings
from remem.files.layout import HEAD_ROWS, Cells, Form, Layout, find_bare_rows, find_header, no_table

_BATCH_ROWS = 20_000
_SUMMARY = r"(?i)^(grand )?(totals?|sum|summe|average|mean|count)\b"


@dataclass(frozen=True)
class Table:
    name: str
    frame: pl.DataFrame
    """A column for each field found, typed or as text, and `row`, numbered as a spreadsheet shows it."""
    time_title: str = ""
    separator: str = ""

    def where(self, index: int) -> str:
        return f"{self.name}, row {self.frame['row'][index]}"

    def keep(self, wanted: pl.Series) -> Self:
        return self if wanted.all() else replace(self, frame=self.frame.filter(wanted))

    def drop(self, unwanted: pl.Series, findings: Findings, why: str) -> Self:
        findings.note_rows(self.name, self.frame["row"].filter(unwanted).to_list(), why)
        return self.keep(~unwanted)


def table_from_rows(name: str, rows: Iterable[Cells], form: Form, first_number: int = 1) -> Table:
    rows = iter(rows)
    head = list(islice(rows, HEAD_ROWS))
    layout = find_header(head, form) or find_bare_rows(head, form)
    if layout is None:
        raise no_table(name, head, form)
    return Table(name, gather(name, chain(head, rows), layout, first_number), layout.time_title)


def table_from_frame(name: str, frame: pl.DataFrame, form: Form) -> Table:
    titles = [title.replace("__index_level_0__", "datetime") for title in frame.columns]
    layout = find_header([titles], form)
    if layout is None:
        first = [[str(value) for value in row] for row in frame.head(1).rows()]
        layout = find_bare_rows([titles, *first], form)
    if layout is None:
        raise no_table(name, [titles], form)
    columns = {field: frame.to_series(at) for field, at in layout.columns.items()}
    for field, column in columns.items():
        if column.dtype.is_nested() or column.dtype in (pl.Binary, pl.Object):
            raise UserError(f"{name}: the {field} column holds {column.dtype}. Save it as numbers or text.")
    return Table(name, pl.DataFrame(columns).with_row_index("row", 1), layout.time_title)


def gather(name: str, rows: Iterable[Cells], layout: Layout, first_number: int = 1) -> pl.DataFrame:
    """The wanted cells as text, in batches, so that few Python strings live at once."""
    schema = {"row": pl.UInt32, **dict.fromkeys(layout.columns, pl.String)}
    records = _records(name, islice(enumerate(rows, first_number), layout.first_row, None), layout)
    batches = [pl.DataFrame(schema=schema)]
    while batch := list(islice(records, _BATCH_ROWS)):
        batches.append(pl.DataFrame(batch, schema=schema, orient="row"))
    return pl.concat(batches)


def _records(name: str, rows: Iterable[tuple[int, Cells]], layout: Layout) -> Iterator[list[object]]:
    places = list(layout.columns.values())
    for number, cells in rows:
        if cells and (cells[0] or "").startswith("#") and not (cells[0] or "")[1:2].isupper():
            continue
        if len(cells) < layout.width:
            cells = [*cells, *[None] * layout.width]
        elif any(cell and cell.strip() for cell in cells[layout.width :]):
            raise UserError(
                f"{name}, row {number} has {len(cells)} fields where the table has {layout.width}. "
                "Put quotes around values that contain the separator."
            )
        yield [number, *[cells[at] for at in places]]


def without_filler(table: Table, findings: Findings) -> Table:
    """Drop empty rows, and those that are plainly not records: units, totals, footers, a repeated header."""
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
