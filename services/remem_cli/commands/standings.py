"""The command that writes a running bot's standings to a file."""

from pathlib import Path
from typing import Annotated

import typer

from remem_cli.options.common import HomeOption


def register(app: typer.Typer) -> None:
    app.command(rich_help_panel="Watch and steer")(standings)


def standings(
    file: Annotated[Path, typer.Argument(metavar="FILE.html", help="Where to write them.")],
    home: HomeOption = None,
    since: Annotated[
        str | None,
        typer.Option(
            metavar="TIME",
            help="Rank from the last start by this time. Later starters are not ranked.",
            show_default="the newest start",
        ),
    ] = None,
) -> None:
    """Write the standings as one HTML file that needs no network, and shows no prompt or setting."""
    from remem.errors import UserError
    from remem_cli.bot.client import GatewayClient
    from remem_cli.output.printing import write_file

    if file.suffix.lower() not in (".html", ".htm"):
        raise UserError(f"The standings are a web page. Name a file that ends in .html, and not {file}.")
    write_file(file, b"".join(GatewayClient.find(home).download("standings.html", since=since)))
    typer.echo(f"Wrote {file}.")
