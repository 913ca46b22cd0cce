"""Parquet, Feather and workbooks.

Their libraries allocate whatever a file claims to need, and end the process when that fails. So they run in
a child process, with limits on its memory and time.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from remem.binary_tables import COLUMNAR_STARTS, OverLimit, Sheets, decode_sheets
from remem.child import Child, ChildEnded
from remem.errors import UserError
from remem.files.columns.forms import Form
from remem.files.columns.layout import NoTable
from remem.files.columns.table import Table, damaged, table_from_frame, table_from_rows
from remem.files.limits import MAX_CELLS, MAX_COLUMNS, MAX_ROWS, SPLIT_IT, unpacked_limit

_IDLE_S = 5
_STRAY_CELL = (
    "If a stray cell lies far from the table, Ctrl+End finds it: delete its row and column. "
    "Otherwise, split it into several files in one folder."
)

_idle: dict[threading.Timer, Child[Sheets]] = {}
"""The idle child processes, by the timer that will end each."""


def read_binary(name: str, content: bytes, packed_bytes: int, form: Form) -> list[Table]:
    """The file's table. From a workbook, one for each sheet that holds a table of this form."""
    sheets = _decode(name, content, packed_bytes)
    if content.startswith(COLUMNAR_STARTS):
        return [table_from_frame(name, sheets[""], form)]
    tables, refusals = [], []
    for sheet, frame in sheets.items():
        label = f"{name}, sheet {sheet}" if len(sheets) > 1 else name
        try:
            tables.append(table_from_rows(label, frame.iter_rows(), form))
        except NoTable as refusal:
            refusals.append(refusal)
    if not tables:
        raise refusals[0] if refusals else NoTable(f"{name} has no sheets. Export it again.")
    return tables


def _decode(name: str, content: bytes, packed_bytes: int) -> Sheets:
    text_bytes = unpacked_limit(packed_bytes)
    limits = {"rows": MAX_ROWS, "columns": MAX_COLUMNS, "cells": MAX_CELLS, "bytes of text": text_bytes}
    memory_bytes = 700_000_000 + 3 * len(content) + 50 * packed_bytes
    way_out = SPLIT_IT if content.startswith(COLUMNAR_STARTS) else _STRAY_CELL
    try:
        with _decoder() as child:
            return child.ask(content, limits, seconds=60 + len(content) // 200_000, memory_bytes=memory_bytes)
    except ValueError as error:
        raise damaged(name, error) from None
    except OverLimit as over:
        what = str(over)
        raise UserError(f"{name} has more than the limit of {limits[what]:,} {what}. {way_out}") from None
    except ChildEnded as how:
        raise UserError(
            f"{name} is damaged, or past the limit for a file of its size ({how}). {way_out}"
        ) from None


@contextmanager
def _decoder() -> Iterator[Child[Sheets]]:
    """After a file the child waits a while for another, so that one serves a whole folder."""
    try:
        timer, child = _idle.popitem()
        timer.cancel()
    except KeyError:
        child = Child(decode_sheets, quiet=True)
    try:
        yield child
    except ValueError:  # the file's fault, and the child is as it was
        _keep(child)
        raise
    except BaseException:
        child.close()
        raise
    _keep(child)


def _keep(child: Child[Sheets]) -> None:
    def end_if_idle() -> None:
        if _idle.pop(timer, None):
            child.close()

    timer = threading.Timer(_IDLE_S, end_if_idle)
    _idle[timer], timer.daemon = child, True
    timer.start()
