"""Small files that would take a great deal of memory."""

import bz2
import gzip
import io
import json
import zipfile

import polars as pl
import pytest
import xlsxwriter

from remem.child import Child
from remem.errors import UserError
from remem.files import ReadOptions, survey_bytes
from remem.files.formats import binary
from remem.files.limits import MAX_ROWS

HEADER = b"time,open,high,low,close,volume\n"
ROWS = b"2024-03-01,5,9,1,4,7\n2024-03-02,5,9,1,4,7\n"


def workbook(stray_cell):
    with xlsxwriter.Workbook(content := io.BytesIO()) as book:
        sheet = book.add_worksheet()
        for number, line in enumerate((HEADER + ROWS).decode().splitlines()):
            sheet.write_row(number, 0, line.split(","))
        if stray_cell:
            sheet.write(stray_cell, "x")
    return content.getvalue()


def zipped(members):
    with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, member in members.items():
            archive.writestr(name, member)
    return content.getvalue()


def columnar(kind, **columns):
    getattr(pl.select(**columns), f"write_{kind}")(content := io.BytesIO(), compression="zstd")
    return content.getvalue()


def many_symbols():
    return b"symbol," + HEADER + b"".join(b"S%d,2024-03-01,5,9,1,4,7\n" % number for number in range(4000))


def many_tickers():
    fields = b"Price" + b",Open,High,Low,Close" * 1000
    tickers = b"Ticker" + b"".join(b",S%d" % number * 4 for number in range(1000))
    return b"\n".join([fields, tickers, b"\n" * 100_000])


BOMBS = {
    "a stray cell far down a workbook": (lambda: workbook("T1048576"), "stray cell"),
    "objects with a key each": (
        lambda: json.dumps([{f"k{n}": 1} for n in range(30_000)]).encode(),
        "columns",
    ),
    "deep JSON": (lambda: b"[" * 100_000 + b"]" * 100_000, "damaged"),
    "JSON of too many values": (lambda: b"[" + b"[]," * (MAX_ROWS // 2) + b"[]]", "20,000,000 values"),
    "text of too many rows": (lambda: HEADER + b"1\n" * (MAX_ROWS + 1), "20,000,000 rows"),
    "text of tiny rows": (lambda: HEADER + b"1\n" * 200_000, "too short"),
    "empty lines under many tickers": (many_tickers, "cells"),
    "Parquet of too many rows": (lambda: columnar("parquet", a=pl.repeat(True, MAX_ROWS + 1)), "000 rows"),
    "Feather of too many rows": (lambda: columnar("ipc", a=pl.repeat(True, MAX_ROWS + 1)), "000 rows"),
    "a long text in a dictionary": (
        lambda: columnar("parquet", symbol=pl.repeat("x" * 10**5, 10**4, dtype=pl.Categorical)),
        "bytes of text",
    ),
    "a wide header": (lambda: HEADER.strip() + b"," * 100_000 + b"\n" + ROWS, "16,384 columns"),
    "a wide row": (lambda: HEADER + ROWS + b"," * 2_000_000, "line past the limit"),
    "too many symbols": (many_symbols, "3,000 symbols"),
    "gzip": (lambda: gzip.compress(bytes(30_000_000)), "unpacks to more than"),
    "bzip2 in gzip": (lambda: gzip.compress(bz2.compress(bytes(10**6)) * 1000), "unpacks to more than"),
    "zips in a zip": (
        lambda: zipped(
            dict.fromkeys("abcd", b"") | {f"{n}.zip": zipped({"a.csv": bytes(10**7)}) for n in "123"}
        ),
        "unpacks to more than",
    ),
    "a zip of too many files": (lambda: zipped({f"{n}.csv": b"" for n in range(10_001)}), "10,000 files"),
}


@pytest.mark.parametrize("bomb", BOMBS)
def test_a_file_past_a_limit_is_refused_in_words(bomb):
    make, message = BOMBS[bomb]
    with pytest.raises(UserError, match=message):
        survey_bytes("BTCUSDT", make(), ReadOptions())


def test_a_sound_workbook_is_read_after_one_that_ended_its_decoder():
    with pytest.raises(UserError, match="stray cell"):
        survey_bytes("BTCUSDT", workbook("XFD1048576"), ReadOptions())
    (survey,), _ = survey_bytes("BTCUSDT", workbook(None), ReadOptions())
    assert survey.candles.close.tolist() == [4, 4]


def test_text_starts_no_child_process_and_a_folder_of_binary_files_one(monkeypatch):
    started = []
    monkeypatch.setattr(binary, "_idle", {})
    monkeypatch.setattr(binary, "Child", lambda *a, **k: started.append(Child(*a, **k)) or started[-1])
    survey_bytes("BTCUSDT", HEADER + ROWS, ReadOptions())
    assert not started
    survey_bytes(
        "BTCUSDT", zipped({"a.xlsx": workbook(None), "b.xlsx": workbook(None)}), ReadOptions(symbol="A")
    )
    (child,) = started
    child.close()


def test_a_parquet_file_that_claims_more_rows_than_it_has_is_refused_in_words():
    pl.read_csv(HEADER + ROWS * 500).write_parquet(file := io.BytesIO())
    thousand_rows, billion_rows = b"\x16\xd0\x0f", b"\x16\x80\xa8\xd6\xb9\x07"
    assert thousand_rows in file.getvalue()
    with pytest.raises(UserError, match=r"damaged|limit"):
        survey_bytes("BTCUSDT", file.getvalue().replace(thousand_rows, billion_rows), ReadOptions())
