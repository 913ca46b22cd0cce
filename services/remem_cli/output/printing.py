"""How commands show progress and tables, and write files."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from remem.errors import UserError
from remem.home import write_atomically
from remem.progress import silent

if TYPE_CHECKING:  # Rich is slow to import, and --json into a pipe needs none of it
    from rich.console import Console
    from rich.progress import Progress
    from rich.table import Table


_UNLIMITED = 100_000


def console() -> Console:
    """Without a terminal there is no edge to wrap at."""
    from rich.console import Console

    return Console(
        highlight=False, markup=False, emoji=False, width=None if sys.stdout.isatty() else _UNLIMITED
    )


def progress_bars() -> Progress:
    """On standard error, and only if that is a terminal."""
    from rich.console import Console
    from rich.progress import Progress

    errors = Console(stderr=True)
    return Progress(console=errors, transient=True, disable=not errors.is_terminal)


@contextmanager
def progress(*, shown: bool = True) -> Iterator[Callable[[str, int, int], None]]:
    """Hide it where the work may ask the user a question."""
    if not (shown and sys.stderr.isatty()):
        yield silent
        return
    with progress_bars() as bars:
        task = bars.add_task("Working", total=None)
        yield lambda label, done, total: bars.update(task, description=label, completed=done, total=total)


def print_table(
    title: str, header: Sequence[str], rows: Iterable[Sequence[str]], *, text: bool = False
) -> None:
    from rich import box
    from rich.table import Table

    table = Table(
        title=title or None, title_justify="left", title_style="bold", box=box.SIMPLE_HEAD, pad_edge=False
    )
    table.show_header = any(header)
    for place, name in enumerate(header):
        table.add_column(name, justify="right" if place and not text else "left", overflow="fold")
    for row in rows:
        table.add_row(*row)
    out = console()
    if out.measure(table, options=out.options.update_width(_UNLIMITED)).maximum > out.width:
        _narrow(table)
    out.print(table)


def _narrow(table: Table) -> None:
    """Take the room from gaps, headings and sentences, before any name or number is split."""
    from rich.cells import cell_len

    table.padding = (0, 0)
    for column in table.columns:
        cells = [str(cell) for cell in column.cells]
        if not any(" " in cell for cell in cells):
            column.width = max(map(cell_len, [*cells, *str(column.header).split(), " "]))


def warn(warnings: Iterable[str]) -> None:
    for warning in warnings:
        typer.echo(f"Warning: {warning}", err=True)


def require_writable(*paths: Path | None) -> None:
    """Check the output paths before long work, so that its result is not lost."""
    for path in filter(None, paths):
        folder = next(parent for parent in path.absolute().parents if parent.exists())
        if path.is_dir() or not folder.is_dir() or not os.access(folder, os.W_OK):
            raise UserError(f"Cannot write {path}. Name a file in a folder that you may write to.")


def write_file(path: Path, content: bytes) -> None:
    try:
        if path.exists() and not path.is_file():
            path.write_bytes(content)  # a pipe or a device must not be renamed over
        else:
            write_atomically(path.resolve(), content)
    except OSError as error:
        raise UserError(f"Cannot write {path}: {error.strerror}.") from None
