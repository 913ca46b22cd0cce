"""Decodes Parquet, Feather and workbooks, in the child process of `remem.files.formats.binary`.

It lies outside that package so that the child need not import it, and starts in half the time.
"""

import io
import pickle
from typing import cast

import polars as pl

Sheets = dict[str, pl.DataFrame]

COLUMNAR_STARTS = (b"PAR1", b"ARROW1")
WORKBOOK_STARTS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_DICTIONARIES = pl.selectors.categorical() | pl.selectors.enum()


class OverLimit(Exception):
    """Its argument names the limit."""


def decode_sheets(content: bytes, limits: dict[str, int]) -> Sheets:
    """A format without sheets has one, with no name. A damaged file raises ValueError."""
    try:
        is_columnar = content.startswith(COLUMNAR_STARTS)
        sheets = {"": _columnar(content, limits)} if is_columnar else _workbook(content, limits)
        _check(sum(map(_text_bytes, sheets.values())), limits, "bytes of text")
        sheets = {name: frame.with_columns(_DICTIONARIES.cast(pl.String)) for name, frame in sheets.items()}
        # Pickled and read back here, so that no damage can first show in the parent.
        return cast(Sheets, pickle.loads(pickle.dumps(sheets)))
    except OverLimit:
        raise
    except pl.exceptions.PanicException:
        raise ValueError("its content does not fit its own headers") from None
    except Exception as error:
        raise ValueError(str(error)) from None


def _text_bytes(frame: pl.DataFrame) -> int:
    """Once unpacked: a dictionary stores a text once, however many rows repeat it."""
    lengths = frame.select(pl.selectors.string().str.len_bytes(), _DICTIONARIES.cat.len_bytes())
    return sum(int(column.cast(pl.Int64).sum()) for column in lengths)


def _check(count: int, limits: dict[str, int], what: str) -> None:
    if count > limits[what]:
        raise OverLimit(what)


def _columnar(content: bytes, limits: dict[str, int]) -> pl.DataFrame:
    file = io.BytesIO(content)
    scan = pl.scan_parquet(file) if content.startswith(b"PAR1") else pl.scan_ipc(file)
    _check(len(scan.collect_schema()), limits, "columns")
    _check(scan.select(pl.len()).collect().item(), limits, "rows")
    return scan.collect()


def _workbook(content: bytes, limits: dict[str, int]) -> Sheets:
    import fastexcel

    book, sheets, cells = fastexcel.read_excel(content), {}, 0
    for name in book.sheet_names:
        sheet = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string")
        cells += sheet.width * sheet.total_height
        _check(cells, limits, "cells")
        text = sheet.to_polars()
        del sheet
        exact = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="float").to_polars()
        sheets[name] = _with_all_digits(text, exact)
    return sheets


def _with_all_digits(text: pl.DataFrame, exact: pl.DataFrame) -> pl.DataFrame:
    """Read as text, a sheet's numbers are rounded to nine decimals, too few for a cheap coin."""
    return text.with_columns(
        pl.when(shown.cast(pl.Float64, strict=False) != number)
        .then(number.cast(pl.String))
        .otherwise(shown)
        .alias(shown.name)
        for shown, number in zip(text, exact, strict=True)
    )
