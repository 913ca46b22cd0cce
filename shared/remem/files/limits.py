"""How much a file may hold. docs/files.md lists these."""

from remem.errors import UserError

MAX_FILE_BYTES = 1_000_000_000
MAX_ROWS = 20_000_000
MAX_COLUMNS = 16_384
MAX_LINE_BYTES = 1 << 20
MAX_CELLS = 20_000_000
"""For JSON and workbooks, where each value takes many times the memory of its text."""
MAX_SYMBOLS = 3_000
MAX_MEMBERS = 10_000

SPLIT_IT = "Split it into several files in one folder."


def unpacked_limit(packed_bytes: int) -> int:
    """Tables pack to a tenth or so. What packs to under a hundredth is no table."""
    return min(MAX_FILE_BYTES, 10_000_000 + 100 * packed_bytes)


def check_count(name: object, count: int, limit: int, what: str, way_out: str = SPLIT_IT) -> None:
    if count > limit:
        raise UserError(f"{name} has more than the limit of {limit:,} {what}. {way_out}")


def check_lines(name: str, text: bytes, columns: int) -> None:
    """Each line gets a cell in each column, however short it is. A real cell takes a byte at least."""
    lines = text.count(b"\n")
    check_count(name, lines - 1, MAX_ROWS, "rows")
    check_count(name, lines * columns, min(MAX_CELLS + len(text), 9 * MAX_ROWS), "cells")


def check_width(name: str, columns: int) -> None:
    check_count(name, columns, MAX_COLUMNS, "columns", "Save only those that are needed.")
