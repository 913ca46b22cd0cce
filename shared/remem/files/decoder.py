"""Decodes Parquet, Feather and workbooks.

Run as a script, it is the child process of `isolation.py`. It imports nothing of this package, so that it
starts quickly.
"""

import io
import os
import pickle
import sys
from typing import Any

import polars as pl

Sheets = dict[str, pl.DataFrame]


class OverLimit(Exception):
    """Its argument names the limit."""


def _decode(content: bytes, limits: dict[str, int]) -> Sheets:
    """A format without sheets has one, with no name."""
    if content.startswith((b"PAR1", b"ARROW1")):
        sheets = {"": _columnar(content, limits)}
    else:
        sheets = _workbook(content, limits)
    # A dictionary stores a text once, however many rows repeat it.
    texts = (column for frame in sheets.values() for column in frame if column.dtype == pl.String)
    _check(sum(int(text.str.len_bytes().cast(pl.Int64).sum()) for text in texts), limits, "bytes of text")
    return sheets


def _check(count: int, limits: dict[str, int], what: str) -> None:
    if count > limits[what]:
        raise OverLimit(what)


def _columnar(content: bytes, limits: dict[str, int]) -> pl.DataFrame:
    file = io.BytesIO(content)
    scan = pl.scan_parquet(file) if content.startswith(b"PAR1") else pl.scan_ipc(file)
    _check(len(scan.collect_schema()), limits, "columns")
    _check(scan.select(pl.len()).collect().item(), limits, "rows")
    return scan.with_columns((pl.selectors.categorical() | pl.selectors.enum()).cast(pl.String)).collect()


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


def attempt(content: bytes, limits: dict[str, int]) -> tuple[str, Any]:
    try:
        # Pickled and read back here, so that no damage can first show in whoever is sent the frames.
        return "read", pickle.loads(pickle.dumps(_decode(content, limits)))
    except OverLimit as limit:
        return "over", limit.args[0]
    except pl.exceptions.PanicException:
        return "damaged", "its content does not fit its own headers"
    except Exception as error:
        return "damaged", str(error)


def _serve() -> None:
    answers = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # what a library prints must not pass for an answer
    while sys.stdin.buffer.peek(1):  # type: ignore[union-attr]
        pickle.dump(attempt(*pickle.load(sys.stdin.buffer)), answers)
        answers.flush()


if __name__ == "__main__":
    _serve()
