"""A file's wanted columns, whatever format they came in."""

import io
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import chain, islice
from typing import Self

import polars as pl

from remem.errors import UserError
from remem.files.columns.forms import Cells, Form
from remem.files.columns.layout import HEAD_ROWS, Layout, find_bare_rows, find_header, find_layout, no_table
from remem.files.findings import Findings
from remem.files.limits import MAX_ROWS, MAX_SYMBOLS, check_count, check_lines

_UNIT_SEPARATOR = "\x1f"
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
    frame = frame.filter(pl.any_horizontal(pl.exclude("row").is_not_null()))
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
    layout = find_layout(name, head, form)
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


def gather(name: str, rows: Iterable[Cells], layout: Layout) -> pl.DataFrame:
    """The wanted cells as text. They are written out as lines, so that few Python strings live at once."""
    text = io.BytesIO()
    for cells in rows:
        line = _UNIT_SEPARATOR.join([cell.replace(_UNIT_SEPARATOR, "") if cell else "" for cell in cells])
        text.write(line.replace("\n", " ").encode() + b"\n")
    check_lines(name, text.getvalue(), len(layout.columns))
    return split_lines(name, text.getvalue(), _UNIT_SEPARATOR, layout)


def split_lines(name: str, text: bytes, separator: str, layout: Layout) -> pl.DataFrame:
    """The wanted cells of UTF-8 text that has a row on each line and no quoting."""
    titles = [str(at) for at in range(layout.width)]
    scan = pl.scan_csv(
        b"\n" + text,  # polars would take text that starts with x^ for zlib's
        has_header=False,
        separator=separator,
        quote_char=None,
        skip_lines=layout.first_row + 1,
        schema=dict.fromkeys(titles, pl.String),
        truncate_ragged_lines=True,
        missing_columns="insert",
        extra_columns="ignore",
    ).with_row_index("row", layout.first_row + 1)
    if b"#" in text:
        scan = scan.filter(~_is_a_comment(layout).fill_null(False))
    frame = scan.select("row", **{field: titles[at] for field, at in layout.columns.items()}).collect()
    if len(too_long := frame["row"].filter(frame["row"].is_in(_long_lines(text, separator, layout.width)))):
        raise UserError(
            f"{name}, row {too_long[0]} has more fields than the table's {layout.width}. "
            "Put quotes around values that contain the separator."
        )
    # A row costs a hundred bytes to check, however short it is.
    if max(frame[field].count() for field in layout.columns) > 100_000 + len(text) // 16:
        raise UserError(f"{name} has over 100,000 rows that are too short to be records. Export it again.")
    return frame


def _long_lines(text: bytes, separator: str, width: int) -> list[int]:
    """The numbers of those with anything in a cell past the last column."""
    mark = separator.encode()
    all_else = bytes(set(range(256)) - {*mark, *b"\n"})
    if mark * width not in text.translate(None, all_else):
        return []
    return [
        number
        for number, line in enumerate(io.BytesIO(text), start=1)
        if any(rest.replace(mark, b"").strip() for rest in line.split(mark, width)[width:])
    ]


def _is_a_comment(layout: Layout) -> pl.Expr:
    """`#N/A` and `#VALUE!` are a spreadsheet's errors, to be named. A record may start with `#17`."""
    first, time = pl.col("0"), pl.col(str(layout.columns["time"]))
    has_a_time = time.str.contains(r"^[^#]*\d").fill_null(False)
    may_start_a_record = first.str.contains(r"^\s*#\S") | (layout.columns.get("title") == 0)
    return first.str.contains(r"^\s*#(\P{Lu}|$)") & ~(has_a_time & may_start_a_record)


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
    if "symbol" in frame:
        # Dates such as 20240131 get summed too. A symbol that is really called so has more than one row.
        symbol = pl.col("symbol").cast(pl.String)
        is_total = symbol.str.contains(r"^([Gg]rand )?[Tt]otals?:?$") & symbol.is_unique()
        table = table.drop(
            table.frame.select(is_total.fill_null(False)).to_series(), findings, "not data, skipped"
        )
    if frame["time"].dtype != pl.String:
        return table
    text, time = fields.cast(pl.String), pl.col("time")
    undated = ~time.str.contains(r"\d").fill_null(False)
    wordy = time.is_not_null() & ~pl.any_horizontal(text.str.contains(r"^\W*\d").fill_null(False))
    summary = pl.any_horizontal(text.str.contains(_SUMMARY).fill_null(False))
    alone = pl.sum_horizontal(fields.is_not_null()) == 1
    marks_alone = ~pl.any_horizontal(text.str.contains(r"\w").fill_null(False))
    filler = table.frame.select((undated & (wordy | summary)) | (alone & wordy) | marks_alone).to_series()
    return table.drop(filler, findings, "not data, skipped")
