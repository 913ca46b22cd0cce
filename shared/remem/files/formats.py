"""From a file's bytes to its tables. The format is told by content, so a wrong extension does no harm."""

import io
import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import polars as pl

from remem.errors import UserError
from remem.files.delimited import as_utf8, read_delimited
from remem.files.findings import Findings
from remem.files.layout import Cells, Form, NoTable
from remem.files.sources import Source
from remem.files.table import Table, table_from_frame, table_from_rows, without_filler

MAX_ROWS = 20_000_000
"""For Parquet and Feather, which do not state their unpacked size in bytes."""
_JSON = re.compile(rb'\s*(\{\s*["}]|\[\s*[\[{\]])')


def tables_in(sources: Iterable[Source], form: Form, findings: Findings) -> Iterator[tuple[Source, Table]]:
    for source in sources:
        try:
            for table in _tables(str(source.path), source.content, form):
                table = without_filler(table, findings)
                if table.frame.is_empty():
                    raise NoTable(f"{table.name} has a header and no rows. Export or fetch it again.")
                yield replace(source, content=b""), table
        except NoTable:
            if source.asked_for:
                raise
            findings.notes.append(f"{source.path} holds no {form.what}, skipped.")


def _tables(name: str, content: bytes, form: Form) -> list[Table]:
    if content.startswith((b"PAR1", b"ARROW1")):
        return [table_from_frame(name, _columnar(name, content), form)]
    if content.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return _sheets(name, content, form)
    content = as_utf8(name, content)
    if _JSON.match(content):
        return [_json_table(name, content, form)]
    return [read_delimited(name, content, form)]


def _damaged(name: str, error: BaseException) -> UserError:
    reason = str(error).partition("\n")[0]
    return UserError(f"Cannot read {name}: {reason}. It is damaged or cut short; export or fetch it again.")


def _columnar(name: str, content: bytes) -> pl.DataFrame:
    try:
        file = io.BytesIO(content)
        scan = pl.scan_parquet(file) if content.startswith(b"PAR1") else pl.scan_ipc(file)
        if scan.select(pl.len()).collect().item() > MAX_ROWS:
            raise UserError(
                f"{name} has more than the limit of {MAX_ROWS:,} rows. "
                "Split it into several files in one folder."
            )
        return scan.collect()
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise _damaged(name, error) from None


def _sheets(name: str, content: bytes, form: Form) -> list[Table]:
    """Every sheet that holds a table of this form."""
    import fastexcel

    tables, refusals = [], []
    try:
        book = fastexcel.read_excel(content)
        for sheet in book.sheet_names:
            text, exact = (
                book.load_sheet(sheet, header_row=None, skip_rows=0, dtypes=kind).to_polars()
                for kind in ("string", "float")
            )
            label = f"{name}, sheet {sheet}" if len(book.sheet_names) > 1 else name
            try:
                tables.append(table_from_rows(label, _with_all_digits(text, exact).iter_rows(), form))
            except UserError as problem:
                refusals.append(problem)
    except (fastexcel.FastExcelError, pl.exceptions.PolarsError) as error:
        raise _damaged(name, error) from None
    for refusal in refusals:
        if not isinstance(refusal, NoTable):
            raise refusal
    if not tables:
        raise refusals[0] if refusals else NoTable(f"{name} has no sheets. Export it again.")
    return tables


def _with_all_digits(text: pl.DataFrame, exact: pl.DataFrame) -> pl.DataFrame:
    """Read as text, a sheet's numbers are rounded to nine decimals, too few for a cheap coin."""
    return text.with_columns(
        pl.when(shown.cast(pl.Float64, strict=False) != number)
        .then(number.cast(pl.String))
        .otherwise(shown)
        .alias(shown.name)
        for shown, number in zip(text, exact, strict=True)
    )


def _json_table(name: str, content: bytes, form: Form) -> Table:
    try:
        records = _records(_parse_json(content))
    except (ValueError, RecursionError) as error:
        raise _damaged(name, error) from None
    if all(isinstance(record, dict) for record in records):
        titles = list(dict.fromkeys(key for record in records for key in record))
        records = [titles, *([record.get(title) for title in titles] for record in records)]
        return table_from_rows(name, map(_cells, records), form, first_number=0)
    return table_from_rows(name, map(_cells, records), form)


def _parse_json(content: bytes) -> Any:
    """One document, or one on each line. Numbers stay as they are written."""
    decoder = json.JSONDecoder(parse_float=str, parse_int=str, parse_constant=str)
    try:
        return decoder.decode(content.decode())
    except json.JSONDecodeError as error:
        if error.msg != "Extra data":
            raise
        return [decoder.decode(line.decode()) for line in content.splitlines() if line.strip()]


def _records(document: Any) -> list[Any]:
    """The rows: the document itself, its columns side by side, or the longest list that it wraps."""
    if not isinstance(document, dict):
        return document if isinstance(document, list) else []
    if isinstance(document.get("columns"), list) and isinstance(document.get("data"), list):  # pandas
        return [dict(zip(document["columns"], row, strict=True)) for row in map(_cells, document["data"])]
    parts = {key: part for key, part in document.items() if part and isinstance(part, list | dict)}
    columns = {key: list(part.values()) if isinstance(part, dict) else part for key, part in parts.items()}
    flat = not any(isinstance(column[0], list | dict) for column in columns.values())
    if flat and len({len(column) for column in columns.values()}) == 1 and len(columns) > 1:
        return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    return max(map(_records, parts.values()), key=len, default=[document])


def _cells(record: Any) -> Cells:
    values = record if isinstance(record, list) else [record]
    return [value if isinstance(value, str) else None for value in values]
