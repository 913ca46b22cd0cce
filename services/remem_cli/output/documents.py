"""Shows a report in the terminal, and writes it as a page."""

import json
from pathlib import Path

import typer

from remem_cli.output import printing
from remem_lab.reports.document import Document


def write_page(path: Path, document: Document) -> None:
    from remem_lab.reports.page import render

    printing.write_file(path, render(document).encode())


def show(document: Document, as_json: object | None = None, page: Path | None = None) -> None:
    """`as_json` is printed in its place. Warnings go to standard error either way."""
    if as_json is not None:
        typer.echo(json.dumps(as_json, indent=2, allow_nan=False))
    else:
        printing.console().print(f"{document.scope}\n")
        surfaces = (surface.as_table() for surface in document.surfaces)
        for table in [*surfaces, *document.tables, *(document.trial.tables if document.trial else ())]:
            printing.print_table(table.title, table.header, table.rows, text=table.text)
        if document.trial:
            printing.console().print(f"{document.trial.conclusion}\n")
        printing.console().print(document.headline, style="bold")
    printing.warn(document.warnings)
    if page:
        write_page(page, document)


def tell_stored(*run_ids: int | None) -> None:
    if numbers := sorted(each for each in run_ids if each is not None):
        typer.echo(f"Stored as run{'s' * (len(numbers) > 1)} {', '.join(map(str, numbers))}.", err=True)
