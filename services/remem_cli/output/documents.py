"""Shows a report in the terminal, and writes it as a page."""

import json
from collections.abc import Iterable
from pathlib import Path

import typer

from remem_cli.output import printing
from remem_lab.reports.document import Document
from remem_lab.reports.seriousness import Graded
from remem_lab.reports.tables import ReportTable


def write_page(path: Path, document: Document) -> None:
    from remem_lab.reports.page import render

    printing.write_file(path, render(document).encode())


def show(document: Document, as_json: object | None = None, page: Path | None = None) -> None:
    """`as_json` is printed in its place. Warnings go to standard error either way.

    A terminal shows the end of its output, so what matters most comes last.
    """
    if as_json is not None:
        typer.echo(json.dumps(as_json, indent=2, allow_nan=False))
    else:
        printing.console().print(f"{document.scope}\n")
        _print_tables([*document.details, *(surface.as_table() for surface in document.surfaces)])
        if document.trial:
            _print_tables(document.trial.tables)
            printing.console().print(f"{document.trial.conclusion}\n")
        _print_tables(document.tables)
        printing.console().print(document.headline, style="bold")
        if document.caution:
            printing.console().print(document.caution)
    _warn(document.graded_warnings)
    if page:
        write_page(page, document)


def _print_tables(tables: Iterable[ReportTable]) -> None:
    for table in tables:
        printing.print_table(table.title, table.header, table.rows, text=table.text)


def _warn(warnings: Graded) -> None:
    printing.warn([*warnings.serious, *warnings.ordinary])
    if len(warnings.minor) > 1:
        typer.echo(f"Note: {warnings.minor_in_brief}. --json and --report list them.", err=True)
    elif warnings.minor:
        typer.echo(f"Note: {warnings.minor[0]}", err=True)


def tell_stored(*run_ids: int | None) -> None:
    if numbers := sorted(each for each in run_ids if each is not None):
        typer.echo(f"Stored as run{'s' * (len(numbers) > 1)} {', '.join(map(str, numbers))}.", err=True)
